"""The function that every solver minimises:

    Σ s·loss(z, y) / Σ s  +  alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)/2·‖w‖²)

Weights are a matrix with a row for each score (one, or one a class for softmax), ending in the
intercept. Inside, z = w·(x − centre) + b. Centring changes only what the intercept means, and it
is done by adjusting sums, so X is neither copied nor made dense.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design, far_from_zero
from steepest.data.storages.base import FEWEST_COMPILED
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.families.metrics import Tally
from steepest.fitting.objective.blocks import Ridges
from steepest.fitting.objective.geometry import Geometry, geometry_of, plain_geometry
from steepest.fitting.objective.products import hessian_of
from steepest.notes import Option

_PERFECT = 1e-12  # a loss below this share of the baseline's counts as a perfect fit
_MANY_SCORES = 8
_FEW_SCORES = 1 << 14  # up to which NumPy is done before Numba could even be loaded
Sums = tuple[float, float, Array]  # of the loss, the mistakes and the gradient
SumLoss = Callable[[Array, bool, Block], Sums]  # from the weights, and whether to find the gradient


@dataclass(frozen=True)
class Penalty:
    alpha: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    positive: bool = False  # whether no coefficient may be below zero
    ridges: Ridges | None = None  # of the term blocks, if each has its own

    @property
    def is_sparse(self) -> bool:
        """Say whether it holds some weights at exactly zero."""
        return self.alpha * self.l1_ratio > 0 or self.positive


@dataclass(frozen=True)
class Evaluation:
    value: float
    gradient: Array  # of everything but the L1 part; empty if it was not asked for
    mistakes: float = -1  # the weight of the rows in the wrong class, or −1 if not counted
    loss: Evaluation | None = None  # the same without the penalty


class Objective:
    separation_cure: tuple[str, tuple[Option, ...]] = (
        "Set {} above 0 for a finite answer.",
        (Option("alpha"),),
    )
    wanted_gap = math.inf  # which a fit with no tolerance of its own goes on to, however large

    def __init__(
        self, design: Design, family: Family, penalty: Penalty, fit_intercept: bool
    ) -> None:
        self.design, self.family, self.penalty = design, family, penalty
        self.fit_intercept = fit_intercept
        self.shape = (family.n_scores, design.width + 1)
        self.centre = np.zeros(design.width)
        self.shift = np.zeros(design.width)  # the part of the centre that `source` really subtracts
        self.source = design.source
        self.anchor: tuple[Array, float, Array] | None = None  # see `QuadraticObjective`
        self.stable_rates: dict[int | None, float] = {}  # by batch size, once worked out

    # Other forms of the same function.

    def uncentred(self, design: Design | None = None) -> Self:
        return type(self)(design or self.design, self.family, self.penalty, self.fit_intercept)

    def on(self, design: Design) -> Self:
        """Return the same function of other rows, with this one's centre and penalties."""
        other = self.uncentred(design)
        other.centre, other.shift, other.units = self.centre, self.shift, self.units
        other.source = design.shifted_by(self.shift)
        return other

    def centred(self, centre: Array, variance: Array) -> Self:
        """Return the same function, with the intercept measured at `centre`."""
        other = self.uncentred()
        if self.fit_intercept:
            other.centre = centre
            # A column far from zero would cancel in w·x − w·centre, so it is really shifted.
            far = far_from_zero(centre, variance)
            far &= (variance > 0) | (np.abs(centre) != 1)  # a dummy that is mostly on is harmless
            other.shift = np.where(far, centre, 0.0)
            other.source = self.design.shifted_by(other.shift)
        return other

    def centred_on_mean(self) -> Self:
        return self.centred(*self.design.spread())

    def with_moments(self) -> Self:
        """Return the same function, uncentred and on the design with its moments."""
        return self.uncentred(self.design.with_moments())

    def summarised(self) -> Self:
        """Return a form that can be evaluated without reading the rows, if the family has one."""
        return self

    # Facts about it.

    @property
    def n_weights(self) -> int:
        return math.prod(self.shape)

    @property
    def is_narrow(self) -> bool:
        return self.n_weights <= NARROW

    @property
    def is_costly_to_factor(self) -> bool:
        """Say whether factoring the Hessian costs more than the many passes that can replace it.

        Only a penalty can prove the gap from passes alone.
        """
        rows, width = self.source.n_rows, self.design.width
        is_sparse = self.source.is_sparse and width**3 > 1000 * rows * self.source.row_size
        return self.penalty.alpha > 0 and width > 500 and (is_sparse or width > 2 * rows)

    @property
    def can_separate(self) -> bool:
        """Say whether the minimum may lie at infinity."""
        return self.family.can_separate and len(self.free_columns) > 0

    @property
    def free_columns(self) -> Array:
        """Return the columns that no penalty keeps finite."""
        return np.arange(0 if self.penalty.alpha else self.design.width)

    @property
    def curvature_scale(self) -> float:
        """Return the largest curvature of the loss, or its usual one if it has no bound."""
        bound = self.family.loss.bound
        return bound if math.isfinite(bound) else self.family.typical_curvature(self.design.targets)

    @cached_property
    def geometry(self) -> Geometry:
        if self.l2.any():
            return geometry_of(self.design, self.fit_intercept, self.l2[:-1])
        return plain_geometry(self.design.with_moments(), self.fit_intercept)

    # The penalty.

    @cached_property
    def units(self) -> Array:
        """Return what each weight is multiplied by before it is penalised."""
        if not self.penalty.standardize:
            return np.ones(self.design.width)
        mean, variance = self.design.spread()
        # A constant column has no spread. Its size keeps the penalty free of its units.
        return np.where(variance > 0, np.sqrt(variance), np.where(mean == 0, 1.0, np.abs(mean)))

    @cached_property
    def l1(self) -> Array:
        """Return each weight's own L1 coefficient; the intercept's is zero."""
        strength = self.penalty.alpha * self.penalty.l1_ratio
        return np.append(strength * self.units, 0.0) if strength else np.zeros(self.shape[1])

    @cached_property
    def l2(self) -> Array:
        strength = self.penalty.alpha * (1 - self.penalty.l1_ratio)
        return np.append(strength * self.units**2, 0.0) if strength else np.zeros(self.shape[1])

    @cached_property
    def l1_below(self) -> Array:
        """Return each weight's L1 coefficient below zero. Infinity keeps it from going there."""
        return (
            np.append(np.full(self.design.width, np.inf), 0.0) if self.penalty.positive else self.l1
        )

    def least_subgradient(self, weights: Array, gradient: Array) -> Array:
        """Return the shortest subgradient.

        It is zero for a weight that the penalty holds at zero.
        """
        at_zero = gradient - np.clip(gradient, -self.l1, self.l1_below)
        return np.where(weights == 0, at_zero, gradient + self.l1 * np.sign(weights))

    def penalty_at(self, weights: Array) -> float:
        if not (self.penalty.alpha or self.penalty.ridges):
            return 0.0
        ridge = float(np.vdot(weights * self.l2, weights)) / 2
        return ridge + float((np.abs(weights) @ self.l1).sum()) if self.penalty.is_sparse else ridge

    # Where the intercept is measured.

    def to_user(self, weights: Array, centre: Array | None = None) -> Array:
        """Return the weights with the intercept measured at x = 0."""
        user = weights.copy()
        user[:, -1] -= weights[:, :-1] @ (self.centre if centre is None else centre)
        return user

    def from_user(self, weights: Array) -> Array:
        return self.to_user(weights, -self.centre)

    def for_blocks(self, weights: Array) -> Array:
        """Return the weights as they apply to the blocks of `source`."""
        return self.to_user(weights, self.centre - self.shift)

    def from_blocks(self, weights: Array) -> Array:
        """Undo `for_blocks`, for weights that are zero outside the `free_columns`."""
        return self.to_user(weights, self.shift - self.centre)

    def thresholds(self, weights: Array) -> tuple[float, ...]:
        """Return the thresholds between ordered classes that go with the user's weights."""
        return ()

    def known_tally(self, weights: Array) -> Tally | None:
        """Return the tally of the rows at the user's weights, if there is a quick way to it."""
        return None

    # The null model, and the gap.

    def require_possible(self, weights: Array, margin: float = 1e-6) -> None:
        """Refuse weights that bring a row's score to the end of the range that its link allows."""
        if not self.family.takes_any_score:
            plain, design = self.to_user(weights), self.design
            fitted = design.scored(lambda block: design.features(block).scores(plain))
            self.family.require_possible(fitted, margin)

    def null_weights(self) -> Array:
        """Return the best weights that ignore X."""
        weights = np.zeros(self.shape)
        weights[:, -1] = self._null_intercepts
        return weights

    @cached_property
    def _null_intercepts(self) -> Array:
        if not self.fit_intercept:
            if not (self.family.takes_any_score or self.design.targets.has_offset):
                raise InputError(
                    f"{self.family.title} starts from a constant, at which every mean is "
                    "possible. Keep the intercept, or leave out --link."
                )
            return np.zeros(self.shape[0])
        return self.family.null_intercepts(self.design)

    @cached_property
    def null_value(self) -> float:
        return self.family.constant_loss(self._null_intercepts, self.design)

    @cached_property
    def floor(self) -> float:
        """Return the least value to measure a gap against, since a perfect fit's minimum is 0."""
        return max(_PERFECT * self.null_value, self._rounding_floor(), 1e-300)

    def _rounding_floor(self) -> float:
        """Return the loss of scores that are right to about eleven digits."""
        size = max(1.0, float(np.abs(self._null_intercepts).max()))
        return 1e-22 * size**2 * self.family.typical_curvature(self.design.targets)

    def relative(self, excess: float, value: float) -> float:
        """Return the gap of `value`, if it is `excess` above the minimum."""
        if not excess < math.inf:
            return math.inf
        return max(0.0, excess) / max(value - excess, self.floor)

    # Its value and derivatives.

    def evaluate(self, weights: Array, with_gradient: bool = True) -> Evaluation:
        return self.with_penalty(weights, self.mean_loss(weights, with_gradient))

    def with_penalty(self, weights: Array, loss: Evaluation) -> Evaluation:
        gradient = loss.gradient
        if len(gradient):
            gradient = gradient + self.l2 * weights
            if not self.fit_intercept:
                gradient[:, -1] = 0
        return Evaluation(loss.value + self.penalty_at(weights), gradient, loss.mistakes, loss)

    def mean_loss(self, weights: Array, with_gradient: bool = True) -> Evaluation:
        """Return the rows' part of `evaluate`."""
        plain = self.for_blocks(weights)
        return self.read(partial(self.sum_loss, plain, with_gradient))

    @property
    def sum_loss(self) -> SumLoss:
        """Return the function that sums a block's loss. Both kinds use the family's formulas."""
        rows = self.source.n_rows
        is_few = (
            rows * self.shape[0] <= _FEW_SCORES and rows * self.source.row_size <= FEWEST_COMPILED
        )
        return partial(_sum_uncompiled if is_few else _sum_compiled, self.family)

    def read(self, work: Callable[[Block], Sums]) -> Evaluation:
        """Add up `work` over the blocks, and put the gradient in terms of the centred columns."""
        value, mistakes, gradient = self.design.total(work, self.source)
        gradient = gradient / self.design.targets.weight
        gradient[:, :-1] -= gradient[:, -1:] * (self.centre - self.shift)
        mistakes = mistakes if self.family.classifies else -1
        return Evaluation(value / self.design.targets.weight, gradient, mistakes)

    def measure(self, weights: Array) -> Evaluation:
        """Evaluate without the gradient, and without reading X if every coefficient is zero."""
        if weights[:, :-1].any() or self.design.targets.has_offset:
            return self.evaluate(weights, with_gradient=False)
        intercepts, mistakes = weights[:, -1], -1.0
        if self.family.classifies and self.design.n_classes:
            predicted = self.family.predict(intercepts[None])
            mistakes = np.delete(self.design.targets.class_weights, predicted).sum()
        return Evaluation(self.family.constant_loss(intercepts, self.design), weights[:0], mistakes)

    def summed_hessian(
        self, weights: Array, columns: Array | None = None, basis: Array | None = None
    ) -> Array:
        """Return the rows' part of `curvature.hessian`, not yet divided by their weight."""
        plain = self.for_blocks(weights)
        centre = self.centre - self.shift
        work = partial(hessian_of, self.family, plain, centre, columns, basis)
        is_large = columns is None and basis is None and self.design.width > 400
        return self.design.total(work, self.source.coarser() if is_large else self.source)


