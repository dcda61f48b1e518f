"""Sums over the rows of each level, for labels that are terms and for fixed effects alike.

A branch on the code −1, which stands for no level, would often be mispredicted. Read as unsigned it
is huge, so `min` sends it to a spare entry at the end of each table instead.

Each loop takes one column of codes through a chunk of rows. A short inner loop over the columns
would take several times as long.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import Array, aligned_zeros, dense_rows, flat_columns, padded, read_only
from steepest.kernels.simd import WIDTH, broadcast, load, store

_CHUNK = 256  # rows, which stay in the fastest cache between their uses


class LevelCodes(NamedTuple):
    values: Array  # flat, with one column after another
    width: int
    stride: int

    @classmethod
    def of(cls, codes: Array) -> LevelCodes:
        return cls(*flat_columns(codes.astype(np.int32, copy=False)))


@helper
def level_of(codes: LevelCodes, i: int, j: int, spare: int) -> np.uintp:
    return min(np.uintp(codes.values[np.uintp(j * codes.stride + i)]), np.uintp(spare))


@helper
def _pack(rows: Any, y: Array, start: int, count: int, shift: Array, room: Array) -> None:
    """Fill the first row of `room` with some rows of (x − shift, y − shift, 1)."""
    size, d = len(shift), rows.width
    rows.pack(start, count, shift, room[1], room[0])
    for i in range(count):
        room[0, np.uintp(i * size + d)] = y[np.uintp(start + i)] - shift[d]
        room[0, np.uintp(i * size + d + 1)] = 1.0


def _room(size: int) -> Array:
    """Return working space for `_pack`, whose second row leaves each row at its own scale."""
    room = aligned_zeros(2, _CHUNK * size)
    room[1, :_CHUNK] = 1
    return room


def level_table(levels: int, columns: int) -> Array:
    """Return zeros for `add_level_sums`, for this many columns of X."""
    return aligned_zeros(levels + 1, columns + 2)


@kernel
def _add_level_sums(
    codes: LevelCodes,
    rows: Any,
    y: Array,
    weight: Array,
    shift: Array,
    room: Array,
    sums: Array,
    squares: Array,
) -> None:
    size, packed = len(shift), room[0]
    spare = len(sums) // size - 1
    for start in range(0, len(y), _CHUNK):
        count = min(_CHUNK, len(y) - start)
        _pack(rows, y, start, count, shift, room)
        for k in range(0, size, WIDTH):
            square = load(squares, k)
            for i in range(count):
                row = load(packed, i * size + k)
                part = broadcast(weight[np.uintp(start + i)]) * row
                square += part * row
                store(packed, i * size + k, part)
            store(squares, k, square)
            for j in range(codes.width):
                for i in range(count):
                    at = np.intp(level_of(codes, start + i, j, spare)) * size + k
                    store(sums, at, load(sums, at) + load(packed, i * size + k))


def add_level_sums(
    codes: Array, X: Array, y: Array, weight: Array, shift: Array, table: Array
) -> Array:
    """Add weight·(x − shift, y − shift, 1) to the row of `table` for each of a row's levels.

    Return the weighted sums of the squares of the shifted columns and target.
    """
    moved = padded(np.append(shift, 0.0)[None])[0]
    squares, by_row = np.zeros(len(moved)), (dense_rows(X), read_only(y), read_only(weight))
    _add_level_sums(LevelCodes.of(codes), *by_row, moved, _room(len(moved)), table.ravel(), squares)
    return squares[: len(shift)]


@kernel
def _subtract_levels(
    codes: LevelCodes,
    rows: Any,
    y: Array,
    shift: Array,
    room: Array,
    table: Array,
    left: Array,
    left_of_y: Array,
) -> None:
    size, d, packed = len(shift), rows.width, room[0]
    spare = len(table) // size - 1
    for start in range(0, len(y), _CHUNK):
        count = min(_CHUNK, len(y) - start)
        _pack(rows, y, start, count, shift, room)
        for k in range(0, size, WIDTH):
            for j in range(codes.width):
                for i in range(count):
                    effects = load(table, np.intp(level_of(codes, start + i, j, spare)) * size + k)
                    store(packed, i * size + k, load(packed, i * size + k) - effects)
        for i in range(count):
            left_of_y[np.uintp(start + i)] = packed[np.uintp(i * size + d)]
        for i in range(count):  # what spills into the next row is overwritten in its turn
            store(left, (start + i) * d, load(packed, i * size))
        for i in range(count if d > WIDTH else 0):
            for k in range(0, d, WIDTH):
                store(left, (start + i) * d + k, load(packed, i * size + k))


def subtract_levels(
    codes: Array, X: Array, y: Array, shift: Array, table: Array
) -> tuple[Array, Array]:
    """Return X and y, less the shift and the row of a `level_table` for each of a row's levels."""
    moved = padded(np.append(shift, 0.0)[None])[0]
    left, left_of_y = np.empty(X.size + len(moved)), np.empty(len(y))
    given = LevelCodes.of(codes), dense_rows(X), read_only(y), moved, _room(len(moved))
    _subtract_levels(*given, read_only(table).ravel(), left, left_of_y)
    return left[: X.size].reshape(X.shape), left_of_y


