"""Everything that says which model to fit, and how."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from steepest.data.design import Design
from steepest.errors import InputError
from steepest.kernels import losses
from steepest.objective import Objective, Penalty
from steepest.solvers import descent
from steepest.solvers.descent import GradientDescent, is_count, is_flag, is_number, is_word, require

KINDS = ("linear", "logistic", "adaline", "perceptron")
BATCH_SIZES = {"batch": None, "sgd": 1, "minibatch": 32}
SOLVERS = ("auto", "exact", "newton", "lbfgs", *BATCH_SIZES)


@dataclass(frozen=True)
class Recipe:
    kind: str
    loss: str = "log"
    alpha: Any = 0.0
    l1_ratio: float = 0.0
    degree: Any = 1
    fit_intercept: bool = True
    standardize: bool = False
    solver: str | GradientDescent = "auto"
    max_iter: int | None = None
    tol: Any = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        alpha, degree, tol = self.alpha, self.degree, self.tol
        require(is_word(self.kind, *KINDS), "model", self.kind, f"one of {list(KINDS)}")
        require(is_word(self.loss, "log", "squared"), "loss", self.loss, '"log" or "squared"')
        usable = _one_or_many(alpha, lambda value: is_number(value, 0))
        require(usable, "alpha", alpha, 'a number from 0, a list of them, or "cv"')
        usable = _one_or_many(degree, is_count)
        require(usable, "degree", degree, 'a whole number from 1, a list of them, or "cv"')
        require(is_number(self.l1_ratio, 0, 1), "l1_ratio", self.l1_ratio, "from 0 to 1")
        for name in ("fit_intercept", "standardize"):
            require(is_flag(getattr(self, name)), name, getattr(self, name), "True or False")
        usable = self.max_iter is None or is_count(self.max_iter)
        require(usable, "max_iter", self.max_iter, "a whole number from 1, or None")
        usable = tol is None or is_word(tol, "auto") or is_number(tol, 0)
        require(usable, "tol", tol, '"auto", None or a number from 0')
        usable = isinstance(self.seed, Integral) and 0 <= self.seed < 2**32
        require(usable, "The seed", self.seed, "a whole number from 0 to 2**32 - 1")
        if isinstance(self.solver, GradientDescent):
            descent.validate(self.solver)
        else:
            wanted = f"a GradientDescent or one of {list(SOLVERS)}"
            require(is_word(self.solver, *SOLVERS), "solver", self.solver, wanted)
        self._refuse_mismatch()

    def _refuse_mismatch(self) -> None:
        reason = None
        if self.kind == "perceptron" and is_word(self.solver, "exact", "newton", "lbfgs"):
            reason = "the perceptron's loss has no curvature to use"
        elif self.kind == "logistic" and is_word(self.solver, "exact"):
            reason = "logistic regression has no closed form"
        elif is_word(self.solver, "exact") and self.l1_ratio and np.any(self.alpha):
            reason = "an L1 penalty has no closed form"
        if reason:
            raise InputError(f'solver={self.solver!r} cannot fit this: {reason}. Use "auto".')

    @property
    def classifies(self) -> bool:
        return self.kind != "linear"

    @property
    def searches(self) -> bool:
        return not (is_number(self.alpha) and is_number(self.degree))

    @property
    def descent(self) -> GradientDescent | None:
        """The options of gradient descent, if that is the solver."""
        if isinstance(self.solver, GradientDescent):
            return self.solver
        name = self.solver
        if name == "auto":
            name = {"adaline": "batch", "perceptron": "sgd"}.get(self.kind, name)
        return GradientDescent(batch_size=BATCH_SIZES[name]) if name in BATCH_SIZES else None

    def is_one_against_rest(self, n_classes: int) -> bool:
        return n_classes > 2 and not (self.kind == "logistic" and self.loss == "log")

    def loss_for(self, n_classes: int) -> losses.Loss:
        if self.kind == "perceptron":
            return losses.Mistake()
        if self.kind != "logistic":
            return losses.Squared()
        if self.loss == "squared":
            return losses.SquaredSigmoid()
        return losses.Softmax() if n_classes > 2 else losses.CrossEntropy()

    def objective_on(self, design: Design) -> Objective:
        penalty = Penalty(float(self.alpha), float(self.l1_ratio), bool(self.standardize))
        return Objective(design, self.loss_for(design.n_classes), penalty, bool(self.fit_intercept))


def _one_or_many(value: Any, holds: Any) -> bool:
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return len(value) > 0 and all(map(holds, value))
    return is_word(value, "cv") or holds(value)
