"""Laplace's approximation to the likelihood of a family that is not least squares, as in glmer.

The unpenalised weights are parameters beside θ, because the determinant depends on them through
the rows' curvatures. Its gradient is exact: it follows each row's leverage, and the way in which
the groups' best effects move.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.fitting.factor import BlockedMatrix, Factor
from steepest.fitting.mixed.covariances import Covariances, Prior
from steepest.fitting.mixed.criteria import Criterion, Expansion, Point
from steepest.fitting.objective.blocks import Layout
from steepest.fitting.objective.terms import TermObjective
from steepest.fitting.solvers.line_search import backtrack

_MOST_STEPS = 100
_SETTLED = 1e-15  # the fall in the penalised loss at which the modes stop
_STEP = 1e-4  # of a central difference in a row's score, or in the log of the shape
_LEAST_INVERSE_SHAPE = 1e-4


class Laplace(Criterion):
    """Its parameters are θ, then 1/√shape if the family estimates one, and then the weights.

    The weights are measured from `centre` along the columns of `axes`, which should be a root of
    their covariance. A dispersion is profiled out as if the deviance were a sum of squares.
    """

    def __init__(
        self,
        covariances: Covariances,
        observations: float,
        objective: TermObjective,
        centre: Array,
        axes: Array,
    ) -> None:
        super().__init__(covariances, observations)
        self.objective, self.centre, self.axes = objective, centre, axes
        self.family = objective.family
        self.first_weight = covariances.size + self.family.estimates_shape
        self.is_cheap = objective.source.n_rows <= 10_000 and len(self.layout.dense) < 200

    def start(self, covariances: Array, shape: float | None) -> Array:
        shapes = [max((shape or 1.0) ** -0.5, 0.1)] * self.family.estimates_shape
        return np.concatenate([covariances, shapes, np.zeros(len(self.free))])

    def shape_at(self, parameters: Array) -> float | None:
        if not self.family.estimates_shape:
            return None
        return float(1 / (parameters[self.covariances.size] ** 2 + _LEAST_INVERSE_SHAPE))

    def scales(self, point: Point) -> tuple[Array, Array]:
        reaches, errors = self.covariances.scales(point.parameters)
        roots = np.abs(point.parameters[self.covariances.size : self.first_weight]) + 0.2
        ones = np.ones(len(self.free))
        return np.r_[reaches, roots, np.inf * ones], np.r_[
            errors, roots / self.observations**0.5, ones
        ]

    def known_hessian(self, point: Point) -> Array:
        """Return that of the penalised loss, which leaves out only the determinant's own."""
        inverse = np.linalg.inv(self.axes)
        return 2 * np.linalg.inv(inverse @ point.covariance @ inverse.T)

    def at(self, parameters: Array, near: Expansion) -> Point:
        prior, family = self.covariances.prior(parameters), self.family
        if shape := self.shape_at(parameters):
            family = family.with_shape(shape)
        plain = self.objective.with_family(family)
        fixed = self.centre + self.axes @ parameters[self.first_weight :]
        weights, loss, expansion = self._modes(plain, prior, fixed, near)
        if not math.isfinite(loss):
            return Point(parameters, math.inf, parameters, weights, loss, 0.0, 1.0, self.axes, near)

        # As in glmer, the determinant is of the expected curvatures.
        precision, turn = self._holding_free(prior), prior.turn
        matrix = informed = turn.around(expansion.matrix)
        factor = expected = Factor(matrix, precision)
        raw = expansion.weights[None]
        if family.has_own_information:
            informed = turn.around(plain.with_family(family.for_errors(False)).hessians(raw)[0])
            expected = Factor(informed, precision)
        inverse = expected.inverse_parts()
        leverages = _Leverages(self.layout, turn.transposed.around(inverse))
        work = partial(_slopes_of_determinant, family, shape, plain.for_blocks(raw), leverages)
        sums, saturated, by_shape = plain.design.total(work, plain.source)
        pulls = turn.transposed.times(self.layout.from_gradient(sums))
        moves = factor.solve(pulls[0])
        through_determinant = (pulls[0] - matrix.times(moves))[self.free]

        dispersion, value = 1.0, 2 * (loss - saturated)
        if family.estimates_dispersion:
            dispersion = 2 * loss / self.observations
            value = self.observations * math.log(dispersion)
        slopes = turn.transposed.times(expansion.gradient[None])[0]
        pairs = [(weights, weights / dispersion - moves)]
        gradient = [self._gradient(parameters, prior, inverse, pairs)]
        if shape:
            log_slope = -2 * parameters[self.covariances.size] * shape
            gradient.append(np.array([(by_shape - pulls[1] @ moves) * log_slope]))
        gradient.append((2 * slopes[self.free] / dispersion + through_determinant) @ self.axes)

        log_determinant = self._log_determinant(expected, prior)
        whole = Factor(informed, prior.precision)
        return Point(
            parameters,
            value + log_determinant,
            np.concatenate(gradient),
            weights,
            loss,
            log_determinant,
            dispersion,
            whole.dense_inverse()[np.ix_(*[self._free_among_dense] * 2)] * dispersion,
            expansion,
            through_determinant * dispersion / 2,
        )

    def _modes(
        self, plain: TermObjective, prior: Prior, fixed: Array, near: Expansion
    ) -> tuple[Array, float, Expansion]:
        """Return the best penalised coordinates for these unpenalised ones, by Newton's method.

        The penalised loss and an expansion there come with them. A Hessian from nearby serves for
        as long as it gains well, since a new one costs many passes.
        """
        turn, precision = prior.turn, self._holding_free(prior)
        objective = plain.turned(turn).with_precision(prior.precision)
        total = objective.design.targets.weight
        matrix = turn.around(near.matrix)
        factor = Factor(matrix, precision)

        bare = np.zeros((1, self.layout.size))
        bare[0, self.free] = fixed
        pull = turn.transposed.times(near.pull[None])[0] - matrix.times(bare[0])
        weights = bare + factor.solve(pull)
        here = objective.evaluate(weights)
        if not here.value * total < 2 * near.value + self.observations:
            weights, here = bare, objective.evaluate(bare)
        if not math.isfinite(here.value):
            return weights[0], math.inf, near

        earlier = math.inf
        scale = (
            2 * here.value * total / self.observations if self.family.estimates_dispersion else 1
        )
        for _ in range(_MOST_STEPS):
            step = -factor.solve(here.gradient[0] * total)
            fall = -float(here.gradient[0] @ step) * total / 2
            is_settled = fall < _SETTLED * scale
            if not is_settled and fall > earlier / 20:
                factor = Factor(objective.hessians(weights)[0], precision)
                step = -factor.solve(here.gradient[0] * total)
            accepted = (
                None if is_settled else backtrack(objective, weights, here, _along(weights, step))
            )
            if not accepted:
                break
            (weights, here, _), earlier = accepted, fall

        assert here.loss
        raw = turn.times(weights)
        gradient = turn.inverse.transposed.times(here.loss.gradient)[0] * total
        expansion = Expansion(raw[0], here.loss.value * total, gradient, plain.hessians(raw)[0])
        return weights[0], here.value * total, expansion


