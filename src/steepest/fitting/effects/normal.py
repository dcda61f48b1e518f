"""The sums over the rows from which fixed effects are solved, all taken in one pass.

With D for the levels' indicators, they are DᵀWD and DᵀW·columns. The weight that two levels share
is kept in a dense table if one is of a factor with few levels, and is otherwise sparse.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.data.threads import thread_count
from steepest.fitting.factor import BlockedMatrix

_MOST_FEW = 1500  # levels, in all the factors that count as having few
_MOST_CELLS = 20_000_000  # of the dense table, unless it has only so many columns:
_FEW_AT_ANY_SIZE = 32
_FEWEST_COMPILED = 1 << 21  # values; fewer are not worth the time that loading Numba takes


@dataclass(frozen=True)
class Numbers:
    """How the levels of all the factors are numbered: in one run, with the largest factor first."""

    spans: Sequence[range]  # of each column of `Block.absorbed`
    rows: int
    is_compiled: bool
    threads: int

    @classmethod
    def of(cls, spans: Sequence[range], source: Source) -> Numbers:
        values = source.n_rows * (source.row_size + len(spans))
        is_large = values >= _FEWEST_COMPILED
        return cls(spans, source.n_rows, is_large, thread_count(source.n_jobs) if is_large else 1)

    @cached_property
    def order(self) -> list[int]:
        return sorted(range(len(self.spans)), key=lambda k: self.spans[k].start)

    @property
    def count(self) -> int:
        return self.spans[self.order[-1]].stop

    @property
    def largest(self) -> int:
        return self.spans[self.order[0]].stop

    @cached_property
    def first_of_few(self) -> int:
        """Return the number from which the levels have columns in the dense table."""
        return self._first_that_fits(self.count)

    @cached_property
    def first_of_border(self) -> int:
        """Return the same for a table without the largest factor's rows, which can be wider."""
        return self._first_that_fits(max(1, self.count - self.largest))

    def _first_that_fits(self, height: int) -> int:
        cells = min(2 * self.rows + 1000, max(_MOST_CELLS, _FEW_AT_ANY_SIZE * height))
        most = min(_MOST_FEW, cells / height)
        starts = [self.spans[k].start for k in self.order[1:]]
        return min([start for start in starts if self.count - start <= most], default=self.count)

    def pairs(self, are_dense: bool) -> list[tuple[int, int]]:
        """Return pairs of columns, each with the larger factor first."""
        pairs = itertools.combinations(self.order, 2)
        return [p for p in pairs if (self.spans[p[1]].start >= self.first_of_few) == are_dense]

    def table(self, columns: int) -> Array:
        """Return zeros with a row for each level, for the columns of X, the target and a 1."""
        if not self.is_compiled:
            return np.zeros((self.count + 1, columns + 2))
        from steepest.kernels.levels import level_table

        return level_table(self.count, columns)


class Normal(NamedTuple):
    """DᵀWD in parts. Of two levels, the one with the lower number gives the row."""

    numbers: Numbers
    diagonal: Array
    with_few: Array  # a column for each level from `first_of_few`
    with_many: sparse.csr_array  # a column for each of the others, but the largest factor's

    def shared(self, rows: range, columns: range) -> Array | sparse.csr_array:
        """Return the weights that one factor's levels share with those of a smaller one."""
        is_few = columns.start >= self.numbers.first_of_few
        first = self.numbers.first_of_few if is_few else self.numbers.largest
        matrix = self.with_few if is_few else self.with_many
        return matrix[rows.start : rows.stop, columns.start - first : columns.stop - first]

    def among_others(self) -> tuple[sparse.csr_array, Array]:
        """Return the block among the many, and the columns of the few, past the largest factor."""
        largest, first = self.numbers.largest, self.numbers.first_of_few
        upper, border = self.with_many[largest:], self.with_few[largest:].copy()
        few = border[first - largest :]
        few += few.T + np.diag(self.diagonal[first:])
        return upper + upper.T + sparse.diags_array(self.diagonal[largest:first]), border

    def blocked(self) -> BlockedMatrix:
        """Return the same matrix with all but the largest factor dense, for when those are few."""
        largest, (many, border) = self.numbers.largest, self.among_others()
        dense = np.hstack([np.vstack([many.toarray(), border[: many.shape[0]].T]), border])
        across = self.with_few[:largest]
        if many.shape[0]:
            across = sparse.hstack([self.with_many[:largest], sparse.csr_array(across)], "csr")
        others = np.arange(largest, len(self.diagonal))
        return BlockedMatrix(self.diagonal, others, dense, slice(largest), across)


