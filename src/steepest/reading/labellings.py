"""How the cells of one column become labels. A model saves this, to read new rows alike."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import ClassVar, Literal, Self

import msgspec
import pyarrow as pa

from steepest.reading.cells import TRUTHS, is_missing, moment_in, number_in, span_in, tidied
from steepest.reading.labels import EXACT, Label, Moment, Span, code_of, label_of, name_of

_BARE_NUMBER = re.compile(r"[-+]?(\d{1,40}\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_DIGITS = re.compile(r"[0-9]{1,18}")
_WHOLE = re.compile(r"\+?(-?\d+)(\.0*)?")
_NANOSECONDS = re.compile(r":\d\d\.\d{6}(\d{1,3})")


class Labelling(
    msgspec.Struct,
    frozen=True,
    dict=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="kind",
):
    only: tuple[str, ...] | None = None  # a formula's `levels=`, outside which a cell is a gap

    is_text: ClassVar[bool] = False

    def values_in(self, cells: pa.Array) -> list[Label | None]:
        return list(map(label_of, cells.to_pylist()))

    def label(self, value: Label, date_form: str = "iso") -> Label:
        """Return the label that a value stands for.

        Text that spells nothing of this column's type stays text, and so is a label apart.
        """
        if not isinstance(value, str):
            return value
        parsed = self._parsed(tidied(value), date_form)
        return tidied(value) if parsed is None else parsed

    def _parsed(self, text: str, date_form: str) -> Label | None:
        raise NotImplementedError

    def code(self, value: Label) -> float:
        return code_of(self.label(value))

    def name(self, value: Label) -> str:
        """Text keeps its own spelling, so that a level is shown as its file has it."""
        return plain_spelling(value) if isinstance(value, str) else name_of(value)

    def is_gap(self, text: str, is_typed: bool) -> bool:
        return is_missing(tidied(text), as_label=True)

    @property
    def counts_as_number(self) -> bool:
        """Return whether arithmetic may use the codes."""
        return False

    def is_comparable(self, other: Labelling) -> bool:
        """Return whether equal labels have equal codes in both."""
        return type(self) is type(other) and all(
            getattr(self, field, None) == getattr(other, field, None)
            for field in ("ignores", "names")
        )

    def with_only(self, levels: Iterable[str] | None) -> Self:
        return msgspec.structs.replace(self, only=None if levels is None else tuple(levels))


class Text(Labelling, tag="text", frozen=True):
    # "spacing" ignores spaces and the ".0" of a whole number. "case" also ignores letter case and a
    # final full stop. A typed source is taken at its word, and ignores "nothing".
    ignores: Literal["nothing", "spacing", "case"]
    kept: tuple[str, ...] = ()  # labels, such as a region's NA, that would otherwise be gaps
    case_matters: bool = False  # whether typed training rows had labels that differ only by it

    is_text: ClassVar = True

    def label(self, value: Label, date_form: str = "iso") -> Label:
        name = self.name(value)
        return folded(name) if self.ignores == "case" else name

    def name(self, value: Label) -> str:
        return name_of(value) if self.ignores == "nothing" else super().name(value)

    def is_gap(self, text: str, is_typed: bool) -> bool:
        if is_typed and self.ignores == "nothing":
            return not text
        return super().is_gap(text, is_typed) and tidied(text) not in self.kept


class Numbers(Labelling, tag="number", frozen=True):
    names: tuple[tuple[str, float], ...] = ()  # value labels, from Stata, SPSS or SAS
    is_quantity: bool = False  # true of booleans, and of codes with value labels

    @cached_property
    def _by_name(self) -> dict[str, float]:
        """Map each name to its code.

        A name in another letter case is known too, unless that is itself a name.
        """
        loose = {folded(tidied(name)): code for name, code in self.names}
        return loose | {tidied(name): code for name, code in self.names}

    @cached_property
    def _by_code(self) -> dict[float, str]:
        return {code: name for name, code in self.names}

    def label(self, value: Label, date_form: str = "iso") -> Label:
        """Thousands of groups are usually numbered, so plain digits are spared the other tests."""
        if isinstance(value, str) and not self.names and _DIGITS.fullmatch(value):
            return int(value)
        return super().label(value, date_form)

    def _parsed(self, text: str, date_form: str) -> Label | None:
        for key in (text, folded(text)):
            if key in self._by_name:
                return label_of(self._by_name[key])
        return number_label(text)

    def name(self, value: Label) -> str:
        return (self.names and self._by_code.get(self.code(value))) or super().name(value)

    def is_gap(self, text: str, is_typed: bool) -> bool:
        return text not in self._by_name and super().is_gap(text, is_typed)

    @property
    def counts_as_number(self) -> bool:
        return self.is_quantity


class Moments(Labelling, tag="moment", frozen=True):
    def _parsed(self, text: str, date_form: str) -> Label | None:
        return moment_label(text, date_form)

    def label(self, value: Label, date_form: str = "iso") -> Label:
        label = super().label(value, date_form)
        return label if isinstance(label, Moment) else name_of(label)


class Spans(Labelling, tag="span", frozen=True):
    def _parsed(self, text: str, date_form: str) -> Label | None:
        return span_label(text)

    def label(self, value: Label, date_form: str = "iso") -> Label:
        """A spreadsheet holds a duration as a number of days."""
        label = super().label(value, date_form)
        days = number_label(label) if isinstance(label, str) else label
        return Span.of_days(days) if isinstance(days, int | float) and abs(days) < 1e6 else label


class VersionTwo(Text, tag="version 2", frozen=True):
    """Models and checkpoints up to version 2 knew every value by Arrow's text of it."""

    has_number_keys: bool = False  # in a fixed effect, text that spells a number was that number

    def values_in(self, cells: pa.Array) -> list[Label | None]:
        if pa.types.is_floating(cells.type):
            return [None if cell is None else repr(cell + 0.0) for cell in cells.to_pylist()]
        return list(cells.cast(pa.string()).to_pylist())

    def label(self, value: Label, date_form: str = "iso") -> Label:
        if not self.has_number_keys:
            return super().label(value, date_form)
        text = tidied(name_of(value))
        with contextlib.suppress(ValueError):
            if abs(float(text)) < EXACT and "_" not in text:
                return float(text) + 0.0
        return folded(text) if self.ignores == "case" else text

    def name(self, value: Label) -> str:
        return tidied(name_of(value)) if self.has_number_keys else super().name(value)


AnyLabelling = Text | Numbers | Moments | Spans | VersionTwo


def plain_spelling(text: str) -> str:
    """In a text file 1, +1 and 1.0 are one label, as they would be in a frame."""
    text = tidied(text)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def folded(name: str) -> str:
    return name.casefold().removesuffix(".")


def number_label(text: str) -> Label | None:
    """Parse a number or a truth value.

    A whole number keeps every digit, even if a float64 could not.
    """
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    if _BARE_NUMBER.fullmatch(text):
        return label_of(Decimal(text))
    number = number_in(text, ".")
    return label_of(number_in(text, ",") if number is None else number)


def moment_label(text: str, form: str) -> Label | None:
    moment = label_of(moment_in(text, form))
    if isinstance(moment, Moment) and (rest := _NANOSECONDS.search(text)):
        return Moment(moment.nanoseconds + int(rest[1].ljust(3, "0")), moment.offset)
    return moment


def span_label(text: str) -> Label | None:
    days = span_in(text)
    return None if days is None else Span.of_days(days)
