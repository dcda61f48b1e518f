"""Finds totals and footers, which would be fitted as if they were data."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.base import Storage
from steepest.errors import InputError
from steepest.reading.columns import Reader, distinct_texts
from steepest.reading.formats.part import Cells, Chunk
from steepest.reading.profile import Profile
from steepest.reading.spellings import Spellings

_TOTAL = r"(grand |sub[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)"
_LAST_ROW = re.compile(rf"(?i)({_TOTAL}|average|mean):?")
_LONGEST_FOOTER = 5
# The same labels come again in every chunk.
_is_called_total = functools.lru_cache(1 << 14)(re.compile(rf"(?i)\b{_TOTAL}\b").search)


class TotalsCheck:
    """This looks for totals in one file, and is given each chunk in turn.

    `readers` has the readers of the features, and then that of the target.
    """

    def __init__(self, readers: Sequence[Reader], names: Sequence[str]) -> None:
        self.readers, self.names, self.rows = readers, names, 0
        self.sums = np.zeros(len(readers))
        self.gaps = np.zeros(len(readers) - 1)
        self.last: tuple[Block, Cells, Chunk] | None = None

    def add(
        self,
        block: Block,
        profile: Profile,
        spellings: Mapping[str, Spellings],
        cells: Cells,
        chunk: Chunk,
    ) -> None:
        if len(block):
            _refuse_subtotals(self.readers, block.X, block.y, spellings, cells)
            self.last, self.rows = (block, cells, chunk), self.rows + len(block)
            self.sums += np.append(profile.total, block.weights @ block.y)
            self.gaps += profile.missing

    def after(self, earlier: TotalsCheck) -> TotalsCheck:
        """Take in the check of the rows before these."""
        self.rows, self.last = self.rows + earlier.rows, self.last or earlier.last
        self.sums, self.gaps = self.sums + earlier.sums, self.gaps + earlier.gaps
        return self

    def finish(self) -> None:
        """Look at the last rows of the file."""
        if not self.last:
            return
        block, cells, chunk = self.last
        measures = {reader.name for reader in self.readers if not reader.holds_labels}
        if others := {j: False for j, name in enumerate(self.names) if name not in measures}:
            _refuse_called_total(self.names, chunk(others), cells.lines[-1])
        if self.rows > 4:
            values = np.column_stack([block.X.dense(), block.y])
            above = self.sums - block.weights[-1] * values[-1]
            _refuse_last_total(self.readers, values, above, cells)
        if self.rows > 10:
            _refuse_footer(block.X.dense(), self.gaps, cells)


def _refuse_subtotals(
    readers: Sequence[Reader],
    X: Storage,
    y: Array,
    spellings: Mapping[str, Spellings],
    cells: Cells,
) -> None:
    """Refuse rows that are called a total and add up their group, or all rows.

    The name is not enough, since "Total" may be a level.
    """
    called = np.zeros(len(y), bool)
    for j, reader in enumerate(readers[:-1]):
        if labels := list(filter(_is_called_total, spellings.get(reader.name, ()))):
            called |= np.isin(X.column(j), list(map(reader.code, labels)))
    if not called.any():
        return
    numeric = [reader.holds_amounts for reader in readers]
    values = np.column_stack([X.dense(), y])[:, numeric]
    rows = np.flatnonzero(called)
    sums = np.nancumsum(values * ~called[:, None], axis=0)
    groups = np.diff(sums[rows], axis=0, prepend=0)
    for row, size, group in zip(rows, np.diff(rows, prepend=-1) - 1, groups):
        stated = np.abs(values[row]) > 0
        for total in [sums[-1], group] if size > 1 else [sums[-1]]:
            agreeing = np.isclose(values[row], total, 1e-4, 0) & stated
            if agreeing.sum() >= max(1 + (len(rows) > len(y) / 3), stated.sum() / 2 + 0.5):
                _refuse(cells, int(row), "it adds up other rows", cells.lines[rows[:50]])


def _refuse_last_total(
    readers: Sequence[Reader], values: Array, above: Array, cells: Cells
) -> None:
    """Refuse a last row that equals the sum of those `above` it."""
    numeric = np.array([reader.holds_amounts for reader in readers]) & ~np.isnan(values[-1])
    largest = np.fmax.reduce(np.abs(values[:-1]), axis=0, initial=0.0)
    adds_up = numeric & (np.abs(values[-1]) > largest) & np.isclose(values[-1], above, 1e-4, 0)
    if adds_up.sum() >= max(2 - np.isnan(values[-1]).any(), numeric.sum() / 2):
        why = f"{readers[int(adds_up.argmax())].name!r} is the sum of the rows above"
        _refuse(cells, -1, why, cells.lines[-1:])


def _refuse_called_total(names: Sequence[str], cells: Cells, line: int) -> None:
    """Refuse the row on `line` if it alone is called a total or an average."""
    row = int(np.searchsorted(cells.lines, line))
    for j, column in cells.columns.items():
        texts, places = distinct_texts(column)
        text = texts[places[row]]
        if _LAST_ROW.fullmatch(text) and np.count_nonzero(places == places[row]) == 1:
            _refuse(cells, row, f"{names[j]!r} is {text!r}", [line])


def _refuse_footer(X: Array, gaps: Array, cells: Cells) -> None:
    """Refuse last rows that are set apart, and empty where no other row is.

    `gaps` counts the gaps in each column.
    """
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
