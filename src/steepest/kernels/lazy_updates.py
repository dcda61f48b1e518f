"""Stochastic steps with momentum or an L1 penalty, whose cost is only that of the rows' values.

Such a step changes every weight, even those that the batch does not touch. But an untouched
weight follows a simple rule, so its updates are put off, and then made all at once when a row
next needs it.
"""

from __future__ import annotations

import numpy as np

from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import Array, aligned_zeros
from steepest.kernels.steps import (
    Batch,
    EpochRows,
    StepSettings,
    StepState,
    batch_for,
    find_slopes,
    shrink,
)


@helper
def _skip_steps(
    w: float, v: float, steps: int, momentum: float, l1: float, l2: float
) -> tuple[float, float]:
    """Make `steps` updates with no gradient:  v ← momentum·v − l2·w;  w ← shrink(w + v, l1)."""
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
def _catch_up(j: int, now: int, settings: StepSettings, state: StepState, updated: Array) -> None:
    w, v = state.weights, state.velocity
    if updated[j] < now:
        for k in range(len(w)):
            if w[k, j] != 0 or v[k, j] != 0:
                w[k, j], v[k, j] = _skip_steps(
                    w[k, j],
                    v[k, j],
                    now - updated[j],
                    settings.momentum,
                    settings.l1[j],
                    settings.l2[j],
                )
        updated[j] = now


@kernel
def _step_by_batch(
    loss: object,
    data: EpochRows,
    settings: StepSettings,
    state: StepState,
    batch: Batch,
    push: Array,
    updated: Array,
) -> None:
    rows, order, w, v = data.rows, data.order, state.weights, state.velocity
    for now, first in enumerate(range(0, len(order), settings.batch_size)):
        count = min(settings.batch_size, len(order) - first)
        chosen = order[first : first + count]
        for i in chosen:
            for place in range(rows.touched(i)):
                _catch_up(rows.column(i, place), now, settings, state, updated)
        find_slopes(loss, data, first, count, w, 1.0, batch)
        size = -settings.rate / (count * settings.mean_weight)
        for k in range(len(w)):
            v[k, -1] *= settings.momentum
            for place in range(count):
                state.counts[1] += batch.scores[k, place] != 0
                rows.move(chosen[place], size * batch.scores[k, place], push[k])
                v[k, -1] += size * settings.bias_gain * batch.scores[k, place]
            w[k, -1] += v[k, -1]
        for i in chosen:
            for place in range(rows.touched(i)):
                j = rows.column(i, place)
                if updated[j] == now:
                    updated[j] = now + 1
                    for k in range(len(w)):
                        v[k, j] = (
                            settings.momentum * v[k, j] + push[k, j] - settings.l2[j] * w[k, j]
                        )
                        w[k, j], push[k, j] = shrink(w[k, j] + v[k, j], settings.l1[j]), 0.0
        if (now + 1) % settings.sweep == 0 or first + count == len(order):
            for j in range(len(updated)):
                _catch_up(j, now + 1, settings, state, updated)
            for k in range(len(w)):
                for j in range(w.shape[1]):
                    state.summed[k, j] += w[k, j]
            state.counts[0] += 1


def run_steps(loss: object, data: EpochRows, settings: StepSettings, state: StepState) -> None:
    """Step with momentum and each column's own penalties, exactly."""
    batch = batch_for(state, min(settings.batch_size, len(data.order)))
    updated = np.zeros(len(settings.l1), np.intp)
    _step_by_batch(loss, data, settings, state, batch, aligned_zeros(*state.weights.shape), updated)
