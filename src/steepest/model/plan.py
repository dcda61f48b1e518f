"""Chooses the solver for a problem, and the rules by which it stops."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from steepest.errors import InputError
from steepest.kernels.losses import Mistake
from steepest.model.recipe import Recipe
from steepest.objective import Objective
from steepest.solvers.batch import Batch
from steepest.solvers.descent import GradientDescent, is_automatic
from steepest.solvers.exact import MAX_WIDTH, Exact
from steepest.solvers.lbfgs import Lbfgs, sample_size
from steepest.solvers.loop import Rules
from steepest.solvers.newton import Newton
from steepest.solvers.state import FULL_PRECISION, TOLERANCE, Solver
from steepest.solvers.stochastic import Stochastic

STOCHASTIC_TOLERANCE = 1e-3


def fastest(objective: Objective) -> Solver:
    """The quickest way to the minimum."""
    source, weights = objective.source, math.prod(objective.shape)
    if objective.penalty.is_sparse:
        if not objective.is_narrow:  # the support has at most as many weights as there are rows
            return Newton() if source.n_rows * objective.shape[0] <= 2500 else Lbfgs()
        return Lbfgs() if sample_size(objective) and not objective.is_quadratic else Newton()
    if not objective.is_narrow:
        return Lbfgs()
    if objective.is_quadratic:
        return Exact()
    costly = not source.is_small and weights > 400 and objective.penalty.alpha > 0
    return Lbfgs() if costly or sample_size(objective) else Newton()


def descent_solver(options: GradientDescent, seed: int) -> Batch:
    return (Batch if options.batch_size is None else Stochastic)(options, int(seed))


def solver_for(recipe: Recipe, objective: Objective) -> Solver:
    if recipe.descent:
        solver = descent_solver(recipe.descent, recipe.seed)
        if isinstance(solver, Stochastic) and recipe.tol is None:
            return replace(solver, certain=recipe.max_iter or 0)
        return solver
    if recipe.solver == "auto":
        return fastest(objective)
    weights = math.prod(objective.shape)
    if recipe.solver != "lbfgs" and weights > MAX_WIDTH and not objective.penalty.is_sparse:
        raise InputError(
            f"solver={recipe.solver!r} needs a square matrix of all {weights:,} weights, and its "
            f'limit is {MAX_WIDTH:,}. Use "auto" or "lbfgs".'
        )
    solvers: dict[object, Solver] = {"exact": Exact(), "newton": Newton(), "lbfgs": Lbfgs()}
    return solvers[recipe.solver]


def rules_for(
    solver: Solver, objective: Objective, max_iter: int | None = None, tol: Any = "auto"
) -> Rules:
    noisy = isinstance(solver, Stochastic) and not isinstance(objective.loss, Mistake)
    tolerance = (STOCHASTIC_TOLERANCE if noisy else TOLERANCE) if tol == "auto" else tol
    if max_iter is None:
        max_iter = 1000 if tol is None else 200 if isinstance(solver, Newton) else 10_000
    if tolerance is None:
        return Rules(int(max_iter), None)
    aim = tolerance = float(tolerance)
    if objective.source.is_small:  # more digits cost no noticeable time
        if not isinstance(solver, Batch):
            aim = FULL_PRECISION
        elif tol == "auto" and is_automatic(solver.options):
            aim = 1e-6 if noisy else 1e-14
    return Rules(int(max_iter), tolerance, aim)
