"""Turns a column of cells into numbers: its values, or its days since 1970."""

from __future__ import annotations

import contextlib
import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.data.block import Array
from steepest.data.storages.coded import Coded
from steepest.errors import InputError
from steepest.reading.arrays import as_arrow, as_numpy
from steepest.reading.cells import (
    TRUTHS,
    days_in,
    is_missing,
    moment_in,
    number_in,
    span_in,
    tidied,
    unflagged,
)
from steepest.reading.formats.part import Cells, ReadOptions
from steepest.reading.labels import label_of, name_of
from steepest.reading.spellings import Spellings

DURATION = "days of 24 hours"  # the unit of a column of times of day or durations
AS_WRITTEN = "as written"  # the zone of times that each come with their own offset from UTC
IF_LABELS = "; or pass --categorical if the column is labels"
_DEEPEST_HEADER = 30  # lines


class UnreadableCell(InputError):
    """A cell does not fit its column. Had its chunk been seen first, the column might differ."""

    def __init__(self, message: str, column: str, cells: Cells) -> None:
        super().__init__(message, column, cells)
        self.column, self.cells = column, cells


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
    """Return the distinct cells as tidied text, and each row's place among them."""
    cells, places = distinct_cells(column)
    return [tidied(name_of(label_of(cell))) for cell in cells.to_pylist()], places


def distinct_cells(column: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct cells in the order that they come, and each row's place among them."""
    cells, coded = coded_cells(column)
    return cells, coded.expanded()


def coded_cells(column: pa.Array) -> tuple[pa.Array, Coded]:
    """Do as `distinct_cells` does, but without a new array for a column that is already coded."""
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string()) if pa.types.is_null(column.type) else column
        column = pc.dictionary_encode(column)
    count, places = len(column.dictionary), column.indices
    # A gap comes after all the levels.
    if places.null_count or not pa.types.is_signed_integer(places.type):
        places = places.cast(pa.int32()).fill_null(as_arrow(np.array([count], np.int32))[0])
    coded = Coded(as_numpy(places), np.zeros(count + 1, np.intp))
    firsts = coded.first_rows
    used = np.argsort(firsts)[np.count_nonzero(firsts < 0) :]  # only these need be looked at
    coded.values[used] = np.arange(len(used))
    return column.dictionary.take(as_arrow(used, used < count)), coded


