"""Tells a file's format from its first bytes, since file names are often wrong."""

from __future__ import annotations

from collections.abc import Callable

from steepest.reading.formats import columnar, delimited, foreign, libsvm, workbook
from steepest.reading.formats.part import Part, ReadOptions
from steepest.reading.formats.stream import File, Opener

# Each returns None for a file that is not in its format. They are tried in this order, and a file
# that none of them takes is read as delimited text.
FORMATS: list[Callable[[File], Part | None]] = [
    workbook.recognise,
    columnar.recognise,
    foreign.recognise,
    libsvm.recognise,
]


def open_file(name: str, opener: Opener, options: ReadOptions) -> Part:
    file = File(name, opener, options)
    part = next(filter(None, (recognise(file) for recognise in FORMATS)), None)
    return part or delimited.Delimited(file.text, file.head, options)
