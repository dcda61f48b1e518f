"""Checks code by its answer alone, where it has no steps that can be followed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.findings import Finding, Review
from steepest.learning.checking.outputs import prediction_fault
from steepest.learning.checking.probes import is_shaped
from steepest.learning.checking.problems import Array
from steepest.learning.checking.rules import CAUSES, PENALISED_BIAS, Rule
from steepest.learning.checking.scope import left_out
from steepest.text import number


def review_closed_form(call: Call) -> Review | None:
    """Review the code by its answer. Return None if it is nothing like least squares or ridge."""
    small = call.form.problems[0]
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, 1, (200, small.X.shape[1]))
    large = replace(small, X=X, y=X.sum(axis=1) + rng.normal(2, 1, len(X)))
    courses = [
        Course(problem, [call.run(problem, 1)])
        for problem in (replace(small, y=small.y + small.X[:, 0] ** 2), large)
    ]
    if not all(map(is_shaped, courses)):
        return None
    for on_bias, bias, cost in itertools.product((False, True), courses[0].biases(), _COSTS):
        answers = [
            list(_answers(course, bias, cost, "penalty" in call.roles, on_bias))
            for course in courses
        ]
        if not all(
            np.allclose(seen, written, rtol=1e-5, atol=1e-8) for seen, written, _ in answers
        ):
            continue
        said = [
            "a closed form",
            "no bias" if bias == "none" else "with a bias",
            *call.form.described,
        ]
        said += [f"λ·‖w‖² is added to {cost}"] * ("penalty" in call.roles)
        seen, _, right = answers[0]
        fault = prediction_fault(
            call, "regression", Rule("linear", None, 1, "batch", bias), courses[0]
        )
        is_one_of_the_weights = bias in ("first", "last")
        if on_bias and not is_one_of_the_weights:
            message = (
                f"The bias is {number(seen[-1], 6)} but should be {number(right[-1], 6)}. "
                f"{CAUSES['penalised bias']}"
            )
            fault = Finding("penalised bias", message, None, "the bias", seen[-1], right[-1])
        if fault:
            return Review(call.name, "regression", said, [fault])
        checked = ["its answer, on a small problem and a larger one"]
        checked += ["predict, over a wide range of scores"] * bool(
            call.predictor(courses[0].seen[-1])
        )
        return Review(
            call.name,
            "regression",
            said,
            remarks=[PENALISED_BIAS] * on_bias,
            checked=tuple(checked),
            not_checked=tuple(left_out(call)),
        )
    return None


# Each cost has a factor for the penalty, and says whether the number of rows multiplies it too.
_COSTS = {
    "the summed squared error": (1, False),
    "the mean squared error": (1, True),
    "half the summed": (2, False),
    "half the mean": (2, True),
}


def _answers(
    course: Course, bias: str, cost: str, is_penalised: bool, on_bias: bool
) -> Iterator[Array]:
    """Yield the code's weights, then those that these choices give, then the right ones."""
    X, y, (factor, is_mean) = course.problem.X, course.problem.y, _COSTS[cost]
    rows = X if bias == "none" else np.column_stack([X, np.ones(len(X))])
    strength = course.problem.penalty * factor * len(y) ** is_mean * is_penalised
    yield course.weights(bias)[-1][: rows.shape[1]]
    for wrongly in (on_bias, False):
        penalised = (np.arange(rows.shape[1]) < X.shape[1]) | wrongly
        yield np.linalg.solve(rows.T @ rows + strength * np.diag(penalised), rows.T @ y)
