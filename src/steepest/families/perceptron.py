"""Rosenblatt's perceptron, which learns only from the rows that it gets wrong."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steepest.families.base import Array, Formulas, Goodness, Rows
from steepest.families.classifier import Classifier
from steepest.kernels.elementary import where


class PerceptronLoss(NamedTuple):
    """The loss is max(0, −t·z), with t = ±1. It has no curvature, so `bound` only sets a scale."""

    bound: float = 1.0

    def value(self, z: Array, y: Array) -> Array:
        margin = z * (2 * y - 1)
        return where(margin >= 0, 0.0, -margin)

    def slope(self, z: Array, y: Array) -> Array:
        return where(z >= 0, 1.0, 0.0) - y

    def curvature(self, z: Array, y: Array) -> Array:
        return np.zeros_like(z)


class Perceptron(Classifier):
    title = "Perceptron"
    loss = PerceptronLoss()
    formulas = Formulas(
        "h = 1 if z ≥ 0, else 0",
        "|z| if h is wrong, else 0",
        outer="h − y",
        inner="1 (the rule looks through the threshold)",
    )
    default_solver = "sgd"
    is_smooth = False
    why_no_errors = "Standard errors are not defined for this loss, which is not a likelihood."

    def link(self, mean: Array) -> Array:
        """Return zeros, since the loss is least at that score whatever the share of each class."""
        return np.zeros_like(mean)

    def activation(self, z: Array) -> Array:
        return np.where(z >= 0, 1.0, 0.0)

    def activation_slope(self, z: Array) -> Array:
        return np.ones_like(z)

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        return Goodness()


FAMILY = Perceptron()
