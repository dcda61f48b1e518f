"""Checks what a model gives besides its weights: predictions, and the losses that it records."""

from __future__ import annotations

import contextlib
import dis
import itertools
from dataclasses import replace

import numpy as np

from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.findings import Finding
from steepest.learning.checking.problems import Array, Problem, sigmoid
from steepest.learning.checking.rules import CAUSES, ONE_CLASS_ONLY, SQUARED_SUM, Rule
from steepest.learning.checking.sandbox import Crash
from steepest.text import number

_SCORES = np.arange(-299.5, 300) / 100


def prediction_fault(call: Call, kind: str, rule: Rule, course: Course) -> Finding | None:
    """Look for a fault by predicting rows whose scores sweep through every likely threshold."""
    learnt = course.seen[-1]
    *w, bias = course.weights(rule.bias)[-1]
    if not 0 < np.dot(w, w) < np.inf:
        return None
    X = np.outer(_SCORES - bias, w) / np.dot(w, w)
    chances = call.predict(learnt, X, "predict_proba") if kind == "logistic" else None
    if chances is not None and not np.allclose(chances, sigmoid(_SCORES), atol=1e-5):
        cause = (
            "missing sigmoid" if np.allclose(chances, _SCORES, atol=1e-5) else "wrong prediction"
        )
        return _fault(
            cause,
            "predict_proba",
            chances,
            sigmoid(_SCORES),
            "It should be the sigmoid of the score w·x + b.",
        )
    predicted = call.predict(learnt, X)
    if predicted is None:
        return _lost_prediction(call, course)
    if kind == "regression":
        if np.allclose(predicted, _SCORES, atol=1e-5):
            return None
        forgot = np.allclose(predicted, _SCORES - bias, atol=1e-5)
        return _fault(
            "wrong prediction",
            "predict",
            predicted,
            _SCORES,
            "It leaves out the bias." if forgot else "It should be w·x + b.",
        )
    if kind == "logistic" and np.allclose(predicted, sigmoid(_SCORES), atol=1e-5):
        return None
    threshold = 0.5 if kind == "adaline" and not rule.signed else 0.0
    expected = np.where(threshold <= _SCORES, 1, course.problem.y.min())
    # The other labels do as well, unless they would change what Adaline aims at.
    others = np.where(expected > 0, 1, -1 if rule.signed or kind != "adaline" else 0)
    if any(
        np.array_equal(predicted, labels)
        for labels in (expected, others, *[np.maximum(expected, 0)] * (kind != "adaline"))
    ):
        return None
    where = f"the score w·x + b reaches {threshold:g}"
    where += {
        "adaline": ", midway between the two targets",
        "logistic": ", where the sigmoid is 0.5",
    }.get(kind, "")
    if len(np.unique(predicted)) > 2:
        return _fault(
            "wrong prediction",
            "predict",
            predicted,
            expected,
            f"It should give a label: the second class once {where}.",
        )
    switches = np.flatnonzero(np.diff(predicted))
    theirs = "never switches class"
    if len(switches):
        theirs = f"switches at {_SCORES[switches[0]] + 0.005:.2f}"
        if predicted[0] > predicted[-1]:
            theirs += ", the wrong way round"
    words = (
        f"The threshold in predict is wrong: it {theirs}, but the second class begins where "
        f"{where}."
    )
    if len(switches) and abs(_SCORES[switches[0]] - threshold - bias) < 0.011:
        words += " It may leave out the bias."
    return _fault("wrong threshold", "predict", predicted, expected, words)


def _lost_prediction(call: Call, course: Course) -> Finding | None:
    """Report a predict that returns nothing, and neither prints nor stores anything."""
    code = getattr(call.predictor(course.seen[-1]), "__code__", None)
    if not code or call.predict_at_once(course.seen[-1], course.problem.X) is not None:
        return None
    steps = list(dis.get_instructions(code))
    if any(step.opname == "STORE_ATTR" or step.argval in ("print", "append") for step in steps):
        return None
    if not any(step.opname == "BINARY_OP" or step.opname.startswith("CALL") for step in steps):
        return None  # It has not been written yet.
    message = "The training is right, but predict gives None. Put `return` before its result."
    return Finding("wrong prediction", message, None, "predict")


