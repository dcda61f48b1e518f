"""Tells a crash that is the code's own fault from one that our call may have caused."""

from __future__ import annotations

import re

from steepest.errors import counted, listing
from steepest.learning.checking.code import REQUIRED
from steepest.learning.checking.findings import Finding, Review
from steepest.learning.checking.problems import Form
from steepest.learning.checking.search import Search

_FROM_ARGUMENTS = (
    "Make it learn from the X and y that it is given, with a row for each example, and not from "
    "globals or files."
)


def review_of_shapes(search: Search, ran: list[Form]) -> Review | None:
    """Fail arrays that do not meet in any usual layout, if we chose nothing but their layout.

    `ran` has the forms of data on which the code did run.
    """
    code = search.code
    if not search.crashes or (search.ran and not ran):
        return None
    call, crash = max(search.crashes[:40], key=lambda attempt: attempt[1].line is not None)
    shapes = "".join(re.findall(r"\([\d, ]*\)|size \d+|from \d+", crash.said))
    reads_values = code.script and code.read_globals & code.script.values
    is_plain = call.roles.doubt <= 0.5 and not (call.functions or reads_values)
    # With one column, or as np.matrix, `*` can pass for the product that the code elsewhere takes.
    takes_products = "dot" in code.words or "@" in code.instructions("BINARY_OP")
    is_only_odd = all(
        takes_products
        and not form.is_flat
        and (form.container == "matrix" or form.widths == (1, 1))
        for form in ran
    )
    if (
        is_plain
        and is_only_odd
        and "X" in call.roles
        and "weights" not in call.roles
        and {"3", "5"} <= set(re.findall(r"\d+", shapes)) <= {"1", "3", "4", "5"}
    ):
        return Review(code.name, None, findings=[Finding(crash.cause, str(crash), line=crash.line)])
    return None


def review_of_crashes(search: Search) -> Review:
    """Review code that could not be followed to the end by any way of calling it."""
    code, crashes = search.code, search.crashes
    if not search.tried:
        unknown = [
            name for name, default in (code.making | code.fitting).items() if default is REQUIRED
        ]
        return Review.unchecked(
            code.name,
            "not called",
            f"Cannot tell what to pass as {listing(unknown)}. Take X and y, and give the rest "
            "defaults.",
        )
    if search.ran and not any(
        crash.cause == "never ends" and "epochs" in call.roles for call, crash in crashes
    ):
        message = (
            "It ran, but one weight for each column could not be found among its results. Return "
            "the weights, or name them with --weights and --bias. Only two classes, and straight "
            "lines, can be checked."
        )
        return Review.unchecked(code.name, "no weights", message)
    for call, crash in crashes:
        if crash.cause == "never ends" and "epochs" in call.roles and not call.roles.doubt:
            cure = "Stop after the given number of epochs, even if the data cannot be fitted."
            message = f"{crash} It was asked for only a few epochs, so a loop never ends. {cure}"
            return Review(
                code.name, None, findings=[Finding(crash.cause, message, line=crash.line)]
            )
        if code.is_to_blame(crash):
            return Review(
                code.name, None, findings=[Finding(crash.cause, str(crash), line=crash.line)]
            )
    call, crash = max(crashes[:40], key=lambda attempt: attempt[1].line is not None)
    absent = [
        str(fault)
        for fault in (code.script.faults if code.script else ())
        if "NameError" in crash.said
    ][:1]
    cure = "Pass --timeout to wait longer." if crash.cause == "never ends" else _FROM_ARGUMENTS
    message = (
        f"It was called in {counted(search.tried, 'way')}, with arrays, frames and lists in each "
        f"layout, and none ran. With the plainest: {crash} {' '.join(absent)} {cure}"
    )
    return Review.unchecked(code.name, crash.cause, " ".join(message.split()), crash.line)
