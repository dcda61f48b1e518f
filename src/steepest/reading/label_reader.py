"""Turns a column of labels into their codes, and counts how each one is spelt."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.data.block import Array
from steepest.data.storages.coded import Coded
from steepest.reading.arrays import ZERO, as_numpy
from steepest.reading.cells import tidied
from steepest.reading.columns import DateReader, NumberReader, Reader, coded_cells
from steepest.reading.formats.part import Cells
from steepest.reading.labellings import AnyLabelling, Moments, Numbers, Text, VersionTwo
from steepest.reading.labels import EXACT, Label, code_of, label_of, name_of
from steepest.reading.spellings import Spelling, Spellings
from steepest.reading.vocabulary import Vocabulary

_MOST_REMEMBERED = 1 << 14  # cells. The same labels come again in every chunk


@dataclass(frozen=True)
class LabelReader(Reader):
    labelling: AnyLabelling = field(default_factory=Numbers)
    levels: tuple[str, ...] = ()  # those that a fitted model knows
    is_key: bool = False  # whether it only says which rows belong together, in millions of ways

    kind = "category"
    holds_labels = True

    def code(self, name: Label) -> float:
        return self.labelling.code(name)

    def _read(self, cells: Cells, place: int) -> tuple[Array | Coded, Spellings]:
        column, value_labels = cells.columns[place], cells.value_labels.get(place, {})
        if (codes := self._own_codes(column, value_labels)) is not None:
            return codes, {}
        distinct, coded = coded_cells(column)
        values = self.labelling.values_in(distinct)
        if value_labels:
            values = self._with_value_labels(distinct.to_pylist(), values, value_labels)
        identify = self._identifier(cells.is_typed, distinct.type, bool(value_labels))
        codes, spellings = np.full(len(values), np.nan), Spellings()
        used = np.flatnonzero(coded.counts)
        used = used[np.argsort(coded.values[used])]
        lines, counts = cells.lines[coded.first_rows[used]].tolist(), coded.counts[used].tolist()
        for k, value in enumerate(values):
            name, code = ("", math.nan) if value is None else identify(value)
            codes[k] = code
            untidy = frozenset([value] if isinstance(value, str) and value != name else ())
            spelling = Spelling(code, counts[k], f"{cells.origin} {lines[k]}", untidy)
            spellings[name] = spellings[name].joined(spelling) if name in spellings else spelling
        if self.labelling.only is not None:
            codes[~np.isin(codes, list(map(self.code, self.labelling.only)))] = np.nan
        return coded.with_values(np.append(codes, np.nan)[coded.values]), spellings

    def read_one(self, value: Any) -> float:
        label = value if type(value) is str else label_of(value)
        if label is None:
            return math.nan
        code = self._identifiers[isinstance(label, str)](label)[1]
        only = self.labelling.only
        return code if only is None or code in map(self.code, only) else math.nan

    @cached_property
    def _identifiers(self) -> list[Callable[[Label], tuple[str, float]]]:
        """Return how to read a typed value that is not text, and one that is."""
        return [self._identifier(True, stored, False) for stored in (pa.null(), pa.string())]

    def _own_codes(
        self, column: pa.Array, value_labels: Mapping[object, str]
    ) -> Array | Coded | None:
        """Whole numbers are their own codes, so a key made of them needs no look at each one."""
        if not (self.is_key and self.labelling == Numbers()) or self.na_values or value_labels:
            return None
        if pa.types.is_string(column.type):
            is_padded = pc.and_(pc.starts_with(column, "0"), pc.not_equal(column, ZERO))
            with contextlib.suppress(pa.ArrowInvalid):
                column = column if pc.any(is_padded).as_py() else column.cast(pa.int64())
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            return None
        if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
            least, most = (end.as_py() for end in pc.min_max(column).values())
            if most - least < len(column) and max(-least, most) < EXACT:
                places = np.subtract(as_numpy(column), least, dtype=np.intp)
                return Coded(places, np.arange(least, most + 1, dtype=np.float64))
        codes = np.add(as_numpy(column), 0.0, dtype=np.float64)  # adding 0 turns −0 into 0
        has_fractions = pa.types.is_floating(column.type) and (codes > np.floor(codes)).any()
        low, high = (end.reduce(codes, initial=0.0) for end in (np.fmin, np.fmax))
        return None if has_fractions or max(-low, high) >= EXACT else codes

    def _with_value_labels(
        self, cells: list[object], values: list[Label | None], names: Mapping[object, str]
    ) -> list[Label | None]:
        """Files may number the same labels differently, so a cell is known by its label."""
        labelling = self.labelling
        if labelling.is_text and not self.levels:
            uses_names = all(cell is None or cell in names for cell in cells)
        elif labelling.is_text:
            uses_names = not all(map(str.isdecimal, self.levels))
        else:
            uses_names = isinstance(labelling, Numbers) and bool(labelling.names)
        if isinstance(labelling, VersionTwo):  # which gave codes with one label no names apart
            names = {
                code: name.removesuffix(f" ({name_of(label_of(code))})")
                for code, name in names.items()
            }
        return [
            value if not uses_names or name_of(value) in self.na_values else names.get(cell, value)
            for cell, value in zip(cells, values)
        ]

    def _identifier(
        self, is_typed: bool, stored: pa.DataType, is_labelled: bool
    ) -> Callable[[Label], tuple[str, float]]:
        """Return the function that gives a cell's name and code."""
        remembered = self._remembered.setdefault((is_typed, stored, is_labelled), {})
        is_text = pa.types.is_string(stored) or is_labelled

        def identify(value: Label) -> tuple[str, float]:
            if value in remembered:
                return remembered[value]
            identity = self._identity(value, is_typed, is_text)
            if len(remembered) < _MOST_REMEMBERED:
                remembered[value] = identity
            return identity

        return identify

    def _identity(self, value: Label, is_typed: bool, is_text: bool) -> tuple[str, float]:
        labelling, text = self.labelling, tidied(name_of(value))
        if text in self.na_values or (isinstance(value, str) and labelling.is_gap(value, is_typed)):
            return text, math.nan
        if self._vocabulary:
            value = self._vocabulary.level_for(value, is_typed, is_text, self.name)
        label = labelling.label(value, self.form)
        is_respelt = isinstance(labelling, Moments) and self.form != "iso"
        return labelling.name(label if is_respelt else value), code_of(label)

    @cached_property
    def _remembered(self) -> dict[object, dict[Label, tuple[str, float]]]:
        return {}

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        if isinstance(self.labelling, Text) and self.levels:
            return Vocabulary(self.labelling, self.levels)
        return None


READERS: dict[str, type[Reader]] = {
    reader.kind: reader for reader in (NumberReader, DateReader, LabelReader)
}
