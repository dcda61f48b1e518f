"""Checks one piece of a model by itself: a sigmoid, a cost, a gradient or a prediction."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from steepest.learning.checking.code import REQUIRED, Code
from steepest.learning.checking.findings import Finding, Review
from steepest.learning.checking.problems import Array, Form, forms, sigmoid
from steepest.learning.checking.results import as_numbers, numbers_in
from steepest.learning.checking.roles import guesses, plain
from steepest.learning.checking.rules import CAUSES, ONE_CLASS_ONLY, SQUARED_SUM
from steepest.learning.checking.sandbox import Crash, Sandbox
from steepest.text import number

_NAMES = {
    "a sigmoid's derivative": r".*(sigm.*(deriv|grad|prime)|(deriv|grad|^d).*sigm).*",
    "a sigmoid": r".*sigm.*|logistic(func.*)?|expit",
    "a gradient": r"(?!.*(desc|asc|step|check|numer)).*(grad|deriv|slopes).*",
    "a cost": r"(?!.*plot).*(cost|loss|mse|squarederror|entropy|likelihood).*|j|(compute)?error",
    "a prediction": r"predict.*|hypothesis|h|forward|netinput",
}
_OTHER_LOSSES = "hinge|huber|softmax|categ|multi|reg|l1|l2|lasso|ridge|svm|numer"
_OUTPUT = r"y?(pred(iction|icted)?s?|hat)(y|values?)?|h|a|p|probs?|probabilities|outputs?|scores?"
_Z = np.array([-3.0, -0.5, 0.0, 0.2, 1.0, 4.0])


def piece_named(name: str) -> str | None:
    return next(
        (kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, plain(name))), None
    )


@dataclass(frozen=True)
class _Case:
    X: Array
    y: Array  # 0 or 1
    w: Array
    b: float

    @property
    def z(self) -> Array:
        return np.asarray(self.X @ self.w + self.b)


# Formulas map the words for a form to what the piece would give in that form.
Formulas = Mapping[str, Any]


def _costs(y: Array, z: Array, h: Array) -> tuple[Formulas, Formulas]:
    """Return the right costs and the wrong ones. z is a line's prediction, and h a probability."""
    losses = {
        "squared error": (z - y) ** 2,
        "absolute error": abs(z - y),
        "squared error of the sigmoid": (h - y) ** 2,
    }
    losses |= {"log loss": -np.log(np.where(y > 0, h, 1 - h))}
    right = {"the root mean squared error": np.mean((z - y) ** 2) ** 0.5}
    for (name, loss), (total, size) in itertools.product(
        losses.items(), {"mean": len(y), "summed": 1}.items()
    ):
        right |= {
            f"the {total} {name}": loss.sum() / size,
            f"half the {total} {name}": loss.sum() / size / 2,
        }
        right |= {f"the {total} log-likelihood": -loss.sum() / size} if name == "log loss" else {}
    wrong: dict[str, float] = {}
    for k, size in enumerate((1, 2, len(y), 2 * len(y))):
        wrong |= {
            f"The errors are not squared, so they cancel.{' ' * k}": (z - y).sum() / size,
            f"The errors are not squared, so they can cancel.{' ' * k}": (y - z).sum() / size,
            f"{SQUARED_SUM}{' ' * k}": (z - y).sum() ** 2 / size,
            f"{ONE_CLASS_ONLY}{' ' * k}": -(y @ np.log(h)) / size,
            f"The two terms of the log loss need the same sign.{' ' * k}": -(
                y @ np.log(h) - (1 - y) @ np.log(1 - h)
            )
            / size,
        }
    wrong["It multiplies by the number of rows: 1/2*m is m/2. Write 1/(2*m)."] = (
        ((z - y) ** 2).sum() * len(y) / 2
    )
    wrong["It divides by 2 and then multiplies by the rows. Write /(2*m)."] = (
        ((z - y) ** 2).mean() * len(y) ** 2 / 2
    )
    return right, wrong


def _cost_formulas(case: _Case) -> tuple[Formulas, Formulas]:
    right, wrong = _costs(case.y, case.z, sigmoid(case.z))
    without = _costs(case.y, case.z - case.b, sigmoid(case.z - case.b))[0] if case.b else {}
    return right, {
        **wrong,
        **{
            f"It leaves the bias out of the score ({name}).": cost for name, cost in without.items()
        },
    }


