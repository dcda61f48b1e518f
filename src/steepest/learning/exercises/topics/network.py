"""A network of two layers, which learns XOR."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steepest.learning.exercises.task import Array, Case, Mistake, Task, varied, with_changed
from steepest.learning.exercises.topics import descent
from steepest.learning.exercises.topics.logistic import sigmoid

_XOR = {"X": np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), "y": np.array([0, 1, 1, 0])}
_WEIGHTS = {
    "W1": np.array([[0.5, -1.0, 0.8], [0.7, 0.4, -1.2]]),
    "b1": np.array([0.1, -0.2, 0.3]),
    "w2": np.array([0.6, -0.9, -0.5]),
    "b2": 0.2,
}


def _forward(
    X: Array,
    W1: Array,
    b1: Array,
    w2: Array,
    b2: float,
    inner: Callable[[Array], Array] = np.tanh,
    outer: Callable[[Array], Array] = sigmoid,
) -> tuple[Array, Array]:
    hidden = inner(X @ W1 + b1)
    return hidden, outer(hidden @ w2 + b2)


def _backward(
    X: Array,
    y: Array,
    W1: Array,
    b1: Array,
    w2: Array,
    b2: float,
    inner_slope: Callable[[Array], Any] = lambda hidden: 1 - hidden**2,
    outer_slope: Callable[[Array], Any] = lambda h: 1,
    through_weights: bool = True,
    bias_axis: int | None = 0,
) -> list[Any]:
    """Return the gradients. The parameters with defaults can break a link of the chain."""
    hidden, h = _forward(X, W1, b1, w2, b2)
    errors = (h - y) * outer_slope(h)
    passed_back = np.outer(errors, w2 if through_weights else np.ones_like(w2))
    slopes = passed_back * inner_slope(hidden)
    return [
        X.T @ slopes / len(y),
        slopes.mean(axis=bias_axis),
        hidden.T @ errors / len(y),
        errors.mean(),
    ]


def _train(
    X: Array, y: Array, rate: float, epochs: int, frozen: tuple[str, ...] = (), **weights: Any
) -> list[Any]:
    for _ in range(epochs):
        for name, gradient in zip(_WEIGHTS, _backward(X, y, **weights)):
            if name not in frozen:
                weights[name] = weights[name] - rate * gradient
    return [weights[name] for name in _WEIGHTS]


def _start_measured(start: Any, case: Case) -> list[Any]:
    """Any random start will do, so only its shapes and its variety are compared."""
    W1, b1, w2, b2 = start(*case.values())
    different = np.unique(np.atleast_2d(W1), axis=1).shape[1]
    return [np.shape(W1), np.size(b1), np.size(w2), np.size(b2), different]


FORWARD = Task(
    "forward",
    ("hidden", "h"),
    [{"X": _XOR["X"]} | _WEIGHTS, {"X": descent.TWO_CLASSES["X"]} | _WEIGHTS],
    _forward,
    [
        Mistake(
            "The hidden layer has no activation. Without np.tanh, two layers make only one line.",
            partial(_forward, inner=descent.unchanged),
        ),
        Mistake(
            "The hidden layer uses the sigmoid. That can work, but this network uses np.tanh.",
            partial(_forward, inner=sigmoid),
        ),
        Mistake(
            "The output is a score. Put the sigmoid on it to make a probability.",
            partial(_forward, outer=descent.unchanged),
        ),
        Mistake(
            "The hidden layer's bias is left out.", with_changed(_forward, "b1", lambda case: 0)
        ),
        Mistake("The output's bias is left out.", with_changed(_forward, "b2", lambda case: 0)),
    ],
)

BACKWARD = Task(
    "backward",
    ("dW1", "db1", "dw2", "db2"),
    [_XOR | _WEIGHTS, descent.TWO_CLASSES | _WEIGHTS],
    _backward,
    [
        Mistake(
            "The slope of tanh is missing from the chain. Multiply by 1 - hidden ** 2.",
            partial(_backward, inner_slope=lambda hidden: 1),
        ),
        Mistake(
            "This is the slope of the sigmoid. That of tanh is 1 - hidden ** 2.",
            partial(_backward, inner_slope=lambda hidden: hidden * (1 - hidden)),
        ),
        Mistake(
            "tanh is applied twice. hidden is already tanh of the score, so use 1 - hidden ** 2.",
            partial(_backward, inner_slope=lambda hidden: 1 - np.tanh(hidden) ** 2),
        ),
        Mistake(
            "The errors do not pass back through w2. A unit's share is the error times its w2.",
            partial(_backward, through_weights=False),
        ),
        Mistake(
            "The errors are multiplied by h * (1 - h). With log loss that factor cancels.",
            partial(_backward, outer_slope=lambda h: h * (1 - h)),
        ),
        Mistake(
            "The sign is reversed. The gradient points uphill, so its errors are h - y.",
            partial(_backward, outer_slope=lambda h: -1),
        ),
        Mistake(descent.SUMMED, partial(_backward, outer_slope=len)),
        Mistake(
            "db1 is one mean over all the units. Each needs its own, so pass axis=0.",
            partial(_backward, bias_axis=None),
        ),
    ],
)

START = Task(
    "start",
    ("W1.shape", "b1.size", "w2.size", "b2.size", "count of different units"),
    varied({"inputs": 2, "units": 4, "rng": np.random.default_rng(0)}, "inputs", 2, 3),
    lambda inputs, units, rng: [(inputs, units), units, units, 1, units],
    [
        Mistake(
            "Every hidden unit starts with the same weights. Each then gets the same gradient, so "
            "they stay copies of one unit for ever. Draw every number of W1 at random.",
            lambda inputs, units, rng: [(inputs, units), units, units, 1, 1],
        ),
        Mistake(
            "W1 is the other way round. It needs a row for each input, and a column for each unit.",
            lambda inputs, units, rng: [(units, inputs), units, units, 1, inputs],
        ),
    ],
    use=_start_measured,
)

TRAIN = Task(
    "train",
    tuple(_WEIGHTS),
    varied(_XOR | _WEIGHTS | {"rate": 0.5}, "epochs", 1, 2, 50),
    _train,
    [
        *descent.loop_mistakes(_train),
        Mistake(
            "Only the last layer learns. Update W1 and b1 too, or the features stay random.",
            partial(_train, frozen=("W1", "b1")),
        ),
        Mistake("The biases are never updated.", partial(_train, frozen=("b1", "b2"))),
    ],
)
