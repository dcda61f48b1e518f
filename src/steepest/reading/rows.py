"""One chunk of rows while it is parsed, and the counts that are kept of it."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums, combined, distinct_keys
from steepest.data.storages.coded import Coded
from steepest.data.storages.columns import Columns
from steepest.data.threads import in_order
from steepest.errors import InputError
from steepest.families.classifier import MAX_CLASSES
from steepest.reading.arrays import as_arrow
from steepest.reading.bands import outermost_bands
from steepest.reading.columns import ClockReader, Reader
from steepest.reading.expressions import Computed, Values, evaluate, is_test
from steepest.reading.formats.part import Cells
from steepest.reading.profile import MAX_LEVELS, Profile
from steepest.reading.spellings import Spellings
from steepest.reading.syntax import Node
from steepest.sums import merged

MOST_SET_ASIDE = 10_000_000  # values


@dataclass
class Counts:
    """This records what the parser has seen of some rows."""

    profile: Profile | None = None
    blank: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by why, such as "without a target"
    spellings: dict[str, Spellings] = field(default_factory=dict)
    first_missing: dict[str, str] = field(default_factory=dict)  # where each column's first gap is
    too_many_levels: dict[str, int] = field(default_factory=dict)  # the rows read by that time
    # For each column with a curve, its values in the rows that a gap in some other role removed.
    set_aside: dict[str, list[Array]] = field(default_factory=dict)
    targets: set[float] = field(default_factory=set)  # distinct, up to just past the limit
    # By role, the distinct keys of each column. Some may be only in rows that were then dropped.
    keys: dict[str, tuple[KeyedSums, ...]] = field(default_factory=dict)

    def include(self, later: Counts) -> None:
        if later.profile:
            self.profile = self.profile + later.profile if self.profile else later.profile
        self.keys |= {
            role: merged([self.keys.get(role), keys]) for role, keys in later.keys.items()
        }
        self.blank += later.blank
        self.dropped += later.dropped
        self.first_missing = later.first_missing | self.first_missing
        self.too_many_levels = later.too_many_levels | self.too_many_levels
        for name, values in later.set_aside.items():
            if sum(map(len, self.set_aside.setdefault(name, []))) < MOST_SET_ASIDE:
                self.set_aside[name] += values
        if len(self.targets) <= MAX_CLASSES:
            self.targets |= later.targets
        for name in later.spellings.keys() - self.too_many_levels.keys():
            known = self.spellings.setdefault(name, {})
            for label, spelling in later.spellings[name].items():
                known[label] = known[label].joined(spelling) if label in known else spelling
            if len(known) > MAX_LEVELS and self.profile:
                self.too_many_levels[name] = self.profile.rows


class ChunkRows:
    """This holds a chunk's cells, and the arrays that have been read from them so far."""

    def __init__(
        self, cells: Cells, places: dict[str, int], computed: Computed, inputs: Iterable[Reader]
    ) -> None:
        self.cells = cells
        self.places = places
        self.counts = Counts(blank=len(cells.blank))
        self.computed = computed
        self.inputs = {reader.name: reader for reader in inputs}
        self.threads = 1  # that read its columns side by side
        self.curves: Sequence[Reader] = ()  # the readers whose values outlast a dropped row
        self.arrays: dict[str, Array] = {"y": np.zeros(len(cells.lines))}

    def read(self, reader: Reader) -> Array:
        values = self._read_compactly(reader)
        return values.expanded() if isinstance(values, Coded) else values

    def _read_compactly(self, reader: Reader) -> Array | Coded:
        if reader.name not in self.computed:
            values, spellings = reader.read_compactly(self.cells, self.places[reader.name])
        else:
            values, spellings = self._computed(reader.name), {}
            if reader.holds_labels:
                column = as_arrow(values, ~np.isnan(values))
                column = column.cast(pa.bool_()) if is_test(self.computed[reader.name]) else column
                cells = Cells({0: column}, self.cells.lines, self.cells.origin, is_typed=True)
                values, spellings = reader.read_compactly(cells, 0)
        if spellings:
            self.counts.spellings.setdefault(reader.name, {}).update(spellings)
        return values

    def _input(self, name: str) -> Values:
        values, spellings = self.inputs[name].read(self.cells, self.places[name])
        if spellings:  # the first reading is kept, as it also saw the rows that --where left out
            self.counts.spellings.setdefault(name, spellings)
        reader = self.inputs[name]
        clock = ClockReader(name, reader.form, na_values=reader.na_values)
        return Values(values, reader, lambda: clock.read(self.cells, self.places[name])[0])

    def evaluate(self, node: Node) -> Array:
        values = evaluate(node, functools.cache(self._input))
        return np.broadcast_to(values, len(self.cells.lines)).astype(np.float64)

    def _computed(self, name: str) -> Array:
        node = self.computed[name]
        if bands := outermost_bands(node):
            return np.asarray(bands.codes_of(self._finite(name, bands.inner)), np.float64)
        return self._finite(name, node)

    def drop_outside_bands(self, name: str) -> None:
        if bands := outermost_bands(self.computed[name]):
            values = self.evaluate(bands.inner)
            is_outside = np.isfinite(values) & np.isnan(bands.codes_of(values))
            self.drop(is_outside, f"outside the bands of {name}")

    def _finite(self, name: str, node: Node) -> Array:
        values = self.evaluate(node)
        if np.isfinite(values).all():
            return values
        inputs = [self._input(column).value for column in node.columns]
        wrong = np.flatnonzero(~np.isfinite(values) & ~np.isnan(sum(inputs, np.zeros(1))))
        if not len(wrong):
            return np.where(np.isfinite(values), values, np.nan)
        first = wrong[0]
        others = ", ".join(map(str, self.cells.lines[wrong[1:6]]))
        given = (
            f"{column} is {part[first]:g}"
            for column, part in zip(node.columns, inputs)
            if not self.inputs[column].holds_labels
        )
        also = (
            f" (nor in {self.cells.origin.rpartition(', ')[2]}s "
            f"{others}{' and more' if len(wrong) > 6 else ''})"
            if others
            else ""
        )
        raise InputError(
            f"{self.cells.place(first)}: {name} has no finite value where "
            f"{' and '.join(given) or 'it is worked out'}{also}. A log needs a number above zero. "
            "Correct such rows, leave them out with --where, or change the formula."
        )

    def drop(self, unwanted: Array, why: str) -> None:
        if unwanted.any():
            for reader in self.curves:
                self._set_aside(reader, unwanted)
            self.counts.dropped[why] += int(unwanted.sum())
            self.cells = self.cells.rows(~unwanted)
            self.arrays = {name: values[~unwanted] for name, values in self.arrays.items()}

    def _set_aside(self, reader: Reader, unwanted: Array) -> None:
        others = ChunkRows(
            self.cells.rows(unwanted), self.places, self.computed, self.inputs.values()
        )
        with contextlib.suppress(InputError):  # a row that is not fitted need not be readable
            values = others.read(reader)
            self.counts.set_aside.setdefault(reader.name, []).append(values[~np.isnan(values)])

    def require(self, usable: Array | bool, message: str) -> None:
        if not np.all(usable):
            raise InputError(f"{self.cells.place(int(np.argmin(usable)))}: {message}.")

    def read_keys(self, role: str, keys: Sequence[Sequence[Reader]]) -> bool:
        """Read a column for each key, which is made of some of the table's. Say if any has gaps."""
        columns = self.arrays[role] = np.empty((len(self.cells.lines), len(keys)), order="F")

        def fill(k: int) -> Array:
            """Return the key's values, perhaps each only once."""
            if len(keys[k]) > 1:
                columns[:, k] = combined([self.read(reader) for reader in keys[k]])
            elif isinstance(values := self._read_compactly(keys[k][0]), Coded):
                values.values.take(values.places, out=columns[:, k], mode="clip")
                return np.asarray(values.values[values.counts > 0])
            else:
                columns[:, k] = values
            return columns[:, k]

        present = list(in_order(fill, range(len(keys)), self.threads))
        self.counts.keys[role] = tuple(in_order(distinct_keys, present, self.threads))
        return any(np.isnan(values.sum()) for values in present)

    def block(self, features: Sequence[Reader]) -> Block:
        if self.cells.sparse is not None:
            return Block(self.cells.sparse, **self.arrays)
        columns = list(in_order(self._read_compactly, features, self.threads))
        X = Columns(columns, len(self.cells.lines))
        if worded := {reader.name: reader for reader in features if reader.holds_text}:
            text = self.arrays["text"] = np.empty(X.shape[0], [(name, object) for name in worded])
            for name, reader in worded.items():
                text[name] = reader.texts(self.cells, self.places[name])
        return Block(X, **self.arrays)
