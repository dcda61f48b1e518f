"""One step for each sparse row, in which every weight has a rate of its own.

Each weight keeps the curvature of the loss that it has met, and its rate is one over that. This is
Newton's method with a diagonal Hessian, or equally a normal belief about each weight that is
brought up to date row by row. A step touches only the row's non-zeros.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.kernels import slopes  # noqa: F401 (lets kernels call a loss's methods)
from steepest.kernels.jit import helper, kernel
from steepest.kernels.simd import prefetch

CURVATURE, LARGEST = range(2)  # the columns of `met`
# The entries of `totals`: the rows' weight; their squared length, with each column measured by its
# largest value; the log of the prior variance of a score; and the squares of that log's slopes.
WEIGHT, LENGTH, LOG_VARIANCE, SQUARES = range(4)
_FIRST_VARIANCE = 4.0
_INTERCEPT_PRECISION = 0.1
_PRIOR_RATE, _PRIOR_RANGE = 0.2, 5.0
_SMALLEST = 1e-150  # whose square a float still holds
_NUDGE = 1e-4


@helper
def _implicit_step(
    loss: Any, z: float, slope: float, y: float, reach: float
) -> tuple[float, float]:
    """Solve  end = z − reach·slope(end), and return the slope and the curvature at that end.

    Unlike a step along the slope at its start, this cannot overshoot, however long the reach.
    """
    end = z
    low, high = min(z, z - reach * slope), max(z, z - reach * slope)
    while True:
        nudge = _NUDGE * (1 + abs(end))
        curvature = max(loss.slope(end + nudge, y) - slope, 0.0) / nudge
        miss = end - z + reach * slope
        change = miss / (1 + reach * curvature)
        if not abs(miss) > 0.3 or not high - low > nudge:
            return slope - curvature * change, curvature
        low, high = (low, end) if miss > 0 else (end, high)
        end = end - change if low < end - change < high else (low + high) / 2
        slope = loss.slope(end, y)


@helper
def _prior(totals: np.ndarray) -> float:
    """Return the precision of a weight that has met no row, if its column's largest value is 1."""
    length = totals[LENGTH] / totals[WEIGHT] if totals[LENGTH] else 1.0
    return float(length / _FIRST_VARIANCE * np.exp(-totals[LOG_VARIANCE]))


@helper
def _adapt_prior(totals: np.ndarray, slope: float) -> None:
    """Take a step of AdaGrad on the prior's variance, so that it needs no tuning."""
    totals[SQUARES] += slope * slope
    if totals[SQUARES]:
        moved = totals[LOG_VARIANCE] - _PRIOR_RATE * slope / np.sqrt(totals[SQUARES])
        totals[LOG_VARIANCE] = min(max(moved, -_PRIOR_RANGE), _PRIOR_RANGE)


@kernel
def learn_rows(
    loss: Any,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    weights: np.ndarray,
    met: np.ndarray,
    totals: np.ndarray,
    ridge: float,
    has_intercept: bool,
    spare: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Step through CSR rows, and write the score that each one had before its step.

    The intercept is the last of `weights`, and `ridge` is the curvature that the penalty adds.
    `spare` is working space: three arrays as long as the longest row.
    """
    rates, old, sizes = spare[0], spare[1], spare[2]
    for i in range(len(y)):
        first, count, share = starts[i], starts[i + 1] - starts[i], weight[i]
        row, x = columns[first : first + count], values[first : first + count]
        scores[i] = 0.0
        if share == 0:
            continue
        for k in range(first + count, starts[min(i + 2, len(y))]):  # the next row's
            prefetch(weights, np.intp(columns[k]))
            prefetch(met, 2 * np.intp(columns[k]))
        # The loops that reach into memory do no more, so that the arithmetic can be vectorised.
        for k in range(count):
            j = np.uintp(row[k])
            old[k], rates[k], sizes[k] = weights[j], met[j, CURVATURE], met[j, LARGEST]
        z, length = weights[-1], 0.0
        for k in range(count):
            sizes[k] = max(sizes[k], abs(x[k]), _SMALLEST)
            z += old[k] * x[k]
            length += (x[k] / sizes[k]) ** 2
        scores[i] = z
        totals[WEIGHT] += share
        totals[LENGTH] += share * length

        prior = _prior(totals)
        own_rate = has_intercept / (_INTERCEPT_PRECISION + met[-1, CURVATURE])
        reach, unsettled = own_rate, 0.0  # the second is the part of the score that the prior sets
        for k in range(count):
            rates[k] = x[k] / (prior * sizes[k] ** 2 + rates[k] + ridge)
            reach += rates[k] * x[k]
            unsettled += old[k] * rates[k] * prior * sizes[k] ** 2
        first_slope = loss.slope(z, y[i])
        slope, curvature = _implicit_step(loss, z, first_slope, y[i], share * reach)
        slope, curvature = share * slope, share * curvature
        _adapt_prior(totals, share * first_slope * unsettled)

        # A weight learns less from a row whose other weights are themselves in doubt.
        for k in range(count):
            old[k] = curvature * x[k] ** 2 / (1 + curvature * (reach - rates[k] * x[k]))
        for k in range(count):
            j = np.uintp(row[k])
            weights[j] -= rates[k] * slope
            met[j, CURVATURE] += old[k]
            met[j, LARGEST] = sizes[k]
        weights[-1] -= own_rate * slope
        met[-1, CURVATURE] += curvature / (1 + curvature * (reach - own_rate))


@kernel
def strengthen_ridge(
    weights: np.ndarray, met: np.ndarray, totals: np.ndarray, ridge: float, more: float
) -> None:
    """Move the weights to where they would be if the penalty's curvature were `more` greater."""
    prior = _prior(totals)
    for j in range(len(weights) - 1):
        if weights[j]:
            precision = prior * met[j, LARGEST] ** 2 + met[j, CURVATURE] + ridge
            weights[j] *= precision / (precision + more)
