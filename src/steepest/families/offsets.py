"""Finds the best constant to add to the rows' offsets, from which a fit then starts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.errors import InputError
from steepest.families.base import Array, Family, Rows


def beside_offset(
    function: Callable[[Array, Array], Array], intercept: float, offset: Array, y: Array
) -> Array:
    return function(intercept + offset, y)


def best_intercept(family: Family, rows: Rows, intercept: float) -> float:
    """Move the intercept that is best without offsets to where it is best with them.

    It starts where the mean prediction is about right, and finishes by Newton's method.
    """
    if family.predicts_probability and family.takes_any_score:
        intercept -= rows.average(lambda offset, _: offset)  # a probability would round to 0 or 1
    else:
        mean = rows.average(lambda offset, _: family.activation(offset))
        intercept -= float(family.link(np.asarray(mean)))
    for _ in range(50):
        slope, curvature = (
            rows.average(partial(beside_offset, derivative, intercept))
            for derivative in (family.loss.slope, family.loss.curvature)
        )
        if not np.isfinite([intercept, slope, curvature]).all() or curvature <= 0:
            raise InputError(
                "The offset is too far from zero to predict from. It is added to the score, "
                "so for an exposure, give its logarithm."
            )
        step = float(np.clip(slope / curvature, -1, 1))
        if abs(step) < 1e-12:
            break
        intercept -= step
    return intercept