@kernel
def _add_pair_weights(
    codes: LevelCodes, pairs: Array, weight: Array, first: int, table: Array
) -> None:
    last_row, last_column = table.shape[0] - 1, first + table.shape[1] - 1
    for start in range(0, len(weight), _CHUNK):
        for pair in range(len(pairs)):
            down, across = pairs[pair, 0], pairs[pair, 1]
            for i in range(start, min(start + _CHUNK, len(weight))):
                column = level_of(codes, i, across, last_column) - np.uintp(first)
                table[level_of(codes, i, down, last_row), column] += weight[np.uintp(i)]


def add_pair_weights(
    codes: Array, pairs: list[tuple[int, int]], weight: Array, first: int, table: Array
) -> None:
    """For each pair of columns, add a row's weight to table[one level, the other − first]."""
    listed = np.array(pairs, np.intp).reshape(-1, 2)
    _add_pair_weights(LevelCodes.of(codes), listed, read_only(weight), first, table)


@helper
def spread_over_levels(
    codes: LevelCodes, start: int, count: int, values: Array, sums: Array
) -> None:
    for j in range(codes.width):
        for i in range(count):
            sums[level_of(codes, start + i, j, len(sums) - 1)] += values[np.uintp(i)]


@kernel
def _add_level_weights(codes: LevelCodes, weight: Array, sums: Array) -> None:
    spread_over_levels(codes, 0, len(weight), weight, sums)


def add_level_weights(codes: Array, weight: Array, sums: Array) -> None:
    """Add a row's weight to the entry of `sums` for each of its levels."""
    _add_level_weights(LevelCodes.of(codes), read_only(weight), sums)


@kernel
def _sparse_times(starts: Array, columns: Array, values: Array, vectors: Array, out: Array) -> None:
    size = len(out) // max(len(starts) - 1, 1)
    for i in range(len(starts) - 1):
        for k in range(0, size, WIDTH):
            part = broadcast(0.0)
            for at in range(starts[i], starts[i + 1]):
                entry = load(vectors, np.intp(columns[np.uintp(at)]) * size + k)
                part += broadcast(values[np.uintp(at)]) * entry
            store(out, i * size + k, part)


def sparse_times(matrix: Any, vectors: Array) -> Array:
    """Return a CSR matrix times some columns, which are carried together in SIMD vectors."""
    out = aligned_zeros(matrix.shape[0], vectors.shape[1])
    starts, columns = (
        part.astype(np.int32, copy=False) for part in (matrix.indptr, matrix.indices)
    )
    given = vectors if vectors.shape[1] == out.shape[1] else padded(vectors)
    _sparse_times(starts, columns, matrix.data, read_only(given).ravel(), out.ravel())
    return out[:, : vectors.shape[1]]
