"""Huber's regression, as in R's `MASS::rlm`: least squares that outliers sway little."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from steepest.families.base import Array, Family, Formulas, Goodness, Rows
from steepest.families.identity_link import IdentityLink
from steepest.families.regression import Regression
from steepest.kernels.elementary import where

_THRESHOLD = 1.345  # scales. It loses 5% of the efficiency of least squares when errors are normal
_NORMAL_MEDIAN = 0.6745  # of the size of a standard normal variable


class HuberLoss(NamedTuple):
    """The loss is squared error up to the threshold, and straight beyond it."""

    threshold: float = 1e150  # so the first fit is least squares
    bound: float = 1.0

    def value(self, z: Array, y: Array) -> Array:
        size = np.abs(z - y)
        inside = where(size < self.threshold, size, self.threshold)
        return inside * (size - inside / 2)

    def slope(self, z: Array, y: Array) -> Array:
        return where(np.abs(z - y) < self.threshold, z - y, np.sign(z - y) * self.threshold)

    def curvature(self, z: Array, y: Array) -> Array:
        # It is truly zero outside. A little keeps Newton's step finite for a level with no row
        # inside.
        size = np.maximum(np.abs(z - y), self.threshold)
        return np.where(size > self.threshold, 1e-3 * self.threshold / size, 1.0)


class Huber(IdentityLink, Regression):
    """Huber's robust regression. A residual past 1.345 times `scale_` counts by its size alone."""

    title = "Huber regression"
    loss: HuberLoss = HuberLoss()
    formulas = Formulas(
        "h = z",
        "(h − y)²/2, straight past a threshold",
        outer="h − y, cut off at the threshold",
        inner="1",
    )
    error_name, main_metric = "mean absolute error", "mae"
    shape_name, estimates_shape, estimates_dispersion = "scale", True, True
    has_one_information = has_likelihood = False

    def with_shape(self, shape: float) -> Family:
        other = Huber()
        other.loss = HuberLoss(_THRESHOLD * shape)
        return other

    def best_shape(self, fitted: Rows) -> float:
        """Return the residuals' scale. It stays above zero even if most rows are fitted exactly."""
        least = 1e-9 * (fitted.targets.variance**0.5 or abs(fitted.targets.mean))
        return max(fitted.median(lambda z, y: np.abs(y - z)) / _NORMAL_MEDIAN, least) or 1.0

    def why_no_result(self, fitted: Rows) -> str | None:
        """Say so if the scale has collapsed, as it does when most rows are fitted exactly."""
        spread = fitted.average(lambda z, y: np.abs(y - z))
        if self.loss.threshold > 1e-6 * spread:
            return None
        return (
            "Huber's scale is zero, because over half of the rows are fitted exactly, so every "
            "other row counts as an outlier."
        )

    def move_sizes(self, moves: Array, curvatures: Array) -> Array:
        return np.abs(moves[:, 0]) / self.loss.threshold

    def errors(self, scores: Array, y: Array) -> Array:
        return np.abs(scores[:, 0] - y)

    def _misses(self, scores: Array, y: Array) -> list[Array]:
        return [scores[:, 0] - y]

    def information(self, scores: Array, y: Array) -> Array:
        return np.ones_like(scores)

    def _is_inside(self, scores: Array, y: Array) -> Array:
        return np.where(self.loss.threshold >= np.abs(scores.T - y).T, 1.0, 0.0)

    def for_errors(self, is_sandwich: bool) -> Family:
        other = copy.copy(self)
        other.curvatures = self._is_inside if is_sandwich else self.information  # type: ignore[method-assign]
        return other

    def dispersion(self, fitted: Rows, count: float, freedom: float) -> float:
        """Return the dispersion, with Huber's correction for a small sample."""
        inside = fitted.average(self._is_inside)
        size = count - freedom
        correction = 1 + size * (1 - inside) / inside / (count - 1)
        return super().dispersion(fitted, count, freedom) * (correction / inside) ** 2

    def quantiles(
        self, chance: float, z: Array, error: Array, dispersion: Array, freedom: float
    ) -> Array:
        """Return the quantiles of a new observation that is no outlier."""
        return super().quantiles(
            chance, z, np.hypot(error, self.loss.threshold / _THRESHOLD), dispersion, freedom
        )

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        return Goodness()


FAMILY = Huber()
