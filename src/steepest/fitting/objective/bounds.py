"""What a penalty alone proves about the distance to the minimum."""

from __future__ import annotations

import math

import numpy as np

from steepest.data.block import Array
from steepest.fitting.objective.objective import Objective


def gap_from_penalty(objective: Objective, weights: Array, slope: Array, value: float) -> float:
    """Return the bound on the gap that the penalty proves, or infinity if there is no penalty.

    `slope` is the least subgradient.
    """
    if not objective.penalty.alpha:
        return math.inf
    l1, l2, slopes = objective.l1[:-1], objective.l2[:-1], slope[:, :-1]
    excess = math.inf
    if l2.all():  # the objective curves at least as much as its L2 penalty does
        excess = float((slopes**2 @ (1 / l2)).sum()) / 2
    if l1.all():  # no better weights can have an L1 penalty above the whole objective
        by_l1 = np.vdot(slopes, weights[:, :-1]) + np.abs(slopes / l1).max() * value
        excess = min(excess, float(by_l1))
    # The intercept has no penalty. Its curvature is the rows' mean one, which is allowed to have
    # fallen to a thousandth of the null model's.
    least = 1e-3 * objective.family.typical_curvature(objective.design.targets)
    return objective.relative(excess + float(slope[:, -1] @ slope[:, -1]) / least / 2, value)
