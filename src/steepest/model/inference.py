"""The covariance of the coefficients, from which their standard errors come."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block, densified
from steepest.data.design import NARROW, Design
from steepest.data.features import Monomials
from steepest.data.precise import precise_dot, two_sum
from steepest.kernels.losses import Softmax
from steepest.model.outcome import Fit
from steepest.objective import Objective
from steepest.objective.curvature import hessian, inverse_of, products, scores_of
from steepest.objective.geometry import Geometry

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True)
class Uncertainty:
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
    if recipe.kind == "perceptron" or (recipe.kind == "logistic" and recipe.loss != "log"):
        return "Standard errors are not defined for this loss, which is not a likelihood."
    if recipe.kind == "adaline" and len(fit.weights) > 1:
        return "Standard errors are not given for classes fitted one against the rest."
    if fit.outcome.status == "separated":
        return "Standard errors do not exist, because the classes are separated."
    if fit.weights.size > NARROW:
        return f"Standard errors are not worked out for more than {NARROW:,} coefficients."
    return None


def uncertainty(
    objective: Objective, weights: Array, count: float, variance: float, robust: str | None
) -> Uncertainty:
    """`count` is the number of observations, and `variance` the dispersion of one of them."""
    geometry, design = objective.geometry, objective.design
    centred = objective.centred(geometry.centre, design.spread()[1])
    inside = centred.from_user(weights)
    basis = geometry.with_intercepts(len(weights))
    if objective.is_quadratic and geometry.is_thin and objective.source.is_small:
        matrix = design.total(partial(_precise_products, design.features, geometry), design.inputs)
        matrix /= design.targets.weight
        matrix[-1] *= objective.fit_intercept
        matrix[:, -1] *= objective.fit_intercept
    elif geometry.is_thin:
        matrix = hessian(centred, inside, basis=geometry.basis)
    else:
        matrix = basis.T @ hessian(centred, inside) @ basis
    root = basis @ inverse_of(matrix, centred).basis
    if len(weights) > 1:  # the weights sum to zero over the classes, and so do their errors
        by_class = root.reshape(*weights.shape, -1)
        root = (by_class - by_class.mean(axis=0)).reshape(root.shape)
    rank = (geometry.basis.shape[1] + objective.fit_intercept) * max(1, len(weights) - 1)
    if robust:
        frequencies = count == design.targets.weight
        work = partial(
            _meat, _Plain(centred), centred.for_blocks(inside), root, robust, frequencies
        )
        values, vectors = linalg.eigh(design.total(work, centred.source))
        scale = count / (count - rank) if robust == "HC1" and count > rank else 1.0
        root = root @ (vectors * np.sqrt(np.maximum(values, 0) * scale)) / design.targets.weight
    else:
        root = root * np.sqrt(variance / count)
    return Uncertainty(geometry.centre, root, _identified(geometry, objective.fit_intercept), rank)


def _identified(geometry: Geometry, fit_intercept: bool) -> Array:
    varying = geometry.scale > 0
    offsets = np.divide(geometry.centre, geometry.scale, out=np.zeros(len(varying)), where=varying)
    moved = np.abs(offsets @ geometry.dependencies) > 1e-7 * (1 + np.abs(offsets).max(initial=0))
    return np.append(
        varying & ~geometry.dependencies.any(axis=1), fit_intercept and not moved.any()
    )


def _precise_products(features: Monomials, geometry: Geometry, block: Block) -> Array:
    """Cross-products in the whitened basis, reached without rounding the terms."""
    terms, errors = features.expand_precisely(np.asarray(densified(block.X), np.float64))
    head, tail = two_sum(terms, -geometry.centre)
    along = [precise_dot((head, tail + errors), (axis, 0.0), 1)[0] for axis in geometry.basis.T]
    return products(np.column_stack(along), block.weights, np.zeros(len(along)))


class _Plain:
    """What `_meat` needs of an objective, without the source, which must not travel with it."""

    def __init__(self, objective: Objective) -> None:
        self.loss, self.centre = objective.loss, objective.centre - objective.shift
        self.weight = objective.design.targets.weight


def _meat(
    plain: _Plain, weights: Array, root: Array, kind: str, frequencies: bool, block: Block
) -> Array:
    """Σ of each row's squared gradient, in the basis that whitens the Hessian."""
    meat = np.zeros((root.shape[1], root.shape[1]))
    roots = root.reshape(*weights.shape, -1)
    for chunk in block.dense_chunks():
        scores, loss = scores_of(chunk.X, weights), plain.loss
        along = np.column_stack([chunk.X - plain.centre, np.ones(len(chunk))]) @ roots
        copies = 1.0 if frequencies else chunk.weights
        if isinstance(loss, Softmax):
            slopes = loss.probabilities(scores) - (chunk.y[:, None] == range(len(weights)))
        else:
            slopes = loss.slope(scores, chunk.y[:, None])
            if kind in ("HC2", "HC3"):
                curvature = loss.curvature(scores[:, 0])
                leverage = copies * curvature * (along[0] ** 2).sum(axis=1) / plain.weight
                slopes /= np.maximum(1 - leverage, 1e-12)[:, None] ** (0.5 if kind == "HC2" else 1)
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
