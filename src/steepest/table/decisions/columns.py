"""Leaves out the columns that only say which row or which subject this is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from steepest.data.block import Block
from steepest.data.naming import names_step, names_subject
from steepest.errors import listing
from steepest.formula.terms.base import Column
from steepest.notes import Note, Option, decision
from steepest.reading.profile import ColumnProfile, Profile
from steepest.table.loading.planning import Loaded

_FEWEST_NUMBERED = 12  # rows
FEWEST_SUBJECTS = 10  # with fewer, a column is as likely to name kinds as subjects


def left_out(
    loaded: Loaded, columns: Sequence[Column], profile: Profile, sample: Callable[[], Block]
) -> Iterator[Note]:
    """Yield a decision on each column that should be no feature, as long as others remain."""
    roles, group = loaded.roles, loaded.parser.roles.get("group")
    features = list(loaded.features.values())
    remaining = len(columns)
    for column in columns:
        name, own, feature = (
            column.reader.name,
            profile.column(column.place),
            features[column.place],
        )
        if remaining == 1 or (feature.is_chosen and not roles.formula):
            continue
        is_subject = group and group.name == name and names_subject(name)
        if (
            is_subject
            and not column.call
            and not roles.formula
            and len(own.levels) >= FEWEST_SUBJECTS
        ):
            cause = f"Left out {name!r}: it says which subject each row is of."
            cure, option = "{} gives each subject an effect.", Option("categorical", name)
        elif roles.is_left_to_us(feature) and _counts_rows(column, own, sample):
            cause = f"Left out {name!r}: it numbers the rows, from {own.low:.0f} to {own.high:.0f}."
            cure, option = "{} keeps it.", Option("numeric", name)
        else:
            continue
        remaining -= 1
        yield decision(cause, cure, option, columns=(name,))


def _counts_rows(column: Column, profile: ColumnProfile, sample: Callable[[], Block]) -> bool:
    span = profile.high - profile.low + 1
    is_dense = (
        profile.low in (0, 1) and _FEWEST_NUMBERED <= profile.rows <= span <= 1.3 * profile.rows
    )
    if not (is_dense and column.reader.holds_amounts) or names_step(column.reader.name):
        return False
    values = sample().X.dense()[:, column.place]
    return not (values % 1).any() and len(np.unique(values)) == len(values)


def named_as_codes(names: Sequence[str]) -> Note:
    are = "is named like a code, so its" if len(names) == 1 else "are named like codes, so their"
    cause = f"{listing(names)} {are} numbers are fitted as labels."
    return decision(cause, "{} makes a quantity.", Option("numeric", ",".join(names)))