def plain_numbers(column: pa.Array, decimal: str) -> Array | None:
    """Parse the column quickly if every cell is a bare number or empty, or else return None."""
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
    """A reader says how one column's cells become numbers."""

    name: str
    form: str = "."  # the decimal mark, or the date's format
    unit: str = ""
    na_values: Sequence[str] = ()

    kind: ClassVar[str]
    holds_labels: ClassVar[bool] = False
    holds_text: ClassVar[bool] = False
    holds_amounts: ClassVar[bool] = False  # whether a total of the column would mean anything
    scale: ClassVar[str] = ""  # what its values are, if that is not plain from the cells
    form_flag: ClassVar[str] = ""  # the flag that settles `form`
    doubt: ClassVar[str] = ""  # completes "It could ...", of a cell that two forms read differently

    @property
    def is_plain(self) -> bool:
        """Return whether Arrow can parse the column's cells straight to numbers."""
        return False

    @property
    def is_time(self) -> bool:
        """Return whether the column's values are days since 1970, to be shown as dates."""
        return False

    def given_form(self, options: ReadOptions) -> str | None:
        """Return the form that the user chose, if they did."""
        return None

    def read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        """Return the column's values, with NaN for a gap, and the spellings of any labels."""
        values, spellings = self.read_compactly(cells, place)
        return values.expanded() if isinstance(values, Coded) else values, spellings

    def read_compactly(self, cells: Cells, place: int) -> tuple[Array | Coded, Spellings]:
        """Do as `read` does, but leave labels as a small integer for each row."""
        column = cells.columns[place]
        if stored_kind(column) == "nested":
            raise InputError(f"{self.name!r} holds {column.type}. Leave it out with --drop.")
        return self._read(cells, place)

    @abstractmethod
    def _read(self, cells: Cells, place: int) -> tuple[Array | Coded, Spellings]: ...

    def read_one(self, value: Any) -> float:
        """Return what `read` gives for one value of a record, or else raise ValueError."""
        raise ValueError

    def texts(self, cells: Cells, place: int) -> list[str]:
        """Return each row's text. Only a reader that `holds_text` can do this."""
        raise NotImplementedError

    def code(self, name: str) -> float:
        """Return what `read` gives for a cell of this level or class."""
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
        if codes := self._missing_codes:
            values = np.where(np.isin(values, codes), np.nan, values)
        if np.isinf(values).any():
            self._refuse(cells, place, int(np.isinf(values).argmax()), "inf")
        return values, {}

    def read_one(self, value: Any) -> float:
        if type(value) in (float, int) and self.holds_amounts:
            number: float | None = float(value)
        else:
            text = tidied(name_of(label_of(value)))
            number = math.nan if is_missing(text) or text in self.na_values else self._parse(text)
        if number is None or math.isinf(number):
            raise ValueError
        return math.nan if number in self._missing_codes else number

    @cached_property
    def _missing_codes(self) -> list[float]:
        return [n for text in self.na_values if (n := number_in(text, ".")) is not None]

    @abstractmethod
    def _at_once(self, column: pa.Array) -> Array | None:
        """Return the values if Arrow can convert the whole column, or else None."""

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

    def given_form(self, options: ReadOptions) -> str | None:
        return options.decimal

    def _at_once(self, column: pa.Array) -> Array | None:
        if pa.types.is_time(column.type):
            return as_numpy(column.cast(pa.time64("us"), safe=False).cast(pa.int64())) / 86400e6
        if pa.types.is_duration(column.type):
            return as_numpy(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 86400e6
        if pa.types.is_decimal(column.type):  # Arrow's direct cast does not round to the nearest
            column = column.cast(pa.string()).cast(pa.float64())
        if stored_kind(column) == self.kind or pa.types.is_boolean(column.type):
            return as_numpy(column.cast(pa.float64(), safe=False))
        return plain_numbers(column, self.form) if pa.types.is_string(column.type) else None

    def _parse(self, text: str) -> float | None:
        if text.lower() in TRUTHS:
            return float(TRUTHS[text.lower()])
        if ":" in text:
            return span_in(text)
        for spelt in (text, text.removesuffix(self.unit).rstrip(), unflagged(text)):
            if (number := number_in(spelt, self.form)) is not None:
                return number
        return None

    def _other_remedy(self, text: str) -> str:
        if number_in(text, "," if self.form == "." else ".") is None:
            return IF_LABELS
        return "; or choose the decimal mark with --decimal"


@dataclass(frozen=True)
class DateReader(_Measure):
    zone: str = ""  # that of the training rows, in which their hours and days are counted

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


class ClockReader(DateReader):
    """This reads the time that each cell shows, without regard to its offset from UTC."""

    def _at_once(self, column: pa.Array) -> Array | None:
        is_zoned = pa.types.is_timestamp(column.type) and column.type.tz
        return super()._at_once(pc.local_timestamp(column) if is_zoned else column)

    def _parse(self, text: str) -> float | None:
        moment = moment_in(text, self.form)
        return moment.replace(tzinfo=UTC).timestamp() / 86400 if moment else None


class TextReader(Reader):
    """This reads free text. Its value is only a hash, and the text itself goes in `Block.text`."""

    kind = "text"
    holds_text = True

    def _read(self, cells: Cells, place: int) -> tuple[Array, Spellings]:
        hashes = (zlib.crc32(text.encode()) for text in self.texts(cells, place))
        return np.fromiter(hashes, np.float64, len(cells.lines)), {}

    def texts(self, cells: Cells, place: int) -> list[str]:
        return list(cells.columns[place].cast(pa.string()).fill_null("").to_pylist())
