"""A straight line, from its score to a descent that stops by itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.learning.exercises import pictures
from steepest.learning.exercises.task import Array, Mistake, Solution, Task, varied, with_changed
from steepest.learning.exercises.topics import descent

_ROWS = {"x": np.array([1.0, 2.0, 3.0, 6.0]), "y": np.array([2.0, 4.0, 5.0, 4.0])}
_OTHER_ROWS = {"x": np.array([-1.0, 0.5, 2.0]), "y": np.array([3.0, -1.0, -2.5])}
_LINES = [_ROWS | {"w": 2.0, "b": -1.0}, _OTHER_ROWS | {"w": -0.5, "b": 1.5}]


def _loss(x: Array, y: Array, w: float, b: float) -> float:
    return float(np.mean((w * x + b - y) ** 2) / 2)


def _gradient(x: Array, y: Array, w: float, b: float) -> Array:
    errors = w * x + b - y
    return np.array([np.mean(errors * x), np.mean(errors)])


def _update(x: Array, y: Array, w: float, b: float, rate: float) -> Array:
    return np.array([w, b]) - rate * _gradient(x, y, w, b)


def _update_in_turn(x: Array, y: Array, w: float, b: float, rate: float) -> tuple[float, float]:
    w = _update(x, y, w, b, rate)[0]
    return w, _update(x, y, w, b, rate)[1]


def _descend(
    x: Array,
    y: Array,
    rate: float,
    epochs: int,
    kept: slice = slice(None, -1),
    update: Solution = _update,
) -> tuple[float, float, list[float]]:
    """`kept` chooses among the losses at the start and after each update."""
    w = b = 0.0
    losses = [_loss(x, y, w, b)]
    for _ in range(epochs):
        w, b = update(x, y, w, b, rate)
        losses.append(_loss(x, y, w, b))
    return w, b, losses[kept]


def _largest(gradient: Array) -> float:
    return float(np.abs(gradient).max())


def _converge(
    x: Array,
    y: Array,
    rate: float,
    tolerance: float,
    most_epochs: int,
    size: Callable[[Array], float] = _largest,
    steps_first: bool = False,
) -> tuple[float, float, int]:
    """With `steps_first`, the gradient that ends the loop is still used for one last update."""
    w = b = 0.0
    for epoch in range(most_epochs):
        is_flat = size(_gradient(x, y, w, b)) < tolerance
        if is_flat and not steps_first:
            return w, b, epoch
        w, b = _update(x, y, w, b, rate)
        if is_flat:
            return w, b, epoch + 1
    return w, b, most_epochs


def _miscounted(extra: int) -> Solution:
    """Return a solution whose count is wrong only when it stops before the limit."""

    def solution(most_epochs: int, **case: Array) -> tuple[float, float, int]:
        converge: Solution = _converge
        w, b, epochs = converge(most_epochs=most_epochs, **case)
        return w, b, epochs + extra * (epochs < most_epochs)

    return solution


def _times(solution: Solution, factor: float) -> Solution:
    return lambda **case: factor * solution(**case)


def _summed(solution: Solution) -> Solution:
    return lambda **case: len(case["y"]) * solution(**case)


SCORE = Task(
    "score",
    ("z",),
    [{name: line[name] for name in ("x", "w", "b")} for line in _LINES],
    lambda x, w, b: w * x + b,
    [
        Mistake("The bias b is left out. Add it to every score.", lambda x, w, b: w * x),
        Mistake(
            "The weight and the bias have changed places. It is w that multiplies x.",
            lambda x, w, b: b * x + w,
        ),
        Mistake(
            "The bias is multiplied by w too. Multiply first, and then add b.",
            lambda x, w, b: w * (x + b),
        ),
        Mistake("The bias is subtracted. Add it.", lambda x, w, b: w * x - b),
        Mistake(
            "Only the first row is scored. Is the return indented inside a loop?",
            lambda x, w, b: w * x[0] + b,
        ),
    ],
    picture=pictures.scores,
)

LOSS = Task(
    "loss",
    ("loss",),
    _LINES,
    _loss,
    [
        Mistake(
            "The half is missing. Many books leave it out, but the next exercises rely on it, so "
            "divide by 2.",
            _times(_loss, 2),
        ),
        Mistake(descent.SUMMED, _summed(_loss)),
        Mistake(
            "The squares are added up. Take their mean, and then half of it.",
            _summed(_times(_loss, 2)),
        ),
        Mistake(
            "The errors are not squared, so those of opposite sign cancel. A square is ** 2.",
            lambda x, y, w, b: np.mean(w * x + b - y) / 2,
        ),
        Mistake(
            "The mean is taken before the square, so errors cancel. Square each error first.",
            lambda x, y, w, b: np.mean(w * x + b - y) ** 2 / 2,
        ),
        Mistake(
            "These are the sizes of the errors. This loss takes their squares.",
            lambda x, y, w, b: np.mean(np.abs(w * x + b - y)) / 2,
        ),
        Mistake(
            "Dividing by 2 * n needs brackets. Without them, / 2 * n multiplies by n.",
            _summed(_summed(_loss)),
        ),
    ],
    picture=pictures.loss_along_weight,
)

MEASURED_GRADIENT = Task(
    "measured_gradient",
    ("dw", "db"),
    [line | {"nudge": 1e-5} for line in _LINES],
    lambda nudge, **line: _gradient(**line),
    [
        Mistake(
            "The two losses are 2 * nudge apart, so divide by (2 * nudge), with the brackets.",
            lambda nudge, **line: 2 * _gradient(**line),
        ),
        Mistake(
            "If you nudge only one way, the two losses are one nudge apart. Divide by nudge.",
            lambda nudge, **line: _gradient(**line) / 2,
        ),
        Mistake(
            "The subtraction is reversed. Take the loss above, minus the loss below.",
            lambda nudge, **line: -_gradient(**line),
        ),
        Mistake(
            "This is only the change in the loss. Divide it by the change in the weight.",
            lambda nudge, **line: 2 * nudge * _gradient(**line),
        ),
        Mistake(
            "Dividing by 2 * nudge needs brackets. Without them, / 2 * nudge multiplies by it.",
            lambda nudge, **line: nudge**2 * _gradient(**line),
        ),
        Mistake(
            "Both w and b are nudged at once. Nudge one, and hold the other still.",
            lambda nudge, **line: np.full(2, _gradient(**line).sum()),
        ),
    ],
    picture=pictures.tangent,
    tolerance=1e-3,  # This admits a difference that is taken on one side only.
)

GRADIENT = Task(
    "gradient",
    ("dw", "db"),
    _LINES,
    _gradient,
    [
        Mistake(
            "The sign is reversed. The gradient points uphill, so its error is z - y. If you "
            "prefer y - z, put a minus in front.",
            _times(_gradient, -1),
        ),
        Mistake(descent.FACTOR_TWO, _times(_gradient, 2)),
        Mistake(descent.SUMMED, _summed(_gradient)),
        Mistake(
            "The errors are not multiplied by x. A change in w moves each score by that row's x.",
            lambda **line: _gradient(**line)[[1, 1]],
        ),
        Mistake(
            "In db the errors are multiplied by x. A change in b moves every score alike.",
            lambda **line: _gradient(**line)[[0, 0]],
        ),
        Mistake(
            "The means are taken too soon. Multiply each error by its own x, and then average.",
            lambda **line: _gradient(**line)[1] * np.array([line["x"].mean(), 1]),
        ),
    ],
    picture=pictures.tangent,
)

UPDATE = Task(
    "update",
    ("w", "b"),
    [_LINES[0] | {"rate": 0.05}, _LINES[1] | {"rate": 0.3}],
    _update,
    [
        *descent.step_mistakes(_update),
        Mistake(descent.RECOMPUTED, _update_in_turn),
        Mistake(descent.BIAS_FROZEN, lambda **case: (_update(**case)[0], case["b"])),
        Mistake(
            "The weights are replaced by the step. Subtract the step from the old weights.",
            lambda rate, **line: -rate * _gradient(**line),
        ),
        Mistake(
            "The old weights are returned. Give w and b their new values before the return.",
            lambda w, b, **case: (w, b),
        ),
    ],
    picture=pictures.lines_after_update,
)

# The loss may be recorded before each update, after each, or at the start and after each.
_RECORDINGS = [partial(_descend, kept=kept) for kept in (slice(-1), slice(1, None), slice(None))]
DESCEND = Task(
    "descend",
    ("w", "b", "losses"),
    [*varied(_ROWS | {"rate": 0.05}, "epochs", 1, 2, 30), _OTHER_ROWS | {"rate": 0.3, "epochs": 5}],
    _RECORDINGS[0],
    [
        *(mistake for right in _RECORDINGS for mistake in descent.loop_mistakes(right)),
        Mistake(
            "The weights never move. update returns new ones, so write w, b = update(...).",
            with_changed(_descend, "rate", lambda case: 0.0),
        ),
        Mistake(
            "Only one loss is recorded. Make the list before the loop, and append inside it.",
            partial(_descend, kept=slice(-1, None)),
        ),
        Mistake("No loss is recorded. Append one in each epoch.", partial(_descend, kept=slice(0))),
        Mistake(descent.RECOMPUTED, partial(_descend, update=_update_in_turn)),
    ],
    also_right=_RECORDINGS[1:],
    picture=pictures.weight_by_epoch,
)

_SIZES: list[Callable[[Array], float]] = [
    _largest,
    lambda gradient: float(np.hypot(*gradient)),
    lambda gradient: float(np.abs(gradient).sum()),
]
CONVERGE = Task(
    "converge",
    ("w", "b", "epochs"),
    [
        _OTHER_ROWS | {"rate": 0.3, "tolerance": 0.1, "most_epochs": 1000},
        _ROWS | {"rate": 0.1, "tolerance": 0.001, "most_epochs": 1000},
        _ROWS | {"rate": 0.1, "tolerance": 0.001, "most_epochs": 7},
        # With so small an x, it is the weight and not the bias that is the last to settle.
        _OTHER_ROWS
        | {"x": np.array([-0.5, 0.1, 0.6]), "rate": 0.5, "tolerance": 0.01, "most_epochs": 1000},
    ],
    _converge,
    [
        *descent.step_mistakes(_converge),
        Mistake(
            "The sign of the gradient is tested, and not its size. A large negative slope is "
            "below the tolerance too, so take abs() of each part.",
            partial(_converge, size=np.max),
        ),
        Mistake(
            "It stops when either part of the gradient is small. Both must be, so use `and`.",
            partial(_converge, size=lambda gradient: np.abs(gradient).min()),
        ),
        Mistake(
            "Only dw is tested. The bias may still be moving, so test db too.",
            partial(_converge, size=lambda gradient: abs(gradient[0])),
        ),
        Mistake(
            "The step is tested, and not the gradient. A tiny rate would then stop it at once.",
            with_changed(_converge, "tolerance", lambda case: case["tolerance"] / case["rate"]),
        ),
        Mistake(
            "It never stops early. Leave the loop once both parts of the gradient are small.",
            with_changed(_converge, "tolerance", lambda case: 0.0),
        ),
        Mistake(
            "It runs past most_epochs. With a bad rate, only that limit would end the loop.",
            with_changed(_converge, "most_epochs", lambda case: 1000),
        ),
        Mistake(
            "The count is one too high. Count only the updates that were made.", _miscounted(1)
        ),
        Mistake("The count is one too low. Count every update that was made.", _miscounted(-1)),
    ],
    also_right=[
        partial(_converge, size=size, steps_first=steps_first)
        for size in _SIZES
        for steps_first in (False, True)
    ],
)
