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
from steepest.fitting.objective import Objective
from steepest.inference.covariance import Covariance
from steepest.inference.weights import Weighting

MAX_CELLS = 50_000_000  # levels times other terms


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

    def of(self, rows: Array) -> Array:
        return np.asarray(np.sqrt(super().of(rows) ** 2 + rows**2 @ self.own))

    def standard_errors(self, features: Monomials) -> Array:
        return np.where(self.known, np.sqrt(np.maximum(self.variances, 0)), np.nan)[None]

    def own_test(self, columns: Array) -> tuple[float, int] | None:
        count = self.levels.stop - self.levels.start
        if not ((self.levels.start <= columns) & (columns < self.levels.stop)).any():
            return None
        return self.chi_squared if len(columns) == count else math.nan, len(columns)


def largest_label(design: Design) -> slice | None:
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


@dataclass(frozen=True)
class _Sums:
    """The parts of Σ weight·factor·xxᵀ. The other columns end with a 1."""

    levels: Array
    across: Array
    others: Array

    @classmethod
    def of(cls, objective: Objective, span: slice, centre: Array, factors: partial[Array]) -> _Sums:
        levels, across, others = objective.design.total(partial(_products, span, centre, factors))
        return cls(levels, across.toarray(), others.toarray())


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


class Eliminated:
    """The summed Hessian, with the levels eliminated.

    Its inverse is root·rootᵀ, plus `inverse` on the levels' diagonal.
    """

    def __init__(self, objective: Objective, weights: Array, span: slice) -> None:
        self.objective, self.weights, self.span = objective, weights, span
        design = objective.design
        mean, variance = objective.design.spread()
        is_number = ~np.isclose(design.columns.filled, mean)
        self.centre = np.where(is_number & objective.fit_intercept, mean, 0.0)
        self.sums = sums = _Sums.of(
            objective, span, self.centre, partial(_curvatures, objective.family, weights)
        )
        if not objective.fit_intercept:
            sums.across[:, -1] = sums.others[-1] = sums.others[:, -1] = 0
        self.inverse = np.divide(
            1, sums.levels, out=np.zeros(len(sums.levels)), where=sums.levels > 1e-290
        )
        means = sums.across * self.inverse[:, None]
        lengths = np.sqrt(np.where(sums.others.diagonal() > 0, sums.others.diagonal(), 1.0))
        values, vectors = linalg.eigh(
            (sums.others - sums.across.T @ means) / lengths / lengths[:, None]
        )
        is_curved = values > 1e-12
        self.others = np.delete(np.arange(design.width + 1), span)
        directions = np.empty((design.width + 1, len(values)))
        directions[self.others] = vectors / lengths[:, None]
        directions[span] = -means @ directions[self.others]
        self.root = directions[:, is_curved] / np.sqrt(values[is_curved])
        # A weight is unknown if a direction that changes no score moves it.
        flat = np.abs(self._at_zero(directions[:, ~is_curved]))
        flat *= np.append(np.sqrt(np.where(is_number, variance, 1.0)), 1.0)[:, None]
        self.known = ~(flat > 1e-6 * flat.max(axis=0, initial=0.0)).any(axis=1)
        self.known[span] &= self.inverse > 0
        self.rank = int(is_curved.sum() + np.count_nonzero(self.inverse))

    def _at_zero(self, directions: Array) -> Array:
        return np.vstack([directions[:-1], directions[-1] - self.centre @ directions[:-1]])

    def classical(self, scale: float) -> LevelCovariance:
        level_variances = np.zeros(len(self.root))
        sums = self.sums
        effects = self.weights[0, self.span]
        level_variances[self.span] = scale * self.inverse
        pull = sums.across.T @ effects
        explained = sums.levels @ effects**2 - pull @ _solved(sums.others, pull)
        return self._covariance(
            self.root * math.sqrt(scale), level_variances, 0.0, explained / scale
        )

    def robust(self, weighting: Weighting, factor: float) -> LevelCovariance:
        factors = partial(_squared_slopes, self.objective.family, self.weights, weighting)
        meat = _Sums.of(self.objective, self.span, self.centre, factors)
        span = self.span
        levels, others = self.root[span], self.root[self.others]
        # Each level's gradient, times the gradients along the directions of the root.
        across = meat.levels[:, None] * levels + meat.across @ others
        inner = levels.T @ across + others.T @ (meat.across.T @ levels + meat.others @ others)
        values, vectors = linalg.eigh(inner)
        level_variances, shared = np.zeros((2, len(self.root)))
        level_variances[span] = factor * meat.levels * self.inverse**2
        shared[span] = 2 * factor * self.inverse * (levels * across).sum(axis=1)
        root = self.root @ (vectors * np.sqrt(factor * np.maximum(values, 0)))
        return self._covariance(root, level_variances, shared, math.nan)

    def _covariance(
        self, root: Array, own: Array, shared: Array | float, test: float
    ) -> LevelCovariance:
        variances = (self._at_zero(root) ** 2).sum(axis=1) + own + shared
        return LevelCovariance(
            self.centre,
            root,
            self.known,
            self.rank,
            None,
            None,
            None,
            variances,
            own,
            self.span,
            test,
        )

    def separated(self) -> Array:
        """Mark the infinite weights, whose variance is far above that of a well-determined one."""
        targets = self.objective.design.targets
        variance = self.objective.design.spread()[1]
        usual = self.objective.family.typical_curvature(targets) * targets.weight
        spread = np.append(variance, 1 / (1 + self.centre**2 @ (1 / np.maximum(variance, 1e-300))))
        return np.asarray(self.classical(usual).variances * spread > 1e4)[None]


def _solved(matrix: Array, vector: Array) -> Array:
    lengths = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    return np.asarray(
        linalg.pinvh(matrix / lengths / lengths[:, None]) @ (vector / lengths) / lengths
    )
