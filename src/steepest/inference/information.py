"""The curvature of a fit's loss at its minimum, from which every kind of standard error comes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.features import Monomials
from steepest.data.precise import precise_dot, two_sum
from steepest.data.storages.dense import Dense
from steepest.fitting.objective import Objective
from steepest.fitting.objective.curvature import hessian, in_basis, inverse_of, kept_inverse_root
from steepest.fitting.objective.geometry import Geometry
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.outcome import Fit
from steepest.inference.covariance import Covariance
from steepest.inference.gradients import Gradients
from steepest.inference.limit import Limit
from steepest.inference.sandwich import Meat, Sandwich
from steepest.inference.weights import Weighting


class NoErrors(Exception):
    """There are no standard errors, for the reason in its message."""


class Information(ABC):
    """The factored Hessian of a fit. Its kinds differ only in how that is done."""

    rank: float  # the number of coefficients that the rows settle, in effect
    reported: Array  # the places in a row of weights of those that get a standard error
    has_leverages = True
    allows_unequal_variance = False  # whether even its classical errors do

    @abstractmethod
    def classical(self, dispersion: float) -> Covariance: ...

    @abstractmethod
    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Covariance, Meat]: ...

    @abstractmethod
    def sensitivities(self, places: Array) -> Array:
        """Return the inverse Hessian's rows for these weights of the first score.

        Each is shaped like the weights. Only their directions matter.
        """

    @abstractmethod
    def infinite(self) -> Array:
        """Mark the weights that a separation leaves without a finite value."""

    def dispersion(self, usual: float) -> float:
        """Return what the inverse Hessian is scaled by, given the family's own estimate."""
        return usual


class DenseInformation(Information):
    """The Hessian of a model that is narrow enough to be factored whole.

    `limit` is given if some rows are separated.
    """

    def __init__(
        self, objective: Objective, fit: Fit, weighting: Weighting, limit: Limit | None
    ) -> None:
        self.fit, self.weighting, self.limit = fit, weighting, limit
        self.geometry = geometry = objective.geometry
        self.objective = objective.centred(geometry.centre, objective.design.spread()[1])
        self.weights = self.objective.from_user(limit.weights if limit else fit.weights)
        self.rank = (geometry.basis.shape[1] + objective.fit_intercept) * max(
            1, len(fit.weights) - 1
        )
        self.reported = np.arange(fit.weights.shape[1])

    @cached_property
    def _unscaled(self) -> Covariance:
        """Return the inverse of the mean Hessian."""
        geometry, limit, weights = self.geometry, self.limit, self.weights
        bread = None if limit else kept_inverse_root(self.objective, self.fit.weights)
        if bread is None:
            bread = _summing_to_zero(
                _inverse_root(self.objective, geometry, weights, limit), weights
            )
        infinite = None
        if limit:
            directions = geometry.with_intercepts(len(weights)) @ limit.infinite
            infinite = _summing_to_zero(directions, weights)
        known = identified(geometry, self.objective.fit_intercept)
        return Covariance(geometry.centre, bread, known, int(self.rank), infinite, bread=bread)

    def classical(self, dispersion: float) -> Covariance:
        scale = np.sqrt(dispersion / self.weighting.information)
        return replace(self._unscaled, root=self._unscaled.root * scale)

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Covariance, Meat]:
        objective, design = self.objective, self.objective.design
        root = self._unscaled.root / design.targets.weight**0.5
        reported = self._unscaled.reported(root, self.fit.features)
        gradients = Gradients(
            objective.family,
            objective.for_blocks(self.weights),
            objective.centre - objective.shift,
            root,
            self.weighting,
            reported.reshape(len(reported), len(root)).T,
        )
        total = partial(design.total, source=objective.source)
        meat = sandwich.meat(gradients, total, int(self.rank))
        # Two-way clusters can give negative variances. They are removed where the Hessian is the
        # identity, so that no choice of units or origins changes the result.
        values, vectors = linalg.eigh(meat.matrix)
        return replace(self._unscaled, root=root @ (vectors * np.sqrt(np.maximum(values, 0)))), meat

    def sensitivities(self, places: Array) -> Array:
        root, centre = self._unscaled.root, self.geometry.centre
        size = len(centre) + 1
        first_score = root[:size]
        chosen = first_score[places]
        chosen[places == size - 1] -= centre @ first_score[:-1]
        moves = (chosen @ root.T).reshape(len(places), *self.weights.shape)
        moves[..., -1] -= moves[..., :-1] @ centre
        return np.asarray(moves)

    def infinite(self) -> Array:
        covariance, features = self._unscaled, self.fit.features
        is_blamed = np.append(np.isin(self.objective.design.names, self.fit.verdict.columns), False)
        if covariance.infinite is None:
            return np.tile(is_blamed, (len(self.weights), 1))
        # This is how far each weight moves when every direction of the geometry moves by 1.
        usual = covariance.sizes(self.geometry.with_intercepts(len(self.weights)), features)
        is_moved = covariance.sizes(covariance.infinite, features) > 1e-5 * usual
        # A term that depends on others moves with them, though it may have no part in this.
        return np.asarray(is_moved & (is_blamed | ~np.isnan(covariance.standard_errors(features))))


