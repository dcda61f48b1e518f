"""Finds the table in a JSON document, whichever way round it is kept, and yields its rows."""

from __future__ import annotations

import itertools
import json
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from steepest.errors import InputError, listing
from steepest.reading.formats.json_text import UNREAD, JsonText
from steepest.reading.formats.part import MAX_COLUMNS, distinct, require_few_columns
from steepest.reading.formats.stream import Stream

Row = dict[str, Any]
_DEEPEST = 8  # keys above a table
_VALUES_HELD = 1 << 17
_LISTS_OF_NAMES = ("columns", "fields", "names", "header", "headers")


@dataclass
class Outline:
    """An outline is the shape of a list or an object, without its values."""

    is_list: bool
    length: int = 0
    size: int = 0  # about how many values it holds
    first: Any = None  # of a list, its first member
    has_rows_last: bool = False  # as in [what the rows are about, the rows]
    has_numbered_keys: bool = True
    key_digest: int = 0
    inner: dict[str, Outline] = field(default_factory=dict)  # the members that are lists or objects

    @property
    def holds_rows(self) -> bool:
        return self.is_list and isinstance(self.first, dict | list)

    @property
    def holds_columns(self) -> bool:
        """Columns have no lists or objects of their own, and are all of one length."""
        columns = list(self.inner.values())
        if (
            not columns
            or len(columns) < self.length
            or any(c.holds_rows or c.inner for c in columns)
        ):
            return False
        is_regular = len({(column.length, column.key_digest) for column in columns}) == 1
        first = columns[0]
        is_tall = not self.has_numbered_keys and first.length >= self.length
        return is_regular and (first.is_list or first.has_numbered_keys or is_tall)

    @property
    def holds_named_rows(self) -> bool:
        rows = list(self.inner.values())
        if (
            len(rows) < min(self.length, MAX_COLUMNS)
            or len(rows) < 2
            or any(r.is_list for r in rows)
        ):
            return False
        return self.has_numbered_keys or 2 * len({row.key_digest for row in rows}) <= len(rows) - 1


def _outline(text: JsonText, depth: int = 0) -> Outline:
    outline = Outline(text.peek() == "[")
    is_whole = outline.is_list or depth > _DEEPEST
    for key, value in text.whole_members() if is_whole else text.members():
        outline.first = outline.first if outline.length else value
        is_rows = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
        outline.has_rows_last = outline.is_list and is_rows and outline.length == 1
        outline.length += 1
        outline.size += len(value) if isinstance(value, dict | list) else 1
        if key is not None:
            outline.has_numbered_keys &= key.isdecimal()
            outline.key_digest = zlib.crc32(key.encode(errors="replace"), outline.key_digest)
        if value is UNREAD:
            inner = _outline(text, depth + 1)
            outline.size += inner.size
            if len(outline.inner) < MAX_COLUMNS:
                outline.inner[str(key)] = inner
    return outline


def _tables_in(
    outline: Outline, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Outline]]:
    if outline.holds_rows or outline.holds_columns or outline.holds_named_rows:
        yield path, outline
    else:
        for key, inner in outline.inner.items():
            yield from _tables_in(inner, (*path, key))


class Document:
    """A document is a file that is one JSON value. `notes` says where in it the table was."""

    def __init__(self, stream: Stream, outline: Outline, choice: object) -> None:
        self.stream, self.notes = stream, []
        tables = {".".join(path): (path, table) for path, table in _tables_in(outline, ())}
        if choice is not None and str(choice) not in tables:
            raise InputError(
                f"{stream.name} has no table under {choice!r}. --sheet takes {listing(tables)}."
            )
        name = (
            str(choice) if choice is not None else max(tables, key=lambda key: tables[key][1].size)
        )
        self.path, self.table = tables[name]
        if name and choice is None:
            others = f", of {listing(tables)}. --sheet chooses another" if len(tables) > 1 else ""
            self.notes.append(f"Read the rows under {name!r}{others}.")
        self.holder = outline  # the object that the table is a member of
        for key in self.path[:-1]:
            self.holder = self.holder.inner[key]

    @classmethod
    def of(cls, stream: Stream, choice: object) -> Document | None:
        """Open the file as a document, or return None if it has a row on each line."""
        text = JsonText(stream)
        outline = _outline(text)
        if text.peek():
            if outline.is_list and outline.holds_rows:
                text.refuse("it goes on after its list has ended")
            return None
        tables = [table for _, table in _tables_in(outline, ())]
        is_one_row = not outline.is_list and all(table.size <= outline.size / 2 for table in tables)
        if is_one_row and len(tables) < 2:
            return None
        if not tables:
            raise InputError(
                f"{stream.name} is a JSON list with no rows. Save an object for each row."
            )
        return cls(stream, outline, choice)

    def _at(self, path: tuple[str, ...]) -> JsonText:
        text = JsonText(self.stream)
        for wanted in path:
            for key, value in text.members():
                if key == wanted and value is UNREAD:
                    break
                if value is UNREAD:
                    text.skip()
        return text

    def rows(self) -> Iterator[Any]:
        text = self._at(self.path)
        if self.table.holds_columns:
            return _transposed(text, self.table)
        rows = (row for _, row in text.whole_members())
        if self.table.has_rows_last:
            return iter(list(rows)[1])
        return self._named(rows) if isinstance(self.table.first, list) else rows

    def _named(self, rows: Iterator[Any]) -> Iterator[Any]:
        """Rows that are lists take their names from a list beside them, or else from the first."""
        first = self.table.first
        beside = (
            key
            for key, member in self.holder.inner.items()
            if member.is_list and member.length == len(first)
        )
        if key := next((key for key in beside if key.lower() in _LISTS_OF_NAMES), None):
            names = self._at((*self.path[:-1], key)).value()
            names = [
                heading.get("name", heading) if isinstance(heading, dict) else heading
                for heading in names
            ]
        elif all(isinstance(cell, str) for cell in first):
            names = next(rows)
        else:
            names = [f"column{j + 1}" for j in range(len(first))]
        names = distinct(list(map(str, names)))
        for row in rows:
            yield (
                dict(zip(names, row)) if isinstance(row, list) and len(row) == len(names) else None
            )


def _transposed(text: JsonText, table: Outline) -> Iterator[Row]:
    """Yield the rows of a table that is stored by column.

    Each column goes to a temporary file in pieces, so that the whole is never in memory.
    """
    require_few_columns(table.length, text.name)
    step = max(16, _VALUES_HELD // table.length)
    with tempfile.TemporaryFile() as spill:
        starts = {}
        for name, _ in text.members():
            starts[str(name)] = spill.tell()
            values = (value for _, value in text.whole_members())
            while piece := list(itertools.islice(values, step)):
                spill.write(json.dumps(piece).encode() + b"\n")
        for _ in range(0, next(iter(table.inner.values())).length, step):
            pieces = []
            for name, start in starts.items():
                spill.seek(start)
                pieces.append(json.loads(spill.readline()))
                starts[name] = spill.tell()
            yield from (dict(zip(starts, row)) for row in zip(*pieces))
