"""Fits a model with fixed effects, by taking them out of the target and of each column.

Fitting what is left gives the coefficients (Frisch, Waugh and Lovell), with any penalty or solver.
Outside least squares, what is left depends on the rows' curvatures. So the effects are settled
first, and the last fit is to the columns as they then are, with the effects in its offset.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from steepest.arguments import is_number
from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.source import Source
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, SeparationWarning, listing
from steepest.families.base import Family
from steepest.fitting.diagnosis import independent_columns
from steepest.fitting.fit import fit_settled, has_settled
from steepest.fitting.levels import Effects, Levels
from steepest.fitting.outcome import Fit
from steepest.fitting.projection import LevelVariances, Parameters, Projection
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.effects import inverse_root
from steepest.fitting.solvers.line_search import halve
from steepest.fitting.solvers.state import WarmStart
from steepest.notes import Note

MAX_CELLS = 300_000_000  # levels times columns
_MOST_STEPS = 200
_MOST_TUNINGS = 5  # rounds in which a penalty is chosen afresh
_SETTLED = 1e-11  # of the loss, which is the most that another step may promise


class TermFitter(Protocol):
    def __call__(self, within: Design, recipe: Recipe, start: WarmStart | None, tunes: bool) -> Fit:
        """Fit the terms beside the effects. Unless it `tunes`, keep the penalties last chosen."""


@dataclass(frozen=True)
class Absorbed:
    design: Design  # whose columns are what the effects leave of them
    fit: Fit  # to that, with no intercept
    effects: Effects  # of the levels that took part
    intercept: float
    levels: Levels
    rank: int  # how many of the effects are free
    projection: Projection

    @cached_property
    def all_effects(self) -> Effects:
        return self.levels.with_limits(self.effects)

    @property
    def shared_levels(self) -> int:
        """Count the levels outside the largest factor, which is how wide `variances` is."""
        return self.levels.count - self.levels.largest

    @cached_property
    def variances(self) -> LevelVariances:
        """Return the inverse of the effects' own part of the summed Hessian."""
        return LevelVariances(*inverse_root(self.projection.normal))


