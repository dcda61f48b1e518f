"""Minimises a sum of pinball losses by the Frisch–Newton interior point method.

Each row has a dual variable between 0 and 1, which ends at 1 if the row is above the line and at 0
if it is below. Newton's method keeps them all inside, and its every step is a weighted least
squares (Portnoy and Koenker, 1997). The steps are Mehrotra's: a trial, and then its correction.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix, Factor

_MOST_STEPS = 200
_INSIDE = 0.9995  # the share of the way to a bound that one step may go


class Programme(NamedTuple):
    """Minimise Σ pinball(y − Xb) + Σ ridge·b²/2. Each row is already multiplied by its weight."""

    X: Array
    y: Array
    shares: Array  # each row's own quantile
    ridge: Array


class Solution(NamedTuple):
    weights: Array
    excess: float  # the duality gap, which bounds how far the sum is above its minimum


def solve(programme: Programme, start: Array | None, precision: float) -> Solution:
    """Go on until the duality gap is within this share of the sum."""
    X, y, shares, ridge = programme
    X = np.asfortranarray(X)
    duals, slacks, wanted = 1 - shares, shares.copy(), (1 - shares) @ X
    weights = _factored(X, np.ones(len(y)), ridge).solve(y @ X) if start is None else start
    residuals = y - X @ weights
    # A residual is split into two positive parts, which both start well away from zero.
    margin = np.median(np.abs(residuals)) or np.abs(residuals).mean()
    above, below = np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin
    least = 1e-16 * np.abs(y).sum()

    for _ in range(_MOST_STEPS):
        excess = duals @ below + slacks @ above
        size = above @ shares + below @ (1 - shares) + ridge @ weights**2 / 2
        if not excess > max(precision * size, least):
            break
        lower, upper = below / duals, above / slacks
        row_weights = 1 / (lower + upper)
        factor = _factored(X, row_weights, ridge)
        lacking = wanted + ridge * weights - duals @ X
        direction = partial(_direction, X, row_weights, factor, lacking)
        residuals = y - X @ weights
        _, trial = direction(residuals)
        trial_below, trial_above = -below - lower * trial, upper * trial - above
        primal, dual = _lengths(trial, duals, slacks, trial_below / below, trial_above / above)
        left = (duals + primal * trial) @ (below + dual * trial_below)
        left += (slacks - primal * trial) @ (above + dual * trial_above)
        barrier = excess * (left / excess) ** 3 / (2 * len(y))

        pull_up = (barrier - trial * trial_below) / duals
        pull_down = (barrier + trial * trial_above) / slacks
        change, moves = direction(residuals + pull_up - pull_down)
        move_below, move_above = pull_up - below - lower * moves, pull_down - above + upper * moves
        primal, dual = _lengths(moves, duals, slacks, move_below / below, move_above / above)
        if ridge.any():  # which ties the weights to the duals, so that they must move together
            primal = dual = min(primal, dual)
        duals, slacks = duals + primal * moves, slacks - primal * moves
        weights = weights + dual * change
        below, above = below + dual * move_below, above + dual * move_above
    return Solution(weights, float(duals @ below + slacks @ above))


def _direction(
    X: Array, row_weights: Array, factor: Factor, lacking: Array, aims: Array
) -> tuple[Array, Array]:
    """Return Newton's step in the weights and in the duals."""
    change = factor.solve((row_weights * aims) @ X - lacking)
    return change, row_weights * (aims - X @ change)


def _factored(X: Array, row_weights: Array, ridge: Array) -> Factor:
    upper = blas.dsyrk(1.0, X * np.sqrt(row_weights)[:, None], trans=1)
    return Factor(BlockedMatrix.whole(upper + np.triu(upper, 1).T), ridge)


def _lengths(moves: Array, duals: Array, slacks: Array, *rates: Array) -> tuple[float, float]:
    """Return how far the duals, and the parts of the residuals, can go and stay inside."""
    fastest = max(-(moves / duals).min(), (moves / slacks).max())
    fastest_part = -min(rate.min() for rate in rates)
    return _INSIDE / max(fastest, _INSIDE), _INSIDE / max(fastest_part, _INSIDE)
