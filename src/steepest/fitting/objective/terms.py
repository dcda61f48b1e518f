"""The objective of a model whose term blocks each have a ridge of their own.

Its weights are the blocks' coordinates, on which the penalty is diagonal. The rows keep their few
entries for knots and levels, and the weights are turned to suit them before each pass.
"""

from __future__ import annotations

import copy
import itertools
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.storages.csr import Csr, csr_view
from steepest.families.base import Family
from steepest.fitting.factor import BlockedMatrix
from steepest.fitting.objective.block_products import cross_products, summed_squares
from steepest.fitting.objective.blocks import Layout, Ridges, TermBlock
from steepest.fitting.objective.objective import Evaluation, Objective, Penalty
from steepest.fitting.objective.turns import Turn


class TermObjective(Objective):
    separation_cure = "Shrink such labels with re(), or leave them out.", ()
    _tilt: tuple[Array, Array] | None = None

    def __init__(
        self, design: Design, family: Family, penalty: Penalty, fit_intercept: bool
    ) -> None:
        assert penalty.ridges
        super().__init__(design, family, penalty, fit_intercept)
        self.layout = layout = penalty.ridges.layout
        self.shape = (family.n_scores, layout.size)
        self._penalise(penalty.ridges.precision)

        if not self.source.is_sparse:
            self.source = self.source.map(_in_slots, is_sparse=True)
        blocks = (block for block in layout.blocks if block.width == 1 and not block.is_penalised)
        numbers = [block.columns.start for block in blocks]
        if numbers and fit_intercept:  # a column far from zero would cancel against the intercept
            mean, variance = design.spread()
            self.shift[numbers] = np.where(mean**2 > 100 * variance, mean, 0.0)[numbers]
        if self.shift.any():
            self.centre = self.shift
            self.source = self.source.map(partial(_shifted, self.shift))

    def _penalise(self, precision: Array) -> None:
        self.precision, self.is_held = precision, np.isinf(precision)
        self.penalty = replace(self.penalty, ridges=Ridges(self.layout, precision))
        self.l2 = np.where(self.is_held, 0.0, precision) / self.design.targets.weight

    def with_precision(self, precision: Array) -> Self:
        other = copy.copy(self)
        other._penalise(precision)
        return other

    def with_family(self, family: Family) -> Self:
        other = copy.copy(self)
        other.family = family
        return other

    def turned(self, turn: Turn) -> Self:
        other = copy.copy(self)
        other.layout = self.layout.turned(turn)
        other._penalise(self.precision)
        return other

    def tilted(self, slope: Array, origin: Array) -> Self:
        """Return the objective with slope·(weights − origin) added to the summed loss.

        That is the first order of a term that is too costly to follow, as Laplace's determinant.
        """
        other = copy.copy(self)
        other._tilt = slope / self.design.targets.weight, origin.copy()
        return other

    def penalty_at(self, weights: Array) -> float:
        tilt = np.vdot(self._tilt[0], weights - self._tilt[1]) if self._tilt else 0.0
        return super().penalty_at(weights) + float(tilt)

    def with_penalty(self, weights: Array, loss: Evaluation) -> Evaluation:
        whole = super().with_penalty(weights, loss)
        if self._tilt and len(whole.gradient):
            return replace(whole, gradient=whole.gradient + self._tilt[0])
        return whole

    @property
    def free_columns(self) -> Array:
        return self.layout.free_columns[:-1]

    # These turn coordinates into weights for the columns, and back.

    def to_user(self, weights: Array, centre: Array | None = None) -> Array:
        return super().to_user(self.layout.to_weights(weights), centre)

    def from_blocks(self, weights: Array) -> Array:
        coordinates = np.zeros(self.shape)
        coordinates[:, self.layout.is_free] = weights[:, self.layout.free_columns]
        return coordinates

    # Its value and derivatives.

    def mean_loss(self, weights: Array, with_gradient: bool = True) -> Evaluation:
        """Return the loss without its mistakes, since a fit with none may well have a minimum."""
        loss = super().mean_loss(weights, with_gradient)
        gradient = self.layout.from_gradient(loss.gradient) if with_gradient else loss.gradient
        return Evaluation(loss.value, gradient)

    def hessians(self, weights: Array) -> list[BlockedMatrix]:
        """Return each score's own Hessian of the summed loss, in the parts of the layout."""
        work = partial(_hessians, self.family, self.for_blocks(weights), self.layout)
        return [self._blocked(*sums) for sums in self.design.total(work, self.source)]

    def _blocked(self, among: Array, across: Array, sums: Array, squares: Array) -> BlockedMatrix:
        """`squares` are those of the columns or, with random effects, each group's own block."""
        layout = self.layout
        with_ones = layout.before_turning(sums[None])[0]
        dense = np.empty((len(layout.dense),) * 2)
        dense[0] = dense[:, 0] = with_ones[layout.dense]
        dense[1:, 1:] = among
        across = np.column_stack([with_ones[layout.levels], across])
        if layout.random_terms:
            within, apart = squares, list(squares.diagonal().T)
            if np.count_nonzero(across) < across.size / 20:  # as for nested or crossed groups
                across = sparse.csr_array(across)
        else:
            within, apart = (
                None,
                [squares[b.columns] for b in layout.blocks[len(layout.factored) :]],
            )
        diagonal = np.concatenate([among.diagonal(), *apart, with_ones[-1:]])
        matrix = BlockedMatrix(diagonal, layout.dense, dense, layout.levels, across, within)
        return layout.turn.around(matrix)

    def summed_hessian_times(self, weights: Array, direction: Array) -> Array:
        both = self.for_blocks(weights), self.for_blocks(direction)
        work = partial(_times_hessian, self.family, *both)
        return self.layout.from_gradient(self.design.total(work, self.source))


