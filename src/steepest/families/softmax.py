"""Logistic regression with more than two classes, each of which has its own score."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest import symbolic
from steepest.families.base import SATURATED, Array, Formulas, Products, Rows
from steepest.families.sigmoid import Sigmoid
from steepest.kernels.elementary import decay, log_one_plus, sigmoid
from steepest.symbolic import Expression


class SoftmaxCrossEntropy(NamedTuple):
    bound: float = 0.5

    def to_slopes(loss, scores: Array, y: Array, weight: Array) -> tuple[float, float]:
        """Replace the scores by slopes, and return the weighted loss and mistakes.

        This is compiled: see `kernels.slopes`. Each loop runs over rows, so it vectorises.
        """
        classes, count = len(scores) - 2, len(y)
        own, others = scores[classes], scores[classes + 1]
        # Scores are measured from the best wrong class, so that a near-certain row keeps digits.
        for i in range(count):
            label = int(y[i])
            own[i], scores[label, i], others[i] = scores[label, i], -np.inf, -np.inf
        for k in range(classes):
            for i in range(count):
                others[i] = scores[k, i] if scores[k, i] > others[i] else others[i]
        for k in range(classes):
            for i in range(count):
                scores[k, i] = decay(scores[k, i] - others[i])
        for i in range(count):
            own[i] -= others[i]
            others[i] = 0.0
        for k in range(classes):
            for i in range(count):
                others[i] += scores[k, i]
        value, mistakes = 0.0, 0.0
        for i in range(count):
            mistakes += weight[i] * (own[i] <= 0)
            scores[int(y[i]), i] = -others[i]
            own[i] -= math.log(others[i])  # the log-odds of the true class against all the others
        for i in range(count):
            margin = own[i]
            value += weight[i] * ((0.0 if margin > 0 else -margin) + log_one_plus(decay(margin)))
            value += 0 * margin  # an infinite score makes the sum NaN
            others[i] = weight[i] * sigmoid(-margin) / others[i]
        for k in range(classes):
            for i in range(count):
                scores[k, i] *= others[i]
        return value, mistakes


class Softmax(Sigmoid):
    loss = SoftmaxCrossEntropy()  # type: ignore[assignment]  # the methods below take its place
    formulas = Formulas(
        "h = eᶻ/Σ eᶻ over the classes",
        "−log(chance of the true class)",
        outer="(h − y)/(h·(1 − h))",
        inner="h·(1 − h)",
    )

    def __init__(self, n_classes: int) -> None:
        self.n_scores = n_classes

    def log_probabilities(self, scores: Array) -> Array:
        return special.log_softmax(scores, axis=1)

    def exported_odds(self, scores: list[Expression]) -> list[Expression]:
        best = symbolic.largest(scores).named("largest score")
        return [np.exp(score - best) for score in scores]

    def values(self, scores: Array, y: Array) -> Array:
        leads = _leads(scores, y)
        best = leads.max(axis=1)
        against = best + np.log(np.exp(leads - best[:, None]).sum(axis=1))  # the log-odds
        return np.asarray(np.maximum(against, 0) + log_one_plus(decay(against)))

    def slopes(self, scores: Array, y: Array) -> Array:
        slopes, own = _softmax(scores), (np.arange(len(y)), y.astype(np.intp))
        slopes[own] = 0
        slopes[own] = -slopes.sum(axis=1)  # p − 1 would cancel
        return slopes

    def is_mistaken(self, scores: Array, y: Array) -> Array:
        return np.asarray(_leads(scores, y).max(axis=1) >= 0)

    def curvatures(self, scores: Array, y: Array) -> Array:
        """Return the probabilities, of which a row's Hessian is made."""
        return _softmax(scores)

    def hessian(self, scores: Array, y: Array, products: Products) -> Array:
        """Return the Hessian, to which each pair of classes adds p_k·p_l·xxᵀ.

        Summing pairs avoids p − p², which cancels.
        """
        chances, classes = _softmax(scores), self.n_scores
        if not products.is_mostly_zeros:
            return _all_pairs_at_once(products, chances)
        matrix = None
        for k, m in itertools.combinations(range(classes), 2):
            pair = products.weighted_by(chances[:, k] * chances[:, m])
            if matrix is None:
                matrix = np.zeros((classes, len(pair), classes, len(pair)))
            matrix[k, :, m] = matrix[m, :, k] = -pair
            matrix[k, :, k] += pair
            matrix[m, :, m] += pair
        assert matrix is not None
        return matrix.reshape(classes * len(pair), -1)

    def own_curvatures(self, scores: Array, y: Array) -> Array:
        chances = _softmax(scores)
        rest = 1 - chances
        rows = np.arange(len(y))
        best = chances.argmax(axis=1)
        others = chances.copy()
        others[rows, best] = 0
        rest[rows, best] = others.sum(axis=1)  # 1 − p would cancel
        return chances * rest

    def slope_changes(self, scores: Array, y: Array, moves: Array) -> Array:
        chances = _softmax(scores)
        moves = moves - moves[np.arange(len(y)), chances.argmax(axis=1), None]  # keeps digits
        return chances * (moves - (chances * moves).sum(axis=1, keepdims=True))

    def move_sizes(self, moves: Array, curvatures: Array) -> Array:
        counts = curvatures > SATURATED
        if counts.all():
            return np.ptp(moves, axis=1)
        highest = moves.max(axis=1, where=counts, initial=-np.inf)
        return highest - moves.min(axis=1, where=counts, initial=np.inf)

    def at_limit(self, separated: Array, y: Array) -> Array:
        return np.where(separated & (y[:, None] != np.arange(self.n_scores)), -40.0, 0.0)

    def first_score(self, scores: Array, y: Array) -> tuple[Array, Array, Array]:
        chance = _softmax(scores)[:, 0]
        return chance, chance * (1 - chance), (y == 0).astype(np.float64)

    def null_intercepts(self, rows: Rows) -> Array:
        logs = np.log(np.maximum(rows.targets.shares, 1e-12))
        return logs - logs.mean()

    def gains(self, moves: Array, y: Array) -> Array:
        return moves[np.arange(len(y)), y.astype(np.intp), None] - moves


def _leads(scores: Array, y: Array) -> Array:
    """Return how far each wrong class is ahead of the true one, whose own entry is −∞."""
    own = np.arange(len(y)), y.astype(np.intp)
    leads = np.subtract(scores, scores[own][:, None], order="F")
    leads[own] = -np.inf
    return leads


def _softmax(scores: Array) -> Array:
    scores = np.asfortranarray(scores)  # NumPy compares classes far faster down columns
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _all_pairs_at_once(products: Products, chances: Array) -> Array:
    classes = chances.shape[1]
    size = len(products.roots(slice(0)))
    matrix, step = np.zeros((classes * size,) * 2), 2048
    chances = np.where(chances < 1e-140, 0.0, chances)  # their products would be slow subnormals
    for part in (slice(at, at + step) for at in range(0, len(chances), step)):
        scaled = (chances[part].T[:, None] * products.roots(part)).reshape(classes * size, -1)
        matrix -= scaled @ scaled.T
    matrix = matrix.reshape(classes, size, classes, size)
    diagonal = np.arange(classes)
    matrix[diagonal, :, diagonal] = 0
    matrix[diagonal, :, diagonal] = -matrix.sum(axis=2)
    return matrix.reshape(classes * size, -1)
