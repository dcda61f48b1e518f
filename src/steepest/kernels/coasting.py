"""Steps in which every weight moves, as with momentum or an L1 penalty, at the cost of the rows.

A weight that no row touches just coasts, by a rule with a closed form. So it is left alone, and
caught up when a row next needs it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.kernels.compiling import helper, kernel
from steepest.kernels.rows import Array, blank
from steepest.kernels.stepping import Batch, Pace, Walker, batch_for, find_slopes, shrink


@helper
def _coast(
    w: float, v: float, steps: int, momentum: float, l1: float, l2: float
) -> tuple[float, float]:
    """Repeat  v ← momentum·v − l2·w;  w ← shrink(w + v, l1)."""
    if l1 == 0:  # linear, so square the step's matrix
        a, b, c, d = 1 - l2, momentum, -l2, momentum
        while steps:
            if steps & 1:
                w, v = a * w + b * v, c * w + d * v
            a, b, c, d = a * a + b * c, b * (a + d), c * (a + d), d * d + b * c
            steps >>= 1
        return w, v
    if momentum == 0 and l2 < 1:  # a geometric series, until the weight reaches zero
        lost = -np.expm1(steps * np.log1p(-l2))
        return shrink(w * (1 - lost), l1 * (lost / l2 if l2 > 0 else steps)), 0.0
    while steps and (w != 0 or abs(v) > l1):
        v = momentum * v - l2 * w
        w = shrink(w + v, l1)
        steps -= 1
    return w, v * momentum**steps


@helper
def _catch_up(j: int, now: int, pace: Pace, walker: Walker, updated: Array) -> None:
    w, v = walker.weights, walker.velocity
    if updated[j] < now:
        for k in range(len(w)):
            if w[k, j] != 0 or v[k, j] != 0:
                w[k, j], v[k, j] = _coast(
                    w[k, j], v[k, j], now - updated[j], pace.momentum, pace.l1[j], pace.l2[j]
                )
        updated[j] = now


@kernel
def _walk(
    loss: Any, data: Any, pace: Pace, walker: Walker, batch: Batch, push: Array, updated: Array
) -> None:
    rows, order, w, v = data[0], data[3], walker.weights, walker.velocity
    for now, first in enumerate(range(0, len(order), pace.batch_size)):
        count = min(pace.batch_size, len(order) - first)
        chosen = order[first : first + count]
        for i in chosen:
            for place in range(rows.touched(i)):
                _catch_up(rows.column(i, place), now, pace, walker, updated)
        find_slopes(loss, data, first, count, w, 1.0, batch)
        size = -pace.rate / (count * pace.mean_weight)
        for k in range(len(w)):
            v[k, -1] *= pace.momentum
            for place in range(count):
                walker.counts[1] += batch.scores[k, place] != 0
                rows.move(chosen[place], size * batch.scores[k, place], push[k])
                v[k, -1] += size * pace.bias_gain * batch.scores[k, place]
            w[k, -1] += v[k, -1]
        for i in chosen:
            for place in range(rows.touched(i)):
                j = rows.column(i, place)
                if updated[j] == now:
                    updated[j] = now + 1
                    for k in range(len(w)):
                        v[k, j] = pace.momentum * v[k, j] + push[k, j] - pace.l2[j] * w[k, j]
                        w[k, j], push[k, j] = shrink(w[k, j] + v[k, j], pace.l1[j]), 0.0
        if (now + 1) % pace.sweep == 0 or first + count == len(order):
            for j in range(len(updated)):
                _catch_up(j, now + 1, pace, walker, updated)
            for k in range(len(w)):
                for j in range(w.shape[1]):
                    walker.summed[k, j] += w[k, j]
            walker.counts[0] += 1


def walk(loss: Any, data: tuple[Any, ...], pace: Pace, walker: Walker) -> None:
    """Step with momentum and each column's own penalties, exactly."""
    batch = batch_for(walker, min(pace.batch_size, len(data[3])))
    updated = np.zeros(len(pace.l1), np.intp)
    _walk(loss, data, pace, walker, batch, blank(*walker.weights.shape), updated)
