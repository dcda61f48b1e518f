"""Quantile regression, as in R's `quantreg`: a line with a chosen share of the rows below it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steepest.arguments import is_share, require
from steepest.families.base import Array, Family, Formulas, Goodness, Observed, Rows
from steepest.families.identity_link import IdentityLink
from steepest.families.metrics import QuantileTally, Tally
from steepest.families.regression import Regression
from steepest.families.targets import Targets
from steepest.kernels.elementary import where


class Pinball(NamedTuple):
    """A row above the line costs `share` for each unit, and one below it costs the rest."""

    share: float = 0.5
    bound: float = 1.0

    def value(self, z: Array, y: Array) -> Array:
        return (z - y) * where(z > y, 1 - self.share, -self.share)

    def slope(self, z: Array, y: Array) -> Array:
        return where(z > y, 1 - self.share, -self.share)

    def curvature(self, z: Array, y: Array) -> Array:
        return np.zeros_like(z - y)


class Quantile(IdentityLink, Regression):
    """Quantile regression, at the exact minimum of the pinball loss. 0.5 gives the median."""

    title, baseline_name = "Median regression", "the median"
    loss: Pinball = Pinball()
    formulas = Formulas(
        "h = z", "τ·(y − h) above the line, (1 − τ)·(h − y) below", outer="−τ or 1 − τ", inner="1"
    )
    error_name, main_metric = "mean pinball loss", "pinball"
    shape_name = "quantile"
    is_smooth, is_piecewise_linear, estimates_dispersion = False, True, True
    has_likelihood = False

    def with_shape(self, shape: float) -> Family:
        require(is_share(shape), "--quantile", shape, "between 0 and 1, such as 0.9")
        other = Quantile()
        other.loss = Pinball(float(shape))
        if shape != 0.5:
            other.title = f"Regression of the {shape:g} quantile"
            other.baseline_name = f"the {shape:g} quantile"
        return other

    def null_intercepts(self, rows: Rows) -> Array:
        return np.array([rows.median(lambda offset, y: y - offset, self.loss.share)])

    def baseline(self, rows: Rows) -> Array:
        return self.null_intercepts(rows)

    def information(self, scores: Array, y: Array) -> Array:
        """Count every row alike. The true curvature is a density, which needs more fits."""
        return np.ones_like(scores)

    def typical_curvature(self, targets: Targets) -> float:
        return 1.0

    def errors(self, scores: Array, y: Array) -> Array:
        return self.values(scores, y)

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        return QuantileTally(**vars(super().tally(scores, rows, baseline)))

    def dispersion(self, fitted: Rows, count: float, freedom: float) -> float:
        return 1.0

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        """Return Koenker and Machado's share of the loss that the terms remove."""
        return Goodness(1 - loss / null_loss if null_loss else None)


FAMILY = Quantile()
