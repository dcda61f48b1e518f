"""Works out from the first lines how a text table is laid out."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from steepest.errors import InputError
from steepest.reading.cells import is_missing, looks_like_number
from steepest.reading.formats.header import (
    Measured,
    Record,
    further_rows,
    header_place,
    is_header,
    is_measure,
    line_after,
    measure_test,
)
from steepest.reading.formats.part import ReadOptions, require_few_columns
from steepest.reading.formats.stream import MAX_LINE

_GAP = "  "  # as a separator: two or more spaces, between cells that may hold single ones
_SPACED = {
    " ": re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t]+)'),
    _GAP: re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t]+(?: [^ \t]+)*)'),
}
_SEVERAL_NUMBERS = re.compile(r"[-+]?[\d.]+ +(?!\d{3}(?!\d))[-+]?[\d.]+( |$)")
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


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
    top: list[Record]  # the rows of the header, or else the first row
    has_header: bool
    width: int  # without empty columns at the end
    fields: int  # with them
    titles: list[Record]

    @property
    def first_line(self) -> int:
        """Return the number of the line on which the data start."""
        return line_after(self.top[-1]) if self.has_header else self.top[0].line


def layout_of(head: str, name: str, options: ReadOptions) -> Layout:
    skipped = options.skip_rows or 0
    lines = head.split("\n", skipped + 300)[skipped:-1]
    separator = options.separator
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        separator, lines[0] = separator or declared[1], ""
    lines = ["" if k in options.drop_lines else line for k, line in enumerate(lines, skipped + 1)]
    text = "\n".join(lines[: max(3, 2_000_000 // (1 + max(map(len, lines), default=0)))]) + "\n"
    quote = options.quote.removeprefix("none") if options.quote else _likely_quote(text, separator)
    numbers_from = skipped + 1 + _start_of_numbers(text.split("\n"))
    tried = {
        mark: _first_records(Dialect(mark, quote), text, skipped + 1, numbers_from)
        for mark in ([separator] if separator else ["\t", ";", "|", ",", " ", _GAP])
    }
    separator = separator or _best_separator(
        {mark: _from_line(records, numbers_from - 1) for mark, records in tried.items()}
    )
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
    return _arranged(Dialect(separator, quote), records, options, numbers_from)


def _start_of_numbers(lines: list[str]) -> int:
    """Return the place of the run of numeric lines that fills most of the rest, or else 0."""
    filled = [k for k, line in enumerate(lines) if line.strip()]
    for has_numbers, group in itertools.groupby(filled, lambda k: _is_numeric(lines[k])):
        run = list(group)
        rest = len(filled) - filled.index(run[0])
        if has_numbers and len(run) >= max(3, 0.6 * rest):
            return run[0]
    return 0


def _is_numeric(line: str) -> bool:
    words = re.findall(r"[^\s,;|]+", line[:2000])
    numbers = sum(bool(re.fullmatch(r"\W?\d[-\d.:/eE+]*\W?", word)) for word in words)
    return not line.startswith(("#", "%")) and 4 * numbers >= len(words) > 0


def _from_line(records: list[Record], line: int) -> list[Record]:
    return [record for record in records if record.line >= line]


def _first_records(dialect: Dialect, text: str, first: int, numbers_from: int) -> list[Record]:
    """Split the first lines into records.

    This stops at a faulty quote, which the full reading reports, unless it is in prose at the top.
    """
    records: list[Record] = []
    while True:
        done = line_after(records[-1]) if records else first
        rest = text.split("\n", done - first)[-1]
        with contextlib.suppress(InputError):
            records.extend(dialect.records(rest, done, ""))
            return records
        failed = line_after(records[-1]) if records else first
        if failed >= numbers_from - 1:
            return records
        records.append(Record(failed, [text.split("\n")[failed - first]]))


def _likely_quote(text: str, separator: str | None) -> str:
    """Guess the quote mark, if there is one.

    Many programs separate by tabs just so that they need not quote anything.
    """
    rows = [line.split("\t") for line in text.split("\n") if line.strip()]
    is_regular = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    if is_regular and separator in (None, "\t"):
        opened = [cell for row in rows for cell in map(str.strip, row) if cell.startswith('"')]
        if not all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in opened):
            return ""
    single = re.findall(r"(?m)(?:^|[,;\t|])'[^'\n]*'(?=$|[,;\t|])", text)
    return "'" if len(single) > text.count('"') else '"'


def _is_lone_name(records: list[Record]) -> bool:
    """Return whether one name with a comma in it, such as `Size, m2`, heads a single column."""
    top, *rows = records
    is_name = len(top.cells) > 1 and top.cells[-1] and not any(map(is_measure, top.cells))
    return bool(is_name and rows) and all(len(row.cells) == 1 for row in rows)


def _usual_length(records: list[Record]) -> int:
    """Return the commonest number of cells in a row.

    Later rows count for a little more, since a title comes first.
    """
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


def _arranged(
    dialect: Dialect, records: list[Record], options: ReadOptions, numbers_from: int
) -> Layout:
    table = _from_line(records, numbers_from - 1) or records
    fields = _usual_length(table)
    regular = [record for record in table if len(record.cells) == fields]
    body = [record.cells for record in regular[len(regular) // 2 :]][-20:]
    used = sum(map(any, zip(*body)))  # how many columns hold anything
    measured = {j: test for j, cells in enumerate(zip(*body)) if (test := measure_test(cells))}

    start = prose = 0
    if options.skip_rows is None:
        prose = _end_of_prose(records, numbers_from, used, fields)
        start = prose + header_place(records[prose:], measured, used, fields)
    has_header = options.header
    if has_header is None:
        has_header = is_header(records[start], records[start + 1 :], measured)
    if has_header:
        first = Record(records[start].line, _lined_up(records[start].cells, body, dialect))
        below = [] if options.header else records[start + 1 :]
        top = [first, *further_rows(first, below, measured, options.na_values)]
        if start and not options.header and _names_the_rest(records[start - 1], first, used):
            start -= 1
            top.insert(0, records[start])
    else:  # without a header to mark where the table starts, only prose and lone words are titles
        pairs = itertools.pairwise(records[prose : start + 1])
        lone = (_is_title(*pair, measured, fields) for pair in pairs)
        start = prose + len(list(itertools.takewhile(bool, lone)))
        top = [records[start]]
    ends = (max(j for j, cell in enumerate(r.cells) if cell) for r in [*top, *regular])
    width = min(max(ends) + 1, len(top[0].cells) if has_header else fields)
    return Layout(dialect, top, bool(has_header), width, max(fields, width), records[:start])


def _is_title(record: Record, below: Record, measured: Measured, fields: int) -> bool:
    """A lone label with all its cells, right above the rows, is a row whose others are gaps."""
    if record.filled > 1 or is_measure("".join(record.cells)):
        return False
    is_label = not any(record.cells[j] for j in measured if j < len(record.cells))
    return not (is_label and len(record.cells) == fields and line_after(record) == below.line)


def _end_of_prose(records: list[Record], numbers_from: int, used: int, fields: int) -> int:
    """Return the place of the first record after any prose at the top.

    Prose has lines of every length, where the header and the rows have about one.
    """
    above = [record for record in records if record.line < numbers_from]
    fits = [len(r.cells) >= used - 1 and not any(r.cells[fields + 1 :]) for r in above[:-1]]
    fits = [fit and not _is_comment(r) for fit, r in zip(fits, above)]
    end = max((k + 1 for k, is_fitting in enumerate(fits) if not is_fitting), default=0)
    # One odd line among rows that fit is a fault in the table, which must be reported.
    is_mostly_table = 2 * sum(fits[:end]) >= end and fits[:1] == [True] and above[0].filled >= used
    return 0 if is_mostly_table else end


def _is_comment(record: Record) -> bool:
    """A header may be marked as a comment too, but it has no numbers."""
    return record.cells[0].startswith(("#", "%")) and any(map(is_measure, record.cells))


def _names_the_rest(above: Record, header: Record, used: int) -> bool:
    """A sparse row just above the header is part of it if it has the names that are lacking."""
    lacking = [j for j, name in enumerate(header.cells[:used]) if not name]
    is_near = line_after(above) == header.line and len(above.cells) == len(header.cells)
    return is_near and above.filled > 1 and bool(lacking) and all(above.cells[j] for j in lacking)


def _is_column_of_decimal_commas(records: list[Record]) -> bool:
    """Return whether a single name is right above numbers that a comma has split in two."""
    top, *rows = records
    named = len(top.cells) == 1 and not is_measure(top.cells[0])
    texts = [",".join(row.cells) for row in rows]
    numbers = all(re.fullmatch(r"[-+]?[\d.]+(,\d+)?%?", t) or is_missing(t) for t in texts)
    return named and numbers and "," in "".join(texts) and rows[0].line == top.line + 1


def _lined_up(names: list[str], body: list[list[str]], dialect: Dialect) -> list[str]:
    """Line the names up with the columns below them.

    NumPy marks its header as a comment, and R gives no name to the names of its rows.
    """
    is_marked = names[0] in ("#", "%") or names[0].endswith(":")
    if dialect.separator in _SPACED and is_marked and len(names) == len(body[0]) + 1:
        return names[1:]
    starts = [cells[0] for cells in body]
    short = len(names) == len(body[0]) - 1 and any(cells[-1] for cells in body)
    if short and len(set(starts)) == len(starts) > 1:
        words = not any(map(is_measure, starts))
        if words or (all(map(str.isdecimal, starts)) and starts == sorted(starts, key=int)):
            return ["", *names]
    return names
