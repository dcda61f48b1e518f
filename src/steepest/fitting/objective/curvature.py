"""The Hessian of the objective, and its inverse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.families.base import Loss
from steepest.fitting.objective.geometry import cholesky_basis
from steepest.fitting.objective.objective import Objective

_MOST_DIAGONALISED = 300  # past this, eigenvectors cost far more than a Cholesky factor


def hessian(
    objective: Objective, weights: Array, columns: Array | None = None, basis: Array | None = None
) -> Array:
    """Return the Hessian, over the flattened weights.

    `columns` keeps only those terms. `basis` replaces the terms by (x − centre)·basis before
    any product is taken, which keeps digits when the columns are nearly dependent.
    """
    return penalised(objective.summed_hessian(weights, columns, basis), objective, columns, basis)


def penalised(
    matrix: Array, objective: Objective, columns: Array | None = None, basis: Array | None = None
) -> Array:
    """Return, as a new matrix, the Hessian of which `matrix` is the rows' part."""
    matrix = matrix / objective.design.targets.weight
    size = len(matrix) // objective.shape[0]
    l2 = objective.l2[:-1] if columns is None else objective.l2[columns]
    if l2.any():
        penalty = np.diag(l2) if basis is None else basis.T @ (l2[:, None] * basis)
        for start in range(0, len(matrix), size):
            matrix[start : start + size - 1, start : start + size - 1] += penalty
    if not objective.fit_intercept:
        intercepts = np.arange(size - 1, len(matrix), size)
        matrix[intercepts], matrix[:, intercepts] = 0, 0
    return matrix


def in_basis(matrix: Array, basis: Array) -> Array:
    """Return BᵀHB, where H is `matrix` and B repeats `basis` for each score."""
    size, rank = basis.shape
    scores = len(matrix) // size
    right = (matrix.reshape(-1, size) @ basis).reshape(scores, size, scores * rank)
    return np.asarray(basis.T @ right).reshape(scores * rank, scores * rank)


@dataclass(frozen=True)
class Inverse:
    """This solves with a Hessian, leaving alone the directions in which it is flat."""

    basis: Array
    is_well_conditioned: bool  # whether the Hessian is clearly curved in every direction

    def solve(self, gradient: Array) -> Array:
        return (self.basis @ (self.basis.T @ gradient.ravel())).reshape(gradient.shape)


def inverse_of(matrix: Array, objective: Objective) -> Inverse:
    classes = objective.shape[0]
    size = len(matrix) // classes
    expected = classes * (size if objective.fit_intercept else size - 1)
    if classes > 1:
        # Adding one vector to every class's weights changes no probability. Curving that
        # direction makes the matrix invertible, and steps still sum to zero over the classes.
        typical = matrix.diagonal().reshape(classes, size).min(axis=0)
        by_class = matrix.reshape(classes, size, classes, size)
        matrix = (by_class + np.diag(typical / classes)[:, None]).reshape(matrix.shape)
    if np.isnan(matrix.diagonal()).any():  # it would pass for flat, and the fit for converged
        raise FloatingPointError(f"The curvature of {objective.family.title} is not a number.")
    curved = np.flatnonzero(matrix.diagonal() > 0)
    lengths = np.sqrt(matrix.diagonal()[curved])
    basis = np.zeros((len(matrix), len(curved)))
    if len(curved) < len(matrix):
        matrix = matrix[np.ix_(curved, curved)]
    matrix = matrix / lengths / lengths[:, None]
    factor = cholesky_basis(matrix, 1e-14) if len(curved) else (matrix, 1.0)
    if factor:
        basis[curved] = factor[0] / lengths[:, None]
    elif len(curved) > _MOST_DIAGONALISED and (
        nudged := cholesky_basis(matrix + 1e-12 * np.eye(len(curved)), 0.0)
    ):
        basis[curved] = nudged[0] / lengths[:, None]
    else:
        values, vectors = linalg.eigh(matrix)
        basis[curved] = vectors / np.sqrt(np.maximum(values, 1e-14)) / lengths[:, None]
    return Inverse(basis, bool(factor and factor[1] < 1e9) and len(curved) == expected)


class _Kept(NamedTuple):
    loss: Loss
    fit_intercept: bool
    weights: Array  # as the user sees them
    centre: Array
    root: Array


_kept: WeakKeyDictionary[Design, _Kept] = WeakKeyDictionary()


def keep_inverse(objective: Objective, weights: Array, inverse: Inverse) -> None:
    """Keep a large inverse Hessian while the design lives, since standard errors need it too."""
    is_plain = not objective.penalty.alpha and len(weights) == 1 and inverse.is_well_conditioned
    if is_plain and objective.design.width > _MOST_DIAGONALISED:
        where = objective.to_user(weights), objective.centre
        kept = _Kept(objective.family.loss, objective.fit_intercept, *where, inverse.basis)
        _kept[objective.design] = kept


def kept_inverse_root(objective: Objective, user_weights: Array) -> Array | None:
    """Return R, where RRᵀ is the inverse Hessian at these weights, if it has been kept."""
    kept, family = _kept.get(objective.design), objective.family
    if not (kept and family.has_one_curvature and np.array_equal(kept.weights, user_weights)):
        return None
    is_same_loss = type(kept.loss) is type(family.loss) and kept.loss == family.loss
    if not is_same_loss or kept.fit_intercept != objective.fit_intercept:
        return None
    root = kept.root.copy()
    root[-1] += (objective.centre - kept.centre) @ root[:-1]
    return root
