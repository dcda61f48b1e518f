"""The loss of an additive model, its derivatives, and Newton's step."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.storages.csr import Csr, csr_view
from steepest.families.base import Family
from steepest.fitting.additive.layout import Layout
from steepest.fitting.additive.products import Span, cross_products, summed_squares
from steepest.fitting.additive.system import Curvature, System
from steepest.fitting.solvers.conjugate_gradients import iterates

_MOST_ITERATIONS = 500  # of conjugate gradients


@dataclass(frozen=True)
class Point:
    u: Array  # with a row for each score
    loss: float  # summed, and without the penalty
    pearson: float
    gradient: Array
    curvatures: Sequence[Curvature]  # for each score. They may be those of an earlier point


class Problem:
    def __init__(
        self, design: Design, spans: Sequence[Span], family: Family, has_intercept: bool
    ) -> None:
        self.layout = Layout(spans)
        self.family = family
        self.design = design
        self.shift = np.zeros(design.width)
        plain = [s.columns.start for s in spans if s.width == 1 and not s.sizes]
        if plain and has_intercept:  # a column far from zero would cancel against the intercept
            mean, variance = design.spread()
            self.shift[plain] = np.where(mean**2 > 100 * variance, mean, 0.0)[plain]
        self.rows = (
            design.inputs.map(partial(_shifted, self.shift)) if self.shift.any() else design.inputs
        )

    @property
    def is_exact(self) -> bool:
        """Say whether a `System` holds the whole Hessian."""
        return self.family.n_scores == 1 and self.layout.n_exact == self.layout.size

    def weights(self, u: Array) -> Array:
        """Return the weights for the coordinates `u`, in the user's units."""
        weights = self.layout.to_weights(u)
        weights[:, -1] -= weights[:, :-1] @ self.shift
        return weights

    def at(self, u: Array, curvatures: Sequence[Curvature] = ()) -> Point:
        """Evaluate the loss and its derivatives at `u`. Curvatures are measured unless given."""
        layout, weights = self.layout, self.layout.to_weights(u)
        work = partial(_sums, self.family, weights, None if curvatures else layout)
        loss, pearson, gradient, parts = self.design.total(work, self.rows)
        curvatures = curvatures or [self._curvature(*score_sums) for score_sums in parts]
        return Point(u, loss, pearson, layout.from_gradient(gradient), curvatures)

    def _curvature(self, among: Array, across: Array, sums: Array, squares: Array) -> Curvature:
        layout, count = self.layout, self.layout.n_factored
        ones = layout.from_gradient(sums[None])[0]
        factored = np.empty((count, count))
        factored[0] = factored[:, 0] = ones[:count]
        factored[1:, 1:] = among
        diagonal = np.concatenate(
            [
                factored.diagonal(),
                *(squares[s.columns] for s in layout.spans[len(layout.factored) :]),
            ]
        )
        return Curvature(
            factored, np.column_stack([ones[count : layout.n_exact], across]), diagonal
        )

    def times_hessian(self, here: Point, direction: Array) -> Array:
        layout = self.layout
        if not self.is_exact:
            work = partial(
                _times_hessian, self.family, layout.to_weights(here.u), layout.to_weights(direction)
            )
            return layout.from_gradient(self.design.total(work, self.rows))
        factored, across, diagonal = here.curvatures[0]
        coordinates, levels = np.split(direction[0], [layout.n_factored])
        return np.concatenate(
            [
                factored @ coordinates + levels @ across,
                across @ coordinates + diagonal[len(coordinates) :] * levels,
            ]
        )[None]

    def solve(
        self,
        here: Point,
        systems: Sequence[System],
        precision: Array,
        wanted: Array,
        accuracy: float,
    ) -> Array:
        """Solve (Hessian + precision)·x = wanted, cutting the squared residual by `accuracy`."""

        def precondition(values: Array) -> Array:
            return np.array([system.solve(row) for system, row in zip(systems, values)])

        if self.is_exact:
            return precondition(wanted)
        held = np.where(np.isinf(precision), 0.0, precision)

        def times(direction: Array) -> Array:
            return self.times_hessian(here, direction) + held * direction

        solves = iterates(times, precondition, wanted)
        first = latest = next(solves)
        for latest in itertools.islice(solves, _MOST_ITERATIONS):
            if latest.size <= accuracy * first.size:
                break
        return latest.solution


def _shifted(shift: Array, block: Block) -> Block:
    values, columns, starts = block.X.buffers()
    return replace(block, X=Csr(csr_view(values - shift[columns], columns, starts, len(shift))))


def _with_ones(block: Block, values: Array) -> Array:
    """Return the product of each column of `values` with each column of X, and then with ones."""
    return np.vstack([block.X.transposed_times(values), values.sum(axis=0)]).T


def _sums(family: Family, weights: Array, layout: Layout | None, block: Block) -> tuple[Any, ...]:
    scores = block.scores(weights)
    y = block.y
    weight = block.weights
    scores[weight == 0] = 0  # such a row may be far out, and its loss could overflow
    loss = weight @ family.values(scores, y)
    gradient = _with_ones(block, family.slopes(scores, y) * weight[:, None])
    pearson = weight @ family.pearson(scores[:, 0], y) if len(weights) == 1 else 0.0
    if layout is None:
        return loss, pearson, gradient, None
    curvatures = family.own_curvatures(scores, y) * weight[:, None]
    return (
        loss,
        pearson,
        gradient,
        tuple(_products(layout, block, np.ascontiguousarray(column)) for column in curvatures.T),
    )


def _products(layout: Layout, block: Block, weight: Array) -> tuple[Array, ...]:
    X = block.X
    squares = summed_squares(X, weight) if layout.size > layout.n_factored else np.empty(0)
    among, across = (
        cross_products(X, spans, X, layout.factored, weight)
        for spans in (layout.factored, layout.eliminated)
    )
    return among, across, _with_ones(block, weight[:, None])[0], squares


def _times_hessian(family: Family, weights: Array, direction: Array, block: Block) -> Array:
    moves = block.X.scores(direction)
    weight = block.weights[:, None]
    if not family.is_quadratic:
        moves = family.slope_changes(
            np.where(weight > 0, block.scores(weights), 0.0), block.y, moves
        )
    return _with_ones(block, moves * weight)
