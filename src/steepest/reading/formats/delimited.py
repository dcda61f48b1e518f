"""CSV, TSV and tables aligned with spaces.

Arrow parses a run of lines when each is plainly one full row. Any other run is read by Python's
`csv`, which is slower but can say on which line something is wrong.
"""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from steepest.errors import InputError, counted, listing
from steepest.reading.arrays import as_numpy, text_column
from steepest.reading.formats.header import choices_of_names
from steepest.reading.formats.layout import Layout, layout_of
from steepest.reading.formats.part import Cells, Chunk, Part, ReadOptions, loose_name
from steepest.reading.formats.stream import RUN, Run, Stream

PIECE = 1 << 25  # the bytes of a file that one worker reads
_USUAL_MISSING = ["", "NA", "N/A", "NaN", "nan", "?", "null", "NULL"]


class Delimited(Part):
    def __init__(
        self, stream: Stream, head: str, options: ReadOptions, notes: Sequence[str] = ()
    ) -> None:
        self.earlier_notes = notes
        self.stream, self.name, self.options = stream, stream.name, options
        self._lay_out(layout_of(head, self.name, options))
        first = self.layout.top[0].line
        self.top_line = head.split("\n", first)[first - 1].encode() + b"\n"

    def first_row(self) -> Sequence[str]:
        return self.choices[0].cells

    def prefer_names(self, names: Collection[str]) -> None:
        asked = set(map(loose_name, names))
        shared = [len(asked.intersection(map(loose_name, row.cells))) for row in self.choices]
        if self.has_header and max(shared) > shared[0]:
            self.choices.insert(0, self.choices.pop(shared.index(max(shared))))
            self._take_names()

    def read_first_row(self, as_header: bool) -> None:
        if self.options.header is None:
            self._lay_out(replace(self.layout, has_header=as_header))

    def _lay_out(self, layout: Layout) -> None:
        self.layout, self.choices = layout, choices_of_names(layout.top, layout.width)
        self.has_header, self.separator = layout.has_header, layout.dialect.separator
        self._take_names()

    def _take_names(self) -> None:
        layout, self.notes = self.layout, self.earlier_notes
        if layout.titles:
            title = " ".join(filter(None, layout.titles[0].cells))[:40]
            self.notes = [
                *self.notes,
                f"Skipped {counted(len(layout.titles), 'line')} above the table in {self.name}, "
                f"from line {layout.titles[0].line} ({title!r}). --skip-rows changes that.",
            ]
        if self.has_header and len(layout.top) > 1:
            self.notes = [
                *self.notes,
                f"Lines {layout.top[0].line} to {layout.first_line - 1} of {self.name} are its "
                f"header, which names the columns {listing(self.first_row(), 4)}. --header "
                "keeps it to one line.",
            ]
        if not (layout.dialect.quote or self.options.quote):
            stray = f"{self.name} has stray quotes, so quotes are read as ordinary letters."
            self.notes = [*self.notes, f"{stray} --quote changes that."]
        self.name_columns(self.first_row() if self.has_header else [""] * layout.width)

    def chunks(self) -> Iterator[Chunk]:
        size = min(max(RUN, 2000 * self.layout.fields), 4 * RUN)
        for run in self.stream.runs(size, self.layout.dialect.quote):
            above = self.layout.first_line - run.first
            if above < run.count:
                if above > 0:
                    run = Run(
                        run.data.split(b"\n", above)[-1], run.first + above, run.count - above
                    )
                yield partial(self._cells, run)

    def pieces(self) -> Sequence[Part]:
        pieces = []
        for stream in self.stream.split(PIECE, self.layout.dialect.quote):
            pieces.append(copy.copy(self))
            pieces[-1].stream = stream
        return pieces

    def _cells(self, run: Run, wanted: Mapping[int, bool]) -> Cells:
        dropped = any(0 <= line - run.first < run.count for line in self.options.drop_lines)
        quote = self.layout.dialect.quote.encode()
        separator = self.separator
        spaced = (
            quote and quote in run.data and (b" " + quote in run.data or quote + b" " in run.data)
        )
        if separator.isascii() and " " not in separator and not (dropped or spaced):
            empty = _empty_lines_at_end(run)  # which Arrow passes over
            for as_numbers in (True, False):
                with contextlib.suppress(pa.ArrowInvalid):
                    columns = self._by_arrow(run, wanted, as_numbers)
                    could_be_names = not (as_numbers and any(wanted.values()))
                    if could_be_names and self._repeats_header(run):
                        break
                    lines = np.arange(run.first, empty.start)
                    if columns and _is_one_row_a_line(list(columns.values()), len(lines)):
                        return Cells(columns, lines, f"{self.name}, line", list(empty))
                    break
        return self._by_python(run, wanted)

    def _repeats_header(self, run: Run) -> bool:
        """Files that were joined, and long listings, have their header again further down."""
        line = self.top_line
        return self.has_header and (run.data.startswith(line) or b"\n" + line in run.data)

    def _by_arrow(
        self, run: Run, wanted: Mapping[int, bool], as_numbers: bool
    ) -> dict[int, pa.Array]:
        types = {j: pa.float64() if n and as_numbers else pa.string() for j, n in wanted.items()}
        types |= dict.fromkeys(range(self.layout.width, self.layout.fields), pa.null())
        # Blocks that fit the cache parse faster, but Arrow would cut one inside a quoted cell.
        quote = self.layout.dialect.quote
        quoted = quote and quote.encode() in run.data
        table = csv.read_csv(
            pa.py_buffer(run.data),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(run.data) + 1 if quoted else 1 << 20,
                column_names=[str(j) for j in range(self.layout.fields)],
            ),
            csv.ParseOptions(delimiter=self.separator, quote_char=quote or False),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={str(j): kind for j, kind in types.items()},
                include_columns=[str(j) for j in types],
                null_values=[*_USUAL_MISSING, *self.options.na_values],
            ),
        )
        return {j: column.combine_chunks() for j, column in zip(wanted, table.columns)}

    def _by_python(self, run: Run, wanted: Mapping[int, bool]) -> Cells:
        rows, lines, blank, width = [], [], [], self.layout.width
        text = run.data.decode()
        if dropped := set(self.options.drop_lines):
            numbered = enumerate(text.split("\n"), run.first)
            text = "\n".join("" if k in dropped else line for k, line in numbered)
        if width == 1:  # writers quote a lone missing value, to tell it from a blank line
            text = re.sub('(?m)^""$', "NA", text)
        for line, cells in self.layout.dialect.records(text, run.first, self.name):
            if not any(cells):
                blank += [] if line in dropped else [line]
            elif self.has_header and any(cells == row.cells for row in self.layout.top):
                continue
            elif len(cells) < width or any(cells[width:]):
                raise InputError(
                    f"{self.name}, line {line} has {counted(len(cells), 'cell')}, but the table "
                    f"has {counted(width, 'column')}. Correct the line, or pass --drop-lines "
                    f"{line}. If every line is like it, check --separator and --skip-rows."
                )
            else:
                rows.append(cells)
                lines.append(line)
        columns = {j: text_column([row[j] for row in rows]) for j in wanted}
        return Cells(columns, np.array(lines, np.intp), f"{self.name}, line", blank)


def _empty_lines_at_end(run: Run) -> range:
    tail, stop = run.data[-100:], run.first + run.count
    return range(stop + 1 - (len(tail) - len(tail.rstrip(b"\n"))), stop)


def _is_one_row_a_line(columns: list[pa.Array], lines: int) -> bool:
    """Return whether each line gave one row, and no row is blank.

    Arrow would let an unclosed quote swallow the lines after it.
    """
    if len(columns[0]) != lines:
        return False
    blank = np.ones(lines, bool)
    for column in columns:
        if pa.types.is_string(column.type):
            blank &= as_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
        else:
            blank &= np.isnan(as_numpy(column))
        if not blank.any():
            return True
    return False
