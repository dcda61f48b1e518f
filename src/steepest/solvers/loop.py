"""The one training loop: stopping, divergence, validation, tracing, progress and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from steepest.data.block import Array
from steepest.errors import DivergenceError
from steepest.kernels.losses import Mistake
from steepest.objective import Objective
from steepest.objective.stability import stable_rate
from steepest.progress import announce
from steepest.solvers.batch import Batch
from steepest.solvers.checkpoint import Checkpoint
from steepest.solvers.descent import is_automatic, is_word
from steepest.solvers.history import History
from steepest.solvers.state import Solver, State

_POCKET_PATIENCE = 200


@dataclass(frozen=True)
class Rules:
    """When to stop. With `tol` None, only `max_iter` and `patience` stop a run."""

    max_iter: int
    tol: float | None
    aim: float = 0.0  # once within `tol`, go on towards this gap for as long as it keeps falling
    minimum: float | None = None  # the known minimum, for solvers with no bound of their own
    validation: Callable[[Array], float] | None = None
    patience: int | None = None
    is_hopeless: Callable[[], bool] = lambda: False  # whether no perceptron can fit the rows


@dataclass(frozen=True)
class Run:
    status: str
    weights: Array  # the last ones, or the best if the status calls for those
    state: State
    history: History


def train(
    objective: Objective,
    solver: Solver,
    start: State,
    rules: Rules,
    history: History | None = None,
) -> Run:
    checkpoint = Checkpoint()
    last_epoch = start.epoch + rules.max_iter
    state, history = checkpoint.restore(objective) or (start, history or History())
    status, opening = None, None
    for state in solver.steps(objective, state):  # noqa: B020
        if rules.minimum is not None:
            state = replace(state, gap=objective.relative(state.value - rules.minimum, state.value))
        if state.epoch >= len(history.loss):
            _record(objective, state, rules, history)
            announce("epoch", f"{solver.name}: epoch {state.epoch:,}, loss {state.value:.6g}")
        _watch(objective, solver, state, history, opening, last=state.epoch >= last_epoch)
        opening = state.value if opening is None else opening
        status = _status(objective, state, rules, history, last=state.epoch >= last_epoch)
        checkpoint.offer(objective, state, history, last=status is not None)
        if status:
            break
    status = status or _status(objective, state, rules, history, last=True)
    assert status is not None
    keep_best = status == "early_stopped" or (status != "converged" and rules.tol is not None)
    best = history.best if keep_best or (rules.patience and status == "max_iter") else None
    return Run(status, state.weights if best is None else best, state, history)


def _record(objective: Objective, state: State, rules: Rules, history: History) -> None:
    user = objective.to_user(state.weights)
    history.record(state, user)
    is_perceptron = isinstance(objective.loss, Mistake)
    score = state.mistakes if is_perceptron else math.inf
    if rules.validation:
        history.validation_loss.append(rules.validation(user))
        score = history.validation_loss[-1] if rules.patience else score
    # The perceptron's loss is least at zero weights, so its start must not count as best.
    if score < history.best_score and (state.epoch or not is_perceptron):
        history.best, history.best_score, history.best_epoch = state.weights, score, state.epoch
    if state.gap < history.least_gap * 0.9:
        history.least_gap, history.least_gap_epoch = state.gap, state.epoch


def _status(
    objective: Objective, state: State, rules: Rules, history: History, last: bool
) -> str | None:
    since_best = state.epoch - history.best_epoch
    if rules.patience and since_best >= rules.patience:
        return "early_stopped"
    if isinstance(objective.loss, Mistake):
        if state.updates == state.mistakes == 0 and (last or rules.tol is not None):
            return "converged"
        stuck = last or since_best >= _POCKET_PATIENCE
        if rules.tol is not None and stuck and not rules.patience and rules.is_hopeless():
            return "not_separable"
    elif rules.tol is not None:
        if state.escape is not None:
            return "separated"
        # Any weights that make no mistake prove it. Going on a little sharpens the model.
        if objective.can_separate and state.mistakes == 0:
            if last or state.value < 0.01 * objective.baseline()[1]:
                return "separated"
        elif state.gap <= rules.tol:
            waited = state.epoch - history.least_gap_epoch
            stalled = waited >= (2 if rules.minimum is None else 50)
            if last or stalled or state.gap <= rules.aim:
                return "converged"
    return "max_iter" if last else None


def _watch(
    objective: Objective,
    solver: Solver,
    state: State,
    history: History,
    opening: float | None,
    last: bool,
) -> None:
    """Raise if the run is blowing up. `opening` is the value before any step on these rows."""
    if not math.isfinite(state.value):
        objective.design.require_clean()
    if not isinstance(solver, Batch) or opening is None:
        objective.design.require_finite(state.value)
        return
    options, value = solver.options, state.value
    # The first chunks of partial_fit may have had no loss at all.
    ordinary = max(next(filter(None, history.loss), 1e-300), objective.baseline()[1])
    bounded = not objective.is_quadratic and state.rate * objective.l2.max() < 2
    if not math.isfinite(value) or (value > 1e10 * max(ordinary, opening) and not bounded):
        _diverge(objective, solver, state, history)
    if bounded or is_automatic(options):
        return
    # A rate just over the limit takes long to show, so a batch run is held to the limit itself.
    certain = solver.name == "batch" and is_word(options.schedule, "auto", "constant")
    certain &= not objective.penalty.is_sparse
    suspect = (last or value > history.loss[-2] * (1 + 1e-9)) if certain else False
    if (suspect or (last and value > 100 * ordinary)) and state.rate > _limit(objective, solver):
        _diverge(objective, solver, state, history)


def _limit(objective: Objective, solver: Batch) -> float:
    size, momentum = solver.options.batch_size, solver.options.momentum
    if size not in objective.stable_rates:
        objective.stable_rates[size] = stable_rate(objective, size)
    return objective.stable_rates[size] * (1 + momentum if size is None else 1 - momentum)


def _diverge(objective: Objective, solver: Batch, state: State, history: History) -> NoReturn:
    plain = Objective(objective.design, objective.loss, objective.penalty, objective.fit_intercept)
    limit = _limit(plain, solver)
    exact = solver.name == "batch" and objective.is_quadratic
    shown = f"{limit:.6g}" if np.isfinite(limit) else "unknown"
    course = f"the loss went from {history.loss[0]:.4g} to {state.value:.4g} by epoch {state.epoch}"
    if state.value <= history.loss[0]:
        course = f"the loss is only {state.value:.4g} at epoch {state.epoch}, but must grow"
    raise DivergenceError(
        f"Gradient descent diverges at a rate of {state.rate:.6g}: {course}. The largest stable "
        f"rate on this data is {'' if exact else 'at least '}{shown}. Use a smaller rate, scale "
        'the columns, or leave learning_rate as "auto".',
        limit,
        history.trace(isinstance(objective.loss, Mistake)),
    )
