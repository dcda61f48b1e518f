"""Works out from the first lines how a text table is laid out."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from steepest.errors import InputError
from steepest.reading.cells import is_missing, looks_like_date, looks_like_number
from steepest.reading.formats.part import ReadOptions, require_few_columns
from steepest.reading.formats.stream import MAX_LINE

_GAP = "  "  # as a separator: two or more spaces, between cells that may hold single ones
_SPACED = {
    " ": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t]+)'),
    _GAP: re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t]+(?: [^ \t]+)*)'),
}
_SEVERAL_NUMBERS = re.compile(r"[-+]?[\d.]+ +(?!\d{3}(?!\d))[-+]?[\d.]+( |$)")
Test = Callable[[str], bool]
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'

    def records(self, text: str, first: int, name: str) -> Iterator[Record]:
        if not self.quote:
            marks = {" ": r"[ \t]+", _GAP: r"\t| {2,}"}
            for line, row in enumerate(text.split("\n")[:-1], first):
                row = row.strip() if self.separator in marks else row
                cells = re.split(marks.get(self.separator) or re.escape(self.separator), row)
                yield Record(line, [cell.strip() for cell in cells])
            return
        if pattern := _SPACED.get(self.separator):
            for line, row in enumerate(text.split("\n")[:-1], first):
                yield Record(line, [a.replace('""', '"') or b for a, b in pattern.findall(row)])
            return
        text = re.sub(f"{self.quote} +(?={re.escape(self.separator)}|\n)", self.quote, text)
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )
        line = first
        try:
            for cells in reader:
                yield Record(line, [cell.strip() for cell in cells])
                line = first + reader.line_num
        except csv.Error:
            raise InputError(
                f"{name}, line {line} has a quote that is not closed where its cell ends. "
                "Close it, or double any quote inside a cell. If no cell is meant to be quoted, "
                "pass --quote none."
            ) from None


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    top: Record  # the header, or the first row
    has_header: bool
    width: int  # without empty columns at the end
    fields: int  # with them
    titles: list[Record]

    @property
    def first_line(self) -> int:
        """Of the data."""
        if not self.has_header:
            return self.top.line
        return self.top.line + 1 + "".join(self.top.cells).count("\n")


def layout_of(head: str, name: str, options: ReadOptions) -> Layout:
    skipped = options.skip_rows or 0
    lines = head.split("\n", skipped + 300)[skipped:-1]
    separator = options.separator
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        separator, lines[0] = separator or declared[1], ""
    lines = ["" if k in options.drop_lines else line for k, line in enumerate(lines, skipped + 1)]
    text = "\n".join(lines[: max(3, 2_000_000 // (1 + max(map(len, lines), default=0)))]) + "\n"
    quote = options.quote.removeprefix("none") if options.quote else _likely_quote(text, separator)
    tried = {}
    for mark in [separator] if separator else ["\t", ";", "|", ",", " ", _GAP]:
        tried[mark] = list[Record]()
        with contextlib.suppress(InputError):  # the full reading reports it, if it is real
            tried[mark].extend(Dialect(mark, quote).records(text, skipped + 1, name))
    separator = separator or _best_separator(tried)
    records = [record for record in tried[separator] if record.filled]
    if not records:
        list(Dialect(separator, quote).records(text, skipped + 1, name))
        raise InputError(f"{name} has no rows. Check that it was saved whole.")
    require_few_columns(len(records[-1].cells), name)
    if separator == "," and not options.separator and _is_column_of_decimal_commas(records):
        separator = ";"
        records = [Record(record.line, [",".join(record.cells)]) for record in records]
    elif separator == "," and not options.separator and _is_lone_name(records):
        separator, records[0] = (
            "\t",
            Record(records[0].line, [lines[records[0].line - skipped - 1]]),
        )
    return _arranged(Dialect(separator, quote), records, options)


def _likely_quote(text: str, separator: str | None) -> str:
    """Many programs separate by tabs just so that they need not quote anything."""
    rows = [line.split("\t") for line in text.split("\n") if line.strip()]
    is_regular = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    if is_regular and separator in (None, "\t"):
        opened = [cell for row in rows for cell in map(str.strip, row) if cell.startswith('"')]
        if not all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in opened):
            return ""
    single = re.findall(r"(?m)(?:^|[,;\t|])'[^'\n]*'(?=$|[,;\t|])", text)
    return "'" if len(single) > text.count('"') else '"'


def _is_lone_name(records: list[Record]) -> bool:
    """One name with a comma in it, such as `Size, m2`, above a single column."""
    top, *rows = records
    is_name = len(top.cells) > 1 and top.cells[-1] and not any(map(_is_measure, top.cells))
    return bool(is_name and rows) and all(len(row.cells) == 1 for row in rows)


def _usual_length(records: list[Record]) -> int:
    """Later rows count for a little more, since a title comes first."""
    votes: Counter[int] = Counter()
    for k, record in enumerate(records):
        votes[len(record.cells)] += 1000 + (k > 0) + (record.filled > 1)
    return votes.most_common(1)[0][0]


def _best_separator(tried: dict[str, list[Record]]) -> str:
    longest = max(sum(record.filled > 0 for record in records) for records in tried.values())

    def merit(mark: str) -> float:
        records = [record for record in tried[mark] if record.filled]
        if not records or (length := _usual_length(records)) == 1:
            return 0.0
        regular = [record.cells for record in records if len(record.cells) == length]
        cells = list(itertools.chain.from_iterable(regular[-20:]))[:2000]
        if mark in _SPACED and not any(map(looks_like_number, cells)):
            return 0.0
        # Left-over separators between numbers show that this one did not really split them.
        unsplit = any(_SEVERAL_NUMBERS.match(cell) for cell in cells) and mark != " "
        plain = sum(map(looks_like_number, cells)) / len(cells)
        score = len(regular) / longest * (0.6 if mark in _SPACED else 1)
        if unsplit and (mark != "," or plain < 0.8):
            score /= 2
        return score + 0.2 * plain if mark in "\t;|" else score

    best = max(tried, key=merit)
    return best if merit(best) > 0.15 else ","


def _arranged(dialect: Dialect, records: list[Record], options: ReadOptions) -> Layout:
    fields = _usual_length(records)
    regular = [record for record in records if len(record.cells) == fields]
    body = [record.cells for record in regular[len(regular) // 2 :]][-20:]
    used = sum(map(any, zip(*body)))  # how many columns hold anything
    measured = {j: test for j, cells in enumerate(zip(*body)) if (test := _measure_test(cells))}

    start = 0 if options.skip_rows is not None else _header_place(records, measured, used, fields)
    header = options.header
    if header is None:
        header = _is_header(records[start], records[start + 1 :], measured)
    if not header:  # without a header to mark where the table starts, only lone words are titles
        lone = [r.filled == 1 and not _is_measure("".join(r.cells)) for r in records[:start]]
        start = len(list(itertools.takewhile(bool, lone)))
    first = records[start]
    if header:
        first = Record(first.line, _lined_up(first.cells, body, dialect))
    ends = (max(j for j, cell in enumerate(r.cells) if cell) for r in [first, *regular])
    width = min(max(ends) + 1, len(first.cells) if header else fields)
    return Layout(dialect, first, bool(header), width, max(fields, width), records[:start])


def _header_place(records: list[Record], measured: dict[int, Test], used: int, fields: int) -> int:
    """The header is the first of the last run of well-filled rows above the data."""

    def is_data(record: Record) -> bool:
        found = sum(measured[j](record.cells[j]) for j in measured if j < len(record.cells))
        is_full = 2 * record.filled > used and (record.filled > 1 or fields == 1)
        return is_full and 2 * found > len(measured)

    above = list(itertools.takewhile(lambda record: not is_data(record), records))
    start = next((k for k, record in enumerate(records) if 2 * record.filled > used), 0)
    if measured and len(above) < len(records):
        for k in range(start + 1, len(above)):
            apart = above[k].line > above[k - 1].line + 1 or len(above[start].cells) != fields
            wordy = not any(map(_is_measure, above[k].cells))
            if apart and wordy and above[k].filled >= max(above[start].filled, used):
                start = k
    return start


def _is_column_of_decimal_commas(records: list[Record]) -> bool:
    """One name, right above numbers that a comma has split in two."""
    top, *rows = records
    named = len(top.cells) == 1 and not _is_measure(top.cells[0])
    texts = [",".join(row.cells) for row in rows]
    numbers = all(re.fullmatch(r"[-+]?[\d.]+(,\d+)?%?", t) or is_missing(t) for t in texts)
    return named and numbers and "," in "".join(texts) and rows[0].line == top.line + 1


def _lined_up(names: list[str], body: list[list[str]], dialect: Dialect) -> list[str]:
    """NumPy marks its header as a comment, and R gives no name to the names of its rows."""
    if dialect.separator in _SPACED and names[0] == "#" and len(names) == len(body[0]) + 1:
        return names[1:]
    starts = [cells[0] for cells in body]
    short = len(names) == len(body[0]) - 1 and any(cells[-1] for cells in body)
    if short and len(set(starts)) == len(starts) > 1:
        words = not any(map(_is_measure, starts))
        if words or (all(map(str.isdecimal, starts)) and starts == sorted(starts, key=int)):
            return ["", *names]
    return names


def _is_measure(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _measure_test(cells: tuple[str, ...]) -> Test | None:
    """What most of a column's cells pass. So a date above numbers is a name, not a value."""
    present = [cell for cell in cells if not is_missing(cell)]
    tests = (looks_like_number, _is_measure)
    return next((test for test in tests if 2 * sum(map(test, present)) > len(present)), None)


