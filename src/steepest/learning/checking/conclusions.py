"""Gives the verdict on code whose steps are right, from its settings, predictions and losses."""

from __future__ import annotations

from steepest.learning.checking.call import Call
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.findings import (
    Finding,
    Review,
    named_conventions,
    paths_of,
)
from steepest.learning.checking.outputs import (
    loss_convention,
    loss_fault,
    one_row_remarks,
    prediction_fault,
    scaling_fault,
)
from steepest.learning.checking.rules import CAUSES, PENALISED_BIAS, Rule
from steepest.learning.checking.sandbox import Crash
from steepest.learning.checking.scope import idle_lines, scope_of


def concluded(
    call: Call, kind: str, rule: Rule, course: Course, is_scaling: bool, is_ridge: bool
) -> Review:
    remarks = list[str]()
    said = [
        *named_conventions(kind, rule, course),
        *([] if call.code.is_lifted else call.form.described),
        *_fixed_settings(call),
    ]
    try:
        fault = prediction_fault(call, kind, rule, course)
        fault = fault or (scaling_fault(call, course.problem) if is_scaling else None)
    except Crash as crash:
        finding = Finding(
            crash.cause,
            f"The training is right, but its predictions could not be tried. {crash}",
            line=crash.line,
        )
        return Review(call.name, kind, said, [finding], is_checked=call.code.is_to_blame(crash))
    fault = _label_fault(call, kind, course) or _momentum_fault(call, rule) or fault
    if is_ridge and not rule.decay[0]:
        fault = Finding(
            "penalty ignored",
            f"{CAUSES['penalty ignored']} If it has one, name it with --penalty.",
        )
    recorded = loss_convention(kind, rule, course)
    if not (fault or recorded or kind == "perceptron"):
        fault = loss_fault(kind, rule, course)
    losses = course.seen[-1].losses
    is_comparable = not (rule.size or rule.decay[0] or kind == "perceptron")
    if (
        losses is not None
        and losses.size == len(course.seen) - 1
        and is_comparable
        and not (recorded or fault)
    ):
        remarks.append("The losses that it records are not squared error or log loss. Check them.")
    remarks += one_row_remarks(call, course)
    remarks += ["It standardises the columns, so it was given such columns."] * is_scaling
    if rule.penalises_bias:
        remarks.append(PENALISED_BIAS)
    checked, not_checked = scope_of(call, rule, course, bool(recorded))
    return Review(
        call.name,
        kind,
        said + recorded,
        [fault] if fault else [],
        remarks,
        checked=() if fault else checked,
        not_checked=() if fault else not_checked,
        _paths=paths_of(rule, rule, course),
    )


def _label_fault(call: Call, kind: str, course: Course) -> Finding | None:
    """Report steps that are right only for labels other than the script's own."""
    targets = call.code.targets
    if kind == "adaline" or targets not in ({0, 1}, {-1, 1}) or targets == set(course.problem.y):
        return None
    theirs, ours = ("0", "−1") if targets == {0, 1} else ("−1", "0")
    message = (
        f"The steps are right for labels of {ours} and 1, but its labels are {theirs} and 1. "
        f"Change each {theirs} to {ours}."
    )
    return Finding("wrong labels", message)


def _momentum_fault(call: Call, rule: Rule) -> Finding | None:
    """Report a momentum that has no effect."""
    has_momentum = "momentum" in call.roles and not call.roles.doubt
    has_momentum |= call.code.has_velocity and any(0.5 < number < 1 for number in call.constants)
    # A line that never ran may be the one that uses the momentum, under some other option.
    if rule.optimiser or not has_momentum or any(idle_lines(call).values()):
        return None
    message = f"Its steps are those of plain descent. {CAUSES['velocity forgotten']}"
    return Finding("velocity forgotten", message, 2, "the weights")


def _fixed_settings(call: Call) -> list[str]:
    pace = call.pace
    said = {
        f"its rate is fixed at {pace.rate}, and others were put in its place": pace.rate,
        f"its epochs are fixed at {pace.epochs}, and others were put in their place": pace.epochs,
        f"its batches of {pace.batch_size} were made smaller": pace.batch_size,
        "its loop has no count, and was stopped early": pace.loop == "while",
        f"one call does one {pace.loop}": pace.loop in ("epoch", "row"),
    }
    return [words for words, holds in said.items() if holds]
