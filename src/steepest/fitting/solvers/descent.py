"""Gradient descent: its options, which batch, stochastic and mini-batch descent all share."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from steepest.arguments import is_count, is_flag, is_number, is_word, require
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.fitting.solvers.rules import RULES

SCHEDULES: dict[str, Callable[[int], float]] = {
    "constant": lambda epoch: 1.0,
    "inverse_time": lambda epoch: 1 / (1 + epoch),
    "inverse_sqrt": lambda epoch: 1 / math.sqrt(1 + epoch),
}


@dataclass
class GradientDescent:
    """w ← w − rate · (mean over the batch of slope·x + the penalty's gradient)

    Parameters
    ----------
    learning_rate
        A number is the textbook: that rate, on the columns as given. "auto" centres and scales
        them implicitly, and takes the rate from their curvature.
    batch_size
        Rows in a step: None for all of them, 1 for stochastic descent.
    schedule
        What the rate is multiplied by in epoch 0, 1, 2...: "constant", "inverse_time" for
        1/(1 + epoch), "inverse_sqrt", or a function of the epoch. "auto" keeps a numeric rate
        constant, and lets an automatic one adapt.
    momentum
        The share of the last step that is added to the next.
    average
        Report the mean of the weights over the steps. "auto" averages the later ones when a
        stochastic rate is automatic.
    shuffle
        Visit the rows in a new order each epoch.
    init
        "zeros", "random", or coefficients, which may be followed by the intercept.
    patience
        Stop after this many epochs without a better validation loss, and keep the best weights.
    rule
        "plain" is the step above. "adagrad" and "adam" divide each weight's step by the size of its
        past gradients.
    """

    learning_rate: float | str = "auto"
    _: KW_ONLY
    batch_size: int | None = None
    schedule: str | Callable[[int], float] = "auto"
    momentum: float = 0.0
    average: bool | str = "auto"
    shuffle: bool = True
    init: Any = "zeros"
    patience: int | None = None
    rule: str = "plain"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the fields by name.

        With `set_params`, this lets scikit-learn clone and search over them.
        """
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            known = self.get_params()
            require(name in known, "A GradientDescent parameter", name, f"one of {list(known)}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if repr(getattr(self, field.name)) != repr(field.default)
        )
        return f"GradientDescent({', '.join(changed)})"


GradientDescent.__module__ = "steepest"  # so that pickles name only its public home


def validate(options: GradientDescent) -> None:
    rate, size, schedule = options.learning_rate, options.batch_size, options.schedule
    positive = is_number(rate, 0) and rate != 0
    require(is_word(rate, "auto") or positive, "learning_rate", rate, '"auto" or a number above 0')
    require(size is None or is_count(size), "batch_size", size, "None or a whole number from 1")
    known = callable(schedule) or is_word(schedule, "auto", *SCHEDULES)
    require(known, "schedule", schedule, f"a function or one of {['auto', *SCHEDULES]}")
    momentum, average, patience = options.momentum, options.average, options.patience
    require(is_number(momentum, 0, 1) and momentum < 1, "momentum", momentum, "from 0 to below 1")
    require(is_flag(average) or is_word(average, "auto"), "average", average, 'a bool or "auto"')
    require(is_flag(options.shuffle), "shuffle", options.shuffle, "True or False")
    require(patience is None or is_count(patience), "patience", patience, "None, or 1 or more")
    rules = ["plain", *RULES]
    require(is_word(options.rule, *rules), "rule", options.rule, f"one of {rules}")
    if momentum and options.rule != "plain":
        raise InputError(
            "--momentum is for the plain rule. For both, use --rule adam, which has its own."
        )
    if not is_word(options.init, "zeros", "random"):
        given = np.asarray(options.init)
        usable = given.dtype.kind in "iuf" and given.ndim in (1, 2) and np.isfinite(given).all()
        require(usable, "init", options.init, '"zeros", "random" or an array of finite numbers')


def is_automatic(options: GradientDescent) -> bool:
    return isinstance(options.learning_rate, str)


def scheduled(options: GradientDescent, epoch: int) -> float:
    schedule = options.schedule
    if isinstance(schedule, str):
        return SCHEDULES.get(schedule, SCHEDULES["constant"])(epoch)
    factor = schedule(epoch)
    require(is_number(factor, 0), f"schedule({epoch})", factor, "a finite number, 0 or more")
    return float(factor)


def given_weights(init: Any, shape: tuple[int, int]) -> Array:
    given = np.atleast_2d(np.asarray(init, np.float64))
    if given.shape[1] not in (shape[1] - 1, shape[1]) or len(given) not in (1, shape[0]):
        raise InputError(
            f"init has shape {np.shape(init)}, but the model has {shape[1] - 1} coefficients. "
            "Give one for each term, and then the intercept if you wish."
        )
    weights = np.zeros(shape)
    weights[:, : given.shape[1]] = given
    return weights
