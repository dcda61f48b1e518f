"""Probabilities: the sigmoid for two classes, and the softmax for more."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Mistake, Task, varied, with_changed
from steepest.learning.exercises.topics import descent


def sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def _log_loss(h: Array, y: Array) -> float:
    return float(-np.mean(y * np.log(h) + (1 - y) * np.log(1 - h)))


def _squared_loss_gradient(X: Array, y: Array, w: Array, b: float) -> tuple[Array, float]:
    h = sigmoid(X @ w + b)
    slopes = (h - y) * h * (1 - h)
    return X.T @ slopes / len(y), slopes.mean()


def _softmax(Z: Array) -> Array:
    powers = np.exp(Z - Z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _shared_wrongly(cause: str, total: Callable[[Array], Array]) -> list[Mistake]:
    """A wrong total gives other numbers if each row's largest score was subtracted first."""

    def solution(Z: Array, is_shifted: bool) -> Array:
        powers = np.exp(Z - is_shifted * Z.max(axis=1, keepdims=True))
        return powers / total(powers)

    return [Mistake(cause, partial(solution, is_shifted=shifted)) for shifted in (False, True)]


def _softmax_descend(
    X: Array,
    Y: Array,
    rate: float,
    epochs: int,
    activation: Callable[[Array], Array] = _softmax,
    bias_axis: int | None = 0,
) -> tuple[Array, Array]:
    W, b = np.zeros((X.shape[1], Y.shape[1])), np.zeros(Y.shape[1])
    for _ in range(epochs):
        errors = activation(X @ W + b) - Y
        W, b = W - rate * X.T @ errors / len(X), b - rate * errors.mean(axis=bias_axis)
    return W, b


def _descent_through(activation: Callable[[Array], Array]) -> Callable[..., tuple[Array, float]]:
    return partial(descent.descend, gradient=partial(descent.gradient, activation=activation))


_logistic = _descent_through(sigmoid)

SIGMOID = Task(
    "sigmoid",
    ("h",),
    [{"z": np.array([2.0, 0.0, -1.0])}, {"z": np.array([-800.0, 800.0])}],
    sigmoid,
    [
        Mistake("The curve is mirrored. The exponent is minus z.", lambda z: sigmoid(-z)),
        Mistake(
            "Only the 1 is under the line. Put brackets round all of 1 + np.exp(-z).",
            lambda z: 1 + np.exp(-z),
        ),
        Mistake("The exponential is subtracted from 1. Add it.", lambda z: 1 / (1 - np.exp(-z))),
        Mistake(
            "The formula is right, but np.exp(z) overflows for a large z, and infinity over "
            "infinity is nan. Use the form that has 1 on top.",
            lambda z: np.exp(z) / (1 + np.exp(z)),
        ),
    ],
    picture=pictures.sigmoid_curve,
)

LOG_LOSS = Task(
    "log_loss",
    ("loss",),
    [
        {"h": np.array([0.9, 0.2, 0.4]), "y": np.array([1, 0, 1])},
        {"h": np.array([0.6, 0.99, 0.3, 0.5, 0.1]), "y": np.array([0, 0, 1, 1, 0])},
    ],
    _log_loss,
    [
        Mistake(
            "The minus is missing. The log of a probability is negative, and a loss is positive.",
            lambda h, y: -_log_loss(h, y),
        ),
        Mistake(descent.SUMMED, lambda h, y: len(y) * _log_loss(h, y)),
        Mistake(
            "Rows of class 0 count for nothing. Their loss is -log(1 - h).",
            lambda h, y: -np.mean(y * np.log(h)),
        ),
        Mistake(
            "The minus covers only the first term. Put brackets round both.",
            lambda h, y: np.mean(-y * np.log(h) + (1 - y) * np.log(1 - h)),
        ),
        Mistake(
            "The classes are swapped. h is the probability of class 1.",
            lambda h, y: _log_loss(h, 1 - y),
        ),
        *(
            Mistake(
                f"The logarithm is to base {base}. Use the natural one, np.log.",
                partial(lambda h, y, base: _log_loss(h, y) / np.log(base), base=base),
            )
            for base in (2, 10)
        ),
    ],
    tolerance=1e-4,  # This admits a small number that is added to keep the log finite.
)

