"""Turns a column of cells into numbers: its values, its days, or a hash of each label."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.reading.cells import (
    as_numpy,
    code_of,
    days_in,
    is_missing,
    label_in,
    label_of,
    number_in,
    span_in,
    tidied,
)
from steepest.reading.formats.part import Cells, ReadOptions

IF_LABELS = "; or pass --categorical if the column is labels"
_TIME_NAME = re.compile(r"(?i)t|time(stamp)?|date|day|week|month|quarter|year|yr|period")
_DEEPEST_HEADER = 30  # lines


class Spelling(NamedTuple):
    rows: int
    first: str  # where it first appears
    untidy: frozenset[str] = frozenset()  # the cells, such as " Oak", that were tidied into it

    def joined(self, later: Spelling) -> Spelling:
        untidy = self.untidy | later.untidy if later.untidy else self.untidy
        return Spelling(self.rows + later.rows, self.first, untidy)


Spellings = dict[str, Spelling]  # by label


class UnreadableCell(InputError):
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
    if (
        types.is_nested(kind)
        or "binary" in str(kind)
        or str(kind).startswith("extension<arrow.uuid")
    ):
        return "nested"
    is_span = types.is_duration(kind) or types.is_time(kind)
    return "number" if is_span or types.is_null(kind) else "text"


def distinct_texts(column: pa.Array) -> tuple[list[str], Array]:
    """The distinct cells, tidied, and each row's place among them."""
    cells, places = _distinct_cells(column)
    return list(map(tidied, cells)), places


def _distinct_cells(column: pa.Array) -> tuple[list[str], Array]:
    if pa.types.is_dictionary(column.type):  # only the levels in use need be looked at
        used = pc.dictionary_encode(column.indices, null_encoding="encode")
        texts, places = _distinct_cells(column.dictionary.take(used.dictionary))
        return texts, places.take(as_numpy(used.indices))
    if not (pa.types.is_floating(column.type) or pa.types.is_string(column.type)):
        column = column.cast(pa.string())
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    texts = [
        "" if cell is None else cell if isinstance(cell, str) else label_of(cell)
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
        # Arrow is slow to refuse a column of words, so a few cells are tried first.
        pc.utf8_trim_whitespace(column[:64]).cast(pa.float64())
        return as_numpy(pc.utf8_trim_whitespace(column).cast(pa.float64()))
    return None


@dataclass(frozen=True)
class Reader(ABC):
    """How to read one column."""

    name: str
    form: str = "."  # the decimal mark, or the date's format
    unit: str = ""
    na_values: Sequence[str] = ()
    keep_case: bool = False

    kind: ClassVar[str]
    holds_labels: ClassVar[bool] = False
    holds_text: ClassVar[bool] = False
    holds_amounts: ClassVar[bool] = False  # whether a total of the column would mean anything
    scale: ClassVar[str] = ""  # what its values are, if that is not plain from the cells
    form_flag: ClassVar[str] = ""  # the flag that settles `form`
    doubt: ClassVar[str] = ""  # completes "It could ...", of a cell that two forms read differently

    @property
    def is_plain(self) -> bool:
        """Whether Arrow can parse its cells straight to numbers."""
        return False

    @property
    def is_time(self) -> bool:
        """Whether the column seems to say when each row was measured."""
        return False

    def given_form(self, options: ReadOptions) -> str | None:
        """The form that the user chose, if they did."""
        return None

    def read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        """NaN is a missing value."""
        column = cells.columns[place]
        if stored_kind(column) == "nested":
            raise InputError(f"{self.name!r} holds {column.type}. Leave it out with --drop.")
        return self._read(cells, place)

    @abstractmethod
    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]: ...

    def texts(self, cells: Cells, place: int) -> list[str]:
        """Of each row, if it `holds_text`."""
        raise NotImplementedError

    def value_of_class(self, name: str) -> float:
        """What `read` gives for a cell of this class."""
        return float(name)


class _Measure(Reader):
    wanted: ClassVar[str]  # completes "It is not ..."

    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        values = self._at_once(cells.columns[place])
        if values is None:
            texts, places = distinct_texts(cells.columns[place])
            parsed = [
                math.nan if is_missing(text) or text in self.na_values else self._parse(text)
                for text in texts
            ]
            if None in parsed:
                first = parsed.index(None)
                self._refuse(cells, place, int(np.argmax(places == first)), texts[first])
            values = np.array(parsed, np.float64)[places]
        if codes := [n for text in self.na_values if (n := number_in(text, ".")) is not None]:
            values = np.where(np.isin(values, codes), np.nan, values)
        if np.isinf(values).any():
            self._refuse(cells, place, int(np.isinf(values).argmax()), "inf")
        return values, {}

    @abstractmethod
    def _at_once(self, column: pa.Array) -> Array | None:
        """The values, if Arrow can convert the whole column."""

    @abstractmethod
    def _parse(self, text: str) -> float | None: ...

    @abstractmethod
    def _other_remedy(self, text: str) -> str: ...

    def _refuse(self, cells: Cells, place: int, row: int, text: str) -> NoReturn:
        line, shown, by_line = cells.lines[row], text[:60], ""
        if cells.origin.endswith("line"):
            by_line = (
                f"--drop-lines {line} if the line is a second header, units, totals or a note; "
            )
            if not row and line < _DEEPEST_HEADER:
                by_line = f"--skip-rows {line - 1} if the line is the real header; {by_line}"
        raise UnreadableCell(
            f"{cells.place(row)}, column {self.name!r}: {shown!r} is not {self.wanted}. Correct "
            f"it; or pass {by_line}--na-values {shown!r} if it marks a missing "
            f"value{self._other_remedy(text)}.",
            self.name,
            cells.only(place),
        )


