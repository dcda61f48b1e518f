"""All that the terms need to know about some rows, added up a block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block

MAX_LEVELS = 100_000
MAX_SPARSE_COLUMNS = 5_000_000


@dataclass(frozen=True)
class Levels:
    """These are the levels of a column of labels, kept up to just past the limit."""

    codes: Array
    rows: Array
    weight: Array

    @classmethod
    def of(cls, codes: Array, weights: Array) -> Levels:
        present = ~np.isnan(codes)
        if (weights == 1).all():  # counting alone is much quicker
            distinct, rows = np.unique(codes[present], return_counts=True)
            return cls(distinct, rows, rows.astype(np.float64))
        distinct, places, rows = np.unique(codes[present], return_inverse=True, return_counts=True)
        return cls(distinct, rows, np.bincount(places, weights[present], len(distinct)))

    def __add__(self, other: Levels) -> Levels:
        codes, places = np.unique(np.concatenate([self.codes, other.codes]), return_inverse=True)
        rows, weight = (
            np.bincount(places, np.concatenate(pair), len(codes))[: MAX_LEVELS + 1]
            for pair in ((self.rows, other.rows), (self.weight, other.weight))
        )
        return Levels(codes[: MAX_LEVELS + 1], rows.astype(np.intp), weight)

    def __len__(self) -> int:
        return len(self.codes)


_NO_LEVELS = Levels(*np.empty((3, 0)))


@dataclass(frozen=True)
class ColumnProfile:
    rows: int
    missing: int
    mean: float
    low: float
    high: float
    is_binary: bool  # whether every value is `low` or `high`
    levels: Levels
    weight: float  # of all the rows, with or without a value

    @property
    def varies(self) -> bool:
        return self.missing < self.rows and (self.missing > 0 or self.low < self.high)


@dataclass(frozen=True)
class Profile:
    """A profile sums up some rows.

    Its arrays have an entry for each column, but for sparse rows only `used` has any.
    """

    rows: int
    total_weight: float
    missing: Array
    weight: Array  # of the values that are present
    total: Array
    low: Array
    high: Array
    has_middle: Array  # whether some value is between those two
    levels: dict[int, Levels]
    used: Array  # the sparse columns that hold a value

    def column(self, j: int) -> ColumnProfile:
        mean = self.total[j] / self.weight[j] if self.weight[j] else np.nan
        ends = float(mean), float(self.low[j]), float(self.high[j]), not self.has_middle[j]
        levels = self.levels.get(j, _NO_LEVELS)
        return ColumnProfile(self.rows, int(self.missing[j]), *ends, levels, self.total_weight)

    def __add__(self, other: Profile) -> Profile:
        low = np.fmin(self.low, other.low)
        high = np.fmax(self.high, other.high)
        ends = np.array([self.low, self.high, other.low, other.high])
        return Profile(
            self.rows + other.rows,
            self.total_weight + other.total_weight,
            self.missing + other.missing,
            self.weight + other.weight,
            self.total + other.total,
            low,
            high,
            self.has_middle | other.has_middle | _has_middle(ends, low, high),
            {j: levels + other.levels[j] for j, levels in self.levels.items()},
            np.union1d(self.used, other.used)[: MAX_SPARSE_COLUMNS + 1],
        )


def _has_middle(X: Array, low: Array, high: Array) -> Array:
    return np.asarray(((low < X) & (high > X)).any(axis=0))


def profile_of(categories: Sequence[int], block: Block) -> Profile:
    block = block.counted()
    weights, used = block.weights, np.empty(0, np.int32)
    if block.X.is_sparse:
        X = np.empty((len(block), 0))
        used = np.unique(block.X.csr().indices[block.X.values != 0])
    else:
        X = block.X.dense()
    total = weights @ X
    missing = np.zeros(X.shape[1], np.intp)
    weight = np.full(X.shape[1], weights.sum())
    for j in np.flatnonzero(np.isnan(total)):
        present = ~np.isnan(X[:, j])
        missing[j] = len(X) - np.count_nonzero(present)
        weight[j], total[j] = weights[present].sum(), weights[present] @ X[present, j]
    low, high = (end.reduce(X, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
    has_middle = _has_middle(X[:64], low, high)  # the first rows settle most columns
    has_middle[~has_middle] = _has_middle(*(part[..., ~has_middle] for part in (X, low, high)))
    levels = {j: Levels.of(X[:, j], weights) for j in categories}
    sums = float(weights.sum()), missing, weight, total
    return Profile(len(X), *sums, low, high, has_middle, levels, used)
