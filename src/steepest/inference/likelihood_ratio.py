"""Tests and intervals from the likelihood itself, for effects too strong for Wald's.

As a logistic effect nears separation, its standard error grows faster than it does, and Wald's
statistic falls back towards zero (Hauck and Donner, 1977). Refitting without it has no such fault.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.fitting.fit import fit_settled
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.inference.coefficients import Profiled

_FAILS = 3.0  # the ratio of the two chi-squareds, from which Wald's is set aside
_MOST_TRIED = 10  # coefficients
_MOST_WORK = 5e7  # rows times the square of the terms


@dataclass(frozen=True)
class LikelihoodRatios:
    design: Design
    fit: Fit
    loss: float  # the fit's mean loss
    information: float  # by which that is multiplied to give minus the log-likelihood

    def where_wald_fails(self, errors: Array) -> list[int]:
        """Return the places of the coefficients whose Wald statistic is far too small."""
        design, slopes = self.design, self.fit.weights[0, :-1]
        if design.targets.rows * design.width**2 > _MOST_WORK:
            return []
        mean, variance = design.spread()
        steps = np.where(np.isclose(variance, mean * (1 - mean)), 1.0, 2 * np.sqrt(variance))
        with np.errstate(invalid="ignore"):
            is_suspect = (np.abs(slopes) * steps > 2.5) & (errors[:-1] * steps > 0.6)
        suspects = np.flatnonzero(is_suspect)
        suspects = suspects[np.argsort(-(np.abs(slopes) * steps)[suspects])][:_MOST_TRIED]
        return [
            j
            for j in sorted(suspects.tolist())
            if self.chi_squared([j]) > max(_FAILS * (slopes[j] / errors[j]) ** 2, 3.84)
        ]

    def chi_squared(self, columns: list[int], value: float = 0.0) -> float:
        """Return twice the fall in the log-likelihood when these weights are held at `value`."""
        design, recipe = self.design, self.fit.recipe
        others = np.delete(np.arange(design.width), columns)
        rows = design.source.map(partial(_held, columns, others, value), len(others))
        held = Recipe(
            recipe.kind, fit_intercept=recipe.fit_intercept, shape=recipe.shape, link=recipe.link
        )
        loss = fit_settled(Design(rows, design.n_classes), held).trace.loss[-1]
        return max(0.0, 2 * self.information * float(loss - self.loss))

    def profiled(self, j: int, error: float, level: float) -> Profiled:
        """Return the test of one coefficient, and the values that the same test would accept."""
        from scipy.optimize import brentq

        estimate, critical = self.fit.weights[0, j], special.ndtri((1 + level) / 2)

        def excess(distance: float) -> float:
            return math.sqrt(self.chi_squared([j], estimate + distance * error)) - critical

        ends = []
        for side in (-1.0, 1.0):
            near, far = 0.0, side / 4
            while abs(far) < 100 and excess(far) < 0:
                near, far = far, 2 * far
            ends.append(brentq(excess, near, far, xtol=1e-7) if abs(far) < 100 else far)
        low, high = (float(estimate + distance * error) for distance in ends)
        return Profiled(float(special.chdtrc(1, self.chi_squared([j]))), low, high)


def _held(columns: list[int], others: Array, value: float, block: Block) -> Block:
    offset = value * block.X.columns(np.array(columns)).dense().sum(axis=1)
    offset = offset if block.offset is None else offset + block.offset
    return replace(block, X=block.X.columns(others), offset=offset)
