"""What the families share whose loss is of all the rows together, and not a sum over single rows.

Each has a baseline that the rows share: a hazard at each moment, an intercept for each matched
set, or thresholds between classes. Its likelihood eliminates that baseline, so what is left is a
convex function of the rows' scores, which does not change if they all move together. Its Hessian
in the weights is Σ curvature·xxᵀ, as in any other family, less what the baseline explains.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from steepest.families.base import SATURATED, Array, Family, Observed, Rows
from steepest.families.metrics import Tally
from steepest.families.targets import Targets

_WIDEST_COMPILED, _FEWEST_COMPILED = 200, 1 << 18  # columns, and values


def squares(values: Array, weights: Array) -> Array:
    """Return Σ weight·vvᵀ over the rows v of `values`."""
    roots, width = np.sqrt(np.maximum(weights, 0)), values.shape[1]
    if width > _WIDEST_COMPILED or values.size < _FEWEST_COMPILED:
        scaled = values * roots[:, None]
        return np.asarray(scaled.T @ scaled)
    from steepest.kernels.products import cross_products

    return cross_products(values, roots, roots, np.zeros(width + 1))[:width, :width]


class Departures(NamedTuple):
    """Further coefficients that the model holds at zero, with a run of them for each contrast."""

    gradient: Array  # of the summed loss, with a row for each contrast and a column for each term
    information: Array  # of those, flattened, once everything that was fitted is allowed for


class Point(ABC):
    """The summed loss at some scores. A row's slope and curvature include its weight.

    X is always dense, with the rows in the likelihood's order.
    """

    value: float
    slopes: Array
    curvatures: Array
    thresholds: Array = np.empty(0)  # the part of the baseline that is reported

    @abstractmethod
    def explained(self, X: Array) -> Array:
        """Return the part of Σ curvature·xxᵀ that the baseline takes up."""

    def hessian(self, X: Array) -> Array:
        return squares(X, self.curvatures) - self.explained(X)

    @abstractmethod
    def row_gradients(self, X: Array) -> Array:
        """Return each row's pull on the weights and then the thresholds, for a weight of 1."""

    def threshold_moves(self, X: Array) -> tuple[Array, Array]:
        """Return the thresholds' slopes in the weights, and a root of their own inverse Hessian."""
        return np.empty((0, X.shape[1])), np.empty((0, 0))

    def departures(self, X: Array, inverse: Array) -> Departures | None:
        """Return what tests the model's assumption, given the inverse of the `hessian`."""
        return None


class Likelihood(ABC):
    """The loss of some rows, as a function of their scores.

    It has its own `order` of the rows, which leaves out those that tell it nothing.
    """

    order: Array
    starts: Array  # of the runs of rows that are compared only with each other
    weights: Array
    constant = 0.0  # by which minus the log-likelihood exceeds the loss

    def observations(self, weights_count: bool) -> float:
        """Return the number that BIC goes by."""
        return float(self.weights.sum()) if weights_count else len(self.weights)

    @abstractmethod
    def at(self, scores: Array) -> Point: ...

    @abstractmethod
    def rivals(self, moves: Array) -> Array:
        """Return the most that any row moves which each row should outrank; −∞ if there is none."""


class JointFamily(Family):
    is_joint = can_separate = True
    why_nothing_to_compare = ""  # the error for a likelihood that has no row
    bound: Likelihood  # once it has been put `on` the rows of a fit

    @abstractmethod
    def likelihood(self, rows: Observed) -> Likelihood: ...

    def on(self, likelihood: Likelihood) -> Self:
        """Return the family for scores that are of all this likelihood's rows, in its order."""
        other = copy.copy(self)
        other.bound = likelihood
        return other

    def tally_of_bound(
        self, scores: Array, loss: float, null_loss: float, targets: Targets
    ) -> Tally | None:
        """Tally the rows of the fit, if their likelihood spares the work of sorting them again."""
        return None

    def curvatures(self, scores: Array, y: Array) -> Array:
        return (self.bound.at(scores[:, 0]).curvatures / self.bound.weights)[:, None]

    def move_sizes(self, moves: Array, curvatures: Array) -> Array:
        """A row can move against another by the two's moves together."""
        return np.where(np.abs(curvatures[:, 0]) > SATURATED, 2 * np.abs(moves[:, 0]), 0.0)

    def escape_signs(self, y: Array) -> Array:
        return np.zeros_like(y)

    def gains(self, moves: Array, y: Array) -> Array:
        """Return what each row gains on the rivals that move most and least."""
        own = moves[:, 0]
        gains = np.column_stack([own - self.bound.rivals(own), own + self.bound.rivals(-own)])
        return np.where(np.isfinite(gains), gains, 0.0)

    def null_intercepts(self, rows: Rows) -> Array:
        return np.zeros(1)

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        return math.nan  # only the likelihood knows it