class NumberReader(_Measure):
    kind, wanted, form_flag = "number", "a finite number", "--decimal"
    doubt = "have a decimal mark or a thousands mark"
    holds_amounts = True

    @property
    def is_plain(self) -> bool:
        return self.form == "." and not self.unit

    @property
    def is_time(self) -> bool:
        return bool(_TIME_NAME.fullmatch(self.name))

    def given_form(self, options: ReadOptions) -> str | None:
        return options.decimal

    def _at_once(self, column: pa.Array) -> Array | None:
        if pa.types.is_time(column.type):
            return as_numpy(column.cast(pa.time64("us"), safe=False).cast(pa.int64())) / 86400e6
        if pa.types.is_duration(column.type):
            return as_numpy(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 86400e6
        if stored_kind(column) == self.kind:
            return as_numpy(column.cast(pa.float64(), safe=False))
        return plain_numbers(column, self.form) if pa.types.is_string(column.type) else None

    def _parse(self, text: str) -> float | None:
        whole = number_in(text, self.form)
        if whole is None and ":" in text:
            return span_in(text)
        if whole is None:
            return number_in(text.removesuffix(self.unit).rstrip(), self.form)
        return whole

    def _other_remedy(self, text: str) -> str:
        if number_in(text, "," if self.form == "." else ".") is None:
            return IF_LABELS
        return "; or choose the decimal mark with --decimal"


class DateReader(_Measure):
    kind, wanted, form_flag = "date", "a date like the others", "--date-format"
    doubt = "be day or month first"
    scale = "dates, fitted and predicted as days since 1970-01-01"

    @property
    def is_time(self) -> bool:
        return True

    def given_form(self, options: ReadOptions) -> str | None:
        return options.date_format

    def _at_once(self, column: pa.Array) -> Array | None:
        if stored_kind(column) != self.kind:
            return None
        return as_numpy(column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1e6 / 86400

    def _parse(self, text: str) -> float | None:
        return days_in(text, self.form)

    def _other_remedy(self, text: str) -> str:
        return "; or give --date-format"


class LabelReader(Reader):
    kind = "category"
    holds_labels = True

    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        texts, places = _distinct_cells(cells.columns[place])
        found = [_label_and_code(text, self.keep_case, tuple(self.na_values)) for text in texts]
        codes = np.array([each[1] if each else np.nan for each in found])
        spellings = Spellings()
        # Arrow numbers the distinct cells as they come, so the running maximum steps up at each.
        firsts = np.searchsorted(np.maximum.accumulate(places), np.arange(len(texts)))
        lines, origin = cells.lines[firsts].tolist(), cells.origin
        for text, each, count, line in zip(texts, found, np.bincount(places).tolist(), lines):
            if each:
                _add(spellings, each[0], text, Spelling(count, f"{origin} {line}"))
        return codes.take(places), spellings

    def value_of_class(self, name: str) -> float:
        return code_of(name, self.keep_case)


class KeyReader(LabelReader):
    """For a column that only says which rows belong together, and may have millions of values.

    A whole number is its own key, so such a column is read at once.
    """

    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        column = cells.columns[place]
        if stored_kind(column) == "number" or pa.types.is_string(column.type):
            values = NumberReader(self.name)._at_once(column)
            if values is not None and not self.na_values and (np.abs(values) < 2**53).all():
                return values + 0.0, {}
        untidy, places = _distinct_cells(column)
        texts, spellings = list(map(tidied, untidy)), Spellings()
        keys = [math.nan if text in self.na_values else self._key(text) for text in texts]
        for cell, text, key in zip(untidy, texts, keys):
            if key == key and not _is_number(text):  # export needs the spellings of text alone
                _add(spellings, text, cell, Spelling(0, cells.origin))
        return np.array(keys, np.float64)[places], spellings

    def _key(self, text: str) -> float:
        if _is_number(text):
            return float(text) + 0.0
        return math.nan if is_missing(text, as_label=True) else code_of(text, self.keep_case)


def _add(spellings: Spellings, label: str, cell: str, found: Spelling) -> None:
    if cell != label:
        found = found._replace(untidy=frozenset([cell]))
    spellings[label] = spellings[label].joined(found) if label in spellings else found


def _is_number(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return abs(float(text)) < 2**53 and "_" not in text
    return False


class TextReader(Reader):
    """For free text. Its value is only a hash, and the text itself goes in `Block.text`."""

    kind = "text"
    holds_text = True

    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        hashes = (zlib.crc32(text.encode()) for text in self.texts(cells, place))
        return np.fromiter(hashes, np.float64, len(cells.lines)), {}

    def texts(self, cells: Cells, place: int) -> list[str]:
        return list(cells.columns[place].cast(pa.string()).fill_null("").to_pylist())


@functools.lru_cache(1 << 14)  # the same labels come again in every chunk
def _label_and_code(
    cell: str, keep_case: bool, na_values: tuple[str, ...]
) -> tuple[str, float] | None:
    text = tidied(cell)
    if text in na_values or is_missing(text, as_label=True):
        return None
    label = label_in(text)
    return label, code_of(label, keep_case)


READERS: dict[str, type[Reader]] = {
    each.kind: each for each in (NumberReader, DateReader, LabelReader)
}
