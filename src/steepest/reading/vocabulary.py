"""Finds which of a model's levels a new cell is, when it comes in another type or spelling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from steepest.errors import InputError, listing
from steepest.reading.cells import DATE_FORMATS, is_iso, looks_like_date, tidied
from steepest.reading.labellings import (
    Text,
    folded,
    moment_label,
    number_label,
    plain_spelling,
    span_label,
)
from steepest.reading.labels import Label, name_of
from steepest.reading.spellings import is_word

# DuckDB, among others, loads a column of these words as booleans.
_ANSWERS = {"yes": True, "no": False, "t": True, "f": False}
Index = dict[Label, list[str]]


class Vocabulary:
    """This indexes the levels of a column of text by each value that they could also stand for."""

    def __init__(self, labelling: Text, levels: Sequence[str]) -> None:
        self.labelling, self.levels = labelling, levels

    def level_for(self, value: Label, is_typed: bool, is_text: bool, column: str) -> Label:
        """Return the level that a value stands for.

        The value itself comes back if it is a level already, or is none of them. `is_typed` is
        about the source, and `is_text` about the type of the column that the value is in.
        """
        is_exact = self.labelling.ignores == "nothing"
        if (is_exact and is_typed and is_text) or self.labelling.label(value) in self._labels:
            return value
        levels = next(filter(None, self._candidates(name_of(value), is_text)), None)
        if levels and len(levels) > 1:
            raise InputError(
                f"In {column!r}, {name_of(value)!r} could be any of the levels "
                f"{listing(levels)}. Store the column as text, spelt as in training."
            )
        return levels[0] if levels else value

    def _candidates(self, text: str, is_text: bool) -> Iterator[list[str] | None]:
        text = tidied(text)
        if is_text and self.labelling.ignores == "nothing":
            yield self._by_spacing.get(plain_spelling(text))
            yield self._by_case.get(folded(text))
        if (time := _spelt_value(text)) is not None:
            yield self.by_spelt_value.get(time)
        if (number := number_label(text)) is not None:
            yield (self._by_formatted_number if is_text else self.by_number).get(number)

    @cached_property
    def _labels(self) -> set[Label]:
        return set(map(self.labelling.label, self.levels))

    @cached_property
    def by_number(self) -> Index:
        """Index the levels by the numbers that they spell.

        A code such as 007 loses its zeros in a column of numbers, but is no other text.
        """
        if all(level.lower() in _ANSWERS for level in self.levels):
            return _index(self.levels, lambda level: _ANSWERS[level.lower()])
        return _index(self.levels, number_label)

    @cached_property
    def by_spelt_value(self) -> Index:
        """Dates and times are the same value however they are written."""
        if not all(map(looks_like_date, self.levels)):
            return _index(self.levels, _spelt_value)
        readings = [_index(self.levels, partial(moment_label, form=form)) for form in DATE_FORMATS]
        whole = [index for index in readings if sum(map(len, index.values())) == len(self.levels)]
        return whole[0] if whole and all(index == whole[0] for index in whole) else {}

    @cached_property
    def _by_formatted_number(self) -> Index:
        """Levels such as "0,5", "$5" and "true" are numbers that another file may write plainly."""
        formatted = [level for level in self.levels if level.strip("-+.0123456789eE")]
        return _index(formatted, number_label)

    @cached_property
    def _by_spacing(self) -> Index:
        return _index(self.levels, plain_spelling)

    @cached_property
    def _by_case(self) -> Index:
        words = () if self.labelling.case_matters else filter(is_word, self.levels)
        return _index(words, lambda level: folded(tidied(level)))


def _spelt_value(text: str) -> Label | None:
    if is_iso(text):
        return moment_label(text, "iso")
    return span_label(text) if ":" in text else None


def _index(levels: Iterable[str], meaning: Callable[[str], Label | None]) -> Index:
    index: Index = {}
    for level in levels:
        if (key := meaning(level)) is not None:
            index.setdefault(key, []).append(level)
    return index
