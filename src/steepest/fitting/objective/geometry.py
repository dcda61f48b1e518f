"""The rank of the columns, and a basis in which their covariance is the identity.

Everything is judged on centred columns of unit length, so units cannot change the rank.

A direction is called thin if the rows hardly vary along it. Cross-products keep only half of its
digits. So the rows are read again along just the thin directions, until each is either measured
well, or found to vary no more than the rounding of the input, which makes it a dependency.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array, Block
from steepest.data.design import Design

_CLEAR = 1e-6  # an eigenvalue above this share of the largest has ten good digits
_INVOLVED = 1e-7


@dataclass(frozen=True)
class Geometry:
    """This describes a matrix C, which is the columns' covariance plus the L2 penalty.

    Without an intercept, their mean products take the place of the covariance.
    """

    centre: Array
    scale: Array  # √diagonal(C), or 0 for a constant column
    basis: Array  # basisᵀ·C·basis = I, so C⁻¹ = basis·basisᵀ
    null: Array  # in units of `scale`: combinations of the columns that are constant
    condition: float  # of C, in the directions that the rows span

    def with_intercepts(self, scores: int = 1) -> Array:
        """Return `basis` for the flat weights of this many scores, each ending in an intercept."""
        one = np.zeros(np.add(self.basis.shape, 1))
        one[:-1, :-1], one[-1, -1] = self.basis, 1
        return one if scores == 1 else np.kron(np.eye(scores), one)

    @property
    def is_ill_conditioned(self) -> bool:
        return self.condition > 1 / _CLEAR

    @property
    def is_full_rank(self) -> bool:
        return self.basis.shape[0] == self.basis.shape[1]

    def solve(self, gradient: Array) -> Array:
        return self.basis @ (self.basis.T @ gradient)

    @cached_property
    def dependencies(self) -> Array:
        """Return the null directions, recombined so that each involves as few columns as it can."""
        if not self.null.shape[1]:
            return self.null
        pivots = linalg.qr(self.null.T, mode="r", pivoting=True)[1][: self.null.shape[1]]
        echelon = linalg.solve(self.null[pivots].T, self.null.T).T
        return np.where(np.abs(echelon) > _INVOLVED, echelon, 0.0)

    def shortest(self, weights: Array, units: Array) -> Array:
        """Return, of all the weights that give these scores, those with the least ‖units·w‖."""
        varying = self.scale > 0
        weights = np.where(varying, weights, 0.0)
        involved = np.flatnonzero(self.dependencies.any(axis=1))
        if not len(involved):
            return weights
        moves = self.dependencies[involved] / self.scale[involved, None]
        costs = moves * units[involved, None]
        lengths = np.linalg.norm(costs, axis=0)
        target = (weights[:, involved] * units[involved]).T
        amounts = linalg.lstsq(costs / lengths, target)[0] / lengths[:, None]
        # Between columns of wildly different sizes, the move itself could round the scores.
        if np.abs(amounts).max() <= 1e4 * np.abs(weights * self.scale).max():
            weights[:, involved] -= (moves @ amounts).T
        return weights


def cholesky(matrix: Array, least: float) -> tuple[Array, float] | None:
    """Return R with RᵀR = M, and M's condition; or None if its reciprocal is below `least`."""
    factor, failed = lapack.dpotrf(matrix.T)  # the same matrix, in the order that LAPACK reads
    if failed:
        return None
    reciprocal = lapack.dpocon(factor, lapack.dlange("1", matrix.T))[0]
    return (factor, 1 / reciprocal) if reciprocal >= least else None


def cholesky_basis(matrix: Array, least: float) -> tuple[Array, float] | None:
    """Return what `cholesky` does, but with R⁻¹ in place of R. That is a B with BᵀMB = I."""
    factored = cholesky(matrix, least)
    return factored and (lapack.dtrtri(factored[0], overwrite_c=True)[0], factored[1])


def plain_geometry(design: Design, fit_intercept: bool) -> Geometry:
    """Return the geometry without a penalty.

    It is kept while the design lives, since standard errors need it too.
    """
    known = _plain_geometries.setdefault(design, {})
    if fit_intercept not in known:
        known[fit_intercept] = geometry_of(design, fit_intercept, np.zeros(design.width))
    return known[fit_intercept]