def _summing_to_zero(directions: Array, weights: Array) -> Array:
    """Centre the directions over the classes.

    With several classes the weights sum to zero over them, and so do their errors.
    """
    if len(weights) == 1:
        return directions
    by_class = directions.reshape(*weights.shape, directions.shape[1])
    return (by_class - by_class.mean(axis=0)).reshape(directions.shape)


def _inverse_root(
    objective: Objective, geometry: Geometry, weights: Array, limit: Limit | None
) -> Array:
    """Return R, where RRᵀ is the inverse of the Hessian in the directions that the rows span."""
    design = objective.design
    basis = geometry.with_intercepts(len(weights))
    if limit:
        if geometry.is_ill_conditioned:
            matrix = hessian(objective, weights, basis=geometry.basis)
        else:
            matrix = in_basis(hessian(objective, weights), geometry.with_intercepts())
        values, vectors = linalg.eigh(limit.finite.T @ matrix @ limit.finite)
        curved = values > 1e-14 * values.max(initial=0.0)  # the others are fixed by convention
        return np.asarray(basis @ limit.finite @ (vectors[:, curved] / np.sqrt(values[curved])))
    if objective.family.is_quadratic and not geometry.is_ill_conditioned:
        # The Hessian is the columns' covariance, which the geometry has already factored.
        return basis if objective.fit_intercept else basis[:, :-1]
    if not geometry.is_ill_conditioned:
        matrix = hessian(objective, weights)
        if geometry.is_full_rank and (inverse := inverse_of(matrix, objective)).is_well_conditioned:
            return inverse.basis
        matrix = in_basis(matrix, geometry.with_intercepts())
    elif objective.family.is_quadratic and objective.source.is_small:
        matrix = design.total(partial(_precise_products, design.features, geometry), design.inputs)
        matrix /= design.targets.weight
        if not objective.fit_intercept:
            matrix[-1] = matrix[:, -1] = 0
    else:
        matrix = hessian(objective, weights, basis=geometry.basis)
    return basis @ inverse_of(matrix, objective).basis


def identified(geometry: Geometry, fit_intercept: bool) -> Array:
    varying = geometry.scale > 0
    offsets = np.divide(geometry.centre, geometry.scale, out=np.zeros(len(varying)), where=varying)
    moved = np.abs(offsets @ geometry.dependencies) > 1e-7 * (1 + np.abs(offsets).max(initial=0))
    return np.append(
        varying & ~geometry.dependencies.any(axis=1), fit_intercept and not moved.any()
    )


def _precise_products(features: Monomials, geometry: Geometry, block: Block) -> Array:
    """Return the cross-products in the whitened basis, reached without rounding the terms."""
    terms, errors = features.expand_precisely(np.asarray(block.X.dense(), np.float64))
    head, tail = two_sum(terms, -geometry.centre)
    along = [
        precise_dot((head, tail + errors), (axis, np.zeros(1)), 1)[0] for axis in geometry.basis.T
    ]
    products = CentredProducts(Dense(np.column_stack(along)), block.weights, np.zeros(len(along)))
    return products.weighted_by(np.ones(len(block)))
