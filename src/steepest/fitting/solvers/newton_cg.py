"""Newton's method for wide data, with each step found by preconditioned conjugate gradients.

L-BFGS hands over to it when no penalty proves the gap. It needs only products with the Hessian,
and each solve goes on until its residual is near rounding, so the gap is measured as it is for
narrow data. The preconditioner is the exact Hessian of the columns that are most likely to be
nearly dependent, beside the diagonal of the others.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.design import Design, median_row
from steepest.data.storages.dense import Dense
from steepest.families.base import Family
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.duplicates import proportional_columns
from steepest.fitting.objective.geometry import geometry_of
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.solvers.conjugate_gradients import iterates
from steepest.fitting.solvers.line_search import within_orthant
from steepest.fitting.solvers.newton import Newton, Step
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping

_MOST_EXACT = 300  # columns
_MOST_PRODUCTS = 2000  # in one solve
_FLATTEST = 1e-16  # a preconditioned curvature below which conjugate gradients see only rounding


class NewtonCg(Newton):
    def __init__(self, objective: Objective) -> None:
        design = objective.design
        self.columns = _exact_columns(objective)
        part = Design(
            design.source.map(partial(_only, self.columns), len(self.columns), None, False)
        )
        l2 = objective.l2[self.columns]
        geometry = geometry_of(part, objective.fit_intercept, l2) if len(l2) else None
        is_plain = not geometry or (geometry.is_full_rank and not geometry.is_ill_conditioned)
        self.basis = np.eye(len(l2)) if is_plain or not geometry else geometry.basis
        # Mostly empty columns are left uncentred, so that the levels of a label stay orthogonal.
        mean, variance = design.spread()
        centre = np.where(design.columns.filled > 0.5001, mean, 0.0)
        variance = variance.copy()
        if len(l2) and not objective.family.is_quadratic:
            centre[self.columns], variance[self.columns] = median_row(part)
        self.objective = objective.centred(centre, variance)

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        """Take the steps about this solver's centre, and yield states about that of `objective`."""

        def moved(weights: Array, old: Objective, new: Objective) -> Array:
            return new.to_user(weights, old.centre - new.centre)

        inside = state.memory.get("inside", moved(state.weights, objective, self.objective))
        for inner in super().steps(self.objective, replace(state, weights=inside), stopping):
            yield replace(
                inner,
                weights=moved(inner.weights, self.objective, objective),
                escape=None
                if inner.escape is None
                else moved(inner.escape, self.objective, objective),
                memory=inner.memory | {"inside": inner.weights},
            )

    def may_damp(self, objective: Objective) -> bool:
        return False

    def trial(self, objective: Objective, weights: Array, step: Array, length: float) -> Array:
        moved = weights + length * step
        return within_orthant(weights, step, moved) if objective.penalty.is_sparse else moved

    def step(self, objective: Objective, weights: Array, here: Evaluation) -> Step:
        slope = objective.least_subgradient(weights, here.gradient)
        free = (weights != 0) | (slope != 0) | (objective.l1 == 0)
        free[:, -1] = objective.fit_intercept
        step, fall = self._solve(objective, weights, slope, free, here.value)
        if not objective.penalty.is_sparse:
            return Step(step, fall)
        # A weight at zero may leave it only downhill. Any that would not are held, and the fall
        # from the freer problem stays as the bound.
        while (wrong := free & (weights == 0) & (step * slope > 0) & (objective.l1 > 0)).any():
            free &= ~wrong
            step = self._solve(objective, weights, slope, free, here.value)[0]
        later = np.abs(here.gradient + _hessian_times(objective, weights, step))
        is_held = (weights != 0) | (slope != 0) | (later <= objective.l1 * (1 + 1e-9))
        return Step(step, fall if is_held[:, :-1].all() else math.inf)

    def _solve(
        self, objective: Objective, weights: Array, slope: Array, free: Array, value: float
    ) -> tuple[Array, float]:
        """Return the step, and a bound on the fall that the quadratic model allows."""
        precondition = _Preconditioner(objective, weights, self.columns, self.basis, free)

        def times(direction: Array) -> Array:
            return np.where(free, _hessian_times(objective, weights, direction), 0.0)

        solves = iterates(times, precondition, np.where(free, -slope, 0.0), False, 1e-6 * _FLATTEST)
        latest = next(solves)
        scale, first, earlier = max(value, objective.floor), float(latest.size), math.inf
        for _ in range(_MOST_PRODUCTS):
            size = float(latest.size)
            # Far from the minimum a rough step will do. Near it, the residual must prove the gap.
            is_far = latest.fall > 1e-6 * scale and size < 1e-4 * first
            is_proved = size <= 1e-10 * _FLATTEST * scale and size <= 1e-16 * first
            is_rounding = earlier <= 1e-30 * scale and earlier <= 1e-4 * first
            if is_far or is_proved or is_rounding or not (later := next(solves, None)):
                break
            latest, earlier = later, size
        return latest.solution, float(latest.fall + latest.size / _FLATTEST / 2)


