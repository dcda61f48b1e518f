"""What the families whose prediction is exp(z) share."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from scipy import special

from steepest.families.base import Array
from steepest.families.regression import Regression


class LogLink(Regression):
    link_name = "log"
    takes_exposure = True
    ratio: str | None = "rate"
    is_discrete = False

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def activation(self, z: Array) -> Array:
        return np.exp(z)

    def activation_slope(self, z: Array) -> Array:
        return np.exp(z)

    @abstractmethod
    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        """Return the chance of an observation that is at most y."""

    def quantiles(
        self, chance: float, z: Array, error: Array, dispersion: Array, freedom: float
    ) -> Array:
        """Find quantiles by bisection, on the distribution averaged over the score's error."""
        nodes, weights = special.roots_hermitenorm(9)
        means = np.exp(z[:, None] + error[:, None] * nodes)

        def is_reached(y: Array) -> Array:
            chances = self.cumulative(y[:, None], means, dispersion[:, None])
            return np.asarray(chances @ weights >= chance * weights.sum())

        low, high = z - 40, z + 20 + np.minimum(3 * error, 100)
        for _ in range(36):
            middle = (low + high) / 2
            reached = is_reached(np.exp(middle))
            low = np.where(reached, low, middle)
            high = np.where(reached, middle, high)
        quantiles = np.where(is_reached(np.zeros(len(z))), 0.0, np.exp(high))
        return np.round(quantiles) if self.is_discrete else quantiles


class WithZeros(LogLink):
    """A target of zero is allowed, and is fitted ever better as the score falls."""

    can_separate = True

    def accepts(self, y: Array) -> Array:
        return y >= 0

    def escape_signs(self, y: Array) -> Array:
        return np.where(y == 0, -1.0, 0.0)

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        return (
            f"Some rows whose counts are all zero are separated from the rest by {columns}, so "
            "there is no finite optimum. The model predicts almost zero for them, but the size of "
            "the coefficients that do so means nothing."
        )
