"""Standard errors of a wide model, most of whose coefficients are the levels of one column.

The levels' own block of the Hessian is diagonal. Taking each level's mean out of the other columns
eliminates it (a Schur complement), and leaves only a small matrix to invert.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import linalg, sparse

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.features import Monomials
from steepest.families.base import Family
from steepest.fitting.factor import BlockedMatrix, Factor
from steepest.fitting.objective import Objective
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.delta import Spread
from steepest.inference.information import Information, NoErrors
from steepest.inference.sandwich import ONE_ROW, Meat, Sandwich, Unequal, Untrusted
from steepest.inference.weights import Weighting

MAX_CELLS = 50_000_000  # levels times other terms
_RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class LevelCovariance(Covariance):
    """The covariance of a model with very many levels.

    root·rootᵀ lacks the part of each level's variance that comes from its own rows.
    """

    variances: Array = field(default_factory=lambda: np.empty(0))  # whole, of every weight
    own: Array = field(default_factory=lambda: np.empty(0))  # that part
    levels: slice = field(default_factory=lambda: slice(0))
    chi_squared: float = math.nan  # of the test that no level has an effect
    is_complete = False

    def spread(self) -> Spread:
        places = np.delete(np.arange(len(self.root)), self.levels)
        return Spread(self.centre, places, square_root(self.root[places] @ self.root[places].T))

    def _errors_of(self, rows: Array) -> Array:
        return np.asarray(np.sqrt(super()._errors_of(rows) ** 2 + rows**2 @ self.own))

    def standard_errors(self, features: Monomials) -> Array:
        return np.where(self.known, np.sqrt(np.maximum(self.variances, 0)), np.nan)[None]

    def own_test(self, columns: Array) -> tuple[float, int] | None:
        count = self.levels.stop - self.levels.start
        if not ((self.levels.start <= columns) & (columns < self.levels.stop)).any():
            return None
        return self.chi_squared if len(columns) == count else math.nan, len(columns)


def _largest_label(design: Design) -> slice | None:
    """Return the columns of the label with the most levels, if the other columns are few enough."""
    if design.features.degree != 1 or not design.source.is_sparse:
        return None
    spans = np.array(design.source.total(lambda block: [block.X.label_spans()]), np.intp)
    if not spans.size:
        return None
    starts = spans[..., 0].min(axis=0)
    stops = spans[..., 1].max(axis=0)
    k = int((stops - starts).argmax())
    others = design.width - (stops[k] - starts[k])
    is_few = others < NARROW and others * design.width <= MAX_CELLS
    return slice(int(starts[k]), int(stops[k])) if is_few else None


def _summed(
    objective: Objective, span: slice, centre: Array, factors: partial[Array]
) -> BlockedMatrix:
    """Return Σ weight·factor·xxᵀ, where x is centred and ends with a 1."""
    levels, across, dense = objective.design.total(partial(_products, span, centre, factors))
    places = np.delete(np.arange(len(centre) + 1), span)
    diagonal = np.insert(dense.diagonal(), span.start, levels)
    return BlockedMatrix(diagonal, places, dense.toarray(), span, across.toarray())


def _products(
    span: slice, centre: Array, factors: partial[Array], block: Block
) -> tuple[Array, sparse.sparray, sparse.sparray]:
    weights = np.where(block.weights > 0, block.weights * factors(block), 0.0)
    X = block.X.shifted(centre).csr()
    others = sparse.hstack([X[:, : span.start], X[:, span.stop :], np.ones((len(block), 1))], "csr")
    levels = X[:, span].T
    weighted = sparse.diags_array(weights) @ others
    return levels @ weights, levels @ weighted, others.T @ weighted


def _curvatures(family: Family, weights: Array, block: Block) -> Array:
    return family.curvatures(block.scores(weights), block.y)[:, 0]


def _squared_slopes(family: Family, weights: Array, weighting: Weighting, block: Block) -> Array:
    slopes = family.slopes(block.scores(weights), block.y)[:, 0]
    return slopes**2 * weighting.of_one_observation(block)


class LevelInformation(Information):
    """The summed Hessian, with the levels eliminated.

    Its inverse is root·rootᵀ, plus `factor.inverse` on the levels' diagonal.
    """

    has_leverages = False

    def __init__(self, objective: Objective, weights: Array, weighting: Weighting) -> None:
        self.objective, self.weights, self.weighting = objective, weights, weighting
        design = objective.design
        if not (span := _largest_label(design) if len(weights) == 1 else None):
            raise NoErrors(
                f"Standard errors are not worked out for more than {NARROW:,} coefficients, unless "
                "there is one score and most of them are the levels of one column."
            )
        mean, variance = design.spread()
        is_number = ~np.isclose(design.columns.filled, mean)
        self.span, self.reported = span, np.arange(design.width + 1)
        self.centre = np.where(is_number & objective.fit_intercept, mean, 0.0)
        curvatures = partial(_curvatures, objective.family, weights)
        self.hessian = _summed(objective, span, self.centre, curvatures)
        self.ridge = np.append(np.zeros(design.width), 0.0 if objective.fit_intercept else np.inf)
        self.factor = Factor(self.hessian, self.ridge, _RANK_TOLERANCE)
        self.root, self.rank = self.factor.loadings(), self.factor.rank

        # A weight is unknown if a direction that changes no score moves it.
        flat = np.abs(self._at_zero(self.factor.flat_directions()))
        flat *= np.append(np.sqrt(np.where(is_number, variance, 1.0)), 1.0)[:, None]
        self.known = ~(flat > 1e-6 * flat.max(axis=0, initial=0.0)).any(axis=1)
        self.known[span] &= self.factor.inverse[span] > 0
        self.known[-1] &= objective.fit_intercept

    def _at_zero(self, directions: Array) -> Array:
        return np.vstack([directions[:-1], directions[-1] - self.centre @ directions[:-1]])

    def classical(self, dispersion: float) -> LevelCovariance:
        scale = dispersion * self.objective.design.targets.weight / self.weighting.information
        hessian, effects = self.hessian, self.weights[0, self.span]
        others = BlockedMatrix.whole(hessian.dense)
        pull = effects @ hessian.across
        shared = pull @ Factor(others, self.ridge[hessian.places], _RANK_TOLERANCE).solve(pull)
        explained = hessian.diagonal[self.span] @ effects**2 - shared
        root, own = self.root * math.sqrt(scale), self.factor.inverse * scale
        return self._covariance(root, own, 0.0, explained / scale)

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[LevelCovariance, Meat]:
        if not isinstance(sandwich, Unequal) or sandwich.uses_leverage:
            raise NoErrors(
                f"These rows need {sandwich.kind} standard errors, and with more than {NARROW:,} "
                "coefficients those can only be classical, HC0 or HC1. Absorb the largest column "
                "of labels, as in 'y ~ x | column'."
            )
        objective, span, inverse = self.objective, self.span, self.factor.inverse
        correction = sandwich.correction(self.weighting.observations, int(self.rank))
        factors = partial(_squared_slopes, objective.family, self.weights, self.weighting)
        meat = _summed(objective, span, self.centre, factors)
        levels, others = self.root[span], self.root[meat.places]

        # This is each level's gradient, times the gradients along the directions of the root.
        across = meat.diagonal[span, None] * levels + meat.across @ others
        inner = levels.T @ across + others.T @ (meat.across.T @ levels + meat.dense @ others)
        values, vectors = linalg.eigh(inner)
        root = self.root @ (vectors * np.sqrt(correction * np.maximum(values, 0)))
        shared = np.zeros(len(inverse))
        shared[span] = 2 * correction * inverse[span] * (levels * across).sum(axis=1)
        own = correction * meat.diagonal * inverse**2

        # A level of one row has no residual, and its own rows then add nothing to its variance.
        usual = meat.diagonal[-1] / self.hessian.diagonal[-1]
        is_lone = (inverse > 0) & (meat.diagonal * inverse < 1e-12 * usual)
        untrusted = Untrusted(is_lone, ONE_ROW) if is_lone.any() else None
        covariance = self._covariance(root, own, shared, math.nan)
        return covariance, Meat(inner, sandwich.title, untrusted=untrusted)

    def _covariance(
        self, root: Array, own: Array, shared: Array | float, test: float
    ) -> LevelCovariance:
        return LevelCovariance(
            self.centre,
            root,
            self.known,
            int(self.rank),
            variances=(self._at_zero(root) ** 2).sum(axis=1) + own + shared,
            own=own,
            levels=self.span,
            chi_squared=test,
        )

    def sensitivities(self, places: Array) -> Array:
        root = self._at_zero(self.root)
        rows = root[places] @ root.T
        rows[np.arange(len(places)), places] += self.factor.inverse[places]
        return np.asarray(rows[:, None])

    def infinite(self) -> Array:
        """Mark the weights whose variance is far above that of a well-determined one."""
        design = self.objective.design
        variance = design.spread()[1]
        usual = self.objective.family.typical_curvature(design.targets) * self.weighting.information
        spread = np.append(variance, 1 / (1 + self.centre**2 @ (1 / np.maximum(variance, 1e-300))))
        return np.asarray(self.classical(usual).variances * spread > 1e4)[None]
