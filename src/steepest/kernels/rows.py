"""The three layouts of rows in memory, each with the same few methods.

Vectors of weights are padded to a multiple of the SIMD width, so kernels can read and write them
in whole vectors. X is not padded, so the end of a row is read with `load_masked`.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import register_jitable
from numpy.lib.stride_tricks import as_strided

from steepest.kernels.jit import IN_ORDER, expose, helper
from steepest.kernels.simd import (
    WIDTH,
    broadcast,
    is_nonzero,
    load,
    load_masked,
    prefetch,
    store,
    total,
)

Array = np.ndarray
_AHEAD = 1024  # values between the one in use and the one being fetched


class RowMajor(NamedTuple):
    """This layout has dense rows, one after another.

    Four are handled at once, to share each load of `w`.
    """

    values: Array
    width: int

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        """Set out[i] = w·x + bias, for `count` rows from `start`."""
        x, d = self.values, self.width
        for i in range(0, count - 3, 4):
            at = (start + i) * d
            a = b = c = e = broadcast(0.0)
            for j in range(0, d, WIDTH):
                part = load(w, j)
                a += part * load_masked(x, at + j, d - j)
                b += part * load_masked(x, at + d + j, d - j)
                c += part * load_masked(x, at + 2 * d + j, d - j)
                e += part * load_masked(x, at + 3 * d + j, d - j)
                prefetch(x, at + count * d + 4 * j)
                prefetch(x, at + count * d + 4 * j + 2 * WIDTH)
            out[i], out[i + 1] = total(a) + bias, total(b) + bias
            out[i + 2], out[i + 3] = total(c) + bias, total(e) + bias
        for i in range(count - count % 4, count):
            a = broadcast(0.0)
            for j in range(0, d, WIDTH):
                a += load(w, j) * load_masked(x, (start + i) * d + j, d - j)
            out[i] = total(a) + bias

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        """Add Σ slopes[i]·x to the gradient, over `count` rows from `start`."""
        x, d = self.values, self.width
        for i in range(0, count - 3, 4):
            at = (start + i) * d
            a, b = broadcast(slopes[i]), broadcast(slopes[i + 1])
            c, e = broadcast(slopes[i + 2]), broadcast(slopes[i + 3])
            for j in range(0, d, WIDTH):
                part = load(gradient, j) + a * load_masked(x, at + j, d - j)
                part += b * load_masked(x, at + d + j, d - j)
                part += c * load_masked(x, at + 2 * d + j, d - j)
                store(gradient, j, part + e * load_masked(x, at + 3 * d + j, d - j))
                prefetch(x, at + count * d + 4 * j + WIDTH)
                prefetch(x, at + count * d + 4 * j + 3 * WIDTH)
        for i in range(count - count % 4, count):
            for j in range(0, d, WIDTH):
                part = broadcast(slopes[i]) * load_masked(x, (start + i) * d + j, d - j)
                store(gradient, j, load(gradient, j) + part)

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        """Add each column's weighted sum, sum of squares and weight of non-zeros to `sums`."""
        x, d = self.values, self.width
        for i in range(len(weight)):
            share = broadcast(weight[i])
            for j in range(0, d, WIDTH):
                part = load_masked(x, i * d + j, d - j)
                prefetch(x, i * d + j + _AHEAD)
                store(sums[0], j, load(sums[0], j) + share * part)
                store(sums[1], j, load(sums[1], j) + share * part * part)
                store(sums[2], j, load(sums[2], j) + share * is_nonzero(part))

    def pack(self, start: int, count: int, shift: Array, scales: Array, out: Array) -> None:
        """Set row i of `out` to scales[i]·(x − shift). Its rows are as long as `shift`."""
        x, d = self.values, self.width
        for i in range(count):
            for j in range(0, d, WIDTH):
                part = load_masked(x, (start + i) * d + j, d - j) - load(shift, j)
                store(out, i * len(shift) + j, broadcast(scales[i]) * part)

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        """Prefetch one of `parts` equal parts of these rows."""
        size = count * self.width // parts + 1
        for at in range(0, size, WIDTH):
            prefetch(self.values, start * self.width + part * size + at)

    @property
    def chunk(self) -> int:
        """Return how many rows a pass takes at a time, so they stay in the cache between uses."""
        return 256 if self.width <= 8 else 32 if self.width <= 512 else 8


class ColumnMajor(NamedTuple):
    """This layout has dense columns, `stride` values apart, as in Fortran order and most frames."""

    values: Array
    width: int
    stride: int

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        x = self.values
        for i in range(0, count, WIDTH):
            store(out, i, broadcast(bias))
        for j in range(self.width):
            at, weight = j * self.stride + start, broadcast(w[j])
            for i in range(0, count, WIDTH):
                prefetch(x, at + i + 2 * self.stride)
                store(out, i, load(out, i) + weight * load_masked(x, at + i, count - i))

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        for j in range(self.width):
            column, part = self.values[j * self.stride + start :], 0.0
            for i in range(count):
                part += slopes[i] * column[i]
            gradient[j] += part

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        for j in range(self.width):
            column, first, second, used = self.values[j * self.stride :], 0.0, 0.0, 0.0
            for i in range(len(weight)):
                first += weight[i] * column[i]
                second += weight[i] * column[i] * column[i]
                used += weight[i] * (column[i] != 0)
            sums[0, j], sums[1, j], sums[2, j] = first, second, used

    def pack(self, start: int, count: int, shift: Array, scales: Array, out: Array) -> None:
        for j in range(self.width):
            column, centre = self.values[j * self.stride + start :], shift[j]
            for i in range(count):
                at = np.uintp(i)
                out[np.uintp(i * len(shift) + j)] = scales[at] * (column[at] - centre)

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        for j in range(part, self.width, parts):
            for i in range(0, count, WIDTH):
                prefetch(self.values, j * self.stride + start + i)

    @property
    def chunk(self) -> int:
        return 512


