"""Minus twice the log of a likelihood from which the penalised coordinates are integrated out.

With the penalised Hessian M, and u standardised, each criterion is a function of the least
penalised loss, plus log|M|. Its gradient in the covariance of u is Σ(I − M⁻¹ − uuᵀ/φ), where the
sum is over the groups' own blocks and φ is the dispersion.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix, Factor
from steepest.fitting.mixed.covariances import Covariances, Prior


@dataclass(frozen=True)
class Expansion:
    """The summed loss to second order, about some weights. Its coordinates are not turned."""

    weights: Array
    value: float
    gradient: Array
    matrix: BlockedMatrix

    @cached_property
    def pull(self) -> Array:
        """Return minus the gradient at zero."""
        return self.matrix.times(self.weights) - self.gradient

    def at(self, weights: Array) -> float:
        move = weights - self.weights
        return float(self.value + move @ (self.gradient + self.matrix.times(move) / 2))


@dataclass(frozen=True)
class Point:
    parameters: Array
    value: float
    gradient: Array
    weights: Array  # in the prior's own coordinates
    penalised_loss: float
    log_determinant: float
    dispersion: float
    covariance: Array  # of the unpenalised coordinates, if θ were known
    expansion: Expansion  # from which a point nearby can start
    tilt: Array | None = None  # half the slope of log|M| in the unpenalised coordinates


class Criterion(ABC):
    """A function of θ, and perhaps of further parameters, which follow it."""

    is_cheap = True  # whether it can afford central differences
    is_restricted = False  # whether the unpenalised weights are integrated out too
    dispersion_error = 0.0  # its relative standard error, given θ
    axes = np.empty((0, 0))  # along which the last parameters move the unpenalised coordinates

    def __init__(self, covariances: Covariances, observations: float) -> None:
        self.covariances, self.observations = covariances, observations
        self.layout = layout = covariances.layout
        self.free = np.flatnonzero(layout.is_free & ~covariances.is_aliased)
        self._free_among_dense = (self.free + 1) % layout.size  # where the intercept comes first

    @abstractmethod
    def at(self, parameters: Array, near: Expansion) -> Point: ...

    def scales(self, point: Point) -> tuple[Array, Array]:
        """Return how far each parameter may move in one step, and roughly its standard error."""
        return self.covariances.scales(point.parameters)

    def shape_at(self, parameters: Array) -> float | None:
        """Return the family's shape, if that is among the parameters."""
        return None

    def known_hessian(self, point: Point) -> Array:
        """Return the Hessian in the last parameters, if a good one comes without differences."""
        return np.empty((0, 0))

    def _holding_free(self, prior: Prior) -> Array:
        return np.where(self.layout.is_free, np.inf, prior.precision)

    def _log_determinant(self, factor: Factor, prior: Prior) -> float:
        return factor.log_determinant() - float(np.log(prior.precision[~self.layout.is_free]).sum())

    def _among_free(self, inverse: BlockedMatrix) -> Array:
        return inverse.dense[np.ix_(self._free_among_dense, self._free_among_dense)]

    def _gradient(
        self,
        parameters: Array,
        prior: Prior,
        inverse: BlockedMatrix,
        pairs: Sequence[tuple[Array, Array]],
    ) -> Array:
        """Return the gradient in θ. The outer products of the `pairs` stand for uuᵀ/φ."""
        excesses = []
        for shared in self.covariances.shared:
            places = shared.places
            used = inverse.blocks_at(places).sum(axis=2)
            used += sum(left[places] @ right[places].T for left, right in pairs)
            roots = np.sqrt(prior.precision[places[:, 0]])
            standardised = (used + used.T) / 2 * roots * roots[:, None]
            excesses.append(places.shape[1] * np.eye(len(places)) - standardised)
        return self.covariances.gradient(parameters, prior, excesses)


class Profiled(Criterion):
    """The criterion of least squares, with the weights and the dispersion profiled out.

    It needs only the cross-products, so no step reads the rows. If it `is_restricted`, the
    unpenalised weights are integrated out as well, which makes it REML's.
    """

    def __init__(self, covariances: Covariances, observations: float, is_restricted: bool) -> None:
        super().__init__(covariances, observations)
        self.is_restricted = is_restricted
        self.count = observations - len(self.free) * is_restricted
        self.dispersion_error = math.sqrt(2 / max(self.count, 1))
        self.is_cheap = len(self.layout.dense) * self.layout.size < 20_000

    def at(self, parameters: Array, near: Expansion) -> Point:
        prior = self.covariances.prior(parameters)
        matrix = prior.turn.around(near.matrix)
        factor = Factor(matrix, prior.precision)
        weights = factor.solve(prior.turn.transposed.times(near.pull[None])[0])
        penalty = np.where(self.layout.is_free, 0.0, prior.precision) @ weights**2 / 2
        loss = max(near.at(prior.turn.times(weights[None])[0]) + penalty, 1e-300)
        dispersion = 2 * loss / self.count

        if not self.is_restricted:
            factor = Factor(matrix, self._holding_free(prior))
        inverse, log_determinant = factor.inverse_parts(), self._log_determinant(factor, prior)
        return Point(
            parameters,
            log_determinant + self.count * (1 + math.log(2 * math.pi * dispersion)),
            self._gradient(parameters, prior, inverse, [(weights, weights / dispersion)]),
            weights,
            loss,
            log_determinant,
            dispersion,
            self._among_free(inverse) * dispersion,
            near,
        )
