"""Stochastic and mini-batch descent: the batch step, on a few rows at a time.

An automatic rate is one that no batch can overshoot with. The noise that it leaves is averaged
away (Polyak and Ruppert), and the rate falls whenever the average stops improving.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Step
from steepest.data.threads import in_background
from steepest.families.base import Loss
from steepest.fitting.objective import Objective
from steepest.fitting.objective.stability import row_curvature, steepest_curvature
from steepest.fitting.solvers.descent import GradientDescent, scheduled
from steepest.fitting.solvers.gradient_solver import GradientSolver, measured
from steepest.fitting.solvers.line_search import shrink
from steepest.fitting.solvers.observer import Observer, Update
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping

if TYPE_CHECKING:
    from steepest.kernels.steps import StepSettings

_NEVER = 1 << 62
_MOST_RETREATS = 20
Carried = tuple[Array, ...]  # the weights, their velocity, their sum over the sweeps, and counts


class Stochastic(GradientSolver):
    tolerance = 1e-3
    small_data_aim = 1e-6

    def __init__(self, options: GradientDescent, seed: int = 0) -> None:
        super().__init__(options, seed)
        self.name = "sgd" if options.batch_size == 1 else "minibatch"

    def prepare(self, objective: Objective) -> Objective:
        if not self.is_automatic:
            return objective
        filled = objective.design.columns.filled
        mean, variance = objective.design.spread()
        # Centring a mostly empty column would make its steps dense. The threshold is just over a
        # half so that rounding does not decide for a column that is exactly half full.
        return objective.centred(np.where(filled > 0.5001, mean, 0.0), variance)

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        options, gain = self.options, self.gain(objective)
        smoothed = self.is_automatic and objective.family.is_smooth
        adapting = smoothed and options.schedule == "auto"
        yield (state := measured(objective, state))

        base = 1.0 if self.is_automatic else float(options.learning_rate)
        if smoothed:  # partial_fit may have seen a longer row before
            base = min(self._safe_rate(objective, gain), state.memory.get("base", np.inf))
        # An epoch uses one core. If the next will run whatever the loss is, another core can
        # work that loss out meanwhile.
        overlaps = stopping.tol is None and not adapting and objective.source.has_spare_thread
        measuring, retreats = None, 0
        while True:
            before = state
            state = self._advanced(objective, state, gain, base, smoothed)
            if measuring:
                yield measuring.result()
            if overlaps and state.epoch < stopping.max_iter:
                measuring = in_background(partial(measured, objective, state))
                continue
            measuring, state = None, measured(objective, state)
            is_lost = smoothed and not state.value <= 1e6 * max(before.value, objective.null_value)
            if is_lost and retreats < _MOST_RETREATS:
                # A row left the range of its link, so the epoch is taken again with shorter steps.
                retreats, base = retreats + 1, base / 2
                inside = {"iterate": before.weights, "velocity": np.zeros_like(before.weights)}
                state = replace(before, memory=before.memory | inside)
                continue
            if adapting:
                state.memory["decay"] = self._decay(objective, before, state)
            yield state

    def _decay(self, objective: Objective, before: State, state: State) -> float:
        """Return what the automatic rate is multiplied by in the next epoch."""
        decay: float = state.memory["decay"]
        if before.value - state.value < 1e-3 / state.epoch * state.value:
            decay *= max(0.7, 1 - 3 / state.epoch)
        if not self.options.shuffle:  # a fixed order leaves a bias, which no average removes
            decay = min(decay, 3 / state.epoch**0.5)
        # Rates that fall faster than 1/steps have a finite sum, so the weights could stop short.
        steps = state.epoch * objective.design.targets.rows / self._size(objective)
        return max(decay, min(1.0, 100 / steps))

    def _advanced(
        self, objective: Objective, state: State, gain: Array, base: float, smoothed: bool
    ) -> State:
        """Return the state one epoch later, with its loss not yet measured."""
        options, memory, epoch = self.options, state.memory, state.epoch + 1
        averaging = smoothed if options.average == "auto" else bool(options.average)
        decay = memory.get("decay", 1.0)
        rate = base * decay * scheduled(options, state.epoch)
        weights, velocity, summed, counts = self._epoch(objective, state, gain, rate, averaging)
        reported = weights
        swept = memory.get("swept", 0) + counts[0]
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
            size = gain / (objective.curvature_scale * len(gain))
            moved = reported - size * objective.evaluate(reported).gradient
            reported = shrink(moved, size * objective.l1)
        return State(reported, epoch=epoch, updates=counts[1], rate=rate, memory=memory)

    def _size(self, objective: Objective) -> int:
        return min(int(self.options.batch_size or _NEVER), objective.design.targets.rows)

    def _safe_rate(self, objective: Objective, gain: Array) -> float:
        """Return a rate that no batch can overshoot with.

        A batch's curvature is between its worst row's and that of all the rows.
        """
        size = self._size(objective)
        curvature = row_curvature(objective, gain) / size
        if size > 1:
            overall = steepest_curvature(objective.on(objective.design.sample(4000)), gain)
            curvature += (1 - 1 / size) * overall
        return (1 - self.options.momentum) / (curvature or 1.0)

    def _epoch(
        self, objective: Objective, state: State, gain: Array, rate: float, averaging: bool
    ) -> Carried:
        options, size = self.options, self._size(objective)
        settings, is_lazy = self._settings(objective, gain, rate, averaging)
        weights = state.memory.get("iterate", state.weights)
        zeros = np.zeros_like(weights)
        carried: Carried = (
            weights,
            state.memory.get("velocity", zeros),
            zeros,
            np.zeros(2, np.int64),
        )
        centre, loss = objective.centre - objective.shift, objective.family.loss
        step: Step[Carried] = _Steps(loss, centre, gain[:-1], settings, is_lazy, self.is_automatic)
        if self.observer:
            step = partial(_observed, self.observer, step, size, state.epoch + 1, rate)
        rng = np.random.default_rng([self.seed, state.epoch]) if options.shuffle else None
        objective.design.passes.count += 1
        return objective.source.fold(step, carried, rng, size)

    def _settings(
        self, objective: Objective, gain: Array, rate: float, averaging: bool
    ) -> tuple[StepSettings, bool]:
        """Return the settings of the steps, and whether they need `lazy_updates`.

        With an automatic rate, the penalty is simply put off until the next sweep. A numeric rate
        must match the textbook at every step, which takes lazy updates unless the penalty shrinks
        every weight by the same factor.
        """
        from steepest.kernels.steps import StepSettings

        options = self.options
        targets = objective.design.targets
        size = self._size(objective)
        l1, l2 = ((rate * gain * penalty)[:-1] for penalty in (self.l1(objective), objective.l2))
        is_uniform = not self.is_automatic and not l1.any() and np.ptp(l2) == 0 and l2[0] < 0.5
        is_lazy = bool(options.momentum) or not (self.is_automatic or is_uniform)
        keep, sweep = 1.0, _NEVER
        if is_uniform and not is_lazy:
            keep, l2 = 1 - l2[0], np.zeros_like(l2)
        is_deferred = self.is_automatic and objective.penalty.alpha > 0
        if averaging or is_deferred:  # sweep as often as is cheap beside the steps themselves
            filled = objective.design.columns.filled
            often = 4 if is_deferred or options.average is True else 1 / 16
            sweep = max(1, int(len(filled) / (often * size * max(filled.sum(), 1.0)) + 1e-6))
        settings = StepSettings(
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
        return settings, is_lazy


@dataclass(frozen=True)
class _Steps:
    """Takes the steps for the rows of one block."""

    loss: Loss
    centre: Array
    gain: Array
    settings: StepSettings
    is_lazy: bool
    shortens: bool  # whether a short last batch takes a shorter step, so all rows count the same

    def __call__(self, block: Block, order: Array, carried: Carried) -> Carried:
        from steepest.kernels import lazy_updates, steps

        if not len(order):
            return carried
        state, usual = steps.padded_state(*carried), self.settings
        rows = block.X.for_steps(self.centre, self.gain)
        run = lazy_updates.run_steps if self.is_lazy else steps.run_steps
        whole = len(order) - (len(order) % usual.batch_size if self.shortens else 0)
        for part in filter(len, (order[:whole], order[whole:])):
            share = min(1, len(part) / usual.batch_size) if self.shortens else 1
            scaled = usual._replace(
                rate=share * usual.rate, l1=share * usual.l1, l2=share * usual.l2
            )
            data = steps.epoch_rows(rows, block.y, block.weight, block.offset, part)
            run(self.loss, data, scaled, state)
        return steps.unpadded(state, len(self.centre))


def _observed(
    observer: Observer,
    step: Step[Carried],
    size: int,
    epoch: int,
    rate: float,
    block: Block,
    order: Array,
    carried: Carried,
) -> Carried:
    """Take the steps that the observer wants one at a time, and leave out those after them."""
    skipped, order = np.split(order, [observer.unwanted * size])
    carried = step(block, skipped, carried)
    observer.skip(-(-len(skipped) // size))
    for start in range(0, len(order), size):
        if observer.is_satisfied:
            break
        rows = order[start : start + size]
        before, carried = carried[0], step(block, rows, carried)
        observer.report(Update(epoch, rate, before, carried[0], block[rows]))
    return carried
