"""Opens files or a frame as one table, and finds its columns by name."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import tempfile
import unicodedata
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from steepest.errors import InputError, listing
from steepest.tables.formats.columnar import Frame, Parquet
from steepest.tables.formats.delimited import Delimited
from steepest.tables.formats.libsvm import Libsvm, is_libsvm
from steepest.tables.formats.part import Part, ReadOptions, listed
from steepest.tables.formats.samples import sample
from steepest.tables.formats.stream import Stream


class Table:
    def __init__(self, source: Any, options: ReadOptions) -> None:
        self.options = options
        self.stamps: dict[str, tuple[int, int]] = {}
        self.parts = [self._open(each) for each in _expanded(source)]
        if not self.parts:
            raise InputError("No file was given.")
        self.names, self.is_sparse = self.parts[0].names, self.parts[0].is_sparse
        self.name = self.parts[0].name if len(self.parts) == 1 else f"{len(self.parts):,} files"
        if any(part.is_sparse != self.is_sparse for part in self.parts):
            raise InputError(
                "LIBSVM files cannot be joined to other tables. Give files of one kind."
            )

    def _open(self, source: Any) -> Part:
        if not isinstance(source, str):
            if hasattr(source, "columns") or isinstance(source, Mapping):
                return Frame(source)
            raise InputError(f"Give a path, paths or a data frame, not a {type(source).__name__}.")
        if source.startswith("sample:") and not os.path.exists(source):
            return sample(source)
        name = "standard input" if source == "-" else source
        try:
            if source != "-" and os.path.isfile(source):
                path = os.path.abspath(source)
                self.stamps[path] = _stamp(path)
                return _part(name, partial(open, path, "rb"), self.options)
            return _part(name, _Copy(source).open, self.options)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error

    def require_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if not os.path.exists(path) or _stamp(path) != stamp:
                raise InputError(
                    f"{path} changed while it was in use. Run again once it is complete."
                )

    def column(self, given: object, flag: str) -> str:
        """The name of a column that was given by name, or by its number from 1."""
        text = str(given).strip()
        place = None if isinstance(given, int) else find(text, self.names)
        if place is None and text.isdecimal() and 1 <= int(text) <= len(self.names):
            place = int(text) - 1
        if place is None:
            raise InputError(
                f"{flag} names {text!r}, but {self.name} has no such column. "
                f"Its columns are {listing(self.names, 30)}."
            )
        return self.names[place]

    def columns(self, given: Any, flag: str) -> list[str]:
        if isinstance(given, str) and given in self.names:  # a name may hold a comma
            return [given]
        items = given if isinstance(given, list | tuple) else listed(given)
        return list(dict.fromkeys(self.column(each, flag) for each in items))


def _loose(name: str) -> str:
    return re.sub(r"^# (?=.)|[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find(name: str, names: Sequence[str]) -> int | None:
    return places_of([name], names)[0]


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Case, spaces and underscores are ignored, unless they tell two columns apart."""
    exact, loose, asked = {name: j for j, name in enumerate(names)}, dict[str, Any](), set(wanted)
    for j, name in enumerate(names):
        if name not in asked:
            loose[_loose(name)] = None if _loose(name) in loose else j
    return [exact[name] if name in exact else loose.get(_loose(name)) for name in wanted]


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _expanded(source: Any) -> Iterator[Any]:
    for each in source if isinstance(source, list | tuple) else [source]:
        each = os.path.expanduser(each) if isinstance(each, str | os.PathLike) else each
        if isinstance(each, str) and os.path.isdir(each):
            files = sorted(p for p in Path(each).iterdir() if p.is_file() and p.name[0] not in "._")
            yield from map(str, files)
        elif isinstance(each, str) and not os.path.exists(each):
            yield from sorted(glob.glob(each)) or [each]
        else:
            yield each


class _Copy:
    """Of a pipe, which can be read only once."""

    def __init__(self, source: str) -> None:
        handle, self.path = tempfile.mkstemp(prefix="steepest-")
        weakref.finalize(self, os.unlink, self.path)
        with open(handle, "wb") as copy:
            if source == "-":
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with open(source, "rb") as pipe:
                    shutil.copyfileobj(pipe, copy)

    def open(self) -> BinaryIO:
        return open(self.path, "rb")


def _part(name: str, opener: Any, options: ReadOptions) -> Part:
    """The format is told by the first bytes, since names are often wrong."""
    with opener() as stream:
        magic = stream.read(4)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from steepest.tables.formats.workbook import sheet_of

            return sheet_of(magic + stream.read(), name, options)
    if magic == b"PAR1":
        return Parquet(name, opener)
    text, head = Stream(name, opener, options.encoding), b""
    for run in text.runs(1 << 18):
        head += run.data
        lines = run.first + run.count - (options.skip_rows or 0)
        if lines > 300 or (lines > 4 and len(head) > 1 << 20):
            break
    if head.count(0) > len(head) / 10:
        raise InputError(
            f"{name} is not text, Parquet or a workbook. If it is, try --encoding utf-16."
        )
    if not options.separator and is_libsvm(head.decode()):
        return Libsvm(text, options)
    return Delimited(text, head.decode(), options)
