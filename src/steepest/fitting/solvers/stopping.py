"""The rules by which a run stops, and its verdict when it has."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from steepest.data.block import Array
from steepest.errors import ConvergenceWarning, counted
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.history import History, Run
from steepest.fitting.solvers.state import State
from steepest.notes import Note, Option

_EPOCHS_WITHOUT_GAIN = 200  # after which a perceptron's classes are tested for separability


class Verdict(NamedTuple):
    status: str
    gap: float
    note: Note


class Adviser(Protocol):
    """What a verdict needs of the solver."""

    step_name: str
    bounds_its_gap: bool

    def success(self, usual: str) -> str: ...

    def remedy(self, run: Run, stopping: Stopping, cause: str) -> Note: ...


@dataclass(frozen=True)
class Stopping:
    """Stop when the gap is within `tol`. If that is None, only `max_iter` and `patience` apply."""

    max_iter: int
    tol: float | None
    aim: float = 0.0  # once within `tol`, go on towards this gap for as long as it keeps falling
    reference: Run | None = None  # to the minimum, for a solver that cannot bound its own gap
    validation: Callable[[Array], float] | None = None  # a loss, from the user's weights
    patience: int | None = None

    def gap(self, objective: Objective, value: float, own: float) -> float:
        """Return the solver's `own` bound, or else the distance of `value` from the reference."""
        if self.reference is None:
            return own
        end = self.reference.state
        if self.reference.status == "separated":
            least = end.value if end.mistakes else 0.0
        else:
            least = end.value / (1 + end.gap)
        return objective.relative(value - least, value)

    def score(self, state: State, validation_loss: float) -> float:
        """Return the score by which epochs are compared.

        The weights with the lowest score are kept, in case later ones are worse.
        """
        return validation_loss if self.patience else math.inf

    def status(
        self, objective: Objective, state: State, history: History, is_last: bool
    ) -> str | None:
        """Return the status with which the run stops, or None if it goes on."""
        if self.patience and state.epoch - history.best_epoch >= self.patience:
            return "early_stopped"
        return self._finish(objective, state, history, is_last) or ("max_iter" if is_last else None)

    def _finish(
        self, objective: Objective, state: State, history: History, is_last: bool
    ) -> str | None:
        if self.tol is None:
            return None
        if state.escape is not None:
            return "separated"
        if objective.can_separate and state.mistakes == 0:
            # Any weights that make no mistake prove it. Going on a little sharpens the model.
            return "separated" if is_last or state.value < 0.01 * objective.null_value else None
        waited = state.epoch - history.least_gap_epoch
        stalled = waited >= (2 if self.reference is None else 50)
        is_done = state.gap <= self.tol and (is_last or stalled or state.gap <= self.aim)
        return "converged" if is_done else None

    def keeps_best(self, status: str) -> bool:
        """Say whether to return the weights with the best `score`, and not the last."""
        return status != "converged" and (self.tol is not None or bool(self.patience))

    def verdict(self, run: Run, solver: Adviser) -> Verdict:
        """Return the verdict on a run that did not end in separation."""
        steps = counted(run.state.epoch, solver.step_name)
        status, gap = self._final(run, solver)
        if status == "early_stopped":
            best = run.history.best_epoch
            return Verdict(
                status, gap, Note(f"Stopped early: validation loss was best at epoch {best}.")
            )
        if status == "converged":
            return Verdict(status, gap, Note(solver.success(self._success(run, steps, gap))))
        if self.tol is None:
            return Verdict(status, gap, Note(f"Ran the {steps} asked for."))
        note = self._failure(run, solver, steps, gap)
        return Verdict(status, gap, replace(note, severity=ConvergenceWarning, topic="convergence"))

    def _final(self, run: Run, solver: Adviser) -> tuple[str, float]:
        """Return the status, and the gap of the weights that are returned."""
        if self.tol is not None:
            value = run.state.value if run.is_at_end else run.history.loss[run.history.best_epoch]
            return run.status, self.gap(run.objective, value, run.state.gap)
        if not solver.bounds_its_gap:
            return run.status, math.nan
        return "converged" if run.state.gap <= 1e-8 else run.status, run.state.gap

    def _success(self, run: Run, steps: str, gap: float) -> str:
        least = "its minimum" if run.objective.family.is_convex else "a local minimum"
        return f"Converged in {steps}: the objective is within {max(gap, 1e-15):.0e} of {least}."

    def _failure(self, run: Run, solver: Adviser, steps: str, gap: float) -> Note:
        distance = f"may be {gap:.2g} above" if math.isfinite(gap) else "is not known to be near"
        cause = (
            f"Not converged after {steps}: the objective {distance} its minimum (relative; "
            f"tol is {self.tol:g})."
        )
        return solver.remedy(run, self, cause)


@dataclass(frozen=True)
class UntilNoMistake(Stopping):
    """The perceptron's rule. Its loss is least at zero weights, so a gap would mean nothing."""

    is_inseparable: Callable[[], bool] = lambda: False

    def score(self, state: State, validation_loss: float) -> float:
        if state.epoch == 0:
            return math.inf
        return validation_loss if self.patience else state.mistakes

    def _finish(
        self, objective: Objective, state: State, history: History, is_last: bool
    ) -> str | None:
        if state.updates == state.mistakes == 0 and (is_last or self.tol is not None):
            return "converged"
        stuck = is_last or state.epoch - history.best_epoch >= _EPOCHS_WITHOUT_GAIN
        if self.tol is not None and stuck and not self.patience and self.is_inseparable():
            return "not_separable"
        return None

    def _final(self, run: Run, solver: Adviser) -> tuple[str, float]:
        return run.status, 0.0 if run.status == "converged" else math.nan

    def _success(self, run: Run, steps: str, gap: float) -> str:
        return f"Converged in {steps}: the last had no mistake."

    def _failure(self, run: Run, solver: Adviser, steps: str, gap: float) -> Note:
        objective, kept = run.objective, "The best weights seen are kept"
        if not self.patience:
            wrong = 100 * run.history.best_score / objective.design.targets.weight
            kept += f"; they get {wrong:.3g}% of the rows wrong"
        if not self.is_inseparable():
            are = "are" if objective.is_narrow else "may be"
            cause = (
                f"Not converged after {steps}, but the classes {are} linearly separable. {kept}."
            )
            if objective.penalty.alpha:
                return Note(cause, "Lower {}.", (Option("alpha"),))
            return Note(cause, "Raise {}.", (Option("max_iter"),))
        if not objective.fit_intercept:
            return Note(
                "No plane through the origin separates the classes, so no perceptron without an "
                f"intercept can fit them. {kept}.",
                "Fit an intercept.",
            )
        return Note(
            f"The classes are not linearly separable, so no perceptron can fit them. {kept}.",
            "Raise the degree, or use logistic regression.",
        )
