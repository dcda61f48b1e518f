"""The solvers that users can ask for by name."""

from __future__ import annotations

from steepest.fitting.solvers.adaptive import Adaptive
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.batch import Batch
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.solvers.exact import Exact
from steepest.fitting.solvers.gradient_solver import GradientSolver
from steepest.fitting.solvers.lbfgs import Lbfgs
from steepest.fitting.solvers.newton import Newton
from steepest.fitting.solvers.stochastic import Stochastic

DIRECT: dict[str, Solver] = {solver.name: solver for solver in (Exact(), Newton(), Lbfgs())}
BATCH_SIZES = {"batch": None, "sgd": 1, "minibatch": 32}  # the names of gradient descent
NAMES = ("auto", *DIRECT, *BATCH_SIZES)


def gradient_solver(options: GradientDescent, seed: int) -> GradientSolver:
    if options.rule != "plain":
        return Adaptive(options, int(seed))
    return (Batch if options.batch_size is None else Stochastic)(options, int(seed))
