"""Changes one column of some parsed rows, and everything that is worked out from it.

A column may enter several terms, as in `age + I(age^2)`, and they all change with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.lookup import Lookup
from steepest.data.storages.dense import Dense
from steepest.formula.terms.base import Term
from steepest.reading.cells import number_in
from steepest.reading.columns import ClockReader, Reader
from steepest.reading.expressions import Computed, Values, evaluate, is_test
from steepest.reading.syntax import Node
from steepest.table.scorer import Scorer

_STEP = 1e-4  # of a numerical derivative, as a share of the column's spread


@dataclass(frozen=True)
class Variable:
    reader: Reader
    place: int  # in the parsed blocks' X or, if it `is_absorbed`, among their fixed effects
    levels: Sequence[str] = ()  # if it holds labels, with the baseline first
    is_absorbed: bool = False

    @property
    def name(self) -> str:
        return self.reader.name

    @cached_property
    def codes(self) -> Array:
        return np.array([self.reader.code(level) for level in self.levels])

    def values_in(self, block: Block) -> Array:
        values = block.absorbed if self.is_absorbed else block.X.dense()
        assert values is not None
        return values[:, self.place]


@dataclass(frozen=True)
class Scenarios:
    scorer: Scorer
    readers: Sequence[Reader]  # of the parsed blocks' columns
    computed: Computed
    # Whether a curve of a computed column, such as of the season, is a variable of its own.
    parts_curves: bool = True

    def variables(self) -> list[Variable]:
        by_reader = {(variable.name, variable.reader.kind): variable for variable in self._all()}
        return list(by_reader.values())

    def columns_of(self, term: Term) -> list[str]:
        """Return the columns along which a term's effect is shown."""
        is_shown_itself = term.name in self._apart or term.name not in self.computed
        return [term.name] if is_shown_itself else self.computed[term.name].columns

    @cached_property
    def _apart(self) -> set[str]:
        terms = self.scorer.encoder.terms if self.parts_curves else ()
        return {term.name for term in terms if term.is_penalised}

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Return the columns of each term, by the name under which `importance` lists them."""
        by_columns: dict[frozenset[str], list[str]] = {}
        for terms in self.scorer.encoder.members.values():
            names = list(dict.fromkeys(name for term in terms for name in self.columns_of(term)))
            by_columns.setdefault(frozenset(names), names)
        return {":".join(names): names for names in by_columns.values()}

    @cached_property
    def groupings(self) -> set[str]:
        """Return the columns that enter only as the groups of random effects."""
        terms = self.scorer.encoder.terms
        others = {name for term in terms if not term.is_grouping for name in self.columns_of(term)}
        return {term.name for term in terms if term.is_grouping} - others

    def keys_of(self, name: str) -> list[str]:
        """Return the `groups` that a variable takes part in."""
        columns = {name}
        if name in self.computed and name not in self.groups:
            columns.update(self.computed[name].columns)
        return [key for key, names in self.groups.items() if columns.intersection(names)]

    def terms_of(self, name: str) -> list[Term]:
        """Return the terms that change with a column."""
        terms = self.scorer.encoder.terms
        return [term for term in terms if name == term.name or name in self.columns_of(term)]

    def _all(self) -> Iterator[Variable]:
        for term in self.scorer.encoder.terms:
            if term.reads_text or term.is_grouping or getattr(term, "is_axis", False):
                continue
            if term.labels:
                place = self.place_of(term.name, True)
                yield Variable(self.readers[place], place, term.labels)
                continue
            for name in self.columns_of(term):
                if not self.readers[place := self.place_of(name, False)].holds_labels:
                    yield Variable(self.readers[place], place)

    def place_of(self, name: str, as_labels: bool) -> int:
        places = [j for j, reader in enumerate(self.readers) if reader.name == name]
        return max(places, key=lambda j: self.readers[j].holds_labels == as_labels)

    def partners(self, variable: Variable) -> list[int]:
        """Return the places of the columns on which a variable's effect on the score depends."""
        if self.scorer.predictor.degree > 1:
            return list(range(len(self.readers)))
        own = {term.name for term in self.terms_of(variable.name)}
        products = ({term.name for term in terms} for terms in self.scorer.encoder.members.values())
        names = set().union(*(product for product in products if product & own))
        names.update(*(self.computed[name].columns for name in own if name in self.computed))
        return [j for j, reader in enumerate(self.readers) if reader.name in names]

    def changed(self, block: Block, variable: Variable, values: Array | float) -> Block:
        """Return the block with a variable set to `values`, and what depends on it recomputed."""
        X = block.X.dense().copy(order="F")
        for j, reader in enumerate(self.readers):
            if reader.name != variable.name:
                continue
            if isinstance(reader, ClockReader):
                X[:, j] += values - variable.values_in(block)
            elif reader == variable.reader or not (variable.levels or reader.holds_labels):
                X[:, j] = values
            elif variable.levels:
                X[:, j] = _as_read_by(reader, variable, values)
        for j, reader in enumerate(self.readers):
            node = None if reader.name in self._apart else self.computed.get(reader.name)
            if node and variable.name in node.columns:
                X[:, j] = self._worked_out(node, reader, X)
        if variable.is_absorbed:
            assert block.absorbed is not None
            keys = block.absorbed.copy()
            keys[:, variable.place] = values
            block = replace(block, absorbed=keys)
        return replace(block, X=Dense(X))

    def _worked_out(self, node: Node, reader: Reader, X: Array) -> Array:
        def column(name: str) -> Values:
            place = self.place_of(name, False)
            clock = self._clocks.get(name, place)
            return Values(X[:, place], self.readers[place], lambda: X[:, clock])

        values = np.broadcast_to(evaluate(node, column), len(X))
        if not reader.holds_labels:
            return values
        distinct, places = np.unique(values, return_inverse=True)
        labels = [("true" if v else "false") if is_test(node) else v for v in distinct.tolist()]
        codes = [
            np.nan if np.isnan(v) else reader.code(label) for v, label in zip(distinct, labels)
        ]
        return np.array(codes)[places]

    @cached_property
    def _clocks(self) -> dict[str, int]:
        readers = enumerate(self.readers)
        return {reader.name: j for j, reader in readers if isinstance(reader, ClockReader)}

    def either_side(self, block: Block, variable: Variable) -> tuple[Block, Block, Array]:
        """Return the rows with a number a little lower and a little higher, and each one's step.

        A term that jumps there, as `I(age >= 65)` does, has no slope and stays as it is.
        """
        values = variable.values_in(block)
        known = values[~np.isnan(values)]
        spread = (np.ptp(known) / 4 or np.abs(known).max() or 1.0) if len(known) else 1.0
        steps = np.full(len(values), _STEP * spread)
        if len(known) and known.min() > 0:  # a log or a root must stay defined
            steps = np.fmin(steps, _STEP * values)
        lower, higher = (self.changed(block, variable, values + step) for step in (-steps, steps))
        if any(term.name in self.computed for term in self.terms_of(variable.name)):
            near_lower, near_higher = (
                self.changed(block, variable, values + step / 4).X.dense()
                for step in (-steps, steps)
            )
            change = np.abs(higher.X.dense() - lower.X.dense())
            is_held = ~(np.abs(near_higher - near_lower) < 0.9 * change)
            for side in (lower, higher):
                np.copyto(side.X.dense(), block.X.dense(), where=is_held)
        return lower, higher, steps


def _as_read_by(reader: Reader, variable: Variable, codes: Array | float) -> Array:
    """Return what another reader of the same column would give for these levels."""
    own = [
        reader.code(level) if reader.holds_labels else number_in(level, ".")
        for level in variable.levels
    ]
    return np.array(own, float)[Lookup(variable.codes).places(np.atleast_1d(codes))]
