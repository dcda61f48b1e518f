"""Chooses among the solvers that go straight to the minimum."""

from __future__ import annotations

from steepest.fitting.objective import Objective
from steepest.fitting.solvers import dual, screened
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.fitting.solvers.exact import Exact
from steepest.fitting.solvers.history import Run
from steepest.fitting.solvers.interior_point import InteriorPoint
from steepest.fitting.solvers.lbfgs import Lbfgs, sample_size
from steepest.fitting.solvers.loop import train
from steepest.fitting.solvers.newton import Newton


def fastest(objective: Objective) -> Solver:
    source, is_quadratic = objective.source, objective.family.is_quadratic
    if objective.family.is_piecewise_linear:
        return InteriorPoint()
    if objective.penalty.positive or objective.family.is_joint:
        return Newton()
    if objective.penalty.is_sparse:
        if source.is_sparse and objective.is_costly_to_factor and source.n_rows > 2500:
            return Lbfgs()
        if not objective.is_narrow:  # the support has at most as many weights as there are rows
            is_short = source.n_rows * objective.shape[0] <= 2500 or screened.suits(objective)
            return Newton() if is_short else Lbfgs()
        return Lbfgs() if sample_size(objective) and not is_quadratic else Newton()
    if dual.suits(objective):
        return dual.FromDual(run_to_minimum)
    if not objective.is_narrow or objective.is_costly_to_factor:
        return Lbfgs()
    if is_quadratic:
        return Exact()
    costly = not source.is_small and objective.n_weights > 400 and objective.penalty.alpha > 0
    # With many classes, the Hessian of even a small table takes long to factor.
    costly |= objective.shape[0] > 1 and objective.n_weights > 400
    return Lbfgs() if costly or sample_size(objective) else Newton()


def run_to_minimum(objective: Objective, checkpoints: Checkpoints = NO_CHECKPOINTS) -> Run:
    """Minimise with the fastest solver, precisely enough to judge another solver against."""
    solver = fastest(objective)
    objective = solver.prepare(objective)
    stopping = solver.stopping(objective, None, 1e-11, checkpoints)
    return train(objective, solver, solver.start(objective), stopping, checkpoints=checkpoints)