def _sum_compiled(family: Family, weights: Array, with_gradient: bool, block: Block) -> Sums:
    from steepest.kernels import passes

    loss = family.loss
    if len(weights) >= _MANY_SCORES and not block.X.is_sparse:
        X = block.X.dense()
        return passes.evaluate_by_blas(loss, X, block.y, block.weights, weights, with_gradient)
    rows = block.X.for_passes()
    return passes.evaluate(loss, rows, block.y, block.weights, block.offset, weights, with_gradient)


def _sum_uncompiled(family: Family, weights: Array, with_gradient: bool, block: Block) -> Sums:
    scores, y, shares = block.scores(weights), block.y, block.weights
    if (
        block.weight is not None
    ):  # an absent row must not spoil the sums, even if its loss overflows
        scores = scores * (shares > 0)[:, None]
    value = shares @ family.values(scores, y) + 0 * scores.sum()  # an infinite score makes it NaN
    mistakes = shares @ family.is_mistaken(scores, y) if family.classifies else 0.0
    gradient = np.empty((len(weights) if with_gradient else 0, weights.shape[1]))
    if with_gradient:
        slopes = family.slopes(scores, y) * shares[:, None]
        gradient[:, :-1], gradient[:, -1] = block.X.transposed_times(slopes).T, slopes.sum(axis=0)
    return float(value), float(mistakes), gradient
