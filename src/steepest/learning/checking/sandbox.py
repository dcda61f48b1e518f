"""Runs a learner's code repeatably and for a limited time. It cannot contain hostile code."""

from __future__ import annotations

import contextlib
import ctypes
import io
import random
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np

_LIBRARIES = (str(Path(__file__).parent), str(Path(threading.__file__).parent), "<frozen")
_IMPORT_SECONDS, _GLANCE = 120.0, 0.1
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
    pass


@contextlib.contextmanager
def _repeatable() -> Iterator[None]:
    """Give unseeded generators the same seed each time, so two runs share their first epochs."""
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    if seed := getattr(sys.modules.get("torch"), "manual_seed", None):
        seed(0)
    try:
        with (
            mock.patch.object(np.random.bit_generator, "randbits", random.Random(0).getrandbits),
            mock.patch.object(sys, "stdin", io.StringIO()),
            mock.patch.object(time, "sleep"),
            contextlib.redirect_stdout(_Discard()),
            contextlib.redirect_stderr(_Discard()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Discard(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def guarded(function: Callable[[], Any], seconds: float) -> Any:
    ended: dict[str, Any] = {}

    def run() -> None:
        try:
            ended["value"] = function()
        except BaseException as error:
            ended["error"] = error

    thread = threading.Thread(target=run, daemon=True)
    with _repeatable():
        thread.start()
        frame = _waited_for(thread, seconds)
        if frame and thread.is_alive():
            place, line = _place(traceback.extract_stack(frame))
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Stopped)
            )
            thread.join(1)
            raise Crash(
                f"It was still running after {seconds:g} seconds, and was stopped{place}.",
                line,
                "never ends",
            )
    if "error" in ended:
        raise described(ended["error"])
    return ended["value"]


def _waited_for(thread: threading.Thread, seconds: float) -> FrameType | None:
    """Wait for the thread, and return the frame that it is in if it has not ended in time.

    A package's time to load or start does not count.
    """
    left = seconds
    end = time.monotonic() + seconds + _IMPORT_SECONDS
    frame = None
    while True:
        thread.join(_GLANCE)
        earlier = frame
        frame = sys._current_frames().get(thread.ident or 0)
        if not (frame and thread.is_alive()):
            return None
        files = [caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)]
        is_starting = frame is earlier and "site-packages" in files[0]
        left -= 0 if is_starting or any("importlib" in file for file in files) else _GLANCE
        if left <= 0 or time.monotonic() > end:
            return frame


def _place(stack: traceback.StackSummary) -> tuple[str, int | None]:
    learner_frames = [
        f
        for f in stack
        if not f.filename.startswith(_LIBRARIES) and "site-packages" not in f.filename
    ]
    if not learner_frames:
        return "", None
    code = f" (`{learner_frames[-1].line}`)" if learner_frames[-1].line else ""
    return (
        f" at {Path(learner_frames[-1].filename).name}, line {learner_frames[-1].lineno}{code}",
        learner_frames[-1].lineno,
    )


def described(error: BaseException) -> Crash:
    place, line = _place(traceback.extract_tb(error.__traceback__))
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
