"""Where a learner stands: what is done, what is next and what to do about it."""

from __future__ import annotations

import itertools
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steepest.learning.exercises.catalogue import EXERCISES, Exercise
from steepest.learning.exercises.marker import mark_all
from steepest.learning.exercises.marking import Mark
from steepest.learning.exercises.workbook import Workbook
from steepest.text import printable

_WIDTH = 80
_FINISHED = (
    "You have written gradient descent from a straight line to a neural network. Now write one "
    "from memory in an empty file, in any style, and try it with: steepest check FILE"
)


@dataclass(frozen=True)
class Standing:
    folder: Path
    marks: list[Mark]
    current: Exercise | None  # This is the first exercise that is not done.
    hints: list[str]
    picture: Path | None

    @classmethod
    def of(cls, workbook: Workbook, with_hint: bool) -> Standing:
        marks = mark_all(workbook.folder)
        for exercise, mark in zip(EXERCISES, marks):
            if mark.status != "done":
                hints = workbook.next_hints(exercise) if with_hint else []
                picture = workbook.show_picture(mark.picture)
                return cls(workbook.folder, marks, exercise, hints, picture)
        return cls(workbook.folder, marks, None, [], workbook.show_picture(None))

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {
                "file": exercise.file,
                "title": exercise.title,
                "done": mark.status == "done",
                "status": mark.status,
                "message": mark.message,
                "hints": self.hints if exercise is self.current else [],
                "picture": str(self.picture) if self.picture and exercise is self.current else None,
            }
            for exercise, mark in zip(EXERCISES, self.marks)
        ]

    def to_text(self, next_step: str) -> str:
        """Return the progress and the feedback, which ends with `next_step` while work remains."""
        done = sum(mark.status == "done" for mark in self.marks)
        paragraphs = [self._checklist(), f"{done} of {len(EXERCISES)} done."]
        if self.current is None:
            return _laid_out([*paragraphs, _FINISHED])
        paragraphs += [
            f"Next is exercise {self.current.number}: {self.current.title}. Open this file:",
            f"    {self.folder / self.current.file}",
            self.marks[self.current.number - 1].message,
        ]
        if self.picture:
            paragraphs += [
                "This picture has your result beside the right one:",
                f"    {self.picture}",
            ]
        for count, hint in enumerate(self.hints, 1):
            paragraphs.append(f"Hint {count} of {len(self.current.hints)}: {hint.rstrip()}")
        return _laid_out([*paragraphs, next_step])

    def _checklist(self) -> str:
        entries = [
            f"[{'x' if mark.status == 'done' else ' '}] {exercise.number:2} {exercise.title}"
            for exercise, mark in zip(EXERCISES, self.marks)
        ]
        half = (len(entries) + 1) // 2
        pairs = itertools.zip_longest(entries[:half], entries[half:], fillvalue="")
        return "\n".join(f"  {left:38}{right}".rstrip() for left, right in pairs)


def _laid_out(paragraphs: list[str]) -> str:
    """Wrap the prose, and keep the lines of what is indented. Both may hold the learner's text."""
    blocks = []
    for block in "\n\n".join(paragraphs).split("\n\n"):
        lines = [printable(line) for line in block.split("\n")]
        if block.startswith("  "):
            blocks.append("\n".join(lines))
        else:
            prose = " ".join(lines)
            blocks.append(
                textwrap.fill(prose, _WIDTH, break_long_words=False, break_on_hyphens=False)
            )
    return "\n\n".join(blocks)
