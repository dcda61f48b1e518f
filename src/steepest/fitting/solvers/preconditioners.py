"""Preconditioners for L-BFGS: cheap estimates of the Hessian, each with its bound on the gap."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from scipy.linalg import lapack

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.fitting.objective import Objective
from steepest.fitting.objective.bounds import gap_from_penalty
from steepest.fitting.objective.curvature import inverse_of, penalised
from steepest.fitting.objective.separation import curvatures_and_moves
from steepest.fitting.solvers.state import SampleHessian, State


class Diagonal:
    """A preconditioner of each weight's own curvature. It costs one pass, however wide the data."""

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
        """Return the gap as it would be if the Hessian were its diagonal.

        It proves nothing, and may be far too small.
        """
        assert state.reusable
        objective, weights = self.objective, state.weights
        gradient = objective.with_penalty(weights, state.reusable.loss).gradient
        slope = objective.least_subgradient(weights, gradient)
        return objective.relative(float(np.vdot(slope, self.solve(slope))) / 2, state.value)


class Rough(Diagonal):
    """An estimate of the Hessian for each score by itself, which proves nothing about the gap.

    `roots` has R for each score, or one for them all, where R·Rᵀ is the inverse of that estimate.
    """

    def __init__(self, objective: Objective, roots: Array) -> None:
        self.objective, self.roots = objective, roots

    def solve(self, gradient: Array) -> Array:
        if len(self.roots) == 1:
            return self._by_roots(gradient)
        # A change that all classes share moves no probability, so only the penalty curves that way.
        shared, l2 = gradient.mean(axis=0), self.objective.l2
        step = self._by_roots(gradient - shared)
        return step - step.mean(axis=0) + np.divide(shared, l2, out=np.zeros(len(l2)), where=l2 > 0)

    def _by_roots(self, gradient: Array) -> Array:
        size = np.abs(gradient).max() or 1.0  # so that float32 roots cannot underflow
        along = (gradient / size).astype(self.roots.dtype)[:, None] @ self.roots
        step = size * (self.roots @ along.mT)[..., 0].astype(np.float64)
        return np.asarray(step)

    @classmethod
    def from_geometry(cls, objective: Objective) -> Rough:
        """Estimate the Hessian as if every row had the same curvature."""
        geometry = objective.geometry
        typical = objective.family.typical_curvature(objective.design.targets)
        root = geometry.with_intercepts()
        root[-1, -1] = objective.fit_intercept
        root[-1, :-1] = (objective.centre - geometry.centre) @ geometry.basis
        return cls(objective, root[None] / math.sqrt(typical))

    @classmethod
    def from_sample(cls, objective: Objective, stride: int) -> Rough | None:
        """Estimate the Hessian from some of the rows, as if all had the same curvature.

        It works in float32, which takes half the time and memory.
        """
        family, design = objective.family, objective.design
        scale = np.sqrt(design.mean_squares(objective.fit_intercept))
        scale = np.where(scale > 0, scale, 1.0)
        centre = objective.centre - objective.shift
        work = partial(_rough_products, stride, centre, scale)
        matrix, weight = objective.source.coarser().total(work)
        matrix *= family.typical_curvature(design.targets) / weight
        scale = np.append(scale, 1.0)
        matrix[np.diag_indices(len(scale))] += (
            objective.l2 / scale**2 + 1e-4 * matrix.diagonal().max()
        )
        if not objective.fit_intercept:
            matrix[-1, :-1] = matrix[:-1, -1] = 0
        factor, failed = lapack.spotrf(matrix.T, overwrite_a=True)
        if failed or not 1e-15 < scale.min() <= scale.max() < 1e15:
            return None
        root = lapack.strtri(factor, overwrite_c=True)[0]
        root /= scale[:, None]
        return cls(objective, root[None])

    @classmethod
    def by_class(cls, objective: Objective, rows: Objective, weights: Array) -> Rough:
        """Use each class's own block of the Hessian of `rows`, which may be only a sample.

        Its cost grows only as the classes do.
        """
        centre = objective.centre - objective.shift
        work = partial(_own_products, objective.family, objective.for_blocks(weights), centre)
        blocks = rows.design.total(work, rows.source) / rows.design.targets.weight
        blocks += np.diag(objective.l2)
        if not objective.fit_intercept:
            blocks[:, -1, :-1] = blocks[:, :-1, -1] = 0
        lengths = np.sqrt(np.maximum(blocks.diagonal(0, 1, 2), 1e-200))[..., None]
        values, vectors = np.linalg.eigh(blocks / lengths / lengths.mT)
        is_curved = values > 1e-12
        return cls(
            objective, vectors * (is_curved / np.sqrt(np.maximum(values, 1e-12)))[:, None] / lengths
        )


def _rough_products(stride: int, centre: Array, scale: Array, block: Block) -> tuple[Array, float]:
    X = block.X.dense()[::stride]
    weights = block.weights[::stride]
    matrix = np.zeros((len(scale) + 1,) * 2, np.float32)
    rows = np.empty((1024, len(scale) + 1), np.float32)
    for start in range(0, len(X), len(rows)):
        part = X[start : start + len(rows)]
        chunk = rows[: len(part)]
        np.subtract(part, centre, out=chunk[:, :-1], casting="unsafe")
        chunk[:, :-1] /= scale.astype(np.float32)
        chunk[:, -1] = 1
        if block.weight is not None:
            chunk *= np.sqrt(weights[start : start + len(part), None])
        matrix += chunk.T @ chunk
    return matrix, float(weights.sum())


def _own_products(family: Family, weights: Array, centre: Array, block: Block) -> Array:
    size = len(centre) + 1
    blocks = np.zeros((len(weights), size * size))
    for chunk in block.counted().dense_chunks(max(len(weights), size * size) // 4):
        curvatures = family.own_curvatures(chunk.scores(weights), chunk.y) * chunk.weights[:, None]
        rows = np.column_stack([chunk.X.dense() - centre, np.ones(len(chunk))])
        blocks += curvatures.T @ (rows[:, None] * rows[..., None]).reshape(len(rows), -1)
    return blocks.reshape(-1, size, size)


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
