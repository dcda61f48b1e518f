"""The command line: parse, call the library, print. Nothing numerical loads until it is needed."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from steepest.cli import learn, lessons, models
from steepest.cli.console import say
from steepest.errors import DivergenceError, InputError
from steepest.text import PLAINLY
from steepest.version import __version__


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        """Run the command, and end quietly when a reader such as `head` leaves.

        Typer would end with status 1, which is that of a diverged fit.
        """
        try:
            return super().invoke(context)
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit from None


def _discard_output() -> None:
    """Discard standard output, since Python flushes it on exit and that would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


app = typer.Typer(
    cls=_Commands,
    help="Linear models that are right or say so, fast, and show their work.\n\n"
    "Try: steepest fit sample:diabetes",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_MODELS: list[Callable[..., None]] = [
    models.fit,
    models.predict,
    models.evaluate,
    models.effects,
    models.compare,
    models.export,
]
_LESSONS: list[Callable[..., None]] = [learn.learn, lessons.play, lessons.explain, lessons.check]
for panel, commands in ("Fit a model, and use it", _MODELS), ("Learn gradient descent", _LESSONS):
    for command in commands:
        needs_arguments = command not in (learn.learn, lessons.play)
        app.command(no_args_is_help=needs_arguments, rich_help_panel=panel)(command)


@app.callback(invoke_without_command=True)
def _root(
    version: bool = typer.Option(False, "--version", metavar="", help="Print the version."),
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # Looking for garbage among the libraries' objects, as they load and again at the end, would
    # take a third of a small job's time. `working` brings the usual rate back.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=PLAINLY)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are removed
    try:
        try:
            app(prog_name="steepest")
        finally:
            sys.stdout.flush()
    except (InputError, DivergenceError) as error:
        say("Error", error.with_flags)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        say(
            "Error",
            "Out of memory. Set a lower --memory, or use fewer columns or a lower --degree.",
        )
        sys.exit(2)
    except OSError as error:
        _discard_output()
        if not isinstance(error, BrokenPipeError):
            say("Error", f"{error}. Check the disk's free space and the paths given.")
        sys.exit(0 if isinstance(error, BrokenPipeError) else 2)
