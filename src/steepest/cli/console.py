"""Notes and progress, which go to standard error."""

from __future__ import annotations

import gc
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from steepest.errors import SteepestWarning
from steepest.progress import listening
from steepest.text import printable

_QUIET_SECONDS = 0.7
_LOG_SECONDS = 5.0
_USUAL_THRESHOLDS = gc.get_threshold()


def say(kind: str, text: str) -> None:
    print(f"{kind}: {printable(text)}", file=sys.stderr)


class _Display:
    """This shows bars on a terminal, and elsewhere an occasional line. Quick work shows neither."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.bars = stack, None
        self.tasks: dict[str, Any] = {}
        self.latest: dict[str, str] = {}
        self.due = time.monotonic() + (_QUIET_SECONDS if sys.stderr.isatty() else _LOG_SECONDS)
        self.said: set[str] = set()
        self.passes = 0

    def __call__(self, topic: str, text: str, fraction: float | None) -> None:
        if topic in ("compile", "note"):
            if text not in self.said:
                self.said.add(text)
                say("Note", text)
            return
        if topic == "pass" and fraction is not None:
            text, self.passes = f"Pass {self.passes + 1}: {text}", self.passes + (fraction == 1)
        self.latest[topic] = text
        if time.monotonic() < self.due:
            return
        if sys.stderr.isatty():
            self._draw(topic, text, fraction)
        else:
            say("Progress", "; ".join(self.latest.values()))
            self.due = time.monotonic() + _LOG_SECONDS

    def _draw(self, topic: str, text: str, fraction: float | None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        bars: Any = self.bars
        if bars is None:
            columns = BarColumn(20), TextColumn("{task.description}", markup=False)
            bars = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.bars = self.stack.enter_context(bars)
        if topic not in self.tasks:
            self.tasks[topic] = bars.add_task(text, total=None)
        bars.update(
            self.tasks[topic],
            description=text,
            total=None if fraction is None else 1,
            completed=fraction,
        )


@contextmanager
def working() -> Iterator[None]:
    """Show progress. Warnings are left to the caller, which prints them from the result."""
    gc.freeze()  # what has been loaded so far lasts to the end
    gc.set_threshold(*_USUAL_THRESHOLDS)
    with ExitStack() as stack, warnings.catch_warnings(), listening(_Display(stack)):
        warnings.simplefilter("ignore", SteepestWarning)
        yield
