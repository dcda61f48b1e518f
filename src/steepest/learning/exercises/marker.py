"""Marks the exercises in another process, which a learner's code may hang or bring down."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import re
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from steepest.learning.exercises.catalogue import EXERCISES, Exercise
from steepest.learning.exercises.marking import Mark, mark

# Loops are stopped by a count of lines. This is only for code that waits or escapes that count.
PATIENCE_SECONDS = 60


def mark_all(folder: Path) -> list[Mark]:
    """Return a mark for each exercise. Only the first that is not done may have a picture."""
    marks: list[Mark] = []
    unfinished: list[Exercise] = []
    with contextlib.closing(_Marker(folder.resolve())) as marker:
        for exercise in EXERCISES:
            if needed := _first_imported(folder / exercise.file, unfinished):
                marks.append(Mark("waiting", f"It builds on {needed.file}, so finish that first."))
            else:
                marks.append(marker.mark(exercise, with_picture=not unfinished))
            if marks[-1].status != "done":
                unfinished.append(exercise)
    return marks


def _first_imported(path: Path, exercises: list[Exercise]) -> Exercise | None:
    source = path.read_text("utf-8", errors="replace")
    imported = re.findall(r"(?m)^\s*(?:from|import)\s+(\w+)", source)
    return next((earlier for earlier in exercises if Path(earlier.file).stem in imported), None)


class _Marker:
    """One process marks every exercise, and another takes its place if it is lost."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.process: Any = None

    def mark(self, exercise: Exercise, with_picture: bool) -> Mark:
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.connection, far_end = context.Pipe()
            self.process = context.Process(target=_serve, args=(far_end, self.folder), daemon=True)
            self.process.start()
            far_end.close()
        try:
            self.connection.send((exercise.number, with_picture))
            if self.connection.poll(PATIENCE_SECONDS):
                return self.connection.recv()
            message = (
                f"Your code gave no answer in {PATIENCE_SECONDS} seconds, so it was stopped. Look "
                "for a line that waits, or for an endless loop with a bare `except:` inside it."
            )
        except (EOFError, OSError):
            message = (
                "Your code ended Python itself, which leaves no error to show. It may have run "
                "out of memory. Run the file on its own to see how far it gets."
            )
        self.close()
        return Mark("wrong", message)

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None


def _serve(connection: Connection, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, and ends this.
    os.environ["MPLBACKEND"] = "Agg"  # Otherwise plt.show() would wait for its window to close.
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A stray write must not spoil the JSON.
    with contextlib.suppress(EOFError):
        while True:
            number, with_picture = connection.recv()
            connection.send(mark(EXERCISES[number - 1], folder, with_picture))
