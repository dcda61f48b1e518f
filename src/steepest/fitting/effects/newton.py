"""Newton's method with fixed effects, whose step is a weighted least squares on what they leave.

The weights are the coefficients, then an effect for each level, and last an intercept that stays
at zero.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.source import Source
from steepest.data.storages.codes import Codes
from steepest.families.base import Family
from steepest.fitting.effects.levels import Levels
from steepest.fitting.effects.projection import Parameters, Projection
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.newton import Newton, Step

Curvatures = Callable[[Array, Array], Array]


def with_levels(design: Design, levels: Levels) -> Design:
    """Return the design with a column for each level after its own, stored as codes."""
    width = design.width + levels.count
    row_size = design.width + len(levels.keys)
    rows = design.inputs.map(partial(_with_levels, width), width, row_size, True)
    return Design(rows, design.n_classes, names=[*design.names, *["a level"] * levels.count])


def _with_levels(width: int, block: Block) -> Block:
    assert block.absorbed is not None
    numbers = np.ascontiguousarray(block.X.dense(), np.float64)
    count = numbers.shape[1]
    return replace(block, X=Codes(numbers, np.arange(count), block.absorbed + count, width))


class WorkingProblem:
    """The weighted least squares whose answer is Newton's step from `model`.

    Without a model, each row's score is guessed from its own target.
    """

    def __init__(
        self,
        design: Design,
        levels: Levels,
        family: Family,
        model: Parameters | None,
        curvatures: Curvatures | None = None,
    ) -> None:
        least = 1e-14 * family.typical_curvature(design.targets)
        curvatures = curvatures or family.working_curvatures
        work = partial(_working, family, curvatures, model, design.targets.mean, least)
        self.names = design.input_names
        self.rows: Source = design.inputs.map(work, row_size=design.width + 1).computed()
        self.projection = Projection(self.rows, levels)

    @cached_property
    def within(self) -> Design:
        """Return the same problem with the effects taken out of the target and of each column."""
        rows = self.rows.map(self.projection.residuals, is_sparse=False).computed()
        return Design(rows, names=self.names).with_moments()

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
        return replace(block, y=block.y - offset, offset=None)
    z = model.scores(block) if model else family.link((block.y + mean) / 2)[:, None]
    curvature = np.maximum(curvatures(z, block.y)[:, 0], least)
    target = z[:, 0] - offset - family.slopes(z, block.y)[:, 0] / curvature
    used = block.weights > 0
    weight = np.where(used, block.weights * curvature, 0)
    return replace(block, y=np.where(used, target, 0), weight=weight, offset=None)


class EffectsNewton(Newton):
    """Fits the design that `with_levels` makes of `design`."""

    factors_a_matrix = False
    knows_its_columns = True
    tolerance = 1e-11  # since the many effects would hide the coefficients' share of a larger gap

    aim: Parameters  # where the latest step would lead

    def __init__(self, design: Design, levels: Levels) -> None:
        self.design, self.levels = design, levels
        self.is_exact = True  # whether the latest step was solved for to within rounding

    def prepare(self, objective: Objective) -> Objective:
        return objective

    def step(self, objective: Objective, weights: Array, here: Evaluation) -> Step:
        model = Parameters.of(weights, self.design.width)
        working = WorkingProblem(self.design, self.levels, objective.family, model)
        self.aim, self.is_exact = working.answer(), working.projection.is_exact
        change = self.aim.weights - weights
        return Step(change, abs(float(np.vdot(here.gradient, change))) / 2)
