"""Standard errors beside terms that have penalties of their own.

Only the unpenalised terms get one. It comes from the posterior, and so allows for the others.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array
from steepest.data.design import NARROW, Design
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting.objective.terms import TermObjective
from steepest.fitting.outcome import Fit
from steepest.fitting.reml import Reml
from steepest.fitting.solvers.blocked import BlockHessian
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.delta import Spread
from steepest.inference.gradients import Gradients
from steepest.inference.information import Information, NoErrors
from steepest.inference.sandwich import Meat, Sandwich
from steepest.inference.weights import Weighting

_MOST_SOLVED = 200  # unpenalised coefficients, whose errors may each need conjugate gradients
_MOST_EXACT = 400  # coefficients, up to which a model file holds their whole covariance
_MOST_KEPT = 500_000  # numbers, in a covariance whose largest column of labels is eliminated


@dataclass(frozen=True)
class Posterior(Covariance):
    """The posterior covariance of a model of term blocks.

    `root` covers only the unpenalised coefficients, but `of` serves for all of them.
    """

    hessian: BlockHessian | None = None
    dispersion: float = 1.0
    freedom: float = 0.0  # the effective number of coefficients

    def _solved(self, rows: Array) -> tuple[Array, Array]:
        assert self.hessian
        objective = self.hessian.objective
        shifted = np.column_stack([rows[:, :-1] - rows[:, -1:] * objective.shift, rows[:, -1]])
        along = objective.layout.from_gradient(shifted)
        return along, np.array([self.hessian.factors[0].solve(row) for row in along])

    def _errors_of(self, rows: Array) -> Array:
        along, solved = self._solved(np.atleast_2d(rows))
        variances = (along * solved).sum(axis=1) * self.dispersion
        return np.asarray(np.sqrt(variances).reshape(rows.shape[:-1]))

    def _loadings(self) -> tuple[Array, Array]:
        """Return a root and a diagonal, which together make the inverse of the Hessian."""
        assert self.hessian
        return self.hessian.factors[0].loadings(), self.hessian.factors[0].inverse

    def _whole(self) -> tuple[Array, Array]:
        """Return a root and a diagonal, which together make the covariance of every weight."""
        assert self.hessian
        objective, (loadings, diagonal) = self.hessian.objective, self._loadings()
        root = objective.layout.to_weights(loadings.T).T * math.sqrt(self.dispersion)
        root[-1] -= objective.shift @ root[:-1]
        own = objective.layout.to_weights(diagonal[None])[0] * self.dispersion

        # The unpenalised weights take their own errors, which may be robust, and the others
        # keep the way in which they move with those.
        free = np.flatnonzero(self.known & root.any(axis=1))
        lengths = np.linalg.norm(root[free], axis=1, keepdims=True)
        moves = root @ np.linalg.pinv(root[free] / lengths)
        rest = root - moves @ (root[free] / lengths)
        return np.hstack([rest, moves @ (self.root[free] / lengths)]), own

    def spread(self) -> Spread:
        assert self.hessian
        size, factored = len(self.root), len(self.hessian.factors[0].active)
        if self.hessian.is_exact and size * factored <= _MOST_KEPT:
            return Spread(self.centre, np.arange(size), *self._whole())
        places = np.flatnonzero(self.root.any(axis=1))
        return Spread(self.centre, places, self.root[places])

    def for_intervals(self) -> tuple[Covariance, bool]:
        assert self.hessian
        size = len(self.centre) + 1
        if size <= _MOST_EXACT and self.hessian.is_exact:
            root, own = self._whole()
            return replace(self, root=square_root(root @ root.T + np.diag(own))), True
        # The leverages add up to the degrees of freedom, which gives a score's mean variance.
        root = np.zeros((size, 1))
        root[-1] = math.sqrt(self.dispersion * self.freedom / self.hessian.matrices[0].diagonal[-1])
        return replace(self, root=root), False


class BlockInformation(Information):
    posterior = Posterior

    def __init__(
        self, reml: Reml, design: Design, family: Family, fit: Fit, weighting: Weighting
    ) -> None:
        self.reml, self.fit, self.weighting, self.layout = reml, fit, weighting, reml.layout
        self.hessian = reml.hessian
        if design is not reml.design or family.has_own_information:
            objective = TermObjective(
                design, family, reml.objective.penalty, fit.recipe.fit_intercept
            )
            self.hessian = BlockHessian(objective, reml.weights)
        self.rank = reml.freedom

        is_known = ~reml.is_aliased[self.layout.is_free]
        self.free = np.flatnonzero(self.layout.is_free)[is_known]
        self.reported = self.layout.free_columns[is_known]
        scores, width = fit.weights.shape
        self.places = (np.arange(scores)[:, None] * width + self.reported).ravel()
        self.has_leverages = self.hessian.is_exact and width <= NARROW
        if len(self.places) > _MOST_SOLVED and not self.hessian.is_exact:
            raise NoErrors(
                f"Standard errors are not worked out for over {_MOST_SOLVED} unpenalised "
                "coefficients beside these terms."
            )

    def dispersion(self, usual: float) -> float:
        """Least squares takes REML's own, and counts the one that their penalties allowed for."""
        family = self.reml.family
        return usual if family.estimates_dispersion != family.is_quadratic else self.reml.dispersion

    @cached_property
    def _inverse(self) -> Array:
        """Return the inverse Hessian's columns for the unpenalised weights, for shifted rows."""
        scores = len(self.fit.weights)
        inverse = np.zeros((self.fit.weights.size, len(self.places)))
        if scores > 1 and len(self.free) == 1:  # the classes' intercepts are not worth the solves
            return inverse
        for k, (score, coordinate) in enumerate(np.ndindex(scores, len(self.free))):
            wanted = np.zeros_like(self.reml.weights)
            wanted[score, self.free[coordinate]] = 1
            wanted -= wanted.mean(axis=0) * (scores > 1)
            inverse[:, k] = self.layout.to_weights(self.hessian.step(-wanted, 1e-10)).ravel()
        return inverse

    def _at_zero(self, directions: Array) -> Array:
        """Turn directions of the weights for shifted rows into those for the rows as they came."""
        by_score = directions.reshape(*self.fit.weights.shape, directions.shape[1]).copy()
        by_score[:, -1] -= self.hessian.objective.shift @ by_score[:, :-1]
        return by_score.reshape(directions.shape)

    def _embedded(self, rows: Array) -> Array:
        """Place rows for the unpenalised weights among zeros for the others."""
        whole = np.zeros((self.fit.weights.size, rows.shape[1]))
        whole[self.places] = rows
        return self._at_zero(whole)

    def _posterior(self, matrix: Array, dispersion: float) -> Posterior:
        width = self.fit.weights.shape[1]
        return self.posterior(
            np.zeros(width - 1),
            self._embedded(square_root(matrix) if matrix.any() else matrix),
            np.isin(np.arange(width), self.reported) & matrix.any(),
            round(self.rank),
            hessian=self.hessian,
            dispersion=dispersion,
            freedom=self.rank,
        )

    def classical(self, dispersion: float) -> Posterior:
        return self._posterior(self._inverse[self.places] * dispersion, dispersion)

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Posterior, Meat]:
        meat = self._meat(sandwich, self._inverse, self.rank)
        return self._posterior(meat.matrix, dispersion), meat

    def _meat(self, sandwich: Sandwich, inverse: Array, rank: float) -> Meat:
        objective = self.hessian.objective
        gradients = Gradients(
            objective.family,
            objective.for_blocks(self.reml.weights),
            np.zeros(self.layout.width),
            inverse,
            self.weighting,
            self._embedded(np.eye(len(self.places))),
            is_whitened=False,
            hessian_root=self._hessian_root() if sandwich.uses_leverage else None,
        )
        total = partial(objective.design.total, source=objective.source)
        return sandwich.meat(gradients, total, round(rank))

    def _hessian_root(self) -> Array:
        """Return a root of the inverse of the penalised Hessian, which gives the leverages."""
        if not self.has_leverages:
            raise InputError(
                "HC2 and HC3 need each row's leverage, which is worked out for one score and at "
                f"most {NARROW:,} knots, levels and other terms. Use HC1."
            )
        along = self.layout.from_gradient(np.eye(self.layout.width + 1))
        return square_root(
            along @ np.array([self.hessian.factors[0].solve(row) for row in along]).T
        )

    def sensitivities(self, places: Array) -> Array:
        columns = self._at_zero(self._inverse)[:, np.flatnonzero(np.isin(self.reported, places))]
        return columns.T.reshape(len(places), *self.fit.weights.shape)

    def infinite(self) -> Array:
        names = self.hessian.objective.design.names
        is_blamed = np.append(np.isin(names, self.fit.verdict.columns), False)
        return np.tile(is_blamed, (len(self.fit.weights), 1))