class FixedEffects:
    """Fits a model beside its fixed effects.

    `keeps_columns` is for terms with their own penalties, whose columns cannot be left out.
    """

    working: Source  # the weighted least-squares problem of the latest step
    projection: Projection
    _known: Design | None  # the same problem without the effects, once it has been asked for

    def __init__(self, design: Design, recipe: Recipe, keeps_columns: bool = False) -> None:
        family = recipe.family
        if not (
            family.is_smooth
            and family.is_convex
            and family.default_solver == "auto"
            and design.n_classes <= 2
        ):
            raise InputError(
                "Fixed effects need a regression, or logistic regression with two classes."
            )
        self.recipe = replace(recipe, fit_intercept=False)
        self.is_penalised = keeps_columns or recipe.positive or not is_number(recipe.alpha, 0, 0)
        self.levels = Levels(design.inputs, family)
        if design.width > NARROW or design.width * self.levels.count > MAX_CELLS:
            raise InputError(
                f"Fixed effects allow {NARROW:,} other terms, and {MAX_CELLS:,} terms times "
                "levels. Move the largest column of labels after the |."
            )
        self.design = design.over(
            self.levels.rows.map(lambda block: block, row_size=design.width + 1)
        )
        self.null_score = float(family.null_intercepts(self.design)[0])
        self.least = 1e-14 * family.typical_curvature(self.design.targets)
        self._project(None)
        self.rank = self.levels.rank(self.projection.normal)

        scatter = self._within().measure_moments().scatter[:-1, :-1]
        if self.is_penalised:  # a penalty shares an effect out among dependent columns
            scatter = np.diag(scatter.diagonal())
        kept = independent_columns(scatter, self.projection.sizes)
        self.determined: list[int] = np.setdiff1d(np.arange(design.width), kept).tolist()
        if self.determined and keeps_columns:
            self.design = self.design.over(
                self.design.inputs.map(partial(_zeroed, self.determined), is_sparse=False)
            )
            self._project(None)
        elif self.determined:
            self._leave_out_all_but(kept)

    def _leave_out_all_but(self, kept: Array) -> None:
        design, narrowed = self.design, partial(_columns, kept)
        rows = design.inputs.map(narrowed, len(kept), len(kept) + 1)
        self.design = Design(rows, design.n_classes, names=[design.names[j] for j in kept])
        self.working = self.working.map(narrowed, len(kept), len(kept) + 1)
        self.projection.only(kept)
        self._known = None

    def fit(self, fit_terms: TermFitter, is_sandwich: bool) -> Absorbed:
        is_settled = True
        if self.recipe.is_least_squares:
            within = self._within()
            fit = fit_terms(within, self.recipe, None, True)
            model = self.projection.best_for(fit.weights[0, :-1])
        else:
            tuned = separation = None
            if self.is_penalised:
                model, is_settled, tuned = self._settle_with_penalty(fit_terms)
            else:
                model, is_settled, separation = self._settle_by_newton()
            self._project(model, self.recipe.family.for_errors(is_sandwich))
            within, recipe = self._around(model), self.recipe
            if separation:  # more steps would only carry the weights further off
                recipe = replace(recipe, solver="newton", max_iter=1, tol=None)
            fit = fit_terms(within, recipe, _start_at(model), False)
            model = self.projection.moved(model, fit.weights[0, :-1])
            if separation:
                fit = replace(fit, warnings=()).with_verdict("separated", np.nan, separation)
            elif fit.outcome.status == "converged" and not recipe.descent:
                # The last fit starts at the answer, so its own count of steps would mislead.
                gap = fit.outcome.gap
                said = f"Converged: the objective is within {max(gap, 1e-15):.0e} of its minimum."
                fit = fit.with_verdict("converged", gap, Note(said))
            if tuned:
                fit = replace(fit, curves=tuned.curves)
        if not (is_settled and self.projection.is_exact) and fit.outcome.status == "converged":
            fit = fit.unfinished("the fixed effects had not settled")
        effects, intercept = self.levels.effects(model.effects)
        return Absorbed(within, fit, effects, intercept, self.levels, self.rank, self.projection)

    @property
    def _most_steps(self) -> int:
        """A limit on the epochs of gradient descent is not a limit on Newton's steps."""
        return (not self.recipe.descent and self.recipe.max_iter) or _MOST_STEPS

    def _settle_by_newton(self) -> tuple[Parameters, bool, Note | None]:
        """Return the parameters, whether they settled, and the verdict on any separation."""
        model = self._first(self._least_squares())
        for _ in range(self._most_steps):
            has_shape = self._settle_shape(model)
            self._project(model)
            aim = self._least_squares()
            loss, fall, furthest = self._compare(model, aim)
            if fall <= _SETTLED * loss and has_shape:
                if furthest < 0.25 or not self.recipe.family.can_separate:
                    return self._first(aim, model), True, None
                return model, True, self._separation(model, aim)
            model = self._step(model, aim, loss)
        return model, False, None

    def _settle_with_penalty(self, fit_terms: TermFitter) -> tuple[Parameters, bool, Fit | None]:
        """Step the effects and fit the terms in turn.

        Return the parameters, whether they settled, and the fit that chose the penalty.
        """
        model = self._first(self.projection.best_for(np.zeros(self.design.width)))
        tunes, tuned = True, None
        for turn in range(self._most_steps):
            self._settle_shape(model)
            self._project(model)
            before, aim = model, self.projection.best_for(model.coefficients)
            model = self._step(model, aim, self._loss_at(model))
            quick = replace(
                self.recipe, solver="auto", prefers_speed=True, max_iter=None, tol=1e-13
            )
            fit = fit_terms(self._around(model), quick, _start_at(model), tunes)
            model = self.projection.moved(model, fit.weights[0, :-1])
            loss, fall, _ = self._compare(before, model)
            if fit.outcome.status == "separated" or (fall <= _SETTLED * loss and not tunes):
                return model, True, tuned
            if tunes:
                tuned, tunes = fit, fall > 1e-5 * loss and turn + 1 < _MOST_TUNINGS
            if not tunes:
                chosen = fit.recipe
                self.recipe = replace(self.recipe, alpha=chosen.alpha, l1_ratio=chosen.l1_ratio)
        return model, False, tuned

    def _first(self, aim: Parameters, safe: Parameters | None = None) -> Parameters:
        """Go as far from `safe`, or the null model, towards `aim` as the link's range allows."""
        if self.recipe.link is None:
            return aim
        if safe is None:
            is_first = np.arange(self.levels.count) < self.levels.largest
            safe = Parameters(np.zeros(self.design.width), is_first * self.null_score)
        return self._step(safe, aim, np.finfo(np.float64).max / 2)

    def _step(self, start: Parameters, aim: Parameters, most: float) -> Parameters:
        """Halve the step until the loss is no more than `most`."""
        bound = most * (1 + 1e-13)
        trial = halve(partial(start.towards, aim), lambda model: self._loss_at(model) <= bound)
        return trial or start

    def _loss_at(self, model: Parameters) -> float:
        return float(self.design.total(partial(_loss, self.recipe.family, model)))

    def _compare(self, model: Parameters, aim: Parameters) -> tuple[float, float, float]:
        """Return the loss, the fall that a step to `aim` promises, and a row's furthest move."""
        loss, fall, moves = self.design.total(partial(_compared, self.recipe.family, model, aim))
        return max(loss, 1e-12 * self.least), fall, max(moves)

    def _separation(self, model: Parameters, aim: Parameters) -> Note:
        sizes = np.abs(aim.coefficients - model.coefficients) * np.sqrt(self.design.spread()[1])
        moving = np.flatnonzero(sizes > max(1e-6, 1e-3 * sizes.max(initial=0)))
        names = tuple(self.design.names[j] for j in moving)
        blamed = listing(names) or "the fixed effects"
        cause = self.recipe.family.describe_separation(blamed, False, True)
        cure = "Leave out those rows or terms."
        return Note(cause, cure, (), SeparationWarning, names, "separation")

    def _settle_shape(self, model: Parameters) -> bool:
        earlier = self.recipe.shape
        if not self.recipe.family.estimates_shape:
            return True
        shape = self.recipe.family.best_shape(self.design.scored(model.scores))
        self.recipe = replace(self.recipe, shape=shape)
        return has_settled(shape, earlier)

    def _project(self, model: Parameters | None, family: Family | None = None) -> None:
        """Weight the rows by the curvatures of `family`, or else by those that suit a step."""
        model_family = self.recipe.family
        curvatures = family.curvatures if family else model_family.working_curvatures
        work = partial(
            _working, model_family, curvatures, model, self.design.targets.mean, self.least
        )
        self.working = self.design.inputs.map(work, row_size=self.design.width + 1).computed()
        self.projection = Projection(self.working, self.levels)
        self._known = None

    def _within(self) -> Design:
        if self._known is None:
            rows = self.working.map(self.projection.residuals, is_sparse=False).computed()
            self._known = Design(rows, names=self.design.input_names).with_moments()
        return self._known

    def _least_squares(self) -> Parameters:
        fit = fit_settled(self._within(), Recipe("linear", fit_intercept=False))
        return self.projection.best_for(fit.weights[0, :-1])

    def _around(self, model: Parameters) -> Design:
        """Return the real targets and scores, with the effects taken out of the columns."""
        work = partial(_with_offsets, model, self.projection.residuals)
        return self.design.over(self.design.inputs.map(work, is_sparse=False).computed())


def _start_at(model: Parameters) -> WarmStart:
    return WarmStart(np.append(model.coefficients, 0.0)[None])


def _working(
    family: Family,
    curvatures: Callable[[Array, Array], Array],
    model: Parameters | None,
    mean: float,
    least: float,
    block: Block,
) -> Block:
    """Pose the weighted least-squares problem whose answer is Newton's step."""
    offset = 0.0 if block.offset is None else block.offset
    if family.is_quadratic:
        return replace(block, y=block.y - offset, offset=None)
    z = model.scores(block) if model else family.link((block.y + mean) / 2)[:, None]
    curvature = np.maximum(curvatures(z, block.y)[:, 0], least)
    target = z[:, 0] - offset - family.slopes(z, block.y)[:, 0] / curvature
    used = block.weights > 0
    return replace(
        block,
        y=np.where(used, target, 0),
        weight=np.where(used, block.weights * curvature, 0),
        offset=None,
    )


def _columns(kept: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(kept))


def _zeroed(columns: list[int], block: Block) -> Block:
    X = block.X.dense().copy()
    X[:, columns] = 0
    return replace(block, X=Dense(X))


def _loss(family: Family, model: Parameters, block: Block) -> float:
    block = block.counted()
    return float(block.weights @ family.values(model.scores(block), block.y))


def _compared(
    family: Family, model: Parameters, aim: Parameters, block: Block
) -> tuple[float, float, list[float]]:
    block = block.counted()
    z = model.scores(block)
    moves = aim.scores(block) - z
    curvatures = family.working_curvatures(z, block.y)
    fall = block.weights @ (curvatures * moves**2)[:, 0] / 2
    furthest = family.move_sizes(moves, curvatures).max(initial=0.0)
    return block.weights @ family.values(z, block.y), fall, [furthest]


def _with_offsets(model: Parameters, residuals: partial[Block], block: Block) -> Block:
    X = residuals(block).X
    return replace(block, X=X, offset=model.scores(block)[:, 0] - X.times(model.coefficients))