def _along(weights: Array, step: Array) -> Callable[[float], Array]:
    return lambda length: weights + length * step


class _Leverages:
    """Gives zᵀM⁻¹z for each row, where z holds its penalised columns."""

    def __init__(self, layout: Layout, inverse: BlockedMatrix) -> None:
        self.eliminated, self.within = layout.eliminated, inverse.within
        self.slots: list[int] = []
        self.places = np.zeros(layout.width, np.intp)  # of the factored columns, in `dense`
        mixings, coordinates, count = [], list[int](), 0
        for block, start in zip(layout.factored, layout.starts):
            if block.is_penalised:
                self.slots += range(block.slots.start, block.slots.stop)
                self.places[block.columns] = count + np.arange(block.width)
                mixings.append(
                    sparse.eye_array(block.size) if block.mixing is None else block.mixing
                )
                coordinates += range(1 + start, 1 + start + block.size)
                count += block.width
        if mixings:
            mixing = sparse.csr_array(sparse.block_diag(mixings))
            self.dense = mixing @ inverse.dense[np.ix_(coordinates, coordinates)] @ mixing.T
            self.across = inverse.across[:, coordinates] @ mixing.T

    def of(self, block: Block) -> Array:
        assert self.within is not None
        values, columns = (part.reshape(len(block), -1) for part in block.X.buffers()[:2])
        first = self.eliminated[0]
        groups = (columns[:, first.slots.start] - first.columns.start).astype(np.intp)
        effects = [values[:, own.slots.start] for own in self.eliminated]
        others = [(values[:, slot], self.places[columns[:, slot]]) for slot in self.slots]

        leverages = np.zeros(len(block))
        for a, b in itertools.combinations_with_replacement(range(len(effects)), 2):
            leverages += (self.within[a, b] * (1 + (a != b)))[groups] * effects[a] * effects[b]
        for a, b in itertools.combinations_with_replacement(range(len(others)), 2):
            (left, rows), (right, places) = others[a], others[b]
            leverages += (1 + (a != b)) * self.dense[rows, places] * left * right
        for (a, effect), (other, places) in itertools.product(enumerate(effects), others):
            leverages += 2 * self.across[a * first.size + groups, places] * effect * other
        return leverages


def _slopes_of_determinant(
    family: Family, shape: float | None, weights: Array, leverages: _Leverages, block: Block
) -> tuple[Array, float, float] | None:
    """Return the gradient of log|M| in the weights, and what an estimated shape needs.

    For a shape, a second row has the change of the loss's gradient with its log. The saturated
    likelihood follows, and then the criterion's slope in that log while the scores stay put.
    """
    block = block.counted()
    if not len(block):
        return None
    scores, y, by_row = block.scores(weights), block.y, leverages.of(block)
    rises = family.information(scores + _STEP, y) - family.information(scores - _STEP, y)
    pulls, saturated, by_shape = rises * by_row[:, None], 0.0, 0.0
    if shape:
        saturated = float(block.weights @ family.saturated_log_likelihood(y))
        terms, slopes = [], []
        for step in (_STEP, -_STEP):
            other = family.with_shape(shape * math.exp(step))
            misfits = other.values(scores, y) - other.saturated_log_likelihood(y)
            terms.append(2 * misfits + by_row * other.information(scores, y)[:, 0])
            slopes.append(other.slopes(scores, y))
        by_shape = float(block.weights @ (terms[0] - terms[1])) / (2 * _STEP)
        pulls = np.hstack([pulls, slopes[0] - slopes[1]])
    pulls *= block.weights[:, None] / (2 * _STEP)
    return np.vstack([block.X.transposed_times(pulls), pulls.sum(axis=0)]).T, saturated, by_shape
