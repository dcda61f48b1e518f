"""Factors a symmetric matrix, after eliminating the levels of its largest column of labels.

No row has two levels of one column, so their own block is diagonal. Subtracting what they explain
(a Schur complement) leaves only a small matrix for Cholesky's method. Where each level has several
effects, as with random slopes, that diagonal is one of small blocks.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from steepest.data.block import Array


class BlockedMatrix(NamedTuple):
    """A symmetric matrix in parts. Of a coordinate in neither part, only the diagonal is known."""

    diagonal: Array  # of every coordinate
    places: Array  # of the dense part's coordinates
    dense: Array
    levels: slice  # the coordinates whose own block is diagonal
    across: Any  # a row for each level and a column for each of `places`, dense or sparse
    # If given, each level's own block, indexed by [effect, effect, level]. The coordinates of
    # `levels` then go through all the levels for one effect after another.
    within: Array | None = None

    @classmethod
    def whole(cls, matrix: Array) -> BlockedMatrix:
        size = len(matrix)
        return cls(matrix.diagonal(), np.arange(size), matrix, slice(0), np.empty((0, size)))

    def times(self, vector: Array) -> Array:
        inside = vector[self.places]
        product = self.diagonal * vector
        product[self.places] = self.dense @ inside + vector[self.levels] @ self.across
        if self.within is not None:
            product[self.levels] = times_blocks(self.within, vector[self.levels])
        product[self.levels] += self.across @ inside
        return product

    def blocks_at(self, coordinates: Array) -> Array:
        """Return each level's own block, given its coordinates in a column.

        Dense coordinates must follow the intercept, in their own order.
        """
        if len(coordinates) == 1:
            return self.diagonal[coordinates][None]
        if coordinates[0, 0] < self.levels.start:
            return self.dense[1 + coordinates[:, None], 1 + coordinates]
        assert self.within is not None
        effects = (coordinates[:, 0] - self.levels.start) // coordinates.shape[1]
        return self.within[np.ix_(effects, effects)]


def times_blocks(blocks: Array, rows: Any) -> Any:
    """Multiply by blocks that are arranged as in `BlockedMatrix.within`.

    `rows` is a vector or a matrix, dense or sparse, with a row for each effect and level.
    """
    effects, _, levels = blocks.shape
    if not sparse.issparse(rows):
        by_effect = rows.reshape(effects, levels, -1 if rows.size else 0)
        return np.einsum("abl,blk->alk", blocks, by_effect).reshape(rows.shape)
    columns = np.tile(np.arange(effects * levels).reshape(effects, levels).T.ravel(), effects)
    starts = np.arange(effects * levels + 1) * effects
    return sparse.csr_array((blocks.transpose(0, 2, 1).ravel(), columns, starts)) @ rows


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
        self._blocks: Array | None = None  # the inverses of the levels' own, if they have any
        self._pivots = self.inverse  # the reciprocals of those of the coordinates kept apart
        if matrix.within is not None:
            self._blocks, self._pivots = _inverse_blocks(matrix.within, total[self.levels])
            self.inverse[self.levels] = self._blocks.diagonal().T.ravel()
            across = matrix.across[:, kept]
            reduced = reduced - across.T @ self._through_levels(across)
        elif matrix.across.shape[0]:
            rooted = matrix.across[:, kept] * np.sqrt(self.inverse[self.levels])[:, None]
            reduced = reduced - rooted.T @ rooted

        if tolerance is None:
            self.lower = _cholesky(reduced, diagonal)
            self._dependent = kept[:0]
        else:
            self.lower, order = pivoted_cholesky(reduced, diagonal, tolerance)
            self._dependent, kept = np.delete(kept, order), kept[order]
        self.active = matrix.places[kept]  # the coordinates of `lower`, in its order
        self._kept, self.across = kept, matrix.across[:, kept]

    @property
    def rank(self) -> int:
        return len(self.active) + int(np.count_nonzero(self.inverse))

    def _through_levels(self, rows: Any) -> Any:
        """Multiply a vector or a matrix, with a row for each level, by their own part's inverse."""
        if self._blocks is None:
            inverse = self.inverse[self.levels]
            return rows * (inverse if rows.ndim == 1 else inverse[:, None])
        return times_blocks(self._blocks, rows)

    def solve(self, values: Array) -> Array:
        solution, levels = values * self.inverse, self.levels
        solution[levels] = self._through_levels(values[levels])
        if len(self.active):
            wanted = values[self.active] - solution[levels] @ self.across
            half = blas.dtrsv(self.lower, wanted, lower=True)
            solution[self.active] = blas.dtrsv(self.lower, half, lower=True, trans=True)
            solution[levels] -= self._through_levels(self.across @ solution[self.active])
        return np.asarray(solution)

    def loadings(self) -> Array:
        """Return L, where LLᵀ plus the inverse of the levels' own part is an inverse of it all."""
        loadings = np.zeros((len(self.inverse), len(self.active)))
        if len(self.active):
            root = lapack.dtrtri(self.lower, lower=True)[0].T
            loadings[self.active] = root
            loadings[self.levels] = -self._through_levels(self.across @ root)
        return loadings

    def dense_inverse(self) -> Array:
        """Return the inverse's entries among the dense coordinates, in the matrix's own order."""
        places = self.matrix.places
        inverse = np.zeros((len(places),) * 2)
        if len(self.active):
            half = lapack.dpotri(self.lower, lower=True)[0]
            inverse[np.ix_(self._kept, self._kept)] = np.tril(half) + np.tril(half, -1).T
        return inverse

    def inverse_parts(self) -> BlockedMatrix:
        """Return those entries of the inverse that the matrix itself has room for."""
        matrix, dense = self.matrix, self.dense_inverse()
        own = self.inverse[self.levels][None, None] if self._blocks is None else self._blocks
        through = self._through_levels(matrix.across)
        across, within = -(through @ dense), own.copy()
        runs = [slice(k * own.shape[2], (k + 1) * own.shape[2]) for k in range(len(own))]
        for a, b in zip(*np.tril_indices(len(runs) * bool(len(self.active)))):
            within[a, b] -= _row_products(through[runs[a]], across[runs[b]])
            within[b, a] = within[a, b]
        diagonal = self.inverse.copy()
        diagonal[matrix.places], diagonal[self.levels] = (
            dense.diagonal(),
            within.diagonal().T.ravel(),
        )
        return BlockedMatrix(diagonal, matrix.places, dense, self.levels, across, within)

    def inverse_diagonal(self) -> Array:
        if self._blocks is not None:
            return self.inverse_parts().diagonal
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
        apart = self._pivots[self._pivots > 0]
        return float(2 * np.log(self.lower.diagonal()).sum() - np.log(apart).sum())

    def flat_directions(self) -> Array:
        """Return a column for each direction that the matrix takes to zero."""
        directions = np.zeros((len(self.inverse), len(self._dependent)))
        for direction, place in zip(directions.T, self.matrix.places[self._dependent]):
            direction[place] = 1
            direction -= self.solve(self.matrix.times(direction))
        return directions


