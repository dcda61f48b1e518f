"""Reads from a table's names and first rows which columns hold codes, subjects and times."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from steepest.data.block import Array
from steepest.data.naming import names_codes, names_time
from steepest.inference.residuals import FEWEST_CLUSTERS
from steepest.reading.columns import DateReader, NumberReader, Reader, UnreadableCell
from steepest.reading.label_reader import LabelReader
from steepest.reading.survey import Survey
from steepest.table.loading.roles import Roles

_CYCLES = ("day", "week", "month", "quarter")  # which say when only within a longer span


def _first_numbers(survey: Survey, name: str) -> Array:
    """Return the values in the first rows of a column of plain numbers, and otherwise none."""
    evidence = survey.evidence[name]
    is_plain = evidence.kind == NumberReader.kind and not evidence.unit and evidence.forms != [","]
    if not is_plain or name in survey.table.parts[0].labelled_names:
        return np.empty(0)
    reader = NumberReader(name, na_values=tuple(survey.options.na_values))
    try:
        values = reader.read(survey.seen[name][0], 0)[0]
    except UnreadableCell:
        return np.empty(0)
    return values[~np.isnan(values)]


def _are_codes(name: str, values: Array) -> bool:
    """Say whether numbers could be codes. Counts, such as of children, thin out from 0."""
    levels, rows = np.unique(values, return_counts=True)
    if not 2 < len(levels) <= len(values) / 2 or (levels % 1).any():
        return False
    half = len(levels) // 2
    thins_out = rows[:half].mean() > 4 * rows[half:].mean()
    return not ((levels[0] == 0 and thins_out) or _are_years_of_school(name, values))


def _are_years_of_school(name: str, values: Array) -> bool:
    """A column named `school` often holds those, which pile up at the usual ages of leaving."""
    levels, rows = np.unique(values, return_counts=True)
    if not ("school" in name.lower() and len(levels) > 8 and 12 <= levels[-1] <= 25):
        return False
    usual, are_few_low = levels[rows.argmax()], np.mean(values < 6) < 0.25
    return bool(are_few_low and 8 <= usual <= 16 and rows.max() > 2 * rows.mean())


def named_as_codes(survey: Survey, roles: Roles) -> list[str]:
    """Return the features whose names and values both say that their numbers are labels."""
    names = (feature.name for feature in roles.features if roles.is_left_to_us(feature))
    return [
        name
        for name in names
        if names_codes(name) and _are_codes(name, _first_numbers(survey, name))
    ]


def likely_groups(survey: Survey, roles: Roles) -> Iterator[str]:
    """Yield the columns that are named like a subject or a group, and that rows share."""
    for name in roles.possible_groups:
        kind, column = survey.evidence[name].kind, survey.seen[name][0].columns[0]
        if kind == LabelReader.kind or name in roles.labels or name in roles.clusters:
            count = len(pc.unique(column))
        else:
            values = _first_numbers(survey, name)
            is_term = any(feature.name == name for feature in roles.features)
            is_amount = (values % 1).any() or (is_term and _are_years_of_school(name, values))
            count = 0 if is_amount else len(np.unique(values))
        # The first rows of a long file may be nearly all of different subjects.
        if FEWEST_CLUSTERS <= count <= len(column) * (0.8 if len(column) < 2000 else 0.99):
            yield name


def likely_time(survey: Survey, roles: Roles) -> Reader | None:
    """Return the reader of a column of dates, or else of numbers that are named like a time."""
    for name in roles.possible_times:
        evidence = survey.evidence[name]
        is_of_birth = "birth" in name.lower() or name.lower() == "dob"
        if evidence.kind == DateReader.kind and len(evidence.forms) <= 1 and not is_of_birth:
            return DateReader(name, zone=evidence.zone)
    names = sorted(filter(names_time, roles.possible_times), key=lambda n: n.lower() in _CYCLES)
    for name in names:
        evidence = survey.evidence[name]
        if len(evidence.forms) <= 1 and len(_first_numbers(survey, name)):
            return NumberReader(name)
    return None