@register_jitable(**IN_ORDER)
def sparse_dot(rows: Any, i: int, w: Array) -> float:
    """Return w·x for a CSR row. Four plain sums beat the gathers that the compiler would choose."""
    x, columns, one = rows.values, rows.columns, np.uintp(1)
    at = np.uintp(rows.starts[i])
    stop = np.uintp(rows.starts[i + 1])
    a = b = c = e = 0.0
    while at + np.uintp(4) <= stop:
        a, at = a + x[at] * w[columns[at]], at + one
        b, at = b + x[at] * w[columns[at]], at + one
        c, at = c + x[at] * w[columns[at]], at + one
        e, at = e + x[at] * w[columns[at]], at + one
    while at < stop:
        a, at = a + x[at] * w[columns[at]], at + one
    return (a + b) + (c + e)


@helper
def sparse_fetch(rows: Any, i: int, offset: int) -> None:
    """Prefetch a CSR row, or as many values from `offset` further on."""
    first = np.intp(rows.starts[i]) + offset
    last = np.intp(rows.starts[i + 1]) + offset
    for at in range(first, last + WIDTH, 2 * WIDTH):
        prefetch(rows.values, at)
        prefetch(rows.values, at + WIDTH)
        prefetch(rows.columns, at)


class CsrRows(NamedTuple):
    """This layout is CSR.

    The indices are unsigned, which spares a test for negative ones on every read.
    """

    values: Array
    columns: Array
    starts: Array

    def score(self, start: int, count: int, w: Array, bias: float, out: Array) -> None:
        for i in range(count):
            sparse_fetch(self, start + i, _AHEAD // 4)
            out[i] = sparse_dot(self, start + i, w) + bias

    def accumulate(self, start: int, count: int, slopes: Array, gradient: Array) -> None:
        for i in range(count):
            slope = slopes[i]
            for at in range(self.starts[start + i], self.starts[start + i + 1]):
                gradient[self.columns[at]] += slope * self.values[at]

    def add_column_sums(self, weight: Array, sums: Array) -> None:
        for i in range(len(weight)):
            share = weight[i]
            for at in range(self.starts[i], self.starts[i + 1]):
                j, value = self.columns[at], self.values[at]
                sums[0, j] += share * value
                sums[1, j] += share * value * value
                sums[2, j] += share * (value != 0)

    def preload(self, start: int, count: int, part: int, parts: int) -> None:
        """Do nothing, since `score` has already prefetched the rows."""

    @property
    def chunk(self) -> int:
        return 32


expose(RowMajor, ColumnMajor, CsrRows)


class Rows(Protocol):
    """This stands for any layout.

    Kernels also call `score`, `accumulate`, `add_column_sums` and `preload`.
    """

    @property
    def chunk(self) -> int: ...


def read_only(array: Array | None) -> Array:
    """Return a read-only view. Numba would compile each kernel again for a writable array.

    For the same reason, None becomes an empty array.
    """
    view = np.ascontiguousarray(np.empty(0) if array is None else array).view(np.ndarray)
    view.flags.writeable = False
    return view


def unsigned(indices: Array) -> Array:
    return read_only(indices).view(f"u{indices.itemsize}")


def csr_rows(values: Array, columns: Array, starts: Array) -> CsrRows:
    return CsrRows(read_only(values), unsigned(columns), unsigned(starts))


def row_major(X: Array) -> RowMajor:
    """Return X in the row-major layout. This copies X, unless it is already in C order."""
    return RowMajor(read_only(X).reshape(-1), X.shape[1])


def _is_by_column(X: Array) -> bool:
    size = X.itemsize
    return X.strides[0] == size and X.strides[1] >= len(X) * size and X.strides[1] % size == 0


def flat_columns(X: Array) -> tuple[Array, int, int]:
    """Return X's values, width and stride, as `ColumnMajor` has them. It may take a copy."""
    (n, d), size = X.shape, X.itemsize
    if not (X.size and _is_by_column(X)):
        return read_only(X.T).reshape(-1), d, n
    stride = X.strides[1] // size
    return read_only(as_strided(X, ((d - 1) * stride + n,), (size,))), d, stride


def dense_rows(X: Array) -> RowMajor | ColumnMajor:
    """View a float32 or float64 matrix in whichever layout needs no copy."""
    if X.flags.c_contiguous or not _is_by_column(X):
        return row_major(X)
    return ColumnMajor(*flat_columns(X))


def aligned_zeros(count: int, length: int) -> Array:
    """Return zeros in `count` rows of whole SIMD vectors, each row starting on a cache line."""
    length += -length % WIDTH
    memory = np.zeros(count * length + WIDTH)
    start = -(memory.__array_interface__["data"][0] // 8) % WIDTH
    return memory[start : start + count * length].reshape(count, length)


def padded(matrix: Array) -> Array:
    copy = aligned_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy
