"""Fits one model with settled options, and gives the verdict on it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting import diagnosis
from steepest.fitting.objective import objective_for
from steepest.fitting.outcome import Fit, Outcome, combined
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.fitting.solvers.history import Run
from steepest.fitting.solvers.loop import train
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.solvers.stopping import Stopping, Verdict
from steepest.fitting.wide_margin import with_wide_margin
from steepest.notes import Note

_MOST_TURNS = 200
_STUCK = 100  # iterations, which is far more than Newton's method needs inside the range


def binary_problems(design: Design, recipe: Recipe) -> list[Design]:
    """Return the design itself, or a design for each class against the rest."""
    if not recipe.is_one_against_rest(design.n_classes):
        return [design]
    class_inputs = (design.inputs.map(partial(_is_class, k)) for k in range(design.n_classes))
    return [design.over(inputs, n_classes=2) for inputs in class_inputs]


def _is_class(label: int, block: Block) -> Block:
    return replace(block, y=(block.y == label).astype(np.float64))


@computing()
def fit_settled(
    design: Design,
    recipe: Recipe,
    validation: Design | None = None,
    start: WarmStart | None = None,
    classes: list[str] | None = None,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    solver: Solver | None = None,
    keeps_shape: bool = False,
) -> Fit:
    """Fit by the recipe's solver, or by a given one that knows the structure of the columns."""
    if recipe.descent and recipe.descent.patience and validation is None:
        raise InputError("patience needs rows to watch. Pass validation=(X, y) to fit.")
    problems = binary_problems(design, recipe)
    if recipe.family.estimates_shape and not keeps_shape:
        return _fit_with_shape(design, recipe, validation, start, checkpoints, solver)
    if len(problems) == 1:
        return _fit_one(design, recipe, validation, start, checkpoints, solver)
    held = binary_problems(validation, recipe) if validation else [None] * len(problems)
    fits = []
    for k, problem in enumerate(problems):
        own_start = start and WarmStart(start.weights[[k]])
        place = checkpoints.within(f"class{k}")
        fits.append(_fit_one(problem, recipe.for_class(k), held[k], own_start, place, solver))
    names = classes or [str(k) for k in range(len(fits))]
    return replace(combined(fits, names), recipe=recipe)


def _fit_with_shape(
    design: Design,
    recipe: Recipe,
    validation: Design | None,
    start: WarmStart | None,
    checkpoints: Checkpoints,
    solver: Solver | None,
) -> Fit:
    """Fit the weights and estimate the shape in turn, until the shape settles."""
    quick = replace(recipe, solver="auto", prefers_speed=True, max_iter=None, tol=1e-13)
    for turn in range(_MOST_TURNS):
        fit = _fit_one(design, quick, None, start, checkpoints.within(f"shape{turn}"), solver)
        earlier, quick = quick.shape, quick.with_best_shape(design, fit.predictor.scores)
        start = WarmStart(fit.weights)
        assert quick.shape
        if is_settled := earlier and abs(quick.shape - earlier) <= 1e-9 * quick.shape:
            break

    # Gradient descent is asked for to be watched, so it starts afresh.
    start = None if recipe.descent else start
    recipe = replace(recipe, shape=quick.shape)
    fit = _fit_one(design, recipe, validation, start, checkpoints, solver)
    if is_settled:
        return fit
    name = recipe.family.shape_name
    return fit.unfinished(f"the {name} had not settled after {_MOST_TURNS} rounds")


@computing()
def first_shape(design: Design, recipe: Recipe) -> float:
    """Return a rough estimate of the family's shape, from the model that ignores X."""
    weights = recipe.objective_on(design).null_weights()
    return recipe.family.best_shape(
        design.scored(lambda block: design.features(block).scores(weights))
    )


def _fit_one(
    design: Design,
    recipe: Recipe,
    validation: Design | None,
    start: WarmStart | None,
    checkpoints: Checkpoints,
    solver: Solver | None,
) -> Fit:
    passes = design.passes.count
    objective = recipe.objective_on(design)
    solver = solver or recipe.solver_for(objective)
    stopping = solver.stopping(objective, recipe.max_iter, recipe.tol, checkpoints)
    if stopping.reference:  # its design may have moments, which spare this run some passes
        objective = objective.uncentred(stopping.reference.objective.design)
    if validation is not None:
        stopping = replace(stopping, validation=_loss_on(validation, objective.family))
    objective = solver.prepare(objective)
    run = train(objective, solver, solver.start(objective, start), stopping, None, checkpoints)
    return concluded(recipe, solver, stopping, run, passes)


def _loss_on(design: Design, family: Family) -> Callable[[Array], float]:
    design.require_clean()
    objective = objective_for(design, family)
    return lambda weights: objective.measure(weights).value


def concluded(recipe: Recipe, solver: Solver, stopping: Stopping, run: Run, passes: int = 0) -> Fit:
    """Diagnose a finished run, and put it in the user's terms. `passes` were made before it."""
    objective = run.objective
    weights, notes = _identified(solver, stopping, run)
    status, gap, verdict = _verdict(solver, stopping, run)
    keeps_weights = solver.keeps_its_path or solver.knows_its_columns or objective.family.is_joint
    if status == "separated" and not keeps_weights:
        weights = with_wide_margin(run, weights, stopping.max_iter)
    if len(weights) > 1 and not solver.keeps_its_path:  # only differences between classes matter
        weights[:, -1] -= weights[:, -1].mean()
    passes = objective.design.passes.count - passes
    end = solver.continuation(run)
    return Fit(
        recipe,
        weights,
        Outcome(status, float(gap), passes, verdict.worded(), solver.name),
        run.history.trace(objective),
        run.state.epoch,
        objective.design.features,
        verdict,
        warnings=(*notes, verdict) if verdict.severity else tuple(notes),
        ends=(end,) if end else (),
        moments=objective.design.moments,
        reusable=run.state.reusable,
        thresholds=objective.thresholds(weights),
    )


def _identified(solver: Solver, stopping: Stopping, run: Run) -> tuple[Array, list[Note]]:
    """Return the user's weights, made unique if columns are dependent, with a note of that."""
    weights = run.objective.to_user(run.weights)
    proof = stopping.reference or run
    objective, is_minimum = proof.objective, solver.bounds_its_gap or stopping.reference
    is_held = objective.penalty.alpha or objective.penalty.positive
    if not is_minimum or is_held or proof.state.is_full_rank or solver.knows_its_columns:
        return weights, []
    if objective.design.width > NARROW and not solver.factors_a_matrix:
        return weights, diagnosis.dependence_when_wide(objective)
    if not solver.keeps_its_path:
        weights = diagnosis.shortest(objective, weights)
    return weights, diagnosis.dependence(objective)


def _verdict(solver: Solver, stopping: Stopping, run: Run) -> Verdict:
    is_judged = stopping.tol is not None and run.status != "early_stopped"
    proof = stopping.reference or run
    # Steps shrink near the end of a link's range, so an unfinished run may stop short of it.
    is_stuck = is_judged and proof.status == "max_iter" and proof.state.epoch >= _STUCK
    proof.objective.require_possible(proof.weights, 1e-2 if is_stuck else 1e-6)
    if is_judged and run.objective.can_separate:
        separation = diagnosis.separation(
            proof, run.objective.is_narrow or solver.knows_its_columns
        )
        if separation:
            return Verdict("separated", math.nan, separation)
    return stopping.verdict(run, solver)
