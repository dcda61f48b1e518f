"""Backtracking along a direction until the objective falls."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from steepest.data.block import Array
from steepest.fitting.objective import Evaluation, Objective

Point = TypeVar("Point")


def shrink(weights: Array, amount: Array) -> Array:
    """Take the proximal step of the L1 penalty: move towards zero, and no further."""
    return weights - np.clip(weights, -amount, amount)


def within_orthant(weights: Array, heading: Array, moved: Array) -> Array:
    """Stop each coefficient at zero if it would change sign, or leave zero against `heading`."""
    side = np.where(weights == 0, np.sign(heading), np.sign(weights))
    side[:, -1] = 0  # the intercept has no penalty, so it may change sign
    return np.where(moved * side < 0, 0.0, moved)


def halve(trial: Callable[[float], Point], is_better: Callable[[Point], bool]) -> Point | None:
    """Return the first of trial(1), trial(1/2), ... that is better, for when no slope is known."""
    return next(filter(is_better, (trial(0.5**k) for k in range(40))), None)


def within_range(objective: Objective, weights: Array) -> Array:
    """Pull weights that suited other rows towards the null model, until every mean is possible."""
    if objective.family.takes_any_score or np.isfinite(objective.measure(weights).value):
        return weights
    null = objective.null_weights()
    inside = halve(
        lambda share: null + share / 2 * (weights - null),
        lambda trial: np.isfinite(objective.measure(trial).value),
    )
    return null if inside is None else inside


def backtrack(
    objective: Objective,
    weights: Array,
    here: Evaluation,
    trial: Callable[[float], Array],
    noise: float = 0.0,
) -> tuple[Array, Evaluation, float] | None:
    """Try trial(1), then ever shorter lengths. Return None if none lowers the objective.

    `noise` is the relative rounding error of the objective, if that is unusually large.
    """
    length = 1.0
    for _ in range(50):
        moved = trial(length)
        step = moved - weights
        if not step.any():
            return None
        promised = np.vdot(here.gradient, step)
        if objective.penalty.is_sparse:
            promised += ((np.abs(moved) - np.abs(weights)) @ objective.l1).sum()
        if promised >= 0:
            length /= 4
            continue
        there = objective.evaluate(moved)
        rise = there.value - here.value
        # Near the minimum the fall is smaller than rounding, but the gradient still shows it.
        curve = np.vdot(there.gradient - here.gradient, step)
        level = abs(rise) <= (1e-10 + noise) * max(here.value, objective.floor)
        if (curve <= -1.9 * promised) if level else (rise <= 1e-4 * promised):
            return moved, there, length
        best = -promised / (2 * (rise - promised)) if rise > promised else 0.1
        length *= min(0.5, max(0.01, best))
    return None
