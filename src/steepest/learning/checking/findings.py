"""What `check` found, and the words for it."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steepest.learning.checking.comparison import Course, Difference, visits_of
from steepest.learning.checking.problems import Array, Problem
from steepest.learning.checking.rules import CAUSES, Rule, epoch
from steepest.text import for_terminal, number, printable

_KINDS = {
    "regression": "linear regression",
    "adaline": "Adaline",
    "logistic": "logistic regression",
    "perceptron": "the perceptron",
}


@dataclass(frozen=True)
class Finding:
    """A finding reports one fault. `cause` is a short fixed name, and `message` explains it."""

    cause: str
    message: str
    step: int | None = None
    quantity: str | None = None
    yours: float | None = None
    expected: float | None = None
    line: int | None = None

    def __str__(self) -> str:
        return self.message


PASSED, FAILED, NOT_CHECKED = "passed", "failed", "not checked"


@dataclass(frozen=True)
class Paths:
    """The paths hold the weights at the start and after each epoch, with the bias last."""

    problem: Problem
    rule: Rule
    yours: Array
    right: Array


@dataclass(frozen=True, repr=False)
class Review:
    """A review says what checking one class or function showed.

    `verdict` is "passed", "failed" or "not checked". `conventions` names valid choices.
    """

    name: str
    kind: str | None
    conventions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The remarks say what was assumed, or not tried.
    remarks: list[str] = field(default_factory=list)
    # If the code was not checked, the findings say why, and are no evidence of a mistake.
    is_checked: bool = True
    file: str | None = None
    # These say what a pass covers, and which parts or settings the verdict does not cover.
    checked: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()
    _paths: Paths | None = None

    @classmethod
    def unchecked(cls, name: str, cause: str, message: str, line: int | None = None) -> Review:
        return cls(name, None, findings=[Finding(cause, message, line=line)], is_checked=False)

    @property
    def verdict(self) -> str:
        return NOT_CHECKED if not self.is_checked else FAILED if self.findings else PASSED

    @property
    def ok(self) -> bool:
        return self.verdict == PASSED

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Return the review as `steepest check --json` prints it."""
        findings = [
            {
                key: None if isinstance(value, float) and not math.isfinite(value) else value
                for key, value in vars(finding).items()
            }
            for finding in self.findings
        ]
        names = ("file", "name", "verdict", "kind", "conventions", "remarks")
        lists = {"checked": list(self.checked), "not_checked": list(self.not_checked)}
        return {name: getattr(self, name) for name in names} | lists | {"findings": findings}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Review:
        rest = {key: value for key, value in data.items() if key not in ("verdict", "findings")}
        rest |= {key: tuple(data[key]) for key in ("checked", "not_checked")}
        findings = [Finding(**fields) for fields in data["findings"]]
        return cls(findings=findings, is_checked=data["verdict"] != NOT_CHECKED, **rest)

    @property
    def headline(self) -> str:
        kind = f" as {_KINDS.get(self.kind, self.kind)}" if self.kind and self.is_checked else ""
        verb = {PASSED: "passes", FAILED: "fails", NOT_CHECKED: "was not checked"}[self.verdict]
        return f"{self.name} {verb}{kind}." + (
            "" if self.is_checked else " That says nothing about whether it is right."
        )

    @property
    def _lists(self) -> dict[str, Sequence[str]]:
        lists: dict[str, Sequence[str]] = {
            "Its conventions, all valid:": self.conventions,
            "Checked:": self.checked,
            "Not checked:": self.not_checked,
        }
        return {title: entries for title, entries in lists.items() if entries}

    def __repr__(self) -> str:
        lines = [printable(self.headline)]
        for finding in self.findings:
            lines += ["", textwrap.fill(printable(finding.message), 100)]
        for title, entries in self._lists.items():
            lines += ["", title]
            for entry in map(printable, entries):
                lines.append(
                    textwrap.fill(entry, 100, initial_indent="  - ", subsequent_indent="    ")
                )
        for remark in self.remarks:
            lines += ["", textwrap.fill(printable(remark), 100)]
        return for_terminal("\n".join(lines))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def differing(cause: str, difference: Difference, course: Course) -> Finding:
    problem = course.problem
    quantity = (
        "the bias" if difference.place == problem.X.shape[1] else f"weight {difference.place}"
    )
    yours, expected = number(difference.yours, 6), number(difference.expected, 6)
    wrong = f"{yours} but should be {expected}. {CAUSES[cause]}"
    if math.isnan(difference.yours):
        wrong = "NaN. Look for a division by zero, as in the mean of an empty batch, or a log of 0."
    message = f"At step {difference.step} (epoch {difference.epoch}), {quantity} is {wrong}"
    if problem.X.shape[1] <= 5:
        message += (
            f" To see it, fit X = {problem.X.tolist()} and y = {problem.y.tolist()} at rate "
            f"{problem.rate}."
        )
    return Finding(
        cause,
        message,
        difference.step,
        quantity,
        float(difference.yours),
        float(difference.expected),
    )


