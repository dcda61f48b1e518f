"""All that the terms need to know about some rows, added up a block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.coded import Coded

MAX_LEVELS = 100_000
MAX_SPARSE_COLUMNS = 5_000_000
_LONG = 10_000  # rows, from which columns are quicker one at a time than copied side by side


@dataclass(frozen=True)
class Levels:
    """These are the levels of a column of labels, kept up to just past the limit."""

    codes: Array
    rows: Array
    weight: Array

    @classmethod
    def of(cls, column: Coded, weights: Array | None) -> Levels:
        """Count the levels of a column, in rows whose weights are all above zero."""
        rows = column.counts
        weight = rows if weights is None else np.bincount(column.places, weights, len(rows))
        is_level = (rows > 0) & ~np.isnan(column.values)
        return cls._merged(column.values[is_level], rows[is_level], weight[is_level])

    @classmethod
    def _merged(cls, codes: Array, rows: Array, weight: Array) -> Levels:
        codes, places = np.unique(codes, return_inverse=True)
        rows, weight = (np.bincount(places, part, len(codes)) for part in (rows, weight))
        return cls(codes, rows.astype(np.intp), weight.astype(np.float64))

    def __add__(self, other: Levels) -> Levels:
        both = self._merged(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))
        return Levels(*(part[: MAX_LEVELS + 1] for part in vars(both).values()))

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
    block = Block(block.X, block.y, block.weight).counted()
    X, weights, used = block.X, block.weights, np.empty(0, np.int32)
    levels = {j: Levels.of(_coded(X.stored_column(j)), block.weight) for j in categories}
    if X.is_sparse:
        used = np.unique(X.csr().indices[X.values != 0])
        figures = _figures(np.empty((len(block), 0)), weights)
    elif X.is_by_column and X.shape[1] and X.shape[0] >= _LONG:
        by_column = [
            _figures_of_levels(levels[j], len(block))
            if j in levels
            else _figures(X.column(j)[:, None], weights)
            for j in range(X.shape[1])
        ]
        figures = tuple(map(np.concatenate, zip(*by_column)))
    else:
        figures = _figures(X.dense(), weights)
    missing, weight, total, low, high, has_middle = figures
    sums = float(weights.sum()), missing, weight, total
    return Profile(len(block), *sums, low, high, has_middle, levels, used)


def _coded(column: Array | Coded) -> Coded:
    if isinstance(column, Coded):
        return column
    values, places = np.unique(column, return_inverse=True)
    return Coded(places, values)


def _figures(X: Array, weights: Array) -> tuple[Array, ...]:
    """Return the fields of a `Profile` from `missing` to `has_middle`."""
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
    return missing, weight, total, low, high, has_middle


def _figures_of_levels(levels: Levels, rows: int) -> tuple[Array, ...]:
    _, *others = _figures(levels.codes[:, None], levels.weight)
    return np.array([rows - levels.rows.sum()]), *others
