"""Leaves out the columns that only say which row or which subject this is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from steepest.data.block import Block
from steepest.data.naming import names_case, names_step, names_subject
from steepest.errors import listing
from steepest.formula.terms.base import Column
from steepest.inference.dependence import is_sorted
from steepest.notes import Note, Option, decision
from steepest.reading.profile import ColumnProfile, Profile
from steepest.table.loading.leaving_out import leaving_out
from steepest.table.loading.planning import Loaded

_FEWEST_NUMBERED = 12  # rows
FEWEST_SUBJECTS = 10  # with fewer, a column is as likely to name kinds as subjects


def left_out(
    loaded: Loaded, columns: Sequence[Column], profile: Profile, draw_rows: Callable[[], Block]
) -> Iterator[Note]:
    """Yield a decision on each column that should be no feature, as long as others remain."""
    roles, features = loaded.roles, list(loaded.features.values())
    remaining = len(columns)
    for column in columns:
        name, own, feature = (
            column.reader.name,
            profile.column(column.place),
            features[column.place],
        )
        if remaining == 1 or (feature.is_chosen and not roles.formula):
            continue
        is_subject = (
            name in loaded.groups and names_subject(name) and len(own.levels) >= FEWEST_SUBJECTS
        )
        if is_subject and not (column.call or roles.formula):
            note = leaving_out(name, "it says which subject each row is of", "categorical")
        elif roles.is_left_to_us(feature) and _counts_rows(column, own, draw_rows):
            why = f"it numbers the rows, from {own.low:.0f} to {own.high:.0f}"
            note = leaving_out(name, why, "numeric")
        else:
            continue
        remaining -= 1
        yield note


def _counts_rows(column: Column, profile: ColumnProfile, draw_rows: Callable[[], Block]) -> bool:
    name, span = column.reader.name, profile.high - profile.low + 1
    is_dense = _FEWEST_NUMBERED <= profile.rows <= span <= 1.3 * profile.rows
    is_from_the_start = profile.low in (0, 1) or names_case(name)
    if not (is_dense and is_from_the_start and column.reader.holds_amounts) or names_step(name):
        return False
    values = draw_rows().X.column(column.place)
    # Out of order and under a telling name, such numbers are more likely an experiment's settings.
    is_plain = is_sorted(values) or names_case(name) or len(name) <= 3
    return is_plain and not (values % 1).any() and len(np.unique(values)) == len(values)


def codes_decision(names: Sequence[str]) -> Note:
    are = "is named like a code, so its" if len(names) == 1 else "are named like codes, so their"
    cause = f"{listing(names)} {are} numbers are fitted as labels."
    return decision(cause, "{} makes a quantity.", Option("numeric", ",".join(names)))
