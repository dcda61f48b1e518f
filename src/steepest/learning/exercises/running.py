"""Runs a learner's code within limits, and says in plain words why it stopped."""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import io
import linecache
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn
from unittest import mock

import numpy as np

# Lines are counted and not timed, so that a verdict does not depend on how busy the machine is.
MOST_LINES = 1_000_000
_MOST_PRINTED = 2000
_SHAPES = (
    "Two arrays have shapes that do not fit. Print the .shape of each. X has a row for each "
    "example, so X @ w gives a number for each row, and X.T @ errors one for each weight."
)
# The first of these phrases that is in an error's type or message chooses the advice.
_ADVICE = {
    "IndentationError": "The lines of one block must all start with the same number of spaces.",
    "TabError": "Indent with spaces only, four for each level.",
    "SyntaxError": "Look there and on the line before for a missing bracket, colon or comma.",
    "NameError": "Check the spelling, and that the name is imported or set before this line.",
    "UnboundLocalError": "Give that variable a starting value before the loop.",
    "ModuleNotFoundError": "Check the spelling. The exercises need only NumPy and each other.",
    "ImportError": "Keep the names of the functions as they were, since later files import them.",
    "RecursionError": "The function calls itself without end. Did you mean to call another one?",
    "IndexError": "Positions count from 0, so the last of n things is at n - 1.",
    "broadcast": _SHAPES,
    "matmul": _SHAPES,
    "not aligned": _SHAPES,
    "truth value of an array": "An if takes one value. For a whole array, use np.where.",
    "Cannot cast ufunc": "The array holds whole numbers. Start from floats, as np.zeros does.",
    "Python scalars": "The math module takes one number. For an array, use np.exp and the like.",
    "bitwise_xor": "In Python a power is written **, and ^ is something else.",
    "for ^": "In Python a power is written **, and ^ is something else.",
    "NoneType": "Something is None. A function gives None if it ends without a return.",
    "positional argument": "Compare the call with the parameters in the function's def line.",
    "to unpack": "The names on the left of = must be as many as the values on its right.",
}


class Stopped(Exception):
    """The learner's code gave no result. The message says why, in paragraphs."""


class Unwritten(Stopped):
    """The learner has not yet replaced the line that stands in for a function's body."""


class _Interrupted(BaseException):
    """We end the learner's code with this, which their `except Exception` does not catch."""


class Printed(io.StringIO):
    """This keeps only the start of what is printed, since an endless loop may print."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, _MOST_PRINTED - self.tell())])
        return len(text)


def _refuse_input(*_: object) -> NoReturn:
    raise _Interrupted(
        "Your code calls input(), but nobody can type while it is being checked. The function is "
        'given all that it needs. Move your own experiments under `if __name__ == "__main__":`.'
    )


class _LineCounter:
    def __init__(self, folder: Path) -> None:
        self.folder, self.lines = str(folder), 0

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "call":
            if not _is_in(self.folder, frame.f_code.co_filename):
                return None
            frame.f_trace_opcodes = _spins(frame.f_code)
        self.lines += 1
        if self.lines > MOST_LINES:
            raise _Interrupted(
                f"Your code was still running after {MOST_LINES:,} lines, so a loop probably "
                "never ends. Check that what the loop tests is changed inside the loop, and "
                "that there is a limit on the epochs."
            )
        return self


@functools.lru_cache(256)
def _spins(code: CodeType) -> bool:
    """Say whether the code has a loop like `while True: pass`, which never starts a new line."""
    steps = dis.get_instructions(code)
    return any(step.opcode in dis.hasjrel and step.argval == step.offset for step in steps)


def _is_in(folder: str, file: str) -> bool:
    """Say whether a file is directly in the folder, which may also hold a virtual environment."""
    return file.startswith(folder) and str(Path(file).parent) == folder


@contextlib.contextmanager
def guarded(folder: Path, printed: Printed) -> Iterator[None]:
    """Run a block that calls the code in `folder`, and raise `Stopped` if that goes wrong."""
    earlier_trace = sys.gettrace()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        mock.patch.object(builtins, "input", _refuse_input),
        mock.patch.object(sys, "breakpointhook", lambda: None),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        try:
            sys.settrace(_LineCounter(folder))
            try:
                yield
            finally:
                sys.settrace(earlier_trace)
        except NotImplementedError as error:
            raise Unwritten(_place(error, folder)) from error
        except (Exception, SystemExit, _Interrupted) as error:
            raise Stopped(_described(error, folder)) from error


def _place(error: BaseException, folder: Path) -> str:
    """Return the last line of the learner's that ran, with its file and number."""
    places = [(step.filename, step.lineno) for step in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    for file, number in reversed(places):
        if number and _is_in(str(folder), file):
            linecache.checkcache(file)
            return (
                f"    {Path(file).name}, line {number}: {linecache.getline(file, number).strip()}"
            )
    return ""


def _described(error: BaseException, folder: Path) -> str:
    advice = ""
    if isinstance(error, _Interrupted):
        summary = str(error)
    elif isinstance(error, SystemExit):
        summary = "Your code ends the whole program, as exit() does. Use return or break instead."
    else:
        kind = type(error).__name__
        if isinstance(error, SyntaxError):
            summary = f"Python cannot read your code: {error.msg}."
        else:
            summary = f"Your code stopped with {kind}: {str(error)[:300].strip()}"
        advice = next((text for key, text in _ADVICE.items() if key in f"{kind} {error}"), "")
    return "\n\n".join(filter(None, [summary, _place(error, folder), advice]))


@contextlib.contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Let the files in the folder import each other, and then forget them, as they may change."""
    sys.path_importer_cache.pop(str(folder), None)
    known = set(sys.modules)
    # The folder comes last, so that a learner's file called random.py hides nothing.
    with (
        mock.patch.object(sys, "path", [*sys.path, str(folder)]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        try:
            yield
        finally:
            for name in set(sys.modules) - known:
                if _is_in(str(folder), getattr(sys.modules[name], "__file__", None) or ""):
                    del sys.modules[name]


def load(path: Path) -> ModuleType:
    """Run a file as an import would, so that its `__main__` part is left out."""
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.modules[path.stem] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
