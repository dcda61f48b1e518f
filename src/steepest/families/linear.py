"""Least squares."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from steepest.families.base import Array, Formulas, Goodness, Rows
from steepest.families.identity_link import IdentityLink
from steepest.families.regression import Regression
from steepest.families.targets import Targets


class SquaredError(NamedTuple):
    bound: float = 1.0

    def value(self, z: Array, y: Array) -> Array:
        return (z - y) * (z - y) / 2

    def slope(self, z: Array, y: Array) -> Array:
        return z - y

    def curvature(self, z: Array, y: Array) -> Array:
        return np.ones_like(z)


class LeastSquares(IdentityLink):
    """This holds what linear regression shares with Adaline."""

    loss = SquaredError()
    formulas = Formulas("h = z", "(h − y)²/2", outer="h − y", inner="1")
    error_name = "mean squared error"
    is_quadratic = estimates_dispersion = True
    has_bounded_slope = False

    def null_intercepts(self, rows: Rows) -> Array:
        return np.array([rows.targets.mean - (rows.targets.mean_offset or 0.0)])

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        return float(rows.targets.variance + (rows.targets.mean - intercepts[0]) ** 2) / 2

    def typical_curvature(self, targets: Targets) -> float:
        return 1.0

    def pearson(self, z: Array, y: Array) -> Array:
        return (z - y) ** 2

    def quantiles(
        self, chance: float, z: Array, error: Array, dispersion: Array, freedom: float
    ) -> Array:
        return super().quantiles(chance, z, np.sqrt(error**2 + dispersion), dispersion, freedom)

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        r2 = 1 - loss / null_loss if null_loss else math.nan
        return Goodness(r2, log_likelihood=-count / 2 * (np.log(4 * np.pi * loss) + 1))


class Linear(LeastSquares, Regression):
    title = "Linear regression"
    main_metric = "rmse"
    takes_precision = True
    link_name = "identity"

    def _misses(self, scores: Array, y: Array) -> list[Array]:
        """Return the errors alone. The deviance is left out, since it is just the squared error."""
        return [scores[:, 0] - y]


FAMILY = Linear()
