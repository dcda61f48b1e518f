"""The penalised normal equations of one score, factorised."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from steepest.data.block import Array
from steepest.fitting.additive.layout import Layout


class Curvature(NamedTuple):
    """The Hessian of the summed loss, split into the parts of the layout."""

    factored: Array
    across: Array  # between the eliminated levels and those
    diagonal: Array  # of every coordinate


class System:
    """The penalised normal equations of one score, factorised.

    They are exact for the factored and eliminated coordinates, and diagonal for the others.
    """

    def __init__(self, layout: Layout, curvature: Curvature, precision: Array) -> None:
        """A coordinate whose prior precision is infinite stays at zero."""
        self.levels = slice(layout.n_factored, layout.n_exact)
        self.active = active = np.flatnonzero(np.isfinite(precision[: layout.n_factored]))
        total = curvature.diagonal + precision
        self.inverse = np.divide(1, total, out=np.zeros(len(total)), where=total > 0)
        matrix = curvature.factored.take(active, 0).take(active, 1)
        self.across = curvature.across[:, active]
        # The nudge keeps a separated term, whose curvature vanishes, from breaking the factors.
        matrix.flat[:: len(active) + 1] = total[active] * (1 + 1e-13) + 1e-300
        if len(self.across):
            rooted = self.across * np.sqrt(self.inverse[self.levels])[:, None]
            matrix -= rooted.T @ rooted
        self.factor = _cholesky(matrix, total[active])

    def solve(self, values: Array) -> Array:
        solution, levels = values * self.inverse, self.levels
        if len(self.active):
            wanted = values[self.active] - solution[levels] @ self.across
            half = blas.dtrsv(self.factor, wanted, lower=True)
            solution[self.active] = active_solution = blas.dtrsv(
                self.factor, half, lower=True, trans=True
            )
            solution[levels] -= self.across @ active_solution * self.inverse[levels]
        return np.asarray(solution)

    def variances(self) -> Array:
        """Return the diagonal of the inverse."""
        diagonal, levels = self.inverse.copy(), self.levels
        if len(self.active):
            root = lapack.dtrtri(self.factor, lower=True)[0]
            diagonal[self.active] = np.einsum("ij,ij->j", root, root)
            if len(self.across):
                through = blas.dtrmm(1.0, root, self.across.T, lower=True)
                diagonal[levels] += (
                    np.einsum("ij,ij->j", through, through) * self.inverse[levels] ** 2
                )
        return diagonal

    def log_determinant(self) -> float:
        rest = self.inverse[self.levels.start :]
        return float(2 * np.log(self.factor.diagonal()).sum() - np.log(rest[rest > 0]).sum())


def _cholesky(matrix: Array, diagonal: Array) -> Array:
    """Return the lower Cholesky factor.

    Rounding can leave the matrix just short of positive, and then its diagonal is raised.
    """
    for more in 10.0 ** np.arange(-11, 3, 2):
        factor, failed = (
            lapack.dpotrf(matrix.T, lower=True, clean=True) if len(matrix) else (matrix, 0)
        )
        if not failed:
            break
        matrix.flat[:: len(matrix) + 1] += more * diagonal
    return np.asarray(factor)
