"""JSON with an object for each row: one on each line, or all in one list."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from steepest.errors import InputError
from steepest.reading.formats.columnar import Frame
from steepest.reading.formats.part import Cells, Chunk, Part
from steepest.reading.formats.stream import File, Run, Stream

MAX_LIST = 1 << 29  # characters, since a list is parsed whole
_RESAVE = "Save it with an object on each line, as to_json(orient='records', lines=True) does."


def recognise(file: File) -> Part | None:
    if re.match(r'\s*\{\s*"', file.opening):
        return Lines(file.text)
    if not re.match(r'\s*\[\s*\{\s*"', file.opening):
        return None
    text = next(file.text.pieces(MAX_LIST))
    if len(text) == MAX_LIST:
        raise InputError(f"{file.name} is a JSON list of over {MAX_LIST:,} characters. {_RESAVE}")
    records = _parsed(text, file.name)
    table = _table_of(records, file.name)
    return Frame(table.select(_ending_as(records[0], table.column_names)), file.name)


def _ending_as(first: dict[str, Any] | None, keys: list[str]) -> list[str]:
    """The last column is the default target, so a key that only later rows have must not be it."""
    last = list(dict(_flattened(first or {})))[-1:]
    return sorted(keys, key=lambda key: key in last)


class Lines(Part):
    """Any line may bring a new key, so the whole file is read once just to find the columns."""

    is_typed = True

    def __init__(self, stream: Stream) -> None:
        self.stream, self.name = stream, stream.name
        keys, rows, first = dict[str, None](), 0, None
        for run in stream.runs(quote=""):
            table, lines = self._table(run)
            if first is None and len(table):
                first = json.loads(
                    run.data.split(b"\n", lines[0] - run.first + 1)[lines[0] - run.first]
                )
            keys = keys | dict.fromkeys(table.column_names)
            rows = rows + len(table)
        if rows == 1 and any(key.endswith(".0") or key == "data" for key in keys):
            raise InputError(f"{self.name} is one JSON object that holds a whole table. {_RESAVE}")
        self.keys = _ending_as(first, list(keys))
        self.name_columns(self.keys)

    def chunks(self) -> Iterator[Chunk]:
        return (partial(self._cells, run) for run in self.stream.runs(quote=""))

    def _cells(self, run: Run, wanted: Mapping[int, bool]) -> Cells:
        table, lines = self._table(run)
        found = dict(zip(table.column_names, table.columns))
        absent = pa.chunked_array([pa.nulls(len(table))])
        columns = {j: found.get(self.keys[j], absent).combine_chunks() for j in wanted}
        return Cells(columns, lines, f"{self.name}, line")

    def _table(self, run: Run) -> tuple[pa.Table, np.ndarray]:
        """Arrow is quick, but refuses a key whose values mix text and numbers."""
        try:
            options = arrow_json.ReadOptions(use_threads=False, block_size=len(run.data) + 1)
            table = arrow_json.read_json(pa.py_buffer(run.data), options)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            if len(table) == run.count:
                return table, run.first + np.arange(run.count)
        except pa.ArrowException:
            pass
        lines = {k: line for k, line in enumerate(run.data.split(b"\n"), run.first) if line.strip()}
        records = [_parsed(line, f"{self.name}, line {k}") for k, line in lines.items()]
        return _table_of(records, self.name), np.array(list(lines), np.intp)


def _parsed(text: str | bytes, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not whole JSON ({error}). {_RESAVE}") from None


def _table_of(records: list[Any], name: str) -> pa.Table:
    if not all(isinstance(each, dict) for each in records):
        raise InputError(f"{name} has a row that is not a JSON object. {_RESAVE}")
    rows = [dict(_flattened(each)) for each in records]
    keys = dict.fromkeys(key for row in rows for key in row)
    return pa.table({key: _column([row.get(key) for row in rows]) for key in keys})


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([v if v is None or isinstance(v, str) else json.dumps(v) for v in values])
