"""Rows whose label columns are integer codes: a code names the one term that is 1 in that row."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from steepest.kernels.jit import expose, helper, kernel
from steepest.kernels.levels import (
    LevelCodes,
    add_level_sums,
    add_pair_weights,
    level_of,
    level_table,
    spread_over_levels,
)
from steepest.kernels.rows import Array, flat_columns, read_only


class CodedRows(NamedTuple):
    """This layout has the same methods as those in `rows`."""

    numbers: Array  # flat, with one column after another
    stride: int
    places: Array  # the term that each column of numbers is
    codes: LevelCodes

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        for i in range(count):
            out[np.uintp(i)] = bias
        for j in range(self.codes.width):
            for i in range(count):
                out[np.uintp(i)] += w[level_of(self.codes, start + i, j, len(w) - 1)]
        for j in range(len(self.places)):
            weight = w[self.places[j]]
            for i in range(count):
                out[np.uintp(i)] += weight * _number(self, start + i, j)

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        for j in range(len(self.places)):
            part = 0.0
            for i in range(count):
                part += slopes[np.uintp(i)] * _number(self, start + i, j)
            gradient[self.places[j]] += part
        spread_over_levels(self.codes, start, count, slopes, gradient)

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        for j in range(len(self.places)):
            first, second, used = 0.0, 0.0, 0.0
            for i in range(len(weight)):
                value = _number(self, i, j)
                first += weight[i] * value
                second += weight[i] * value * value
                used += weight[i] * (value != 0)
            term = self.places[j]
            sums[0, term], sums[1, term], sums[2, term] = first, second, used
        for k in range(3):
            spread_over_levels(self.codes, 0, len(weight), weight, sums[k])

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        """Do nothing.

        The columns are read in order, so the processor fetches them unasked.
        """

    @property
    def chunk(self) -> int:
        return 256


expose(CodedRows)


@helper
def _number(rows: CodedRows, i: int, j: int) -> float:
    return rows.numbers[np.uintp(j * rows.stride + i)]


def coded_rows(numbers: Array, places: Array, codes: Array) -> CodedRows:
    flat, _, stride = flat_columns(numbers)
    return CodedRows(flat, stride, read_only(places.astype(np.uintp)), LevelCodes.of(codes))


@kernel
def _add_transpose(matrix: Array) -> None:
    """Add a matrix's transpose to it off the diagonal, in tiles, which stay in the cache."""
    for top in range(0, len(matrix), 32):
        for left in range(0, top + 1, 32):
            for i in range(top, min(top + 32, len(matrix))):
                for j in range(left, min(left + 32, i)):
                    matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


def level_products(
    numbers: Array, codes: Array, width: int, y: Array, weight: Array, shift: Array
) -> tuple[Array, Array]:
    """Return the levels' products with each other, and their sums of (numbers, y, 1) − shift.

    Each has a row for every term and a last one, which is of no level.
    """
    by_level, among = level_table(width, numbers.shape[1]), np.zeros((width + 1, width + 1))
    add_level_sums(codes, numbers, y, weight, shift, by_level)
    add_pair_weights(
        codes, list(itertools.combinations(range(codes.shape[1]), 2)), weight, 0, among
    )
    _add_transpose(among)
    np.fill_diagonal(among, by_level[:, len(shift)])
    return among, by_level[:, : len(shift) + 1]


@kernel
def add_forms(
    rows: CodedRows, among_levels: Array, across: Array, centre: Array, room: Array, out: Array
) -> None:
    """Add the parts of a quadratic form that involve a level.

    `across` has a row for each number and then for the constant, with each level's factor for it.
    `room` is working space, as long as a chunk.
    """
    spare, codes = len(among_levels) - 1, rows.codes
    for start in range(0, len(out), len(room)):
        count, forms = min(len(room), len(out) - start), out[start:]
        for k in range(len(across)):
            room[:] = 0
            for j in range(codes.width):
                factors = across[k]
                for i in range(count):
                    room[np.uintp(i)] += factors[level_of(codes, start + i, j, spare)]
            for i in range(count if k < len(centre) else 0):
                room[np.uintp(i)] *= _number(rows, start + i, k) - centre[k]
            for i in range(count):
                forms[np.uintp(i)] += room[np.uintp(i)]
        for j in range(codes.width):
            for other in range(j):
                for i in range(count):
                    down = level_of(codes, start + i, other, spare)
                    pair = among_levels[down, level_of(codes, start + i, j, spare)]
                    forms[np.uintp(i)] += 2 * pair
