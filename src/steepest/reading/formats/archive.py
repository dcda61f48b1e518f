"""A table in a zip file, which is read without unpacking it to disk."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from steepest.errors import InputError, listing
from steepest.reading.formats.stream import File, Opener

_OF_WORKBOOKS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_NOT_TABLES = {".md", ".pdf", ".html", ".htm", ".doc", ".docx", ".names", ".png", ".jpg", ".zip"}
_NOT_TABLES |= {".py", ".r", ".do", ".ipynb", ".sas7bcat"}


def unzipped(file: File) -> File:
    """Return the table inside a zip archive, or the file itself if it is not such an archive."""
    if not file.magic.startswith(b"PK\x03\x04"):
        return file
    try:
        with file.opener() as stream:
            names = zipfile.ZipFile(stream).namelist()
    except zipfile.BadZipFile:
        return file  # it may be a workbook, whose reader will say what is wrong
    if _OF_WORKBOOKS.intersection(names):
        return file
    tables = sorted(filter(_may_be_a_table, names))
    options = file.options
    chosen = [name for name in tables if options.sheet in (name, PurePosixPath(name).name)]
    if not tables:
        raise InputError(f"{file.name} is a zip file with no table in it, only {listing(names)}.")
    if len(tables) > 1 and not chosen:
        raise InputError(
            f"{file.name} holds {listing(tables, 12)}. Choose one with --sheet, or unpack it and "
            "give several."
        )
    name = (chosen or tables)[0]
    options = replace(options, sheet=None) if chosen else options
    return File(f"{file.name}/{name}", partial(_member, file.opener, name), options)


def _may_be_a_table(name: str) -> bool:
    path = PurePosixPath(name.lower())
    is_hidden = name.endswith("/") or any(part.startswith((".", "__macosx")) for part in path.parts)
    is_about = path.stem in ("readme", "license", "licence") or path.suffix in _NOT_TABLES
    return not (is_hidden or is_about)


@contextmanager
def _member(opener: Opener, name: str) -> Iterator[Any]:
    with opener() as stream, ExitStack() as stack:
        try:
            member = stack.enter_context(zipfile.ZipFile(stream).open(name))
        except (RuntimeError, zipfile.BadZipFile) as error:  # a password, or an unusual method
            raise InputError(f"Cannot open {name} in its zip file: {error}. Unpack it.") from error
        try:
            yield member
        except (zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{name} is damaged in its zip file: {error}. Copy it again."
            ) from error