def _is_header(first: Record, rest: list[Record], measured: dict[int, Test]) -> bool:
    cells = first.cells
    if not rest:
        return not any(map(_is_measure, cells))
    if not measured:  # all text: a name does not turn up again in its own column
        return not any(a == b != "" for record in rest for a, b in zip(cells, record.cells))
    above = [j for j in measured if j < len(cells) and not is_missing(cells[j])]
    numbers = [cells[j] for j in above if measured[j](cells[j])]
    if not numbers:
        return bool(above) or not any(cell in rest[0].cells for cell in cells if cell)
    if not all(map(str.isdecimal, numbers)):
        return len(above) > 2 * len(numbers)
    return len(above) > len(numbers) or _are_numbered_names(numbers, rest, measured)


def _are_numbered_names(numbers: list[str], rest: list[Record], measured: dict[int, Test]) -> bool:
    """Years, and the 0, 1, 2 of an unnamed frame, are names if the rows below are nothing like."""
    low, count = int(numbers[0]), len(numbers)
    in_a_row = count > 1 and [int(cell) for cell in numbers] == list(range(low, low + count))
    below = [r.cells[j] for r in rest[:20] for j in measured if j < len(r.cells)]
    alike = sum(c.isdecimal() and abs(int(c) - low) < 100 for c in below) / max(1, len(below))
    return in_a_row and (low == 0 or 1900 < low < 2100) and alike < 0.2
