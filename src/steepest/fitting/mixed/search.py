"""Minimises a criterion by Newton's method, with a Hessian from differences of its gradient."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.fitting.mixed.criteria import Criterion, Point

_MOST_STEPS = 200
_STEP = 1e-3  # of a difference, in standard errors
# These are falls in minus twice the log-likelihood. A fall of 1 is a move of one standard error.
_AIM, _ENOUGH = 1e-10, 1e-5
_FLAT = 1e-10  # a curvature that counts as none, where the usual one is 1


class Curvature(NamedTuple):
    hessian: Array
    slopes: Array  # of the point's `covariance`, in each parameter that was differenced
    errors: Array  # the rough standard errors of the parameters, by which it is scaled

    def among(self, kept: Array) -> Curvature:
        """Return the curvature in some of the parameters, while the others are held."""
        return self._replace(hessian=self.hessian[np.ix_(kept, kept)], errors=self.errors[kept])

    def inverse_root(self) -> Array:
        """Return a root of the parameters' covariance, less any direction that is flat."""
        values, vectors = np.linalg.eigh(self.hessian * self.errors * self.errors[:, None])
        is_curved = values > 1e-7
        return self.errors[:, None] * vectors[:, is_curved] * np.sqrt(2 / values[is_curved])


class Minimum(NamedTuple):
    point: Point
    curvature: Curvature
    fall: float  # that Newton's method still expects

    @property
    def is_reached(self) -> bool:
        return self.fall < _ENOUGH


def curvature_at(criterion: Criterion, point: Point, known: Curvature | None = None) -> Curvature:
    """Measure the Hessian where the criterion gives none. With that `known`, measure the rest."""
    size, errors = len(point.parameters), criterion.scales(point)[1]
    given = criterion.known_hessian(point)
    count = size - len(given)
    hessian = np.zeros((size, size))
    hessian[count:, count:] = given
    slopes = np.zeros((count, *point.covariance.shape))
    if known:
        hessian, slopes = known.hessian.copy(), known.slopes
    for j in range(count, size) if known else range(count):
        step = np.eye(size)[j] * errors[j] * _STEP
        above, below = criterion.at(point.parameters + step, point.expansion), point
        if criterion.is_cheap:
            below = criterion.at(point.parameters - step, point.expansion)
        length = above.parameters[j] - below.parameters[j]
        hessian[j] = hessian[:, j] = (above.gradient - below.gradient) / length
        if not known:
            slopes[j] = (above.covariance - below.covariance) / length
    return Curvature(hessian, slopes, errors)


def minimise(criterion: Criterion, point: Point, hessian: Array | None = None) -> Minimum:
    """Go downhill from the point, until a Hessian measured there shows that it is the minimum.

    Between measurements, which cost a gradient for each parameter, it is updated as in BFGS.
    """
    measured = None  # at the point, if it has been
    earlier = math.inf
    for _ in range(_MOST_STEPS):
        if hessian is None:
            measured = curvature_at(criterion, point)
            hessian = measured.hessian
        step, fall = _step(criterion, point, hessian)
        moved = _downhill(criterion, point, step, fall) if fall > _AIM else None
        if moved is None and measured:
            return Minimum(point, measured, fall)
        is_slow = fall > earlier / 2 and not measured
        hessian = _updated(hessian, point, moved) if moved and not is_slow else None
        point, measured, earlier = moved or point, None, fall
    return Minimum(point, curvature_at(criterion, point), math.inf)


def _step(criterion: Criterion, point: Point, hessian: Array) -> tuple[Array, float]:
    """Return Newton's step, turned downhill where the curvature is negative, and its fall."""
    reaches, errors = criterion.scales(point)
    values, vectors = np.linalg.eigh(hessian * errors * errors[:, None])
    slopes = point.gradient * errors @ vectors
    moves = -slopes / np.maximum(np.abs(values), _FLAT)
    # A variance of zero is always stationary, but it may be a saddle.
    moves = np.where(values < -1e-3, np.copysign(np.maximum(np.abs(moves), 0.5), moves), moves)
    fall = -float(moves @ (slopes + np.minimum(values, 0) * moves)) / 2
    step = vectors @ moves * errors
    return step / max(1.0, np.abs(step / reaches).max()), fall


def _downhill(criterion: Criterion, point: Point, step: Array, fall: float) -> Point | None:
    """Shorten the step until it gains. A gain that rounding could hide is judged by the slope."""
    for halvings in range(12):
        moved = criterion.at(point.parameters + step / 2**halvings, point.expansion)
        is_flatter = abs(moved.gradient @ step) < abs(point.gradient @ step) / 2
        if moved.value < point.value and fall > _ENOUGH:
            return moved
        if fall <= _ENOUGH:
            return moved if is_flatter and moved.value < point.value + _ENOUGH else None
    return None


def _updated(hessian: Array, before: Point, after: Point) -> Array | None:
    step, rise = after.parameters - before.parameters, after.gradient - before.gradient
    expected = hessian @ step
    if min(step @ rise, step @ expected) <= 0:
        return None
    gain = np.outer(rise, rise) / (step @ rise)
    return np.asarray(hessian + gain - np.outer(expected, expected) / (step @ expected))
