"""Poisson regression: counts whose mean is exp(z)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.families.base import Array, Formulas, Rows
from steepest.families.log_link import WithZeros
from steepest.kernels.elementary import exp, exp_excess, log, where


class HalfPoissonDeviance(NamedTuple):
    """The loss is h − y + y·log(y/h), with h = exp(z)."""

    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        # It is written with log(h/y), so that the large terms of a large count do not cancel.
        ratio = z - log(where(y > 0, y, 1.0))
        return where(y > 0, y * exp_excess(ratio), exp(z))

    def slope(self, z: Array, y: Array) -> Array:
        return exp(z) - y

    def curvature(self, z: Array, y: Array) -> Array:
        return np.exp(z)


class Poisson(WithZeros):
    """Poisson regression, for counts: the prediction is exp(z)."""

    title = "Poisson regression"
    loss = HalfPoissonDeviance()
    formulas = Formulas("h = eᶻ", "h − y + y·log(y/h)", outer="1 − y/h", inner="h")
    accepted = "a count or a rate, which cannot be negative"
    is_discrete = models_counts = True

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        return special.gammaincc(np.floor(y) + 1, mean)

    def can_be_overdispersed(self, fitted: Rows) -> bool:
        return True

    def count_variance(self, z: Array) -> Array:
        return np.exp(z)

    def why_no_scale(self, fitted: Rows) -> str | None:
        if fitted.sum_with_weights(lambda y, weight: (y % 1 != 0) & (weight == 1)):
            return "the target is not whole numbers, so it need not vary as counts do"
        # Rare counts that happen never to pass 1 vary just as they should.
        is_binary = not fitted.sum_with_weights(lambda y, _: (y != 0) & (y != 1))
        if is_binary and fitted.targets.mean > 0.05:
            return "the target is 0 or 1, which varies less than a count does"
        return None

    def saturated_log_likelihood(self, y: Array) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)


FAMILY = Poisson()
