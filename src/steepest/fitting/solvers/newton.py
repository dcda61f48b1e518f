"""Newton's method:  w ← w − H⁻¹·gradient, shortened until the objective falls.

With an L1 penalty, the same quadratic model is minimised by coordinate descent instead (proximal
Newton; Lee, Sun and Saunders).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array
from steepest.data.design import median_row
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.bounds import gap_from_penalty
from steepest.fitting.objective.curvature import hessian, in_basis, inverse_of, keep_inverse
from steepest.fitting.objective.limit import escape_within
from steepest.fitting.objective.separation import effect_of, largest_move
from steepest.fitting.solvers import screened
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.lasso import lasso_step
from steepest.fitting.solvers.line_search import backtrack
from steepest.fitting.solvers.state import State, WarmStart
from steepest.fitting.solvers.stopping import Stopping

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


class Step(NamedTuple):
    change: Array
    fall: float  # of the quadratic model, down to its minimum
    flat_hessian: Array | None = None  # whitened, if it is flat enough to hide a separation


class Newton(Solver):
    name = "newton"
    max_iter = 200
    factors_a_matrix = True

    def prepare(self, objective: Objective) -> Objective:
        if not objective.penalty.is_sparse:  # the geometry will need the moments anyway
            objective = objective.with_moments()
        return centred_for_curvature(objective)

    def start(self, objective: Objective, warm: WarmStart | None = None) -> State:
        is_lasso = objective.penalty.alpha and objective.penalty.l1_ratio
        if (
            not warm
            and is_lasso
            and screened.suits(objective)
            and objective.design.width > objective.source.n_rows
            and (block := objective.design.source.whole())
        ):
            warm = WarmStart(screened.near_minimum(objective, block))
        return super().start(objective, warm)

    def step(self, objective: Objective, weights: Array, here: Evaluation) -> Step:
        if objective.penalty.is_sparse:
            return Step(*lasso_step(objective, weights, here.gradient))
        return Step(*_newton_step(objective, weights, here.gradient))

    def trial(self, objective: Objective, weights: Array, step: Array, length: float) -> Array:
        return weights + length * step

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        weights, epoch, memory = state.weights, state.epoch, state.memory
        here = objective.evaluate(weights)
        objective.design.require_finite(here.gradient)
        while True:
            if "damping" in memory:
                damping = memory["damping"]
                escape = None if damping else escape_within(objective, weights)
                yield State(
                    weights,
                    here.value,
                    math.inf,
                    epoch,
                    here.mistakes,
                    escape=escape,
                    memory=memory,
                )
                if damping:
                    weights, here, damping = _damped_step(objective, weights, here, damping)
                    epoch, memory = epoch + 1, {"damping": damping}
                    continue
                memory = {}
            step = self.step(objective, weights, here)
            gap, escape = _gap_or_escape(objective, weights, here, step, memory.get("proved", 0))
            could_end = step.fall < (_NEAR if math.isfinite(gap) else _STILL) * here.value
            if escape is None and step.flat_hessian is not None and could_end:
                hidden = _hidden_escape(objective, weights, step.flat_hessian)
                if hidden is not None:  # the other weights are left to settle first
                    gap = math.inf
                    escape = hidden if step.fall < _STILL * here.value else None
            if (
                escape is None
                and gap == math.inf
                and step.fall < _STILL * here.value
                and self.may_damp(objective)
            ):
                escape = escape_within(objective, weights)
            yield State(
                weights, here.value, gap, epoch, here.mistakes, escape=escape, memory=memory
            )
            if gap < _PROVED and not objective.penalty.is_sparse:
                memory = {"proved": gap}
            trial = partial(self.trial, objective, weights, step.change)
            noise = _noise(objective, weights) if step.fall < _NEAR * here.value else 0.0
            accepted = backtrack(objective, weights, here, trial, noise)
            if accepted is None:
                return
            if accepted[2] < 0.25 and step.fall > _STILL * here.value and self.may_damp(objective):
                memory = {"damping": 1e-4}
            weights, here, epoch = accepted[0], accepted[1], epoch + 1

    def may_damp(self, objective: Objective) -> bool:
        return objective.can_separate and objective.shape[0] > 1


def _damped_step(
    objective: Objective, weights: Array, here: Evaluation, damping: float
) -> tuple[Array, Evaluation, float]:
    """Take a Levenberg-Marquardt step, and return the next damping too: 0 once none is needed.

    Among many classes, some are nearly always separated from some rows. The Hessian is then almost
    flat in many directions, and a plain step goes so far along them that it must be cut to nothing.
    """
    basis = objective.geometry.with_intercepts()
    matrix = in_basis(hessian(objective, weights), basis)
    slope = (here.gradient @ basis).ravel()
    while damping < 1e6:
        factor, failed = lapack.dpotrf(matrix + damping * np.eye(len(matrix)))
        step = lapack.dpotrs(factor, -slope)[0]
        promised = -step @ (slope + matrix @ step / 2)
        moved = weights + step.reshape(len(weights), -1) @ basis.T
        if not failed and promised < _STILL * here.value and damping < 1e-9:
            break
        if not failed and (there := objective.evaluate(moved)).value <= here.value * (1 + 1e-13):
            share = (here.value - there.value) / max(promised, 1e-300)
            return (
                moved,
                there,
                max(damping / (10 if share > 0.5 or promised < _STILL * here.value else 1), 1e-12),
            )
        damping *= 5
    return weights, here, 0.0


def _noise(objective: Objective, weights: Array) -> float:
    """Return the relative rounding error of the objective.

    Nearly dependent columns have huge weights, whose terms cancel and leave rounding error.
    """
    if objective.penalty.is_sparse or objective.family.is_quadratic:
        return 0.0
    terms = np.abs(objective.for_blocks(weights)[:, :-1]) @ np.sqrt(objective.design.spread()[1])
    return min(2e-16 * float(terms.max()), 1e-6)


def _newton_step(
    objective: Objective, weights: Array, gradient: Array
) -> tuple[Array, float, Array | None]:
    """Return the step to the minimum of the quadratic model, and the fall that it promises.

    The third value is the whitened Hessian, if it is flat enough somewhere to hide a separation.
    """
    geometry = objective.geometry
    is_plain = geometry.is_full_rank and not geometry.is_ill_conditioned
    matrix = hessian(
        objective, weights, basis=geometry.basis if geometry.is_ill_conditioned else None
    )
    if is_plain:
        inverse = inverse_of(matrix, objective)
        step, sizes = -inverse.solve(gradient), geometry.scale
        keep_inverse(objective, weights, inverse)
    else:  # work in the directions that the rows span, stretched to one size
        basis = geometry.with_intercepts()
        matrix = matrix if geometry.is_ill_conditioned else _whitened(objective, matrix)
        inverse = inverse_of(matrix, objective)
        step = -inverse.solve(gradient @ basis) @ basis.T
        sizes = np.ones(1)
    flat_hessian = None
    if objective.can_separate:
        curvatures = matrix.diagonal().reshape(len(weights), -1)[:, :-1] / sizes**2
        if not inverse.is_well_conditioned or curvatures.min(initial=1.0) < _FLAT:
            flat_hessian = _whitened(objective, matrix) if is_plain else matrix
    return step, -float(np.vdot(gradient, step)) / 2, flat_hessian


def _whitened(objective: Objective, matrix: Array) -> Array:
    return in_basis(matrix, objective.geometry.with_intercepts())


def _hidden_escape(objective: Objective, weights: Array, whitened: Array) -> Array | None:
    """Find a separation that the Newton step no longer shows.

    One long step can push separated rows so far that their slopes and curvatures round to zero.
    The separating direction is then the part of the weights along which the Hessian is flat.
    """
    basis = objective.geometry.with_intercepts()
    values, vectors = linalg.eigh(whitened)
    flat = vectors[:, values < _FLAT]
    scale = np.append(objective.geometry.scale, 1.0)[:, None]
    inside = linalg.lstsq(basis * scale, weights.T * scale)[0].T
    escape = (flat @ (flat.T @ inside.ravel())).reshape(inside.shape) @ basis.T
    effect = effect_of(objective, escape)
    # One huge cell can gain a great deal while the other rows lose a little, which is no escape.
    separates = effect.gain > 1 and effect.harm < min(1e-7 * effect.gain, 1e-3)
    if (
        separates
        and effect_of(objective, escape := _escaping_part(objective, escape)).relative_harm < 0.01
    ):
        return escape
    return None


def _gap_or_escape(
    objective: Objective, weights: Array, here: Evaluation, step: Step, proved: float
) -> tuple[float, Array | None]:
    """Return the gap where the step proves one, or a direction of escape where it shows one."""
    gap = objective.relative(step.fall, here.value)
    if (
        objective.family.is_quadratic or gap < proved / 100
    ):  # far inside what an earlier step proved
        return gap, None
    if gap > _NEAR:
        return math.inf, None
    furthest = largest_move(objective, weights, step.change)
    if furthest < 0.25:
        return gap / (1 - furthest) ** 2, None
    if not objective.can_separate:
        slope = objective.least_subgradient(weights, here.gradient)
        return gap_from_penalty(objective, weights, slope, here.value), None
    if gap > _STILL:
        return math.inf, None
    escape = _escaping_part(objective, step.change)
    effect = effect_of(objective, escape)
    # A loss that is not convex can fall for ever, even though some rows get worse. But if only
    # the rows that gain have moved at all, the step is the work of one huge cell.
    falls_for_ever = not objective.family.is_convex and gap < 1e-12 and effect.harm > 1e-3
    return math.inf, escape if falls_for_ever or effect.separates else None


def _escaping_part(objective: Objective, step: Array) -> Array:
    """Return the step without its tiny entries, which belong to weights with a finite optimum."""
    sizes = np.append(np.sqrt(objective.design.mean_squares(objective.fit_intercept)), 1.0)
    if len(step) > 1:
        step = step - np.sort(step, axis=0)[len(step) // 2]
    plain = objective.for_blocks(step)
    largest = (np.abs(np.column_stack([plain[:, :-1], step[:, -1]])) * sizes).max()
    plain[np.abs(plain) * sizes < 1e-6 * largest] = 0
    return objective.from_blocks(plain)
