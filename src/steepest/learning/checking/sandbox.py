"""Runs a learner's code repeatably, for a limited count of lines. It is no jail."""

from __future__ import annotations

import contextlib
import functools
import io
import linecache
import random
import re
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np

# A limit in seconds would give other verdicts on a busy machine, so it is turned into a count.
_LINES_A_SECOND = 200_000
_LIBRARIES = (str(Path(__file__).parent), str(Path(random.__file__).parent), "<frozen")
_UNSEEDED = random.Random()  # NumPy draws from this the seed of a generator that is given none.
_HINTS = {
    r"`?np\.float_`?|attribute 'float_?'": (
        "np.float_ and np.float are gone from NumPy 2. Use np.float64, or float."
    ),
    r"attribute '(int|bool|object|Inf|NaN|mat|asfarray)'|removed in the NumPy 2|name 'mat'": (
        "That name is gone from NumPy 2. Use the built-in type, np.inf, np.nan or np.asmatrix."
    ),
    r"non-broadcastable output|could not be broadcast": (
        "A column-shaped y or w has probably been broadcast against a flat array: (n, 1) − (n,) "
        "is an n × n square. Keep y, w and the errors flat, with .ravel()."
    ),
    r"not aligned|mismatch in its core dimension": (
        "The shapes do not meet. X is (rows, columns), so the scores are X @ w and the gradient "
        "is X.T @ errors."
    ),
    r"Cannot cast ufunc": "The weights are integers. Start them as floats, as np.zeros does.",
    r"truth value of an array": (
        "An `if` was given a whole array. Use np.where, or take one row at a time."
    ),
    r"^NotImplementedError": "That part is still to be written.",
    r"^NameError": "Check the spelling, and that the name is imported or defined before this line.",
    r"^AttributeError": (
        "Check the spelling, and that it is set before this line. fit should return self."
    ),
    r"^IndexError": "An index runs past the end. Rows are X.shape[0], and columns are X.shape[1].",
    r"^ZeroDivisionError|^OverflowError": (
        "A count may be zero, as with fewer rows than a batch, or a value may have blown up."
    ),
    r"^(Syntax|Indentation|Tab)Error": "Python cannot read that line, or the one before it.",
    r"^ModuleNotFoundError": "Install that package, or remove the import.",
    r"^EOFError|^SystemExit": (
        'Put code that asks for input or exits under `if __name__ == "__main__":`.'
    ),
}


class Crash(Exception):
    """The learner's code raised or hung. The message has its line and a hint."""

    def __init__(self, message: str, line: int | None, cause: str, said: str = "") -> None:
        super().__init__(message)
        self.line, self.cause, self.said = line, cause, said  # `said` is Python's own message.


class _Stopped(BaseException):
    """This is no Exception, so that the learner's `except Exception` lets it through."""


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


class Sandbox:
    """A sandbox counts the learner's lines as they run, and remembers which ones have."""

    def __init__(self, most_lines: int) -> None:
        self.most_lines = most_lines
        self.count = self.allowed = 0  # These are numbers of lines, in the latest run.
        self.lines_run: set[tuple[str, int]] = set()

    def run(self, function: Callable[[], Any], share: float = 1.0) -> Any:
        """Call the function with this share of the limit, and raise Crash if it does not return."""
        self.allowed, self.count = int(share * self.most_lines), 0

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            if event == "line":
                self.lines_run.add((frame.f_code.co_filename, frame.f_lineno))
                self.count += 1
                if self.count > self.allowed:
                    raise _Stopped
            return on_line

        _seed()
        debugger = sys.gettrace()
        sys.settrace(lambda frame, *_: on_line if is_learners(frame.f_code.co_filename) else None)
        try:
            return function()
        except _Stopped as stop:
            place, line = _place(stop)
            message = f"It was still running after {self.allowed:,} lines, and was stopped{place}."
            raise Crash(message, line, "never ends") from None
        except (Exception, SystemExit) as error:
            raise described(error) from None
        finally:
            sys.settrace(debugger)


@contextlib.contextmanager
def sandboxed(seconds: float) -> Iterator[Sandbox]:
    """Open a sandbox, in which nothing prints, sleeps or waits for the keyboard."""
    states = random.getstate(), np.random.get_state()
    try:
        with (
            mock.patch.object(np.random.bit_generator, "randbits", _UNSEEDED.getrandbits),
            mock.patch.object(sys, "stdin", io.StringIO()),
            mock.patch.object(time, "sleep", lambda _: None),
            contextlib.redirect_stdout(_Discard()),
            contextlib.redirect_stderr(_Discard()),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            yield Sandbox(int(seconds * _LINES_A_SECOND))
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _seed() -> None:
    """Give every generator the same seed each time, so that two runs share their first epochs."""
    _UNSEEDED.seed(0)
    random.seed(0)
    np.random.seed(0)
    if seed := getattr(sys.modules.get("torch"), "manual_seed", None):
        seed(0)


@functools.cache
def is_learners(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and not re.search("(site|dist)-packages", file)


def _place(error: BaseException) -> tuple[str, int | None]:
    """Return the words for the learner's last line before the error, and its number."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        # A compiled library's frames name source files that are not on this machine.
        if is_learners(file := frame.f_code.co_filename) and not file.endswith((".pyx", ".pxi")):
            text = linecache.getline(file, line).strip()
            return f" at {Path(file).name}, line {line}" + (f" (`{text}`)" if text else ""), line
    return "", None


def described(error: BaseException) -> Crash:
    place, line = _place(error)
    if isinstance(error, SyntaxError):
        place = f" at {Path(error.filename or '').name}, line {error.lineno}"
        line = error.lineno
    said = f"{type(error).__name__}: {(str(error).splitlines() or [''])[0]}".rstrip(".: ")
    hint = next((text for pattern, text in _HINTS.items() if re.search(pattern, said)), "")
    if "broadcast" in hint and not re.search(r"\(\d+, ?\d+\)", said):
        hint = (
            "Two arrays have different lengths. w has one entry for each column, and the errors "
            "one for each row."
        )
    return Crash(
        f"It crashed{place} with {said}. {hint}".strip(),
        line,
        "broadcast" if "broadcast" in hint else "crash",
        said,
    )
