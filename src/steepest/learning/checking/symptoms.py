"""Judges code whose steps match no rule, by what is plainly wrong with them."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace

import numpy as np

from steepest.learning.checking import comparison
from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.endings import ending_of
from steepest.learning.checking.findings import (
    Finding,
    Paths,
    Review,
    differing,
    named_conventions,
    paths_of,
)
from steepest.learning.checking.probes import (
    course_of,
    is_shaped,
    moves,
)
from steepest.learning.checking.problems import Problem
from steepest.learning.checking.rules import CAUSES
from steepest.learning.checking.steps import Rules, Steps

_OTHER_MODELS = (
    r"(?i)svm|svc|hinge|huber|lasso|elastic|mae|absolute|quantile|softmax|multi|poisson|net"
    r"|mlp|poly|kernel|pocket|averag|vot|local|bayes|pegasos"
)
_OTHER_LOSSES = r"\b(sign|where|clip|huber|hinge|delta|tanh)\b"


def by_symptoms(steps: Steps) -> Review | None:
    """Judge the code by its symptoms: a last resort, which holds only if the call is right."""
    call = steps.call
    if not steps.shaped:
        course = next((course for course in steps.courses[0] if not is_shaped(course)), None)
        last = course and course.seen[-1]
        sizes = (*last.weights.shape, *np.shape(last.bias)) if last else ()  # type: ignore[arg-type]
        return (
            steps.failed(steps.kinds[0], _misshapen(course))
            if course and len(course.problem.y) in sizes and course.problem.X.shape[1] == 3
            else None
        )
    courses = next((group for group in steps.shaped if moves(group[0])), steps.shaped[0])
    if not (rules := steps.rules(courses[0])):
        return None
    kind, rule, course, difference = comparison.nearest(rules, courses)
    first, paths = courses[0], paths_of(rule, rule, course)
    if not moves(first):
        many = Problem(np.tile(first.problem.X, (60, 1)), np.tile(first.problem.y, 60), 0.001)
        cause = "dropped last batch" if moves(course_of(call, many)) else "never updated"
        return steps.failed(kind, differing(cause, difference, course), paths)
    if (
        "rate" in call.roles
        and not moves(Course(first.problem, first.seen[:2]))
        and moves(Course(first.problem, first.seen[1:]))
    ):
        message = (
            "The rate has no effect: the first epoch ends at the same weights with a rate of "
            f"{first.problem.rate} as with one of next to nothing. Multiply each step by "
            f"{call.roles.names['rate']}."
        )
        return steps.failed(steps.kinds[0], Finding("rate ignored", message, 1, "the weights"))
    is_stalled = not any(
        np.ptp(recorded.weights(rule.bias)[1:], axis=0).any() for recorded in courses
    )
    if is_stalled and difference.epoch == 2 and not _has_tolerance(call):
        return steps.failed(kind, differing("one epoch only", difference, course), paths)
    if _stops_too_soon(call, rules, courses):
        return steps.failed(kind, differing("stops too soon", difference, course), paths)
    assumed = f"The right number is for: {'; '.join(named_conventions(kind, rule, course)[:3])}."
    spans = np.ptp(course.weights(rule.bias), axis=0)[:-1]
    # A perceptron's steps can cancel, so only a smooth rule must move every weight.
    if rule.output != "step" and difference.place in np.flatnonzero(spans < 1e-20):
        return steps.failed(kind, differing("weight frozen", difference, course), paths, assumed)
    finding = differing("unknown", difference, course)
    if _ends_wrongly(steps, kind, first):
        return steps.failed(
            kind,
            finding,
            paths,
            assumed,
            "Run for longer on a larger problem, it does not reach the least loss.",
        )
    return _unmatched(call, finding, assumed, paths)


def _has_tolerance(call: Call) -> bool:
    """Say whether the code may stop at a number of its own, which need not suit our problems."""
    compares = {"<", "<=", ">", ">="} & call.code.instructions("COMPARE_OP")
    numbers = {*call.constants} - {0.5, 1, 2, call.pace.epochs, call.pace.batch_size}
    return bool(compares and numbers)


def _stops_too_soon(call: Call, rules: Rules, courses: list[Course]) -> bool:
    """Say whether right steps come to a halt, where no tolerance in the code allows that."""
    if _has_tolerance(call):
        return False
    cut_short = []
    for course in courses:
        pairs = itertools.pairwise(course.seen)
        moving = sum(moves(Course(course.problem, [*pair])) for pair in pairs)
        cut_short.append(Course(course.problem, course.seen[: moving + 1]))
    return comparison.valid_rule(rules, cut_short, call.code.may_shuffle) is not None


def _ends_wrongly(steps: Steps, kind: str, course: Course) -> bool:
    """Say whether code that should reach the least loss ends far from it, or rests short."""
    call = steps.call
    has_other_loss = re.search(_OTHER_MODELS, call.name) or (
        kind != "perceptron" and re.search(_OTHER_LOSSES, call.code.words)
    )
    is_plain = call.has_rate and not (steps.is_scaling or call.untried or call.code.is_lifted)
    if has_other_loss or not is_plain:
        return False
    # Stochastic descent at a fixed rate rests short of the minimum, but needs fewer epochs.
    enough, epochs = (1e-5, 150) if steps.takes_one_step else (0.6, 30)
    ending = ending_of(call, steps.kinds, course.biases(), enough, epochs)
    return ending is not None and (ending.left > 0.6 or ending.stops_short)


def _unmatched(call: Call, finding: Finding, assumed: str, paths: Paths) -> Review:
    message = (
        "Its steps match no method that is known here, and no known mistake. If it has "
        "another loss or a schedule for the rate, switch that off to have its steps checked."
    )
    if call.untried:
        message += (
            f" If {' or '.join(call.untried)} is a penalty or a batch size, name it with "
            "--penalty or --batch-size."
        )
    first = finding.message.replace(" but should be ", " where the plain step gives ").replace(
        f" {CAUSES['unknown']}", ""
    )
    return Review(
        call.name,
        None,
        [],
        [replace(finding, message=message)],
        [first, assumed],
        is_checked=False,
        _paths=paths,
    )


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
