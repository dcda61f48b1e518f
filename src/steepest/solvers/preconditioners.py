"""Preconditioners for L-BFGS: cheap estimates of the Hessian, each with its bound on the gap."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.objective import Objective
from steepest.objective.bounds import gap_from_penalty
from steepest.objective.curvature import inverse_of, penalised
from steepest.objective.separation import curvatures_and_moves
from steepest.solvers.state import SampleHessian, State


class Diagonal:
    """Each weight's own curvature. It costs one pass, however wide the data."""

    hessian = None
    is_full_rank = False  # a diagonal says nothing of the rank

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        squares = objective.design.mean_squares(centred=objective.fit_intercept)
        typical = objective.family.typical_curvature(objective.design.targets)
        diagonal = typical * np.append(squares, 1.0) + objective.l2
        live = np.append(squares > 0, objective.fit_intercept)
        self.inverse = np.divide(1, diagonal, out=np.zeros(len(live)), where=live)

    def solve(self, gradient: Array) -> Array:
        return gradient * self.inverse

    def gap(self, weights: Array, slope: Array, value: float) -> float:
        return gap_from_penalty(self.objective, weights, slope, value)

    def guess(self, state: State) -> float:
        """The gap if the Hessian were its diagonal. It proves nothing, and may be far too small."""
        assert state.reusable
        objective, weights = self.objective, state.weights
        gradient = objective.with_penalty(weights, state.reusable.loss).gradient
        slope = objective.least_subgradient(weights, gradient)
        return objective.relative(float(np.vdot(slope, self.solve(slope))) / 2, state.value)


def sample_hessian(sample: Objective, weights: Array) -> SampleHessian:
    family, plain = sample.family, sample.for_blocks(weights)
    parts = sample.source.total(lambda block: [family.curvatures(block.scores(plain), block.y)])
    curvatures = np.maximum(np.concatenate(parts), 1e-300)
    return SampleHessian(weights, sample.summed_hessian(weights), curvatures)


def _curvatures_and_moves(family: Family, both: Array, block: Block) -> list[tuple[Array, Array]]:
    curvatures, moves = curvatures_and_moves(family, both, block)
    # A row that has saturated since the Hessian was taken is still part of it, so all rows count.
    return [(curvatures, family.move_sizes(moves, np.ones_like(curvatures)))]


class Sampled:
    """The Hessian of a sample of the rows.

    The sample's rows are among the real ones, so the real Hessian is at least the sample's
    divided by its stride. A Newton step that changes only the sampled rows' slopes therefore
    proves a bound on the gap (see `largest_move`), and the full Hessian is never needed. The proof
    reads the sample again, so it is skipped while the gap is above `tol`.
    """

    def __init__(
        self, objective: Objective, sample: Objective, hessian: SampleHessian, tol: float
    ) -> None:
        self.objective, self.sample, self.hessian, self.tol = objective, sample, hessian, tol
        self.inverse = inverse_of(penalised(hessian.matrix, sample), sample)
        self.is_full_rank = self.inverse.is_well_conditioned
        shares = sample.design.targets.weight / objective.design.targets.weight
        self.stride = sample.design.stride / min(1.0, shares)

    def solve(self, gradient: Array) -> Array:
        return self.inverse.solve(gradient)

    def gap(self, weights: Array, slope: Array, value: float) -> float:
        step = self.solve(slope) * self.stride
        gap = self.objective.relative(float(np.vdot(slope, step)) / 2, value)
        if gap > 1e-4:
            return math.inf
        if gap > self.tol or self.objective.family.is_quadratic:
            return gap
        # Rows that have lost curvature since the Hessian was taken make the real one smaller.
        both = self.sample.for_blocks(np.vstack([weights, step]))
        parts = self.sample.source.total(partial(_curvatures_and_moves, self.sample.family, both))
        curvatures, moves = (np.concatenate(part) for part in zip(*parts))
        shrinkage = (self.hessian.curvatures / np.maximum(curvatures, 1e-300)).max(axis=1)
        if (moves * shrinkage).max() > 0.25:
            return math.inf
        return gap * max(1.0, float(shrinkage.max()))
