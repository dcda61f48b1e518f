"""Newton's method:  w ← w − H⁻¹·gradient, shortened until the objective falls.

With an L1 penalty, the same quadratic model is minimised by coordinate descent instead (proximal
Newton; Lee, Sun and Saunders).
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from steepest.data.block import Array
from steepest.data.design import median_row
from steepest.objective import Objective
from steepest.objective.curvature import hessian, inverse_of
from steepest.objective.separation import effect_of, largest_move
from steepest.solvers.base import Solver
from steepest.solvers.lasso import lasso_step
from steepest.solvers.line_search import backtrack
from steepest.solvers.state import State
from steepest.solvers.stopping import Stopping

_NEAR = 1e-2  # a gap below which the quadratic model is worth checking
_PROVED = 1e-4  # once a gap below this is proved, much smaller ones need no proof of their own
_STILL = 1e-9  # a gap at which only weights on their way to infinity are still moving
_FLAT = 1e-11  # a curvature that counts as none, on columns of unit spread


def centred_for_curvature(objective: Objective) -> Objective:
    if not objective.is_narrow:
        return objective.centred_on_mean()
    if objective.family.is_quadratic:
        return objective.summarised().centred_on_mean()
    # An outlier drags the mean far from the rows near the boundary, where the curvature is.
    return objective.centred(*median_row(objective.design))


class Newton(Solver):
    name = "newton"
    max_iter = 200
    factors_a_matrix = True

    def prepare(self, objective: Objective) -> Objective:
        if not objective.penalty.is_sparse:  # the geometry will need the moments anyway
            objective = objective.with_moments()
        return centred_for_curvature(objective)

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        weights, epoch = state.weights, state.epoch
        here = objective.evaluate(weights)
        objective.design.require_finite(here.gradient)
        while True:
            if objective.penalty.is_sparse:
                (step, fall), flat_hessian = lasso_step(objective, weights, here.gradient), None
            else:
                step, fall, flat_hessian = _newton_step(objective, weights, here.gradient)
            gap, escape = _gap_or_escape(
                objective, step, fall, here.value, state.memory.get("proved", 0)
            )
            if escape is None and flat_hessian is not None and fall < _NEAR * here.value:
                hidden = _hidden_escape(objective, weights, flat_hessian)
                if hidden is not None:  # the other weights are left to settle first
                    gap, escape = math.inf, hidden if fall < _STILL * here.value else None
            yield State(
                weights, here.value, gap, epoch, here.mistakes, escape=escape, memory=state.memory
            )
            if gap < _PROVED and not objective.penalty.is_sparse:
                state = State(weights, memory={"proved": gap})
            found = backtrack(objective, weights, here, lambda length: weights + length * step)  # noqa: B023
            if found is None:
                return
            weights, here, epoch = found[0], found[1], epoch + 1


def _newton_step(
    objective: Objective, weights: Array, gradient: Array
) -> tuple[Array, float, Array | None]:
    """The step to the minimum of the quadratic model, and the fall that the model promises.

    Last comes the whitened Hessian, if it is flat enough somewhere to hide a separation.
    """
    geometry = objective.geometry
    is_plain = geometry.is_full_rank and not geometry.is_ill_conditioned
    matrix = hessian(
        objective, weights, basis=geometry.basis if geometry.is_ill_conditioned else None
    )
    if is_plain:
        inverse = inverse_of(matrix, objective)
        step, sizes = -inverse.solve(gradient), geometry.scale
    else:  # work in the directions that the rows span, stretched to one size
        basis = geometry.with_intercepts()
        matrix = matrix if geometry.is_ill_conditioned else _whitened(objective, matrix)
        inverse = inverse_of(matrix, objective)
        step, sizes = -inverse.solve(gradient @ basis) @ basis.T, np.ones(1)
    flat_hessian = None
    if objective.can_separate:
        curvatures = matrix.diagonal().reshape(len(weights), -1)[:, :-1] / sizes**2
        if not inverse.is_well_conditioned or curvatures.min(initial=1.0) < _FLAT:
            flat_hessian = _whitened(objective, matrix) if is_plain else matrix
    return step, -float(np.vdot(gradient, step)) / 2, flat_hessian


def _whitened(objective: Objective, matrix: Array) -> Array:
    each = objective.geometry.with_intercepts(objective.shape[0])
    return each.T @ matrix @ each


def _hidden_escape(objective: Objective, weights: Array, whitened: Array) -> Array | None:
    """Find a separation that the Newton step no longer shows.

    One long step can push separated rows so far that their slopes and curvatures round to zero.
    The separating direction is then the part of the weights along which the Hessian is flat.
    """
    basis = objective.geometry.with_intercepts()
    values, vectors = linalg.eigh(whitened)
    flat, scale = vectors[:, values < _FLAT], np.append(objective.geometry.scale, 1.0)[:, None]
    inside = linalg.lstsq(basis * scale, weights.T * scale)[0].T
    escape = (flat @ (flat.T @ inside.ravel())).reshape(inside.shape) @ basis.T
    effect = effect_of(objective, escape)
    separates = effect.gain > 1 and effect.harm < 1e-7 * effect.gain
    return _escaping_part(objective, escape) if separates else None


def _gap_or_escape(
    objective: Objective, step: Array, fall: float, value: float, proved: float
) -> tuple[float, Array | None]:
    """The gap where the step proves one, or else a direction of escape where it shows one."""
    gap = objective.relative(fall, value)
    if (
        objective.family.is_quadratic or gap < proved / 100
    ):  # far inside what an earlier step proved
        return gap, None
    if gap > _NEAR:
        return math.inf, None
    furthest = largest_move(objective, step)
    if furthest < 0.25:
        return gap / (1 - furthest) ** 2, None
    if not objective.can_separate or gap > _STILL:
        # A penalty keeps the weights finite. Rows whose scores still move then have next to no
        # loss left, so a very small gap is accepted, with a margin.
        return (gap * 1e4 if objective.penalty.alpha and gap < 1e-18 else math.inf), None
    escape = _escaping_part(objective, step)
    # A loss that is not convex can fall for ever, even though some rows get worse.
    flat = not objective.family.is_convex and gap < 1e-12
    return math.inf, escape if flat or effect_of(objective, escape).separates else None


def _escaping_part(objective: Objective, step: Array) -> Array:
    """The step without its tiny entries, which belong to weights that have a finite optimum."""
    sizes = np.append(objective.geometry.scale, 1.0)
    if len(step) > 1:
        step = step - np.sort(step, axis=0)[len(step) // 2]
    plain = objective.for_blocks(step)
    plain[np.abs(plain) * sizes < 1e-6 * (np.abs(step) * sizes).max()] = 0
    return objective.to_user(plain, objective.shift - objective.centre)
