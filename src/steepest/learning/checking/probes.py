"""Records what someone's code does on our problems, and works out what kind of model it is."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace

import numpy as np

from steepest.learning.checking import comparison
from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.problems import Array, Problem
from steepest.learning.checking.sandbox import Crash
from steepest.learning.checking.search import STILL

_EPOCHS = 4
_NAMES = {
    "adaline|widrow|adaptive": "adaline",
    "perceptron|^pla$": "perceptron",
    "logi(st|t)|log_?reg": "logistic",
    "ridge|regress|lin_?reg": "regression",
}
# The ways in which code may scale the columns itself.
_SCALINGS = (
    lambda X: (X - X.mean(0)) / X.std(0),
    lambda X: (X - X.mean(0)) / X.std(0, ddof=1),
    lambda X: (X - X.min(0)) / np.ptp(X, axis=0),
    lambda X: (X - X.mean(0)) / np.ptp(X, axis=0),
    lambda X: X / np.abs(X).max(0),
    lambda X: (X - X.mean()) / X.std(),
)


def is_shaped(course: Course) -> bool:
    width = course.problem.X.shape[1]
    return all(
        e.weights.size in (width, width + 1)
        and e.weights.size == course.seen[0].weights.size
        and (e.bias is None or e.bias.size == 1)
        for e in course.seen
    )


def course_of(call: Call, problem: Problem) -> Course:
    """Record what the code has learnt at the start and after each epoch.

    Much code fails with no epochs, so the start is one epoch at a rate too small to matter.
    """
    still = replace(problem, rate=STILL)
    start = call.run(still, int(call.has_rate))
    # A fixed rate may be the same number as the spread of a random start.
    if call.pace.rate and call.pace.lag == 0 and call.pace.loop not in ("epoch", "row"):
        with contextlib.suppress(Crash):
            start = call.run(problem, 0)
    # The bias's step may lack the rate.
    if start.bias is not None and np.abs(start.bias).max() > 1e-9:
        with contextlib.suppress(Crash):
            before = call.run(still, 0)
            start = start if before.bias is None else replace(start, bias=before.bias)
    return Course(problem, [start, *(call.run(problem, k + 1) for k in range(_EPOCHS))])


def _predictions(call: Call, problem: Problem) -> set[float] | None:
    X = 30 * np.random.default_rng(0).standard_normal((40, problem.X.shape[1]))
    learnt = call.run(problem, 2)
    try:
        predictions = call.predict(learnt, X) if is_shaped(Course(problem, [learnt])) else None
    except Crash:  # A crash here is reported once the training has been judged.
        return None
    return None if predictions is None else set(predictions.tolist())


def likely_kinds(call: Call, asked: str | None, problem: Problem) -> list[str]:
    """List the kinds of model that the code may be meant as.

    Only a name can say what was meant: Adaline with a threshold behaves as a perceptron.
    """
    if asked in comparison.OUTPUTS:
        return [asked]
    targets = call.code.targets
    if targets and not (targets <= {0, 1} or targets <= {-1, 1}):
        return ["regression"]
    named = [kind for pattern, kind in _NAMES.items() if re.search(pattern, call.name.lower())]
    if named and named[0] != "regression" and not asked:
        is_smooth = named[0] == "perceptron" and any(
            "sigm" in name.lower() for name in (*call.code.methods, *call.code.read_globals)
        )
        return ["perceptron", "logistic"] if is_smooth else named[:1]
    if any(hasattr(call.code.target, name) for name in ("predict_proba", "sigmoid", "_sigmoid")):
        return ["logistic"]
    predicted = _predictions(call, problem)
    if predicted is None or len(predicted) == 1:
        if asked or named:
            return (
                ["regression"]
                if asked or "lin" in call.name.lower()
                else ["regression", "logistic"]
            )
        descends = re.search("gradient|descen", call.name.lower())
        kinds = ["regression", "adaline", "logistic"]
        if re.search(
            "sigm|logi", " ".join(call.code.read_globals).lower()
        ) or "exp" in call.code.instructions("LOAD_ATTR", "LOAD_METHOD"):
            kinds = ["logistic", "regression", "adaline"]
        if targets:
            kinds = ["logistic"] if kinds[0] == "logistic" else ["adaline"]
        return kinds if descends else [*kinds, "perceptron"]
    if len(predicted) > 3:
        return ["regression"] if asked or named else ["regression", "logistic"]
    return ["adaline", "logistic", "perceptron"]


def labellings(call: Call, kinds: list[str], problems: list[Problem]) -> list[list[Problem]]:
    """Return the problems with the labels that the code predicts.

    If it has no predict, return them with each kind of label in turn.
    """
    if kinds == ["regression"]:
        return [[replace(p, y=p.y + np.linspace(0.5, 2.5, len(p.y)).round(1)) for p in problems]]
    signed = [replace(p, y=np.where(p.y > 0, 1, -1)) for p in problems]
    predicted = call.code.targets or _predictions(call, problems[0])
    if predicted and -1 in predicted:
        return [signed] if call.form.is_signed else [signed, problems]
    return (
        [problems]
        if predicted and 0 in predicted and "logistic" not in kinds and not call.code.targets
        else [problems, signed]
    )


def moves(course: Course) -> bool:
    return not np.allclose(course.seen[0].weights, course.seen[-1].weights, rtol=0, atol=1e-12)


def scalings(call: Call, problems: list[Problem]) -> list[list[Problem]]:
    """Return the problems as each usual scaling leaves them, if the code scales the columns."""
    problem = problems[0]
    plain, larger = (
        call.run(replace(problem, X=problem.X * size), 2).weights.ravel() for size in (1, 3)
    )
    if plain.shape != larger.shape or not moves(course_of(call, problem)):
        return []
    is_kept = np.isclose(plain, larger, rtol=1e-5, atol=0)
    # The code may give its weights back in the columns' own units.
    is_undone = np.isclose(plain, 3 * larger, rtol=1e-5, atol=0)
    return (
        [[replace(p, X=scaling(p.X)) for p in problems] for scaling in _SCALINGS]
        if (is_kept | is_undone).all()
        else []
    )


def uses_every_column(call: Call, problem: Problem) -> bool:
    """Say whether the last column changes the weights that the code learns for the others."""
    other: Array = problem.X.copy()
    other[:, -1] = other[::-1, -1]
    first, second = (
        call.run(variant, 3).weights for variant in (problem, replace(problem, X=other))
    )
    others = slice(-1 if first.size == problem.X.shape[1] else None)
    return first.shape == second.shape and not np.allclose(
        first.ravel()[others], second.ravel()[others]
    )
