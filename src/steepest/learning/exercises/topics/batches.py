"""Descent that updates after each row, or after each few."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Mistake, Task, varied, with_changed
from steepest.learning.exercises.topics import descent

Shuffle = Callable[[Generator, Array], Array]  # It gives the next order of rows from the last.


def _afresh(rng: Generator, order: Array) -> Array:
    return rng.permutation(len(order))


def _in_order(rng: Generator, order: Array) -> Array:
    return order


def _mini_batch(
    X: Array,
    y: Array,
    rate: float,
    epochs: int,
    batch_size: int,
    rng: Any,
    shuffle: Shuffle = _afresh,
    divisor: Callable[[int], int] = lambda rows: rows,
    drops_short: bool = False,
    shuffles_targets: bool = True,
    moves_bias: bool = True,
    recomputes: bool = False,
) -> tuple[Array, float]:
    """Run mini-batch descent. The parameters with defaults make the mistakes that they name."""
    w, b, order = np.zeros(X.shape[1]), 0.0, np.arange(len(y))
    for _ in range(epochs):
        order = shuffle(rng, order)
        inputs, targets = X[order], y[order] if shuffles_targets else y
        end = len(y) - len(y) % batch_size if drops_short else len(y)
        for start in range(0, end, batch_size):
            rows = slice(start, start + batch_size)
            errors = inputs[rows] @ w + b - targets[rows]
            step = rate / divisor(len(errors))
            w = w - step * inputs[rows].T @ errors
            if recomputes:
                errors = inputs[rows] @ w + b - targets[rows]
            if moves_bias:
                b = b - step * errors.sum()
    return w, b


def _shuffled_once(X: Array, y: Array, rng: Generator, **settings: Any) -> tuple[Array, float]:
    order = rng.permutation(len(y))
    return _mini_batch(X[order], y[order], rng=rng, shuffle=_in_order, **settings)


_stochastic = partial(_mini_batch, batch_size=1, rng=None, shuffle=_in_order)

STOCHASTIC = Task(
    "stochastic",
    ("w", "b"),
    [
        *varied(descent.TWO_COLUMNS | {"rate": 0.05}, "epochs", 1, 2, 20),
        descent.THREE_COLUMNS | {"rate": 0.02, "epochs": 5},
    ],
    _stochastic,
    [
        *descent.loop_mistakes(_stochastic),
        Mistake(descent.FACTOR_TWO, descent.doubled_rate(_stochastic)),
        Mistake(descent.BIAS_FROZEN, partial(_stochastic, moves_bias=False)),
        Mistake(descent.RECOMPUTED, partial(_stochastic, recomputes=True)),
        Mistake(
            "Each step is divided by the number of rows. It uses one row, so there is no mean.",
            with_changed(_stochastic, "rate", lambda case: case["rate"] / len(case["y"])),
        ),
        Mistake(
            "This is batch descent. Update inside the loop over the rows, from that row alone.",
            descent.descend,
        ),
        Mistake(
            "Only the last row teaches. Indent the update, to put it in the loop over the rows.",
            lambda X, y, **settings: _stochastic(X[-1:], y[-1:], **settings),
        ),
    ],
    picture=pictures.weight_by_epoch,
)

_SETTINGS = {"rate": 0.05, "epochs": 1, "batch_size": 3, "rng": np.random.default_rng(0)}
_OTHER_SHUFFLES: list[Shuffle] = [
    lambda rng, order: rng.permutation(order),
    lambda rng, order: rng.choice(len(order), len(order), replace=False),
    lambda rng, order: np.argsort(rng.random(len(order))),
]
MINI_BATCH = Task(
    "mini_batch",
    ("w", "b"),
    [
        *varied(descent.THREE_COLUMNS | _SETTINGS, "epochs", 1, 2, 20),
        *varied(descent.TWO_COLUMNS | _SETTINGS | {"epochs": 3}, "batch_size", 2, 8),
    ],
    _mini_batch,
    [
        *descent.loop_mistakes(_mini_batch),
        Mistake(descent.BIAS_FROZEN, partial(_mini_batch, moves_bias=False)),
        Mistake(descent.SUMMED, partial(_mini_batch, divisor=lambda rows: 1)),
        Mistake(
            "The last batch is dropped when it is short. Loop over range(0, len(y), batch_size).",
            partial(_mini_batch, drops_short=True),
        ),
        Mistake(
            "The short last batch is divided by batch_size. Divide by the rows that it has.",
            lambda **case: _mini_batch(**case, divisor=lambda rows: case["batch_size"]),
        ),
        Mistake(
            "Each batch is divided by the rows of the whole table. Divide by its own rows.",
            lambda **case: _mini_batch(**case, divisor=lambda rows: len(case["y"])),
        ),
        Mistake(
            "The rows are not shuffled. Take them in the order of rng.permutation(len(y)).",
            partial(_mini_batch, shuffle=_in_order),
        ),
        Mistake("The rows are shuffled only once. Shuffle them in every epoch.", _shuffled_once),
        Mistake(
            "X is shuffled and y is not, so the rows lose their targets. Use one order for both.",
            partial(_mini_batch, shuffles_targets=False),
        ),
    ],
    also_right=[partial(_mini_batch, shuffle=shuffle) for shuffle in _OTHER_SHUFFLES],
    picture=pictures.weight_by_epoch,
)