def _gradient_formulas(case: _Case) -> tuple[Formulas, Formulas]:
    rows = np.column_stack([case.X, np.ones((len(case.y), int(case.b != 0)))])
    h = sigmoid(case.z)
    count = len(case.y)
    slopes = {
        "squared error": case.z - case.y,
        "log loss": h - case.y,
        "the log-likelihood": case.y - h,
    }
    slopes["the sigmoid's squared error"] = (h - case.y) * h * (1 - h)
    right, wrong = {}, {}
    for (name, slope), factor, size in itertools.product(slopes.items(), (1, 2), (count, 1)):
        words = f"{'a mean' if size > 1 else 'a sum'}{', with the factor 2' * (factor == 2)}"
        sums = factor * slope @ rows
        right[f"the gradient of {name}, as {words}"] = sums / size
        wrong[
            f"It is the gradient with the wrong sign, unless the step adds it ({name}, {words})."
        ] = -sums / size
        wrong[f"{CAUSES['last row only']} ({name}, {words})"] = factor * slope[-1] * rows[-1] / size
        wrong[f"{CAUSES['wrong count']} ({name}, {words})"] = sums / case.X.shape[1]
        tag = f"({name}, {words})"
        outputs = factor * (slope + case.y)
        for words_for, weights in {
            CAUSES["target forgotten"]: outputs @ case.X,
            CAUSES["input forgotten"]: np.full(len(case.w), factor * slope.sum()),
            "Only y is multiplied by x. Multiply the whole error by x.": outputs.sum()
            - factor * case.y @ case.X,
        }.items():
            wrong[f"{words_for} {tag}"] = np.append(weights, sums[len(weights) :]) / size
        if case.b:
            wrong[f"{CAUSES['bias scaled differently']} ({name}, {words})"] = np.append(
                sums[:-1] / size, sums[-1] * size / count
            )
    return right, wrong


def _prediction_formulas(case: _Case) -> tuple[Formulas, Formulas]:
    def of(z: Array) -> dict[str, Array]:
        outputs = {"the score": z, "the sigmoid of the score": sigmoid(z)}
        outputs |= {f"the class, from a score of {at:g}": (z >= at) * 1.0 for at in (0, 0.5)}
        return outputs | {"the sign of the score": np.sign(z)}

    without = of(case.z - case.b) if case.b else {}
    return of(case.z), {
        f"It leaves out the bias ({name}).": output for name, output in without.items()
    }


_FORMULAS: dict[str, Callable[[_Case], tuple[Formulas, Formulas]]] = {
    "a cost": _cost_formulas,
    "a gradient": _gradient_formulas,
    "a prediction": _prediction_formulas,
}


def review_piece(code: Code, kind: str, sandbox: Sandbox) -> Review:
    trials = _on_scores(code, kind) if "sigmoid" in kind else _on_rows(code, kind)
    crashes, fault = list[Crash](), None
    for arguments, (right, wrong), described in itertools.islice(trials, 600):
        try:
            vectors = _flattened(sandbox.run(partial(code.target, **arguments)), kind)
        except Crash as crash:
            crashes.append(crash)
            if crash.cause == "never ends":
                break
            continue
        if words := _matching(vectors, right):
            return Review(
                code.name,
                kind,
                [f"it gives {words}", *described],
                checked=("its value, on a small problem",),
            )
        if (
            not fault
            and (words := _matching(vectors, wrong))
            and not re.search(_OTHER_LOSSES, code.name.lower())
        ):
            shown = ", ".join(number(value, 4) for value in vectors[0][:6])
            fault = Finding("wrong value", f"{words.strip()} On a small problem it gives {shown}.")
            break
    if fault:
        return Review(
            code.name,
            kind,
            findings=[fault],
            is_checked="unless the step adds" not in fault.message,
        )
    if own_fault := next((raised for raised in crashes if code.is_to_blame(raised)), None):
        return Review(
            code.name,
            kind,
            findings=[Finding(own_fault.cause, str(own_fault), line=own_fault.line)],
        )
    message = (
        f"It was tried as {kind} of linear or logistic regression, with its arguments in each "
        "likely order and layout, and matched no right or wrong form that is known. If it is meant "
        "as one of those, compare it with the formula, or check a function that trains with it."
    )
    return Review.unchecked(code.name, "unknown", message)