_plain_geometries: WeakKeyDictionary[Design, dict[bool, Geometry]] = WeakKeyDictionary()


def geometry_of(design: Design, fit_intercept: bool, l2: Array) -> Geometry:
    design, moments = design.with_moments(), design.measure_moments()
    mean, variance = design.spread()
    centre = mean if fit_intercept else np.zeros(design.width)
    is_at_mean = np.array_equal(centre, moments.mean[:-1])
    products = moments.scatter if is_at_mean else moments.about(np.append(centre, 0.0))
    products = products[:-1, :-1] / moments.weight
    varying = np.flatnonzero(variance + (mean - centre) ** 2)
    scale = np.zeros(design.width)
    scale[varying] = np.sqrt(products.diagonal() + l2)[varying]
    lengths = scale[varying]
    if len(varying) < design.width:
        products = products[np.ix_(varying, varying)]
    matrix = products
    matrix.flat[:: len(matrix) + 1] += l2[varying]
    matrix /= lengths
    matrix /= lengths[:, None]

    def widened(directions: Array) -> Array:
        if len(varying) == design.width:
            return directions
        wide = np.zeros((design.width, directions.shape[1]))
        wide[varying] = directions
        return wide

    def measure(directions: Array) -> tuple[Array, Array]:
        """Return C·V and VᵀCV for the directions V, measured from the rows."""
        actual = widened(directions / lengths[:, None])
        work = partial(_project, centre, centre**2 > 10 * variance, actual)
        across, within, sums = (part / moments.weight for part in design.total(work))
        if fit_intercept:  # the centre is itself rounded, so the rows are not quite centred on it
            within -= np.outer(sums, sums)
        across += l2[:, None] * actual
        return across[varying] / lengths[:, None], within + actual.T @ (l2[:, None] * actual)

    quick = cholesky_basis(matrix, _CLEAR) if len(varying) else (matrix, 1.0)
    if quick:
        basis, null, condition = quick[0], matrix[:, :0], quick[1]
    else:
        noise = design.input_precision() * np.sqrt(variance + mean**2)[varying] / lengths
        basis, null = _resolve(matrix, measure, np.where(l2[varying] == 0, noise, 0.0) + 1e-15)
        condition = float((basis**2).sum(axis=0).max(initial=1.0))
    return Geometry(centre, scale, widened(basis / lengths[:, None]), widened(null), condition)


def _resolve(
    matrix: Array, measure: Callable[[Array], tuple[Array, Array]], noise: Array
) -> tuple[Array, Array]:
    """Split the directions into a whitened basis and a null space, largest variance first."""
    thin, basis = np.eye(len(matrix)), matrix[:, :0]
    while True:
        variances, turn = linalg.eigh(matrix)
        thin = thin @ turn
        clear = variances > _CLEAR * variances[-1]
        if basis.shape[1]:
            clear &= variances > noise**2 @ thin**2
            if not clear.any():
                return basis, thin
        basis = np.hstack([basis, thin[:, clear] / np.sqrt(variances[clear])])
        thin = thin[:, ~clear]
        if not thin.shape[1]:
            return basis, thin
        for _ in range(3):  # remove the parts that rounding has let in from earlier directions
            across, matrix = measure(thin)
            leak = basis.T @ across
            thin = thin - basis @ leak
            leaked = (leak**2).sum(axis=0)
            settled = leaked < np.maximum(1e-4 * matrix.diagonal(), noise**2 @ thin**2 / 4)
            matrix = matrix - leak.T @ leak
            if settled.all():
                break


def _project(
    centre: Array, far: Array, directions: Array, block: Block
) -> tuple[Array, Array, Array]:
    shift = np.where(far, centre, 0.0) if block.X.is_sparse else centre
    X, rest = block.X.shifted(shift), centre - shift
    along = X.times(directions) - rest @ directions
    weighted = along * block.weights[:, None]
    sums = weighted.sum(axis=0)
    return X.transposed_times(weighted) - np.outer(rest, sums), along.T @ weighted, sums
