"""The answer to a question about a column: a table whose rows say what they are of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steepest.data.block import Array
from steepest.reading.formats.part import distinct
from steepest.table.questions.comparing import Results
from steepest.table.questions.figures import UNSETTLED


@dataclass(frozen=True)
class Answer:
    title: str  # a sentence that says what the estimates are
    quantity: str  # the same in a few words, for an axis
    of: str
    results: Results
    level: float
    values: Sequence[Any] = ()  # of the column, for each of the results' levels. A slope has none
    versus: Sequence[Any] = ()  # what each of those is compared with
    by: str | None = None
    groups: Sequence[Any] = ()
    classes: Sequence[str] = ()
    neutral: float | None = None  # the estimate that means no effect
    remark: str = ""  # that goes with every row
    notes: Sequence[str] = field(default_factory=list)

    @property
    def figures(self) -> dict[str, Array]:
        return {name: part for name, part in self.results._asdict().items() if part is not None}

    def rows(self) -> list[dict[str, Any]]:
        """Return a dictionary for each estimate, in which a figure that is unknown is None."""
        figures = self.figures
        axes = [
            (self.by, self.groups, 0),
            (self.of, self.values, 1),
            ("versus", self.versus, 1),
            ("class", self.classes, 2),
        ]
        axes = [(name, labels, axis) for name, labels, axis in axes if len(labels)]
        names = distinct([str(name) for name, _, _ in axes], taken=[*figures, "note"])
        has_notes = self.remark or np.isnan(self.results.estimate).any()

        rows = []
        for place in np.ndindex(self.results.estimate.shape):
            row = {name: labels[place[axis]] for name, (_, labels, axis) in zip(names, axes)}
            for name, part in figures.items():
                row[name] = float(part[place]) if math.isfinite(part[place]) else None
            if has_notes:
                row["note"] = UNSETTLED if row["estimate"] is None else self.remark
            rows.append(row)
        return rows
