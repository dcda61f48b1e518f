"""The covariance of the coefficients, from which their standard errors come."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.features import Monomials
from steepest.data.precise import precise_dot, two_sum
from steepest.data.storages.dense import Dense
from steepest.fitting.objective import Objective
from steepest.fitting.objective.curvature import hessian, in_basis, inverse_of
from steepest.fitting.objective.geometry import Geometry
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.outcome import Fit
from steepest.inference.limit import Limit
from steepest.inference.sandwich import Gradients, Sandwich
from steepest.inference.weights import Weighting


@dataclass(frozen=True)
class Covariance:
    """root·rootᵀ is the covariance of the flattened weights, with the intercept at `centre`."""

    centre: Array
    root: Array
    known: Array  # for each weight: whether the rows settle it
    rank: int
    infinite: Array | None = None  # the directions in which separation leaves the weights free
    lone: Array | None = None  # and the pull of each row that alone settles some combination
    bread: Array | None = None  # a root of the inverse of the mean Hessian
    is_complete = True  # whether `root` holds all of it

    def own_test(self, columns: Array) -> tuple[float, int] | None:
        """Return these weights' chi-squared and degrees of freedom, if `root` cannot give them."""
        return None

    def of(self, rows: Array) -> Array:
        """Return the standard error of each of these combinations of one score's weights."""
        return np.linalg.norm(rows @ self.root, axis=-1)

    def for_intervals(self) -> tuple[Covariance, bool]:
        """Return what a model file keeps, and whether it is more than an average over the rows."""
        if self.infinite is None:
            return self, True
        # So that a separated row's interval has no real bound.
        return replace(self, root=np.hstack([self.root, 1e3 * self.infinite])), True

    def standard_errors(self, features: Monomials) -> Array:
        """Return the standard errors of the weights as they are reported."""
        unknown = features.multiplied_out(np.where(self.known, 0.0, np.nan))
        return np.asarray(self.sizes(self.root, features) + unknown)

    def moved_by(self, directions: Array | None, features: Monomials, usual: Array) -> Array:
        """Mark each reported weight that these directions move, compared with its `usual` size."""
        if directions is None:
            return np.zeros(usual.shape, bool)
        return np.asarray(self.sizes(directions, features) > 1e-5 * usual)

    def sizes(self, directions: Array, features: Monomials) -> Array:
        """Return how far the directions move each reported weight, as a root sum of squares."""
        return np.asarray(np.linalg.norm(self.reported(directions, features), axis=0))

    def reported(self, directions: Array, features: Monomials) -> Array:
        """Return each direction, shaped like the weights and in the terms they are reported in."""
        size = len(self.centre) + 1
        moves = directions.T.reshape(directions.shape[1], len(directions) // size, size).copy()
        moves[..., -1] -= moves[..., :-1] @ self.centre
        return features.multiplied_out(moves)


def why_no_errors(fit: Fit) -> str | None:
    recipe = fit.recipe
    if recipe.alpha:
        return (
            "Classical standard errors do not apply to a penalised fit, whose coefficients are "
            "shrunk on purpose. Judge it by cross-validation."
        )
    if recipe.positive:
        return "Standard errors do not apply to coefficients that are kept from going below zero."
    if recipe.family.why_no_errors:
        return recipe.family.why_no_errors
    if recipe.is_one_against_rest(len(fit.weights)):
        return "Standard errors are not given for classes fitted one against the rest."
    return None


def covariance_of(
    objective: Objective,
    weights: Array,
    weighting: Weighting,
    dispersion: float,
    sandwich: Sandwich | None,
    limit: Limit | None = None,
) -> Covariance:
    """Return the covariance of the weights. `limit` is given if some rows are separated."""
    geometry, design = objective.geometry, objective.design
    centred = objective.centred(geometry.centre, design.spread()[1])
    inside = centred.from_user(limit.weights if limit else weights)
    bread = _summing_to_zero(_inverse_root(centred, geometry, inside, limit), weights)
    infinite = lone = None
    if limit:
        infinite = _summing_to_zero(
            geometry.with_intercepts(len(weights)) @ limit.infinite, weights
        )
    rank, weight = rank_of(objective), design.targets.weight
    root = bread * np.sqrt(dispersion / weighting.information)
    if sandwich:
        gradients = Gradients(
            objective.family,
            centred.for_blocks(inside),
            centred.centre - centred.shift,
            bread / weight**0.5,
            weighting,
        )
        meat, alone = sandwich.meat(
            gradients, lambda work: design.total(work, centred.source), rank
        )
        lone = bread @ np.array(alone).T if alone else None
        root = _root_of(bread, meat / weight, geometry.centre)
    known = _identified(geometry, objective.fit_intercept)
    return Covariance(geometry.centre, root, known, rank, infinite, lone, bread)


def rank_of(objective: Objective) -> int:
    size = objective.geometry.basis.shape[1] + objective.fit_intercept
    return size * max(1, objective.shape[0] - 1)


def square_root(covariance: Array) -> Array:
    """Return R, where RRᵀ is this matrix. Its diagonal is scaled to 1, so units do not matter."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0))
    values, vectors = linalg.eigh(covariance / scale / scale[:, None])
    kept = values >= 1e-14 * values[-1]
    return np.asarray(scale[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def _root_of(bread: Array, meat: Array, centre: Array) -> Array:
    values, vectors = linalg.eigh(meat)
    if values.min(initial=0) >= -1e-10 * values.max(initial=0) or len(bread) > len(centre) + 1:
        return np.asarray(bread @ (vectors * np.sqrt(np.maximum(values, 0))))
    # Two-way clusters can give negative variances. As in fixest, they are removed in the user's
    # units.
    plain = np.vstack([bread[:-1], bread[-1] - centre @ bread[:-1]])
    values, vectors = linalg.eigh(plain @ meat @ plain.T)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return np.vstack([root[:-1], root[-1] + centre @ root[:-1]])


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


def _identified(geometry: Geometry, fit_intercept: bool) -> Array:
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
