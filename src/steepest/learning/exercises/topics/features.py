"""Many features: the gradient with matrices, scaling, and the normal equation."""

from __future__ import annotations

from functools import partial

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Mistake, Task, varied
from steepest.learning.exercises.topics import descent
from steepest.learning.exercises.topics.descent import THREE_COLUMNS, TWO_COLUMNS


def _gradient_times(X: Array, y: Array, w: Array, b: float, of_w: float, of_b: float) -> tuple:
    dw, db = descent.gradient(X, y, w, b)
    return of_w * dw, of_b * db


def _standardise(X: Array, X_new: Array, axis: int | None = 0, ddof: int = 0) -> tuple[Array, ...]:
    mean, spread = X.mean(axis=axis), X.std(axis=axis, ddof=ddof)
    return (X - mean) / spread, (X_new - mean) / spread


def normal_equation(X: Array, y: Array) -> tuple[Array, float]:
    weights = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    return weights[:-1], weights[-1]


def _bias_from_wrong_end(X: Array, y: Array, places: int) -> tuple[Array, float]:
    weights = np.roll(np.append(*normal_equation(X, y)), places)
    return weights[:-1], weights[-1]


GRADIENT = Task(
    "gradient",
    ("dw", "db"),
    [
        TWO_COLUMNS | {"w": np.array([1.0, -1.0]), "b": 0.5},
        THREE_COLUMNS | {"w": np.array([0.5, 2.0, -1.0]), "b": -1.0},
    ],
    descent.gradient,
    [
        Mistake(
            "The sign is reversed. The gradient points uphill, so its errors are z - y.",
            partial(_gradient_times, of_w=-1, of_b=-1),
        ),
        Mistake(descent.FACTOR_TWO, partial(_gradient_times, of_w=2, of_b=2)),
        Mistake(
            descent.SUMMED,
            lambda X, y, w, b: _gradient_times(X, y, w, b, len(y), len(y)),
        ),
        Mistake(
            "X.T @ errors adds up the rows. Divide it by their number, len(y).",
            lambda X, y, w, b: _gradient_times(X, y, w, b, len(y), 1),
        ),
        Mistake(
            "dw is divided by the number of columns. Divide by the number of rows, len(y).",
            lambda X, y, w, b: _gradient_times(X, y, w, b, len(y) / len(w), 1),
        ),
        Mistake(
            "The bias is left out of the scores. They are X @ w + b.",
            lambda X, y, w, b: descent.gradient(X, y, w, 0.0),
        ),
        Mistake(
            "The mean covers the columns too, which leaves one number. Each weight needs its own.",
            lambda **case: [np.mean(part) for part in descent.gradient(**case)],
        ),
    ],
)

DESCEND = Task(
    "descend",
    ("w", "b"),
    [
        *varied(TWO_COLUMNS | {"rate": 0.1}, "epochs", 1, 2, 30),
        THREE_COLUMNS | {"rate": 0.05, "epochs": 10},
    ],
    descent.descend,
    descent.batch_mistakes(descent.descend),
    picture=pictures.weight_by_epoch,
)

STANDARDISE = Task(
    "standardise",
    ("X_scaled", "X_new_scaled"),
    [
        {
            "X": np.array([[1.0, 100.0], [2.0, 400.0], [3.0, 200.0], [6.0, 500.0]]),
            "X_new": np.array([[4.0, 150.0], [7.0, 450.0], [5.0, 700.0]]),
        },
        {"X": THREE_COLUMNS["X"], "X_new": np.array([[2.0, 1.0, -3.0]])},
    ],
    _standardise,
    [
        Mistake(
            "One mean and one deviation are taken over the whole table. Each column needs its "
            "own, so pass axis=0.",
            partial(_standardise, axis=None),
        ),
        Mistake(
            "The new rows are scaled by their own mean and deviation. The weights were learnt in "
            "the units of X, so use those of X.",
            lambda X, X_new: (_standardise(X, X)[0], _standardise(X_new, X_new)[0]),
        ),
        Mistake(
            "The columns are divided by their variance. Use its root, the standard deviation.",
            lambda X, X_new: [rows / X.std(axis=0) for rows in _standardise(X, X_new)],
        ),
        Mistake(
            "Only the mean is divided by the deviation. Put the subtraction in brackets.",
            lambda X, X_new: [rows - X.mean(axis=0) / X.std(axis=0) for rows in (X, X_new)],
        ),
        Mistake(
            "The mean is not subtracted, so the columns are not centred on zero.",
            lambda X, X_new: [rows / X.std(axis=0) for rows in (X, X_new)],
        ),
        Mistake(
            "The columns are centred, but they are not divided by their standard deviation.",
            lambda X, X_new: [rows - X.mean(axis=0) for rows in (X, X_new)],
        ),
        Mistake(
            "The new rows are not scaled, as X was already standardised when its mean and "
            "deviation were taken, or not used at all. Keep both in variables first.",
            lambda X, X_new: (_standardise(X, X)[0], X_new),
        ),
    ],
    also_right=[partial(_standardise, ddof=1)],
    picture=pictures.scaled_rows,
)

NORMAL_EQUATION = Task(
    "normal_equation",
    ("w", "b"),
    [TWO_COLUMNS, THREE_COLUMNS],
    normal_equation,
    [
        Mistake(
            "There is no column of ones, so the fit has no bias and must pass through zero.",
            lambda X, y: (np.linalg.lstsq(X, y)[0], 0.0),
        ),
        *(
            Mistake(
                "The bias is taken from the wrong end. It is the weight of the column of ones.",
                partial(_bias_from_wrong_end, places=places),
            )
            for places in (1, -1)
        ),
    ],
)
