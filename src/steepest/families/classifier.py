"""What the families that predict a class share.

The loss sees a target of 0 or 1. With more than two classes, each is fitted against the rest,
and `scores` has a column for each.
"""

from __future__ import annotations

import copy
from abc import abstractmethod

import numpy as np
from scipy import special

from steepest import symbolic
from steepest.families.base import Array, Family, Observed, Rows
from steepest.families.metrics import ClassTally, Tally
from steepest.families.offsets import best_intercept
from steepest.families.targets import Targets
from steepest.symbolic import Expression

MAX_CLASSES = 1000


class Classifier(Family):
    error_name = "error rate"
    main_metric = "accuracy"
    classifies = has_bounded_slope = True
    threshold = 0.0  # the score from which the second class is predicted

    def with_threshold(self, probability: float) -> Classifier:
        other = copy.copy(self)
        other.threshold = float(self.link(np.asarray(probability)))
        return other

    def decision(self, scores: Array) -> Array:
        return scores - self.threshold

    def predict(self, scores: Array) -> Array:
        if scores.shape[1] > 1:
            return scores.argmax(axis=1)
        return (scores[:, 0] >= self.threshold).astype(np.intp)

    def exported_prediction(self, scores: list[Expression]) -> Expression:
        if len(scores) == 1:
            return symbolic.choose(
                (scores[0] >= self.threshold, 1), (scores[0] < self.threshold, 0)
            )
        best = symbolic.largest(scores).named("best score")
        return symbolic.choose(*((score >= best, k) for k, score in enumerate(scores)))

    def null_intercepts(self, rows: Rows) -> Array:
        shares = np.maximum(rows.targets.shares, 1e-12)  # a chunk of partial_fit may lack a class
        intercepts = self.link(np.minimum(shares[1:], 1 - 1e-12))
        if rows.targets.has_offset and self.suits_newton and len(intercepts) == 1:
            return np.array([best_intercept(self, rows, intercepts[0])])
        return intercepts

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        if rows.targets.has_offset:
            return rows.average(lambda offset, y: self.loss.value(intercepts[0] + offset, y))
        classes = np.arange(len(rows.targets.shares), dtype=np.float64)
        losses = self.values(np.tile(intercepts, (len(classes), 1)), classes)
        return float(rows.targets.shares @ losses)

    def typical_curvature(self, targets: Targets) -> float:
        return max(float((targets.shares * (1 - targets.shares)).mean()), 1e-6)

    def baseline(self, rows: Rows) -> Array:
        return rows.targets.shares

    def errors(self, scores: Array, y: Array) -> Array:
        return (self.predict(scores) != y).astype(np.float64)

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        labels = rows.y.astype(np.intp)
        predicted = self.predict(scores)
        return ClassTally.of(labels, predicted, self.decision(scores), None, rows.weights, baseline)


class ProbabilityClassifier(Classifier):
    """This classifier's activation is the probability of the second class."""

    error_name = "log loss"
    gives_probabilities = predicts_probability = can_separate = True

    @abstractmethod
    def log_probability(self, z: Array, y: Array) -> Array:
        """Return the log of the probability that the score z gives to the class y, 0 or 1."""

    def log_probabilities(self, scores: Array) -> Array:
        if scores.shape[1] == 1:
            return self.log_probability(scores, np.array([0.0, 1.0]))
        return special.log_softmax(self.log_probability(scores, np.ones(1)), axis=1)

    def probabilities(self, scores: Array) -> Array:
        return np.exp(self.log_probabilities(scores))

    def exported_probabilities(self, scores: list[Expression]) -> list[Expression]:
        if len(scores) == 1:
            second = self.exported_activation(scores[0]).named("probability")
            return [1 - second, second]
        odds = [class_odds.named("odds") for class_odds in self.exported_odds(scores)]
        total = symbolic.total(odds).named("total odds")
        return [class_odds / total for class_odds in odds]

    def exported_odds(self, scores: list[Expression]) -> list[Expression]:
        """Return expressions in proportion to the probabilities of more than two classes."""
        return list(map(self.exported_activation, scores))

    def escape_signs(self, y: Array) -> Array:
        return 2 * y - 1

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        cause = self._separation_cause(columns, complete, is_proved)
        if is_proved and not complete:
            return f"{cause}, so there is no finite optimum."
        return (
            f"{cause}, so there is no finite optimum. The model classifies, but the size of its "
            "coefficients and the confidence of its probabilities mean nothing."
        )

    def _separation_cause(self, columns: str, complete: bool, is_proved: bool) -> str:
        if complete:
            return f"The classes are completely separated by {columns}"
        return f"The classes are partly separated by {columns}, which predicts some rows perfectly"

    def errors(self, scores: Array, y: Array) -> Array:
        if scores.shape[1] == 1:
            return -self.log_probability(scores[:, 0], y)
        return -self.log_probabilities(scores)[np.arange(len(y)), y.astype(np.intp)]

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        logs = self.log_probabilities(scores)
        rankings = scores if scores.shape[1] == 1 else logs
        labels = rows.y.astype(np.intp)
        predicted = self.predict(scores)
        return ClassTally.of(labels, predicted, rankings, logs, rows.weights, baseline)
