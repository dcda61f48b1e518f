"""Tells a file's format from its first bytes, since file names are often wrong."""

from __future__ import annotations

from collections.abc import Callable

from steepest.reading.formats import (
    archive,
    arrow,
    delimited,
    foreign,
    libsvm,
    parquet,
    records,
    statistical,
    workbook,
)
from steepest.reading.formats.part import Part, ReadOptions
from steepest.reading.formats.stream import File, Opener

# Each returns None for a file that is not in its format. They are tried in this order, and a file
# that none of them takes is read as delimited text.
FORMATS: list[Callable[[File], Part | None]] = [
    workbook.recognise,
    parquet.recognise,
    arrow.recognise,
    statistical.recognise,
    foreign.recognise,
    records.recognise,
    libsvm.recognise,
]


def open_file(name: str, opener: Opener, options: ReadOptions) -> Part:
    file = archive.unzipped(File(name, opener, options))
    part = next(filter(None, (recognise(file) for recognise in FORMATS)), None)
    return part or delimited.Delimited(file.text, file.head, file.options)