def _row_products(left: Any, right: Array) -> Array:
    """Return the inner product of each pair of rows. The left ones may be sparse."""
    if sparse.issparse(left):
        return np.asarray((left * right).sum(axis=1))
    return np.asarray(np.einsum("ij,ij->i", left, right))


def _inverse_blocks(blocks: Array, diagonal: Array) -> tuple[Array, Array]:
    """Return the inverses of blocks with this diagonal, and the reciprocals of their pivots.

    All the blocks are swept at once, since a call of LAPACK for each would cost far more. An
    infinite pivot leaves its row and column zero.
    """
    swept, effects = blocks.copy(), np.arange(len(blocks))
    swept[effects, effects] = diagonal.reshape(len(blocks), -1)
    pivots = np.zeros(blocks.shape[1:])
    for k, pivot in enumerate(pivots):
        np.divide(1, swept[k, k], out=pivot, where=swept[k, k] > 1e-290)
        swept[k, k] = 0
        scaled = swept[k] * pivot
        swept -= scaled[:, None] * swept[k]
        swept[k] = swept[:, k] = scaled
        swept[k, k] = -pivot
    return -swept, pivots.ravel()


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


def pivoted_cholesky(matrix: Array, diagonal: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the lower factor of the independent coordinates, and which those are, in its order."""
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    scaled = matrix / lengths / lengths[:, None]
    if scaled.diagonal().max(initial=0.0) <= tolerance:  # LAPACK always takes the first pivot
        return np.empty((0, 0)), np.empty(0, np.intp)
    factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=tolerance, lower=True)
    order = pivots[:rank] - 1
    return np.asfortranarray(np.tril(factor[:rank, :rank]) * lengths[order, None]), order
