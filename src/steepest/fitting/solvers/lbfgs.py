"""Preconditioned L-BFGS: corrects a cheap estimate of the Hessian with the last few steps.

The two-loop recursion is Nocedal's. With an L1 penalty, a step moves only the weights that are
free to move, and stops each at zero (after Andrew and Gao's OWL-QN). Where the estimate is poor,
or cannot prove the gap, Newton's method takes over.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.separation import absent_classes
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.line_search import backtrack, within_orthant, within_range
from steepest.fitting.solvers.newton import Newton, centred_for_curvature
from steepest.fitting.solvers.newton_cg import NewtonCg
from steepest.fitting.solvers.preconditioners import Diagonal, Rough, Sampled, sample_hessian
from steepest.fitting.solvers.state import Reusable, State
from steepest.fitting.solvers.stopping import Stopping

_REMEMBERED = 12  # steps
_ROWS_A_WEIGHT = 12  # from which a Hessian can be estimated
Preconditioner = Diagonal | Sampled


def _may_factor(objective: Objective) -> bool:
    return objective.is_narrow and not objective.is_costly_to_factor


def sample_size(objective: Objective) -> int:
    """Return how many rows estimate the Hessian well, or 0 if that would be most of them."""
    weights, rows = objective.n_weights, objective.design.targets.rows
    is_tall = rows >= _ROWS_A_WEIGHT * weights
    worthwhile = _may_factor(objective) and not objective.source.is_small and is_tall
    ample = min(rows // 32, int((1 << 22) / max(1, objective.source.row_size)))
    return min(max(16_000, 24 * weights, ample), rows // 2) if worthwhile else 0


def _has_cheap_hessian(objective: Objective) -> bool:
    """Say whether the Hessian of all the rows is cheap enough to use in place of a sample's.

    That is so with many levels, where a sample would see too little of the rare ones.
    """
    source, is_plain = objective.source, objective.shape[0] == 1 and not objective.penalty.alpha
    is_short = source.is_sparse and source.row_size <= 40 and objective.design.width > 200
    return is_plain and is_short and bool(sample_size(objective))


def _is_large_and_dense(objective: Objective) -> bool:
    """Say whether even a sample's exact Hessian would cost more than all the steps."""
    width = objective.design.width
    is_ridge = objective.penalty.alpha and not objective.penalty.is_sparse
    is_plain = objective.shape[0] == 1 and not objective.source.is_sparse
    is_summarised = objective.family.is_quadratic and objective.is_narrow
    return bool(
        is_ridge
        and is_plain
        and not is_summarised
        and 1000 < width <= min(6000, objective.design.targets.rows / 2)
    )


def _has_many_classes(objective: Objective) -> bool:
    is_plain = not (objective.penalty.is_sparse or objective.source.is_sparse)
    return (
        is_plain
        and objective.n_weights > 400
        and objective.design.width < min(60, objective.shape[0])
    )


def sample_of(objective: Objective, size: int) -> Objective:
    by_class = objective.family.gives_probabilities  # a rare class holds most of the curvature
    return objective.on(objective.design.sample(size, by_class))


class Lbfgs(Solver):
    name = "lbfgs"

    def prepare(self, objective: Objective) -> Objective:
        if _has_cheap_hessian(objective):
            return Newton().prepare(objective)
        if sample_size(objective) and not _is_large_and_dense(objective):
            return centred_for_curvature(objective)
        if objective.family.is_quadratic:
            summarised = objective.summarised() if _may_factor(objective) else objective
            return summarised.centred_on_mean()
        # A mean that is tiny beside the spread is not worth subtracting. It may also be the work
        # of one huge cell, and subtracting it would then round away all the other cells.
        mean, variance = objective.design.spread()
        filled = objective.design.columns.filled
        return objective.centred(np.where(variance * filled > 100 * mean**2, 0.0, mean), variance)

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        if "newton" not in state.memory:
            state = replace((yield from _own_steps(objective, state, stopping)), memory={})
            if Newton().may_damp(objective) and objective.is_narrow and state.epoch >= 200:
                state = replace(state, memory={"damping": 1e-5})  # the Hessian may be almost flat
        newton = Newton() if objective.is_narrow else NewtonCg(objective)
        first = state.memory.get("handed_over", state.epoch)
        # Among many classes, a plain sign of separation can spare Newton's method a long search.
        look_at = (
            first + (60 if objective.is_narrow else 0) if Newton().may_damp(objective) else None
        )
        for later in newton.steps(objective, state, stopping):
            if later.epoch == look_at and later.escape is None:
                later = replace(later, escape=absent_classes(objective))
            yield replace(later, memory=later.memory | {"newton": True, "handed_over": first})
            if later.epoch >= first + newton.max_iter:
                return


