"""All that the terms need to know about some rows, added up a block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block

MAX_LEVELS = 100_000
MAX_SPARSE_COLUMNS = 5_000_000


@dataclass(frozen=True)
class ColumnProfile:
    rows: int
    missing: int
    mean: float
    low: float
    high: float
    levels: Array  # the codes that it holds, if it holds labels

    @property
    def varies(self) -> bool:
        return self.missing < self.rows and (self.missing > 0 or self.low < self.high)


@dataclass(frozen=True)
class Profile:
    """Arrays have an entry for each column. Sparse rows have none, and only `used`."""

    rows: int
    missing: Array
    weight: Array  # of the values that are present
    total: Array
    low: Array
    high: Array
    levels: dict[int, Array]  # the codes in each column of labels, up to just past the limit
    used: Array  # the sparse columns that hold a value

    def column(self, j: int) -> ColumnProfile:
        mean = self.total[j] / self.weight[j] if self.weight[j] else np.nan
        low, high, levels = float(self.low[j]), float(self.high[j]), self.levels.get(j, np.empty(0))
        return ColumnProfile(self.rows, int(self.missing[j]), float(mean), low, high, levels)

    def __add__(self, other: Profile) -> Profile:
        return Profile(
            self.rows + other.rows,
            self.missing + other.missing,
            self.weight + other.weight,
            self.total + other.total,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            {j: np.union1d(c, other.levels[j])[: MAX_LEVELS + 1] for j, c in self.levels.items()},
            np.union1d(self.used, other.used)[: MAX_SPARSE_COLUMNS + 1],
        )


def profile_of(categories: Sequence[int], block: Block) -> Profile:
    block = block.counted()
    weights, used = block.weights, np.empty(0, np.int32)
    if block.X.is_sparse:
        X, used = np.empty((len(block), 0)), np.unique(block.X.csr().indices[block.X.values != 0])
    else:
        X = block.X.dense()
    total, missing = weights @ X, np.zeros(X.shape[1], np.intp)
    weight = np.full(X.shape[1], weights.sum())
    for j in np.flatnonzero(np.isnan(total)):
        present = ~np.isnan(X[:, j])
        missing[j] = len(X) - np.count_nonzero(present)
        weight[j], total[j] = weights[present].sum(), weights[present] @ X[present, j]
    low, high = (end.reduce(X, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
    levels = {j: np.unique(X[~np.isnan(X[:, j]), j]) for j in categories}
    return Profile(len(X), missing, weight, total, low, high, levels, used)
