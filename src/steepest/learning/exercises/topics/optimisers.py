"""Momentum and Adam, which remember earlier gradients."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Mistake, Task, varied, with_changed
from steepest.learning.exercises.topics import descent


def _gradient(X: Array, y: Array, weights: Array) -> Array:
    """The bias is the last of the weights, since both rules treat it like the others."""
    return np.append(*descent.gradient(X, y, weights[:-1], weights[-1]))


def _momentum(
    X: Array,
    y: Array,
    rate: float,
    epochs: int,
    beta: float,
    on_bias: bool = True,
    looks_ahead: bool = False,
    is_late: bool = False,
) -> tuple[Array, float]:
    weights = velocity = np.zeros(X.shape[1] + 1)
    kept = np.append(np.full(X.shape[1], beta), beta if on_bias else 0)
    for _ in range(epochs):
        place = weights + beta * velocity if looks_ahead else weights
        earlier, velocity = velocity, kept * velocity - rate * _gradient(X, y, place)
        weights = weights + (earlier if is_late else velocity)
    return weights[:-1], weights[-1]


def _adam(
    X: Array,
    y: Array,
    rate: float,
    epochs: int,
    betas: tuple[float, float] = (0.9, 0.999),
    exponent: Callable[[int], float] = lambda step: step,
    root: Callable[[Array], Array] = np.sqrt,
    keeps_corrected: bool = False,
    remembers: bool = True,
) -> tuple[Array, float]:
    """Run Adam. The parameters with defaults make the mistakes that are listed with its task."""
    weights = mean = squares = np.zeros(X.shape[1] + 1)
    for step in range(1, epochs + 1):
        gradient = _gradient(X, y, weights)
        mean = remembers * betas[0] * mean + (1 - betas[0]) * gradient
        squares = remembers * betas[1] * squares + (1 - betas[1]) * gradient**2
        fair_mean = mean / (1 - betas[0] ** exponent(step))
        fair_squares = squares / (1 - betas[1] ** exponent(step))
        weights = weights - rate * fair_mean / (root(fair_squares) + 1e-8)
        if keeps_corrected:
            mean, squares = fair_mean, fair_squares
    return weights[:-1], weights[-1]


MOMENTUM = Task(
    "momentum",
    ("w", "b"),
    [
        *varied(
            descent.TWO_COLUMNS | {"rate": 0.05, "epochs": 1, "beta": 0.9}, "epochs", 1, 2, 3, 30
        ),
        descent.THREE_COLUMNS | {"rate": 0.02, "epochs": 10, "beta": 0.6},
    ],
    _momentum,
    [
        *descent.loop_mistakes(_momentum),
        Mistake(
            "This is plain descent, since nothing is remembered. Set the velocity to zero before "
            "the loop and not inside it, and move the weights by the velocity.",
            with_changed(_momentum, "beta", lambda case: 0.0),
        ),
        Mistake(
            "The velocity never fades. Multiply the old one by beta.",
            with_changed(_momentum, "beta", lambda case: 1.0),
        ),
        Mistake(
            "beta is always 0.9. Use the one that is given.",
            with_changed(_momentum, "beta", lambda case: 0.9),
        ),
        Mistake("The bias has no velocity. It needs one too.", partial(_momentum, on_bias=False)),
        Mistake(
            "The weights move by the old velocity. Update the velocity first.",
            partial(_momentum, is_late=True),
        ),
    ],
    # Some books keep a running mean of the gradients, and Nesterov's form looks ahead.
    also_right=[
        with_changed(_momentum, "rate", lambda case: case["rate"] * (1 - case["beta"])),
        partial(_momentum, looks_ahead=True),
    ],
    picture=pictures.weight_by_epoch,
)

ADAM = Task(
    "adam",
    ("w", "b"),
    [
        *varied(descent.TWO_COLUMNS | {"rate": 0.1}, "epochs", 1, 2, 3, 30),
        descent.THREE_COLUMNS | {"rate": 0.3, "epochs": 10},
    ],
    _adam,
    [
        *descent.loop_mistakes(_adam),
        Mistake(
            "The running means are not corrected for having started at zero. Divide m by "
            "1 - 0.9 ** t, and v by 1 - 0.999 ** t.",
            partial(_adam, exponent=lambda step: np.inf),
        ),
        Mistake(
            "The count t starts at 0, so the first correction divides by zero. Count from 1.",
            partial(_adam, exponent=lambda step: step - 1),
        ),
        Mistake(
            "The correction is the same in every step. Raise 0.9 and 0.999 to the power t.",
            partial(_adam, exponent=lambda step: 1),
        ),
        Mistake(
            "The square root is missing. v is a mean of squares, so divide by its root.",
            partial(_adam, root=descent.unchanged),
        ),
        Mistake(
            "The corrected values are stored back in m and v, so they are corrected again in the "
            "next step. Give them names of their own.",
            partial(_adam, keeps_corrected=True),
        ),
        Mistake(
            "0.9 and 0.999 have changed places. It is the mean of the squares that keeps 0.999.",
            partial(_adam, betas=(0.999, 0.9)),
        ),
        Mistake(
            "m and v start again in each step. Set them to zero before the loop.",
            partial(_adam, remembers=False),
        ),
    ],
    picture=pictures.weight_by_epoch,
    tolerance=1e-5,  # This admits the forms that put the 1e-8 in another place.
)
