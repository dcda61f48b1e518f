"""Coordinate descent on a quadratic with an L1 penalty, which is `below` for a negative weight."""

from __future__ import annotations

from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import Array


@helper
def _best(weight: float, slope: float, curvature: float, l1: float, below: float) -> float:
    pull = weight * curvature - slope
    return (max(pull - l1, 0.0) + min(pull + below, 0.0)) / curvature


@kernel
def sweep_coordinates(
    hessian: Array, gradient: Array, l1: Array, below: Array, w: Array, sweeps: int
) -> None:
    """Minimise over each weight in turn, keeping `gradient` equal to the quadratic's at `w`."""
    for _ in range(sweeps):
        for j in range(len(w)):
            if hessian[j, j] > 0:
                best = _best(w[j], gradient[j], hessian[j, j], l1[j], below[j])
                change, w[j] = best - w[j], best
                if change != 0:
                    for other in range(len(w)):
                        gradient[other] += change * hessian[j, other]


@kernel
def sweep_columns(
    columns: Array,
    curvatures: Array,
    slopes: Array,
    penalties: Array,
    w: Array,
    diagonal: Array,
    enough: float,
) -> None:
    """Minimise over each weight in turn, from the rows' curvatures and slopes, as in glmnet.

    Unlike `sweep_coordinates`, this needs no Hessian.

    `penalties` has the rows l1, below and l2. A sweep of every column is followed by sweeps of the
    non-zero weights, until no step lowers the quadratic by `enough`. `diagonal` starts below zero.
    """
    rows, is_full = len(slopes), True
    for _ in range(10_000):
        largest = 0.0
        for j in range(len(w)):
            if not is_full and w[j] == 0:
                continue
            slope = penalties[2, j] * w[j]
            for i in range(rows):
                slope += columns[j, i] * slopes[i]
            if w[j] == 0 and -penalties[0, j] <= slope <= penalties[1, j]:
                continue
            if diagonal[j] < 0:
                total = penalties[2, j]
                for i in range(rows):
                    total += columns[j, i] * columns[j, i] * curvatures[i]
                diagonal[j] = total
            if diagonal[j] > 0:
                best = _best(w[j], slope, diagonal[j], penalties[0, j], penalties[1, j])
                change, w[j] = best - w[j], best
                largest = max(largest, diagonal[j] * change * change)
                for i in range(rows):
                    slopes[i] += change * columns[j, i] * curvatures[i]
        if is_full and largest < enough:
            return
        is_full = largest < enough
