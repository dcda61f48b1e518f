"""How a penalised curve goes on past its rows, and how far the truth may stray from that.

The knots here are those of the usual range, and the heights have a row for each of them.
"""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array

# A slope from a shorter stretch follows the last wiggle, and one from a longer misses a turn.
_STRETCHES = 3
_POINTS = 50  # in each stretch


def _in_ranges(values: Array, knots: Array) -> Array:
    return np.asarray((values - knots[0]) / (knots[-1] - knots[0]))


def _slopes(knots: Array, heights: Array, stretches: int = _STRETCHES) -> Array:
    """Return the least-squares slope of each stretch of the range, as a rise over a whole range."""
    offsets = np.linspace(0, 1 / stretches, _POINTS)
    points = np.arange(stretches)[:, None] / stretches + offsets
    places, centred = _in_ranges(knots, knots), offsets - offsets.mean()
    by_knot = np.array([np.interp(points, places, unit) @ centred for unit in np.eye(len(knots))])
    return np.asarray(by_knot.T @ heights / (centred @ centred))


def continued(knots: Array, heights: Array, ends: Array, is_long: Array) -> Array:
    """Return the heights at two `ends`, one below the knots and one above them.

    Each end goes on at the slope of its stretch. A tail that `is_long` has too few rows for a slope
    of its own, and takes that of the whole range.
    """
    own, whole = _slopes(knots, heights)[[0, -1]], _slopes(knots, heights, 1)
    past = _in_ranges(ends, knots) - [0, 1]
    return np.asarray(heights[[0, -1]] + past[:, None] * np.where(is_long[:, None], whole, own))


def straying(knots: Array, heights: Array, values: Array) -> Array:
    """Return the variance of the truth about `continued`, for a column of heights for each value.

    Past its rows, a curve is taken to wander and to change its slope as much as it did among them.
    """
    places = _in_ranges(values, knots)
    past = np.abs(places - np.clip(places, 0, 1))
    steady = np.outer(np.diff(_in_ranges(knots, knots)), heights[-1] - heights[0])
    wandering = ((np.diff(heights, axis=0) - steady) ** 2).sum(axis=0)
    turning = (np.diff(_slopes(knots, heights), axis=0) ** 2).mean(axis=0)
    return np.asarray(past * wandering + past**2 * turning)
