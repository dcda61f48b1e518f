"""Rows whose label columns are integer codes: a code names the one term that is 1 in that row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steepest.kernels.jit import expose, kernel
from steepest.kernels.rows import Array, read_only


class CodedRows(NamedTuple):
    """Has the same methods as the layouts in `rows`."""

    numbers: Array  # [row, column of numbers]
    places: Array  # the term that each column of numbers is
    codes: Array  # [row, column of labels]: a term, or −1 for none

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        for i in range(count):
            row, z = np.uintp(start + i), bias
            for j in range(len(self.places)):
                z += w[self.places[j]] * self.numbers[row, j]
            for j in range(self.codes.shape[1]):
                if self.codes[row, j] >= 0:
                    z += w[np.uintp(self.codes[row, j])]
            out[i] = z

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        for i in range(count):
            row, slope = np.uintp(start + i), slopes[i]
            for j in range(len(self.places)):
                gradient[self.places[j]] += slope * self.numbers[row, j]
            for j in range(self.codes.shape[1]):
                if self.codes[row, j] >= 0:
                    gradient[np.uintp(self.codes[row, j])] += slope

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        for i in range(len(weight)):
            for j in range(len(self.places)):
                term, value = self.places[j], self.numbers[i, j]
                sums[0, term] += weight[i] * value
                sums[1, term] += weight[i] * value * value
                sums[2, term] += weight[i] * (value != 0)
            for j in range(self.codes.shape[1]):
                if self.codes[i, j] >= 0:
                    for k in range(3):
                        sums[k, self.codes[i, j]] += weight[i]

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        """The rows are short and read in order, so the processor fetches them unasked."""

    @property
    def chunk(self) -> int:
        return 64


expose(CodedRows)


def coded_rows(numbers: Array, places: Array, codes: Array) -> CodedRows:
    return CodedRows(read_only(numbers), read_only(places.astype(np.uintp)), read_only(codes))


@kernel
def _add_by_level(codes: Array, values: Array, weight: Array, sums: Array, counts: Array) -> None:
    for i in range(len(weight)):
        for j in range(codes.shape[1]):
            if codes[i, j] >= 0:
                term = np.uintp(codes[i, j])
                for k in range(values.shape[1]):
                    sums[term, k] += weight[i] * values[i, k]
                for other in range(j):
                    if codes[i, other] >= 0:
                        counts[np.uintp(codes[i, other]), term] += weight[i]


def sums_by_level(codes: Array, values: Array, weight: Array, size: int) -> tuple[Array, Array]:
    """For each term, the weighted sum of each column of `values` over the rows that have it.

    Second comes the weight of the rows that have each pair of terms. A pair is counted once,
    with the term of the earlier column first.
    """
    sums, counts = np.zeros((size, values.shape[1])), np.zeros((size, size))
    _add_by_level(read_only(codes), read_only(values), read_only(weight), sums, counts)
    return sums, counts
