"""One step for each sparse row, in which every weight has a rate of its own.

Each weight keeps the curvature of the loss that it has met, and its rate is one over that. This is
Newton's method with a diagonal Hessian, or equally a normal belief about each weight that is
brought up to date row by row. A step touches only the row's non-zeros.

With several classes, each score takes its step in turn. While the others hold still, its loss is
that of two classes: its own, and all the rest.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from steepest.kernels import slopes  # noqa: F401 (lets kernels call a loss's methods)
from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import CsrRows, sparse_dot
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


class Belief(NamedTuple):
    """Each array has an entry for each score, and a step changes it in place."""

    weights: np.ndarray  # with the intercept last
    met: np.ndarray
    totals: np.ndarray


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


@helper
def _step(
    loss: Any,
    row: np.ndarray,
    x: np.ndarray,
    y: float,
    share: float,
    offset: float,
    belief: Belief,
    k: int,
    ridge: float,
    has_intercept: bool,
    spare: np.ndarray,
) -> tuple[float, float]:
    """Learn one row for score `k`. Return that score before the step and after it."""
    weights, met, totals = belief.weights[k], belief.met[k], belief.totals[k]
    rates, old, sizes, count = spare[0], spare[1], spare[2], len(row)
    # The loops that reach into memory do no more, so that the arithmetic can be vectorised.
    for at in range(count):
        j = np.uintp(row[at])
        old[at], rates[at], sizes[at] = weights[j], met[j, CURVATURE], met[j, LARGEST]
    z, length = weights[-1], 0.0
    for at in range(count):
        sizes[at] = max(sizes[at], abs(x[at]), _SMALLEST)
        z += old[at] * x[at]
        length += (x[at] / sizes[at]) ** 2
    totals[WEIGHT] += share
    totals[LENGTH] += share * length

    prior = _prior(totals)
    own_rate = has_intercept / (_INTERCEPT_PRECISION + met[-1, CURVATURE])
    reach, unsettled = own_rate, 0.0  # the second is the part of the score that the prior sets
    for at in range(count):
        rates[at] = x[at] / (prior * sizes[at] ** 2 + rates[at] + ridge)
        reach += rates[at] * x[at]
        unsettled += old[at] * rates[at] * prior * sizes[at] ** 2
    first_slope = loss.slope(z + offset, y)
    slope, curvature = _implicit_step(loss, z + offset, first_slope, y, share * reach)
    slope, curvature = share * slope, share * curvature
    _adapt_prior(totals, share * first_slope * unsettled)

    # A weight learns less from a row whose other weights are themselves in doubt.
    for at in range(count):
        old[at] = curvature * x[at] ** 2 / (1 + curvature * (reach - rates[at] * x[at]))
    for at in range(count):
        j = np.uintp(row[at])
        weights[j] -= rates[at] * slope
        met[j, CURVATURE] += old[at]
        met[j, LARGEST] = sizes[at]
    weights[-1] -= own_rate * slope
    met[-1, CURVATURE] += curvature / (1 + curvature * (reach - own_rate))
    return z, z - reach * slope


@helper
def _score_of_the_rest(scores: np.ndarray, own: int) -> float:
    """Return the log of the summed odds of every class but one."""
    largest, odds = -np.inf, 0.0
    for k in range(len(scores)):
        largest = largest if k == own else max(largest, scores[k])
    for k in range(len(scores)):
        odds += 0.0 if k == own else np.exp(scores[k] - largest)
    return float(largest + np.log(odds))


@kernel
def learn_rows(
    loss: Any,
    rows: CsrRows,
    y: np.ndarray,
    weight: np.ndarray,
    belief: Belief,
    ridge: float,
    has_intercept: bool,
    spare: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Step through the rows, and add to `scores` those that each had before its step.

    They come holding any offsets. `ridge` is the curvature that the penalty adds. `spare` is
    working space: four arrays, as long as the longest row and as the number of scores.
    """
    values, columns, starts = rows
    count, latest = len(belief.weights), spare[3, : len(belief.weights)]
    for i in range(len(y)):
        if weight[i] == 0:
            continue
        row, x = columns[starts[i] : starts[i + 1]], values[starts[i] : starts[i + 1]]
        for k in range(count):
            for at in range(starts[i + 1], starts[min(i + 2, len(y))]):  # the next row's
                prefetch(belief.weights[k], np.intp(columns[at]))
                prefetch(belief.met[k], 2 * np.intp(columns[at]))
        for k in range(count if count > 1 else 0):
            latest[k] = sparse_dot(rows, i, belief.weights[k]) + belief.weights[k, -1]
        for k in range(count):
            target, offset = y[i], scores[i, k]
            if count > 1:
                target, offset = 1.0 * (y[i] == k), -_score_of_the_rest(latest, k)
            before, latest[k] = _step(
                loss, row, x, target, weight[i], offset, belief, k, ridge, has_intercept, spare
            )
            scores[i, k] += before


@helper
def _precision(met: np.ndarray, j: int, prior: float, ridge: float) -> float:
    return float(prior * met[j, LARGEST] ** 2 + met[j, CURVATURE] + ridge)


@kernel
def strengthen_ridge(belief: Belief, ridge: float, more: float) -> None:
    """Move the weights to where they would be if the penalty's curvature were `more` greater."""
    for k in range(len(belief.weights)):
        weights, prior = belief.weights[k], _prior(belief.totals[k])
        for j in range(len(weights) - 1):
            if weights[j]:
                precision = _precision(belief.met[k], j, prior, ridge)
                weights[j] *= precision / (precision + more)


@kernel
def apply_lasso(belief: Belief, ridge: float, lasso: float, held: np.ndarray) -> None:
    """Move the weights to where they would be under all of the L1 penalty so far.

    `held` is the part of the rows' pull on each weight that the penalty already holds back. So a
    weight stays at zero until the rows together outweigh the penalty, as in FTRL.
    """
    for k in range(len(belief.weights)):
        weights, prior = belief.weights[k], _prior(belief.totals[k])
        for j in range(len(weights) - 1):
            if weights[j]:
                precision = _precision(belief.met[k], j, prior, ridge)
                pull = weights[j] * precision + held[k, j]
                held[k, j] = min(max(pull, -lasso), lasso)
                weights[j] = (pull - held[k, j]) / precision
