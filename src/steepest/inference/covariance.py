"""The covariance of the coefficients, from which their standard errors come."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.features import Monomials
from steepest.data.precise import precise_dot, two_sum
from steepest.data.storages.dense import Dense
from steepest.families.base import Family
from steepest.model.outcome import Fit
from steepest.objective import Objective
from steepest.objective.curvature import hessian, inverse_of
from steepest.objective.geometry import Geometry
from steepest.objective.products import CentredProducts

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True)
class Covariance:
    """root·rootᵀ is the covariance of the flattened weights, with the intercept at `centre`."""

    centre: Array
    root: Array
    known: Array  # for each weight: whether the rows settle it
    rank: int

    def of(self, rows: Array) -> Array:
        """The standard error of each of these combinations of one score's weights."""
        return np.linalg.norm(rows @ self.root, axis=-1)

    def standard_errors(self, features: Monomials) -> Array:
        """Of the weights as they are reported."""
        roots = self.root.T.reshape(self.root.shape[1], -1, len(self.centre) + 1).copy()
        roots[..., -1] -= roots[..., :-1] @ self.centre
        unknown = features.multiplied_out(np.where(self.known, 0.0, np.nan))
        return np.asarray(np.linalg.norm(features.multiplied_out(roots), axis=0) + unknown)


def why_no_errors(fit: Fit) -> str | None:
    recipe = fit.recipe
    if recipe.alpha:
        return (
            "Classical standard errors do not apply to a penalised fit, whose coefficients are "
            "shrunk on purpose. Judge it by cross-validation."
        )
    if recipe.family.why_no_errors:
        return recipe.family.why_no_errors
    if recipe.is_one_against_rest(len(fit.weights)):
        return "Standard errors are not given for classes fitted one against the rest."
    if fit.outcome.status == "separated":
        return "Standard errors do not exist, because some rows are separated."
    if fit.weights.size > NARROW:
        return f"Standard errors are not worked out for more than {NARROW:,} coefficients."
    return None


def covariance_of(
    objective: Objective, weights: Array, count: float, dispersion: float, robust: str | None
) -> Covariance:
    """`count` is the number of observations. `robust` is one of ROBUST_KINDS, or None."""
    geometry, design = objective.geometry, objective.design
    centred = objective.centred(geometry.centre, design.spread()[1])
    inside = centred.from_user(weights)
    root = _inverse_root(centred, geometry, inside)
    if len(weights) > 1:  # the weights sum to zero over the classes, and so do their errors
        by_class = root.reshape(*weights.shape, -1)
        root = (by_class - by_class.mean(axis=0)).reshape(root.shape)
    rank = (geometry.basis.shape[1] + objective.fit_intercept) * max(1, len(weights) - 1)
    if robust:
        frequencies = count == design.targets.weight
        centre, weight = centred.centre - centred.shift, design.targets.weight
        work = _Meat(
            objective.family, centred.for_blocks(inside), centre, root, weight, robust, frequencies
        )
        values, vectors = linalg.eigh(design.total(work, centred.source))
        scale = count / (count - rank) if robust == "HC1" and count > rank else 1.0
        root = root @ (vectors * np.sqrt(np.maximum(values, 0) * scale)) / design.targets.weight
    else:
        root = root * np.sqrt(dispersion / count)
    return Covariance(geometry.centre, root, _identified(geometry, objective.fit_intercept), rank)


def _inverse_root(objective: Objective, geometry: Geometry, weights: Array) -> Array:
    """R, where RRᵀ is the inverse of the Hessian in the directions that the rows span."""
    design, basis = objective.design, geometry.with_intercepts(len(weights))
    if objective.family.is_quadratic and not geometry.is_ill_conditioned:
        # The Hessian is the columns' covariance, which the geometry has already factored.
        return basis if objective.fit_intercept else basis[:, :-1]
    if not geometry.is_ill_conditioned:
        matrix = hessian(objective, weights)
        if geometry.is_full_rank and (inverse := inverse_of(matrix, objective)).is_well_conditioned:
            return inverse.basis
        matrix = basis.T @ matrix @ basis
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
    """Cross-products in the whitened basis, reached without rounding the terms."""
    terms, errors = features.expand_precisely(np.asarray(block.X.dense(), np.float64))
    head, tail = two_sum(terms, -geometry.centre)
    along = [
        precise_dot((head, tail + errors), (axis, np.zeros(1)), 1)[0] for axis in geometry.basis.T
    ]
    products = CentredProducts(Dense(np.column_stack(along)), block.weights, np.zeros(len(along)))
    return products.weighted_by(np.ones(len(block)))


@dataclass(frozen=True)
class _Meat:
    """The middle of the sandwich: Σ of each row's squared gradient, in the basis `root`."""

    family: Family
    weights: Array
    centre: Array
    root: Array
    total_weight: float
    kind: str
    frequencies: bool  # whether a row's weight is a number of copies of it

    def __call__(self, block: Block) -> Array:
        meat = np.zeros((self.root.shape[1], self.root.shape[1]))
        roots = self.root.reshape(*self.weights.shape, -1)
        for chunk in block.counted().dense_chunks():
            scores, ones = chunk.scores(self.weights), np.ones(len(chunk))
            along = np.column_stack([chunk.X.dense() - self.centre, ones]) @ roots
            copies = ones if self.frequencies else chunk.weights
            slopes = self.family.slopes(scores, chunk.y)
            if self.kind in ("HC2", "HC3") and len(roots) == 1:
                curvature = self.family.curvatures(scores, chunk.y)[:, 0]
                leverage = copies * curvature * (along[0] ** 2).sum(axis=1) / self.total_weight
                slopes /= np.maximum(1 - leverage, 1e-12)[:, None] ** (
                    0.5 if self.kind == "HC2" else 1
                )
            gradients = np.einsum("nk,knr->nr", slopes, along)
            meat += gradients.T @ (gradients * (chunk.weights * copies)[:, None])
        return meat


def observations(design: Design) -> tuple[float, bool]:
    """How many observations the rows stand for, and whether the weights are counts.

    A whole-number weight is that many copies of a row. Other weights are only relative.
    """
    fractional = design.inputs.total(_fractional_weights)
    return (design.targets.rows if fractional else design.targets.weight), not fractional


def _fractional_weights(block: Block) -> int:
    return 0 if block.weight is None else int(np.count_nonzero(block.weight % 1))
