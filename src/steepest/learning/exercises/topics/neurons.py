"""The perceptron and Adaline, which differ in where they take their error."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Case, Mistake, Solution, Task, varied
from steepest.learning.exercises.topics import descent
from steepest.learning.exercises.topics.descent import TWO_CLASSES

_OVERLAPPING = {"X": descent.THREE_COLUMNS["X"] + 0.137, "y": np.array([0, 1, 1, 0, 1, 0, 0])}


def _perceptron(
    X: Array,
    y: Array,
    rate: float,
    epochs: int,
    error_of: Callable[[float, int], float] = lambda z, target: int(z >= 0) - target,
    moves_bias: bool = True,
) -> tuple[Array, float]:
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        for x, target in zip(X, y):
            error = error_of(x @ w + b, target)
            w = w - rate * error * x
            if moves_bias:
                b = b - rate * error
    return w, b


def _error_by_margin(z: float, target: int) -> float:
    sign = 2 * target - 1
    return -sign if sign * z <= 0 else 0


def _thresholded_at(threshold: float) -> Callable[..., tuple[Array, float]]:
    return partial(descent.gradient, activation=lambda z: 1.0 * (z >= threshold))


def _adaline(
    X: Array, y: Array, rate: float, epochs: int, lag: int = 1, half: float = 0.5, **slips: Any
) -> tuple[Array, float, list[float]]:
    """The losses are recorded `lag` updates behind, which is before each update or after it."""
    path = [descent.descend(X, y, rate, count + 1 - lag, **slips) for count in range(epochs)]
    losses = [half * np.mean((X @ w + b - y) ** 2) for w, b in path]
    return *descent.descend(X, y, rate, epochs, **slips), losses


def _thresholded_adaline(
    X: Array, y: Array, rate: float, epochs: int, threshold: float, half: float
) -> tuple[Array, float, list[float]]:
    descend = partial(descent.descend, X, y, rate, gradient=_thresholded_at(threshold))
    losses = [half * np.mean((X @ w + b >= threshold) != y) for w, b in map(descend, range(epochs))]
    return *descend(epochs), losses


def _fitted(adaline: Any, case: Case) -> Any:
    model = adaline(case["rate"], case["epochs"])
    model.fit(case["X"], case["y"])
    return model


def _learnt(adaline: Any, case: Case) -> tuple[Any, Any, Any]:
    model = _fitted(adaline, case)
    return model.w_, model.b_, model.losses_


def _predicted(adaline: Any, case: Case) -> Any:
    model = _fitted(adaline, TWO_CLASSES | {"rate": 0.1, "epochs": 1})
    model.w_, model.b_ = case["w_"].reshape(np.shape(model.w_)), case["b_"]
    return model.predict(case["X"])


PERCEPTRON = Task(
    "perceptron",
    ("w", "b"),
    [
        *varied(TWO_CLASSES | {"rate": 0.1}, "epochs", 1, 2, 20),
        *varied(_OVERLAPPING | {"rate": 0.3}, "epochs", 2, 5),
    ],
    _perceptron,
    [
        *descent.loop_mistakes(_perceptron),
        Mistake(descent.BIAS_FROZEN, partial(_perceptron, moves_bias=False)),
        Mistake(
            "The error comes from the score itself, which is Adaline's rule. The perceptron takes "
            "it from the prediction, which is 0 or 1.",
            partial(_perceptron, error_of=lambda z, target: z - target),
        ),
        Mistake(
            "The threshold is at 0.5, which is Adaline's. The perceptron predicts 1 from z = 0.",
            partial(_perceptron, error_of=lambda z, target: int(z >= 0.5) - target),
        ),
        Mistake(
            "The predictions are -1 and 1, but the labels are 0 and 1. Code both in the same way.",
            partial(_perceptron, error_of=lambda z, target: (1 if z >= 0 else -1) - target),
        ),
        Mistake(
            "There is one update for all the rows. The perceptron updates after each row.",
            partial(descent.descend, gradient=_thresholded_at(0)),
        ),
    ],
    # Books differ over a score of exactly zero, and labels of -1 and 1 double each error.
    also_right=[
        partial(_perceptron, error_of=lambda z, target: int(z > 0) - target),
        partial(_perceptron, error_of=_error_by_margin),
        descent.doubled_rate(_perceptron),
    ],
    picture=pictures.boundary,
)

# Books write Adaline both with the half in its loss and without, which doubles the gradient.
_RECORDINGS = [partial(_adaline, lag=lag, half=half) for lag in (1, 0) for half in (0.5, 1.0)]
_CONVENTIONS: list[Solution] = [*_RECORDINGS, *map(descent.doubled_rate, _RECORDINGS)]
ADALINE_FIT = Task(
    "Adaline",
    ("w_", "b_", "losses_"),
    [
        *varied(TWO_CLASSES | {"rate": 0.1}, "epochs", 1, 2, 15),
        _OVERLAPPING | {"rate": 0.05, "epochs": 5},
    ],
    _adaline,
    [
        *(mistake for right in _CONVENTIONS for mistake in descent.batch_mistakes(right)),
        *(
            Mistake(
                "The error comes from the prediction, which is the perceptron's rule. Adaline "
                "takes it from the net input, before the threshold.",
                partial(_thresholded_adaline, threshold=threshold, half=half),
            )
            for threshold in (0.5, 0.0)
            for half in (0.5, 1.0)
        ),
        Mistake(
            "No loss is recorded. Append one to self.losses_ in each epoch.",
            lambda **case: (*descent.descend(**case), []),
        ),
    ],
    also_right=_CONVENTIONS,
    use=_learnt,
    usage="Adaline(rate, epochs).fit(X, y)",
)

ADALINE_PREDICT = Task(
    "Adaline",
    ("prediction",),
    [{"X": TWO_CLASSES["X"], "w_": np.array([0.2, 0.1]), "b_": 0.12}],
    lambda X, w_, b_: X @ w_ + b_ >= 0.5,
    [
        Mistake(
            "The threshold is at 0. The labels are 0 and 1, so it belongs halfway, at 0.5.",
            lambda X, w_, b_: X @ w_ + b_ >= 0,
        ),
        Mistake(
            "This is the net input. To predict a class, put a threshold on it.",
            lambda X, w_, b_: X @ w_ + b_,
        ),
        Mistake(
            "The classes are given as -1 and 1, but the labels were 0 and 1.",
            lambda X, w_, b_: np.where(X @ w_ + b_ >= 0.5, 1, -1),
        ),
        Mistake("The bias is left out of the net input.", lambda X, w_, b_: X @ w_ >= 0.5),
    ],
    use=_predicted,
    usage="predict(X) of a model that has these weights",
)
