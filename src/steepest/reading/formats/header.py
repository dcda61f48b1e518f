"""Finds the rows that head a text table, and makes one name for each column out of them."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from steepest.reading.cells import is_missing, looks_like_date, looks_like_number, number_in

_MOST_ROWS = 8  # in a header
_OF_PROSE = re.compile(r"^#.|\w\)?[,;:]$")  # a cell that is part of a comment or sentence
_CENSORED = re.compile(r"[<>≤≥~]=? ?[\d.,]+")  # a value, though it is no number
Test = Callable[[str], bool]
Measured = Mapping[int, Test]  # for each column of numbers or dates, what its cells pass


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def is_measure(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def measure_test(cells: tuple[str, ...]) -> Test | None:
    """Return the test that most of a column's cells pass.

    So a date above numbers is a name, not a value.
    """
    present = [cell for cell in cells if not is_missing(cell)]
    tests = (looks_like_number, is_measure)
    return next((test for test in tests if 2 * sum(map(test, present)) > len(present)), None)


def header_place(records: list[Record], measured: Measured, used: int, fields: int) -> int:
    """Find the header, which starts the last run of well-filled rows above the data."""

    def is_data(record: Record) -> bool:
        passed = sum(measured[j](record.cells[j]) for j in measured if j < len(record.cells))
        is_full = 2 * record.filled > used and (record.filled > 1 or fields == 1)
        return is_full and 2 * passed > len(measured)

    above = list(itertools.takewhile(lambda record: not is_data(record), records))
    start = next((k for k, record in enumerate(records) if 2 * record.filled > used), 0)
    if measured and len(above) < len(records):
        for k in range(start + 1, len(above)):
            is_apart = above[k].line > above[k - 1].line + 1 + _line_breaks(above[k - 1])
            is_wordy = not any(map(is_measure, above[k].cells))
            is_full = above[k].filled >= max(min(above[start].filled, fields), used)
            if (is_apart or len(above[start].cells) != fields) and is_wordy and is_full:
                start = k
    return start


def _line_breaks(record: Record) -> int:
    return "".join(record.cells).count("\n")


def line_after(record: Record) -> int:
    return record.line + 1 + _line_breaks(record)


def is_header(first: Record, rest: list[Record], measured: Measured) -> bool:
    cells = first.cells
    if not rest:
        return not any(map(is_measure, cells))
    if not measured:  # all text: a name does not turn up again in its own column
        others = (record for record in rest if record.cells != cells or len(rest) < 10)
        return not any(a == b != "" for record in others for a, b in zip(cells, record.cells))
    above = [j for j in measured if j < len(cells) and not is_missing(cells[j])]
    numbers = [cells[j] for j in above if measured[j](cells[j])]
    if not numbers:
        # "Na" may be sodium, but NA and ? above numbers are gaps in a row.
        has_gaps = any(cells[j] and not cells[j].istitle() for j in measured if j < len(cells))
        return bool(above) or not (has_gaps or any(cell in rest[0].cells for cell in cells if cell))
    if _are_steps_of_a_scale(first, rest, measured):
        return True
    if not all(map(str.isdecimal, numbers)):
        return len(above) > 2 * len(numbers)
    return len(above) > len(numbers) or _are_numbered_names(numbers, rest, measured)


def _are_steps_of_a_scale(first: Record, rest: list[Record], measured: Measured) -> bool:
    """Wavelengths and the like rise along a header, far from the values, beside a word."""
    steps, has_name = [], False
    for j, cell in enumerate(first.cells[:50]):
        below = [record.cells[j] for record in rest[:100] if j < len(record.cells)]
        if j not in measured:
            has_name |= bool(cell) and cell not in below and 2 * len(set(below)) <= len(below)
            continue
        step, *values = (number_in(text, ".") for text in (cell, *below))
        known = [value for value in values if value is not None]
        if step is None or len(known) < 10 or step <= 3 * max(known) - 2 * min(known):
            return False
        steps.append(step)
    return has_name and len(steps) > 1 and steps == sorted(set(steps))


def _are_numbered_names(numbers: list[str], rest: list[Record], measured: Measured) -> bool:
    """Years, and the 0, 1, 2 of an unnamed frame, are names if the rows below are nothing like."""
    values = [int(cell[:18]) for cell in numbers]
    steps = {later - earlier for earlier, later in itertools.pairwise(values)}
    are_years = all(1900 < value < 2100 for value in values) and len(steps) == 1 and 0 not in steps
    below = [r.cells[j] for r in rest[:20] for j in measured if j < len(r.cells)]
    alike = sum(c.isdecimal() and abs(int(c[:18]) - values[0]) < 100 for c in below)
    return (are_years or (values[0] == 0 and steps == {1})) and alike < 0.2 * max(1, len(below))


def further_rows(
    top: Record, rest: list[Record], measured: Measured, na_values: Sequence[str]
) -> list[Record]:
    """Return the rows of questions, units and the like that come between `top` and the data."""
    for count, record in enumerate(rest[:_MOST_ROWS]):
        body = rest[max(count + 1, min(_MOST_ROWS, len(rest) // 2)) :]
        has_values = any(cell in na_values or _CENSORED.fullmatch(cell) for cell in record.cells)
        if has_values or not body or not _continues_header(top, record, body, measured):
            return rest[:count]
    return []


def _continues_header(top: Record, record: Record, body: list[Record], measured: Measured) -> bool:
    """Return whether the record is a further row of the header.

    Such a row has no number where the data have them, and no label that the data have.
    """
    in_measures, in_labels, are_long = [], [], True
    for j, cell in enumerate(record.cells):
        if is_missing(cell):
            continue
        below = Counter(row.cells[j] for row in body if j < len(row.cells) and row.cells[j])
        # A survey has a column for each choice, in which every answer is that choice's own name.
        is_choice = list(below) == [cell] and not all(top.cells[j : j + 2])
        if (j in measured and measured[j](cell)) or (cell in below and not is_choice):
            return False
        if j in measured:
            in_measures.append(cell)
        elif is_choice or (below.total() >= 10 and 2 * len(below) <= below.total()):
            in_labels.append(cell)
            are_long &= cell.endswith(("?", "}")) or len(cell) > 2 * max(map(len, below))
    if in_measures:
        is_alone = sum(not is_missing(cell) for cell in record.cells) == 1
        is_unit = in_measures[0].startswith(("(", "["))
        return len(in_measures) + len(in_labels) > 1 or is_alone or is_unit
    is_repeated = len(set(in_labels)) < len(in_labels)
    has_unnamed = not all(top.cells[: len(record.cells)])
    return len(in_labels) > 1 and (is_repeated or are_long or has_unnamed)


def choices_of_names(rows: Sequence[Record], width: int) -> list[Record]:
    """Return each row that could name the columns, the likeliest first, and then all joined."""
    rows = [Record(row.line, [*row.cells, *[""] * width][:width]) for row in rows]
    if len(rows) == 1:
        return list(rows)
    # The first name may be empty, as that of a frame's index is.
    whole = [row for row in rows if len(set(row.cells)) == width and all(row.cells[1:])]
    whole = [row for row in whole if row.cells[0] or not any(other.cells[0] for other in rows[:-1])]
    whole.sort(key=lambda row: any(_OF_PROSE.search(cell) for cell in row.cells))
    return [*whole, Record(rows[0].line, _joined(rows)), *(row for row in rows if row not in whole)]


def _joined(rows: Sequence[Record]) -> list[str]:
    """Join the header's rows into names.

    A name that several columns share is told apart by the rows below it.
    """
    names: list[str] = []
    for cell in rows[0].cells:  # a name that spans several columns is written above the first
        names.append(cell or "".join(names[-1:]))
    for row in rows[1:]:
        uses = Counter(names)
        names = [
            f"{name} {cell}".strip() if uses[name] > 1 or not name else name
            for name, cell in zip(names, row.cells)
        ]
    return names
