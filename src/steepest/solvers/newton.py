"""Newton's method:  w ← w − H⁻¹·gradient, shortened until the objective falls.

With an L1 penalty, the same quadratic model is minimised by coordinate descent instead (proximal
Newton; Lee, Sun and Saunders).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from steepest.data.block import Array
from steepest.data.design import median_row
from steepest.kernels.losses import SquaredSigmoid
from steepest.objective import Objective
from steepest.objective.curvature import effect_on_margins, hessian, inverse_of, reach
from steepest.solvers.lasso import lasso_step
from steepest.solvers.search import backtrack
from steepest.solvers.state import State

_SETTLED, _STILL = 1e-4, 1e-9
_FLAT = 1e-11  # a curvature, on columns of unit spread
_NEAR = 1e-2  # a gap below which the quadratic model is worth checking


@dataclass(frozen=True)
class Newton:
    name = "newton"

    def prepare(self, objective: Objective) -> Objective:
        if objective.is_quadratic and objective.is_narrow:
            objective.design.moments  # noqa: B018 (every later step is then free)
        if objective.is_quadratic or not objective.is_narrow:
            return objective.centred(*objective.design.spread())
        # An outlier drags the mean far from the rows near the boundary, where the curvature is.
        return objective.centred(*median_row(objective.design))

    def steps(self, objective: Objective, state: State) -> Iterator[State]:
        weights, epoch = state.weights, state.epoch
        here = objective.evaluate(weights)
        objective.design.require_finite(here.gradient)
        while True:
            if objective.penalty.is_sparse:
                (step, fall), faint = lasso_step(objective, weights, here.gradient), None
            else:
                step, fall, faint = _newton_step(objective, weights, here.gradient)
            gap, escape = _verdict(objective, step, fall, here.value, state.memory.get("proved", 0))
            if escape is None and faint is not None and fall < _NEAR * here.value:
                hidden = _saturated(objective, weights, faint)
                if hidden is not None:  # the other weights are left to settle first
                    gap, escape = math.inf, hidden if fall < _STILL * here.value else None
            yield State(
                weights, here.value, gap, epoch, here.mistakes, escape=escape, memory=state.memory
            )
            if gap < _SETTLED and not objective.penalty.is_sparse:
                state = State(weights, memory={"proved": gap})
            found = backtrack(objective, weights, here, lambda length: weights + length * step)  # noqa: B023
            if found is None:
                return
            weights, here, epoch = found[0], found[1], epoch + 1


def _newton_step(
    objective: Objective, weights: Array, gradient: Array
) -> tuple[Array, float, Array | None]:
    """The step to the minimum of the quadratic model, and the fall that the model promises.

    Last comes the whitened Hessian, if it is so faint somewhere that it may hide a separation.
    """
    geometry = objective.geometry
    is_plain = geometry.is_full_rank and not geometry.is_thin
    matrix = hessian(objective, weights, basis=geometry.basis if geometry.is_thin else None)
    if is_plain:
        inverse = inverse_of(matrix, objective)
        step, sizes = -inverse.solve(gradient), geometry.scale
    else:  # work in the directions that the rows span, stretched to one size
        basis = geometry.with_intercepts()
        matrix = matrix if geometry.is_thin else _whitened(objective, matrix)
        inverse = inverse_of(matrix, objective)
        step, sizes = -inverse.solve(gradient @ basis) @ basis.T, np.ones(1)
    faint = None
    if objective.can_separate:
        curvatures = matrix.diagonal().reshape(len(weights), -1)[:, :-1] / sizes**2
        if not inverse.is_sound or curvatures.min(initial=1.0) < _FLAT:
            faint = _whitened(objective, matrix) if is_plain else matrix
    return step, -float(np.vdot(gradient, step)) / 2, faint


def _whitened(objective: Objective, matrix: Array) -> Array:
    each = objective.geometry.with_intercepts(objective.shape[0])
    return each.T @ matrix @ each


def _saturated(objective: Objective, weights: Array, whitened: Array) -> Array | None:
    """A long step can make some rows so sure that no later step shows them escaping.

    The part of the weights that lies where the Hessian is flat is then the way that they left.
    """
    basis = objective.geometry.with_intercepts()
    values, vectors = linalg.eigh(whitened)
    flat, scale = vectors[:, values < _FLAT], np.append(objective.geometry.scale, 1.0)[:, None]
    inside = linalg.lstsq(basis * scale, weights.T * scale)[0].T
    escape = (flat @ (flat.T @ inside.ravel())).reshape(inside.shape) @ basis.T
    effect = effect_on_margins(objective, escape)
    separates = effect.furthest > 1 and effect.worst < 1e-7 * effect.furthest
    return _cleaned(objective, escape) if separates else None


def _verdict(
    objective: Objective, step: Array, fall: float, value: float, proved: float
) -> tuple[float, Array | None]:
    """The gap where the step proves one, or else a direction of escape where it shows one."""
    gap = objective.relative(fall, value)
    if objective.is_quadratic or gap < proved / 100:  # far inside what an earlier step proved
        return gap, None
    if gap > _NEAR:
        return math.inf, None
    furthest = reach(objective, step)
    if furthest < 0.25:
        return gap / (1 - furthest) ** 2, None
    if not objective.can_separate or gap > _STILL:
        # A penalty bounds the weights, so far-off rows that still move cannot hide much.
        return (gap * 1e4 if objective.penalty.alpha and gap < 1e-18 else math.inf), None
    escape = _cleaned(objective, step)
    # Squared error on a sigmoid can fall for ever even where the classes overlap.
    flat = isinstance(objective.loss, SquaredSigmoid) and gap < 1e-12
    return math.inf, escape if flat or effect_on_margins(objective, escape).separates else None


def _cleaned(objective: Objective, step: Array) -> Array:
    """Without the parts that belong to weights which are merely settling."""
    sizes = np.append(objective.geometry.scale, 1.0)
    if len(step) > 1:
        step = step - np.sort(step, axis=0)[len(step) // 2]
    plain = objective.for_blocks(step)
    plain[np.abs(plain) * sizes < 1e-6 * (np.abs(step) * sizes).max()] = 0
    return objective.to_user(plain, objective.shift - objective.centre)
