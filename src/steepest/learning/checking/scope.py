"""Lists what a pass covers and what it does not, from the lines that ran and the settings held."""

from __future__ import annotations

import linecache
import re
from collections.abc import Container

from steepest.learning.checking.call import Call
from steepest.learning.checking.code import nested
from steepest.learning.checking.comparison import Course
from steepest.learning.checking.pieces import piece_named
from steepest.learning.checking.rules import Rule
from steepest.learning.checking.sandbox import is_learners

_SHOWS = r"(?i).*(verbos|plot|show|print|debug|display|draw|every|^__\w+__$).*"
_DOES_NO_WORK = (
    r"\s*(raise|print|pass|assert|warnings|logg|plt\.|def |else:|except|finally|[)\]f\"'#]).*"
)


def idle_lines(call: Call) -> dict[str, list[int] | None]:
    """Return each function's lines that never ran, or None if it was never called."""
    idle: dict[str, list[int] | None] = {}
    for function in call.code.functions:
        file, first = function.__code__.co_filename, function.__code__.co_firstlineno
        lines = {line for code in nested(function.__code__) for *_, line in code.co_lines() if line}
        missed = {line for line in lines if (file, line) not in call.sandbox.lines_run}
        if not is_learners(file) or re.fullmatch(_SHOWS, function.__name__):
            continue
        if missed >= lines - {first} and (len(lines) > 1 or missed):
            idle[function.__name__] = None
        elif working := [
            line
            for line in sorted(missed - {first})
            if not re.match(_DOES_NO_WORK, linecache.getline(file, line))
        ]:
            idle[function.__name__] = working
    return idle


def left_out(call: Call, explained: Container[object] = ()) -> list[str]:
    """Describe what was not checked. `explained` has the numbers that the steps account for."""
    code, idle = call.code, idle_lines(call)
    defaults = code.making | code.fitting
    entries = [
        f"{name}, which was set to {value!r}"
        for name, value in call.roles.fixed.items()
        if value != defaults[name] and value not in explained and value != []
        if not re.fullmatch(_SHOWS, name)
    ]
    entries += [
        f"{name}, which stayed at {defaults[name]!r}"
        for name in call.untried
        if defaults[name] not in explained
    ]
    entries += [f"{name}, which was not called" for name, lines in idle.items() if lines is None]
    if lines := sorted(line for lines in idle.values() for line in lines or ()):
        entries.append(
            f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}, which never ran"
        )
    if code.is_lifted:
        entries.append(
            "whatever comes before the loop or after it, such as scaling and predictions"
        )
    return entries


def scope_of(
    call: Call, rule: Rule, course: Course, is_loss_known: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return what a pass of the steps covers, and what it does not."""
    code, last = call.code, course.seen[-1]
    checked = [f"every step of {len(course.seen) - 1} epochs, on small problems"]
    not_checked = left_out(call, [n for n in (*(rule.optimiser or ()), rule.strength) if n])
    if "momentum" in call.roles and not rule.optimiser:
        not_checked.append(f"{call.roles.names['momentum']}, which had no effect")
    idle = idle_lines(call)
    if call.predictor(last) and call.predict(last, course.problem.X) is not None:
        checked.append(f"{code.predictor or 'predict'}, over a wide range of scores")
    elif code.predictor and idle.get(code.predictor, []) is not None:
        not_checked.append(f"what {code.predictor} returns")
    if is_loss_known:
        checked.append("the loss that it records")
    else:
        names = (method.__name__ for method in code.methods.values())
        costs = [n for n in names if piece_named(n) == "a cost" and idle.get(n, []) is not None]
        not_checked += [f"what {name} returns" for name in costs]
        not_checked += ["the history that it records"] * (last.losses is not None and not costs)
    return tuple(checked), tuple(not_checked)
