"""Factors a symmetric matrix, after eliminating the levels of its largest column of labels.

No row has two levels of one column, so their own block is diagonal. Subtracting what they explain
(a Schur complement) leaves only a small matrix for Cholesky's method.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from steepest.data.block import Array


class BlockedMatrix(NamedTuple):
    """A symmetric matrix in parts. Of a coordinate in neither part, only the diagonal is known."""

    diagonal: Array  # of every coordinate
    places: Array  # of the dense part's coordinates
    dense: Array
    levels: slice  # the coordinates whose own block is diagonal
    across: Any  # a row for each level and a column for each of `places`, dense or sparse

    @classmethod
    def whole(cls, matrix: Array) -> BlockedMatrix:
        size = len(matrix)
        return cls(matrix.diagonal(), np.arange(size), matrix, slice(0), np.empty((0, size)))

    def times(self, vector: Array) -> Array:
        inside = vector[self.places]
        product = self.diagonal * vector
        product[self.places] = self.dense @ inside + vector[self.levels] @ self.across
        product[self.levels] += self.across @ inside
        return product


class Factor:
    """The factor of a `BlockedMatrix` plus a diagonal `ridge`.

    A coordinate whose ridge is infinite is held at zero. With a `tolerance`, so is one that keeps
    no more than that share of its diagonal once the others are known. Without one, the matrix
    must have full rank.
    """

    def __init__(
        self, matrix: BlockedMatrix, ridge: Array | float = 0.0, tolerance: float | None = None
    ) -> None:
        total = matrix.diagonal + ridge
        self.matrix, self.levels = matrix, matrix.levels
        self.inverse = np.divide(1, total, out=np.zeros(len(total)), where=total > 1e-290)
        self.inverse[matrix.places] = 0

        kept = np.flatnonzero(np.isfinite(total[matrix.places]))
        diagonal = total[matrix.places[kept]]
        reduced = matrix.dense.take(kept, 0).take(kept, 1)
        reduced.flat[:: len(kept) + 1] = diagonal
        if matrix.across.shape[0]:
            rooted = matrix.across[:, kept] * np.sqrt(self.inverse[self.levels])[:, None]
            reduced = reduced - rooted.T @ rooted

        if tolerance is None:
            self.lower = _cholesky(reduced, diagonal)
            self._dependent = kept[:0]
        else:
            self.lower, order = _pivoted_cholesky(reduced, diagonal, tolerance)
            self._dependent, kept = np.delete(kept, order), kept[order]
        self.active = matrix.places[kept]  # the coordinates of `lower`, in its order
        self.across = matrix.across[:, kept]

    @property
    def rank(self) -> int:
        return len(self.active) + int(np.count_nonzero(self.inverse))

    def solve(self, values: Array) -> Array:
        solution, levels = values * self.inverse, self.levels
        if len(self.active):
            wanted = values[self.active] - solution[levels] @ self.across
            half = blas.dtrsv(self.lower, wanted, lower=True)
            solution[self.active] = blas.dtrsv(self.lower, half, lower=True, trans=True)
            solution[levels] -= self.across @ solution[self.active] * self.inverse[levels]
        return np.asarray(solution)

    def loadings(self) -> Array:
        """Return L, where diag(`inverse`) + LLᵀ is an inverse of the matrix."""
        loadings = np.zeros((len(self.inverse), len(self.active)))
        if len(self.active):
            root = lapack.dtrtri(self.lower, lower=True)[0].T
            loadings[self.active] = root
            loadings[self.levels] = self.across @ root * -self.inverse[self.levels, None]
        return loadings

    def inverse_diagonal(self) -> Array:
        diagonal, levels = self.inverse.copy(), self.levels
        if len(self.active):
            root = lapack.dtrtri(self.lower, lower=True)[0]
            diagonal[self.active] = np.einsum("ij,ij->j", root, root)
            if len(self.across):
                through = blas.dtrmm(1.0, root, self.across.T, lower=True)
                squares = np.einsum("ij,ij->j", through, through)
                diagonal[levels] += squares * self.inverse[levels] ** 2
        return diagonal

    def log_determinant(self) -> float:
        apart = self.inverse[self.inverse > 0]
        return float(2 * np.log(self.lower.diagonal()).sum() - np.log(apart).sum())

    def flat_directions(self) -> Array:
        """Return a column for each direction that the matrix takes to zero."""
        directions = np.zeros((len(self.inverse), len(self._dependent)))
        for direction, place in zip(directions.T, self.matrix.places[self._dependent]):
            direction[place] = 1
            direction -= self.solve(self.matrix.times(direction))
        return directions


def _cholesky(matrix: Array, diagonal: Array) -> Array:
    """Return the lower Cholesky factor.

    Rounding, or a separated term whose curvature vanishes, can leave the matrix just short of
    positive. So its diagonal is raised by as little as will do.
    """
    if not len(matrix):
        return matrix
    for share in 10.0 ** np.arange(-13, 3, 2):
        matrix.flat[:: len(matrix) + 1] += share * diagonal + 1e-300
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=True)
        if not failed:
            break
    return np.asarray(factor)


def _pivoted_cholesky(matrix: Array, diagonal: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the lower factor of the independent coordinates, and which those are, in its order."""
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    scaled = matrix / lengths / lengths[:, None]
    if scaled.diagonal().max(initial=0.0) <= tolerance:  # LAPACK always takes the first pivot
        return np.empty((0, 0)), np.empty(0, np.intp)
    factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=tolerance, lower=True)
    order = pivots[:rank] - 1
    return np.asfortranarray(np.tril(factor[:rank, :rank]) * lengths[order, None]), order
