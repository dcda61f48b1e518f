"""Fits a model with fixed effects, by taking them out of the target and of each column.

For least squares, fitting what is left gives the coefficients (Frisch, Waugh and Lovell), with any
penalty or solver. For other families that holds for each of Newton's steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from steepest.arguments import is_number, is_word
from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.storages.dense import Dense
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.families.metrics import Tally
from steepest.fitting.diagnosis import independent_columns
from steepest.fitting.effects.levels import Effects, Levels
from steepest.fitting.effects.newton import LEVEL_NAME, EffectsNewton, WorkingProblem, joint_design
from steepest.fitting.effects.projection import LevelVariances, Parameters, Projection
from steepest.fitting.factor import Factor
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Objective, objective_for
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.line_search import backtrack, halve
from steepest.fitting.solvers.state import WarmStart

MAX_CELLS = 300_000_000  # levels times columns
_MOST_TURNS = 200
_MOST_TUNINGS = 5  # turns in which a penalty is chosen afresh
_RANK_TOLERANCE = 1e-10  # of a level's own weight


class TermFitter(Protocol):
    def __call__(self, within: Design, recipe: Recipe, start: WarmStart | None, tunes: bool) -> Fit:
        """Fit the terms beside the effects. Unless it `tunes`, keep the penalties last chosen."""


@dataclass(frozen=True)
class Absorbed:
    design: Design  # whose columns are what the effects leave of them
    fit: Fit  # of those, with no intercept
    levels: Levels
    projection: Projection
    model: Parameters
    given: Design  # with the columns as they came
    is_current: bool = False  # whether `projection` has the curvatures of `model` itself

    @property
    def rank(self) -> int:
        """Return how many of the effects are free."""
        return self.levels.rank(self.projection.normal)

    @cached_property
    def _centred(self) -> tuple[Effects, float]:
        return self.levels.effects(self.model.effects)

    @property
    def effects(self) -> Effects:
        """Return the effects of the levels that took part."""
        return self._centred[0]

    @property
    def intercept(self) -> float:
        return self._centred[1]

    @cached_property
    def all_effects(self) -> Effects:
        return self.levels.with_limits(self.effects)

    @property
    def shared_levels(self) -> int:
        """Count the levels outside the largest factor, which is how wide `variances` is."""
        return self.levels.count - self.levels.largest

    @cached_property
    def variances(self) -> LevelVariances:
        """Return an inverse of the effects' own part of the summed Hessian.

        The effects are not unique, so there are many. All give a row's sum the same variance.
        """
        factor = Factor(self.projection.normal.blocked(), tolerance=_RANK_TOLERANCE)
        return LevelVariances(factor.inverse, factor.loadings())

    def tally(self, baseline: Array) -> Tally:
        """Return the sums from which the metrics of the training rows come."""
        return self.given.total(partial(_tally, self.fit.predictor.family, self.model, baseline))

    def for_errors(self, is_sandwich: bool) -> Absorbed:
        """Take the effects out afresh, with the curvatures that standard errors come from."""
        family = self.fit.recipe.family
        if family.is_quadratic:
            return self
        if self.is_current and family.has_one_curvature:
            return self
        curvatures = family.for_errors(is_sandwich).curvatures
        working = WorkingProblem(self.given, self.levels, family, self.model, curvatures)
        design = _compacted(_around(self.given, self.model, working.projection))
        return replace(self, design=design, projection=working.projection, is_current=True)


class FixedEffects:
    """Fits a model beside its fixed effects.

    `spans` are the numbers of each factor's levels. `keeps_columns` is for terms with their own
    penalties, whose columns cannot be left out. Unless the fit `is_judged`, by its
    errors and checks, what the effects leave of the rows is read only once, and is not kept.
    """

    def __init__(
        self,
        design: Design,
        recipe: Recipe,
        spans: Sequence[range],
        keeps_columns: bool = False,
        is_judged: bool = True,
    ) -> None:
        if design.n_classes > 2 or not recipe.family.suits_newton:
            raise InputError(
                "Fixed effects need a regression of the mean, or logistic regression with two "
                "classes. List them before the |."
            )
        self.recipe, self.is_judged = replace(recipe, fit_intercept=False), is_judged
        self.is_penalised = keeps_columns or recipe.positive or not is_number(recipe.alpha, 0, 0)
        self.levels = Levels(design.inputs, recipe.family, spans)
        if design.width > NARROW or design.width * self.levels.count > MAX_CELLS:
            raise InputError(
                f"Fixed effects allow {NARROW:,} other terms, and {MAX_CELLS:,} terms times "
                "levels. Move the largest column of labels after the |."
            )
        rows = self.levels.rows
        if rows.row_size < design.width:  # taking out the effects fills in any zeros
            rows = rows.map(lambda block: block, row_size=design.width + 1)
        if not recipe.is_least_squares:  # each of Newton's steps reads the rows many times
            rows = rows.map(_in_one_array, is_sparse=False).compacted()
        self.design = design if rows is design.inputs else design.over(rows)
        self.working = self._working_at(None)

        scatter = self.working.within.measure_moments().scatter[:-1, :-1]
        if self.is_penalised:  # a penalty shares an effect out among dependent columns
            scatter = np.diag(scatter.diagonal())
        kept = independent_columns(scatter, self.working.projection.sizes)
        self.determined: list[int] = np.setdiff1d(np.arange(design.width), kept).tolist()
        if not self.determined:
            return
        if keeps_columns:
            self.design = design.over(rows.map(partial(_zeroed, self.determined), is_sparse=False))
        else:
            rows = rows.map(partial(_columns, kept), len(kept), len(kept) + 1)
            self.design = Design(rows, design.n_classes, names=[design.names[j] for j in kept])
        self.working = self._working_at(None)

    def _working_at(self, model: Parameters | None) -> WorkingProblem:
        recipe = self.recipe
        is_read_often = self.is_judged or self.is_penalised or not is_word(recipe.solver, "auto")
        is_kept = recipe.is_least_squares and is_read_often
        return WorkingProblem(self.design, self.levels, recipe.family, model, is_kept=is_kept)

    def fit(self, fit_terms: TermFitter) -> Absorbed:
        projection, current = self.working.projection, None
        if self.recipe.is_least_squares:
            within = self.working.within
            fit = fit_terms(within, self.recipe, None, True)
            model, is_settled = projection.best_for(fit.weights[0, :-1]), projection.is_exact
        else:
            if self.is_penalised:
                fit, model, is_settled = self._in_turns(fit_terms)
            else:
                fit, model, is_settled, current = self._by_newton()
            is_own_solver = not is_word(self.recipe.solver, "auto", "newton")
            if self.is_penalised or (is_own_solver and fit.outcome.status == "converged"):
                projection, current = self._working_at(model).projection, None
                within = _around(self.design, model, projection).computed()
                fit = replace(
                    fit_terms(within, self.recipe, _start_at(model), False), curves=fit.curves
                )
                model = projection.moved(model, fit.weights[0, :-1])
            projection = current or projection
            within = _around(self.design, model, projection)
            within = _compacted(within) if current and self.is_judged else within
        if not is_settled and fit.outcome.status == "converged":
            fit = fit.unfinished("the fixed effects had not settled")
        return Absorbed(within, fit, self.levels, projection, model, self.design, bool(current))

    def with_fit(self, within: Design, fit: Fit, columns: Array) -> Absorbed:
        """Return the effects that go with a fit by least squares of only some of the columns."""
        projection = self.working.projection.of_columns(columns)
        if not projection.is_exact and fit.outcome.status == "converged":
            fit = fit.unfinished("the fixed effects had not settled")
        model = projection.best_for(fit.weights[0, :-1])
        given = Design(self.design.inputs.map(partial(_columns, columns), len(columns)))
        return Absorbed(within, fit, self.levels, projection, model, given)

    @cached_property
    def _joint(self) -> Design:
        return joint_design(self.design, self.levels)

    @property
    def _objective(self) -> Objective:
        """Return the loss as a function of the coefficients and the effects together."""
        return objective_for(self._joint, self.recipe.family)

    def _possible(self, aim: Parameters) -> Parameters:
        """Go as far from the null model towards `aim` as the link's range allows."""
        if self.recipe.link is None:
            return aim
        objective, width = self._objective, self.design.width
        null = np.zeros_like(aim.weights)
        null[0, width : width + self.levels.largest] = objective.null_weights()[0, -1]
        inside = halve(
            lambda share: null + share * (aim.weights - null),
            lambda weights: np.isfinite(objective.measure(weights).value),
        )
        return Parameters.of(null if inside is None else inside, width)

    def _by_newton(self) -> tuple[Fit, Parameters, bool, Projection | None]:
        recipe, solver = self.recipe, EffectsNewton(self.design, self.levels)
        start = WarmStart(self._possible(self.working.answer()).weights)
        joint = replace(recipe, fit_intercept=True, solver="auto")
        if recipe.descent:  # a limit on its epochs is not a limit on Newton's steps
            joint = replace(joint, max_iter=None, tol="auto")
        fit = fit_settled(self._joint, joint, start=start, solver=solver)
        if fit.outcome.status == "separated" and set(fit.verdict.columns) == {LEVEL_NAME}:
            # The usual cure is a penalty, which would leave the effects free and bias the terms.
            cure = "For finite effects, merge rare levels or use fewer fixed effects."
            verdict = replace(fit.verdict, cure=cure, options=())
            fit = fit.with_verdict("separated", fit.outcome.gap, verdict)

        self.recipe = replace(recipe, shape=fit.recipe.shape)
        model = Parameters.of(fit.weights, self.design.width)
        if fit.outcome.status == "converged":  # the step that proved it also adds digits
            model = self._possible(solver.aim)
        weights = np.append(model.coefficients, 0.0)[None]
        trace = replace(fit.trace, weights=fit.trace.weights[:, : self.design.width])
        fit = replace(fit, recipe=self.recipe, weights=weights, trace=trace)
        return replace(fit, features=self.design.features), model, solver.is_exact, solver.settled

    def _in_turns(self, fit_terms: TermFitter) -> tuple[Fit, Parameters, bool]:
        """Step the effects and fit the penalised terms in turn.

        Return the fit that chose the penalty, the parameters, and whether they settled.
        """
        model = self._possible(self.working.projection.best_for(np.zeros(self.design.width)))
        if self.recipe.family.estimates_shape:
            self.recipe = self.recipe.with_best_shape(self.design, model.scores)
        tunes = True
        for turn in range(_MOST_TURNS):
            projection = self._working_at(model).projection
            before, objective = model.weights, self._objective
            here = objective.evaluate(before)
            change = projection.best_for(model.coefficients).weights - before
            if accepted := backtrack(objective, before, here, partial(_along, before, change)):
                model = Parameters.of(accepted[0], self.design.width)

            quick = replace(
                self.recipe, solver="auto", prefers_speed=True, max_iter=None, tol=1e-13
            )
            within = _around(self.design, model, projection).computed()
            fit = fit_terms(within, quick, _start_at(model), tunes)
            model = projection.moved(model, fit.weights[0, :-1])
            if tunes:
                tuned = fit
            # Half the change in the slope along a move is its worth by the quadratic model.
            slope_change = objective.evaluate(model.weights).gradient - here.gradient
            worth = np.vdot(slope_change, model.weights - before) / 2
            gap = objective.relative(float(worth), here.value)
            if fit.outcome.status == "separated" or (gap <= EffectsNewton.tolerance and not tunes):
                return tuned, model, projection.is_exact

            tunes = tunes and gap > 1e-5 and turn + 1 < _MOST_TUNINGS
            self.recipe = replace(self.recipe, shape=fit.recipe.shape)
            if not tunes:
                chosen = fit.recipe
                self.recipe = replace(self.recipe, alpha=chosen.alpha, l1_ratio=chosen.l1_ratio)
        return tuned, model, False


