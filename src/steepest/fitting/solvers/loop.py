"""The one training loop. It records each step, saves checkpoints, and asks whether to stop."""

from __future__ import annotations

import math
from dataclasses import replace

from steepest.fitting.objective import Objective
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.fitting.solvers.history import History, Run
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping
from steepest.progress import announce


def train(
    objective: Objective,
    solver: Solver,
    start: State,
    stopping: Stopping,
    history: History | None = None,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Run:
    checkpoint = checkpoints.for_run()
    last_epoch = start.epoch + stopping.max_iter
    state, history = checkpoint.restore(objective) or (start, history or History())
    status, first = None, None
    for state in solver.steps(objective, state, stopping):  # noqa: B020
        state = replace(state, gap=stopping.gap(objective, state.value, state.gap))
        first, is_last = first or state, state.epoch >= last_epoch
        if state.epoch >= len(history.loss):
            _record(objective, state, stopping, history)
            announce("epoch", f"{solver.name}: epoch {state.epoch:,}, loss {state.value:.6g}")
        solver.watch(objective, state, history, first, is_last)
        status = stopping.status(objective, state, history, is_last)
        checkpoint.offer(objective, state, history, is_last=status is not None)
        if status:
            break
    status = status or stopping.status(objective, state, history, is_last=True)
    assert status is not None
    best = history.best if stopping.keeps_best(status) else None
    return Run(objective, status, state.weights if best is None else best, state, history)


def _record(objective: Objective, state: State, stopping: Stopping, history: History) -> None:
    user = objective.to_user(state.weights)
    validation_loss = math.inf
    history.record(state, user)
    if stopping.validation:
        validation_loss = stopping.validation(user)
        history.validation_loss.append(validation_loss)
    if (score := stopping.score(state, validation_loss)) < history.best_score:
        history.best, history.best_score, history.best_epoch = state.weights, score, state.epoch
    if state.gap < history.least_gap * 0.9:
        history.least_gap, history.least_gap_epoch = state.gap, state.epoch
