"""A column as expressions for export, which read its cells as its `Reader` does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steepest.errors import InputError
from steepest.reading.cells import MISSING_LABELS, is_iso, moment_in, number_in
from steepest.reading.columns import DURATION, Reader
from steepest.reading.expressions import Operand
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Labelling, Numbers, Spans, Text, VersionTwo
from steepest.reading.labels import EXACT, Label, Moment, code_of, label_of, name_of
from steepest.reading.vocabulary import Vocabulary
from steepest.symbolic import MISSING, Cases, Expression, choose, equal, filled, is_missing, table

_GAP = -1e300  # no label is this number
_TEXT_CELLS = {"nothing": "exact_label", "spacing": "label", "case": "any_case"}


def symbol_of(reader: Reader, spellings: Sequence[str]) -> Symbol:
    """Return the symbol of a reader's column.

    `spellings` are the other cells of the training rows that stood for one of its levels.
    """
    if not isinstance(reader, LabelReader):
        kind = "duration" if reader.unit == DURATION else reader.kind
        return Symbol(reader, _without_na_values(_cell(kind, reader), reader))
    if isinstance(labelling := reader.labelling, Text):
        return TextSymbol(reader, _cell(_TEXT_CELLS[labelling.ignores], reader), spellings)
    if isinstance(labelling, Numbers):
        cell = _cell("key" if reader.is_key and labelling == Numbers() else "numbered", reader)
        return NumberedSymbol(reader, _with_names(reader, cell, dict(labelling.names)))
    days = _cell("duration" if isinstance(labelling, Spans) else "date", reader)
    return TimedSymbol(reader, np.floor(days * 86400e3 + 0.5))


def _cell(kind: str, reader: Reader) -> Expression:
    return Expression(kind, (), reader.name)


def _without_na_values(value: Expression, reader: Reader) -> Expression:
    codes = [n for text in reader.na_values if (n := number_in(text, ".")) is not None]
    return choose(*((equal(value, code), MISSING) for code in codes), otherwise=value)


def _with_names(reader: Reader, number: Expression, codes: dict[str, float]) -> Expression:
    """A cell that is one of these names has that name's code, and any other its own number."""
    if codes:
        places = {name: k for k, name in enumerate(codes)}
        cases = Cases("labels", _cell("label", reader), places, len(codes) + 1)
        named = table([cases], np.array([*codes.values(), math.nan]))
        number = choose((is_missing(named), number), otherwise=named)
    return _without_na_values(number, reader)


@dataclass
class Symbol(Operand):
    """A symbol stands for a column of numbers or dates, or numbers worked out from columns."""

    reader: Reader
    value: Expression

    @property
    def labelling(self) -> Labelling:
        assert isinstance(self.reader, LabelReader)
        return self.reader.labelling

    @cached_property
    def clock(self) -> Expression:
        return super().clock

    def written_clock(self) -> Expression:
        raise InputError(
            f"The hours and days of {self.reader.name!r} go by the offset from UTC in each cell, "
            "which a database does not keep. Fit to times with a named zone, or with none."
        )

    @cached_property
    def zero_or_one(self) -> Expression:
        """Return the value in a form that suits a column which may be stored as booleans."""
        return _cell("flag", self.reader) if self.value.operation == "number" else self.value

    def is_among(self, labels: list[Label]) -> Expression:
        return table([self._cases(labels, False)], np.append(np.ones(len(labels)), 0.0))

    def among(self, levels: Sequence[str], tells_gaps: bool) -> Cases:
        """Make a case for each level, one for a gap if it `tells_gaps`, and one for all else."""
        if self.labelling.only is None or not tells_gaps:
            return self._cases(levels, tells_gaps)
        count, codes = len(levels), set(map(self.labelling.code, levels))
        unseen = [name for name in self.labelling.only if self.labelling.code(name) not in codes]
        places = np.array([*range(count), *[count + 1] * len(unseen), count])
        return _numbered(table([self._cases([*levels, *unseen], False)], places), count + 2)

    def _cases(self, levels: Sequence[Label], tells_gaps: bool) -> Cases:
        return cases_of_codes(self.value, map(self.labelling.code, levels), tells_gaps)


def cases_of_codes(value: Expression, codes: Iterable[float], tells_gaps: bool) -> Cases:
    codes = list(codes)
    # A database may hold a label such as 0.1 as the nearest float32.
    narrow = zip(np.array(codes).astype(np.float32).tolist(), codes, range(len(codes)))
    keys = {stored: k for stored, code, k in narrow if stored != code and label_of(stored) == code}
    keys |= {code: k for k, code in enumerate(codes)}
    if not tells_gaps:
        return Cases("numbers", value, keys, len(codes) + 1)
    return Cases("numbers", filled(value, _GAP), keys | {_GAP: len(codes)}, len(codes) + 2)


