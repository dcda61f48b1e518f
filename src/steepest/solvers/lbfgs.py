"""Preconditioned L-BFGS: corrects a first guess at the Hessian with the last few steps.

The two-loop recursion is Nocedal's. With an L1 penalty, a step moves only the weights that are
free to move, and stops each at zero (after Andrew and Gao's OWL-QN). Where a guess misleads and
the full Hessian is affordable, Newton's method takes over.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array
from steepest.kernels.losses import SquaredSigmoid
from steepest.objective import Evaluation, Objective
from steepest.solvers.guides import Diagonal, Sampled
from steepest.solvers.newton import Newton
from steepest.solvers.search import backtrack, steepest_slope
from steepest.solvers.state import State

_REMEMBERED = 12
Guide = Diagonal | Sampled


def sample_size(objective: Objective) -> int:
    """How many rows give a good guess at the Hessian, or 0 if that would be most of them."""
    weights, rows = math.prod(objective.shape), objective.design.targets.rows
    worthwhile = objective.is_narrow and not objective.source.is_small and rows >= 12 * weights
    ample = min(rows // 32, int((1 << 22) / objective.source.row_size))
    return min(max(16_000, 24 * weights, ample), rows // 2) if worthwhile else 0


def sample_of(objective: Objective, size: int) -> Objective:
    return objective.on(objective.design.sample(size, by_class=not objective.is_quadratic))


@dataclass(frozen=True)
class Lbfgs:
    name = "lbfgs"
    tol: float = math.inf  # gaps up to this are proved

    def prepare(self, objective: Objective) -> Objective:
        if sample_size(objective):
            return Newton().prepare(objective)
        return objective.centred(*objective.design.spread())

    def steps(self, objective: Objective, state: State) -> Iterator[State]:
        if "newton" not in state.memory:
            state = replace((yield from self._guided(objective, state)), memory={})
        if objective.is_narrow:
            for later in Newton().steps(objective, state):
                yield replace(later, memory=later.memory | {"newton": True})

    def _guided(self, objective: Objective, state: State) -> Generator[State, None, State]:
        size = sample_size(objective)
        guide: Guide
        if size and objective.penalty.is_sparse:
            return _rough_lasso(objective, state, size) if state.epoch == 0 else state
        if size and not isinstance(objective.loss, SquaredSigmoid):
            if "anchor" not in state.memory:
                state = _rough(objective, state, size)
            guide = Sampled(objective, sample_of(objective, size), state.memory["anchor"], self.tol)
            if not guide.inverse.is_sound:
                return state
        else:
            guide = Diagonal(objective)
        patience = 25 if isinstance(guide, Sampled) else 200
        for state in descend(objective, guide, state):  # noqa: B020
            if objective.is_narrow and isinstance(guide, Diagonal):
                # A diagonal proves little, so Newton has the last word where it is cheap.
                unproved = objective.source.is_small or not objective.l2[:-1].all()
                if unproved and state.gap < 1e-2:
                    break
            if objective.is_narrow and state.epoch >= patience:
                break
            yield state
        return state


def _rough(objective: Objective, state: State, size: int) -> State:
    """From a cold start, fit the sample first. Its passes cost a fraction of the real ones."""
    weights = state.weights
    if not weights[:, :-1].any():
        sample = sample_of(objective, size)
        objective.design.require_finite(sample.evaluate(weights).gradient)
        guide = Sampled(sample, sample_of(sample, size // 4), weights, tol=0.0)
        noise = math.prod(objective.shape) / size  # about the sample's own gap
        for found in itertools.islice(descend(sample, guide, state), 30):
            if found.mistakes == 0:  # a separable sample says little about the size of the weights
                break
            if found.epoch > 1 and state.value - found.value < 0.03 * noise * found.value:
                weights = found.weights
                break
            state = found
    return State(weights, memory={"anchor": weights})


def _rough_lasso(objective: Objective, state: State, size: int) -> State:
    if objective.is_quadratic or state.weights[:, :-1].any():
        return state
    sample = sample_of(objective, size)
    objective.design.require_finite(sample.evaluate(state.weights).gradient)
    *_, found = itertools.islice(Newton().steps(sample, state), 5)
    return State(found.weights)


def descend(objective: Objective, guide: Guide, state: State) -> Iterator[State]:
    weights, epoch, sparse = state.weights, state.epoch, objective.penalty.is_sparse
    moves, bends = list(state.memory.get("moves", ())), list(state.memory.get("bends", ()))
    here = objective.evaluate(weights, recall=True)
    objective.design.require_finite(here.gradient)
    while True:
        slope = steepest_slope(weights, here.gradient, objective.l1) if sparse else here.gradient
        gap, memory = guide.gap(weights, slope, here.value), {"moves": moves, "bends": bends}
        yield State(weights, here.value, gap, epoch, here.mistakes, memory=state.memory | memory)
        found = _search(objective, guide, weights, here, slope, moves, bends)
        if found is None and moves:
            moves, bends = [], []
            found = _search(objective, guide, weights, here, slope, moves, bends)
        if found is None:
            return
        moves = [*moves[1 - _REMEMBERED :], found[0] - weights]
        bends = [*bends[1 - _REMEMBERED :], found[1].gradient - here.gradient]
        weights, here, epoch = found[0], found[1], epoch + 1


def _search(
    objective: Objective,
    guide: Guide,
    weights: Array,
    here: Evaluation,
    slope: Array,
    moves: list[Array],
    bends: list[Array],
) -> tuple[Array, Evaluation, float] | None:
    if not objective.penalty.is_sparse:
        step = -_two_loop(guide.solve, slope, moves, bends)
        return backtrack(objective, weights, here, lambda length: weights + length * step)
    assert isinstance(guide, Diagonal)
    free = np.flatnonzero((weights != 0) | (slope != 0))
    scale = partial(np.multiply, guide.inverse[free % weights.shape[1]])
    moves, bends = ([part.ravel()[free] for part in parts] for parts in (moves, bends))
    step = np.zeros_like(weights)
    step.ravel()[free] = -_two_loop(scale, slope.ravel()[free], moves, bends)
    side = np.where(weights == 0, -np.sign(slope), np.sign(weights)) * (objective.l1 > 0)

    def trial(length: float) -> Array:
        moved = weights + length * step
        return np.where(moved * side < 0, 0.0, moved)

    return backtrack(objective, weights, here, trial)


def _two_loop(
    solve: Callable[[Array], Array], slope: Array, moves: list[Array], bends: list[Array]
) -> Array:
    """H⁻¹·slope, for the H that agrees with each remembered move and its change of gradient."""
    pairs = [(s, y, curve) for s, y in zip(moves, bends) if (curve := np.vdot(s, y)) > 0]
    direction, amounts = slope.copy(), []
    for move, bend, curve in reversed(pairs):
        amounts.append(np.vdot(move, direction) / curve)
        direction -= amounts[-1] * bend
    direction = solve(direction)
    if pairs:
        _, bend, curve = pairs[-1]
        direction *= curve / max(np.vdot(bend, solve(bend)), 1e-300)
    for (move, bend, curve), amount in zip(pairs, reversed(amounts)):
        direction += (amount - np.vdot(bend, direction) / curve) * move
    return direction
