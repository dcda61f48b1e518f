"""Turns the scores of a batch of rows into slopes, in place, for any family's loss."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import overload, overload_method

from steepest.kernels import exponentials  # noqa: F401 (registers functions that losses call)
from steepest.kernels.jit import INLINED, NAMED_TUPLE, register_elementary

SPARE_ROWS = 2  # of `scores`, as working space for a loss with several scores a row
Sums = tuple[float, float]


def to_slopes(loss: Any, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sums:
    """Replace scores[k, i] by weight[i] · slope. Return the weighted loss and mistakes.

    A loss with one score a row needs only `value` and `slope`. One with several, like softmax,
    has a `to_slopes` method of its own.
    """
    raise TypeError("to_slopes() can only be called from a kernel")


@overload(to_slopes, jit_options=INLINED, strict=False)
def _to_slopes(loss: Any, scores: Any, y: Any, weight: Any) -> Any:
    register_elementary()
    return getattr(loss.instance_class, "to_slopes", _row_by_row)


def _row_by_row(loss: Any, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Sums:
    value, mistakes = 0.0, 0.0
    for i in range(len(y)):
        z, label, share = scores[0, i], y[i], weight[i]
        if share == 0:  # an absent row must not spoil the sums, even if its loss overflows
            z = 0.0 * z
        value += share * loss.value(z, label) + 0 * z  # an infinite score makes the sum NaN
        mistakes += share * ((z >= 0) != (label > 0))
        scores[0, i] = share * loss.slope(z, label)
    return value, mistakes


@overload_method(NAMED_TUPLE, "value", jit_options=INLINED, strict=False)
def _value(self: Any, z: Any, y: Any) -> Any:
    register_elementary()
    return self.instance_class.value


@overload_method(NAMED_TUPLE, "slope", jit_options=INLINED, strict=False)
def _slope(self: Any, z: Any, y: Any) -> Any:
    register_elementary()
    return self.instance_class.slope