def one_row_remarks(call: Call, course: Course) -> list[str]:
    """Remark on a predict that returns one number for many rows.

    Such a predict is right for one row, so it does not fail, but it misleads on many.
    """
    learnt, X = course.seen[-1], course.problem.X
    with contextlib.suppress(Crash):
        if call.predictor(learnt) and isinstance(call.predict_at_once(learnt, X), float):
            return [
                f"Given {len(X)} rows, predict returns one number. It is right only for one row at "
                "a time. To predict many, use X @ w, which sums within each row."
            ]
    return []


def _fault(cause: str, method: str, predicted: Array, expected: Array, words: str) -> Finding:
    wrong = np.flatnonzero(~np.isclose(predicted, expected, atol=1e-5))
    k = wrong[len(wrong) // 2]
    message = (
        f"The training is right, but for a row with score {_SCORES[k]:.3f}, {method} gives "
        f"{number(predicted[k], 6)} and should give {number(expected[k], 6)}. "
    )
    words = CAUSES[cause] if cause == "missing sigmoid" else words
    return Finding(cause, message + words, None, method, float(predicted[k]), float(expected[k]))


def _recorded_as(forms: dict[str, Array], course: Course) -> tuple[str, str, str] | None:
    """Return which form of loss the code records, whether "mean" or "summed", and when.

    A form has a loss for each row.
    """
    if (recorded := course.seen[-1].losses) is None:
        return None
    times = {"before": slice(-1), "after": slice(1, None), "before and after": slice(None)}
    for (name, values), (when, epochs) in itertools.product(forms.items(), times.items()):
        for total, series in {"mean": values.mean(axis=1), "summed": values.sum(axis=1)}.items():
            part = series[epochs]
            if part.shape == recorded.shape and np.allclose(part, recorded, rtol=1e-5):
                return name, total, when
    return None


def _outputs(kind: str, rule: Rule, course: Course) -> tuple[Array, Array, Array]:
    """Return the scores and the errors, each with a row for each epoch, and then the targets."""
    problem = course.problem
    scores = np.array(course.weights(rule.bias)) @ np.vstack([problem.X.T, np.ones(len(problem.X))])
    y = np.where(problem.y == -1, 0, problem.y)
    outputs = sigmoid(scores) if kind == "logistic" else scores
    return scores, outputs - (2 * y - 1 if rule.signed else y), y


def loss_convention(kind: str, rule: Rule, course: Course) -> list[str]:
    """Describe the loss that the code records, if it is recognised.

    A record that is not recognised is no fault: there are too many fair things to record.
    """
    scores, errors, y = _outputs(kind, rule, course)
    log_loss = np.logaddexp(0, scores) - y * scores
    forms = {"squared error": errors**2, "half squared error": errors**2 / 2, "log loss": log_loss}
    record = kind != "perceptron" and _recorded_as(forms | {"log-likelihood": -log_loss}, course)
    return [f"the {record[1]} {record[0]} is recorded {record[2]} the step"] if record else []


def loss_fault(kind: str, rule: Rule, course: Course) -> Finding | None:
    """Report a recorded loss that a known mistake reproduces."""
    scores, errors, y = _outputs(kind, rule, course)
    summed = errors * errors.sum(axis=1, keepdims=True)
    wrong = [(SQUARED_SUM, summed), (SQUARED_SUM, summed / 2)]
    if kind == "logistic":
        wrong.append((ONE_CLASS_ONLY, y * (np.logaddexp(0, scores) - y * scores)))
    for words, values in wrong:
        if values.any() and _recorded_as({words: values}, course):
            message = f"The steps are right, but the loss that it records is not. {words}"
            return Finding("wrong loss", message, None, "the loss")
    return None


def scaling_fault(call: Call, problem: Problem) -> Finding | None:
    """Check that code which standardises as it fits predicts the same in any units."""
    X = np.random.default_rng(0).standard_normal((200, problem.X.shape[1]))
    expected, given = (
        call.predict(call.run(replace(problem, X=a * problem.X + b), 4), a * X + b)
        for a, b in ((1, 0), (3, 5))
    )
    if expected is None or given is None or np.allclose(given, expected, atol=1e-4):
        return None
    k = np.argmax(np.abs(given - expected))
    message = (
        f"The training is right, but with the columns in other units, predict gives "
        f"{number(given[k], 6)} for a row that should get {number(expected[k], 6)}. Keep the means "
        "and spreads that fit standardised by, and apply those same ones in predict."
    )
    return Finding("unscaled prediction", message, None, "predict", given[k], expected[k])
