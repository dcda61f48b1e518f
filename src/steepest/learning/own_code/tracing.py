"""Reads the variables of a learner's code, line by line, while it runs."""

from __future__ import annotations

import dis
import functools
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import InputError
from steepest.learning.own_code.trainer import Trainer

Array = np.ndarray
MOST_LINES = 5_000_000  # Lines are counted and not timed, so a busy machine changes nothing.
_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = (sysconfig.get_path("stdlib"), str(_PACKAGE), "<frozen")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class Variable(NamedTuple):
    """The scope is the function that has a local variable, and None for an attribute or a key."""

    scope: CodeType | None
    name: str


class Moment(NamedTuple):
    """A moment comes just after a line has run. `offset` is where that line's code starts."""

    frame: FrameType
    offset: int
    is_return: bool

    @property
    def is_in_loop(self) -> bool:
        """Say whether the line is inside a loop, or was called from inside one."""
        places = [(frame.f_code, frame.f_lasti) for frame in callers(self.frame)]
        places[0] = self.frame.f_code, self.offset
        return any(offset in loop for code, offset in places for loop in _loops(code))


class Enough(BaseException):
    """An observer raises this to end the run. A learner's `except Exception` does not catch it."""


@functools.lru_cache(256)
def _loops(code: CodeType) -> list[range]:
    """A loop is a jump backwards. The compiled code is read, as a notebook may keep no source."""
    jumps = (step for step in dis.get_instructions(code) if step.opcode in _JUMPS)
    return [range(jump.argval, jump.offset + 1) for jump in jumps if jump.argval <= jump.offset]


@functools.lru_cache(1024)
def _is_learners(file: str) -> bool:
    if file == str(_PACKAGE / "textbook.py"):
        return True
    return not (file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file)


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield the frame and the learner's frames that called it, back to the start of the run."""
    while frame is not None and frame.f_code is not Trainer.train.__code__:
        if _is_learners(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def variables_in(frame: FrameType) -> dict[Variable, Any]:
    """Return a frame's local variables, the attributes of its `self` and the items of its dicts."""
    variables = {}
    for name, value in frame.f_locals.items():
        if name == "self":
            for attribute, held in getattr(value, "__dict__", {}).items():
                variables[Variable(None, f"self.{attribute}")] = held
        elif isinstance(value, dict) and len(value) <= 20:
            for key, held in value.items():
                variables[Variable(None, f"{name}[{key!r}]")] = held
        else:
            variables[Variable(frame.f_code, name)] = value
    return variables


def as_numbers(value: Any, most: float = np.inf) -> Array | None:
    """Return a copy of a number, list or array, or None if it is something else or too long."""
    if isinstance(value, list | tuple):
        if len(value) > most:
            return None
    elif not isinstance(value, int | float) and not hasattr(value, "__array__"):
        return None
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    if numbers.dtype.kind not in "fiub" or not 0 < numbers.size <= most:
        return None
    return numbers.copy()


def trace(trainer: Trainer, X: Any, y: Any, observe: Callable[[Moment], None]) -> Any:
    """Train, and call `observe` after each line. Return the result, or None if it had enough."""
    lines = 0

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        if not _is_learners(frame.f_code.co_filename):
            return None
        offset = frame.f_lasti

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal lines, offset
            lines += 1
            if lines > MOST_LINES:
                raise Enough
            observe(Moment(frame, offset, event == "return"))
            offset = frame.f_lasti
            return on_line

        return on_line

    earlier_trace = sys.gettrace()
    sys.settrace(on_call)
    try:
        return trainer.train(X, y)
    except Enough:
        if lines > MOST_LINES:
            raise InputError(
                f"{trainer.name} was still running after {MOST_LINES:,} lines. Give it fewer "
                "epochs or rows, or see whether one of its loops never ends."
            ) from None
        return None
    finally:
        sys.settrace(earlier_trace)
