"""Checks someone's own implementation by what it does on a few small problems."""

from __future__ import annotations

import contextlib
import re
import sys
import types
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from steepest.errors import InputError, listing
from steepest.solvers.descent import is_number, require
from steepest.teaching import matching
from steepest.teaching.candidate import Candidate, Problem
from steepest.teaching.closed import review_closed_form
from steepest.teaching.findings import Finding, Review, differing, named_conventions
from steepest.teaching.matching import Course
from steepest.teaching.outputs import loss_convention, prediction_fault
from steepest.teaching.rules import CAUSES, GIVEN
from steepest.teaching.sandbox import Crash, guarded
from steepest.teaching.starters import kind_named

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
_SIZES: dict[str, list[Any]] = {"batch": [None], "stochastic": [1]}
_NAMES = {
    "adaline|widrow|adaptive": "adaline",
    "perceptron": "perceptron",
    "logi(st|t)|logreg": "logistic",
    "ridge|regress|linreg": "regression",
}


def check(
    candidate: Any,
    kind: str | None = None,
    *,
    rate: str | None = None,
    epochs: str | None = None,
    batch_size: str | None = None,
    penalty: str | None = None,
    weights: str | None = None,
    bias: str | None = None,
    timeout: float = 5.0,
) -> Review:
    """Run a class or function, or "file.py:Name", and compare it with the reference step by step.

    `kind` is "adaline", "perceptron", "logistic", "regression", "batch", "stochastic", "minibatch"
    or "ridge". The other names say how the code spells those things, where it is unusual.
    `timeout` is the seconds that one run may take. The code is really run, with your privileges.
    """
    kind = None if kind is None else kind_named(kind)
    require(is_number(timeout, 1e-3), "timeout", timeout, "a number of seconds above 0")
    spelt = {
        "rate": rate,
        "epochs": epochs,
        "batch_size": batch_size,
        "penalty": penalty,
        "weights": weights,
        "bias": bias,
    }
    name = getattr(candidate, "__name__", str(candidate))
    try:
        code = (
            _from_file(str(candidate), timeout) if isinstance(candidate, str | Path) else candidate
        )
        with np.errstate(all="ignore"):
            return _review(Candidate(code, {k: v for k, v in spelt.items() if v}, timeout), kind)
    except Crash as crash:
        return Review(name, None, findings=[Finding(crash.cause, str(crash), line=crash.line)])


def _from_file(given: str, seconds: float) -> Any:
    file, _, name = given.rpartition(":") if re.search(r":\w+$", given) else (given, "", "")
    try:
        source = Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Give FILE.py:NAME.") from error
    module = sys.modules["steepest_checked"] = types.ModuleType("steepest_checked")
    module.__file__ = file
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        guarded(
            lambda: exec(compile(source, file, "exec", dont_inherit=True), vars(module)),
            4 * seconds,
        )
    except Crash as crash:
        if crash.cause == "never ends" or name not in vars(
            module
        ):  # else only a demo below it failed
            raise
    finally:
        del sys.path[0]
    own = [
        k
        for k, v in vars(module).items()
        if getattr(v, "__module__", "") == module.__name__ and callable(v)
    ]
    likely = [k for k in own if hasattr(vars(module)[k], "fit")] or own
    name = name or (likely[0] if len(likely) == 1 else "")
    if name not in vars(module):
        raise InputError(
            f"Give {file}:NAME, where NAME is a class or function in it: "
            f"{listing(own) or 'it has none'}."
        )
    return vars(module)[name]


