"""Descent by an update rule such as Adam, on all the rows at a step or on a batch of them.

An automatic rate acts on centred and scaled columns, and falls whenever an epoch gains little.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.errors import DivergenceError
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.descent import GradientDescent, scheduled
from steepest.fitting.solvers.gradient_solver import GradientSolver, measured
from steepest.fitting.solvers.history import History, Run
from steepest.fitting.solvers.line_search import shrink
from steepest.fitting.solvers.observer import Update
from steepest.fitting.solvers.rules import RULES, Memory
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping
from steepest.notes import Note, Option

_OF_THE_DESCENT = ("iterate", "decay", "swept")  # the keys of the memory that are not the rule's


@dataclass(frozen=True)
class _Path:
    """How far an epoch has come."""

    epoch: int
    rate: float
    weights: Array
    memory: Memory
    summed: Array  # of the weights after each step
    steps: int = 0
    updates: int = 0  # rows that had a slope


class Adaptive(GradientSolver):
    def __init__(self, options: GradientDescent, seed: int = 0) -> None:
        super().__init__(options, seed)
        self.name, self.rule = options.rule, RULES[options.rule]
        self.is_stochastic = options.batch_size is not None
        self.small_data_aim = 1e-5 if self.is_stochastic else 1e-10
        if self.is_stochastic:
            self.tolerance = 1e-3

    @property
    def step_in_words(self) -> str:
        scaled = ", on centred and scaled columns" if self.is_automatic else ""
        return self.rule.in_words + scaled

    def prepare(self, objective: Objective) -> Objective:
        return objective.centred_on_mean() if self.is_automatic else objective

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        options, state = self.options, measured(objective, state)
        base = self._first_rate(objective) if self.is_automatic else float(options.learning_rate)
        adapts = self.is_automatic and options.schedule == "auto" and objective.family.is_smooth
        while True:
            yield state
            before, memory = state, state.memory
            decay, swept = memory.get("decay", 1.0), memory.get("swept", 0)
            weights = memory.get("iterate", state.weights)
            rule_memory = {
                key: value for key, value in memory.items() if key not in _OF_THE_DESCENT
            }
            rate = base * decay * scheduled(options, state.epoch)
            start = _Path(state.epoch + 1, rate, weights, rule_memory, np.zeros_like(weights))
            path = self._epoch(objective, start)
            reported, swept = path.weights, swept + path.steps
            if options.average is True:
                reported = state.weights + (path.summed - path.steps * state.weights) / swept
            memory = path.memory | {"iterate": path.weights, "swept": swept, "decay": decay}
            state = State(
                reported, epoch=path.epoch, updates=path.updates, rate=rate, memory=memory
            )
            state = measured(objective, state)
            if adapts and not math.isfinite(state.value):  # it left a link's range, or overflowed
                memory = {"decay": decay / 4, "swept": swept}
                state = replace(before, epoch=state.epoch, rate=rate, memory=memory)
            elif adapts and state.value > before.value:
                memory["decay"] *= 0.7 if self.is_stochastic else 0.95

    def _first_rate(self, objective: Objective) -> float:
        if not objective.family.is_smooth:  # the perceptron's scores have no scale of their own
            return self.rule.first_rate
        usual = objective.family.typical_curvature(objective.design.targets)
        return self.rule.first_rate * math.sqrt(2 * objective.null_value / usual)

    def _epoch(self, objective: Objective, path: _Path) -> _Path:
        scale = np.sqrt(self.gain(objective))
        if not self.is_stochastic:
            here = objective.evaluate(path.weights)
            targets = objective.design.targets
            path = replace(path, updates=math.ceil(here.mistakes * targets.rows / targets.weight))
            return self._step(objective, scale, path, here.gradient, None)
        rng = np.random.default_rng([self.seed, path.epoch - 1]) if self.options.shuffle else None
        size = min(int(self.options.batch_size or 1), objective.design.targets.rows)
        objective.design.passes.count += 1
        visit = partial(self._visit, objective, scale, size)
        return objective.source.fold(visit, path, rng, size)

    def _visit(
        self, objective: Objective, scale: Array, size: int, block: Block, order: Array, path: _Path
    ) -> _Path:
        targets, centre = objective.design.targets, objective.centre - objective.shift
        for start in range(0, len(order), size):
            if self.observer and self.observer.is_satisfied:
                break
            rows = block[order[start : start + size]].in_floats()
            slopes = objective.family.slopes(
                rows.scores(objective.for_blocks(path.weights)), rows.y
            )
            # With an automatic rate a short last batch counts for less, so all rows count alike.
            count = size if self.is_automatic else len(rows)
            slopes *= rows.weights[:, None] / (count * targets.weight / targets.rows)
            sums = slopes.sum(axis=0)[:, None]
            gradient = np.hstack([rows.X.transposed_times(slopes).T - sums * centre, sums])
            path = replace(path, updates=path.updates + int(slopes.any(axis=1).sum()))
            path = self._step(objective, scale, path, gradient + objective.l2 * path.weights, rows)
        return path

    def _step(
        self, objective: Objective, scale: Array, path: _Path, gradient: Array, rows: Block | None
    ) -> _Path:
        # Rules add a small constant to a gradient's size, so an automatic descent gives them
        # gradients that have no units.
        unit = self._gradient_unit(objective) if self.is_automatic else 1.0
        direction, size, memory = self.rule.step(gradient * scale / unit, path.memory)
        size = path.rate * scale * size
        weights = shrink(path.weights - size * direction, size * scale / unit * objective.l1)
        if self.observer:
            self.observer.report(Update(path.epoch, path.rate, path.weights, weights, rows))
        summed, steps = path.summed + weights, path.steps + 1
        return replace(path, weights=weights, memory=memory, summed=summed, steps=steps)

    def _gradient_unit(self, objective: Objective) -> float:
        return math.sqrt(2 * objective.null_value * objective.curvature_scale) or 1.0

    def remedy(self, run: Run, stopping: Stopping, cause: str) -> Note:
        if self.is_automatic:
            return super().remedy(run, stopping, cause)
        cause += " At a constant rate, this rule may circle the minimum without settling."
        options = Option("max_iter"), Option("learning_rate", "auto")
        return Note(cause, "Raise {}, change the rate, or use {}.", options)

    def watch(
        self, objective: Objective, state: State, history: History, first: State, is_last: bool
    ) -> None:
        """Raise if the run diverges.

        No step is much longer than the rate, so only an overflow counts as diverging.
        """
        if state is first:
            objective.design.require_finite(state.value)
        elif not math.isfinite(state.value):
            objective.design.require_clean()
            cause = f"At a rate of {state.rate:.6g}, the loss overflowed in epoch {state.epoch}."
            note = Note(cause, "Use a smaller rate, or {}.", (Option("learning_rate", "auto"),))
            error = DivergenceError(note.worded(), math.nan, history.trace(objective))
            error.note = note
            raise error
