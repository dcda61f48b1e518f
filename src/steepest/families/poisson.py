"""Poisson regression: counts whose mean is exp(z)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.families.base import Array, Formulas, Rows
from steepest.families.log_link import WithZeros
from steepest.kernels.elementary import exp, exp_excess, log, where
from steepest.notes import Note, Option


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
    is_discrete = True

    def cumulative(self, y: Array, mean: Array, dispersion: Array) -> Array:
        return special.gammaincc(np.floor(y) + 1, mean)

    def overdispersion_cure(self, fitted: Rows) -> Note:
        return Note(
            "",
            "Use the negative binomial model ({}), or {}.",
            (Option("model", "negbin"), Option("robust")),
        )

    def saturated_log_likelihood(self, y: Array) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)


FAMILY = Poisson()