def _tally(family: Family, model: Parameters, baseline: Array, block: Block) -> Tally | None:
    scores = model.scores(block)
    if block.weight is not None and not (is_used := block.weight > 0).all():
        scores, block = scores[is_used], replace(block, X=Dense(scores), absorbed=None)[is_used]
    return family.tally(scores, block, baseline) if len(block) else None


def _along(weights: Array, change: Array, length: float) -> Array:
    return weights + length * change


def _start_at(model: Parameters) -> WarmStart:
    return WarmStart(np.append(model.coefficients, 0.0)[None])


def _around(design: Design, model: Parameters, projection: Projection) -> Design:
    """Return the real targets and scores, with the effects taken out of the columns."""
    work = partial(_with_offsets, model, projection.residuals)
    return design.over(design.inputs.map(work, is_sparse=False))


def _in_one_array(block: Block) -> Block:
    return replace(block, X=Dense(block.X.dense()))


def _compacted(design: Design) -> Design:
    return design.over(design.inputs.compacted())


def _with_offsets(model: Parameters, residuals: partial[Block], block: Block) -> Block:
    X = residuals(block).X
    return replace(block, X=X, offset=model.scores(block)[:, 0] - X.times(model.coefficients))


def _columns(kept: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(kept))


def _zeroed(columns: list[int], block: Block) -> Block:
    X = block.X.dense().copy()
    X[:, columns] = 0
    return replace(block, X=Dense(X))
