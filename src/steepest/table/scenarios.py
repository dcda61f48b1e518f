"""What a model would predict if one column were different and the others stayed as they are.

A column may enter several terms, as in `age + I(age^2)`, and they all change with it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.dense import Dense
from steepest.formula.terms.base import Term
from steepest.inference.margins import small_steps, summed_predictions
from steepest.reading.columns import ClockReader, Reader
from steepest.reading.expressions import Computed, Values, evaluate, is_test
from steepest.table.scorer import Scorer


@dataclass(frozen=True)
class Variable:
    reader: Reader
    place: int  # in the parsed blocks
    levels: Sequence[str] = ()  # if it holds labels, with the baseline first


@dataclass(frozen=True)
class Scenarios:
    scorer: Scorer
    readers: Sequence[Reader]  # of the parsed blocks' columns
    computed: Computed

    def variables(self) -> list[Variable]:
        return list(
            {
                (variable.reader.name, variable.reader.kind): variable
                for variable in self._variables()
            }.values()
        )

    def columns_of(self, term: Term) -> list[str]:
        """Return the columns along which a term's effect is shown.

        A curve of a season, or of a log, is shown along that, and not along its column.
        """
        is_shown_itself = term.is_penalised or term.name not in self.computed
        return [term.name] if is_shown_itself else self.computed[term.name].columns

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Return the columns of each term, by the name under which `importance` lists them."""
        by_columns: dict[frozenset[str], list[str]] = {}
        for terms in self.scorer.encoder.members.values():
            names = list(dict.fromkeys(name for term in terms for name in self.columns_of(term)))
            by_columns.setdefault(frozenset(names), names)
        return {":".join(names): names for names in by_columns.values()}

    def keys_of(self, name: str) -> list[str]:
        """Return the `groups` that a variable takes part in."""
        columns = (
            {name}
            if name in self.groups
            else {name, *(self.computed[name].columns if name in self.computed else ())}
        )
        return [key for key, names in self.groups.items() if columns.intersection(names)]

    def _variables(self) -> Iterator[Variable]:
        for term in self.scorer.encoder.terms:
            if term.reads_text or getattr(term, "is_axis", False):
                continue
            if term.labels:
                place = self._place(term.name, True)
                yield Variable(self.readers[place], place, term.labels)
                continue
            for name in self.columns_of(term):
                if not self.readers[place := self._place(name, False)].holds_labels:
                    yield Variable(self.readers[place], place)

    def _place(self, name: str, as_labels: bool) -> int:
        places = [j for j, reader in enumerate(self.readers) if reader.name == name]
        return max(places, key=lambda j: self.readers[j].holds_labels == as_labels)

    @cached_property
    def _clocks(self) -> dict[str, int]:
        return {
            reader.name: j
            for j, reader in enumerate(self.readers)
            if isinstance(reader, ClockReader)
        }

    def changed(
        self, block: Block, variable: Variable, values: Array | float, with_tests: bool = True
    ) -> Block:
        """Return the block with a variable set to `values`, and what depends on it recomputed.

        Tests such as `I(age >= 65)` jump, so a derivative turns off `with_tests` to leave them as
        they are.
        """
        X, name = block.X.dense().copy(), variable.reader.name

        apart = {
            term.name for term in self.scorer.encoder.terms if term.is_penalised and with_tests
        }

        def column(name: str) -> Values:
            place = self._place(name, False)
            return Values(X[:, place], self.readers[place], lambda: X[:, self._clocks[name]])

        for j, reader in enumerate(self.readers):
            if (reader.name, reader.kind) == (name, variable.reader.kind):
                X[:, j] = values
        for j, reader in enumerate(self.readers):
            node = None if reader.name in apart else self.computed.get(reader.name)
            if node and name in node.columns and not reader.holds_labels:
                X[:, j] = evaluate(node, column)
            elif node and name in node.columns and with_tests and is_test(node):
                X[:, j] = np.where(
                    evaluate(node, column) == 1, *map(reader.code, ("true", "false"))
                )
        return replace(block, X=Dense(X))

    def total_at(self, variable: Variable, value: float, block: Block) -> Array:
        """Return the block's `summed_predictions` with a variable set to `value` in every row."""
        return self._summed(self.changed(block, variable, value), block.weights)

    def total_slope(self, variable: Variable, spread: float, block: Block) -> Array:
        values = block.X.dense()[:, variable.place]
        steps = small_steps(values, spread)
        higher, lower = (
            self._summed(
                self.changed(block, variable, values + sign * steps, False),
                block.weights / steps / 2,
            )
            for sign in (1, -1)
        )
        return np.asarray(higher - lower)

    def _summed(self, block: Block, factors: Array) -> Array:
        return summed_predictions(self.scorer.predictor, self.scorer.encoded(block), factors)