def _flattened(value: Any, kind: str) -> list[Array]:
    """List each way in which the value's parts could make one vector."""
    whole = as_numbers(float(value) if isinstance(value, bool | int) else value)
    if whole is not None and not isinstance(value, tuple):
        return [whole.ravel(), *([np.roll(whole.ravel(), -1)] if kind == "a gradient" else ())]
    parts = [part.ravel() for _, part in numbers_in(value, "")][:4]
    orders = itertools.chain(itertools.permutations(parts, 2), itertools.permutations(parts, 1))
    return [np.concatenate(order) for order in orders]


def _matching(vectors: list[Array], formulas: Formulas) -> str | None:
    return next(
        (
            words
            for words, wanted in formulas.items()
            for vector in vectors
            if vector.size == np.size(wanted)
            and (np.abs(vector - wanted) <= 1e-7 + 1e-4 * np.abs(wanted)).all()
        ),
        None,
    )


# A trial has the arguments, the right and wrong formulas, and what is unusual in the data's form.
Trial = tuple[dict[str, Any], tuple[Formulas, Formulas], list[str]]


def _on_scores(code: Code, kind: str) -> Iterator[Trial]:
    required = [name for name, default in code.fitting.items() if default is REQUIRED]
    for z in (_Z, 0.7) if len(required) == 1 else ():
        h = sigmoid(np.asarray(z))
        right: Formulas = {"1/(1 + e⁻ᶻ)": h}
        wrong: Formulas = {
            CAUSES["sigmoid brackets"]: 1 + np.exp(-z),
            CAUSES["mirrored sigmoid"]: 1 - h,
        }
        wrong = {
            **wrong,
            "The sigmoid has a plus below: 1/(1 + exp(−z)).": 1 / (1 - np.exp(-z) + 1e-300),
            "It is exp(−z), and not 1/(1 + exp(−z)).": np.exp(-z),
        }
        if kind != "a sigmoid":
            right = {
                "h·(1 − h), from the score": h * (1 - h),
                "h·(1 − h), from h": z * (1 - np.asarray(z)),
            }
            wrong = {}
        yield {required[0]: np.copy(z) if np.ndim(z) else z}, (right, wrong), []


def _on_rows(code: Code, kind: str) -> Iterator[Trial]:
    required = {name: default for name, default in code.fitting.items() if default is REQUIRED}
    outputs = [name for name in required if re.fullmatch(_OUTPUT, plain(name))]
    if kind == "a cost" and len(required) == 2:
        y = np.array([1.0, 0, 1, 1, 0])
        h = np.array([0.9, 0.2, 0.4, 0.7, 0.65])
        for first, second in itertools.permutations(required):
            if first not in outputs or second in outputs:
                yield {first: y.copy(), second: h.copy()}, _costs(y, h, h), []
    extra = (
        {}
        if any(re.fullmatch("y.*|t|labels?|targets?", plain(name)) for name in required)
        or kind != "a prediction"
        else {"y": REQUIRED}
    )
    roles = [
        guess
        for guess in guesses({}, required | extra, {})
        if {"X", "weights"} <= guess.names.keys() and not {"rate", "epochs"} & guess.names.keys()
    ][:12]
    pairs = sorted(
        itertools.product(roles, forms(True)), key=lambda pair: 2 * pair[0].doubt + pair[1].oddness
    )
    formulas = cache(lambda widths, has_bias: _FORMULAS[kind](_case(widths, has_bias, kind)))
    for guess, form in pairs:
        has_bias = "bias" in guess or form.start_has_bias or form.has_ones
        case = _case(form.widths, has_bias, kind)
        values = {
            "X": form.X_of(case.X),
            "y": form.y_of(2 * case.y - 1 if form.is_signed else case.y),
            "weights": form.start_of(np.append(case.w, case.b)),
        }
        values |= {"bias": case.b, "penalty": 0.0, "rows": len(case.y), "width": len(case.w)}
        with contextlib.suppress(KeyError):
            yield (
                {name: values[role] for role, name in guess.names.items() if name in required}
                | dict(guess.fixed),
                formulas(form.widths, has_bias),
                form.described,
            )


def _case(widths: tuple[int, int], has_bias: bool, kind: str) -> _Case:
    problem = Form(widths).problems[0]
    X = problem.X
    if kind == "a prediction":  # There must be enough rows to show where any threshold is.
        X = np.random.default_rng(0).standard_normal((60, X.shape[1]))
    return _Case(
        X,
        np.resize(problem.y, len(X)) * 1.0,
        np.array([0.6, -0.4, 0.3, 0.2])[: X.shape[1]],
        0.35 * has_bias,
    )