def _own_steps(
    objective: Objective, state: State, stopping: Stopping
) -> Generator[State, None, State]:
    """Return the state at which Newton's method should take over."""
    size = sample_size(objective)
    if _has_cheap_hessian(objective):
        return (yield from _roughly(objective, Rough.from_geometry(objective), state, 30))
    if _has_many_classes(objective):
        return (yield from _by_class(objective, state))
    if _is_large_and_dense(objective):
        stride = max(1, objective.design.targets.rows // (6 * objective.design.width))
        if rough := Rough.from_sample(objective, stride):
            return (yield from _roughly(objective, rough, state, 200))
    if size and objective.penalty.is_sparse:
        return _lasso_on_sample(objective, state, size, stopping) if state.epoch == 0 else state
    if size and objective.family.is_convex:
        return (yield from _by_sample(objective, state, size, stopping))
    # Only a penalty can prove the gap here. Without one, or if the steps stall before its bound is
    # met, Newton's method finishes the fit. On small data it does so anyway, for the last digits.
    if objective.is_costly_to_factor:
        can_prove = True
        patience = 40
        most = 500 if objective.is_narrow else 2000
    elif objective.is_narrow:
        can_prove = bool(objective.l2[:-1].all()) and not objective.source.is_small
        patience, most = 10, 200
    else:
        can_prove = objective.penalty.alpha > 0
        patience, most = 10, 2000 if can_prove else 200
    diagonal = Diagonal(objective)
    least = state.memory.get("least_gap", math.inf)
    when = state.memory.get("least_gap_epoch", 0)
    for state in descend(objective, diagonal, state):  # noqa: B020
        if state.gap < least / 2:
            least, when = state.gap, state.epoch
        is_proved = can_prove and state.gap <= (stopping.tol or 0.0)
        is_stalled = not can_prove or state.epoch - when >= patience
        if not is_proved and (
            state.epoch >= most or (is_stalled and diagonal.guess(state) < 1e-10)
        ):
            break
        yield replace(state, memory=state.memory | {"least_gap": least, "least_gap_epoch": when})
    return state


def _roughly(
    objective: Objective, rough: Rough, state: State, last: int
) -> Generator[State, None, State]:
    """Descend until the epoch `last`, or until Newton's method need only confirm the result."""
    for state in descend(objective, rough, state):  # noqa: B020
        least = 1e-17 if objective.penalty.alpha else 1e-10  # a penalty may soon prove the gap
        is_separated = objective.can_separate and state.mistakes == 0
        if state.epoch >= last or is_separated or rough.guess(state) < least:
            break
        yield state
    return state


def _by_class(objective: Objective, state: State) -> Generator[State, None, State]:
    """Descend with a preconditioner made of each class's own block of the Hessian.

    The preconditioner is made anew at epochs that are further and further apart. At first the
    curvature is spread over all the rows, so a sample shows it well.
    """
    size = _ROWS_A_WEIGHT * objective.n_weights
    is_tall = objective.design.targets.rows >= 2 * size
    for last in (epoch for epoch in (2, 5, 10, 20, 40, 80, 160, 320) if epoch > state.epoch):
        anchor = state.memory.get(f"anchor{last}", state.weights)
        state = replace(state, memory=state.memory | {f"anchor{last}": anchor})
        rows = sample_of(objective, size) if is_tall and last <= 10 else objective
        state = yield from _roughly(objective, Rough.by_class(objective, rows, anchor), state, last)
        if state.epoch < last:
            break
    return state


def _by_sample(
    objective: Objective, state: State, size: int, stopping: Stopping
) -> Generator[State, None, State]:
    if "anchor" not in state.memory:
        weights = within_range(objective, _fit_to_sample(objective, state, size))
        state = State(weights, memory={"anchor": weights}, reusable=state.reusable)
    sample = sample_of(objective, size)
    anchor = state.memory["anchor"]
    earlier = _reusable(objective, state)
    hessian = earlier.hessian if earlier else None
    if hessian is None or not np.array_equal(hessian.weights, anchor):
        hessian = sample_hessian(sample, anchor)
    sampled = Sampled(
        objective, sample, hessian, math.inf if stopping.tol is None else stopping.tol
    )
    if sampled.is_full_rank:
        for state in descend(objective, sampled, state):  # noqa: B020
            if state.epoch >= 25:  # the sample is misleading it
                break
            yield state
    return state


def _fit_to_sample(objective: Objective, state: State, size: int) -> Array:
    """From a cold start, fit the sample first. Its passes cost a fraction of the real ones."""
    start = state.weights
    if start[:, :-1].any():
        return start
    sample = sample_of(objective, size)
    loss = sample.mean_loss(start)
    objective.design.require_finite(loss.gradient)
    state = replace(state, reusable=Reusable(sample.centre, start, loss))
    smaller = sample_of(sample, size // 4)
    sampled = Sampled(sample, smaller, sample_hessian(smaller, start), tol=0.0)
    # The sample's optimum is about this far from the real one, so there is no use in going closer.
    noise = objective.n_weights / size
    for later in itertools.islice(descend(sample, sampled, state), 30):
        if later.mistakes == 0:  # a separable sample says little about the size of the weights
            break
        if later.epoch > 1 and state.value - later.value < 0.03 * noise * later.value:
            return later.weights
        state = later
    return start


def _lasso_on_sample(objective: Objective, state: State, size: int, stopping: Stopping) -> State:
    if objective.family.is_quadratic or state.weights[:, :-1].any():
        return state
    sample = sample_of(objective, size)
    objective.design.require_finite(sample.evaluate(state.weights).gradient)
    *_, last_state = itertools.islice(Newton().steps(sample, state, stopping), 5)
    return State(within_range(objective, last_state.weights))


def _reusable(objective: Objective, state: State) -> Reusable | None:
    earlier = state.reusable
    return earlier if earlier and np.array_equal(earlier.centre, objective.centre) else None


def _evaluated(objective: Objective, state: State) -> Evaluation:
    """Evaluate the objective, without a pass if an earlier fit ended at these weights."""
    if earlier := _reusable(objective, state):
        carried = objective.from_user(objective.to_user(earlier.weights))  # as `start` rounds them
        if np.array_equal(carried, state.weights):
            return objective.with_penalty(state.weights, earlier.loss)
    return objective.evaluate(state.weights)


def descend(objective: Objective, preconditioner: Preconditioner, state: State) -> Iterator[State]:
    """Yield the states of L-BFGS until no step lowers the objective.

    `moves` are the last few steps, and `bends` the change of gradient over each.
    """
    weights, epoch, sparse = state.weights, state.epoch, objective.penalty.is_sparse
    moves = list(state.memory.get("moves", ()))
    bends = list(state.memory.get("bends", ()))
    here = _evaluated(objective, state)
    objective.design.require_finite(here.gradient)
    while True:
        slope = objective.least_subgradient(weights, here.gradient) if sparse else here.gradient
        yield State(
            weights,
            here.value,
            preconditioner.gap(weights, slope, here.value),
            epoch,
            here.mistakes,
            memory=state.memory | {"moves": moves, "bends": bends},
            is_full_rank=preconditioner.is_full_rank,
            reusable=Reusable(objective.centre, weights, here.loss or here, preconditioner.hessian),
        )
        accepted = _search(objective, preconditioner, weights, here, slope, moves, bends)
        if accepted is None and moves:
            moves, bends = [], []
            accepted = _search(objective, preconditioner, weights, here, slope, moves, bends)
        if accepted is None:
            return
        moves = [*moves[1 - _REMEMBERED :], accepted[0] - weights]
        bends = [*bends[1 - _REMEMBERED :], accepted[1].gradient - here.gradient]
        weights, here, epoch = accepted[0], accepted[1], epoch + 1


def _search(
    objective: Objective,
    preconditioner: Preconditioner,
    weights: Array,
    here: Evaluation,
    slope: Array,
    moves: list[Array],
    bends: list[Array],
) -> tuple[Array, Evaluation, float] | None:
    if not objective.penalty.is_sparse:
        step = -_two_loop(preconditioner.solve, slope, moves, bends)
        return backtrack(objective, weights, here, lambda length: weights + length * step)
    assert isinstance(preconditioner, Diagonal)
    free = np.flatnonzero((weights != 0) | (slope != 0))
    scale = partial(np.multiply, preconditioner.inverse[free % weights.shape[1]])
    moves, bends = ([part.ravel()[free] for part in parts] for parts in (moves, bends))
    step = np.zeros_like(weights)
    step.ravel()[free] = -_two_loop(scale, slope.ravel()[free], moves, bends)
    return backtrack(
        objective,
        weights,
        here,
        lambda length: within_orthant(weights, -slope, weights + length * step),
    )


def _two_loop(
    solve: Callable[[Array], Array], slope: Array, moves: list[Array], bends: list[Array]
) -> Array:
    """Return H⁻¹·slope, for the H that agrees with each remembered move and change of gradient."""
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
