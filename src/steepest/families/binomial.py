"""Logistic regression of proportions. A row's weight is its number of trials."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from steepest import symbolic
from steepest.families.base import Array, Formulas, Goodness, Rows
from steepest.families.divergence import divergence_near_zero
from steepest.families.regression import Regression
from steepest.kernels.elementary import decay, log_one_plus, sigmoid, where
from steepest.symbolic import Expression


class HalfBinomialDeviance(NamedTuple):
    """The loss is y·log(y/h) + (1 − y)·log((1 − y)/(1 − h)), with h = σ(z)."""

    bound: float = 0.25

    def value(self, z: Array, y: Array) -> Array:
        log_y, log_rest = np.log(where(y > 0, y, 1.0)), np.log(where(y < 1, 1 - y, 1.0))
        saturated = y * log_y + (1 - y) * log_rest
        plain = saturated + z * where(z > 0, 1 - y, -y) + log_one_plus(decay(z))
        return divergence_near_zero(y, z - (log_y - log_rest), plain)

    def slope(self, z: Array, y: Array) -> Array:
        return (1 - y) * sigmoid(z) - y * sigmoid(-z)

    def curvature(self, z: Array, y: Array) -> Array:
        return sigmoid(z) * sigmoid(-z)


class Binomial(Regression):
    """Logistic regression of proportions. Give the trials as `sample_weight`."""

    title = "Logistic regression"
    loss = HalfBinomialDeviance()
    formulas = Formulas(
        "h = 1/(1 + e⁻ᶻ)",
        "y·log(y/h) + (1 − y)·log((1 − y)/(1 − h))",
        outer="(h − y)/(h·(1 − h))",
        inner="h·(1 − h)",
    )
    accepted = "a proportion from 0 to 1, or at most its number of trials"
    ratio, default_weight_kind = "odds", "precision"
    link_name, predicts_probability = "logit", True
    can_separate = has_bounded_slope = takes_firth = True

    def link(self, mean: Array) -> Array:
        return special.logit(mean)

    def activation(self, z: Array) -> Array:
        return sigmoid(z)

    def exported_activation(self, z: Expression) -> Expression:
        return symbolic.sigmoid(z)

    def activation_slope(self, z: Array) -> Array:
        return sigmoid(z) * sigmoid(-z)

    def accepts(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def escape_signs(self, y: Array) -> Array:
        return np.where(y == 1, 1.0, np.where(y == 0, -1.0, 0.0))

    def can_be_overdispersed(self, fitted: Rows) -> bool:
        """Rows of only 0s and 1s cannot be, whatever their weights."""
        return bool(fitted.sum_with_weights(lambda y, _: (y > 0) & (y < 1)))

    def count_variance(self, z: Array) -> Array:
        return self.activation_slope(z)

    def why_no_scale(self, fitted: Rows) -> str | None:
        if fitted.targets.weight == fitted.targets.rows and self.can_be_overdispersed(fitted):
            return "the target is proportions without their numbers of trials"
        return None

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        """Return R² and the likelihood, which exists only if the successes are whole numbers."""
        r2 = super().goodness(loss, null_loss, count, rows).r2
        saturated = rows.sum_with_weights(_saturated)
        return Goodness(
            r2, saturated - rows.targets.weight * loss if np.isfinite(saturated) else None
        )


def _saturated(y: Array, trials: Array) -> Array:
    wins, losses = y * trials, (1 - y) * trials
    ways = -special.betaln(wins + 1, losses + 1) - np.log1p(trials)
    log_likelihood = ways + special.xlogy(wins, y) + special.xlogy(losses, 1 - y)
    return np.where(np.abs(wins - np.round(wins)) < 1e-3, log_likelihood, np.nan)


FAMILY = Binomial()
