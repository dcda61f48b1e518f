"""Checks someone's own implementation by what it does on a few small problems."""

from __future__ import annotations

import codecs
import linecache
import re
import sys
import types
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from steepest.arguments import is_number, require
from steepest.errors import InputError, listing
from steepest.teaching import comparison
from steepest.teaching.candidate import Candidate, Problem
from steepest.teaching.closed import review_closed_form
from steepest.teaching.comparison import Course
from steepest.teaching.findings import Finding, Review, differing, named_conventions
from steepest.teaching.outputs import loss_convention, prediction_fault, scaling_fault
from steepest.teaching.probes import (
    course_of,
    is_shaped,
    labellings,
    likely_kinds,
    moves,
    problems_for,
)
from steepest.teaching.rules import CAUSES, GIVEN, Rule
from steepest.teaching.sandbox import Crash, guarded
from steepest.teaching.starters import kind_named

_VAGUE = {"never updated": 2, "one epoch only": 2, "unknown": 3}
_SIZES: dict[str, list[Any]] = {"batch": [None], "stochastic": [1]}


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
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's > writes
        text = source.decode("utf-16", "replace")
        source = text.encode()
        linecache.cache[file] = (
            len(source),
            None,
            text.splitlines(keepends=True),
            file,
        )  # for tracebacks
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
    name, roles, problems = candidate.name, candidate.roles, problems_for(candidate)
    if {"rate", "epochs"} <= roles.keys():
        return _follow(candidate, asked, problems)
    course = Course(problems[0], [candidate.run(problems[0], 1)])
    if (
        is_shaped(course)
        and (solved := review_closed_form(name, course, "penalty" in roles)) is not None
    ):
        return solved
    if "epochs" in roles and not candidate.untried and asked in (None, "perceptron"):
        # A perceptron needs no rate: from a zero start, every rate gives the same predictions.
        review = _follow(candidate, "perceptron", [replace(each, rate=1.0) for each in problems])
        if _vagueness(review) < 2 or asked or "perceptron" in name.lower():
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
    if np.allclose(raw, standard, rtol=1e-5, atol=0) and moves(course_of(candidate, problems[0])):
        problems, remarks = scaled, ["It standardises the columns, so it was given such columns."]
    if "batch_size" in candidate.roles:  # at one size, different ways to batch can look alike
        problems = [*problems, replace(problems[0], batch_size=2)]
    kinds, reviews = likely_kinds(candidate, asked, problems[0]), list[Review]()
    if "perceptron" in kinds:  # its steps are so coarse that a mistake can pass for a shuffle
        problems[1:1] = [replace(problems[0], y=np.roll(problems[0].y, k)) for k in range(1, 5)]
    for labelled in labellings(candidate, kinds, problems):
        try:
            courses = [course_of(candidate, each) for each in labelled]
            reviews.append(_review_on(candidate, asked, kinds, courses))
        except Crash:
            if not reviews:
                raise
        if reviews[-1].ok:
            break
    review = min(reviews, key=_vagueness)
    if review.ok and remarks and (fault := scaling_fault(candidate, labelled[0])):
        review = replace(review, findings=[fault])
    if len(kinds) > 1 and not review.ok:
        remarks.append("Its kind was guessed from what it does. If it is another, pass --kind.")
    if candidate.untried:
        remarks.append(
            f"{listing(candidate.untried)} stayed at the default. If that is a penalty or a batch "
            "size, name it with --penalty or --batch-size."
        )
    return replace(review, remarks=review.remarks + remarks)


def _vagueness(review: Review) -> int:
    """A cause that reproduces every step is better evidence than one that describes a symptom."""
    return 0 if review.ok else _VAGUE.get(review.findings[0].cause, 1)


