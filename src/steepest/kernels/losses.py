"""The losses. Each knows the value, slope and curvature of a score `z`, and never sees X.

The same lines run on arrays in NumPy and on single numbers in the kernels. Labels are 0 or 1.
`bound` is the largest curvature, from which safe rates are worked out.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


def where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no)


def decay(z: Any) -> Any:
    """exp(−|z|), which cannot overflow."""
    return np.exp(-np.abs(z))


def log_one_plus(small: Any) -> Any:
    """log(1 + small), for 0 ≤ small ≤ 1."""
    return np.log1p(small)


def sigmoid(z: Any) -> Any:
    small = decay(z)
    return where(z >= 0, 1.0, small) / (1 + small)


class Squared(NamedTuple):
    """(z − y)² / 2: linear regression and Adaline."""

    bound: float = 1.0

    def value(self, z: Any, y: Any) -> Any:
        return (z - y) * (z - y) / 2

    def slope(self, z: Any, y: Any) -> Any:
        return z - y

    def curvature(self, z: Any) -> Any:
        return np.ones_like(z)


class CrossEntropy(NamedTuple):
    """−log of the probability that h = σ(z) gives to the true class."""

    bound: float = 0.25

    def value(self, z: Any, y: Any) -> Any:
        margin = z * (2 * y - 1)
        return where(margin > 0, 0.0, -margin) + log_one_plus(decay(margin))

    def slope(self, z: Any, y: Any) -> Any:
        sign = 2 * y - 1
        return -sign * sigmoid(-(z * sign))  # h − y, without cancellation when h is near 1

    def curvature(self, z: Any) -> Any:
        small = decay(z)
        return small / (1 + small) ** 2


class SquaredSigmoid(NamedTuple):
    """(h − y)² / 2 with h = σ(z). It is not convex."""

    bound: float = 0.0771

    def value(self, z: Any, y: Any) -> Any:
        error = sigmoid(-z * (2 * y - 1))
        return error * error / 2

    def slope(self, z: Any, y: Any) -> Any:
        sign = 2 * y - 1
        error = sigmoid(-z * sign)
        return -sign * error * error * sigmoid(z * sign)  # (h − y)·h·(1 − h)

    def curvature(self, z: Any) -> Any:
        return (sigmoid(z) * sigmoid(-z)) ** 2  # Gauss-Newton: the part that is never negative


class Mistake(NamedTuple):
    """max(0, −t·z) with t = ±1: the perceptron. It is flat, so `bound` only sets a scale."""

    bound: float = 1.0

    def value(self, z: Any, y: Any) -> Any:
        margin = z * (2 * y - 1)
        return where(margin >= 0, 0.0, -margin)

    def slope(self, z: Any, y: Any) -> Any:
        return where(z >= 0, 1.0, 0.0) - y

    def curvature(self, z: Any) -> Any:
        return np.zeros_like(z)


class Softmax(NamedTuple):
    """Cross-entropy over one score for each class. Its compiled form is in `response`."""

    bound: float = 0.5

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


SCALAR_LOSSES = (Squared, CrossEntropy, SquaredSigmoid, Mistake)
Loss = Squared | CrossEntropy | SquaredSigmoid | Mistake | Softmax
