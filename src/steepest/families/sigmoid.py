"""What the variants of logistic regression share: the probability of a class is σ(z)."""

from __future__ import annotations

import numpy as np
from scipy import special

from steepest import symbolic
from steepest.families.base import Array
from steepest.families.classifier import ProbabilityClassifier
from steepest.kernels.elementary import decay, sigmoid
from steepest.symbolic import Expression


class Sigmoid(ProbabilityClassifier):
    title = "Logistic regression"
    ratio: str | None = "odds"

    def link(self, mean: Array) -> Array:
        return special.logit(mean)

    def activation(self, z: Array) -> Array:
        return sigmoid(z)

    def exported_activation(self, z: Expression) -> Expression:
        return symbolic.sigmoid(z)

    def activation_slope(self, z: Array) -> Array:
        return sigmoid(z) * sigmoid(-z)

    def log_probability(self, z: Array, y: Array) -> Array:
        margin = z * (2 * y - 1)
        return np.minimum(margin, 0) - np.log1p(decay(z))

    def probabilities(self, scores: Array) -> Array:
        if scores.shape[1] == 1:  # this keeps more digits than the exp of a log
            return sigmoid(np.hstack([-scores, scores]))
        return super().probabilities(scores)
