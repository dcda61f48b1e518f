"""The function that every solver minimises:

    Σ s·loss(z, y) / Σ s  +  alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)/2·‖w‖²)

Weights are a matrix with a row for each score (one, or one a class for softmax), ending in the
intercept. Inside, z = w·(x − centre) + b: centring changes only what the intercept means, and it
is implicit, so X is neither copied nor made dense.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design, far_from_zero
from steepest.kernels.losses import CrossEntropy, Loss, Softmax, Squared, SquaredSigmoid
from steepest.objective.geometry import Geometry, geometry_of

_PERFECT = 1e-12  # a loss below this share of the baseline's counts as a perfect fit


@dataclass(frozen=True)
class Penalty:
    alpha: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False

    @property
    def is_sparse(self) -> bool:
        return self.alpha * self.l1_ratio > 0


@dataclass(frozen=True)
class Evaluation:
    value: float
    gradient: Array  # of everything but the L1 part
    mistakes: float = -1  # the weight on the wrong side of z = 0, where it was counted


class Objective:
    def __init__(self, design: Design, loss: Loss, penalty: Penalty, fit_intercept: bool) -> None:
        self.design, self.loss, self.penalty = design, loss, penalty
        self.fit_intercept = fit_intercept
        self.shape = (design.n_classes if isinstance(loss, Softmax) else 1, design.width + 1)
        self.centre = self.shift = np.zeros(design.width)
        self.source = design.source
        self.anchor: tuple[Array, float, Array] | None = None  # see `_from_moments`
        self.stable_rates: dict[int | None, float] = {}  # by batch size, once worked out

    def on(self, design: Design) -> Objective:
        """The same function of other rows, with this one's centre and penalties."""
        other = Objective(design, self.loss, self.penalty, self.fit_intercept)
        other.centre, other.shift, other.units = self.centre, self.shift, self.units
        other.source = design.shifted_by(self.shift)
        return other

    def centred(self, centre: Array, variance: Array) -> Objective:
        """The same function, with the intercept measured at `centre`."""
        other = Objective(self.design, self.loss, self.penalty, self.fit_intercept)
        if self.fit_intercept:
            other.centre = centre
            # A column far from zero would cancel in w·x − w·centre, so it is really shifted.
            far = far_from_zero(centre, variance)
            far &= (variance > 0) | (np.abs(centre) != 1)  # a dummy that is mostly on is harmless
            other.shift = np.where(far, centre, 0.0)
            other.source = self.design.shifted_by(other.shift)
        return other

    @property
    def is_narrow(self) -> bool:
        return self.shape[0] * self.shape[1] <= NARROW

    @property
    def is_quadratic(self) -> bool:
        return isinstance(self.loss, Squared)

    @property
    def can_separate(self) -> bool:
        """Whether the minimum may lie at infinity."""
        logistic = isinstance(self.loss, CrossEntropy | Softmax | SquaredSigmoid)
        return logistic and self.penalty.alpha == 0

    @cached_property
    def units(self) -> Array:
        """What each weight is multiplied by before it is penalised."""
        if not self.penalty.standardize:
            return np.ones(self.design.width)
        mean, variance = self.design.spread()
        # A constant column has no spread. Its size keeps the penalty free of its units.
        return np.where(variance > 0, np.sqrt(variance), np.where(mean == 0, 1.0, np.abs(mean)))

    @cached_property
    def l1(self) -> Array:
        """Each weight's own L1 coefficient; the intercept's is zero."""
        strength = self.penalty.alpha * self.penalty.l1_ratio
        return np.append(strength * self.units, 0.0) if strength else np.zeros(self.shape[1])

    @cached_property
    def l2(self) -> Array:
        strength = self.penalty.alpha * (1 - self.penalty.l1_ratio)
        return np.append(strength * self.units**2, 0.0) if strength else np.zeros(self.shape[1])

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(self.design, self.fit_intercept, lambda: self.l2[:-1])

    def penalty_at(self, weights: Array) -> float:
        if not self.penalty.alpha:
            return 0.0
        ridge = float(np.vdot(weights * self.l2, weights)) / 2
        return ridge + float((np.abs(weights) @ self.l1).sum()) if self.penalty.is_sparse else ridge

    def to_user(self, weights: Array, centre: Array | None = None) -> Array:
        """With the intercept measured at x = 0."""
        user = weights.copy()
        user[:, -1] -= weights[:, :-1] @ (self.centre if centre is None else centre)
        return user

    def from_user(self, weights: Array) -> Array:
        return self.to_user(weights, -self.centre)

    def for_blocks(self, weights: Array) -> Array:
        """As they apply to the blocks of `source`."""
        return self.to_user(weights, self.centre - self.shift)

    def baseline(self) -> tuple[Array, float]:
        """The best weights that ignore X, and their value."""
        weights, value = self._baseline
        return weights.copy(), value

    @cached_property
    def _baseline(self) -> tuple[Array, float]:
        weights, targets = np.zeros(self.shape), self.design.targets
        if self.is_quadratic:
            weights[0, -1] = targets.mean * self.fit_intercept
            return weights, (targets.variance + (targets.mean - weights[0, -1]) ** 2) / 2
        shares = targets.class_weights / targets.weight
        guess = np.maximum(shares, 1e-12)
        if not self.fit_intercept:
            guess = np.full(len(shares), 1 / len(shares))
        logs = np.log(guess)
        weights[:, -1] = logs - logs.mean() if self.shape[0] > 1 else logs[1] - logs[0]
        if isinstance(self.loss, SquaredSigmoid):
            return weights, float(shares @ (1 - guess) ** 2 / 2)
        return weights, float(-xlogy(shares, guess).sum())

    @cached_property
    def floor(self) -> float:
        """The least value that a gap is measured against, since a perfect fit's minimum is 0."""
        mean = self.design.targets.mean
        return max(_PERFECT * self.baseline()[1], (1e-11 * mean) ** 2 * self.is_quadratic, 1e-300)

    def relative(self, excess: float, value: float) -> float:
        """The gap of `value`, if it is `excess` above the minimum."""
        return max(0.0, excess) / max(value - excess, self.floor)

    def evaluate(
        self, weights: Array, with_gradient: bool = True, recall: bool = False
    ) -> Evaluation:
        """`recall` spares a pass when a fit starts where the last on these rows ended."""
        if self.is_quadratic and self.design.has_moments:
            data = self._from_moments(weights)
        else:
            data = (recall and self._recalled(weights)) or self._from_rows(weights, with_gradient)
        gradient = data.gradient
        if len(gradient):
            gradient = gradient + self.l2 * weights
            if not self.fit_intercept:
                gradient[:, -1] = 0
        return Evaluation(data.value + self.penalty_at(weights), gradient, data.mistakes)

    def measure(self, weights: Array) -> Evaluation:
        """Without the gradient, and without a pass if X has no say."""
        if weights[:, :-1].any() or isinstance(self.loss, Softmax):
            return self.evaluate(weights, with_gradient=False)
        targets, z = self.design.targets, weights[0, -1]
        if self.is_quadratic:
            return Evaluation((targets.variance + (targets.mean - z) ** 2) / 2, weights[:0])
        value = targets.class_weights @ self.loss.value(z, np.arange(2.0)) / targets.weight
        return Evaluation(float(value), weights[:0], targets.class_weights[int(z < 0)])

    def hessian_times(self, vector: Array) -> Array:
        """For squared loss without a penalty: the gradient, were every target zero."""
        return self._read(partial(_multiply, self.for_blocks(vector))).gradient

    def _from_rows(self, weights: Array, with_gradient: bool) -> Evaluation:
        plain = weights.copy()
        plain[:, -1] -= self._level
        plain = self.for_blocks(plain)
        found = self._read(partial(_evaluate, self.loss, plain, self._level, with_gradient))
        if with_gradient:
            self.design.last_read = self.loss, self.centre, weights, found
        return found

    def _recalled(self, weights: Array) -> Evaluation | None:
        loss, centre, last, found = self.design.last_read or [None] * 4
        same = type(loss) is type(self.loss) and np.array_equal(centre, self.centre)
        return (
            found if same and np.array_equal(self.from_user(self.to_user(last)), weights) else None
        )

    def _read(self, work: Callable[[Block], Any]) -> Evaluation:
        value, mistakes, gradient = self.design.total(work, self.source)
        gradient = gradient / self.design.targets.weight
        gradient[:, :-1] -= gradient[:, -1:] * (self.centre - self.shift)
        return Evaluation(value / self.design.targets.weight, gradient, mistakes)

    @cached_property
    def _level(self) -> float:
        """A target far from zero is shifted too, or its offset would round every score."""
        targets = self.design.targets
        far = self.is_quadratic and far_from_zero(targets.mean, targets.variance)
        return targets.mean if far and self.fit_intercept else 0.0

    def _from_moments(self, weights: Array) -> Evaluation:
        """Squared loss is its own Taylor series, so any number of evaluations costs one pass.

        The series is taken about an anchor. Once the value is so far below the anchor's that it
        is mostly rounding, the rows are read for a new one.
        """
        moments = self.design.moments
        covariance = self._covariance
        if self.anchor is None:
            self.anchor = np.zeros(self.design.width), covariance[-1, -1] / 2, -covariance[-1, :-1]
        anchor, height, slope = self.anchor
        w, offset = weights[0, :-1], moments.mean[:-1] - self.centre
        step = w - anchor
        gradient = slope + covariance[:-1, :-1] @ step
        value = height + step @ (slope + gradient) / 2
        miss = weights[0, -1] - moments.mean[-1] + w @ offset  # the mean residual
        size = max(height, step**2 @ covariance.diagonal()[:-1])
        if value + miss**2 / 2 + self.penalty_at(weights) < 1e-5 * size:
            level = np.append(w, moments.mean[-1] - w @ offset)[None]
            read = self._from_rows(level, True)
            value = read.value - read.gradient[0, -1] ** 2 / 2
            gradient = read.gradient[0, :-1] - read.gradient[0, -1] * offset
            self.anchor = w.copy(), value, gradient
        return Evaluation(value + miss**2 / 2, np.append(gradient + miss * offset, miss)[None])

    @cached_property
    def _covariance(self) -> Array:
        return self.design.moments.scatter / self.design.moments.weight


def _evaluate(loss: Loss, weights: Array, level: float, with_gradient: bool, block: Block) -> Any:
    from steepest.kernels.passes import evaluate  # here, so that an exact fit never loads Numba

    y = block.y - level if level else block.y
    return evaluate(loss, block.X, y, block.weights, weights, with_gradient)


def _multiply(vector: Array, block: Block) -> Any:
    return _evaluate(Squared(), vector, 0.0, True, replace(block, y=np.zeros(len(block))))
