"""Gamma regression: positive amounts whose spread is proportional to their mean, exp(z)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.families.base import Array, Formulas, Goodness, Rows
from steepest.families.log_link import LogLink
from steepest.kernels.elementary import exp, exp_excess, log


class HalfGammaDeviance(NamedTuple):
    """The loss is y/h − 1 − log(y/h), with h = exp(z)."""

    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        return exp_excess(log(y) - z)

    def slope(self, z: Array, y: Array) -> Array:
        return 1 - exp(log(y) - z)

    def curvature(self, z: Array, y: Array) -> Array:
        return y * np.exp(-z)


class Gamma(LogLink):
    """Gamma regression, for positive and skewed amounts: the prediction is exp(z)."""

    title = "Gamma regression"
    loss = HalfGammaDeviance()
    formulas = Formulas("h = eᶻ", "y/h − 1 − log(y/h)", outer="(h − y)/h²", inner="h")
    accepted = "above zero (the Tweedie model allows zeros)"
    estimates_dispersion, extra_parameters = True, 1
    takes_precision = True

    def accepts(self, y: Array) -> Array:
        return y > 0

    def information(self, scores: Array, y: Array) -> Array:
        return np.ones_like(scores)

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        return special.gammainc(1 / dispersion, y / (mean * dispersion))

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        """Return R² and the likelihood, which as in R takes the mean deviance as the dispersion."""
        shape = 1 / max(2 * loss, 1e-300)
        logs = rows.average(lambda _, y: np.log(y))
        per_row = shape * (math.log(shape) - 1 - loss) - special.gammaln(shape) - logs
        return Goodness(1 - loss / null_loss if null_loss else math.nan, count * per_row)


FAMILY = Gamma()
