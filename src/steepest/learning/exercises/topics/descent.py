"""The batch loop that most exercises vary, and the mistakes that any such loop invites."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.learning.exercises.task import Array, Case, Mistake, Solution, with_changed

# No two sizes are equal or differ by a factor of 2, so that each mistake has numbers of its own.
TWO_COLUMNS: Case = {
    "X": np.array([[1.0, 2.0], [2.0, -1.0], [0.5, 1.5], [-1.0, 0.5], [3.0, 1.0]]),
    "y": np.array([4.0, 1.0, 3.0, -0.5, 6.0]),
}
THREE_COLUMNS: Case = {
    "X": np.array(
        [[1, 0.5, -2], [0, 1.5, 1], [2, -1, 0.5], [-1, 2, 1], [1.5, 1, 3], [1, 0, 0], [3, 2, 1]]
    ),
    "y": np.array([1.0, 2.5, 0.5, 3.0, 7.0, -1.0, 5.0]),
}
TWO_CLASSES: Case = {
    "X": np.array([[1.0, 2.1], [2.3, -1.0], [-0.6, 1.5], [0.4, -1.2], [3.1, 1.3]]),
    "y": np.array([1, 0, 0, 0, 1]),
}
WRONG_SIGN = (
    "The step goes uphill. With error = output - y, subtract rate times the gradient. With "
    "error = y - output, add it."
)
SUMMED = "The rows are added up. Take their mean, so that more rows do not make a larger number."
FACTOR_TWO = (
    "There is an extra factor 2. Books whose loss has no half do have it, but here the half in "
    "the loss cancels the 2 that comes from the square."
)
RECOMPUTED = (
    "The errors are computed again after w has moved, so b takes its step from another place. "
    "Compute both parts of the gradient first, and then move both."
)
BIAS_FROZEN = "The bias b is never updated. It needs a step of its own, as w has."


def unchanged(values: Array) -> Array:
    return values


def gradient(
    X: Array, y: Array, w: Array, b: float, activation: Callable[[Array], Array] = unchanged
) -> tuple[Array, float]:
    errors = activation(X @ w + b) - y
    return X.T @ errors / len(y), errors.mean(axis=0)


def descend(
    X: Array,
    y: Array,
    rate: float,
    epochs: int,
    gradient: Solution = gradient,
    moves_bias: bool = True,
    recomputes: bool = False,
) -> tuple[Array, float]:
    """Run batch descent from zero. The last two parameters make the mistakes that they name."""
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        dw, db = gradient(X, y, w, b)
        w = w - rate * dw
        if recomputes:
            db = gradient(X, y, w, b)[1]
        if moves_bias:
            b = b - rate * db
    return w, b


def step_mistakes(right: Solution) -> list[Mistake]:
    return [
        Mistake(WRONG_SIGN, with_changed(right, "rate", lambda case: -case["rate"])),
        Mistake(
            "The rate is not used. Multiply the step by it.",
            with_changed(right, "rate", lambda case: 1.0),
        ),
    ]


def loop_mistakes(right: Solution) -> list[Mistake]:
    return [
        *step_mistakes(right),
        Mistake(
            "Only one epoch counts. Either the return is indented inside the loop, or the new "
            "weights are not kept for the next epoch.",
            with_changed(right, "epochs", lambda case: 1),
        ),
        Mistake(
            "The loop runs one epoch too few. Use range(epochs), which starts at 0.",
            with_changed(right, "epochs", lambda case: case["epochs"] - 1),
        ),
        Mistake(
            "The loop runs one epoch too many. Use range(epochs), which starts at 0.",
            with_changed(right, "epochs", lambda case: case["epochs"] + 1),
        ),
    ]


def doubled_rate(right: Solution) -> Solution:
    return with_changed(right, "rate", lambda case: 2 * case["rate"])


def batch_mistakes(right: Solution) -> list[Mistake]:
    """Return the mistakes of a solution that passes its other keywords on to `descend`."""
    return [
        *loop_mistakes(right),
        Mistake(SUMMED, with_changed(right, "rate", lambda case: len(case["y"]) * case["rate"])),
        Mistake(FACTOR_TWO, doubled_rate(right)),
        Mistake(BIAS_FROZEN, partial(right, moves_bias=False)),
        Mistake(RECOMPUTED, partial(right, recomputes=True)),
    ]
