"""Looks for classes of the target that have too few rows to learn."""

from __future__ import annotations

from collections.abc import Iterator

from steepest.data.design import Design
from steepest.data.folds import FOLDS
from steepest.errors import counted
from steepest.notes import Note
from steepest.table.dataset import Dataset


def rare_classes(dataset: Dataset, design: Design) -> Iterator[Note]:
    counts, spellings = design.targets.class_rows, dataset.counts.spellings
    if counts.max(initial=0) < 4 * FOLDS:  # every class is small, so none stands out
        return
    rare = [(name, rows) for name, rows in zip(dataset.classes or (), counts) if rows < FOLDS]
    for name, rows in rare[:5]:
        spelling = spellings.get(dataset.target.name, {}).get(name)
        where = f" ({spelling.first})" if spelling else ""
        yield Note(
            f"The class {name!r} has only {counted(rows, 'row')}{where}, too few to learn, which "
            "can spoil the cross-validated figures.",
            "If it is a slip, correct it or pass --drop-lines.",
            topic="rare classes",
        )