LOGISTIC = Task(
    "logistic",
    ("w", "b"),
    [
        *varied(descent.TWO_CLASSES | {"rate": 0.3}, "epochs", 1, 2, 30),
        descent.THREE_COLUMNS | {"y": np.array([0, 1, 1, 0, 1, 0, 0]), "rate": 0.2, "epochs": 5},
    ],
    _logistic,
    [
        *descent.batch_mistakes(_logistic),
        Mistake(
            "The sigmoid is missing, so this is Adaline. Put it on the score.", descent.descend
        ),
        Mistake(
            "The errors are multiplied by h * (1 - h), as they are for the squared loss. With log "
            "loss that factor cancels, and the slope is just h - y.",
            partial(descent.descend, gradient=_squared_loss_gradient),
        ),
        Mistake(
            "The probability is rounded to a class before the error is taken. Use h itself.",
            _descent_through(lambda z: 1.0 * (z >= 0)),
        ),
        Mistake(
            "The bias is added outside the sigmoid. It is part of the score, X @ w + b.",
            partial(
                descent.descend,
                gradient=lambda X, y, w, b: descent.gradient(X, y - b, w, 0.0, sigmoid),
            ),
        ),
    ],
    picture=pictures.weight_by_epoch,
)

SOFTMAX = Task(
    "softmax",
    ("H",),
    [
        {"Z": np.array([[1.0, 2.0, 3.0], [0.0, -1.0, 0.5], [2.0, 2.0, 0.0]])},
        {"Z": np.array([[1000.0, 999.0, 998.0], [-1000.0, -1001.0, -999.0]])},
    ],
    _softmax,
    [
        *_shared_wrongly(
            "The whole table adds up to 1, but each row should. Sum with axis=1, keepdims=True.",
            np.sum,
        ),
        *_shared_wrongly(
            "Each column adds up to 1, but each row should. Sum with axis=1, keepdims=True.",
            lambda powers: powers.sum(axis=0),
        ),
        *_shared_wrongly(
            "The totals of the rows are laid along the columns. Pass keepdims=True to the sum, so "
            "that they stay a column.",
            lambda powers: np.resize(powers.sum(axis=1), powers.shape[1]),
        ),
        Mistake(
            "The formula is right, but np.exp overflows for large scores. First subtract each "
            "row's largest score, which changes no probability.",
            lambda Z: np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True),
        ),
        Mistake(
            "The largest score of the whole table is subtracted, so a low row becomes 0 / 0. "
            "Subtract each row's own largest, with axis=1, keepdims=True.",
            lambda Z: np.exp(Z - Z.max()) / np.exp(Z - Z.max()).sum(axis=1, keepdims=True),
        ),
        Mistake(
            "The scores are shared out as they are. Take np.exp of them first.",
            lambda Z: Z / Z.sum(axis=1, keepdims=True),
        ),
    ],
)

SOFTMAX_DESCEND = Task(
    "softmax_descend",
    ("W", "b"),
    varied(
        {"X": descent.TWO_COLUMNS["X"], "Y": np.eye(3)[[0, 1, 2, 2, 0]], "rate": 0.3},
        "epochs",
        1,
        2,
        20,
    ),
    _softmax_descend,
    [
        *descent.loop_mistakes(_softmax_descend),
        Mistake(
            descent.SUMMED,
            with_changed(_softmax_descend, "rate", lambda case: len(case["X"]) * case["rate"]),
        ),
        Mistake(
            "The biases do not move. Each class needs the mean of its own column of errors, with "
            "axis=0. The mean of the whole table is always zero.",
            partial(_softmax_descend, bias_axis=None),
        ),
        Mistake(
            "The softmax is missing. The errors are the probabilities minus Y.",
            partial(_softmax_descend, activation=descent.unchanged),
        ),
    ],
)