def _in_slots(block: Block) -> Block:
    X = block.X.dense()
    rows, width = X.shape
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    return replace(block, X=Csr(csr_view(X.ravel(), columns, np.arange(rows + 1) * width, width)))


def _shifted(shift: Array, block: Block) -> Block:
    """Shift the stored entries alone, so that each stays in its slot."""
    values, columns, starts = block.X.buffers()
    return replace(block, X=Csr(csr_view(values - shift[columns], columns, starts, len(shift))))


def _scores(weights: Array, block: Block) -> Array:
    # A row of weight zero may be far out, and its curvature could overflow.
    return np.where(block.weights[:, None] > 0, block.scores(weights), 0.0)


def _with_ones(block: Block, values: Array) -> Array:
    """Return the product of each column of `values` with each column of X, and then with ones."""
    return np.vstack([block.X.transposed_times(values), values.sum(axis=0)]).T


def _hessians(family: Family, weights: Array, layout: Layout, block: Block) -> tuple[Any, ...]:
    curvatures = family.own_curvatures(_scores(weights, block), block.y) * block.weights[:, None]
    return tuple(_products(layout, block, np.ascontiguousarray(column)) for column in curvatures.T)


def _products(layout: Layout, block: Block, weight: Array) -> tuple[Array, ...]:
    X = block.X
    if layout.random_terms:
        squares = _within_groups(layout.eliminated, block, weight)
    else:
        squares = summed_squares(X, weight) if layout.size > len(layout.dense) else np.empty(0)
    among = cross_products(X, layout.factored, X, layout.factored, weight)
    across = cross_products(X, layout.eliminated, X, layout.factored, weight)
    return among, across, _with_ones(block, weight[:, None])[0], squares


def _within_groups(effects: list[TermBlock], block: Block, weight: Array) -> Array:
    """Return the products of each pair of effects, summed over the rows of each group."""
    first, width = effects[0], block.X.buffers()[2][-1] // max(1, len(block))
    values, columns = (part.reshape(len(block), width) for part in block.X.buffers()[:2])
    within = np.zeros((len(effects), len(effects), first.size))
    if not len(block):
        return within
    groups = (columns[:, first.slots.start] - first.columns.start).astype(np.intp)
    for a, b in itertools.combinations_with_replacement(range(len(effects)), 2):
        products = weight * values[:, effects[a].slots.start] * values[:, effects[b].slots.start]
        within[a, b] = within[b, a] = np.bincount(groups, products, first.size)
    return within


def _times_hessian(family: Family, weights: Array, direction: Array, block: Block) -> Array:
    moves = block.X.scores(direction)
    if not family.is_quadratic:
        moves = family.slope_changes(_scores(weights, block), block.y, moves)
    return _with_ones(block, moves * block.weights[:, None])