def level_sums(rows: Source, numbers: Numbers, centre: Array) -> tuple[Normal, Array, Array]:
    """Return DᵀWD, a `Numbers.table` of the centred columns' sums, and their sums of squares."""
    start = partial(_no_sums, numbers, len(centre) - 1)
    size = numbers.count * (len(centre) + numbers.count - numbers.first_of_few)
    sums, squares, with_few, with_many = rows.accumulate(
        start, partial(_add, numbers, centre), size
    )
    diagonal = sums[:-1, len(centre)].copy()
    return Normal(numbers, diagonal, with_few[:-1], with_many.matrix()), sums, squares


class _SharedWeights:
    """A sparse matrix that grows by blocks of entries. They are merged only now and then."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.merged = sparse.csr_array(shape)
        self.waiting: list[tuple[Array, Array, Array]] = []

    def add(self, weights: Array, rows: Array, columns: Array) -> None:
        # In a panel, a subject's rows mostly follow each other and share their other levels.
        is_new = np.append(True, (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1]))
        if np.count_nonzero(is_new) < len(rows) / 2:
            firsts = np.flatnonzero(is_new)
            weights, rows, columns = np.add.reduceat(weights, firsts), rows[firsts], columns[firsts]
        self.waiting.append((weights, rows, columns))
        if sum(len(entries[0]) for entries in self.waiting) > max(1 << 19, self.merged.nnz):
            self.matrix()

    def matrix(self) -> sparse.csr_array:
        if self.waiting:
            weights, rows, columns = map(np.concatenate, zip(*self.waiting))
            self.merged += sparse.csr_array((weights, (rows, columns)), self.merged.shape)
            self.waiting = []
        return self.merged

    def __add__(self, other: _SharedWeights) -> _SharedWeights:
        both = _SharedWeights(self.merged.shape)
        both.merged = self.matrix() + other.matrix()
        return both


_Sums = tuple[Array, Array, Array, _SharedWeights]


def _no_sums(numbers: Numbers, columns: int) -> _Sums:
    first = numbers.first_of_few
    with_few = np.zeros((numbers.count + 1, numbers.count - first))
    with_many = _SharedWeights((first, first - numbers.largest))
    return numbers.table(columns), np.zeros(columns + 1), with_few, with_many


def _add(numbers: Numbers, centre: Array, totals: _Sums, block: Block) -> _Sums:
    sums, squares, with_few, with_many = totals
    codes, weights, first = block.absorbed, block.weights, numbers.first_of_few
    assert codes is not None
    if numbers.is_compiled:
        from steepest.kernels.levels import add_level_sums, add_pair_weights

        squares += add_level_sums(codes, block.X.dense(), block.y, weights, centre, sums)
        add_pair_weights(codes, numbers.pairs(True), weights, first, with_few)
    else:
        values = np.column_stack([block.X.dense(), block.y, np.ones(len(block))])
        values[:, :-1] -= centre
        sums += indicators(codes, len(sums), weights).T @ values
        squares += weights @ values[:, :-1] ** 2
        for a, b in numbers.pairs(True):
            cells = codes[:, a] * with_few.shape[1] + (codes[:, b] - first)
            np.add.at(with_few.ravel(), cells, weights)
    for a, b in numbers.pairs(False):
        with_many.add(weights, codes[:, a], codes[:, b] - np.int32(numbers.largest))
    return totals


def indicators(levels: Array, count: int, weights: Array) -> sparse.csr_array:
    rows, factors = levels.shape
    starts = np.arange(rows + 1, dtype=np.int32) * np.int32(factors)
    return sparse.csr_array((np.repeat(weights, factors), levels.ravel(), starts), (rows, count))
