"""A run of rows: the unit that every computation works on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from steepest.data.storages.base import Storage
from steepest.data.storages.dense import Dense

Array = np.ndarray

_ONES = np.ones(1 << 17)
_ONES.flags.writeable = False
_CACHED_VALUES = 1 << 16


@dataclass(frozen=True)
class Block:
    """A block holds X and arrays with a value for each row.

    Every source carries any array that is added here.
    """

    X: Storage
    y: Array  # float64: the target, or the class's number
    weight: Array | None = None  # a row whose weight is zero counts as absent
    offset: Array | None = None  # added to each row's score
    trials: Array | None = None  # of a proportion, which are a factor of its weight
    fold: Array | None = None  # the fold of cross-validation that holds each row out
    inner_fold: Array | None = None  # the same, for a cross-validation within a training set
    group: Array | None = None  # rows with the same value are held out together
    likely_groups: Array | None = None  # a column of keys for each way in which rows may be alike
    time: Array | None = None  # rows are held out in this order
    absorbed: Array | None = None  # a column of keys for each fixed effect
    cluster: Array | None = None  # and for each way in which errors are clustered
    stratum: Array | None = None  # and for each column within whose levels rows are compared
    start: Array | None = None  # the row is at risk of its event after this time,
    stop: Array | None = None  # and until this one
    text: Array | None = None  # records, with a str for each column of free text
    line: Array | None = None  # int64, rising through a table: where each row is in its files

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Array:
        if self.weight is not None:
            return self.weight
        return _ONES[: len(self)] if len(self) <= len(_ONES) else np.ones(len(self))

    @property
    def row_arrays(self) -> dict[str, Array]:
        return {name: part for name in _ROW_ARRAYS if (part := getattr(self, name)) is not None}

    def __getitem__(self, rows: slice | Array) -> Block:
        """Return the chosen rows. A slice is a view; row numbers or a mask make a copy."""
        arrays = {name: part[rows] for name, part in self.row_arrays.items()}
        return Block(self.X.rows(rows), **arrays)

    def counted(self) -> Block:
        """Return the block without the rows whose weight is zero."""
        return self if self.weight is None or self.weight.all() else self[self.weight > 0]

    def in_floats(self) -> Block:
        return self if self.X.has_floats else replace(self, X=self.X.in_floats())

    def scores(self, weights: Array) -> Array:
        """Return the scores, with a column for each row of weights and the offset added."""
        scores = self.X.scores(weights)
        return scores if self.offset is None else scores + self.offset[:, None]

    def dense_chunks(self, width: int = 0) -> Iterator[Block]:
        """Yield the same rows as dense float64, in chunks that fit the cache when `width` wide."""
        step = max(16, _CACHED_VALUES // max(1, width, self.X.shape[1]))
        for start in range(0, len(self), step):
            chunk = self[start : start + step]
            yield replace(chunk, X=Dense(np.asarray(chunk.X.dense(), np.float64)))


_ROW_ARRAYS = [field.name for field in fields(Block)[1:]]


def joined(blocks: Sequence[Block]) -> Block:
    """Join blocks, which must have the same kind of storage and the same arrays."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    arrays = {
        name: np.concatenate([getattr(block, name) for block in blocks])
        for name in first.row_arrays
    }
    return Block(first.X.stacked([block.X for block in blocks]), **arrays)


def in_runs(block: Block, length: int, step: int) -> Block:
    """Return every `step`th run of so many lines, without the rows whose weight is zero."""
    lines = np.arange(len(block)) if block.line is None else block.line
    if len(lines) and lines[-1] - lines[0] < 4 * len(lines) and (lines[1:] >= lines[:-1]).all():
        # They are in order, so a search for each one that is wanted spares dividing them all.
        period = length * step
        starts = np.arange(lines[0] // period * period, lines[-1] + 1, period)
        firsts, ends = np.searchsorted(lines, [starts, starts + length])
        sizes = ends - firsts
        rows = np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)
    else:
        rows = np.flatnonzero(lines // length % step == 0)
    return block[rows if block.weight is None else rows[block.weight[rows] > 0]]
