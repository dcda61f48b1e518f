"""Excel workbooks. A sheet is written out as CSV, so that titles and headers are found alike."""

from __future__ import annotations

import csv
import io
import zipfile
from dataclasses import replace
from functools import partial

import fastexcel

from steepest.errors import InputError, listing
from steepest.tables.formats.delimited import Delimited
from steepest.tables.formats.part import Part, ReadOptions
from steepest.tables.formats.stream import Stream

MAX_UNPACKED = 2_000_000_000


def sheet_of(data: bytes, name: str, options: ReadOptions) -> Part:
    try:
        if data.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > MAX_UNPACKED:
                raise InputError(
                    f"{name} unpacks to {unpacked:,} bytes, and the limit is {MAX_UNPACKED:,}. "
                    "Save the sheet as CSV."
                )
        book = fastexcel.read_excel(data)
        sheet = _chosen(book, name, options.sheet)
        texts, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow().columns
            for kind in ("string", "float")
        )
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({str(error).splitlines()[0]}). "
            "Save it again as xlsx or CSV, without a password. Unpack a zip file first."
        ) from error
    out = io.StringIO()
    columns = (map(_cell, a.to_pylist(), b.to_pylist()) for a, b in zip(texts, numbers))
    csv.writer(out, lineterminator="\n").writerows(zip(*columns))
    stream = Stream(name, partial(io.BytesIO, out.getvalue().encode()), "utf-8")
    part = Delimited(stream, out.getvalue(), replace(options, separator=","))
    if options.sheet is None and len(book.sheet_names) > 1:
        note = f"Read the sheet {sheet!r}, of {listing(book.sheet_names)}. --sheet chooses another."
        part.notes = [note, *part.notes]
    return part


def _chosen(book: fastexcel.ExcelReader, name: str, sheet: str | int | None) -> str:
    names = book.sheet_names
    if sheet is None:
        loaded = (book.load_sheet(each, header_row=None) for each in names)
        tables = (s.name for s in loaded if s.height > 1 and s.width > 1 and s.visible == "visible")
        return next(tables, names[0])
    known = {str(k): each for k, each in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if str(sheet).casefold() not in known:
        raise InputError(f"{name} has no sheet {sheet!r}. Give --sheet one of {listing(names)}.")
    return known[str(sheet).casefold()]


def _cell(text: str | None, number: float | None) -> str:
    """fastexcel's text of a number has only nine decimals, so the number itself is used."""
    if number is None or text in ("true", "false") or (text and float(text) == number):
        return (text or "").replace("\r", " ").replace("\n", " ")  # so that lines are rows
    return repr(number)
