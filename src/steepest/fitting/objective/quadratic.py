"""The objective of least squares, which can be worked out from the moments of the rows alone."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import far_from_zero
from steepest.data.moments import Moments
from steepest.fitting.objective.objective import Evaluation, Objective, SumLoss, Sums
from steepest.fitting.objective.products import bordered


class QuadraticObjective(Objective):
    def summarised(self) -> Self:
        return self.with_moments()

    def _rounding_floor(self) -> float:
        return (1e-11 * self.design.targets.mean) ** 2

    def mean_loss(self, weights: Array, with_gradient: bool = True) -> Evaluation:
        if self.design.moments is None:
            return self._from_rows(weights, with_gradient)
        return self._from_moments(weights, self.design.moments)

    def summed_hessian(
        self, weights: Array, columns: Array | None = None, basis: Array | None = None
    ) -> Array:
        moments = self.design.moments
        if moments is None or basis is not None:
            return super().summed_hessian(weights, columns, basis)
        if columns is None:
            return bordered(moments, self.centre)
        return bordered(moments.select(columns), self.centre[columns])

    def hessian_times(self, vector: Array) -> Array:
        """Multiply a vector by the Hessian without its penalty.

        The product is what the gradient would be if every target were zero.
        """
        return self.read(partial(_against_zero, self.sum_loss, self.for_blocks(vector))).gradient

    def _from_rows(self, weights: Array, with_gradient: bool) -> Evaluation:
        plain = weights.copy()
        plain[:, -1] -= self._target_shift
        plain = self.for_blocks(plain)
        return self.read(partial(_shifted, self.sum_loss, plain, self._target_shift, with_gradient))

    @cached_property
    def _target_shift(self) -> float:
        """Return what to subtract from the target.

        A target far from zero is shifted too, or its size would round every score.
        """
        targets = self.design.targets
        far = self.fit_intercept and far_from_zero(targets.mean, targets.variance)
        return targets.mean if far else 0.0

    def _from_moments(self, weights: Array, moments: Moments) -> Evaluation:
        """Evaluate the loss without the rows: a quadratic is its second-order Taylor series.

        The series is taken about a point called the anchor. Once the value is so far below the
        anchor's that it is mostly rounding, the rows are read once more, for a new anchor.
        """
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
        moments = self.design.measure_moments()
        return moments.scatter / moments.weight


def _shifted(
    sum_loss: SumLoss, weights: Array, shift: float, with_gradient: bool, block: Block
) -> Sums:
    block = replace(block, y=block.y - shift) if shift else block
    return sum_loss(weights, with_gradient, block)


def _against_zero(sum_loss: SumLoss, vector: Array, block: Block) -> Sums:
    return sum_loss(vector, True, replace(block, y=np.zeros(len(block)), offset=None))
