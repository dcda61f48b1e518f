"""Turns a column of cells into numbers: its values, its days, or the codes of its labels."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.tables.formats.part import Cells
from steepest.tables.values import (
    as_numpy,
    code_of,
    days_in,
    is_missing,
    label_in,
    label_of,
    number_in,
    tidied,
)

IF_LABELS = "; or pass --categorical if the column is labels"
_DEEPEST_HEADER = 30
Spellings = dict[str, tuple[int, str]]  # each label's count, and where it first appears


class Misfit(InputError):
    """A cell does not fit its column. Had its chunk been seen first, the column might differ."""

    def __init__(self, message: str, column: str, cells: Cells) -> None:
        super().__init__(message, column, cells)
        self.column, self.cells = column, cells

    def __str__(self) -> str:
        return str(self.args[0])


def stored_kind(column: pa.Array) -> str:
    kind, types = column.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date"
    if types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind):
        return "nested"
    return "number" if types.is_duration(kind) or types.is_null(kind) else "text"


def distinct_texts(column: pa.Array) -> tuple[list[str], Array]:
    """The distinct cells, tidied, and each row's place among them."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not (pa.types.is_floating(column.type) or pa.types.is_string(column.type)):
        column = column.cast(pa.string())
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    texts = [
        "" if cell is None else tidied(cell) if isinstance(cell, str) else label_of(cell)
        for cell in encoded.dictionary.to_pylist()
    ]
    return texts, as_numpy(encoded.indices).astype(np.intp)


def plain_numbers(column: pa.Array, decimal: str) -> Array | None:
    """The quick way, for when every cell is a bare number or empty."""
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    with contextlib.suppress(pa.ArrowInvalid):
        return as_numpy(pc.utf8_trim_whitespace(column).cast(pa.float64()))
    return None


@dataclass(frozen=True)
class Reading:
    name: str
    kind: str  # "number", "date" or "category"
    form: str = "."  # the decimal mark, or the date's format
    unit: str = ""
    na_values: Sequence[str] = ()
    keep_case: bool = False

    @property
    def is_plain(self) -> bool:
        return self.kind == "number" and self.form == "." and not self.unit

    def read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        """NaN is a missing value."""
        column = cells.columns[place]
        stored, values = stored_kind(column), None
        if stored == "nested":
            raise InputError(f"{self.name!r} holds {column.type}. Leave it out with --drop.")
        if self.kind == "category":
            return self._labels(cells, column)
        if stored == self.kind == "date":
            micros = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
            values = as_numpy(micros) / 1e6 / 86400
        elif stored == self.kind == "number":
            if pa.types.is_duration(column.type):
                column = pc.divide(
                    column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 86400e6
                )
            values = as_numpy(column.cast(pa.float64(), safe=False))
        elif self.kind == "number" and pa.types.is_string(column.type):
            values = plain_numbers(column, self.form)
        if values is None:
            texts, places = distinct_texts(column)
            parsed = [self.value_in(text) for text in texts]
            if None in parsed:
                first = parsed.index(None)
                self._refuse(cells, place, int(np.argmax(places == first)), texts[first])
            values = np.array(parsed, np.float64)[places]
        if codes := [n for text in self.na_values if (n := number_in(text, ".")) is not None]:
            values = np.where(np.isin(values, codes), np.nan, values)
        if np.isinf(values).any():
            self._refuse(cells, place, int(np.isinf(values).argmax()), "inf")
        return values, {}

    def value_in(self, text: str) -> float | None:
        if is_missing(text) or text in self.na_values:
            return math.nan
        if self.kind == "date":
            return days_in(text, self.form)
        whole = number_in(text, self.form)
        return (
            number_in(text.removesuffix(self.unit).rstrip(), self.form) if whole is None else whole
        )

    def _labels(self, cells: Cells, column: pa.Array) -> tuple[Array, Spellings]:
        texts, places = distinct_texts(column)
        codes, spellings = np.full(len(texts), np.nan), dict[str, Any]()
        firsts = np.zeros(len(texts), np.intp)
        firsts[places[::-1]] = np.arange(len(places))[::-1]
        for k, (text, count) in enumerate(zip(texts, np.bincount(places).tolist())):
            if not (is_missing(text, as_label=True) or text in self.na_values):
                label = label_in(text)
                codes[k] = code_of(label, self.keep_case)
                before, where = spellings.get(label, (0, cells.place(firsts[k])))
                spellings[label] = before + count, where
        return codes[places], spellings

    def _refuse(self, cells: Cells, place: int, row: int, text: str) -> NoReturn:
        line, shown = cells.lines[row], text[:60]
        if self.kind == "date":
            wanted, other = "a date like the others", "; or give --date-format"
        else:
            wanted, other = "a finite number", IF_LABELS
            if number_in(text, "," if self.form == "." else ".") is not None:
                other = "; or choose the decimal mark with --decimal"
        dropping = f"--drop-lines {line} if the line is a second header, units, totals or a note; "
        if not row and line < _DEEPEST_HEADER:
            dropping = f"--skip-rows {line - 1} if the line is the real header; {dropping}"
        raise Misfit(
            f"{cells.place(row)}, column {self.name!r}: {shown!r} is not {wanted}. Correct it; "
            f"or pass {dropping * cells.origin.endswith('line')}--na-values {shown!r} if it marks "
            f"a missing value{other}.",
            self.name,
            Cells({0: cells.columns[place]}, cells.lines, cells.origin),
        )
