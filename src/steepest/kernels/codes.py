"""Rows whose label columns are integer codes: a code names the one term that is 1 in that row.

A branch on the code −1 would often be mispredicted. Read as unsigned it is huge, so `min` sends it
to a spare entry at the end of each array instead.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steepest.kernels.jit import expose, helper, kernel
from steepest.kernels.rows import Array, aligned_zeros, read_only
from steepest.kernels.simd import WIDTH, broadcast, load, store, total


class CodedRows(NamedTuple):
    """This layout has the same methods as those in `rows`."""

    numbers: Array  # flat, a row after another
    places: Array  # the term that each column of numbers is
    codes: Array  # flat too
    labels: int  # how many columns those have

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        for i in range(count):
            z = bias
            for j in range(len(self.places)):
                z += w[self.places[np.uintp(j)]] * _number(self, start + i, j)
            for j in range(self.labels):
                z += w[_term(self, start + i, j, len(w) - 1)]
            out[np.uintp(i)] = z

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        for j in range(len(self.places)):
            part = 0.0
            for i in range(count):
                part += slopes[np.uintp(i)] * _number(self, start + i, j)
            gradient[self.places[j]] += part
        for i in range(count):
            slope = slopes[np.uintp(i)]
            for j in range(self.labels):
                gradient[_term(self, start + i, j, len(gradient) - 1)] += slope

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        for i in range(len(weight)):
            for j in range(len(self.places)):
                term, value = self.places[j], _number(self, i, j)
                sums[0, term] += weight[i] * value
                sums[1, term] += weight[i] * value * value
                sums[2, term] += weight[i] * (value != 0)
            for j in range(self.labels):
                term = _term(self, i, j, sums.shape[1] - 1)
                for k in range(3):
                    sums[k, term] += weight[i]

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        """Do nothing.

        The rows are short and read in order, so the processor fetches them unasked.
        """

    @property
    def chunk(self) -> int:
        return 128


expose(CodedRows)


@helper
def _number(rows: CodedRows, i: int, j: int) -> float:
    return rows.numbers[np.uintp(i * len(rows.places) + j)]


@helper
def _term(rows: CodedRows, i: int, j: int, spare: int) -> np.uintp:
    return min(np.uintp(rows.codes[np.uintp(i * rows.labels + j)]), np.uintp(spare))


def coded_rows(numbers: Array, places: Array, codes: Array) -> CodedRows:
    flat = map(read_only, (numbers.ravel(), places.astype(np.uintp), codes.ravel()))
    return CodedRows(next(flat), next(flat), next(flat), codes.shape[1])


@kernel
def _add_products(
    rows: CodedRows, y: Array, weight: Array, shift: Array, row: Array, sums: Array, counts: Array
) -> None:
    """Add the rows' weighted cross-products to `sums`, and those of two labels to `counts`.

    `row` has room for a row's numbers, its target and a 1. `sums` is flat, with a row for each
    term, a spare one, and then one for each of those three kinds.
    """
    size = len(row)
    count = len(rows.places)
    spare = len(counts) - 1
    for i in range(len(weight)):
        share = weight[i]
        for k in range(count):
            row[np.uintp(k)] = _number(rows, i, k) - shift[np.uintp(k)]
        row[count], row[count + 1] = y[i] - shift[count], 1.0
        for j in range(rows.labels):
            term = _term(rows, i, j, spare)
            for other in range(j):
                counts[_term(rows, i, other, spare), term] += share
        for k in range(0, size, WIDTH):
            part = broadcast(share) * load(row, k)
            for j in range(rows.labels):
                at = np.intp(_term(rows, i, j, spare)) * size + k
                store(sums, at, load(sums, at) + part)
            for j in range(count + 2):
                place = (spare + 1 + j) * size + k
                store(sums, place, load(sums, place) + broadcast(row[np.uintp(j)]) * part)


@kernel
def _add_transpose(matrix: Array) -> None:
    """Add a matrix's transpose to it off the diagonal, in tiles, which stay in the cache."""
    for top in range(0, len(matrix), 32):
        for left in range(0, top + 1, 32):
            for i in range(top, min(top + 32, len(matrix))):
                for j in range(left, min(left + 32, i)):
                    matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


def cross_products(
    rows: CodedRows, width: int, y: Array, weight: Array, shift: Array
) -> tuple[Array, Array]:
    """Return what `Storage.cross_products` does. No level may be shifted."""
    places = np.append(rows.places.astype(np.intp), width)
    count = len(rows.places) + 2
    row = aligned_zeros(1, count)[0]
    products = np.zeros((width + 1, width + 1))
    flat = aligned_zeros(1, (width + 1 + count) * len(row))[0]
    _add_products(rows, read_only(y), read_only(weight), shift[places], row, flat, products)
    _add_transpose(products)
    by_level, among_numbers = np.split(flat.reshape(-1, len(row))[:, :count], [width + 1])
    by_level[places] = among_numbers[:-1]
    np.fill_diagonal(products, by_level[:, -1])
    products[:, places], products[places] = by_level[:, :-1], by_level[:, :-1].T
    return products, by_level[:, -1].copy()


@kernel
def add_forms(
    rows: CodedRows, among_levels: Array, across: Array, centre: Array, row: Array, out: Array
) -> None:
    """Add the parts of a quadratic form that involve a level.

    `across` is flat, with each level's factor for each number and then its constant. Its rows are
    as long as `row`, which is working space and has a 1 after the numbers.
    """
    spare = len(among_levels) - 1
    for i in range(len(out)):
        for k in range(len(rows.places)):
            row[np.uintp(k)] = _number(rows, i, k) - centre[np.uintp(k)]
        pairs, parts = 0.0, broadcast(0.0)
        for j in range(rows.labels):
            term = _term(rows, i, j, spare)
            for other in range(j):
                pairs += among_levels[_term(rows, i, other, spare), term]
            for k in range(0, len(row), WIDTH):
                parts += load(across, np.intp(term) * len(row) + k) * load(row, k)
        out[i] += 2 * pairs + total(parts)
