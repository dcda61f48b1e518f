"""The curvature of a quantile's loss, which is the density of each row's target at the fit.

That is how fast the quantile's share grows with its height. So it comes from two more fits, at a
slightly lower and a slightly higher share (Hendricks and Koenker, 1992), as in quantreg's "nid".
On many rows a kernel on the residuals does as well, without those fits (Powell, 1991).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, special

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.families.quantile import Pinball
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Objective
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.outcome import Fit
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.gradients import Gradients
from steepest.inference.information import Information, NoErrors, identified
from steepest.inference.sandwich import Meat, Sandwich
from steepest.inference.weights import Weighting

_MOST_REFITTED = 100_000  # rows
_FEWEST_BEYOND = 5  # observations on the far side of the fit


class DensityInformation(Information):
    has_leverages, allows_unequal_variance = False, True

    def __init__(self, objective: Objective, fit: Fit, weighting: Weighting) -> None:
        assert isinstance(objective.family.loss, Pinball)
        self.share, self.fit, self.weighting = objective.family.loss.share, fit, weighting
        self.objective, geometry = objective, objective.geometry
        self.centre, self.reported = geometry.centre, np.arange(fit.weights.shape[1])
        self.known = identified(geometry, objective.fit_intercept)
        basis = geometry.with_intercepts()
        self.basis = basis if objective.fit_intercept else basis[:, :-1]
        self.rank = self.basis.shape[1]
        if weighting.observations * min(self.share, 1 - self.share) < _FEWEST_BEYOND:
            raise NoErrors(f"Standard errors need {_FEWEST_BEYOND} rows beyond the quantile.")

        is_small = weighting.rows <= _MOST_REFITTED
        densities = self._from_refits() if is_small else self._from_kernel()
        values, vectors = linalg.eigh(self._summed(densities))
        if not values[0] > 1e-10 * values[-1]:
            raise NoErrors(
                "There are no standard errors, because so many rows share one target that the "
                "quantile does not move with its share."
            )
        self.root = self.basis @ vectors / np.sqrt(values)
        self._to_basis = vectors / np.sqrt(values)

    @property
    def _bandwidth(self) -> float:
        """Return Hall and Sheather's step in the share."""
        normal, count = special.ndtri(self.share), self.weighting.observations
        height = 1.5 * math.exp(-(normal**2)) / (2 * math.pi) / (2 * normal**2 + 1)
        step = float((special.ndtri(0.975) ** 2 * height / count) ** (1 / 3))
        while not step < min(self.share, 1 - self.share):
            step /= 2
        return step

    def _from_refits(self) -> Callable[[Block], Array]:
        design, step = self.objective.design, self._bandwidth
        lower, higher = (
            fit_settled(design, replace(self.fit.recipe, shape=self.share + change)).weights
            for change in (-step, step)
        )
        least = 1e-7 * math.sqrt(design.targets.variance)
        return partial(_between_fits, higher - lower, 2 * step, least)

    def _from_kernel(self) -> Callable[[Block], Array]:
        fitted, step = self._scored, self._bandwidth
        low, high = (fitted.median(_residuals, self.share + change) for change in (-step, step))
        return partial(_near_fit, self.fit.weights, (high - low) / 2)

    @property
    def _scored(self) -> Design:
        return self.objective.design.scored(self.fit.predictor.scores)

    def _summed(self, factors: Callable[[Block], Array]) -> Array:
        """Return Σ weight·factor·xxᵀ, in the basis."""
        products = self.objective.design.total(partial(_products, self.centre, factors))
        return np.asarray(self.basis.T @ products @ self.basis)

    def _covariance(self, meat: Array) -> Covariance:
        return Covariance(self.centre, self.root @ square_root(meat), self.known, int(self.rank))

    def classical(self, dispersion: float) -> Covariance:
        meat = self.share * (1 - self.share) * self._summed(self.weighting.of_one_observation)
        return self._covariance(self._to_basis.T @ meat @ self._to_basis)

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Covariance, Meat]:
        if sandwich.uses_leverage:
            raise NoErrors("A quantile's rows have no leverage, which HC2 and HC3 need. Use HC1.")
        objective, plain = self.objective, Covariance(self.centre, self.root, self.known, 0)
        moves = plain.reported(self.root, self.fit.features)[:, 0].T
        gradients = Gradients(
            objective.family, self.fit.weights, self.centre, self.root, self.weighting, moves, False
        )
        meat = sandwich.meat(gradients, objective.design.total, int(self.rank))
        return self._covariance(meat.matrix), meat

    def sensitivities(self, places: Array) -> Array:
        root = np.vstack([self.root[:-1], self.root[-1] - self.centre @ self.root[:-1]])
        return np.asarray((root[places] @ root.T)[:, None])

    def infinite(self) -> Array:
        return np.zeros(self.fit.weights.shape, bool)


def _residuals(z: Array, y: Array) -> Array:
    return y - z


def _between_fits(change: Array, share: float, least: float, block: Block) -> Array:
    """Where the two fits cross or touch, they say nothing of the density."""
    heights = block.X.scores(change)[:, 0]
    return np.divide(share, heights, out=np.zeros(len(block)), where=heights > least)


def _near_fit(weights: Array, reach: float, block: Block) -> Array:
    is_near = np.abs(block.y - block.scores(weights)[:, 0]) < reach
    return np.asarray(is_near / (2 * reach or 1.0))


def _products(centre: Array, factors: Callable[[Block], Array], block: Block) -> Array:
    values = factors(block)
    if not (values * block.weights).any():
        return np.zeros((len(centre) + 1,) * 2)
    return CentredProducts(block.X, block.weights, centre).weighted_by(values)
