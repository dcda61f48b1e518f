"""Logistic regression."""

from __future__ import annotations

from typing import NamedTuple

from steepest.families.base import Array, Family, Formulas
from steepest.families.sigmoid import Sigmoid
from steepest.families.softmax import Softmax
from steepest.families.squared_sigmoid import SquaredSigmoid
from steepest.kernels.elementary import decay, log_one_plus, sigmoid, where


class CrossEntropy(NamedTuple):
    """The loss is −log of the probability that h = σ(z) gives to the true class."""

    bound: float = 0.25

    def value(self, z: Array, y: Array) -> Array:
        margin = z * (2 * y - 1)
        return where(margin > 0, 0.0, -margin) + log_one_plus(decay(margin))

    def slope(self, z: Array, y: Array) -> Array:
        sign = 2 * y - 1
        return -sign * sigmoid(-(z * sign))  # h − y, without cancellation when h is near 1

    def curvature(self, z: Array, y: Array) -> Array:
        small = decay(z)
        return small / (1 + small) ** 2


class Logistic(Sigmoid):
    loss = CrossEntropy()
    link_name = "logit"
    takes_firth = True
    formulas = Formulas(
        "h = 1/(1 + e⁻ᶻ)",
        "−log(chance of the true class)",
        outer="(h − y)/(h·(1 − h))",
        inner="h·(1 − h)",
    )

    def variant(self, loss: str, n_classes: int) -> Family:
        if loss == "squared":
            return SquaredSigmoid()
        return Softmax(n_classes) if n_classes > 2 else self


FAMILY = Logistic()
