"""Solves the normal equations of fixed effects, DᵀWD·effects = DᵀW·columns, for many columns.

The factor with the most levels has a diagonal block, and is eliminated exactly. What is left is
like the Laplacian of a graph. Conjugate gradients solve it quickly if many rows link its levels.
If few do, they crawl, but then a sparse factorisation is cheap.
"""

from __future__ import annotations

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix
from steepest.fitting.solvers.conjugate_gradients import Operator, iterates

_PATIENCE = 25  # iterations, before factorising
_MOST_ITERATIONS = 5000
_MOST_FILLED = 3e8  # entries of the reduced matrix, past which it is never formed


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


class Normal(NamedTuple):
    """DᵀWD in parts. The levels of the largest factor come first."""

    diagonal: Array  # among those
    across: sparse.csr_array  # between those and the others
    rest: sparse.csr_array  # among the others

    def blocked(self) -> BlockedMatrix:
        """Return the same matrix with its last part dense, for when that part is small."""
        largest, diagonal = len(self.diagonal), np.append(self.diagonal, self.rest.diagonal())
        others = np.arange(largest, len(diagonal))
        return BlockedMatrix(diagonal, others, self.rest.toarray(), slice(largest), self.across)


def solve_effects(normal: Normal, sums: Array, sizes: Array) -> tuple[Array, bool]:
    """Return the effects for each column, and whether they were solved to within rounding.

    `sizes` has each column's sum of squares, against which rounding in the residuals is judged.
    """
    diagonal, across, rest = normal
    largest = len(normal.diagonal)
    inverse = _reciprocal(diagonal)
    lengths = np.diff(across.indptr)
    first = sums[:largest] * inverse[:, None]
    if largest == len(sums):
        return first, True
    scaled, back = across.copy(), sparse.csr_array(across.T)
    scaled.data *= np.repeat(inverse, lengths)
    jacobi = _reciprocal(rest.diagonal())[:, None]
    wanted = sums[largest:] - back @ first

    def is_solved(residual: Array) -> Array:
        return np.asarray((residual**2 * jacobi).sum(axis=0) <= 1e-25 * sizes)

    others = np.zeros_like(wanted)
    improve = partial(_improve, wanted, others, is_solved)
    if (lengths.astype(np.float64) ** 2).sum() > _MOST_FILLED:
        is_done = improve(lambda v: rest @ v - back @ (scaled @ v), jacobi.__mul__)
    else:
        reduced = rest - back @ scaled
        is_done = improve(reduced.dot, jacobi.__mul__, _PATIENCE) or improve(
            reduced.dot, _factorised(reduced, rest.diagonal()) or jacobi.__mul__
        )
    return np.vstack([first - scaled @ others, others]), is_done


def _factorised(reduced: sparse.csr_array, diagonal: Array) -> Operator | None:
    """Return a preconditioner that solves with the factors of the reduced matrix.

    Return None if the factors would be too full, as when many rows link the levels.
    """
    # The effects are not unique, so the matrix is singular without a little more on its diagonal.
    nudge = np.where(diagonal > 0, 1e-10 * diagonal, 1.0)
    if not (solve := _solver(reduced + sparse.diags_array(nudge))):
        return None

    def precondition(residual: Array) -> Array:
        # One solve magnifies rounding along the singular directions. The second takes that away.
        solved = solve(residual)
        return solved - solve(nudge[:, None] * solved)

    return precondition


def _solver(nudged: sparse.csr_array) -> Operator | None:
    from scipy.sparse import csgraph
    from scipy.sparse.linalg import splu

    degrees = np.diff(nudged.indptr)
    local = np.flatnonzero(degrees <= max(200, 20 * np.median(degrees)))  # a year is not local
    links = sparse.csr_matrix(nudged[local][:, local])
    order = csgraph.reverse_cuthill_mckee(links, symmetric_mode=True)
    entries, ranks = links.tocoo(), np.argsort(order)
    is_lower = ranks[entries.row] >= ranks[entries.col]
    rows, columns = ranks[entries.row[is_lower]], ranks[entries.col[is_lower]]
    width = int((rows - columns).max())
    if len(local) * width**2 < 1e10 and len(local) * width < 3e7:  # a band is quickest
        band = np.zeros((width + 1, len(local)), order="F")
        band[rows - columns, columns] = entries.data[is_lower]
        factor, failed = lapack.dpbtrf(band, lower=True, overwrite_ab=True)
        if not failed:
            return partial(_by_band, factor, local[order], nudged.diagonal())
    widths = np.zeros(len(order))
    np.maximum.at(widths, rows, rows - columns)
    if ((widths + len(degrees) - len(local)) ** 2).sum() > 3e10:
        return None
    options = {"SymmetricMode": True}
    return splu(nudged.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options).solve


def _by_band(factor: Array, order: Array, diagonal: Array, values: Array) -> Array:
    """Solve with a banded Cholesky factor.

    The few levels outside the band are scaled by their diagonal alone.
    """
    solved = values / diagonal[:, None]
    solved[order] = lapack.dpbtrs(factor, values[order], lower=True)[0]
    return solved


def _improve(
    wanted: Array,
    effects: Array,
    is_solved: Operator,
    times: Operator,
    precondition: Operator,
    most: int = _MOST_ITERATIONS,
) -> bool:
    """Improve every column of `effects` in place, and return whether all are solved."""

    def unless_solved(residual: Array) -> Array:
        # Further steps on a solved column would only magnify its rounding errors.
        return precondition(residual) * ~is_solved(residual)

    solves = iterates(times, unless_solved, wanted - times(effects), by_column=True)
    for latest in itertools.islice(solves, most):
        if not latest.size.any():
            break
    effects += latest.solution
    return bool(is_solved(latest.residual).all())
