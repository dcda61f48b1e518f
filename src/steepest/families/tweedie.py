"""Tweedie regression: amounts whose variance goes as a power of their mean, exp(z)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.arguments import is_number, require
from steepest.families import gamma, poisson
from steepest.families.base import Array, Family, Formulas, Goodness, Rows
from steepest.families.log_link import WithZeros
from steepest.kernels.elementary import exp_excess, where


class HalfTweedieDeviance(NamedTuple):
    """The loss is (hᵃ − yᵃ)/a − y·(hᵇ − yᵇ)/b, with h = exp(z), a = 2 − power, b = 1 − power."""

    power: float = 1.5
    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        a = 2 - self.power
        b = 1 - self.power
        log_y = np.log(where(y > 0, y, 1.0))
        ratio = z - log_y
        positive = np.exp(a * log_y) * (exp_excess(a * ratio) / a - exp_excess(b * ratio) / b)
        return where(y > 0, positive, np.exp(a * z) / a)

    def slope(self, z: Array, y: Array) -> Array:
        return np.exp((2 - self.power) * z) - where(y > 0, y * np.exp((1 - self.power) * z), 0.0)

    def curvature(self, z: Array, y: Array) -> Array:
        a, b = 2 - self.power, 1 - self.power
        return a * np.exp(a * z) - where(y > 0, b * y * np.exp(b * z), 0.0)


class _QuasiPoisson(poisson.Poisson):
    title, estimates_dispersion = "Tweedie regression", True

    def can_be_overdispersed(self, fitted: Rows) -> bool:
        return False

    def why_no_scale(self, fitted: Rows) -> None:
        return None

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        return super().cumulative(y / dispersion, mean / dispersion, np.ones_like(dispersion))

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        return Goodness(super().goodness(loss, null_loss, count, rows).r2)


class Tweedie(WithZeros):
    """Tweedie regression, for amounts with many zeros, such as claims: the prediction is exp(z).

    `power` is from 1, which is quasi-Poisson, to 2, which is gamma regression.
    """

    title = "Tweedie regression"
    loss: HalfTweedieDeviance = HalfTweedieDeviance()
    formulas = Formulas("h = eᶻ", "half the Tweedie deviance", outer="(h − y)/h^power", inner="h")
    accepted = "zero or more"
    shape_name, estimates_dispersion = "power", True
    takes_precision = True

    def with_shape(self, shape: float) -> Family:
        require(is_number(shape, 1, 2), "power", shape, "from 1 to 2")
        if shape in (1, 2):
            return _QuasiPoisson() if shape == 1 else gamma.FAMILY
        other = Tweedie()
        other.loss = HalfTweedieDeviance(float(shape))
        return other

    def information(self, scores: Array, y: Array) -> Array:
        return np.exp((2 - self.loss.power) * scores)

    def at_limit(self, separated: Array, y: Array) -> Array:
        return super().at_limit(separated, y) / (2 - self.loss.power)

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        """Return the chance of an observation that is at most y.

        The chance of zero is exact. The rest is the gamma with the right mean and variance.
        """
        power = self.loss.power
        positive = -np.expm1(-(mean ** (2 - power)) / (dispersion * (2 - power)))
        size = mean / positive
        variance = (dispersion * mean**power + mean**2) / positive - size**2
        return 1 - positive * special.gammaincc(size**2 / variance, y * size / variance)

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        """Return R² alone, since the likelihood has no closed form."""
        return Goodness(super().goodness(loss, null_loss, count, rows).r2)


FAMILY = Tweedie()
