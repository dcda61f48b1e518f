"""ARFF, the format of Weka and OpenML: typed attributes, and then a line for each row."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.errors import InputError, counted
from steepest.reading.formats.part import Cells, Chunk, Part
from steepest.reading.formats.stream import File

_QUOTED = r"'(?:[^'\\]|\\.)*'|" + r'"(?:[^"\\]|\\.)*"'
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_VALUE = re.compile(rf"{_QUOTED}|%.*|[^,\t\s](?:[^,\t]*[^,\t\s])?")
_PAIR = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}\s]+)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_CHUNK_VALUES = 1 << 18
Line = tuple[int, str]


def recognise(file: File) -> Part | None:
    lines = (text for _, text in _lines(file))
    is_likely = file.opening.lstrip().startswith(("%", "@"))
    return Arff(file) if is_likely and next(lines, "").lower().startswith("@relation") else None


def _lines(file: File) -> Iterator[Line]:
    for run in file.text.runs(1 << 20, quote=""):
        for number, line in enumerate(run.data.decode().split("\n"), run.first):
            text = line.strip()
            if text and not text.startswith("%") and number not in file.options.drop_lines:
                yield number, text


def _unquoted(token: str) -> str | None:
    """Return the token without its quotes and escapes. A bare question mark is a gap."""
    if token[0] in "'\"" and token[-1] == token[0] and len(token) > 1:
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return None if token == "?" else token


def _values(text: str) -> list[str | None]:
    return [_unquoted(token) for token in _VALUE.findall(text) if not token.startswith("%")]


class _Attribute(NamedTuple):
    name: str
    levels: list[str | None] | None  # if it is nominal
    is_numeric: bool


class Arff(Part):
    is_typed = True

    def __init__(self, file: File) -> None:
        self.file, self.name = file, file.name
        self.attributes: list[_Attribute] = []
        for number, text in _lines(file):
            if text.lower().startswith("@data"):
                self.last_of_header = number
                self.name_columns(attribute.name for attribute in self.attributes)
                if self.attributes:
                    return
            if declared := _ATTRIBUTE.match(text):
                self.attributes.append(self._attribute(number, *declared.groups()))
        raise InputError(f"{self.name} has no @attribute or no @data. Check that it is whole.")

    def _attribute(self, number: int, name: str, kind: str) -> _Attribute:
        if kind.lower().startswith("relational"):
            raise InputError(
                f"{self.name}, line {number} declares a table inside each row. Flatten it first."
            )
        levels = _values(kind[1:].rpartition("}")[0]) if kind.startswith("{") else None
        is_numeric = kind.lower().startswith(("numeric", "real", "integer"))
        return _Attribute(_unquoted(name) or name, levels, is_numeric)

    def chunks(self) -> Iterator[Chunk]:
        rows = (line for line in _lines(self.file) if line[0] > self.last_of_header)
        while lines := list(itertools.islice(rows, max(16, _CHUNK_VALUES // len(self.names)))):
            yield partial(self._cells, lines)

    def _cells(self, lines: list[Line], wanted: Mapping[int, bool]) -> Cells:
        rows = [self._row(*line) for line in lines]
        numbers = np.array([number for number, _ in lines])
        columns = {j: self._column(j, [row[j] for row in rows], numbers) for j in wanted}
        return Cells(columns, numbers, f"{self.name}, line", is_typed=True)

    def _row(self, number: int, text: str) -> list[str | None]:
        width = len(self.attributes)
        if text.startswith("{"):  # a sparse row leaves out each zero, and each first level
            given = {int(place): _unquoted(token) for place, token in _PAIR.findall(text)}
            width_given = max(width, max(given, default=0) + 1)
            values = [
                given.get(j, (attribute.levels or ["0"])[0])
                for j, attribute in enumerate(self.attributes)
            ]
        else:
            values = _values(text)
            if len(values) < width and "," not in text:
                values = list(map(_unquoted, re.findall(rf"{_QUOTED}|\S+", text)))
            width_given = len(values)
        if width_given != width:
            raise InputError(
                f"{self.name}, line {number} has {counted(width_given, 'value')}, for "
                f"{counted(width, 'attribute')}. Correct it, or pass --drop-lines {number}."
            )
        return values

    def _column(self, place: int, values: list[str | None], lines: np.ndarray) -> pa.Array:
        attribute, column = self.attributes[place], pa.array(values, pa.string())
        if attribute.is_numeric:
            try:
                return column.cast(
                    pa.float64() if any(v and len(v) < 16 for v in values) else pa.int64()
                )
            except pa.ArrowInvalid:
                return column  # its reader names the cell that is at fault
        if attribute.levels is None:
            return column
        levels = pa.array(attribute.levels, pa.string()).drop_null().unique()
        places = pc.index_in(column, levels)
        if (row := pc.index(pc.and_(places.is_null(), column.is_valid()), True).as_py()) >= 0:
            raise InputError(
                f"{self.name}, line {lines[row]}: {values[row]!r} is not among the values that "
                f"{attribute.name!r} declares. Correct it, or pass --drop-lines {lines[row]}."
            )
        return pa.DictionaryArray.from_arrays(places, levels, ordered=True)
