"""Stochastic and mini-batch descent: the batch step, on a few rows at a time.

An automatic rate is one that no batch can overshoot with. The noise that it leaves is averaged
away (Polyak and Ruppert), and the rate falls whenever the average stops improving.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.threads import in_background
from steepest.kernels.losses import Loss, Mistake
from steepest.objective import Objective
from steepest.objective.stability import row_curvature, steepest_curvature
from steepest.solvers.batch import Batch
from steepest.solvers.descent import is_automatic, scheduled
from steepest.solvers.search import shrink
from steepest.solvers.state import State

_NEVER = 1 << 62


@dataclass(frozen=True)
class Stochastic(Batch):
    certain: int = 0  # epochs that will be run whatever their loss

    @property
    def name(self) -> str:  # type: ignore[override]
        return "sgd" if self.options.batch_size == 1 else "minibatch"

    def prepare(self, objective: Objective) -> Objective:
        if not is_automatic(self.options):
            return objective
        columns = objective.design.columns
        mean, variance = objective.design.spread()
        # The margin keeps rounding from deciding for a column that is exactly half full.
        return objective.centred(np.where(columns.filled > 0.5001, mean, 0.0), variance)

    def steps(self, objective: Objective, state: State) -> Iterator[State]:
        options, gain = self.options, self.gain(objective)
        smoothed = is_automatic(options) and not isinstance(objective.loss, Mistake)
        adapting = smoothed and options.schedule == "auto"
        yield (state := _measured(objective, state))

        base = 1.0 if is_automatic(options) else float(options.learning_rate)
        if smoothed:  # partial_fit may have seen a longer row before
            base = min(self._safe_rate(objective, gain), state.memory.get("base", np.inf))
        measuring = None
        while True:
            before, state = state, self._advanced(objective, state, gain, base, smoothed)
            if measuring:
                yield measuring.result()
            if state.epoch < self.certain and not adapting and objective.source.has_spare_thread:
                # An epoch uses one core, so another can measure it while the next one runs.
                measuring = in_background(partial(_measured, objective, state))
                continue
            measuring, state = None, _measured(objective, state)
            if adapting:
                state.memory["decay"] = self._decay(objective, before, state)
            yield state

    def _decay(self, objective: Objective, before: State, state: State) -> float:
        """What the automatic rate is multiplied by in the next epoch."""
        decay: float = state.memory["decay"]
        if before.value - state.value < 1e-3 / state.epoch * state.value:
            decay *= max(0.7, 1 - 3 / state.epoch)
        if not self.options.shuffle:  # a fixed order leaves a bias, which no average removes
            decay = min(decay, 3 / state.epoch**0.5)
        # Rates that fall faster than 1/steps have a finite sum, and can strand the weights.
        steps = state.epoch * objective.design.targets.rows / self._size(objective)
        return max(decay, min(1.0, 100 / steps))

    def _advanced(
        self, objective: Objective, state: State, gain: Array, base: float, smoothed: bool
    ) -> State:
        """One epoch on, and not yet measured."""
        options, memory, epoch = self.options, state.memory, state.epoch + 1
        averaging = smoothed if options.average == "auto" else bool(options.average)
        decay = memory.get("decay", 1.0)
        rate = base * decay * scheduled(options, state.epoch)
        weights, velocity, summed, counts = self._epoch(objective, state, gain, rate, averaging)
        reported, swept = weights, memory.get("swept", 0) + counts[0]
        rows = objective.design.targets.rows  # which differ from call to call of partial_fit
        visited = memory.get("rows", state.epoch * rows) + rows
        if averaging:
            # Left to itself, the average forgets the early epochs (Shamir and Zhang).
            share = (
                3 * rows / (visited + 2 * rows) if options.average == "auto" else counts[0] / swept
            )
            earlier = memory.get("average", state.weights)
            reported = earlier + share * (summed / counts[0] - earlier)
        memory = {"iterate": weights, "average": reported, "velocity": velocity}
        memory |= {"base": base, "decay": decay, "swept": swept, "rows": visited}
        if smoothed and objective.penalty.is_sparse:
            # An average is never exactly zero, so one batch step restores the zeros.
            size = gain / (objective.loss.bound * len(gain))
            moved = reported - size * objective.evaluate(reported).gradient
            reported = shrink(moved, size * objective.l1)
        return State(reported, epoch=epoch, updates=counts[1], rate=rate, memory=memory)

    def _size(self, objective: Objective) -> int:
        return min(int(self.options.batch_size or _NEVER), objective.design.targets.rows)

    def _safe_rate(self, objective: Objective, gain: Array) -> float:
        """A batch's curvature is between its worst row's and that of all the rows."""
        size = self._size(objective)
        curvature = row_curvature(objective, gain) / size
        if size > 1:
            overall = steepest_curvature(objective.on(objective.design.sample(4000)), gain)
            curvature += (1 - 1 / size) * overall
        return (1 - self.options.momentum) / (curvature or 1.0)

    def _epoch(
        self, objective: Objective, state: State, gain: Array, rate: float, averaging: bool
    ) -> tuple[Array, Array, Array, Array]:
        """Return the weights, their velocity, their sum over the sweeps, and the counts."""
        from steepest.kernels.stepping import Pace

        options, targets, size = self.options, objective.design.targets, self._size(objective)
        automatic = is_automatic(options)
        l1, l2 = ((rate * gain * penalty)[:-1] for penalty in (self.l1(objective), objective.l2))
        shared = not automatic and not l1.any() and np.ptp(l2) == 0 and l2[0] < 0.5
        coasting = bool(options.momentum) or not (automatic or shared)
        keep, sweep = 1.0, _NEVER
        if shared and not coasting:
            keep, l2 = 1 - l2[0], np.zeros_like(l2)
        in_arrears = automatic and objective.penalty.alpha > 0
        if averaging or in_arrears:
            filled = objective.design.columns.filled
            often = 4 if in_arrears or options.average is True else 1 / 16
            sweep = max(1, int(len(filled) / (often * size * max(filled.sum(), 1.0)) + 1e-6))
        pace = Pace(
            rate=float(rate),
            batch_size=size,
            bias_gain=float(gain[-1]),
            mean_weight=float(targets.weight / targets.rows),
            momentum=float(options.momentum),
            keep=float(keep),
            l1=np.ascontiguousarray(l1),
            l2=np.ascontiguousarray(l2),
            sweep=sweep,
        )
        weights = state.memory.get("iterate", state.weights)
        blank = np.zeros_like(weights)
        carried = weights, state.memory.get("velocity", blank), blank, np.zeros(2, np.int64)
        centre = objective.centre - objective.shift
        step = partial(_walk, objective.loss, centre, gain[:-1], pace, coasting, automatic)
        rng = np.random.default_rng([self.seed, state.epoch]) if options.shuffle else None
        objective.design.passes += 1
        return objective.source.fold(step, carried, rng, size)


def _measured(objective: Objective, state: State) -> State:
    here = objective.measure(state.weights)
    return replace(state, value=here.value, mistakes=here.mistakes)


def _walk(
    loss: Loss,
    centre: Array,
    gain: Array,
    pace: Any,
    is_coasting: bool,
    is_even: bool,
    block: Block,
    order: Array,
    carried: tuple[Array, ...],
) -> Any:
    from steepest.kernels import coasting, stepping

    if not len(order):
        return carried
    walker = stepping.walker_from(*carried)
    rows = stepping.steps_of(block.X, centre, gain)
    walk = coasting.walk if is_coasting else stepping.walk
    # For every row to count the same, a short batch must take a shorter step, penalty and all.
    whole = len(order) - is_even * (len(order) % pace.batch_size)
    for part in filter(len, (order[:whole], order[whole:])):
        share = min(1, len(part) / pace.batch_size) if is_even else 1
        paced = pace._replace(rate=share * pace.rate, l1=share * pace.l1, l2=share * pace.l2)
        walk(loss, stepping.bundle(rows, block.y, block.weight, part), paced, walker)
    return stepping.unpadded(walker, len(centre))
