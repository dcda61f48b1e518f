"""Minimises a quadratic model plus the L1 penalty, leaving exact zeros.

The same steps keep weights from going below zero, where the penalty there is infinite.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from steepest.data.block import Array
from steepest.fitting.objective import Objective
from steepest.fitting.objective.curvature import hessian
from steepest.fitting.objective.geometry import cholesky


def lasso_step(objective: Objective, weights: Array, gradient: Array) -> tuple[Array, float]:
    """Return the step and the fall that it promises, over a working set of columns."""
    slopes = np.abs(objective.least_subgradient(weights, gradient)[:, :-1]).max(axis=0)
    active = weights[:, :-1].any(axis=0)
    # Only the columns with the steepest slopes are added at once. Most others would stay at zero.
    room = max(100, 2 * int(active.sum()))
    priority = np.where(active, np.inf, slopes / objective.units)
    wanted = np.count_nonzero(priority)
    columns = np.sort(np.argsort(-priority, kind="stable")[: min(room, wanted)])
    if objective.design.width <= room:
        columns = np.arange(objective.design.width)
    chosen = np.append(columns, objective.design.width)
    matrix = hessian(objective, weights, None if len(columns) == len(slopes) else columns)
    l1, below = (
        np.tile(penalty[chosen], len(weights)) for penalty in (objective.l1, objective.l1_below)
    )
    start = weights[:, chosen].ravel()
    slope = gradient[:, chosen].ravel()
    change = _minimised(matrix, slope, l1, below, start) - start
    step = np.zeros_like(weights)
    step[:, chosen] = change.reshape(len(weights), -1)
    fall = -change @ (slope + matrix @ change / 2) - l1 @ (np.abs(start + change) - np.abs(start))
    # The fall bounds the gap only if no column outside the working set could lower it further.
    is_bound = wanted <= room and (
        len(columns) == len(slopes) or fall <= 1e-12 * objective.null_value
    )
    return step, max(float(fall), 0.0) if is_bound else np.inf


def _minimised(matrix: Array, slope: Array, l1: Array, below: Array, start: Array) -> Array:
    """Return the weights that minimise the quadratic model plus the L1 penalty.

    Coordinate descent finds the signs. Given those, the minimum is a linear solve.
    """
    from steepest.kernels.coordinates import sweep_coordinates

    w, curved = start.copy(), matrix.diagonal() > 0
    lengths = np.sqrt(np.where(curved, matrix.diagonal(), 1.0))
    best, sweeps = np.inf, int(np.clip(len(w) // 8, 5, 30))  # about the cost of one solve
    for _ in range(500):
        sweep_coordinates(matrix, slope + matrix @ (w - start), l1, below, w, sweeps)
        for _ in range(20):
            free = np.flatnonzero(((w != 0) | (below == 0)) & curved)
            slopes = (slope + matrix @ (w - start) + l1 * np.sign(w))[free] / lengths[free]
            scaled = matrix[free].take(free, axis=1)
            scaled /= lengths[free]
            scaled /= lengths[free, None]
            old = w[free] * lengths[free]
            new, arrived = _keeping_signs(scaled, slopes, old, below[free] > 0)
            w[free] = np.where(new == 0, 0.0, w[free] + (new - old) / lengths[free])
            if arrived:
                break
        gradient = slope + matrix @ (w - start)
        value = (w - start) @ (slope + gradient) / 2 + l1 @ (np.abs(w) - np.abs(start))
        held = (-gradient <= l1 * (1 + 1e-12)) & (gradient <= below * (1 + 1e-12))
        held |= (w != 0) | (below == 0)
        if (arrived and held.all()) or value >= best:
            break
        best = value
    return w


def _keeping_signs(matrix: Array, slopes: Array, w: Array, signed: Array) -> tuple[Array, bool]:
    """Go towards the minimum, and say if it was reached. A `signed` weight stops at zero.

    Holding a weight at zero takes a term of rank one from the inverse, so one factor serves for
    many. A flat direction gets a long step, which ends where some weight reaches zero.
    """
    if not len(w):
        return w, True
    for ridge in (0.0, 1e-12, 1e-8):
        if factorisation := cholesky(matrix + ridge * np.eye(len(w)) if ridge else matrix, 1e-15):
            break
    else:
        return w, True
    factor, condition = factorisation
    move = -lapack.dpotrs(factor, slopes)[0]
    taken = np.empty((0, len(w)))
    held = []
    while (crossing := np.flatnonzero(signed & (w * (w + move) < 0))).size:
        shares = -w[crossing] / move[crossing]
        j, share = crossing[shares.argmin()], shares.min()
        w, move = w + share * move, (1 - share) * move
        w[crossing[shares == share]] = 0
        held.append(j)
        if condition > 1e8 or len(held) > 100 or (shares == share).sum() > 1:
            return w, False
        column = lapack.dpotrs(factor, np.eye(1, len(w), j)[0])[0] - taken[:, j] @ taken
        taken = np.vstack([taken, column / np.sqrt(column[j])])
        move -= column * move[j] / column[j]
        move[held] = 0
    return w + move, True
