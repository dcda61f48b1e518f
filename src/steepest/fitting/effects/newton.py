"""Newton's method with fixed effects, whose step is a weighted least squares on what they leave.

The weights are the coefficients, then an effect for each level, and last an intercept that stays
at zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.source import Source
from steepest.families.base import Family
from steepest.fitting.effects.levels import Levels
from steepest.fitting.effects.projection import Parameters, Projection, with_levels
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.geometry import plain_geometry
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.newton import Newton, Step

Curvatures = Callable[[Array, Array], Array]
LEVEL_NAME = "fixed effects"  # of every level's column, so that a message names them once
_LEAST_GAIN = 6  # by which each step with an old Hessian must divide the gap
_STILL = 1e-15  # a gap at which a step changes the curvatures only in their eighth digit


def joint_design(design: Design, levels: Levels) -> Design:
    """Return the design with a column for each level after its own, stored as codes."""
    width = design.width + levels.count
    row_size = design.width + len(levels.sizes)
    rows = design.inputs.map(partial(with_levels, width), width, row_size, True).computed()
    names = [*design.names, *[LEVEL_NAME] * levels.count]
    return Design(rows, design.n_classes, names=names)


class WorkingProblem:
    """The weighted least squares whose answer is Newton's step from `model`.

    Without a model, each row's score is guessed from its own target. If its rows will be read
    many times, what the effects leave of them `is_kept` in memory.
    """

    def __init__(
        self,
        design: Design,
        levels: Levels,
        family: Family,
        model: Parameters | None,
        curvatures: Curvatures | None = None,
        is_kept: bool = False,
    ) -> None:
        least = 1e-14 * family.typical_curvature(design.targets)
        curvatures = curvatures or family.working_curvatures
        work = partial(_working, family, curvatures, model, design.targets.mean, least)
        self.names, self.is_kept = design.input_names, is_kept
        self.rows: Source = design.inputs.map(work, row_size=design.width + 1).computed()
        self.projection = Projection(self.rows, levels)

    @cached_property
    def within(self) -> Design:
        """Return the same problem with the effects taken out of the target and of each column."""
        rows = self.rows.map(self.projection.residuals, is_sparse=False)
        rows = rows.compacted() if self.is_kept else rows
        return Design(rows, names=self.names).with_moments()

    @property
    def is_nearly_dependent(self) -> bool:
        """Say whether what the effects leave of the columns is too nearly dependent to invert."""
        geometry = plain_geometry(self.within, False)
        return geometry.is_ill_conditioned or not geometry.is_full_rank

    def roughly_solved(self, gradient: Array) -> Array:
        """Multiply a gradient of the summed loss by about the inverse of this Hessian."""
        scatter = self.within.measure_moments().scatter[:-1, :-1]
        return self.projection.roughly_solved(
            scatter, Parameters.of(gradient, len(scatter))
        ).weights

    def answer(self) -> Parameters:
        fit = fit_settled(self.within, Recipe("linear", fit_intercept=False))
        return self.projection.best_for(fit.weights[0, :-1])


def _working(
    family: Family,
    curvatures: Curvatures,
    model: Parameters | None,
    mean: float,
    least: float,
    block: Block,
) -> Block:
    offset = 0.0 if block.offset is None else block.offset
    if family.is_quadratic:
        return block if block.offset is None else replace(block, y=block.y - offset, offset=None)
    z = model.scores(block) if model else family.link((block.y + mean) / 2)[:, None]
    curvature = np.maximum(curvatures(z, block.y)[:, 0], least)
    target = z[:, 0] - offset - family.slopes(z, block.y)[:, 0] / curvature
    if block.weight is None:
        return replace(block, y=target, weight=curvature, offset=None)
    used = block.weights > 0
    weight = np.where(used, block.weights * curvature, 0)
    return replace(block, y=np.where(used, target, 0), weight=weight, offset=None)


class EffectsNewton(Newton):
    """Fits the design that `joint_design` makes of `design`."""

    factors_a_matrix = False
    knows_its_columns = True
    tolerance = 1e-11  # since the many effects would hide the coefficients' share of a larger gap

    working: WorkingProblem  # of the latest step
    fall: float  # that it promised
    aim: Parameters  # where the latest step would lead

    def __init__(self, design: Design, levels: Levels) -> None:
        self.design, self.levels = design, levels
        self.is_exact = True  # whether the latest step was solved for to within rounding
        # That of the latest step, if it was too short to change the curvatures.
        self.settled: Projection | None = None

    def prepare(self, objective: Objective) -> Objective:
        return objective

    def step(self, objective: Objective, weights: Array, here: Evaluation) -> Step:
        model = Parameters.of(weights, self.design.width)
        working = self.working = WorkingProblem(self.design, self.levels, objective.family, model)
        self.aim, self.is_exact = working.answer(), working.projection.is_exact
        change = self.aim.weights - weights
        fall = abs(float(np.vdot(here.gradient, change))) / 2
        self.settled = working.projection if fall < _STILL * here.value else None
        self.fall = fall
        return Step(change, fall)

    def trial(self, objective: Objective, weights: Array, step: Array, length: float) -> Array:
        """On many rows, follow a whole step with more by the same Hessian, while those gain well.

        They cost a fraction of a new Hessian. Only the true steps are used to prove anything.
        """
        weights = weights + length * step
        if length < 1 or not self.levels.numbers.is_compiled or self.working.is_nearly_dependent:
            return weights
        best, fall = (weights, math.inf), self.fall
        while (here := objective.evaluate(weights)).value <= best[1] * (1 + 1e-13):
            change = -self.working.roughly_solved(here.gradient * objective.design.targets.weight)
            best, earlier, fall = (weights, here.value), fall, -np.vdot(here.gradient, change) / 2
            if not 0 < fall < earlier / _LEAST_GAIN:
                break
            weights = weights + change
            if fall * (fall / earlier) < _STILL * here.value / 4:  # which is about the next fall
                return weights
        return best[0]
