"""Fits one model with settled options, and gives the verdict on it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.kernels.losses import CrossEntropy, Mistake
from steepest.model import diagnosis
from steepest.model.outcome import Fit, Outcome, combined
from steepest.model.plan import fastest, rules_for, solver_for
from steepest.model.recipe import Recipe
from steepest.objective import Objective, Penalty
from steepest.solvers.batch import Batch
from steepest.solvers.checkpoint import unsaved
from steepest.solvers.descent import is_automatic
from steepest.solvers.history import History
from steepest.solvers.lbfgs import Lbfgs
from steepest.solvers.loop import Rules, Run, train
from steepest.solvers.state import Solver, State

_MOVING = {"iterate", "average", "velocity"}  # what a descent remembers that is like weights


def binary_problems(design: Design, recipe: Recipe) -> list[Design]:
    """The design itself, or one for each class against the rest."""
    if not recipe.is_one_against_rest(design.n_classes):
        return [design]
    each = (design.inputs.map(partial(_is_class, k)) for k in range(design.n_classes))
    return [design.over(inputs, n_classes=2) for inputs in each]


def _is_class(label: int, block: Block) -> Block:
    return replace(block, y=(block.y == label).astype(np.float64))


@computing()
def fit_settled(
    design: Design,
    recipe: Recipe,
    validation: Design | None = None,
    start: Array | None = None,
    classes: list[str] | None = None,
) -> Fit:
    """`start` warms a solver that goes straight to the minimum, with the user's weights."""
    if recipe.descent and recipe.descent.patience and validation is None:
        raise InputError("patience needs rows to watch. Pass validation=(X, y) to fit.")
    problems = binary_problems(design, recipe)
    if len(problems) == 1:
        return _fit_one(design, recipe, validation, start)
    held = binary_problems(validation, recipe) if validation else [None] * len(problems)
    fits = [
        _fit_one(problem, for_class(recipe, k), held[k], None if start is None else start[[k]])
        for k, problem in enumerate(problems)
    ]
    names = classes or [str(k) for k in range(len(fits))]
    return replace(combined(fits, names), recipe=recipe)


def for_class(recipe: Recipe, k: int) -> Recipe:
    """With this class's own row of a matrix of starting weights."""
    options = recipe.descent
    if not options or np.ndim(options.init) < 2 or len(options.init) == 1:
        return recipe
    if k >= len(options.init):
        raise InputError(f"init has {len(options.init)} rows. Give one, or one for each class.")
    return replace(recipe, solver=replace(options, init=options.init[k]))


def optimum(objective: Objective) -> tuple[Objective, Run]:
    """The minimum by the fastest solver, against which gradient descent is judged."""
    solver = fastest(objective)
    objective = solver.prepare(objective)
    rules = rules_for(solver, objective, tol=1e-11)
    return objective, train(objective, solver, State(objective.baseline()[0]), rules)


@unsaved()
def is_inseparable(design: Design, fit_intercept: bool) -> bool:
    """Logistic regression settles it: its loss reaches zero just when a plane separates."""
    run = optimum(Objective(design, CrossEntropy(), Penalty(), fit_intercept))[1]
    return run.state.mistakes > 0 and (run.status != "max_iter" or run.state.gap < 1e-3)


def _fit_one(design: Design, recipe: Recipe, validation: Design | None, start: Array | None) -> Fit:
    passes, plain = design.passes, recipe.objective_on(design)
    solver = solver_for(recipe, plain)
    rules = rules_for(solver, plain, recipe.max_iter, recipe.tol)
    reference = None
    if isinstance(solver, Lbfgs) and rules.tol is not None:
        solver = replace(solver, tol=rules.tol)
    if isinstance(solver, Batch) and rules.tol is not None:
        if isinstance(plain.loss, Mistake):
            hopeless = functools.cache(partial(is_inseparable, design, plain.fit_intercept))
            rules = replace(rules, is_hopeless=hopeless)
        else:
            reference = optimum(plain)
            rules = replace(rules, minimum=_least_possible(reference[1]))
            if reference[1].status == "separated" and recipe.max_iter is None:
                # There is no optimum to reach, and more epochs would only scale the weights up.
                rules = replace(rules, max_iter=1000 if design.source.is_small else 100)
    objective = solver.prepare(plain)
    if isinstance(solver, Batch):
        state = solver.start(objective)
        rules = replace(rules, patience=solver.options.patience)
    else:
        state = State(objective.baseline()[0] if start is None else objective.from_user(start))
    if validation is not None:
        validation.require_clean()
        watched = Objective(validation, plain.loss, Penalty(), True)
        rules = replace(rules, validation=lambda weights: watched.measure(weights).value)
    run = train(objective, solver, state, rules)
    return concluded(recipe, objective, solver, rules, run, passes, reference)


def _least_possible(run: Run) -> float:
    if run.status == "separated":
        return run.state.value if run.state.mistakes else 0.0
    return run.state.value / (1 + run.state.gap)


def concluded(
    recipe: Recipe,
    objective: Objective,
    solver: Solver,
    rules: Rules,
    run: Run,
    passes: int = 0,
    reference: tuple[Objective, Run] | None = None,
) -> Fit:
    """Diagnose a finished run, and put it in the user's terms."""
    weights, findings = objective.to_user(run.weights), []
    witness, proof = reference or (objective, run)
    status, gap = run.status, run.state.gap
    if run.weights is not run.state.weights and rules.minimum is not None:
        value = run.history.loss[run.history.best_epoch]
        gap = objective.relative(value - rules.minimum, value)
    textbook = isinstance(solver, Batch) and not is_automatic(solver.options)
    judged = rules.tol is not None or not isinstance(solver, Batch)
    if judged and not isinstance(objective.loss, Mistake) and not objective.penalty.alpha:
        findings += diagnosis.dependence(witness)
        if not textbook and solver.name != "exact":
            weights = diagnosis.shortest(witness, weights)
    if len(weights) > 1 and not textbook:  # only differences between the classes matter
        weights[:, -1] -= weights[:, -1].mean()
    separation = None
    if rules.tol is not None and objective.can_separate and status != "early_stopped":
        separation = diagnosis.separation(witness, proof)
    if separation:
        status, message = "separated", str(separation)
        findings.append(separation)
    else:
        if rules.tol is None and gap <= 1e-8:
            status = "converged"
        message, warning = diagnosis.verdict(objective, solver, rules, run, status, gap)
        findings += warning
    if isinstance(objective.loss, Mistake):
        gap = 0.0 if status == "converged" else math.nan
    elif separation or (isinstance(solver, Batch) and rules.tol is None):
        gap = math.nan
    name = solver.name
    outcome = Outcome(status, float(gap), objective.design.passes - passes, message, name)
    trace = run.history.trace(isinstance(objective.loss, Mistake))
    ends: tuple[tuple[State, History], ...] = ()
    if isinstance(solver, Batch):
        state = (
            run.state
            if run.weights is run.state.weights
            else State(run.weights, epoch=run.state.epoch)
        )
        ends = ((recentred(state, objective.to_user), run.history),)
    epochs, features = run.state.epoch, objective.design.features
    return Fit(recipe, weights, outcome, trace, epochs, features, tuple(findings), ends=ends)


def recentred(state: State, convert: Callable[[Array], Array]) -> State:
    moving = {key: convert(state.memory[key]) for key in state.memory.keys() & _MOVING}
    return replace(state, weights=convert(state.weights), memory=state.memory | moving)
