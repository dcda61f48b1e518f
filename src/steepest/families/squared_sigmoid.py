"""Logistic regression with `loss="squared"`."""

from __future__ import annotations

from typing import NamedTuple

from steepest.families.base import Array, Formulas, Goodness, Rows
from steepest.families.sigmoid import Sigmoid
from steepest.kernels.elementary import sigmoid


class SquaredSigmoidError(NamedTuple):
    """The loss is (h − y)² / 2, with h = σ(z)."""

    bound: float = 0.0771

    def value(self, z: Array, y: Array) -> Array:
        error = sigmoid(-z * (2 * y - 1))
        return error * error / 2

    def slope(self, z: Array, y: Array) -> Array:
        sign = 2 * y - 1
        error = sigmoid(-z * sign)
        return -sign * error * error * sigmoid(z * sign)  # (h − y)·h·(1 − h)

    def curvature(self, z: Array, y: Array) -> Array:
        return (sigmoid(z) * sigmoid(-z)) ** 2  # Gauss-Newton: the part that is never negative


class SquaredSigmoid(Sigmoid):
    loss = SquaredSigmoidError()
    formulas = Formulas("h = 1/(1 + e⁻ᶻ)", "(h − y)²/2", outer="h − y", inner="h·(1 − h)")
    is_convex = False
    why_no_errors = "Standard errors are not defined for this loss, which is not a likelihood."

    def _separation_cause(self, columns: str, complete: bool, is_proved: bool) -> str:
        if is_proved:
            return super()._separation_cause(columns, complete, is_proved)
        return f"Squared error keeps falling as the sigmoid of {columns} sharpens to a step"

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        return Goodness()
