"""Means and centred cross-products: all that least squares needs to know about any rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block, Matrix, densified, shifted

_CHUNK_VALUES = 1 << 16
_WIDEST_COMPILED = 200


@dataclass(frozen=True)
class Moments:
    """Of the columns of X, followed by y."""

    weight: float
    mean: Array
    scatter: Array  # Σ weight·(row − mean)(row − mean)ᵀ

    def __add__(self, other: Moments) -> Moments:
        """Chan's update, which never subtracts two large sums."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        scatter = np.outer(step, step * (self.weight / weight * other.weight))
        scatter += self.scatter
        scatter += other.scatter
        return Moments(weight, self.mean + step * (other.weight / weight), scatter)

    def about(self, point: Array) -> Array:
        """Σ weight·(row − point)(row − point)ᵀ."""
        step = self.mean - point
        return self.scatter + np.outer(step, step * self.weight)

    def select(self, columns: Array) -> Moments:
        kept = np.append(columns, len(self.mean) - 1)
        return Moments(self.weight, self.mean[kept], self.scatter[np.ix_(kept, kept)])


def moments_of(block: Block) -> Moments | None:
    weights = block.weights
    weight = float(weights.sum())
    if weight == 0:
        return None
    multiply = _dense_products if isinstance(block.X, np.ndarray) else _sparse_products
    # Products lose the digits by which a mean exceeds its spread. A guess at the means is
    # usually near enough; when it is not, the first try supplies the true ones.
    shift = _likely_means(block)
    for _ in range(3):
        products, sums = multiply(block, shift)
        step = sums / weight
        scatter = products - np.outer(step, sums)
        far = products.diagonal() > 64 * scatter.diagonal()
        mean = shift + step
        if not far.any():
            break
        shift = np.where(far, mean, shift)
    return Moments(weight, mean, scatter)


def _likely_means(block: Block) -> Array:
    """Zero for columns that look centred enough; a value of the column for the others."""
    rows = np.arange(len(block)) if block.weight is None else np.flatnonzero(block.weight)
    rows = rows[:: max(1, len(rows) // 32)]
    values = np.sort(np.column_stack([densified(block.X[rows]), block.y[rows]]), axis=0)
    low, middle, high = values[0], values[len(values) // 2], values[-1]
    return np.where(np.abs(middle) > high - low, middle, 0.0)


def _dense_products(block: Block, shift: Array) -> tuple[Array, Array]:
    n, d = block.X.shape
    if d <= _WIDEST_COMPILED and n * d > _CHUNK_VALUES * 4:  # a small fit never loads Numba
        from steepest.kernels.products import cross_products

        roots = block.weights if block.weight is None else np.sqrt(block.weight)
        products = cross_products(block.in_floats().X, block.y, roots, shift)
        return products[:-1, :-1], products[-1, :-1]
    step = min(n, max(_CHUNK_VALUES // (d + 2), 1024 if d > 256 else 256))
    order = "C" if block.X.strides[0] > block.X.strides[1] else "F"
    buffer = np.empty((step, d + 2), order=order)  # type: ignore[call-overload]
    products = np.zeros((d + 2, d + 2))
    for start in range(0, n, step):
        rows = slice(start, min(n, start + step))
        chunk = buffer[: rows.stop - start]
        chunk[:, :d], chunk[:, d], chunk[:, d + 1] = block.X[rows], block.y[rows], 1
        if shift.any():
            chunk -= np.append(shift, 0)
        if block.weight is not None:
            chunk *= np.sqrt(block.weight[rows, None])
        products += chunk.T @ chunk
    return products[:-1, :-1], products[-1, :-1]


def _sparse_products(block: Block, shift: Array) -> tuple[Array, Array]:
    X: Matrix = shifted(block.X, shift[:-1]) if shift[:-1].any() else block.X
    weights, y = block.weights, block.y - shift[-1]
    values = X.data * np.repeat(weights, np.diff(X.indptr))
    weighted = sparse.csr_array((values, X.indices, X.indptr), X.shape).T
    with_y = weighted @ y
    products = np.block([[(weighted @ X).toarray(), with_y[:, None]], [with_y, weights * y @ y]])
    return products, np.append(weighted @ np.ones(len(y)), weights @ y)
