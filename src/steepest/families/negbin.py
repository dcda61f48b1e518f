"""Negative binomial regression: counts whose variance is h + h²/θ, as in R's `glm.nb`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.families.base import Array, Family, Formulas, Rows
from steepest.families.divergence import divergence_near_zero
from steepest.families.log_link import WithZeros
from steepest.kernels.elementary import sigmoid, where

_LEAST, _MOST = 1e-6, 1e7  # θ. At the largest, the model is Poisson's to seven digits


class HalfNegativeBinomialDeviance(NamedTuple):
    """The loss is y·log(y/h) − (y + θ)·log((y + θ)/(h + θ)), with h = exp(z)."""

    theta: float = 1.0
    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        ratio = z - np.log(where(y > 0, y, 1.0))
        theta = self.theta
        excess = where(y > 0, y * np.expm1(ratio), np.exp(z)) / (y + theta)
        share = y / (y + theta)
        return (y + theta) * divergence_near_zero(share, ratio, np.log1p(excess) - share * ratio)

    def slope(self, z: Array, y: Array) -> Array:
        odds = z - np.log(self.theta)
        return self.theta * sigmoid(odds) - y * sigmoid(-odds)

    def curvature(self, z: Array, y: Array) -> Array:
        odds = z - np.log(self.theta)
        return (y + self.theta) * sigmoid(odds) * sigmoid(-odds)


class NegativeBinomial(WithZeros):
    """Negative binomial regression, for counts that vary more than Poisson's.

    The prediction is exp(z). The shape `theta_` is estimated by maximum likelihood.
    """

    title = "Negative binomial regression"
    loss: HalfNegativeBinomialDeviance = HalfNegativeBinomialDeviance()
    formulas = Formulas(
        "h = eᶻ",
        "y·log(y/h) − (y + θ)·log((y + θ)/(h + θ))",
        outer="θ·(h − y)/(h·(h + θ))",
        inner="h",
    )
    accepted = "a count, which cannot be negative"
    shape_name, estimates_shape, extra_parameters = "theta", True, 1
    fewest_rows_for_shape = 100
    is_discrete = True

    def with_shape(self, shape: float) -> Family:
        other = NegativeBinomial()
        other.loss = HalfNegativeBinomialDeviance(float(shape))
        return other

    def best_shape(self, fitted: Rows) -> float:
        from scipy.optimize import brentq

        def slope(log_theta: float) -> float:
            theta = math.exp(log_theta)
            return theta * theta * fitted.average(lambda z, y: _slope_in_theta(theta, np.exp(z), y))

        if slope(math.log(_MOST)) >= 0 or slope(math.log(_LEAST)) <= 0:
            return _MOST if slope(math.log(_MOST)) >= 0 else _LEAST
        return math.exp(brentq(slope, math.log(_LEAST), math.log(_MOST), xtol=1e-12))

    def information(self, scores: Array, y: Array) -> Array:
        return self.loss.curvature(scores, np.exp(scores))

    def saturated_log_likelihood(self, y: Array) -> Array:
        theta = self.loss.theta
        ways = -special.betaln(theta, y + 1) - np.log(y + theta)
        return ways - theta * np.log1p(y / theta) + special.xlogy(y, y / (y + theta))

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        return special.betainc(
            self.loss.theta, np.floor(y) + 1, self.loss.theta / (self.loss.theta + mean)
        )


def _slope_in_theta(theta: float, mean: Array, y: Array) -> Array:
    """Return the log-likelihood's slope in θ, written so that terms of order 1/θ cancel exactly."""
    if theta < 1e3:
        rest = special.digamma(y + theta) - special.digamma(theta) - np.log1p(y / theta)
    else:  # from the series of the digamma function
        rest = y / (2 * theta * (theta + y)) + (theta**-2 - (theta + y) ** -2) / 12
    excess = (y - mean) / (mean + theta)
    return np.asarray(rest + np.log1p(excess) - excess)


FAMILY = NegativeBinomial()
