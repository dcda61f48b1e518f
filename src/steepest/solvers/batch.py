"""Batch descent: one step an epoch, down the gradient of all the rows.

An automatic rate is the curvature met along the last step (Barzilai and Borwein), shortened if
the objective would rise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Array
from steepest.kernels.losses import Mistake
from steepest.objective import Objective
from steepest.objective.stability import steepest_curvature
from steepest.solvers.descent import GradientDescent, given_weights, is_automatic, scheduled
from steepest.solvers.search import backtrack, shrink
from steepest.solvers.state import State


@dataclass(frozen=True)
class Batch:
    options: GradientDescent
    seed: int = 0
    name = "batch"

    def prepare(self, objective: Objective) -> Objective:
        design = objective.design
        if objective.is_quadratic and design.width <= 600 and not objective.source.is_sparse:
            design.moments  # noqa: B018 (one pass now, and none for any epoch)
        return objective.centred(*design.spread()) if is_automatic(self.options) else objective

    def gain(self, objective: Objective) -> Array:
        """What each weight's step is multiplied by: 1, or else 1 over its column's variance."""
        gain = np.append(np.ones(objective.design.width), objective.fit_intercept)
        if is_automatic(self.options):
            mean, variance = objective.design.spread()
            squares = variance + (mean - objective.centre) ** 2
            size = squares + objective.l2[:-1] / objective.loss.bound
            gain[:-1] = np.divide(1, size, out=np.zeros(len(size)), where=squares > 0)
        return gain

    def l1(self, objective: Objective) -> Array:
        """Momentum lengthens the pull of the gradient, so the shrinking must grow to match."""
        return objective.l1 / (1 - self.options.momentum)

    def start(self, objective: Objective) -> State:
        init, automatic = self.options.init, is_automatic(self.options)
        if not isinstance(init, str):
            weights = given_weights(init, objective.shape)
            weights[:, -1] *= objective.fit_intercept
            return State(objective.from_user(weights))
        weights = np.zeros(objective.shape)
        if automatic and not isinstance(objective.loss, Mistake):
            weights = objective.baseline()[0]
        if init == "random":
            noise = np.random.RandomState(self.seed).normal(0, 0.01, weights[:, :-1].shape)
            if automatic:
                noise *= np.sqrt(self.gain(objective)[:-1] * objective.design.targets.variance)
            weights[:, :-1] = noise
        return State(weights)

    def steps(self, objective: Objective, state: State) -> Iterator[State]:
        options = self.options
        plain = options.schedule == "auto" and not options.momentum and options.average is not True
        if is_automatic(options) and plain and not isinstance(objective.loss, Mistake):
            return self._adapting(objective, state)
        return self._scheduled(objective, state)

    def _scheduled(self, objective: Objective, state: State) -> Iterator[State]:
        options, gain, targets = self.options, self.gain(objective), objective.design.targets
        base = options.learning_rate
        if isinstance(base, str):
            base = 1 / (steepest_curvature(objective, gain) or 1.0)
        weights = state.memory.get("iterate", state.weights)
        velocity, l1 = state.memory.get("velocity", np.zeros_like(weights)), self.l1(objective)
        while True:
            here = objective.evaluate(weights)
            seen = here if weights is state.weights else objective.measure(state.weights)
            yield replace(state, value=seen.value, mistakes=seen.mistakes)
            rate, epoch = base * scheduled(options, state.epoch), state.epoch + 1
            velocity = options.momentum * velocity - rate * gain * here.gradient
            weights = reported = shrink(weights + velocity, rate * gain * l1)
            memory = {"velocity": velocity}
            if options.average is True:
                reported = state.weights + (weights - state.weights) / epoch
                memory["iterate"] = weights
            updates = math.ceil(here.mistakes * (targets.rows / targets.weight))
            state = State(reported, epoch=epoch, updates=updates, rate=rate, memory=memory)

    def _adapting(self, objective: Objective, state: State) -> Iterator[State]:
        gain, here = self.gain(objective), objective.evaluate(state.weights)
        # No eigenvalue exceeds the trace, and every scaled column adds 1 to that.
        safe = 1 / (objective.loss.bound * max(1, int(np.count_nonzero(gain))))

        def trial(length: float) -> Array:
            size = length * rate * gain
            return shrink(state.weights - size * here.gradient, size * objective.l1)

        while True:
            yield replace(state, value=here.value, mistakes=here.mistakes)
            rate = state.memory.get("next_rate", safe)
            found = backtrack(objective, state.weights, here, trial)
            if found is None:  # at the minimum, a step stays put
                state = replace(state, epoch=state.epoch + 1, memory={"next_rate": safe})
                continue
            weights, there, length = found
            move, bend = weights - state.weights, there.gradient - here.gradient
            memory = {"next_rate": _next_rate(move, bend, gain) or 2 * length * rate}
            state = State(weights, epoch=state.epoch + 1, rate=length * rate, memory=memory)
            here = there


def _next_rate(move: Array, bend: Array, gain: Array) -> float | None:
    """The long rate when the two estimates agree, so that the step is near an eigenvector."""
    curve, live = np.vdot(move, bend), gain > 0
    if curve <= 0:
        return None
    long, short = (move[:, live] ** 2 / gain[live]).sum() / curve, curve / (bend**2 @ gain).sum()
    return float(long if short > 0.6 * long else short)
