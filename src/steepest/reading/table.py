"""Opens files or a frame as one table, and finds its columns by name."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from steepest.errors import InputError, NoRows, nearest
from steepest.files import expanded
from steepest.reading.formats import lazy
from steepest.reading.formats.catalogue import open_file
from steepest.reading.formats.columnar import Frame
from steepest.reading.formats.part import Part, ReadOptions, listed, loose_name
from steepest.reading.formats.partitioned import with_partitions
from steepest.reading.formats.samples import sample
from steepest.reading.formats.stream import File
from steepest.reading.records import as_columns, records_in

LINE_BITS = 40  # a row's `Block.line` is its line in these low bits, and its part's number above


def line_number(line: int) -> int:
    return int(line) % (1 << LINE_BITS)


class Table:
    def __init__(self, source: object, options: ReadOptions) -> None:
        self.options = options
        self.stamps: dict[str, tuple[int, int]] = {}
        if (records := records_in(source)) is not None:
            if not records:
                raise NoRows("No file or row was given.")
            source = as_columns(records)
        sources = list(expanded(source))
        given = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        is_folder = isinstance(given, str | os.PathLike) and not os.path.isfile(given)
        self.short_names = _short_names([path for path in sources if isinstance(path, str)])
        self.parts = [self._open(origin, is_folder or len(sources) > 1) for origin in sources]
        if not self.parts:
            raise InputError("No file was given.")
        for number, part in enumerate(self.parts):
            part.number = number
        self.is_sparse = self.parts[0].is_sparse
        self.name = self.parts[0].name if len(self.parts) == 1 else f"{len(self.parts):,} files"
        if any(part.is_sparse != self.is_sparse for part in self.parts):
            raise InputError(
                "LIBSVM files cannot be joined to other tables. Give files of one kind."
            )

    def _open(self, source: object, is_one_of_many: bool) -> Part:
        if not isinstance(source, str):
            return _from_object(source)
        if source.startswith("sample:") and not os.path.exists(source):
            return sample(source)
        name = "standard input" if source == "-" else self.short_names[source]
        try:
            if source != "-" and os.path.isfile(source):
                path = os.path.abspath(source)
                self.stamps[path] = _stamp(path)
                part = open_file(File(name, partial(_open_binary, path), self.options, Path(path)))
                return with_partitions(part, Path(path)) if is_one_of_many else part
            return open_file(File(name, lazy.copy_of_pipe(source).open, self.options))
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from error

    @property
    def names(self) -> list[str]:
        return self.parts[0].names

    def prefer_names(self, names: Collection[str]) -> None:
        """The first file goes by the names that are asked for, and the others by the first."""
        self.parts[0].prefer_names(names)
        for part in self.parts[1:]:
            part.prefer_names(self.names)

    def places(self, lines: Sequence[int] | np.ndarray) -> str:
        """Say in words where some rows are, given their values of `Block.line`."""
        by_part: dict[Part, list[str]] = {}
        for line in lines:
            by_part.setdefault(self.parts[line >> LINE_BITS], []).append(str(line_number(line)))
        phrases = []
        for part, numbers in by_part.items():
            file = f"{part.name}, " if len(self.parts) > 1 else ""
            plural = "s" if len(numbers) > 1 else ""
            phrases.append(f"{file}{part.row_word}{plural} {', '.join(numbers)}")
        return "; ".join(phrases)

    def require_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if not os.path.exists(path) or _stamp(path) != stamp:
                raise InputError(
                    f"{path} changed while it was in use. Run again once it is complete."
                )

    def column(self, given: object, flag: str) -> str:
        """Return the name of a column that was given by name, or else by its number from 1."""
        text = str(given).strip()
        place = find(text, self.names)
        is_number = text.isdecimal() and not self.parts[0].has_numbered_columns
        if place is None and is_number and 1 <= int(text) <= len(self.names):
            place = int(text) - 1
        if place is None:
            raise InputError(
                f"{flag} names {text!r}, but {self.name} has no such column. "
                + nearest(text, self.names, "Its columns")
            )
        return self.names[place]

    def columns(self, given: object, flag: str) -> list[str]:
        if isinstance(given, str) and given in self.names:  # a name may hold a comma
            return [given]
        items = given if isinstance(given, list | tuple) else listed(given)
        return list(dict.fromkeys(self.column(name, flag) for name in items))


def find(name: str, names: Sequence[str]) -> int | None:
    return places_of([name], names)[0]


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return the place of each wanted name, or None if it is absent.

    Case, spaces and underscores are ignored, unless they tell two columns apart.
    """
    exact = {name: j for j, name in enumerate(names)}
    loose = dict[str, int | None]()
    asked = set(wanted)
    for j, name in enumerate(names):
        if name not in asked:
            loose[loose_name(name)] = None if loose_name(name) in loose else j
    return [exact[name] if name in exact else loose.get(loose_name(name)) for name in wanted]


def _short_names(paths: Sequence[str]) -> dict[str, str]:
    """Name each file with only as many of its folders as tell it from the others."""
    parts = {path: Path(os.path.abspath(path)).parts for path in paths}
    names: dict[str, str] = {}
    for depth in range(1, 1 + max(map(len, parts.values()), default=0)):
        uses = Counter(whole[-depth:] for whole in set(parts.values()))
        for path, whole in parts.items():
            if path not in names and uses[whole[-depth:]] == 1:
                names[path] = "/".join(whole[-depth:])
    return names


def _open_binary(path: str) -> BinaryIO:
    return open(path, "rb")


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _from_object(source: Any) -> Part:
    if hasattr(type(source), "npartitions"):
        return lazy.from_dask(source)
    if hasattr(type(source), "sink_ipc"):
        return lazy.from_lazy_frame(source)
    is_held = isinstance(source, Mapping | pa.Table | pa.RecordBatch) or any(
        hasattr(type(source), name) for name in ("iloc", "get_column")
    )
    if not is_held and hasattr(source, "__arrow_c_stream__"):
        return lazy.from_stream(source)
    if is_held or hasattr(source, "columns"):
        return Frame(source)
    raise InputError(
        f"Give a path, paths, a data frame or an Arrow stream, not a {type(source).__name__}."
    )