def _exact_columns(objective: Objective) -> Array:
    """Choose the columns whose Hessian the preconditioner holds exactly.

    First come those that are nearly multiples of another, and then those with the most values.
    """
    priority = objective.design.columns.filled.copy()
    priority[priority < 0.02] = 0
    for group in proportional_columns(objective, 1e-4):
        priority[group] += 1
    most = max(1, min(_MOST_EXACT, 3000 // objective.shape[0]))
    return np.sort(np.argsort(-priority, kind="stable")[: min(most, np.count_nonzero(priority))])


def _only(columns: Array, block: Block) -> Block:
    return replace(block, X=Dense(block.X.columns(columns).dense()))


def _hessian_times(objective: Objective, weights: Array, vector: Array) -> Array:
    both = objective.for_blocks(np.vstack([weights, vector]))
    product = objective.read(partial(_product, objective.family, both)).gradient
    return np.asarray(product + objective.l2 * vector)


def _product(family: Family, both: Array, block: Block) -> tuple[float, float, Array]:
    scores, moves = np.hsplit(block.X.scores(both), 2)
    if block.offset is not None:
        scores = scores + block.offset[:, None]
    changes = _weighted(family.slope_changes(scores, block.y, moves), block)
    return 0.0, 0.0, np.column_stack([block.X.transposed_times(changes).T, changes.sum(axis=0)])


def _weighted(values: Array, block: Block) -> Array:
    return np.where(block.weights[:, None] > 0, values * block.weights[:, None], 0.0)


class _Preconditioner:
    """A preconditioner with two parts for each score.

    One is the inverse Hessian of some columns and the intercept, and the other is a diagonal.
    """

    def __init__(
        self, objective: Objective, weights: Array, columns: Array, basis: Array, free: Array
    ) -> None:
        self.places, self.free = np.append(columns, -1), free
        centre, total = objective.centre - objective.shift, objective.design.targets.weight
        work = partial(
            _curvatures, objective.family, objective.for_blocks(weights), centre, columns, basis
        )
        diagonals, blocks = objective.design.total(work, objective.source)
        diagonals = np.pad(diagonals / total, [(0, 0), (0, 1)]) + objective.l2
        self.diagonals = np.divide(1, diagonals, out=np.zeros(free.shape), where=diagonals > 1e-280)
        whole = linalg.block_diag(basis, 1.0)
        penalty = whole.T @ (objective.l2[self.places, None] * whole)
        self.roots = [
            _inverse_root(block / total + penalty, whole, is_free[self.places])
            for block, is_free in zip(blocks, free)
        ]

    def __call__(self, residual: Array) -> Array:
        solved = residual * self.diagonals
        for k, root in enumerate(self.roots):
            solved[k, self.places] = root @ (root.T @ residual[k, self.places])
        return np.where(self.free, solved, 0.0)


def _inverse_root(matrix: Array, basis: Array, free: Array) -> Array:
    """Return a root of the inverse of `matrix`, which is given in `basis`.

    Directions that move a weight that is not `free` are left out.
    """
    if not free.all():
        held = basis[~free]
        held = held[held.any(axis=1)]
        allowed = linalg.null_space(held / np.linalg.norm(held, axis=1, keepdims=True))
        if np.array_equal(basis, np.eye(len(free))):  # keep the columns apart, for their digits
            allowed = basis[:, free]
        matrix, basis = allowed.T @ matrix @ allowed, basis @ allowed
    curved = np.flatnonzero(matrix.diagonal() > 1e-280)
    lengths = np.sqrt(matrix.diagonal()[curved])
    values, vectors = linalg.eigh(matrix[np.ix_(curved, curved)] / lengths / lengths[:, None])
    return np.asarray(basis[:, curved] / lengths @ vectors / np.sqrt(np.maximum(values, 1e-13)))


def _curvatures(
    family: Family, weights: Array, centre: Array, columns: Array, basis: Array, block: Block
) -> tuple[Array, Array]:
    curvatures = _weighted(family.own_curvatures(block.scores(weights), block.y), block).T
    sums = [block.X.column_sums(score_curvatures) for score_curvatures in curvatures]
    diagonals = [s[1] - centre * (2 * s[0] - centre * c.sum()) for s, c in zip(sums, curvatures)]
    exact = Dense((block.X.columns(columns).dense() - centre[columns]) @ basis)
    products = CentredProducts(exact, np.ones(len(block)), np.zeros(basis.shape[1]))
    return np.array(diagonals), np.array(
        [products.weighted_by(score_curvatures) for score_curvatures in curvatures]
    )
