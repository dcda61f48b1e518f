"""Second derivatives of the objective, and what a Newton step proves about the minimum."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block, densified
from steepest.data.moments import moments_of
from steepest.kernels.losses import Loss, Softmax
from steepest.objective.geometry import cholesky_basis
from steepest.objective.objective import Objective


def scores_of(X: Any, weights: Array) -> Array:
    """A column of scores for each row of weights."""
    if len(weights) == 2:  # BLAS would spend longer rearranging X than multiplying
        return np.array([X @ w[:-1] + w[-1] for w in weights]).T
    return X @ weights[:, :-1].T + weights[:, -1]


def hessian(
    objective: Objective, weights: Array, columns: Array | None = None, basis: Array | None = None
) -> Array:
    """The Hessian, over the flattened weights.

    `columns` keeps only those terms. `basis` replaces the terms by (x − centre)·basis before
    any product is taken, which keeps the digits of thin directions.
    """
    return penalised(loss_hessian(objective, weights, columns, basis), objective, columns, basis)


def loss_hessian(
    objective: Objective, weights: Array, columns: Array | None = None, basis: Array | None = None
) -> Array:
    """The rows' part of `hessian`, summed and not yet averaged."""
    design = objective.design
    if objective.is_quadratic and design.has_moments and basis is None:
        chosen = np.arange(design.width) if columns is None else columns
        return _bordered(design.moments.select(chosen), objective.centre[chosen])
    centre = objective.centre - objective.shift
    work = partial(_hessian, objective.loss, objective.for_blocks(weights), centre, columns, basis)
    return design.total(work, objective.source)


def penalised(
    matrix: Array, objective: Objective, columns: Array | None = None, basis: Array | None = None
) -> Array:
    """A new matrix: the Hessian of which `matrix` is the rows' part."""
    matrix = matrix / objective.design.targets.weight
    size = len(matrix) // objective.shape[0]
    l2 = objective.l2[:-1] if columns is None else objective.l2[columns]
    penalty = np.diag(l2) if basis is None else basis.T @ (l2[:, None] * basis)
    for start in range(0, len(matrix), size):
        matrix[start : start + size - 1, start : start + size - 1] += penalty
    if not objective.fit_intercept:
        intercepts = np.arange(size - 1, len(matrix), size)
        matrix[intercepts], matrix[:, intercepts] = 0, 0
    return matrix


def _bordered(moments: Any, centre: Array) -> Array:
    """Σ weight·(x − centre, 1)(x − centre, 1)ᵀ."""
    if moments is None:
        return np.zeros((len(centre) + 1, len(centre) + 1))
    matrix = moments.about(np.append(centre, 0.0))
    matrix[-1] = matrix[:, -1] = moments.weight * np.append(moments.mean[:-1] - centre, 1.0)
    return matrix


def products(X: Any, weight: Array, centre: Array) -> Array:
    return _bordered(moments_of(Block(X, np.zeros(len(weight)), weight)), centre)


def _hessian(
    loss: Loss,
    weights: Array,
    centre: Array,
    columns: Array | None,
    basis: Array | None,
    block: Block,
) -> Array:
    X, scores = block.X, scores_of(block.X, weights)
    if isinstance(loss, Softmax):
        scores = np.asfortranarray(scores)  # NumPy compares classes far faster down columns
    if columns is not None:
        X, centre = X[:, columns], centre[columns]
    if basis is not None:
        X = np.vstack([(chunk.X - centre) @ basis for chunk in block.dense_chunks()])
        centre = np.zeros(basis.shape[1])
    if not isinstance(loss, Softmax):
        return products(X, block.weights * loss.curvature(scores[:, 0]), centre)
    # Each pair of classes adds p_k·p_l·xxᵀ. Summing pairs avoids p − p², which cancels.
    chances, size = loss.probabilities(scores), len(centre) + 1
    if block.X.shape[0] * size < 1 << 14:
        return _small_softmax(densified(X) - centre, block.weights, chances)
    matrix = np.zeros((len(weights), size, len(weights), size))
    for k, m in itertools.combinations(range(len(weights)), 2):
        pair = products(X, block.weights * chances[:, k] * chances[:, m], centre)
        matrix[k, :, m] = matrix[m, :, k] = -pair
        matrix[k, :, k] += pair
        matrix[m, :, m] += pair
    return matrix.reshape(len(weights) * size, -1)


