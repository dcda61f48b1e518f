"""The cross-products of narrow dense rows, in one read of them.

A chunk is shifted and weighted into a buffer that fits the fastest cache. Its products are then
added up in tiles of 4 × 8, held in registers. BLAS is made for wider matrices than these.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import binding

from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import Array, aligned_zeros, dense_rows, padded, read_only
from steepest.kernels.simd import WIDTH, broadcast, load, store

_BUFFER = 3584  # values
# Two tiles at once keep the processor busier, but only AVX-512 has the registers for them.
_SPAN = 2 * WIDTH if binding.get_host_cpu_features().get("avx512f") else WIDTH


@helper
def _add_tile(buffer: Array, count: int, size: int, i: int, j: int, out: Array) -> None:
    a = b = c = d = broadcast(0.0)
    for row in range(count):
        right = load(buffer, row * size + j)
        left = np.uintp(row * size + i)
        a += broadcast(buffer[left]) * right
        b += broadcast(buffer[left + np.uintp(1)]) * right
        c += broadcast(buffer[left + np.uintp(2)]) * right
        d += broadcast(buffer[left + np.uintp(3)]) * right
    for k, line in enumerate((a, b, c, d)):
        store(out, (i + k) * size + j, load(out, (i + k) * size + j) + line)


@helper
def _add_two_tiles(buffer: Array, count: int, size: int, i: int, j: int, out: Array) -> None:
    a = b = c = d = e = f = g = h = broadcast(0.0)
    for row in range(count):
        first = load(buffer, row * size + j)
        second = load(buffer, row * size + j + WIDTH)
        left = np.uintp(row * size + i)
        value = broadcast(buffer[left])
        a, e = a + value * first, e + value * second
        value = broadcast(buffer[left + np.uintp(1)])
        b, f = b + value * first, f + value * second
        value = broadcast(buffer[left + np.uintp(2)])
        c, g = c + value * first, g + value * second
        value = broadcast(buffer[left + np.uintp(3)])
        d, h = d + value * first, h + value * second
    for k, line in enumerate((a, b, c, d, e, f, g, h)):
        at = (i + k % 4) * size + j + k // 4 * WIDTH
        store(out, at, load(out, at) + line)


@kernel
def _multiply(
    rows: Any, y: Array, roots: Array, shift: Array, span: int, buffer: Array, out: Array
) -> None:
    size, d = len(shift), rows.width
    chunk, tiles = len(buffer) // size, 0
    for i in range(0, d + 2, 4):
        tiles += i // span + 1
    for start in range(0, len(y), chunk):
        count = min(chunk, len(y) - start)
        rows.pack(start, count, shift, roots[start:], buffer)
        for row in range(count):
            buffer[row * size + d] = (y[start + row] - shift[d]) * roots[start + row]
            buffer[row * size + d + 1] = roots[start + row]
        tile = 0
        for i in range(0, d + 2, 4):
            for j in range(0, i + 1, span):
                # Fetch the next chunk meanwhile, a little at a time.
                rows.preload(start + chunk, chunk, tile, tiles)
                if span > WIDTH and j + WIDTH <= i:
                    _add_two_tiles(buffer, count, size, i, j, out)
                else:
                    _add_tile(buffer, count, size, i, j, out)
                tile += 1


def cross_products(X: Array, y: Array, roots: Array, shift: Array) -> Array:
    """Return Σ vvᵀ, where v = root·(x − shift, y − shift, 1)."""
    d = X.shape[1] + 2
    vectors = padded(np.append(shift, 0.0)[None])[0]
    size = len(vectors)
    buffer = aligned_zeros(1, max(32, _BUFFER // size) * size)[0]
    out = aligned_zeros(1, size * size)[0]
    _multiply(dense_rows(X), read_only(y), read_only(roots), vectors, _SPAN, buffer, out)
    lower = np.tril(out.reshape(size, size)[:d, :d])
    return lower + np.tril(lower, -1).T
