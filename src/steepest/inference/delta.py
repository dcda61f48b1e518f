"""The delta method, which gives a standard error to any smooth function of the weights.

An estimate is carried with its gradient in the weights. Sums, differences and logs of estimates
are then estimates too, and each one's variance is its gradient's square in the covariance.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array
from steepest.data.storages.base import Storage
from steepest.families.base import Family
from steepest.fitting.effects.projection import LevelVariances

_STEP = 1e-5  # of a central difference, for a function that comes without its derivative
_ROUNDING = 1e-9  # the share of a gradient that can be left when its parts cancel


@dataclass(frozen=True)
class Outcome:
    """This is what is averaged: a prediction, a probability for each class, or else a score."""

    family: Family
    undo: Callable[[Array], Array] | None = None  # turns a fitted log(y) back into y

    @property
    def is_score(self) -> bool:
        return self.family.classifies and not self.family.gives_probabilities

    def at(self, scores: Array) -> tuple[Array, Array]:
        """Return the outcomes, with a column for each class, and their slopes in each score."""
        rows, count = scores.shape
        if self.is_score:
            return scores, np.broadcast_to(np.eye(count), (rows, count, count))
        if self.family.is_ordered:  # its slopes in the thresholds follow that in its one score
            return self.family.probabilities(scores), self.family.probability_slopes(scores)
        if count > 1:
            probabilities = self.family.probabilities
            changes = [
                probabilities(scores + step) - probabilities(scores - step)
                for step in _STEP * np.eye(count)
            ]
            return probabilities(scores), np.stack(changes, axis=2) / (2 * _STEP)
        means, slopes = self.family.activation(scores), self.family.activation_slope(scores)
        slopes = np.broadcast_to(slopes, means.shape)
        if self.undo:
            steps = _STEP * np.maximum(np.abs(means), 1e-2)
            slopes = slopes * (self.undo(means + steps) - self.undo(means - steps)) / (2 * steps)
            means = self.undo(means)
        return means, slopes[:, :, None]


def in_weights(terms: Storage, pulls: Array) -> Array:
    """Turn each row's slopes in its scores into each outcome's gradient in the weights."""
    rows, outcomes, scores = pulls.shape
    flat = pulls.reshape(rows, outcomes * scores)
    along = terms.transposed_times(flat[:, 0] if flat.shape[1] == 1 else flat)
    along = np.vstack([np.reshape(along, (terms.shape[1], flat.shape[1])), flat.sum(axis=0)])
    return along.T.reshape(outcomes, -1)


@dataclass(frozen=True)
class Estimates:
    """Some estimates, each with its gradient.

    `sizes` adds up the same parts as `gradients`, without their signs. It tells a gradient that
    is small from one that has cancelled.
    """

    values: Array
    gradients: Array
    sizes: Array

    @classmethod
    def of(cls, rows: Array) -> Estimates:
        """Make them from rows that each hold a value and then its gradient."""
        return cls(rows[:, 0], rows[:, 1:], np.abs(rows[:, 1:]))

    def __getitem__(self, chosen: Array | slice) -> Estimates:
        return Estimates(self.values[chosen], self.gradients[chosen], self.sizes[chosen])

    def __sub__(self, other: Estimates) -> Estimates:
        gradients = self.gradients - other.gradients
        return Estimates(self.values - other.values, gradients, self.sizes + other.sizes)

    def logs(self) -> Estimates:
        values = self.values[:, None]
        return Estimates(np.log(self.values), self.gradients / values, self.sizes / values)

    @property
    def depends(self) -> Array:
        """Mark the weights on which each estimate depends."""
        return np.abs(self.gradients) > _ROUNDING * self.sizes


@dataclass(frozen=True)
class Spread:
    """The covariance root·rootᵀ + diag(own), with each score's intercept at `centre`.

    It is of the flattened weights at `places`. The effects of any fixed levels follow the weights.
    """

    centre: Array
    places: Array
    root: Array
    own: Array | None = None
    levels: LevelVariances | None = None

    def holding(self, places: Array) -> Spread:
        """Return the covariance with the weights at these places taken as known."""
        if not len(places):
            return self
        is_kept, zeros = ~np.isin(self.places, places), np.zeros((len(places), self.root.shape[1]))
        own = None if self.own is None else np.append(self.own[is_kept], zeros[:, 0])
        root = np.vstack([self.root[is_kept], zeros])
        return Spread(self.centre, np.append(self.places[is_kept], places), root, own, self.levels)

    def covers(self, depends: Array, size: int) -> Array:
        """Say which estimates depend on nothing else. There are `size` weights."""
        is_known = np.full(depends.shape[1], self.levels is not None)
        is_known[:size] = np.isin(np.arange(size), self.places)
        return ~np.asarray(depends[:, ~is_known].any(axis=1))

    def roots(self, gradients: Array) -> Array:
        """Return a root of the joint covariance of estimates that have these gradients."""
        own = centred(gradients, self.centre)[:, self.places]
        roots = own @ self.root
        if self.own is None:
            return np.asarray(roots)
        is_used = (self.own > 0) & own.any(axis=0)
        return np.hstack([roots, own[:, is_used] * np.sqrt(self.own[is_used])])

    def errors(self, gradients: Array, size: int) -> Array:
        roots, variances = self.roots(gradients[:, :size]), 0.0
        if self.levels:
            shares = gradients[:, size:]
            common, roots = roots, shares @ self.levels.loadings
            roots[:, : common.shape[1]] += common
            variances = shares**2 @ self.levels.own
        return np.asarray(np.sqrt((roots**2).sum(axis=1) + variances))


def centred(gradients: Array, centre: Array) -> Array:
    """Return the gradients in weights whose intercepts are at `centre`, and not at zero."""
    by_score = gradients.reshape(len(gradients), -1, len(centre) + 1).copy()
    by_score[..., :-1] -= by_score[..., -1:] * centre
    return by_score.reshape(gradients.shape)
