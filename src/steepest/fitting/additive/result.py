"""Gives the verdict on an additive model, and puts it in the form of any other fit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from steepest.errors import SeparationWarning, listing
from steepest.fitting.additive.reml import TOLERANCE, Reml
from steepest.fitting.outcome import Fit, Outcome
from steepest.fitting.solvers.history import Trace
from steepest.notes import Note


def as_fit(state: Reml, names: Sequence[str]) -> Fit:
    problem, gap = state.problem, state.gap
    weights = problem.weights(state.here.u)
    total = problem.design.targets.weight
    if not problem.family.takes_any_score:
        problem.family.require_possible(problem.design.scored(lambda block: block.scores(weights)))
    if len(weights) > 1:  # only differences between classes matter
        weights -= weights.mean(axis=0)
    verdict = Note(
        f"For the chosen penalties, the objective is within {max(gap, 1e-15):.0e} of its minimum."
    )
    outcome = Outcome("converged", gap, problem.design.passes.count, verdict.cause, "reml")
    ends = np.array([state.null_loss, state.value]) / total
    trace = Trace(
        ends, None, weights[None, :, :-1], weights[None, :, -1], np.ones(1, int), np.empty(0), None
    )
    fit = Fit(state.recipe, weights, outcome, trace, 1, problem.design.features, verdict)
    if escaping := _escaping(state, names):
        cause = problem.family.describe_separation(listing(escaping), False, True)
        cure = "Shrink such labels with re(), or leave them out."
        return fit.with_verdict(
            "separated", math.nan, Note(cause, cure, (), SeparationWarning, escaping, "separation")
        )
    return (
        fit
        if gap <= TOLERANCE
        else fit.unfinished(f"the objective is still about {gap:.0e} above its minimum")
    )


def _escaping(state: Reml, names: Sequence[str]) -> tuple[str, ...]:
    """Name the unpenalised terms that Newton's method would still move far, for no gain."""
    columns, is_free = state.layout.free_columns[1:], state.layout.is_free
    if not (state.problem.family.can_separate and len(columns)):
        return ()
    spread = np.sqrt(state.problem.design.spread()[1][columns])
    steps = state.step[:, is_free][:, 1:]
    moves = np.abs(steps - steps.mean(axis=0) * (len(steps) > 1)).max(axis=0) * spread
    return tuple(names[j] for j in columns[moves > 0.01])
