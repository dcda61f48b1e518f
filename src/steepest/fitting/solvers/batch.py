"""Batch descent: one step an epoch, down the gradient of all the rows.

An automatic rate is the curvature met along the last step (Barzilai and Borwein), shortened if
the objective would rise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.arguments import is_word
from steepest.data.block import Array
from steepest.fitting.objective import Objective
from steepest.fitting.objective.stability import steepest_curvature
from steepest.fitting.solvers.descent import scheduled
from steepest.fitting.solvers.gradient_solver import GradientSolver
from steepest.fitting.solvers.line_search import backtrack, shrink
from steepest.fitting.solvers.observer import Update
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping


class Batch(GradientSolver):
    name = "batch"
    small_data_aim = 1e-14

    def prepare(self, objective: Objective) -> Objective:
        if objective.design.width <= 600 and not objective.source.is_sparse:
            objective = objective.summarised()  # one pass now, and then none for any epoch
        return objective.centred_on_mean() if self.is_automatic else objective

    def must_diverge_above_limit(self, objective: Objective) -> bool:
        is_constant = is_word(self.options.schedule, "auto", "constant")
        is_bounded = math.isfinite(objective.family.loss.bound)
        return is_constant and is_bounded and not objective.penalty.is_sparse

    def limit_is_exact(self, objective: Objective) -> bool:
        return objective.family.is_quadratic

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        options = self.options
        plain = options.schedule == "auto" and not options.momentum and options.average is not True
        if self.is_automatic and plain and objective.family.is_smooth:
            return self._adapting(objective, state)
        return self._scheduled(objective, state)

    def _report(self, state: State, before: Array, after: Array) -> None:
        if self.observer:
            self.observer.report(Update(state.epoch, state.rate, before, after, None))

    def _scheduled(self, objective: Objective, state: State) -> Iterator[State]:
        options = self.options
        gain = self.gain(objective)
        targets = objective.design.targets
        base = options.learning_rate
        if isinstance(base, str):
            base = 1 / (steepest_curvature(objective, gain) or 1.0)
        weights = state.memory.get("iterate", state.weights)
        velocity = state.memory.get("velocity", np.zeros_like(weights))
        l1 = self.l1(objective)
        while True:
            here = objective.evaluate(weights)
            seen = here if weights is state.weights else objective.measure(state.weights)
            yield replace(state, value=seen.value, mistakes=seen.mistakes)
            rate = base * scheduled(options, state.epoch)
            epoch = state.epoch + 1
            velocity = options.momentum * velocity - rate * gain * here.gradient
            before = weights
            weights = reported = shrink(weights + velocity, rate * gain * l1)
            memory = {"velocity": velocity}
            if options.average is True:
                reported = state.weights + (weights - state.weights) / epoch
                memory["iterate"] = weights
            updates = math.ceil(here.mistakes * (targets.rows / targets.weight))
            state = State(reported, epoch=epoch, updates=updates, rate=rate, memory=memory)
            self._report(state, before, weights)

    def _adapting(self, objective: Objective, state: State) -> Iterator[State]:
        gain = self.gain(objective)
        here = objective.evaluate(state.weights)
        # No eigenvalue exceeds the trace, and every scaled column adds 1 to that.
        safe = 1 / (objective.curvature_scale * max(1, int(np.count_nonzero(gain))))

        def trial(length: float) -> Array:
            size = length * rate * gain
            return shrink(state.weights - size * here.gradient, size * objective.l1)

        while True:
            yield replace(state, value=here.value, mistakes=here.mistakes)
            rate = state.memory.get("next_rate", safe)
            accepted = backtrack(objective, state.weights, here, trial)
            if accepted is None:  # at the minimum, a step stays put
                state = replace(state, epoch=state.epoch + 1, memory={"next_rate": safe})
                self._report(state, state.weights, state.weights)
                continue
            weights, there, length = accepted
            move, change = weights - state.weights, there.gradient - here.gradient
            memory = {"next_rate": _next_rate(move, change, gain) or 2 * length * rate}
            before, here = state.weights, there
            state = State(weights, epoch=state.epoch + 1, rate=length * rate, memory=memory)
            self._report(state, before, weights)


def _next_rate(move: Array, change: Array, gain: Array) -> float | None:
    """Choose between a long and a short estimate of the next rate.

    Both come from the last move and its change of gradient.

    If the two nearly agree, the move was close to an eigenvector, and the long one is safe.
    """
    curve, live = np.vdot(move, change), gain > 0
    if curve <= 0:
        return None
    long = (move[:, live] ** 2 / gain[live]).sum() / curve
    short = curve / (change**2 @ gain).sum()
    return float(long if short > 0.6 * long else short)