def _numbered(place: Expression, size: int) -> Cases:
    return Cases("numbers", place, {float(k): k for k in range(size - 1)}, size)


class NumberedSymbol(Symbol):
    def _cases(self, levels: Sequence[Label], tells_gaps: bool) -> Cases:
        """A float64 cannot tell the longest identifiers apart, so those are known by their text."""
        labels = list(map(self.labelling.label, levels))
        long = {
            spelt: code_of(label)
            for label in labels
            if isinstance(label, str) or (isinstance(label, int) and abs(label) >= EXACT)
            for spelt in (name_of(label), f"{label}.0", f"{label}.00")
        }
        value = _with_names(self.reader, self.value, long) if long else self.value
        return cases_of_codes(value, map(code_of, labels), tells_gaps)


class TimedSymbol(Symbol):
    """This stands for labels that are times.

    Its value is in milliseconds, which is as finely as every database counts.
    """

    def _cases(self, levels: Sequence[Label], tells_gaps: bool) -> Cases:
        labels = map(self.labelling.label, levels)
        times = [getattr(label, "nanoseconds", None) for label in labels]
        codes = [_GAP / 2 if t is None else float((t + 500_000) // 10**6) for t in times]
        is_half_way = any(abs(t % 10**6 - 500_000) <= 1000 for t in times if t is not None)
        if is_half_way or len(set(codes)) < len(set(times)):
            raise InputError(
                f"The levels of {self.reader.name!r} cannot be told apart to the millisecond, as "
                "an export must. Round the times, and fit again."
            )
        return cases_of_codes(self.value, codes, tells_gaps)


@dataclass
class TextSymbol(Symbol):
    spellings: Sequence[str] = ()

    @cached_property
    def is_gap(self) -> Expression:
        return equal(table([self._cases([], True)], np.array([1.0, 0.0])), 1)

    def _cases(self, levels: Sequence[Label], tells_gaps: bool) -> Cases:
        labelling = self.labelling
        assert isinstance(labelling, Text) and isinstance(self.reader, LabelReader)
        names = [labelling.name(level) for level in levels]
        if isinstance(labelling, VersionTwo) and any(map(_is_zoned, names)):
            raise InputError(
                f"An earlier steepest saved the levels of {self.reader.name!r} as text, though "
                "they are times with a zone. Fit the model again to export it."
            )
        size = len(names) + tells_gaps + 1
        places = {labelling.label(name): k for k, name in enumerate(names)}
        vocabulary = Vocabulary(labelling, self.reader.levels)
        keys = dict.fromkeys(self._gaps(), len(names)) if tells_gaps else {}
        for value, k in _places_of(vocabulary.by_spelt_value, labelling, places).items():
            keys |= dict.fromkeys(_as_databases_write(value), k)
        for cell in (*self.spellings, *self.reader.levels, *names):
            if labelling.label(cell) in places and not labelling.is_gap(cell, is_typed=True):
                keys[cell] = places[labelling.label(cell)]
        by_text = Cases("labels", self.value, keys, size)
        if not (numbers := _places_of(vocabulary.by_number, labelling, places)):
            return by_text
        # In a column of numbers or booleans, the level "007" is 7 and the level "yes" is true.
        stored = cases_of_codes(_cell("stored_number", self.reader), map(code_of, numbers), False)
        by_number = table([stored], np.array([*numbers.values(), size - 1]))
        place = table([by_text], np.arange(size))
        return _numbered(choose((equal(place, size - 1), by_number), otherwise=place), size)

    def _gaps(self) -> list[str]:
        words = [*sorted(MISSING_LABELS), "NaN"]
        forms = (form for word in words for form in (word, word.upper(), word.title()))
        gaps = [form for form in forms if self.labelling.is_gap(form, is_typed=True)]
        return [*gaps, *self.reader.na_values]


def _places_of(
    levels_by_value: dict[Label, list[str]], labelling: Text, places: dict[Label, int]
) -> dict[Label, int]:
    """Map each value to its level's place, leaving out any that could stand for several levels."""
    labels = (
        (value, labelling.label(levels[0]))
        for value, levels in levels_by_value.items()
        if not levels[1:]
    )
    return {value: places[label] for value, label in labels if label in places}


def _is_zoned(name: str) -> bool:
    moment = moment_in(name, "iso") if is_iso(name) else None
    return bool(moment and moment.tzinfo)


def _as_databases_write(time: Label) -> list[str]:
    name = name_of(time)
    whole = f"{name} 00:00:00" if isinstance(time, Moment) and ":" not in name else name
    padded = whole if "." in whole else f"{whole}.000000"
    return [name, whole, padded, whole.replace(" ", "T")]
