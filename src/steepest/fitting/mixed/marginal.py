"""What follows from the minimum of a criterion: the likelihood, and the weights' covariance."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from steepest.data.block import Array
from steepest.fitting.mixed.covariances import Covariances
from steepest.fitting.mixed.criteria import Criterion, Expansion, Point, Profiled
from steepest.fitting.mixed.search import Curvature, curvature_at, minimise
from steepest.fitting.reml import Reml

_MANY_ROWS, _MANY_PARAMETERS = 10_000, 20
_MOST_UNASKED = 2e9  # multiplications, for the Hessian of variances that `Reml` has chosen


class Marginal:
    def __init__(self, criterion: Criterion, point: Point, curvature: Curvature) -> None:
        self.criterion, self.point, self.curvature = criterion, point, curvature
        self.covariances = criterion.covariances

    @classmethod
    def of_shrunk_labels(cls, reml: Reml) -> Marginal | None:
        """Return that of least squares with `re()`, which is a random intercept by another name.

        Return None for any other model, or where it would be costly.
        """
        layout = reml.layout
        work = len(layout.components) * len(layout.dense) ** 2 * layout.size
        has_labels = any(block.is_shrunk_label for block in layout.blocks)
        is_direct = (
            reml.recipe.is_least_squares and reml.hessian.is_exact and not len(layout.bounds)
        )
        is_noisy = reml.summed_loss > 1e-9 * reml.null_loss
        if not (has_labels and is_direct and is_noisy and work <= _MOST_UNASKED):
            return None
        covariances = Covariances(layout, reml.matrices[0], reml.is_aliased)
        criterion = Profiled(covariances, reml.observations, is_restricted=True)
        if criterion.count < 1:
            return None
        parameters = covariances.parameters(list(reml.variances[:, None, None]))
        point = criterion.at(parameters, expansion_of(reml))
        return cls(criterion, point, curvature_at(criterion, point))

    @property
    def is_restricted(self) -> bool:
        return self.criterion.is_restricted

    @cached_property
    def most_likely(self) -> Point:
        """Return the maximum of the likelihood itself, by which unlike models can be compared."""
        if not self.is_restricted:
            return self.point
        criterion = Profiled(self.covariances, self.criterion.observations, is_restricted=False)
        start = criterion.at(self.point.parameters, self.point.expansion)
        return minimise(criterion, start, self.curvature.hessian).point

    def free_covariance(self) -> Array:
        """Return the covariance of the unpenalised coordinates.

        Where they were searched for beside θ, it allows for the error in θ. That costs a refit for
        each, so like glmer in lme4 2.0, it is left out of a large model and of a singular one.
        """
        criterion, point, covariances = self.criterion, self.point, self.covariances
        count, size = len(criterion.axes), covariances.size
        is_large = criterion.observations >= _MANY_ROWS or size + count >= _MANY_PARAMETERS
        variances = covariances.prior(point.parameters, has_zeros=True).variances
        random = criterion.layout.component[criterion.layout.is_random]
        if not count or is_large or not variances[random].all():
            return point.covariance
        curvature = curvature_at(criterion, point, self.curvature)
        # A shape is held at its estimate, as in R.
        kept = np.r_[:size, len(point.parameters) - count : len(point.parameters)]
        root = curvature.among(kept).inverse_root()[size:]
        if np.linalg.matrix_rank(root) < count:  # a separation has flattened some weight
            return point.covariance
        return np.asarray(criterion.axes @ root @ (criterion.axes @ root).T)

    def wobbles(self) -> Array:
        """Return how the point's covariance moves with each independent error in the variances."""
        point, size = self.point, self.covariances.size
        root = self.curvature.among(np.arange(size)).inverse_root()
        moves = np.tensordot(root, self.curvature.slopes[:size], (0, 0))
        # Given θ, an estimated dispersion is a multiple of a chi-squared.
        return np.concatenate([moves, point.covariance[None] * self.criterion.dispersion_error])


def expansion_of(reml: Reml) -> Expansion:
    """Return the loss about the present weights, in coordinates that are not turned."""
    turn = reml.layout.turn
    gradient = turn.inverse.transposed.times(reml.loss.gradient)[0] * reml.design.targets.weight
    matrix = turn.inverse.around(reml.matrices[0])
    return Expansion(turn.times(reml.weights)[0], reml.summed_loss, gradient, matrix)