def _review(candidate: Candidate, asked: str | None) -> Review:
    name, roles, problems = candidate.name, candidate.roles, _problems_for(candidate)
    if {"rate", "epochs"} <= roles.keys():
        return _follow(candidate, asked, problems)
    course = Course(problems[0], [candidate.run(problems[0], 1)])
    if (
        _is_shaped(course)
        and (solved := review_closed_form(name, course, "penalty" in roles)) is not None
    ):
        return solved
    if "epochs" in roles and not candidate.untried and asked in (None, "perceptron"):
        # A perceptron needs no rate: from a zero start, every rate gives the same predictions.
        review = _follow(candidate, "perceptron", [replace(each, rate=1.0) for each in problems])
        if review.ok or asked or "perceptron" in name.lower():
            return review
    if roles.keys() & {"rate", "epochs"}:
        raise InputError(
            f"Cannot tell which parameters of {name} are its rate and its epochs. Name them "
            "with --rate and --epochs."
        )
    message = (
        "It has no rate or epochs to follow, and its answer is not that of least squares or "
        "ridge. If it descends, name them with --rate and --epochs."
    )
    return Review(name, None, findings=[Finding("unknown", message)])


def _follow(candidate: Candidate, asked: str | None, problems: list[Problem]) -> Review:
    remarks, scaled = [], [replace(p, X=(p.X - p.X.mean(0)) / p.X.std(0)) for p in problems]
    raw, standard = (candidate.run(each, 2).weights for each in (problems[0], scaled[0]))
    if np.allclose(raw, standard, rtol=1e-5, atol=0) and _moves(_course(candidate, problems[0])):
        problems, remarks = scaled, ["It standardises the columns, so it was given such columns."]
    if "batch_size" in candidate.roles:  # at one size, different ways to batch can look alike
        problems = [*problems, replace(problems[0], batch_size=2)]
    kinds, reviews = _kinds(candidate, asked, problems[0]), list[Review]()
    for labelled in _labellings(candidate, kinds, problems):
        try:
            courses = [_course(candidate, each) for each in labelled]
            reviews.append(_review_on(candidate, asked, kinds, courses))
        except Crash:
            if not reviews:
                raise
        if reviews[-1].ok:
            break
    review = min(reviews, key=lambda r: 0 if r.ok else 1 + (r.findings[0].cause == "unknown"))
    if len(kinds) > 1 and not review.ok:
        remarks.append("Its kind was guessed from what it does. If it is another, pass --kind.")
    if candidate.untried:
        remarks.append(
            f"{listing(candidate.untried)} stayed at the default. If that is a penalty or a batch "
            "size, name it with --penalty or --batch-size."
        )
    return replace(review, remarks=review.remarks + remarks)


def _problems_for(candidate: Candidate) -> list[Problem]:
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
            if first is None or _is_shaped(Course(problems[0], [learnt])):
                return problems
        except (Crash, InputError) as error:
            if getattr(error, "cause", "") == "never ends":
                raise
            first = first or error
    assert first
    raise first


def _is_shaped(course: Course) -> bool:
    width = course.problem.X.shape[1]
    return all(
        e.weights.size in (width, width + 1)
        and e.weights.size == course.seen[0].weights.size
        and (e.bias is None or e.bias.size == 1)
        for e in course.seen
    )


def _course(candidate: Candidate, problem: Problem) -> Course:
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
    found = candidate.predict(learnt, X) if _is_shaped(Course(problem, [learnt])) else None
    return None if found is None else set(found.tolist())


def _kinds(candidate: Candidate, asked: str | None, problem: Problem) -> list[str]:
    """Only a name can say what was meant: Adaline with a threshold behaves as a perceptron."""
    if asked in matching.OUTPUTS:
        return [asked]
    named = [kind for pattern, kind in _NAMES.items() if re.search(pattern, candidate.name.lower())]
    if named and named[0] != "regression" and not asked:
        return named[:1]
    if any(hasattr(candidate.code, name) for name in ("predict_proba", "sigmoid", "_sigmoid")):
        return ["logistic"]
    predicted = _predictions(candidate, problem)
    if predicted is None or len(predicted) == 1:
        return (
            ["regression"]
            if asked or named
            else ["regression", "adaline", "logistic", "perceptron"]
        )
    if len(predicted) > 3:
        return ["regression"] if asked or named else ["regression", "logistic"]
    return ["adaline", "logistic", "perceptron"]


