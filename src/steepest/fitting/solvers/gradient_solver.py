"""What batch and stochastic descent share: their start, scaling, stopping and divergence."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from steepest.data.block import Array
from steepest.errors import DivergenceError
from steepest.families.base import Family
from steepest.families.logistic import Logistic
from steepest.fitting.objective import Objective, objective_for
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.solvers.base import Solver, Tolerance
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.solvers.descent import GradientDescent, given_weights, is_automatic
from steepest.fitting.solvers.direct import run_to_minimum
from steepest.fitting.solvers.history import History, Run
from steepest.fitting.solvers.observer import Observer
from steepest.fitting.solvers.state import State, WarmStart
from steepest.fitting.solvers.stopping import Stopping, UntilNoMistake
from steepest.notes import Note, Option

_LIKE_WEIGHTS = {"iterate", "average", "velocity"}  # the keys of `State.memory` that hold weights
_AUTOMATIC_RATE = Option("learning_rate", "auto")


def converted(state: State, convert: Callable[[Array], Array]) -> State:
    """Return the state with `convert` applied to the weights and to remembered arrays like them."""
    memory = {key: convert(state.memory[key]) for key in state.memory.keys() & _LIKE_WEIGHTS}
    return replace(state, weights=convert(state.weights), memory=state.memory | memory)


def measured(objective: Objective, state: State) -> State:
    here = objective.measure(state.weights)
    return replace(state, value=here.value, mistakes=here.mistakes)


class GradientSolver(Solver):
    step_name = "epoch"
    bounds_its_gap = False
    small_data_aim: float  # the gap that an automatic rate goes on to when epochs cost nothing

    def __init__(self, options: GradientDescent, seed: int = 0) -> None:
        self.options, self.seed = options, seed
        self.is_automatic = is_automatic(options)
        self.keeps_its_path = not self.is_automatic  # a numeric rate is the textbook's descent
        self.observer: Observer | None = None

    @property
    def step_in_words(self) -> str | None:
        """Describe the step for `explain`, if it is not simply the rate times the gradient."""
        return None

    def refusal(self, family: Family, has_l1: bool) -> str | None:
        return None

    def gain(self, objective: Objective) -> Array:
        """Return the factor on each weight's step: 1, or else 1 over its column's variance."""
        gain = np.append(np.ones(objective.design.width), objective.fit_intercept)
        if self.is_automatic:
            mean, variance = objective.design.spread()
            squares = variance + (mean - objective.centre) ** 2
            size = squares + objective.l2[:-1] / objective.curvature_scale
            gain[:-1] = np.divide(1, size, out=np.zeros(len(size)), where=squares > 0)
        return gain

    def l1(self, objective: Objective) -> Array:
        """Return each weight's L1 penalty, adjusted for momentum.

        Momentum strengthens the pull of the gradient, so the shrinking must grow to match.
        """
        return objective.l1 / (1 - self.options.momentum)

    def start(self, objective: Objective, warm: WarmStart | None = None) -> State:
        """Return the first state. `warm` is not used, since `init` says where a descent starts."""
        init = self.options.init
        if not isinstance(init, str):
            weights = given_weights(init, objective.shape)
            if not objective.fit_intercept:
                weights[:, -1] = 0
            return State(objective.from_user(weights))
        starts_at_zero = not self.is_automatic and objective.family.takes_any_score
        weights = np.zeros(objective.shape) if starts_at_zero else objective.null_weights()
        if init == "random":
            noise = np.random.RandomState(self.seed).normal(0, 0.01, weights[:, :-1].shape)
            if self.is_automatic:  # in the units of the columns and of the score
                variance = (
                    objective.design.targets.variance / max(1, objective.curvature_scale) ** 2
                )
                noise *= np.sqrt(self.gain(objective)[:-1] * variance)
            weights[:, :-1] = noise
        return State(weights)

    def continuation(self, run: Run) -> tuple[State, History]:
        state = run.state if run.is_at_end else State(run.weights, epoch=run.state.epoch)
        return converted(state, run.objective.to_user), run.history

    def stopping(
        self, objective: Objective, max_iter: int | None, tol: Tolerance, checkpoints: Checkpoints
    ) -> Stopping:
        usual = super().stopping(objective, max_iter, tol, checkpoints)
        limit, tolerance, patience = usual.max_iter, usual.tol, self.options.patience
        if not objective.family.is_smooth:
            test = functools.cache(functools.partial(_is_inseparable, objective))
            return UntilNoMistake(limit, tolerance, patience=patience, is_inseparable=test)
        if tolerance is None:
            return replace(usual, patience=patience)
        # A small step proves nothing, so the gap is measured from a minimum found another way.
        reference = run_to_minimum(objective, checkpoints.within("minimum"))
        is_small = objective.source.is_small
        if reference.status == "separated" and max_iter is None:
            limit = 1000 if is_small else 100  # more epochs would only scale the weights up
        aim = self.small_data_aim if is_small and tol == "auto" and self.is_automatic else tolerance
        return Stopping(limit, tolerance, aim, reference, patience=patience)

    def remedy(self, run: Run, stopping: Stopping, cause: str) -> Note:
        if self.is_automatic:
            direct = Option("solver", "newton" if run.objective.is_narrow else "lbfgs")
            return Note(cause, "Raise {}, or use {}.", (Option("max_iter"), direct))
        limit = stable_rate(run.objective, self.options.batch_size)
        about = "" if math.isfinite(run.objective.family.loss.bound) else "about "
        cause += (
            f" The rate was {run.state.rate:.3g}, and rates up to {about}{limit:.3g} are stable."
        )
        if run.state.rate > 0.95 * limit:  # the steps bounce across the valley, and never settle
            return Note(cause, "Lower the rate, or use {}.", (_AUTOMATIC_RATE,))
        return Note(cause, "Raise {}, or use {}.", (Option("max_iter"), _AUTOMATIC_RATE))

    # Divergence.

    def watch(
        self, objective: Objective, state: State, history: History, first: State, is_last: bool
    ) -> None:
        if state is first:
            objective.design.require_finite(state.value)
            return
        if not math.isfinite(state.value):
            objective.design.require_clean()
            self._diverge(objective, state, history)
        if objective.family.has_bounded_slope and state.rate * objective.l2.max() < 2:
            return
        # The first chunks of partial_fit may have had no loss at all.
        ordinary = max(next(filter(None, history.loss), 1e-300), objective.null_value)
        if state.value > 1e10 * max(ordinary, first.value):
            self._diverge(objective, state, history)
        if self.is_automatic:
            return
        suspect = is_last and state.value > 100 * ordinary
        if self.must_diverge_above_limit(objective):
            # A rate just over the limit takes long to show, so any sign of it is checked.
            suspect = is_last or state.value > history.loss[-2] * (1 + 1e-9)
        if suspect and state.rate > self._limit(objective):
            self._diverge(objective, state, history)

    def must_diverge_above_limit(self, objective: Objective) -> bool:
        return False

    def limit_is_exact(self, objective: Objective) -> bool:
        return False

    def _limit(self, objective: Objective) -> float:
        size, momentum = self.options.batch_size, self.options.momentum
        if size not in objective.stable_rates:
            objective.stable_rates[size] = stable_rate(objective, size)
        return objective.stable_rates[size] * (1 + momentum if size is None else 1 - momentum)

    def _diverge(self, objective: Objective, state: State, history: History) -> NoReturn:
        limit = self._limit(objective.uncentred())
        start = history.loss[0]
        end = state.value
        shown = f"{limit:.6g}" if np.isfinite(limit) else "unknown"
        if not math.isfinite(objective.family.loss.bound):
            shown = f"about {shown}"
        elif not self.limit_is_exact(objective):
            shown = f"at least {shown}"
        course = f"the loss went from {start:.4g} to {end:.4g} by epoch {state.epoch}"
        if end <= start:
            course = f"the loss is only {end:.4g} at epoch {state.epoch}, but must grow"
        cause = (
            f"Gradient descent diverges at a rate of {state.rate:.6g}: {course}. The largest "
            f"stable rate on this data is {shown}."
        )
        note = Note(cause, "Use a smaller rate, scale the columns, or use {}.", (_AUTOMATIC_RATE,))
        if self.is_automatic:
            note = Note(cause, "Use {}.", (Option("solver", "newton"),))
        error = DivergenceError(note.worded(), limit, history.trace(objective))
        error.note = note
        raise error


def _is_inseparable(objective: Objective) -> bool:
    """Say whether no plane separates the classes.

    Logistic regression settles it: its loss reaches zero just when a plane separates.
    """
    logistic = objective_for(objective.design, Logistic(), None, objective.fit_intercept)
    run = run_to_minimum(logistic)
    return run.state.mistakes > 0 and (run.status != "max_iter" or run.state.gap < 1e-3)
