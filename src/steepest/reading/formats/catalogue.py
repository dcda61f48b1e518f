"""Tells a file's format from its first bytes, since file names are often wrong."""

from __future__ import annotations

from collections.abc import Callable

from steepest.reading.formats import (
    archive,
    arff,
    arrow,
    delimited,
    foreign,
    libsvm,
    parquet,
    records,
    statistical,
    workbook,
)
from steepest.reading.formats.part import Part
from steepest.reading.formats.stream import File

# Each returns None for a file that is not in its format. They are tried in this order, and a file
# that none of them takes is read as delimited text.
FORMATS: list[Callable[[File], Part | None]] = [
    workbook.recognise,
    parquet.recognise,
    arrow.recognise,
    statistical.recognise,
    foreign.recognise,
    records.recognise,
    arff.recognise,
    libsvm.recognise,
]


def open_file(file: File) -> Part:
    file = archive.unzipped(file)
    part = next(filter(None, (recognise(file) for recognise in FORMATS)), None)
    return part or delimited.Delimited(file.text, file.head, file.options)