def _review_on(
    candidate: Candidate, asked: str | None, kinds: list[str], courses: list[Course]
) -> Review:
    name, first, penalised = candidate.name, courses[0], "penalty" in candidate.roles
    if misshapen := next((course for course in courses if not is_shaped(course)), None):
        return Review(name, kinds[0], findings=[_misshapen(misshapen)])
    batched = "batch_size" in candidate.roles
    by_row = kinds == ["perceptron"] or re.search("sgd|stoch|online", name.lower())
    sizes = [GIVEN] if batched else _SIZES.get(str(asked), [1, None] if by_row else [None, 1])
    rules = [
        (kind, rule)
        for kind in kinds
        for rule in comparison.conventions(
            kind, first, [1] if kind == "perceptron" and len(kinds) > 1 else sizes, penalised
        )
    ]
    fixed = (
        []
        if batched or asked in ("batch", "stochastic")
        else [(k, replace(r, size=n)) for k, r in rules if r.size is None for n in (2, 3, 4)]
    )
    if valid := comparison.valid_rule(rules, courses) or comparison.valid_rule(fixed, courses):
        return _review_of_valid(candidate, asked, *valid, first)
    return _review_of_invalid(candidate, kinds[0], rules, courses)


def _review_of_valid(
    candidate: Candidate, asked: str | None, kind: str, rule: Rule, course: Course
) -> Review:
    """The steps follow a correct rule, so only the predictions and the losses can be wrong."""
    penalised, fault = "penalty" in candidate.roles, prediction_fault(candidate, kind, rule, course)
    if asked == "ridge" and not penalised:
        message = f"{CAUSES['penalty ignored']} If it has one, name it with --penalty."
        fault = Finding("penalty ignored", message)
    said, recorded = named_conventions(kind, rule, course), loss_convention(kind, rule, course)
    losses, remarks = course.seen[-1].losses, []
    is_comparable = not (rule.size or penalised or kind == "perceptron")
    if losses is not None and losses.size and is_comparable and not recorded:
        remarks.append("The losses that it records are not squared error or log loss. Check them.")
    return Review(candidate.name, kind, said + recorded, [fault] if fault else [], remarks)


def _review_of_invalid(
    candidate: Candidate, likeliest: str, rules: list[tuple[str, Rule]], courses: list[Course]
) -> Review:
    name, first = candidate.name, courses[0]
    if not moves(first):
        kind, _, course, difference = comparison.nearest(rules, courses)
        many = Problem(np.tile(first.problem.X, (60, 1)), np.tile(first.problem.y, 60), 0.001)
        cause = "dropped last batch" if moves(course_of(candidate, many)) else "never updated"
        return Review(name, kind, findings=[differing(cause, difference, course)])
    if "rate" in candidate.roles and not moves(Course(first.problem, first.seen[:2])):
        message = (
            f"The rate has no effect: the first epoch ends at the same weights with a rate of "
            f"{first.problem.rate} as with one of next to nothing. Multiply each step by "
            f"{candidate.roles['rate']}."
        )
        return Review(
            name, likeliest, findings=[Finding("rate ignored", message, 1, "the weights")]
        )
    if mistaken := comparison.mistaken_rule(rules, courses):
        kind, right, cause, wrong = mistaken
        for course in courses:
            if parting := comparison.first_difference(right, wrong, course):
                return Review(name, kind, findings=[differing(cause, parting, course)])
    kind, rule, course, difference = comparison.nearest(rules, courses)
    stalled = not any(np.ptp(each.weights(rule.bias)[1:], axis=0).any() for each in courses)
    cause = "one epoch only" if stalled and difference.epoch == 2 else "unknown"
    finding = differing(cause, difference, course)
    assumed = f"The right number is for: {'; '.join(named_conventions(kind, rule, course)[:3])}."
    return Review(name, kind, findings=[finding], remarks=[assumed])


def _misshapen(course: Course) -> Finding:
    last, width = course.seen[-1], course.problem.X.shape[1]
    if last.weights.size in (width, width + 1) and last.bias is not None:
        message = (
            f"The bias has shape {last.bias.shape}, but should be one number. Sum or average the "
            "errors for it. "
        )
        if last.bias.ndim > 1:
            message += CAUSES["broadcast"]
        return Finding("broadcast", message, 1, "the bias")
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
