"""What the rest of steepest may ask of a solver.

The defaults suit one that goes straight to the minimum and bounds its own gap.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.solvers.history import History, Run
from steepest.fitting.solvers.line_search import within_range
from steepest.fitting.solvers.state import State, WarmStart
from steepest.fitting.solvers.stopping import Stopping
from steepest.notes import Note, Option


class Enough(float):
    """A gap at which to stop even on small data, for the many fits of a search."""


Tolerance = float | str | None  # a gap, "auto", or None to run exactly `max_iter` steps

TOLERANCE = 1e-8
FULL_PRECISION = 1e-26  # a gap at which the weights have about 13 digits
MOST_FACTORED = 15_000  # weights, for a solver that needs a square matrix of them


class Solver(ABC):
    name: str
    step_name = "iteration"
    max_iter = 10_000
    tolerance = TOLERANCE
    bounds_its_gap = True
    factors_a_matrix = False  # whether it needs `Objective.geometry`, however wide the data
    knows_its_columns = False  # whether it needs no help to see dependence or separation
    keeps_its_path = False  # whether the weights must be reported just as its steps left them

    # The problems that it supports.

    def refusal(self, family: Family, has_l1: bool) -> str | None:
        """Return the reason why this solver cannot fit this kind of model, or None if it can."""
        return None if family.is_smooth else "its loss has no curvature to use"

    def require_room(self, objective: Objective) -> None:
        too_many = objective.n_weights > MOST_FACTORED and not objective.penalty.is_sparse
        if self.factors_a_matrix and too_many:
            raise InputError(
                f"solver={self.name!r} needs a square matrix of all {objective.n_weights:,} "
                f'weights, and its limit is {MOST_FACTORED:,}. Use "auto" or "lbfgs".'
            )

    # Its steps.

    @abstractmethod
    def prepare(self, objective: Objective) -> Objective:
        """Centre the objective as this solver needs."""

    def start(self, objective: Objective, warm: WarmStart | None = None) -> State:
        if warm is None:
            return State(objective.null_weights())
        weights = within_range(objective, objective.from_user(warm.weights))
        return State(weights, reusable=warm.reusable)

    @abstractmethod
    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        """Yield `state` evaluated, and then each later one. Return when no step can help."""

    def continuation(self, run: Run) -> tuple[State, History] | None:
        """Return where `partial_fit` would go on from, in the user's units, if the path matters."""
        return None

    # When it stops, and what it says then.

    def stopping(
        self, objective: Objective, max_iter: int | None, tol: Tolerance, checkpoints: Checkpoints
    ) -> Stopping:
        if tol is None:
            return Stopping(int(max_iter or 1000), None)
        tolerance = self.tolerance if tol == "auto" else float(tol)
        # On small data, more digits cost no noticeable time.
        aim = (
            FULL_PRECISION
            if objective.source.is_small and not isinstance(tol, Enough)
            else tolerance
        )
        aim = min(aim, objective.wanted_gap) if tol == "auto" else aim
        if objective.is_costly_to_factor and not self.factors_a_matrix:
            aim = max(aim, min(tolerance, 1e-13))  # the digits past these would need the factor
        return Stopping(int(max_iter or self.max_iter), tolerance, aim)

    def watch(
        self, objective: Objective, state: State, history: History, first: State, is_last: bool
    ) -> None:
        """Raise if the run is blowing up. `first` is where it began on these rows."""
        objective.require_possible(state.weights)
        objective.design.require_finite(state.value)

    def success(self, usual: str) -> str:
        """Return the message for a run that has converged."""
        return usual

    def remedy(self, run: Run, stopping: Stopping, cause: str) -> Note:
        """Add to `cause` what to do about a run that did not converge."""
        if run.state.epoch >= stopping.max_iter:
            return Note(cause, "Raise {}, or {}.", (Option("max_iter"), Option("alpha")))
        cure = "Rounding stops any further progress: drop nearly dependent columns, or raise {}."
        return Note(cause, cure, (Option("alpha"),))
