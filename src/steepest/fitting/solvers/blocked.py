"""Newton's method for term blocks, whose Hessian is factored block by block."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix, Factor
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.terms import TermObjective
from steepest.fitting.solvers.base import Tolerance
from steepest.fitting.solvers.bounded import Bounded, within_bounds
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.solvers.conjugate_gradients import iterates
from steepest.fitting.solvers.line_search import within_range
from steepest.fitting.solvers.newton import Newton, Step
from steepest.fitting.solvers.state import State, WarmStart
from steepest.fitting.solvers.stopping import Stopping

_MOST_ITERATIONS = 500  # of conjugate gradients
_CANCELLED = 1e-9  # as a share of a component's size without its bounds


class BlockHessian:
    """The Hessian of the summed loss and the ridges, with its factor for each score.

    `matrices` are the loss's part. They may come from near `weights`, and not from just there.
    """

    def __init__(
        self, objective: TermObjective, weights: Array, matrices: Sequence[BlockedMatrix] = ()
    ) -> None:
        self.objective, self.weights = objective, weights
        self.matrices = matrices or objective.hessians(weights)
        self.factors = [Factor(matrix, objective.precision) for matrix in self.matrices]
        self.ridge = np.where(objective.is_held, 0.0, objective.precision)

    @property
    def is_exact(self) -> bool:
        """Say whether the factor is of the whole Hessian, and not just a preconditioner."""
        iterated = self.objective.layout.iterated
        return len(self.factors) == 1 and iterated.start == iterated.stop

    def loss_times(self, direction: Array) -> Array:
        if self.is_exact:
            return self.matrices[0].times(direction[0])[None]
        return self.objective.summed_hessian_times(self.weights, direction)

    def solve(self, wanted: Array, accuracy: float = 1e-10) -> Array:
        """Solve with the Hessian, cutting the squared residual by `accuracy` at least."""

        def precondition(values: Array) -> Array:
            return np.array([factor.solve(row) for factor, row in zip(self.factors, values)])

        def times(direction: Array) -> Array:
            return self.loss_times(direction) + self.ridge * direction

        if self.is_exact:
            return precondition(wanted)
        solves = iterates(times, precondition, wanted)
        first = latest = next(solves)
        for latest in itertools.islice(solves, _MOST_ITERATIONS):
            if latest.size <= accuracy * first.size:
                break
        return latest.solution

    def step(self, gradient: Array, accuracy: float) -> Array:
        """Return Newton's step. It sums to zero over classes, as only their differences matter."""
        change = self.solve(-gradient, accuracy)
        return change - change.mean(axis=0) if len(change) > 1 else change

    def bounded(self, minimum: Array) -> Bounded:
        """Return the best point within the blocks' bounds, given the model's free minimum."""
        layout = self.objective.layout
        bounds = layout.bounds * ~self.objective.is_held
        best = within_bounds(minimum[0], bounds, lambda row: self.solve(row[None], 1e-20)[0])
        # A curve that the bounds make level should be just zero, and not rounding error.
        left, whole = (layout.by_component(point**2) for point in (best.point[None], minimum))
        is_cancelled = np.append(left < _CANCELLED**2 * whole, False)[layout.component]
        return best._replace(point=np.where(is_cancelled, 0.0, best.point))


class BlockNewton(Newton):
    """Goes on from the weights and the Hessian with which the penalties were chosen."""

    name = "reml"
    factors_a_matrix = False
    knows_its_columns = True

    def __init__(self, hessian: BlockHessian) -> None:
        self.hessian = hessian
        self.falls = [math.inf] * 2  # that the last two steps promised
        self.bounded: Bounded | None = None  # where the last step aimed, if there are bounds

    def prepare(self, objective: Objective) -> Objective:
        self.hessian.objective = self.hessian.objective.with_family(objective.family)
        return self.hessian.objective

    def start(self, objective: Objective, warm: WarmStart | None = None) -> State:
        weights = self.hessian.weights
        if len(self.hessian.objective.layout.bounds):  # the penalties were chosen without them
            weights = within_range(objective, self.hessian.bounded(weights).point[None])
        return State(weights)

    def stopping(
        self, objective: Objective, max_iter: int | None, tol: Tolerance, checkpoints: Checkpoints
    ) -> Stopping:
        """Stop at the tolerance, since the penalties are known to fewer digits than that."""
        stopping = super().stopping(objective, max_iter, tol, checkpoints)
        return replace(stopping, aim=stopping.tol or 0.0)

    def may_damp(self, objective: Objective) -> bool:
        return False

    def step(self, objective: Objective, weights: Array, here: Evaluation) -> Step:
        if self._needs_new_hessian(objective):
            self.hessian = BlockHessian(self.hessian.objective, weights)
        self.hessian.weights = weights
        change = self.hessian.step(here.gradient * objective.design.targets.weight, 1e-6)
        fall = -float(np.vdot(here.gradient, change)) / 2
        if len(self.hessian.objective.layout.bounds):
            # Every point on the way keeps within the bounds too, so the line search is as usual.
            self.bounded = self.hessian.bounded(weights + change)
            change = self.bounded.point - weights
            pull = self.bounded.pull / objective.design.targets.weight
            fall = max(-float(np.vdot(here.gradient + pull, change)) / 2, 0.0)
        self.falls = [self.falls[1], fall]
        return Step(change, fall)

    def _needs_new_hessian(self, objective: Objective) -> bool:
        """An old one serves while it gains well, unless it could hide a separation.

        Only a term without a penalty can be separated, and its standard error needs the latest
        Hessian anyway.
        """
        has_slowed = self.falls[1] > self.falls[0] / 20
        return not objective.family.is_quadratic and (has_slowed or len(objective.free_columns) > 0)

    def success(self, usual: str) -> str:
        return f"For the chosen penalties, {usual.partition(': ')[2]}"
