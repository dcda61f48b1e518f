"""Finds totals and footers, which would be fitted as if they were data."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.tables.formats.part import Cells
from steepest.tables.reading import Reading, Spellings, distinct_texts
from steepest.tables.values import code_of

_TOTAL = r"(grand |sub[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)"
_LAST_ROW = re.compile(rf"(?i)({_TOTAL}|average|mean):?")
_LONGEST_FOOTER = 5
_ANY_ROW = re.compile(rf"(?i)\b{_TOTAL}\b")


def refuse_subtotals(
    readings: Sequence[Reading],
    X: Array,
    y: Array,
    spellings: Mapping[str, Spellings],
    cells: Cells,
) -> None:
    """Rows called a total that add up their group, or all rows. "Total" alone may be a level."""
    called = np.zeros(len(y), bool)
    for j, reading in enumerate(readings[:-1]):
        if labels := list(filter(_ANY_ROW.search, spellings.get(reading.name, ()))):
            called |= np.isin(X[:, j], [code_of(label, reading.keep_case) for label in labels])
    if not called.any():
        return
    numeric = [each.kind == "number" for each in readings]
    values, rows = np.column_stack([X, y])[:, numeric], np.flatnonzero(called)
    sums = np.nancumsum(values * ~called[:, None], axis=0)
    groups = np.diff(sums[rows], axis=0, prepend=0)
    for row, size, group in zip(rows, np.diff(rows, prepend=-1) - 1, groups):
        stated = np.abs(values[row]) > 0
        for total in [sums[-1]] + [group] * int(size > 1):
            agreeing = np.isclose(values[row], total, 1e-4, 0) & stated
            if agreeing.sum() >= max(1 + (len(rows) > len(y) / 3), stated.sum() / 2 + 0.5):
                _refuse(cells, int(row), "it adds up other rows", cells.lines[rows[:50]])


def refuse_last_total(
    readings: Sequence[Reading], values: Array, above: Array, cells: Cells
) -> None:
    """A last row that equals the sum of those `above` it."""
    numeric = np.array([each.kind == "number" for each in readings]) & ~np.isnan(values[-1])
    largest = np.fmax.reduce(np.abs(values[:-1]), axis=0, initial=0.0)
    adds_up = numeric & (np.abs(values[-1]) > largest) & np.isclose(values[-1], above, 1e-4, 0)
    if adds_up.sum() >= max(2 - np.isnan(values[-1]).any(), numeric.sum() / 2):
        why = f"{readings[int(adds_up.argmax())].name!r} is the sum of the rows above"
        _refuse(cells, -1, why, cells.lines[-1:])


def refuse_called_total(names: Sequence[str], cells: Cells, line: int) -> None:
    """The row on `line`, if it alone is called a total or an average."""
    row = int(np.searchsorted(cells.lines, line))
    for j, column in cells.columns.items():
        texts, places = distinct_texts(column)
        text = texts[places[row]]
        if _LAST_ROW.fullmatch(text) and np.count_nonzero(places == places[row]) == 1:
            _refuse(cells, row, f"{names[j]!r} is {text!r}", [line])


def refuse_footer(X: Array, gaps: Array, cells: Cells) -> None:
    """Last rows that are set apart, and empty where no other row is. `gaps` counts by column."""
    after = [line for line in cells.blank if cells.lines[0] < line < cells.lines[-1]]
    is_apart = bool(after) and np.count_nonzero(cells.lines > after[-1]) <= _LONGEST_FOOTER
    lines = cells.lines[cells.lines > after[-1]] if is_apart else cells.lines[-1:]
    empty = np.isnan(X[-len(lines) :])
    alone = np.count_nonzero(empty.all(axis=0) & (gaps == len(lines)))
    if alone >= (X.shape[1] / 2 if is_apart else max(2, X.shape[1] - 1)):
        raise InputError(
            f"{cells.place(-len(lines))} looks like a footer: it is empty where every other row "
            f"has a value. Pass --drop-lines {','.join(map(str, lines))} to leave it out, or "
            "--keep-totals if it is data."
        )


def _refuse(cells: Cells, row: int, why: str, lines: Sequence[int] | Array) -> NoReturn:
    raise InputError(
        f"{cells.place(row)} looks like a row of totals: {why}. Pass --drop-lines "
        f"{','.join(map(str, lines))} to leave such rows out, or --keep-totals if they are data."
    )
