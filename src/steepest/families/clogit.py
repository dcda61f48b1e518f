"""Conditional logistic regression, of which rows in each matched set are its cases."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from steepest.errors import InputError
from steepest.families.base import Array, Observed
from steepest.families.joint import Point, squares
from steepest.families.relative_risk import RelativeRisk
from steepest.families.risk_sets import RiskSets, numbered_strata

MOST_CHOICES = 10_000_000  # a set's rows times its cases
_LEAST_SCORE = -300.0  # against the highest of its set, so that ratios of risks stay finite


def weights_vary_within_sets(numbers: Array, weights: Array) -> bool:
    numbers, weights = numbers[weights > 0], weights[weights > 0]
    of_set = np.zeros(numbers.max(initial=0) + 1)
    of_set[numbers] = weights
    return bool((of_set[numbers] != weights).any())


class ConditionalLikelihood(RiskSets):
    """The exact chance that each set's cases are the rows that they are, given their number."""

    def __init__(self, rows: Observed) -> None:
        numbers, is_counted = numbered_strata(rows), rows.weights > 0
        if weights_vary_within_sets(numbers, rows.weights):
            raise InputError(
                "The conditional likelihood is of whole sets, so the rows of a set must share one "
                "weight. If a weight counts equal rows, repeat the rows instead."
            )
        has_control = np.bincount(numbers, is_counted & (rows.y == 0)) > 0
        super().__init__(rows, is_counted & has_control[numbers])
        self.choices = int((self.stratum_sizes * (self.moments.events + 1)).max(initial=0))
        if self.choices > MOST_CHOICES:
            raise InputError(
                f"A set's rows times its cases can be at most {MOST_CHOICES:,}. Sets so large need "
                "no conditioning: write '| set' in place of strata(set)."
            )

    def at(self, scores: Array) -> Choices:
        return Choices(self, scores)

    def rivals(self, moves: Array) -> Array:
        of_controls = moves.copy()
        of_controls[self.event_rows] = -np.inf
        return self._for_events(np.maximum.reduceat(of_controls, self.starts))

    @property
    def _pair_weights(self) -> Array:
        return np.sqrt(self.weights)


class Choices(Point):
    def __init__(self, sets: ConditionalLikelihood, scores: Array) -> None:
        from steepest.kernels.risk_sets import case_chances

        self.sets, self.room = sets, np.empty((4, sets.choices))
        scores = scores - np.maximum.reduceat(scores, sets.starts)[sets.own]
        self.risks = np.exp(np.maximum(scores, _LEAST_SCORE))
        losses, self.chances = np.empty(len(sets.starts)), np.empty(len(scores))
        case_chances(sets.moments, self.risks, self.room, losses, self.chances)

        # A case whose score was raised to the least still loses all that it falls short by.
        cases = sets.event_rows
        shortfall = sets.weights[cases] @ np.maximum(_LEAST_SCORE - scores[cases], 0)
        self.value = float(sets.weights[sets.starts] @ losses + shortfall)
        self.slopes = sets.weights * self.chances
        self.curvatures = self.slopes * (1 - self.chances)
        self.slopes[cases] -= sets.weights[cases]

    def hessian(self, X: Array) -> Array:
        """With one case in each set, it is the covariance of x over the rows that might be it."""
        sets = self.sets
        if len(sets.event_rows) > len(sets.starts):
            return super().hessian(X)
        by_set = sparse.csr_array((self.chances, np.arange(len(X)), sets.moments.entered))
        return squares(X, sets.weights * self.chances) - squares(
            by_set @ X, sets.weights[sets.starts]
        )

    def explained(self, X: Array) -> Array:
        from steepest.kernels.risk_sets import case_covariances

        sets, X = self.sets, np.ascontiguousarray(X)
        means, with_later = np.empty((sets.moments.events.max() + 1, X.shape[1])), np.empty(X.shape)
        case_covariances(sets.moments, self.risks, self.chances, X, self.room, means, with_later)
        with_later *= sets.weights[:, None]
        between = X.T @ with_later
        return np.asarray(-between - between.T)

    def row_gradients(self, X: Array) -> Array:
        return np.asarray(X * (self.slopes / self.sets.weights)[:, None])


class ConditionalLogistic(RelativeRisk):
    title = "Conditional logistic regression"
    ratio = "odds"
    link_name = "logit"
    prediction_name = "relative odds"
    baseline_name = "the same odds"
    pair_in_words = "the case of a case and a control from one set"
    independent_unit = "set"
    why_nothing_to_compare = (
        "No set has both a case and a control, so there is nothing to compare. Check the target, "
        "and that the column of sets groups several rows."
    )

    def likelihood(self, rows: Observed) -> ConditionalLikelihood:
        return ConditionalLikelihood(rows)

    def with_link(self, name: str) -> ConditionalLogistic:
        if name != "logit":
            raise InputError("Only the logit link has a conditional likelihood. Leave out --link.")
        return self

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        return (
            f"In every set, the cases are at one extreme of {columns}, so there is no finite "
            "optimum."
        )


FAMILY = ConditionalLogistic()