def _small_softmax(X: Array, weight: Array, chances: Array) -> Array:
    """Every pair in one product."""
    classes, size = chances.shape[1], X.shape[1] + 1
    rows = np.ones((size, len(X)))
    rows[:-1] = X.T
    spread = (chances.T[:, None] * (rows * np.sqrt(weight))).reshape(-1, len(X))
    matrix, each = -(spread @ spread.T).reshape(classes, size, classes, size), np.arange(classes)
    matrix[each, :, each] = 0
    matrix[each, :, each] = -matrix.sum(axis=2)
    return matrix.reshape(classes * size, -1)


@dataclass(frozen=True)
class Inverse:
    """Solves with a Hessian, leaving alone the directions in which it is flat."""

    basis: Array
    is_sound: bool  # whether every direction that should be curved clearly is

    def solve(self, gradient: Array) -> Array:
        return (self.basis @ (self.basis.T @ gradient.ravel())).reshape(gradient.shape)


def inverse_of(matrix: Array, objective: Objective) -> Inverse:
    classes = objective.shape[0]
    size = len(matrix) // classes
    expected = classes * (size - (not objective.fit_intercept))
    if classes > 1:
        # Adding one vector to every class's weights changes no probability. Curving that
        # direction makes the matrix invertible, and steps still sum to zero over the classes.
        typical = matrix.diagonal().reshape(classes, size).min(axis=0)
        by_class = matrix.reshape(classes, size, classes, size)
        matrix = (by_class + np.diag(typical / classes)[:, None]).reshape(matrix.shape)
    curved = np.flatnonzero(matrix.diagonal() > 0)
    lengths = np.sqrt(matrix.diagonal()[curved])
    basis = np.zeros((len(matrix), len(curved)))
    if len(curved) < len(matrix):
        matrix = matrix[np.ix_(curved, curved)]
    matrix = matrix / lengths / lengths[:, None]
    factor = cholesky_basis(matrix, 1e-14) if len(curved) else (matrix, 1.0)
    if factor:
        basis[curved] = factor[0] / lengths[:, None]
    else:
        values, vectors = linalg.eigh(matrix)
        basis[curved] = vectors / np.sqrt(np.maximum(values, 1e-14)) / lengths[:, None]
    return Inverse(basis, bool(factor and factor[1] < 1e9) and len(curved) == expected)


@dataclass(frozen=True)
class Effect:
    """What a step does to the rows' margins."""

    furthest: float  # the most that one rises
    harm: float  # the most that a row's margin falls, as a share of the terms that make it up
    worst: float  # the most that a row's margin falls

    def __add__(self, other: Effect) -> Effect:
        return Effect(*map(max, vars(self).values(), vars(other).values()))

    @property
    def separates(self) -> bool:
        """Whether the step helps some rows and, beyond rounding, harms none."""
        return self.furthest > 0 and self.harm < 1e-6 and self.worst < 1e-7 * self.furthest


def reach(objective: Objective, step: Array) -> float:
    """The furthest that a step moves any row's score.

    If a Newton step moves none by as much as 1, the slopes that it predicts keep their signs.
    They are then a solution of the dual problem, which proves that a finite minimum exists and
    that the Newton decrement bounds the distance to it. On separated classes, some row always
    moves by 1 or more.
    """
    work = partial(_furthest, objective.for_blocks(step))
    return max(objective.design.total(work, objective.source))


def _furthest(step: Array, block: Block) -> list[float]:
    moves = scores_of(block.X, step)
    sizes = np.ptp(moves, axis=1) if len(step) > 1 else np.abs(moves[:, 0])
    return [float(sizes.max(initial=0.0, where=block.weights > 0))]


def effect_on_margins(objective: Objective, step: Array) -> Effect:
    work = partial(_margins, objective.for_blocks(step))
    found: Effect = objective.design.total(work, objective.source)
    return found


def _margins(step: Array, block: Block) -> Effect:
    block = block.counted()
    if len(step) == 1:
        step = np.vstack([np.zeros_like(step), step])
    moves, labels = scores_of(block.X, step), block.y.astype(np.intp)
    gains = moves[np.arange(len(block)), labels, None] - moves
    falls = -gains.min(axis=1, initial=0.0)
    sizes = scores_of(abs(block.X), np.abs(step)).max(axis=1, initial=0.0)
    harm = np.divide(falls, sizes, out=np.zeros(len(falls)), where=falls > 0)
    return Effect(*(float(part.max(initial=0.0)) for part in (gains, harm, falls)))
