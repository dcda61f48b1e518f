"""Poisson regression: counts whose mean is exp(z)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.families.base import Array, Formulas
from steepest.families.regression import Regression
from steepest.kernels.elementary import where


class HalfPoissonDeviance(NamedTuple):
    """h − y + y·log(y/h), with h = exp(z)."""

    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        # Written with log(h/y), so that the large terms of a large count do not cancel.
        ratio = z - np.log(where(y > 0, y, 1.0))
        return where(y > 0, y * (np.expm1(ratio) - ratio), np.exp(z))

    def slope(self, z: Array, y: Array) -> Array:
        return np.exp(z) - y

    def curvature(self, z: Array, y: Array) -> Array:
        return np.exp(z)


class Poisson(Regression):
    """Poisson regression, for counts: the prediction is exp(z)."""

    title = "Poisson regression"
    loss = HalfPoissonDeviance()
    formulas = Formulas("h = eᶻ", "h − y + y·log(y/h)", outer="1 − y/h", inner="h")
    accepted = "a count or a rate, which cannot be negative"
    ratio = "rate"
    takes_exposure = can_separate = True

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def activation(self, z: Array) -> Array:
        return np.exp(z)

    def activation_slope(self, z: Array) -> Array:
        return np.exp(z)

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

    def saturated_log_likelihood(self, y: Array) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)


FAMILY = Poisson()