def paths_of(right: Rule, written: Rule, course: Course) -> Paths:
    """Return the code's path and the right one.

    The right path visits the rows in the same order as the code did, if that is known.
    """
    yours = course.weights(right.bias)
    path, memory = [yours[0]], None
    visits = visits_of(written, course)
    for k in range(len(yours) - 1):
        rows = visits[k][[0, 0]] if visits else None
        steps, memory = epoch(right, course.problem, path[-1], memory, rows)
        path.append(steps[-1][0])
    return Paths(course.problem, right, np.array(yours), np.array(path))


def named_conventions(kind: str, rule: Rule, course: Course) -> list[str]:
    said = [
        {
            None: "batch descent: all rows in each step",
            1: "stochastic descent: one row in each step",
        }.get(rule.size, "mini-batch descent")
    ]
    # An adaptive step is the same at any scale of the gradient.
    has_scale = not (rule.optimiser and rule.optimiser.is_adaptive)
    if rule.optimiser:
        said.append(str(rule.optimiser))
    if kind == "perceptron":
        said.append(
            "a mistake moves the weights by " + ("2 × rate × x" if rule.factor == 2 else "rate × x")
        )
    elif has_scale:
        said.append(
            "the factor 2 is "
            + ("kept in the gradient" if rule.factor == 2 else "folded into the rate")
        )
    if rule.size != 1 and has_scale:
        said.append(
            f"the gradient is a {'mean' if rule.divisor == 'batch' else 'sum'} over the rows"
        )
    if kind != "regression":
        said.append(
            f"labels are {'±1' if rule.signed or (course.problem.y == -1).any() else '0/1'}"
        )
    if kind == "logistic":
        said.append("the loss is " + ("squared error" if "squared" in rule.output else "log loss"))
    said.append(
        {
            "apart": "a separate bias",
            "threshold": "a threshold in place of a bias",
            "none": "no bias",
        }.get(rule.bias, f"the bias is the {rule.bias} weight")
    )
    said.append(
        "a start " + ("away from zero" if course.weights(rule.bias)[0].any() else "at zero")
    )
    if rule.size:
        order = rule.order.replace("random batch", "row") if rule.size == 1 else rule.order
        said.append(f"rows: {order}" + (", in batches of even size" if rule.evened else ""))
    if rule.decay[0]:
        over = {"one": "", "batch": ", over the batch's rows", "rows": ", over the number of rows"}[
            rule.decay[1]
        ]
        said.append(
            f"the penalty's gradient is {'2' if rule.decay[0] == 2 else ''}λ·w{over}"
            + (", sparing a first column of ones" if rule.spares_first else "")
            + (", for the bias too" if rule.penalises_bias else "")
        )
    return said


def worst(reviews: list[Review]) -> Review:
    """Return the review that speaks for a file: it passes only if every part does."""
    return min(reviews, key=lambda review: (FAILED, NOT_CHECKED, PASSED).index(review.verdict))
