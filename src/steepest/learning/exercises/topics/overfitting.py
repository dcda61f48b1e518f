"""Curves that can overfit, the ridge that holds them back, and choosing on held-out rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Case, Mistake, Task, varied, with_changed
from steepest.learning.exercises.topics import descent
from steepest.learning.exercises.topics.features import normal_equation

_ON_TRAINING_ROWS = (
    "The loss is measured on the training rows, which always favour the freest model. Fit on X "
    "and y, but measure on X_held and y_held."
)
_ON_HELD_ROWS = "The model is fitted to the held-out rows. They are only for measuring."


def _ridge(
    X: Array, y: Array, penalty: float, rate: float, epochs: int, on_bias: float = 0, **slips: bool
) -> tuple[Array, float]:
    def gradient(X: Array, y: Array, w: Array, b: float) -> tuple[Array, float]:
        dw, db = descent.gradient(X, y, w, b)
        return dw + penalty * w, db + on_bias * penalty * b

    return descent.descend(X, y, rate, epochs, gradient, **slips)


def _loss(X: Array, y: Array, w: Array, b: float) -> float:
    return float(np.mean((X @ w + b - y) ** 2) / 2)


def _choose_penalty(
    X: Array,
    y: Array,
    X_held: Array,
    y_held: Array,
    penalties: list[float],
    rate: float,
    epochs: int,
    choose: Any = lambda penalties, losses: penalties[np.argmin(losses)],
    factor: float = 1,
    charged: float = 0,
) -> tuple[float, list[float]]:
    losses = []
    for penalty in penalties:
        w, b = _ridge(X, y, penalty, rate, epochs)
        losses.append(factor * _loss(X_held, y_held, w, b) + charged * penalty * w @ w / 2)
    return choose(penalties, losses), losses


def _choose_features(
    X: Array,
    y: Array,
    X_held: Array,
    y_held: Array,
    count: int,
    remembers: bool = True,
    sign: int = 1,
) -> list[int]:
    def held_out_loss(columns: list[int]) -> float:
        return sign * _loss(X_held[:, columns], y_held, *normal_equation(X[:, columns], y))

    chosen: list[int] = []
    for _ in range(count):
        beside = chosen if remembers else []
        losses = {j: held_out_loss([*beside, j]) for j in range(X.shape[1]) if j not in chosen}
        chosen.append(min(losses, key=losses.__getitem__))
    return chosen


def _split_mistakes(right: Any) -> list[Mistake]:
    return [
        Mistake(
            _ON_TRAINING_ROWS,
            lambda **case: right(**case | {"X_held": case["X"], "y_held": case["y"]}),
        ),
        Mistake(
            _ON_HELD_ROWS, lambda **case: right(**case | {"X": case["X_held"], "y": case["y_held"]})
        ),
    ]


def _split(seed: int) -> Case:
    """Make so few and such noisy rows that the training and the held-out rows disagree."""
    rng = np.random.RandomState(seed)  # Its stream is the same in every version of NumPy.
    X = rng.randint(-2, 3, (12, 4)).astype(float)
    y = (X @ [0.5, -1, 0, 1] + rng.normal(1, 1.5, 12)).round(1)
    return {"X": X[:7], "y": y[:7], "X_held": X[7:], "y_held": y[7:]}


POWERS = Task(
    "powers",
    ("X",),
    varied({"x": np.array([2.0, 3.0, -1.0, 0.5])}, "degree", 3, 1, 5),
    lambda x, degree: x[:, None] ** np.arange(1, degree + 1),
    [
        Mistake(
            "The powers start at 0 and stop one short. Use range(1, degree + 1).",
            lambda x, degree: x[:, None] ** np.arange(degree),
        ),
        Mistake(
            "The last power is missing, as a range leaves out its end. Use range(1, degree + 1).",
            lambda x, degree: x[:, None] ** np.arange(1, degree),
        ),
        Mistake(
            "There is a column for the power 0. The bias already does its job, so start at 1.",
            lambda x, degree: x[:, None] ** np.arange(degree + 1),
        ),
        Mistake(
            "x is multiplied by each number. A power is written with two stars, x ** k.",
            lambda x, degree: x[:, None] * np.arange(1, degree + 1),
        ),
        Mistake(
            "The columns run from the highest power down. Put x itself first.",
            lambda x, degree: x[:, None] ** np.arange(degree, 0, -1),
        ),
    ],
)

RIDGE = Task(
    "ridge",
    ("w", "b"),
    [
        *varied(descent.TWO_COLUMNS | {"penalty": 0.7, "rate": 0.1}, "epochs", 1, 2, 30),
        descent.THREE_COLUMNS | {"penalty": 3.0, "rate": 0.05, "epochs": 10},
    ],
    _ridge,
    [
        *descent.batch_mistakes(_ridge),
        Mistake(
            "The bias is penalised too. It only sets the level of the fit, so leave db as it is.",
            partial(_ridge, on_bias=1),
        ),
        Mistake(
            "The penalty has no effect. Add penalty * w to dw.",
            with_changed(_ridge, "penalty", lambda case: 0.0),
        ),
        Mistake(
            "The penalty has the wrong sign, so it makes the weights grow. Add it to dw.",
            with_changed(_ridge, "penalty", lambda case: -case["penalty"]),
        ),
        Mistake(
            "The penalty's gradient is doubled. The half in its loss cancels the 2 of the square.",
            with_changed(_ridge, "penalty", lambda case: 2 * case["penalty"]),
        ),
        Mistake(
            "The penalty is divided by the number of rows. Some books define it so, but here it "
            "is added after the mean is taken.",
            with_changed(_ridge, "penalty", lambda case: case["penalty"] / len(case["y"])),
        ),
        Mistake(
            "The penalty is not multiplied by the rate. It is part of the gradient, so put it "
            "inside the brackets.",
            with_changed(_ridge, "penalty", lambda case: case["penalty"] / case["rate"]),
        ),
    ],
    picture=pictures.weight_by_epoch,
)

_SPLITS = [_split(36), _split(55)]
CHOOSE_PENALTY = Task(
    "choose_penalty",
    ("best", "losses"),
    [split | {"penalties": [0.0, 0.3, 1.5, 8.0], "rate": 0.1, "epochs": 40} for split in _SPLITS],
    _choose_penalty,
    [
        *_split_mistakes(_choose_penalty),
        Mistake(
            "This is the position of the best penalty. Return the penalty at that position.",
            partial(_choose_penalty, choose=lambda penalties, losses: np.argmin(losses)),
        ),
        Mistake(
            "This is the lowest loss. Return the penalty that gave it.",
            partial(_choose_penalty, choose=lambda penalties, losses: min(losses)),
        ),
        Mistake(
            "This penalty has the highest loss. The best has the lowest.",
            partial(_choose_penalty, choose=lambda penalties, losses: penalties[np.argmax(losses)]),
        ),
        Mistake(
            "The held-out loss includes the penalty. That is only a means of training, so judge "
            "by the errors alone.",
            partial(_choose_penalty, charged=1),
        ),
    ],
    also_right=[partial(_choose_penalty, factor=2)],
)

CHOOSE_FEATURES = Task(
    "choose_features",
    ("chosen",),
    [case for split in _SPLITS for case in varied(split, "count", 1, 2, 3)],
    _choose_features,
    [
        *_split_mistakes(_choose_features),
        Mistake(
            "Each column is judged alone. Fit it beside those that are already chosen, since it "
            "may only repeat what they say.",
            partial(_choose_features, remembers=False),
        ),
        Mistake(
            "The column with the highest loss is taken. The best has the lowest.",
            partial(_choose_features, sign=-1),
        ),
        Mistake(
            "The columns are right, but they are sorted. Keep the order in which they were chosen.",
            lambda **case: sorted(_choose_features(**case)),
        ),
    ],
)
