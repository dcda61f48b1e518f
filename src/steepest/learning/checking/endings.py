"""Where the code ends up on a larger problem, for when its steps match no rule that is known."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import dataclass, replace

import numpy as np

from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.probes import is_shaped
from steepest.learning.checking.problems import Array, Problem, sigmoid
from steepest.learning.checking.sandbox import Crash

_ROWS, _RATES = 40, (0.3, 0.1, 0.01, 0.002)


@dataclass(frozen=True)
class Ending:
    # This is the share of the possible fall in the loss that the code fails to make, at best.
    left: float
    # It stops short if it comes to rest where the gradient is not zero, and no penalty pulls.
    stops_short: bool


def ending_of(
    call: Call, kinds: list[str], biases: list[str], enough: float, epochs: int
) -> Ending | None:
    """Return where the code ends up, or None if it cannot be run for long.

    `biases` are the places where its bias may be. The search ends once less than `enough` is left.
    """
    by_kind: dict[str, list[Ending]] = {}
    for kind, is_signed in itertools.product(kinds, (False, True)):
        if kind != "regression" or not is_signed:
            problem = _problem(kind, call.form.widths[0], is_signed)
            for rate in _RATES if call.has_rate else _RATES[:1]:
                with contextlib.suppress(Crash):
                    by_kind.setdefault(kind, []).extend(
                        _endings(call, kind, replace(problem, rate=rate), biases, epochs)
                    )
                if near := [end for end in by_kind.get(kind, ()) if end.left < enough]:
                    return Ending(near[0].left, stops_short=False)
    least = {
        kind: min(ending.left for ending in endings) for kind, endings in by_kind.items() if endings
    }
    stops = [
        any(ending.stops_short and ending.left < 1.01 * least[kind] for ending in by_kind[kind])
        for kind in least
        if kind != "perceptron"
    ]
    if not least:
        return None
    left = min(least.values())
    return Ending(left, left > 1e-5 and bool(stops) and all(stops))


def _problem(kind: str, width: int, is_signed: bool) -> Problem:
    """Make a problem whose columns and target have unit spread, so scaling changes nothing."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((_ROWS, width))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    z = X @ [0.9, -0.7, 0.6, 0.5][:width] - 0.5
    if kind == "regression":
        y = z + 0.5 * rng.exponential(size=_ROWS)
        return Problem(X, y / y.std(), 0.0, 8, 1e-9)
    labels = z > 0.5 if kind == "perceptron" else z + rng.logistic(0, 0.5, _ROWS) > 0
    return Problem(X, np.where(labels, 1, -is_signed), 0.0, 8, 1e-9)


def _endings(
    call: Call, kind: str, problem: Problem, biases: list[str], epochs: int
) -> list[Ending]:
    course = Course(problem, [call.run(problem, k * epochs) for k in (1, 2)])
    endings = []
    for bias in sorted({*biases} & {*course.biases()}) if is_shaped(course) else ():
        rows = np.column_stack([problem.X, np.full(_ROWS, bias != "none")])
        earlier, last = course.weights(bias)
        y = np.maximum(problem.y, 0) if kind in ("logistic", "perceptron") else problem.y
        null, reached = (
            _loss(kind, rows @ w, y) if np.isfinite(w).all() else np.inf for w in (0 * last, last)
        )
        best = 0.0 if kind == "perceptron" else _loss(kind, rows @ _best(kind, rows, y), y)
        gradient = rows.T @ ((sigmoid(rows @ last) if kind == "logistic" else rows @ last) - y)
        is_at_rest = kind != "perceptron" and np.allclose(earlier, last, rtol=0, atol=1e-4)
        pull = -gradient[:-1] / np.linalg.norm(gradient[:-1])
        is_shrunk = any(
            pull @ direction > 0.95 * np.linalg.norm(direction)
            for direction in (last[:-1], np.sign(last[:-1]))
        )
        endings.append(
            Ending(
                float(np.nan_to_num((reached - best) / (null - best), nan=np.inf)),
                is_at_rest and not is_shrunk,
            )
        )
    return endings


def _loss(kind: str, z: Array, y: Array) -> float:
    if kind == "perceptron":
        # The factor of 6 makes a tenth of the rows wrong count as far off.
        return min(1.0, 6 * float(np.mean((2 * y - 1) * z <= 0)))
    return float(np.mean(np.logaddexp(0, z) - y * z if kind == "logistic" else (z - y) ** 2))


def _best(kind: str, rows: Array, y: Array) -> Array:
    if kind != "logistic":
        return np.asarray(np.linalg.lstsq(rows, y)[0])
    w = np.zeros(rows.shape[1])
    for _ in range(12):  # This is Newton's method.
        h = sigmoid(rows @ w)
        w -= np.linalg.lstsq(rows.T @ (rows * (h * (1 - h))[:, None]), rows.T @ (h - y))[0]
    return w
