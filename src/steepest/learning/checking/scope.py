"""Lists what a pass does not cover, from the lines that ran and the settings that were held."""

from __future__ import annotations

import linecache
import re

from steepest.learning.checking.call import Call
from steepest.learning.checking.code import REQUIRED, nested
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


def left_out(call: Call, explained: set[float]) -> list[str]:
    """Describe what was not checked. `explained` has the numbers that the steps account for."""
    code, idle = call.code, idle_lines(call)
    defaults = code.making | code.fitting
    held = [
        f"{name}, which was set to {value!r}"
        for name, value in call.roles.fixed.items()
        if (defaults[name] is REQUIRED or defaults[name] != value)
        and not (re.fullmatch(_SHOWS, name) or value in (*explained, []))
    ]
    held += [
        f"{name}, which stayed at {defaults[name]!r}"
        for name in call.untried
        if defaults[name] not in explained
    ]
    if uncalled := [name for name, lines in idle.items() if lines is None]:
        held.append(
            f"{', '.join(uncalled)}, which {'was' if len(uncalled) == 1 else 'were'} not called"
        )
    if lines := sorted(line for lines in idle.values() for line in lines or ()):
        held.append(f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}, which never ran")
    if code.is_lifted:
        held.append("whatever comes before the loop or after it, such as scaling and predictions")
    return held
