"""Finds problems that suit someone's code, and records what it does on them."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace

import numpy as np

from steepest.errors import InputError
from steepest.teaching import comparison
from steepest.teaching.candidate import Candidate, Problem
from steepest.teaching.comparison import Course
from steepest.teaching.sandbox import Crash

# Columns are off centre, so that weights and bias interact. Counts of rows, columns and batches
# differ, so that no wrong divisor can pass for a right one. Neither has a line between its classes.
_PROBLEMS = [
    Problem(
        np.array(
            [[1.0, 2.0, -0.5], [0.5, -1.0, 1.5], [2.0, 0.5, 1.0], [-1.0, 1.5, 0.7], [1.2, 0.4, 0.7]]
        ),
        np.array([1, 1, 1, 0, 0]),
        0.07,
    ),
    Problem(
        np.array([[0.4, 0.3], [1.9, -0.2], [1.6, 1.4], [0.1, 1.7]]),
        np.array([1, 0, 1, 0]),
        0.11,
        penalty=0.4,
    ),
]
_EPOCHS = 4
_NAMES = {
    "adaline|widrow|adaptive": "adaline",
    "perceptron": "perceptron",
    "logi(st|t)|logreg": "logistic",
    "ridge|regress|linreg": "regression",
}


def problems_for(candidate: Candidate) -> list[Problem]:
    """Code for a straight line, or for two inputs, gets problems of that width."""
    first = None
    for width, flat, signed in [
        (3, False, False),
        (3, False, True),
        (1, True, False),
        (1, False, False),
        (2, False, False),
    ]:
        problems = [
            replace(p, X=p.X[:, :width], y=2 * p.y - 1 if signed else p.y) for p in _PROBLEMS
        ]
        candidate.is_flat = flat
        try:
            learnt = candidate.run(problems[0], 1)
            if first is None or is_shaped(Course(problems[0], [learnt])):
                return problems
        except (Crash, InputError) as error:
            if getattr(error, "cause", "") == "never ends":
                raise
            first = first or error
    assert first
    raise first


def is_shaped(course: Course) -> bool:
    width = course.problem.X.shape[1]
    return all(
        e.weights.size in (width, width + 1)
        and e.weights.size == course.seen[0].weights.size
        and (e.bias is None or e.bias.size == 1)
        for e in course.seen
    )


def course_of(candidate: Candidate, problem: Problem) -> Course:
    """Much code fails with no epochs, so the start is one epoch at a rate too small to matter."""
    still = replace(problem, rate=1e-30)
    start = candidate.run(still, int("rate" in candidate.roles))
    if start.bias is not None and np.abs(start.bias).max() > 1e-9:  # its step may lack the rate
        with contextlib.suppress(Crash, InputError):
            before = candidate.run(still, 0)
            start = start if before.bias is None else replace(start, bias=before.bias)
    return Course(problem, [start, *(candidate.run(problem, k + 1) for k in range(_EPOCHS))])


def _predictions(candidate: Candidate, problem: Problem) -> set[float] | None:
    X = 30 * np.random.default_rng(0).standard_normal((40, problem.X.shape[1]))
    learnt = candidate.run(problem, 2)
    found = candidate.predict(learnt, X) if is_shaped(Course(problem, [learnt])) else None
    return None if found is None else set(found.tolist())


def likely_kinds(candidate: Candidate, asked: str | None, problem: Problem) -> list[str]:
    """Only a name can say what was meant: Adaline with a threshold behaves as a perceptron."""
    if asked in comparison.OUTPUTS:
        return [asked]
    named = [kind for pattern, kind in _NAMES.items() if re.search(pattern, candidate.name.lower())]
    if named and named[0] != "regression" and not asked:
        return named[:1]
    if any(hasattr(candidate.code, name) for name in ("predict_proba", "sigmoid", "_sigmoid")):
        return ["logistic"]
    predicted = _predictions(candidate, problem)
    if predicted is None or len(predicted) == 1:
        if asked or named:
            return ["regression"]
        descends = re.search("gradient|descen", candidate.name.lower())
        kinds = ["regression", "adaline", "logistic"]
        return kinds if descends else [*kinds, "perceptron"]
    if len(predicted) > 3:
        return ["regression"] if asked or named else ["regression", "logistic"]
    return ["adaline", "logistic", "perceptron"]


def labellings(
    candidate: Candidate, kinds: list[str], problems: list[Problem]
) -> list[list[Problem]]:
    """With the labels that it predicts, or each kind in turn if it has no predict."""
    if kinds == ["regression"]:
        return [[replace(p, y=p.y + np.linspace(0.5, 2.5, len(p.y)).round(1)) for p in problems]]
    signed = [replace(p, y=np.where(p.y > 0, 1, -1)) for p in problems]
    predicted = _predictions(candidate, problems[0])
    if predicted and -1 in predicted:
        return [signed]
    return [problems] if predicted and 0 in predicted else [problems, signed]


def moves(course: Course) -> bool:
    return not np.allclose(course.seen[0].weights, course.seen[-1].weights, rtol=0, atol=1e-12)
