"""Everything that says which model to fit, and how."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from steepest.arguments import is_count, is_flag, is_number, is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.errors import InputError
from steepest.families import family_named
from steepest.families.base import Family
from steepest.fitting.objective import Objective, Penalty, objective_for
from steepest.fitting.solvers import catalogue, descent
from steepest.fitting.solvers.base import Solver, Tolerance
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.solvers.direct import fastest
from steepest.fitting.solvers.firth import Firth
from steepest.options import MODELS


@dataclass(frozen=True)
class Recipe:
    kind: str  # the family's name
    loss: str = "log"
    alpha: Any = 0.0  # this and the degree are each a number, a list to choose from, or "cv"
    l1_ratio: Any = 0.0  # a number or a list
    degree: Any = 1
    fit_intercept: bool = True
    standardize: bool = False
    solver: str | GradientDescent = "auto"
    max_iter: int | None = None
    tol: Tolerance = "auto"
    seed: int = 0
    prefers_speed: bool = False  # whether "auto" means the fastest solver, whatever the family's
    shape: float | None = None  # the family's own number, if it is given or has been estimated
    firth: bool = False
    positive: bool = False
    link: str | None = None  # None is the family's own
    threshold: float | None = None  # it changes only which class is predicted

    def __post_init__(self) -> None:
        alpha, degree, tol = self.alpha, self.degree, self.tol
        require(is_word(self.kind, *MODELS), "model", self.kind, f"one of {MODELS}")
        require(is_word(self.loss, "log", "squared"), "loss", self.loss, '"log" or "squared"')
        usable = _one_or_many(alpha, lambda value: is_number(value, 0))
        require(usable, "alpha", alpha, 'a number from 0, a list of them, or "cv"')
        usable = _one_or_many(degree, is_count)
        require(usable, "degree", degree, 'a whole number from 1, a list of them, or "cv"')
        usable = not is_word(self.l1_ratio, "cv") and _one_or_many(
            self.l1_ratio, lambda value: is_number(value, 0, 1)
        )
        require(usable, "l1_ratio", self.l1_ratio, "from 0 to 1, or a list of such numbers")
        for name in ("fit_intercept", "standardize", "positive"):
            require(is_flag(getattr(self, name)), name, getattr(self, name), "True or False")
        usable = self.max_iter is None or is_count(self.max_iter)
        require(usable, "max_iter", self.max_iter, "a whole number from 1, or None")
        usable = tol is None or is_word(tol, "auto") or is_number(tol, 0)
        require(usable, "tol", tol, '"auto", None or a number from 0')
        usable = isinstance(self.seed, Integral) and 0 <= self.seed < 2**32
        require(usable, "The seed", self.seed, "a whole number from 0 to 2**32 - 1")
        require(
            self.link is None or isinstance(self.link, str), "link", self.link, "a name or None"
        )
        self.family_for(0)  # which refuses a link that the family cannot have
        if self.positive and not is_word(self.solver, "auto", "newton"):
            raise InputError('positive=True is fitted by Newton\'s method. Use solver="auto".')
        if self.family.is_joint:
            self._require_joint_options()
        if self.family.is_piecewise_linear and (self.positive or not is_word(self.solver, "auto")):
            raise InputError(
                "A quantile's loss has corners, at which descent and Newton's method stall. Leave "
                "out --solver and its options, for the exact minimum."
            )
        if self.firth and not (
            self.family.takes_firth
            and is_word(self.solver, "auto", "newton")
            and is_number(self.alpha, 0, 0)
        ):
            raise InputError(
                "--firth is for logistic regression, with its own link, no other penalty and the "
                "default solver."
            )
        if isinstance(self.solver, GradientDescent):
            descent.validate(self.solver)
        else:
            wanted = f"a GradientDescent or one of {list(catalogue.NAMES)}"
            require(is_word(self.solver, *catalogue.NAMES), "solver", self.solver, wanted)
            self._require_able(self.solver)

    def _require_joint_options(self) -> None:
        title = self.family.title
        if not is_word(self.solver, "auto", "newton"):
            raise InputError(
                f"{title} is fitted by Newton's method, since no row has a gradient of its own. "
                "Leave out --solver, and any options of gradient descent."
            )
        if not is_number(self.degree, 1, 1):
            raise InputError(f"{title} takes no --degree. Write poly(x, 2) or s(x) in --formula.")
        if not self.fit_intercept:
            raise InputError(
                f"{title} has no intercept to leave out, as its baseline takes that place. Fit it "
                "without --no-intercept, or - 1 in the formula."
            )

    def _require_able(self, name: str) -> None:
        has_l1 = bool(np.any(self.l1_ratio) and np.any(self.alpha))
        if name in catalogue.DIRECT and (
            why := catalogue.DIRECT[name].refusal(self.family, has_l1)
        ):
            raise InputError(f'solver={name!r} cannot fit this model: {why}. Use "auto".')

    @property
    def family(self) -> Family:
        """Return the model's family. For a classifier, this is the family of two classes."""
        return self.family_for(0)

    def family_for(self, n_classes: int) -> Family:
        family = family_named(self.kind, self.loss, n_classes, self.shape, self.link)
        if self.firth:
            if n_classes > 2:
                raise InputError(
                    "--firth is for two classes. With more, use --alpha for a finite answer."
                )
            family = copy.copy(family)
            family.can_separate = False
        return family

    @property
    def is_least_squares(self) -> bool:
        """Say whether the rows' moments are enough to fit the model and to measure its errors."""
        return self.family.is_quadratic and not self.family.classifies

    @property
    def searches(self) -> bool:
        return not all(map(is_number, (self.alpha, self.degree, self.l1_ratio)))

    def settled_as(self, other: Recipe) -> Recipe:
        """Return the recipe with the values that another's search chose, in place of a search."""
        return replace(self, alpha=other.alpha, degree=other.degree, l1_ratio=other.l1_ratio)

    @property
    def descent(self) -> GradientDescent | None:
        """Return the options of gradient descent, if that is the solver."""
        if not isinstance(self.solver, str):
            return self.solver
        name, sizes = self.solver, catalogue.BATCH_SIZES
        if name == "auto" and not self.prefers_speed:
            name = self.family.default_solver
        return GradientDescent(batch_size=sizes[name]) if name in sizes else None

    def is_one_against_rest(self, n_classes: int) -> bool:
        return self.family_for(n_classes).is_one_against_rest(n_classes)

    def for_class(self, k: int) -> Recipe:
        """Return the recipe for class `k`, with its own row of any matrix of starting weights."""
        options = self.descent
        if not options or np.ndim(options.init) < 2 or len(options.init) == 1:
            return self
        if k >= len(options.init):
            raise InputError(f"init has {len(options.init)} rows. Give one, or one for each class.")
        return replace(self, solver=replace(options, init=options.init[k]))

    def with_best_shape(self, design: Design, scores: Callable[[Block], Array]) -> Recipe:
        """Return the recipe with the family's shape estimated from these scores of the rows."""
        return replace(self, shape=self.family.best_shape(design.scored(scores)))

    def objective_on(self, design: Design) -> Objective:
        penalty = Penalty(
            float(self.alpha), float(self.l1_ratio), bool(self.standardize), bool(self.positive)
        )
        family = self.family_for(design.n_classes)
        return objective_for(design, family, penalty, bool(self.fit_intercept))

    def solver_for(self, objective: Objective) -> Solver:
        if options := self.descent:
            return catalogue.gradient_solver(options, self.seed)
        solver = (
            Firth() if self.firth else catalogue.DIRECT.get(str(self.solver)) or fastest(objective)
        )
        solver.require_room(objective)
        return solver


def _one_or_many(value: Any, holds: Callable[[object], bool]) -> bool:
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        return len(value) > 0 and all(map(holds, value))
    return is_word(value, "cv") or holds(value)
