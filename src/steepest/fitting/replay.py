"""Runs the real solver, and watches its updates one at a time."""

from __future__ import annotations

from steepest.data.design import Design
from steepest.fitting.fit import binary_problems
from steepest.fitting.objective import Objective
from steepest.fitting.objective.stability import stable_rate
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.catalogue import gradient_solver
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.solvers.gradient_solver import GradientSolver
from steepest.fitting.solvers.observer import Observer, Update
from steepest.fitting.solvers.stopping import Stopping


def round_rate(design: Design, recipe: Recipe, batch_size: int | None = None) -> float:
    """Return about half of the largest stable rate, rounded to one digit."""
    objective = recipe.objective_on(binary_problems(design, recipe)[0])
    return float(f"{min(stable_rate(objective, batch_size), 1e12) / 2.2:.0e}")


def set_up(design: Design, recipe: Recipe, k: int = 0) -> tuple[Objective, GradientSolver]:
    """Return the objective and the solver, for class `k` if each is fitted against the rest."""
    options = recipe.for_class(k).descent or GradientDescent(round_rate(design, recipe))
    solver = gradient_solver(options, recipe.seed)
    design.require_clean()
    return solver.prepare(recipe.objective_on(binary_problems(design, recipe)[k])), solver


def updates(
    objective: Objective, solver: GradientSolver, first: int = 1, most: int = 1
) -> list[Update]:
    """Return up to `most` updates, starting from the one numbered `first`."""
    solver.observer = observer = Observer(first, most)
    for _ in solver.steps(objective, solver.start(objective), Stopping(0, None)):
        if observer.is_satisfied:
            break
    return observer.updates
