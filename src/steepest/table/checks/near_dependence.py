"""Looks for columns of numbers that the other columns nearly determine."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steepest.errors import listing
from steepest.notes import Note
from steepest.table.checks.evidence import Evidence

_MOST_ROWS = 3000


def near_dependence(evidence: Evidence) -> Iterator[Note]:
    """Name the columns that the others nearly determine, so that their own effects are vague."""
    dataset, sample = evidence.dataset, evidence.sample
    computed = dataset.loaded.roles.computed  # such as a square, which is meant to resemble x
    columns = [column for column in sample.straight_columns() if column.reader.name not in computed]
    if evidence.inference.errors is None or len(columns) < 2:
        return
    values = np.column_stack([sample.values(column.place) for column in columns])
    values = values[~np.isnan(values).any(axis=1)][:_MOST_ROWS]
    if len(values) < 5 * len(columns) or not np.ptp(values, axis=0).all():
        return
    sizes, directions = np.linalg.eigh(np.corrcoef(values, rowvar=False))
    if not sizes[0] > 1e-12:  # an exact dependence has a warning of its own
        return
    inflation = directions**2 @ (1 / sizes)
    names = [column.reader.name for column, factor in zip(columns, inflation) if factor > 100]
    if names:
        yield Note(
            f"Other columns nearly determine {listing(names, 6)} (variance inflation up to "
            f"{inflation.max():,.0f}). A large p there does not show that a column has no effect.",
            columns=tuple(names),
        )
