"""Reads the rows that a question is averaged over, and finds the values that they hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums
from steepest.data.threads import computing
from steepest.reading.columns import AS_WRITTEN, ClockReader, DateReader, NumberReader, Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Text
from steepest.reading.spellings import Spellings, usual_spellings
from steepest.reading.survey import Survey
from steepest.reading.table import find
from steepest.sums import merged
from steepest.table.new_rows import NewRows
from steepest.table.stored.schema import Saved

_MOST_EXACT = 20_000  # distinct values in a chunk. Past that, neighbours are taken together


class AskedRows(NewRows):
    """These are read as for predictions, but keep the columns that terms are worked out from.

    They count by their weights, and a row with a gap is treated as it was in training. `by` may
    name a column that the model does not use.
    """

    def __init__(
        self, saved: Saved, source: object, given: Mapping[str, Any], by: str | None
    ) -> None:
        self.by, self.spellings = by, dict[str, Spellings]()
        rule = {"missing": "drop"} if saved.training.drops_gaps else {}
        super().__init__(saved, source, rule | dict(given), with_target=False)

    def _roles(self, with_target: bool, with_precision: bool) -> dict[str, Reader]:
        roles = super()._roles(with_target, with_precision)
        for role, name in (("weight", self.saved.weight), ("trials", self.saved.trials)):
            columns = self._columns_of([name]) if name else ()
            if name and all(find(column, self.table.names) is not None for column in columns):
                roles[role] = NumberReader(name)
        return roles

    def _features(self) -> list[Reader]:
        features = super()._features()
        needed = self._columns_of([reader.name for reader in features])
        inputs = [column.reader() for column in self.saved.inputs if column.name in needed]
        features += [reader for reader in inputs if reader not in features]
        zoned = [r for r in inputs if isinstance(r, DateReader) and r.zone == AS_WRITTEN]
        features += [ClockReader(reader.name) for reader in zoned]

        absorbed = [effect.name for effect in self.saved.absorbed]
        if self.by and find(self.by, [*(r.name for r in features), *absorbed]) is None:
            name = self.table.column(self.by, "--by")
            kind = Survey(self.table, [name]).evidence[name].kind
            readers = {NumberReader.kind: NumberReader(name), DateReader.kind: DateReader(name)}
            features.append(readers.get(kind, LabelReader(name, labelling=Text("case"))))
        return features

    def total(self, work: Callable[[Block], Any]) -> Any:
        """Read the rows, and add up a function of each block of them."""
        result = None
        for parsed in self.parsed():
            for name, spellings in parsed.counts.spellings.items():
                self.spellings[name] = spellings | self.spellings.get(name, {})
            with computing():
                result = merged([result, work(parsed.block)])
        return result

    def labels(self, name: str) -> dict[float, str]:
        """Return the name of each code that has been read so far in a column of labels."""
        return usual_spellings(self.spellings.get(name, {}))


@dataclass(frozen=True)
class Seen:
    """The values of one column in order, with the number of rows and the weight of each."""

    values: Array
    rows: Array
    weights: Array
    has_gaps: bool

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values / self.weights.sum()) if len(self.values) else 0.0

    def five_numbers(self) -> Array:
        """Return Tukey's summary: the least value, the hinges and median, and the greatest."""
        ranks = self.rows.cumsum()
        count = ranks[-1]
        hinge = (count + 3) // 2 / 2
        wanted = np.array([1, hinge, (count + 1) / 2, count + 1 - hinge, count])
        below, above = np.searchsorted(ranks, [np.floor(wanted), np.ceil(wanted)])
        return np.asarray((self.values[below] + self.values[above]) / 2)


def values_seen(rows: AskedRows, columns: list[Callable[[Block], Array]]) -> list[Seen]:
    """Sum up each of these columns, in one pass over the rows."""
    tallies = rows.total(lambda block: tuple(map(partial(_tally, block.counted()), columns)))
    empty = KeyedSums(np.empty(0), np.empty((0, 2))), 0
    return [
        Seen(sums.keys, sums.sums[:, 0], sums.sums[:, 1], gaps > 0)
        for sums, gaps in tallies or [empty] * len(columns)
    ]


def _tally(block: Block, column: Callable[[Block], Array]) -> tuple[KeyedSums, int]:
    values = column(block)
    is_known = ~np.isnan(values)
    counts = np.column_stack([np.ones(len(block)), block.weights])[is_known]
    tally = KeyedSums.of(values[is_known], counts)
    if len(tally.keys) > _MOST_EXACT:
        # The ends stay exact, and each run of neighbours between them stands at its mean.
        starts = np.r_[0, 1 : len(tally.keys) - 1 : len(tally.keys) // 1000, len(tally.keys) - 1]
        sums = np.add.reduceat(tally.sums, starts)
        tally = KeyedSums(np.add.reduceat(tally.keys * tally.sums[:, 1], starts) / sums[:, 1], sums)
    return tally, int(np.count_nonzero(~is_known))
