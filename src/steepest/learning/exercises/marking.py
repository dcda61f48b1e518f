"""Marks one exercise, by calling what the learner wrote on the cases of its tasks."""

from __future__ import annotations

import copy
import io
import textwrap
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from steepest.learning.exercises import comparing
from steepest.learning.exercises.catalogue import Exercise
from steepest.learning.exercises.running import (
    Printed,
    Stopped,
    Unwritten,
    guarded,
    importable,
    load,
)
from steepest.learning.exercises.task import Case, Results, Run, Task

Status = Literal["done", "not written", "wrong", "waiting"]
_DATA = ("x", "y", "z", "X", "Y", "Z", "X_new", "X_held", "y_held")
_PRINTED_LINES = 10
_UNREPEATABLE = (
    "The same call gives other numbers each time. To be checked, it must start from zero unless "
    "the exercise says otherwise, draw random numbers only from an rng that it is given, and keep "
    "nothing from one call to the next."
)


@dataclass(frozen=True)
class Mark:
    """The message has a blank line between paragraphs, and those that are code are indented."""

    status: Status
    message: str = ""
    picture: bytes | None = None  # This is a PNG file.


def mark(exercise: Exercise, folder: Path, with_picture: bool = False) -> Mark:
    folder = folder.resolve()
    with importable(folder):
        try:
            with guarded(folder, Printed()):
                module = load(folder / exercise.file)
        except Stopped as stop:
            return _stopped_mark(stop, "The file")
        for task in exercise.tasks:
            if task.name not in vars(module):
                return Mark(
                    "wrong",
                    f"The file has nothing called {task.name}. Give it that name again. To start "
                    "afresh, move or delete the file, and a new one will be written.",
                )
            task_mark = _Attempt(task, vars(module)[task.name], folder).mark(with_picture)
            if task_mark.status != "done":
                return task_mark
    return Mark("done")


def _stopped_mark(stop: Stopped, subject: str, *context: str) -> Mark:
    if isinstance(stop, Unwritten):
        request = f"{subject} is not finished yet. Put your own code in place of this line:"
        return Mark("not written", _paragraphs(request, str(stop)))
    return Mark("wrong", _paragraphs(str(stop), *context))


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


class _Attempt:
    """An attempt is what a learner wrote for one task."""

    def __init__(self, task: Task, written: Any, folder: Path) -> None:
        self.task, self.written, self.folder = task, written, folder
        self.printed: list[Printed] = []

    def run(self, case: Case) -> Results:
        given = copy.deepcopy(case)
        self.printed.append(Printed())
        with guarded(self.folder, self.printed[-1]):
            returned = self.task.use(self.written, given)
        for name in _DATA:
            if name in case and not np.array_equal(given[name], case[name]):
                raise Stopped(
                    f"Your code changes the {name} that it is given, so its caller's data is "
                    f"spoilt. A line such as `{name} -= ...` does that. Make a new array instead."
                )
        return comparing.as_results(self.task, returned)

    def mark(self, with_picture: bool) -> Mark:
        task, outcomes, stop = self.task, [], None
        try:
            for case in task.cases:
                outcomes.append(self.run(case))
        except Stopped as error:
            stop = error
        # One convention must fit every case, and the one that fits longest is the one they meant.
        solutions = [task.right, *task.also_right]
        matches = [comparing.cases_matched(task, solution, outcomes) for solution in solutions]
        failed = max(matches)
        if failed == len(task.cases):
            return Mark("done")
        case = task.cases[failed]
        usage = task.usage or f"{task.name}({', '.join(case)})"
        context = [f"The call was {usage}, with:", _written_out(case), self._shown_prints(failed)]
        if stop and failed == len(outcomes):
            return _stopped_mark(stop, task.name, *context)
        ours = partial(comparing.solved, task, solutions[matches.index(failed)])
        right = ours(case)
        difference = comparing.first_difference(task, outcomes[failed], right)
        cause = comparing.likely_cause(task, outcomes, failed, right)
        if self._varies(case, outcomes[failed]):
            cause = _UNREPEATABLE
        message = _paragraphs(
            difference,
            f"Likely cause: {cause}" if cause else "None of the usual mistakes gives that number.",
            *context,
        )
        return Mark("wrong", message, self._picture(case, ours) if with_picture else None)

    def _varies(self, case: Case, earlier: Results) -> bool:
        try:
            again = self.run(case)
        except Stopped:
            return False
        return not all(np.array_equal(again[name], earlier[name], True) for name in earlier)

    def _shown_prints(self, index: int) -> str:
        lines = [line[:200] for line in self.printed[index].getvalue().splitlines() if line.strip()]
        if not lines:
            return ""
        shown = lines[:_PRINTED_LINES] + ["..."] * (len(lines) > _PRINTED_LINES)
        return _paragraphs("Your code printed:", textwrap.indent("\n".join(shown), "    "))

    def _picture(self, case: Case, ours: Run) -> bytes | None:
        if self.task.picture is None:
            return None
        from matplotlib.figure import Figure

        def yours(other_case: Case) -> Results:
            results, right = self.run(other_case), ours(other_case)
            for name, values in results.items():
                if values.size == right[name].size:
                    results[name] = values.reshape(right[name].shape)
            return results

        figure, stream = Figure((6.4, 4.4), layout="constrained"), io.BytesIO()
        ax = figure.subplots()
        try:
            with np.errstate(all="ignore"):
                self.task.picture(ax, case, yours, ours)
                ax.spines[["top", "right"]].set_visible(False)
                ax.legend(fontsize="small")
                figure.savefig(stream, format="png", dpi=100)
        except (Stopped, ValueError, TypeError, IndexError, OverflowError):
            return None  # Results of the wrong shape cannot be drawn, and the words are enough.
        return stream.getvalue()


def _literal(value: Any) -> str:
    if isinstance(value, np.random.Generator):
        return "np.random.default_rng(0)"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()})"
    return repr(value)


def _written_out(case: Case) -> str:
    """Write the arguments as Python, which the learner can paste to try the call again."""
    lines = (
        textwrap.fill(
            f"{name} = {_literal(value)}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name, value in case.items()
    )
    return "\n".join(lines)
