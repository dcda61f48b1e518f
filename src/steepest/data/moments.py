"""Means and centred cross-products: all that least squares needs to know about any rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from steepest.data.block import Array, Block
from steepest.sums import merged


@dataclass(frozen=True)
class Moments:
    """These are the moments of the columns of X, followed by y."""

    weight: float
    mean: Array
    scatter: Array  # Σ weight·(row − mean)(row − mean)ᵀ

    def __add__(self, other: Moments) -> Moments:
        """Combine two sets of moments by Chan's update, which never subtracts two large sums."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        scatter = _add_outer(
            self.scatter + other.scatter, step, self.weight / weight * other.weight
        )
        return Moments(weight, self.mean + step * (other.weight / weight), scatter)

    @classmethod
    def joined(cls, parts: Iterable[Moments | None]) -> Moments | None:
        """Add up several, with fewer copies of a large matrix than one at a time would take."""
        present = [part for part in parts if part]
        if len(present) < 3 or len(present[0].mean) < 200:
            whole: Moments | None = merged(present)
            return whole
        weights = np.array([part.weight for part in present])
        steps = np.array([part.mean - present[0].mean for part in present])
        step = weights @ steps / weights.sum()
        rooted = (steps - step) * np.sqrt(weights)[:, None]
        scatter = merged(
            [rooted.T @ rooted.copy(), *(part.scatter for part in present)], in_place=True
        )
        return cls(float(weights.sum()), present[0].mean + step, scatter)

    @property
    def variance(self) -> Array:
        return self.scatter.diagonal() / self.weight

    def about(self, point: Array) -> Array:
        """Return Σ weight·(row − point)(row − point)ᵀ."""
        step = self.mean - point
        return _add_outer(self.scatter.copy(), step, self.weight)

    def select(self, columns: Array) -> Moments:
        kept = np.append(columns, len(self.mean) - 1)
        return Moments(self.weight, self.mean[kept], self.scatter[np.ix_(kept, kept)])


def _add_outer(matrix: Array, vector: Array, factor: float) -> Array:
    """Return matrix + factor·vector·vectorᵀ.

    A large matrix is changed in place, which spares making another.
    """
    if len(matrix) < 200:
        return matrix + np.outer(vector, vector * factor)
    return np.asarray(blas.dger(factor, vector, vector, a=matrix.T, overwrite_a=True).T)


def moments_of(block: Block) -> Moments | None:
    weights = block.weights
    weight = float(weights.sum())
    if weight == 0:
        return None
    # If a column's mean is far larger than its spread, its raw products lose digits, so it is
    # shifted first. A guess at the mean is usually near enough. If not, the next try has the truth.
    shift = _likely_means(block)
    for _ in range(3):
        products, sums = block.X.cross_products(block.y, block.weight, shift)
        step = sums / weight
        squares = products.diagonal().copy()
        scatter = _add_outer(products, step, -weight)
        far = squares > 64 * scatter.diagonal()
        mean = shift + step
        if not far.any():
            break
        shift = np.where(far, mean, shift)
    return Moments(weight, mean, scatter)


def _likely_means(block: Block) -> Array:
    """Guess each column's mean: zero if it looks centred enough, and else one of its values."""
    rows = np.arange(0, len(block), max(1, len(block) // 32))
    if block.weight is not None and not block.weight[rows].all():
        rows = np.flatnonzero(block.weight > 0)
        rows = rows[:: max(1, len(rows) // 32)]
    values = np.sort(np.column_stack([block.X.rows(rows).dense(), block.y[rows]]), axis=0)
    low = values[0]
    middle = values[len(values) // 2]
    high = values[-1]
    return np.where(np.abs(middle) > high - low, middle, 0.0)
