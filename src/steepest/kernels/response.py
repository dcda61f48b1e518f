"""Turns a batch's scores into slopes, in place, for any loss."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.extending import overload

from steepest.kernels import elementary, losses  # noqa: F401 (it compiles what losses call)
from steepest.kernels.compiling import INLINED, expose, helper
from steepest.kernels.losses import decay

SPARE_ROWS = 2
Sums = tuple[float, float]

expose(*losses.SCALAR_LOSSES)
helper(losses.sigmoid)


def respond(loss: Any, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sums:
    """Replace scores[k, i] by weight[i] · slope. Return the weighted loss and mistakes.

    `scores` has a row for each score of the model, and then SPARE_ROWS to work in.
    """
    raise TypeError("respond() can only be called from a kernel")


@overload(respond, jit_options=INLINED, strict=False)
def _choose(loss: Any, scores: Any, y: Any, weight: Any) -> Any:
    return _softmax if loss.instance_class is losses.Softmax else _scalar


def _scalar(loss: Any, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sums:
    value, mistakes = 0.0, 0.0
    for i in range(len(y)):
        z, label, share = scores[0, i], y[i], weight[i]
        value += share * loss.value(z, label) + 0 * z  # so that an infinite score spoils the sum
        mistakes += share * ((z >= 0) != (label > 0))
        scores[0, i] = share * loss.slope(z, label)
    return value, mistakes


def _softmax(loss: Any, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sums:
    classes, count = len(scores) - SPARE_ROWS, len(y)
    own, others = scores[classes], scores[classes + 1]
    # Scores are measured from the best wrong class, so that a near-certain row keeps its digits.
    for i in range(count):
        label = int(y[i])
        own[i], scores[label, i], others[i] = scores[label, i], -np.inf, -np.inf
    for k in range(classes):
        for i in range(count):
            others[i] = scores[k, i] if scores[k, i] > others[i] else others[i]
    for k in range(classes):
        for i in range(count):
            scores[k, i] = decay(scores[k, i] - others[i])
    for i in range(count):
        own[i] -= others[i]
        others[i] = 0.0
    for k in range(classes):
        for i in range(count):
            others[i] += scores[k, i]
    value, mistakes = 0.0, 0.0
    for i in range(count):
        mistakes += weight[i] * (own[i] <= 0)
        scores[int(y[i]), i] = -others[i]
        own[i] -= math.log(others[i])  # the log-odds of the true class against all the others
    for i in range(count):
        margin = own[i]
        value += weight[i] * ((0.0 if margin > 0 else -margin) + losses.log_one_plus(decay(margin)))
        value += 0 * margin
        others[i] = weight[i] * losses.sigmoid(-margin) / others[i]
    for k in range(classes):
        for i in range(count):
            scores[k, i] *= others[i]
    return value, mistakes