def _labellings(
    candidate: Candidate, kinds: list[str], problems: list[Problem]
) -> list[list[Problem]]:
    """With the labels that it predicts, or each kind in turn if it has no predict."""
    if kinds == ["regression"]:
        return [[replace(p, y=p.y + np.linspace(0.5, 2.5, len(p.y)).round(1)) for p in problems]]
    signed = [replace(p, y=np.where(p.y > 0, 1, -1)) for p in problems]
    predicted = _predictions(candidate, problems[0])
    return (
        [signed]
        if predicted and -1 in predicted
        else [problems]
        if predicted and 0 in predicted
        else [problems, signed]
    )


def _review_on(
    candidate: Candidate, asked: str | None, kinds: list[str], courses: list[Course]
) -> Review:
    name, first, penalised = candidate.name, courses[0], "penalty" in candidate.roles
    if misshapen := next((course for course in courses if not _is_shaped(course)), None):
        return Review(name, kinds[0], findings=[_misshapen(misshapen)])
    batched = "batch_size" in candidate.roles
    sizes = [GIVEN] if batched else _SIZES.get(str(asked), [None, 1])
    rules = [
        (kind, rule)
        for kind in kinds
        for rule in matching.conventions(
            kind, first, [1] if kind == "perceptron" and len(kinds) > 1 else sizes, penalised
        )
    ]
    fixed = (
        []
        if batched or asked in ("batch", "stochastic")
        else [(k, replace(r, size=n)) for k, r in rules if r.size is None for n in (2, 3, 4)]
    )
    if valid := matching.valid_rule(rules, courses) or matching.valid_rule(fixed, courses):
        kind, rule = valid
        fault = prediction_fault(candidate, kind, rule, first)
        if asked == "ridge" and not penalised:
            fault = Finding(
                "penalty ignored",
                f"{CAUSES['penalty ignored']} If it has one, name it with --penalty.",
            )
        said, recorded = named_conventions(kind, rule, first), loss_convention(kind, rule, first)
        odd = first.seen[-1].losses is not None and not (recorded or rule.size or penalised)
        remark = "The losses that it records are not squared error or log loss. Check them."
        remarks = [remark] * (odd and kind != "perceptron")
        return Review(name, kind, said + recorded, [fault] if fault else [], remarks)
    if not _moves(first):
        kind, _, course, difference = matching.nearest(rules, courses)
        many = Problem(np.tile(first.problem.X, (60, 1)), np.tile(first.problem.y, 60), 0.001)
        cause = "dropped last batch" if _moves(_course(candidate, many)) else "never updated"
        return Review(name, kind, findings=[differing(cause, difference, course)])
    if mistaken := matching.mistaken_rule(rules, courses):
        kind, right, cause, wrong = mistaken
        for course in courses:
            if parting := matching.first_difference(right, wrong, course):
                return Review(name, kind, findings=[differing(cause, parting, course)])
    kind, _, course, difference = matching.nearest(rules, courses)
    stalled = difference.epoch == 2 and not _moves(Course(course.problem, course.seen[1:]))
    cause = "one epoch only" if stalled else "unknown"
    return Review(name, kind, findings=[differing(cause, difference, course)])


def _moves(course: Course) -> bool:
    return not np.allclose(course.seen[0].weights, course.seen[-1].weights, rtol=0, atol=1e-12)


def _misshapen(course: Course) -> Finding:
    last, width = course.seen[-1], course.problem.X.shape[1]
    if last.weights.size in (width, width + 1) and last.bias is not None:
        message = (
            f"The bias has shape {last.bias.shape}, but should be one number. Sum or average the "
            "errors for it. "
        )
        return Finding(
            "broadcast", message + CAUSES["broadcast"] * (last.bias.ndim > 1), 1, "the bias"
        )
    message = (
        f"After step 1 the weights have shape {last.weights.shape}, but X has {width} columns. "
    )
    square = last.weights.ndim > 1
    return Finding(
        "broadcast" if square else "unknown",
        message + (CAUSES["broadcast"] if square else "Keep one for each."),
        1,
        "the weights",
    )
