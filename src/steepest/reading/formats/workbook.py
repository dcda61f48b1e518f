"""Excel workbooks. A sheet is written out as CSV, so that titles and headers are found alike."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

from steepest.errors import InputError, counted, listing
from steepest.reading.cells import number_in
from steepest.reading.formats.delimited import Delimited
from steepest.reading.formats.markup import (
    errors_in,
    hidden_rows,
    markup_of,
    merged_down,
    unsaved_formulas,
    with_known_errors,
)
from steepest.reading.formats.part import Part, ReadOptions
from steepest.reading.formats.stream import File, Stream

if TYPE_CHECKING:
    import fastexcel

MAX_UNPACKED = 2_000_000_000
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d ")
_EARLY = re.compile(r"(18\d|19[0-4])\d-\d\d-\d\d ")


def recognise(file: File) -> Part | None:
    if not file.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return None
    with file.opener() as stream:
        return _sheet_of(stream.read(), file.name, file.options)


def _sheet_of(data: bytes, name: str, options: ReadOptions) -> Part:
    import fastexcel  # here, so that other formats start sooner

    try:
        package = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if package:
            unpacked = sum(part.file_size for part in package.infolist())
            if unpacked > MAX_UNPACKED:
                raise InputError(
                    f"{name} unpacks to {unpacked:,} bytes, and the limit is {MAX_UNPACKED:,}. "
                    "Save the sheet as CSV."
                )
        try:
            book, sheet, columns = _read(data, name, options)
        except fastexcel.CalamineError as error:
            if not package or "cell error" not in str(error):
                raise
            book, sheet, columns = _read(with_known_errors(package), name, options)
        markup = markup_of(package, sheet) if package else b""
    except (zipfile.BadZipFile, fastexcel.FastExcelError, ParseError, KeyError) as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV, without a password."
        ) from error
    if merged := list(merged_down(markup)):
        headings = book.load_sheet(sheet, header_row=None, dtypes="string").selected_columns
        by_place = {heading.absolute_index: column for heading, column in zip(headings, columns)}
        for place, rows in merged:
            if cells := by_place.get(place, [])[rows]:
                by_place[place][rows] = cells[:1] * len(cells)
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(zip(*columns))
    stream = Stream(name, partial(io.BytesIO, out.getvalue().encode()), "utf-8")
    note = f"Read the sheet {sheet!r}, of {listing(book.sheet_names)}. --sheet chooses another."
    notes = [note] if options.sheet is None and len(book.sheet_names) > 1 else []
    part = Delimited(stream, out.getvalue(), replace(options, separator=","), notes)
    part.doubts = list(_doubts(name, markup, options))
    return part


def _read(
    data: bytes, name: str, options: ReadOptions
) -> tuple[fastexcel.ExcelReader, str, list[list[str]]]:
    import fastexcel

    book = fastexcel.read_excel(data)
    sheet = _chosen(book, name, options.sheet)
    return book, sheet, _columns(book, sheet, options.decimal)


def _doubts(name: str, markup: bytes, options: ReadOptions) -> Iterator[str]:
    if unsaved := unsaved_formulas(markup):
        yield (
            f"{name} has {counted(unsaved, 'formula')} with no saved value, read as empty. Open it "
            "in a spreadsheet program and save it, to work them out."
        )
    if errors := errors_in(markup):
        yield (
            f"{name} has {counted(errors.total(), 'cell')} with an error ({', '.join(errors)}), "
            "read as empty. Correct the formulas if those values matter."
        )
    if hidden := [row for row in hidden_rows(markup) if row not in options.drop_lines]:
        lines = ",".join(map(str, hidden[:20])) + (",..." if len(hidden) > 20 else "")
        yield (
            f"{name} has {counted(len(hidden), 'hidden or filtered row')}, used like the others. "
            f"To leave them out, pass --drop-lines {lines} or copy the visible rows to a new sheet."
        )


def _chosen(book: fastexcel.ExcelReader, name: str, sheet: str | int | None) -> str:
    names = book.sheet_names
    if sheet is None:
        loaded = (book.load_sheet(title, header_row=None, dtypes="string") for title in names)
        tables = (s.name for s in loaded if s.height > 1 and s.width > 1 and s.visible == "visible")
        return next(tables, names[0])
    known = {str(k): title for k, title in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if str(sheet).casefold() not in known:
        raise InputError(f"{name} has no sheet {sheet!r}. Give --sheet one of {listing(names)}.")
    return known[str(sheet).casefold()]


def _columns(book: fastexcel.ExcelReader, sheet: str, decimal: str | None) -> list[list[str]]:
    def read_as(kind: Any) -> list[list[Any]]:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
        return [column.to_pylist() for column in loaded.to_arrow().columns]

    columns = [list(map(_cell, *pair)) for pair in zip(read_as("string"), read_as("float"))]
    commas = decimal == "," or (not decimal and any(map(_has_decimal_commas, columns)))
    spelt = _with_comma if commas else str
    if commas:
        # Cells stored as numbers get a decimal comma too, to match those typed as text. Reading
        # the sheet as booleans shows which they are, since text then comes back as null.
        for column, stored in zip(columns, read_as("boolean")):
            column[:] = [c if flag is None else spelt(c) for c, flag in zip(column, stored)]
    if any(_EARLY.match(cell) for column in columns for cell in column):
        for place, (column, spans) in enumerate(zip(columns, read_as("duration"))):
            if _holds_spans(book, sheet, place, column):
                column[:] = [
                    cell if span is None else spelt(repr(span / timedelta(days=1)))
                    for cell, span in zip(column, spans)
                ]
    return columns


def _holds_spans(book: fastexcel.ExcelReader, sheet: str, place: int, column: list[str]) -> bool:
    """Return whether the column holds times of day or durations.

    They arrive as dates near 1900, and so do real dates of that time.
    """
    rows = [row for row, cell in enumerate(column) if _MOMENT.match(cell)]
    if not rows or not _EARLY.match(column[rows[0]]):
        return False
    if all(column[row].startswith("1899-12-31 ") for row in rows):
        return True
    first = book.load_sheet(sheet, header_row=None, skip_rows=rows[0], n_rows=1)
    return first.selected_columns[place].dtype == "duration"


def _with_comma(number: str) -> str:
    """Write a number with a decimal comma.

    Three decimals get a fourth, so that they cannot be taken for thousands.
    """
    return re.sub(r"(,\d{3})$", r"\g<1>0", number.replace(".", ","))


def _has_decimal_commas(column: list[str]) -> bool:
    marked = (cell for cell in column if "," in cell)
    return any(number_in(c, ".") is None and number_in(c, ",") is not None for c in marked)


def _cell(text: str | None, number: float | None) -> str:
    """fastexcel's text of a number has only nine decimals, so the number itself is used."""
    if number is None or text in ("true", "false") or (text and float(text) == number):
        return (text or "").replace("\r", " ").replace("\n", " ")  # so that lines are rows
    return repr(number)
