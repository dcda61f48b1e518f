"""What `check` found, and the words for it."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass, field

from steepest.teaching.comparison import Course, Difference
from steepest.teaching.rules import CAUSES, Rule
from steepest.text import for_terminal, number, printable

_KINDS = {
    "regression": "linear regression",
    "adaline": "Adaline",
    "logistic": "logistic regression",
    "perceptron": "the perceptron",
}


@dataclass(frozen=True)
class Finding:
    """`cause` is a short fixed name, and `message` says it all in words."""

    cause: str
    message: str
    step: int | None = None
    quantity: str | None = None
    yours: float | None = None
    expected: float | None = None
    line: int | None = None

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, repr=False)
class Review:
    """`ok` if there are no `findings`. `conventions` names the code's valid choices."""

    name: str
    kind: str | None
    conventions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what was assumed, or not tried

    @property
    def ok(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        kind = f" as {_KINDS[self.kind]}" if self.kind else ""
        lines = [f"{self.name} {'passes' if self.ok else 'fails'}{kind}."]
        if not self.ok:
            lines += ["", *(textwrap.fill(printable(each.message), 100) for each in self.findings)]
        if self.conventions:
            lines += [
                "",
                "Its conventions, all valid:",
                *(f"  - {each}" for each in self.conventions),
            ]
        for remark in self.remarks:
            lines += ["", textwrap.fill(printable(remark), 100)]
        return for_terminal("\n".join(lines))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def differing(cause: str, found: Difference, course: Course) -> Finding:
    problem = course.problem
    quantity = "the bias" if found.place == problem.X.shape[1] else f"weight {found.place}"
    message = (
        f"At step {found.step} (epoch {found.epoch}), {quantity} is {number(found.yours, 6)} but "
        f"should be {number(found.expected, 6)}. {CAUSES[cause]} To see it, fit X = "
        f"{problem.X.tolist()} and y = {problem.y.tolist()} at rate {problem.rate}."
    )
    return Finding(cause, message, found.step, quantity, float(found.yours), float(found.expected))


def named_conventions(kind: str, rule: Rule, course: Course) -> list[str]:
    said = [
        {
            None: "batch descent: all rows in each step",
            1: "stochastic descent: one row in each step",
        }.get(rule.size, "mini-batch descent")
    ]
    if kind == "perceptron":
        said.append(
            "a mistake moves the weights by " + ("2 × rate × x" if rule.factor == 2 else "rate × x")
        )
    else:
        said.append(
            "the factor 2 is "
            + ("kept in the gradient" if rule.factor == 2 else "folded into the rate")
        )
    if rule.size != 1:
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
        {"apart": "a separate bias", "none": "no bias"}.get(
            rule.bias, f"the bias is the {rule.bias} weight"
        )
    )
    said.append(
        "a start " + ("away from zero" if course.weights(rule.bias)[0].any() else "at zero")
    )
    if rule.size:
        said.append(f"rows: {rule.order}" + (", in batches of even size" if rule.evened else ""))
    if rule.decay[0]:
        over = {"one": "", "batch": ", over the batch's rows", "rows": ", over the number of rows"}[
            rule.decay[1]
        ]
        said.append(
            f"the penalty's gradient is {'2' if rule.decay[0] == 2 else ''}λ·w{over}"
            + (", sparing a first column of ones" if rule.spares_first else "")
        )
    return said
