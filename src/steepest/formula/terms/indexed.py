"""fixest's `i(year, treated, ref=3)`: a column for each level but the references that it names.

R's rule chooses whether other labels keep their baseline, by the rest of the formula. These keep
just what was written.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import ClassVar

import msgspec

from steepest.data.naming import mentions_time
from steepest.errors import InputError, counted, listing
from steepest.formula.terms.base import Column, Term
from steepest.formula.terms.category import Category, levels_asked_for, references_asked_for
from steepest.formula.terms.number import Number
from steepest.notes import Note
from steepest.reading.cells import looks_like_number
from steepest.reading.order import sorted_levels
from steepest.reading.profile import ColumnProfile

# No formula can spell these two functions. They mark what multiplies an `i` and a curve.
TIMES, BY = "(times)", "(by)"


class Indexed(Category, tag="indexed", frozen=True):
    references: int = 0  # how many of the first levels have no column
    # If the levels are periods: how many of those with a column come before the first reference.
    before: int | None = None

    functions: ClassVar = {"i": ("ref", "levels"), TIMES: ("ref",), BY: ()}
    reads_labels: ClassVar = False  # the levels of `i` are marked as labels by the formula
    takes_labels: ClassVar = True

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        call, reader = column.call, column.reader
        assert call
        if not reader.holds_labels:
            number = Number.learn(column, profile)
            # A curve has one set of heights. The column's own term marks its gaps.
            has_missing = number.has_missing and call.function != BY
            return msgspec.structs.replace(number, has_missing=has_missing)

        whole = Category.learnt(column, profile).with_every_level()
        named = set(map(reader.code, references_asked_for(call)))
        present = set(whole.levels)
        in_order = [level for level in column.order if level in present]
        if listed := levels_asked_for(call):
            codes = list(map(reader.code, listed))
            in_order.sort(key=lambda level: codes.index(reader.code(level)))
        references = [level for level in in_order if reader.code(level) in named]
        if named and not references:  # a fold may lack the reference
            references = whole.levels[:1]
        others = [level for level in whole.levels if level not in references]
        if not others:
            raise InputError(f"Every level of {call.written} is a reference. Name fewer in ref.")

        before = None
        if references and len(others) > 1 and call.function == "i" and _are_periods(column):
            places = {level: place for place, level in enumerate(in_order)}
            references = _with_event_first(references, [places[level] for level in others], places)
            others.sort(key=places.__getitem__)
            before = sum(places[level] < places[references[0]] for level in others)

        assert whole.shares
        by_level = dict(zip(whole.levels, whole.shares))
        shares = [*map(by_level.__getitem__, others), *whole.shares[len(whole.levels) :]]
        about = whole.name, whole.has_missing, [*references, *others]
        return cls(*about, whole.labelling, shares, bool(references), len(references), before)

    @property
    def baselines(self) -> int:
        return self.references

    def without_baseline(self) -> None:
        return None

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        if self.references:
            yield Note(
                f"{self.name!r} has {counted(len(self.levels), 'level')}, measured against "
                f"{listing(self.levels[: self.references])}.",
                columns=(self.name,),
                topic="levels",
            )
        yield from self.stray_words(column)

    @property
    def is_complete(self) -> bool:
        columns = len(self.levels) - self.references
        is_counted = self.references >= 0 and 0 <= (self.before or 0) <= columns
        return is_counted and super().is_complete


def _are_periods(column: Column) -> bool:
    """Say whether a column's levels could be periods, and are known to be in the order of time.

    Text such as `Q1 2011` or `Apr` does not sort so, unless its order was declared.
    """
    levels = list(column.order)
    if all(looks_like_number(level) or re.match(r"\d{4}\D", level) for level in levels):
        return True
    is_declared = bool(levels_asked_for(column.call)) or levels != sorted_levels(levels)
    return is_declared and mentions_time(column.reader.name)


def _with_event_first(
    references: list[str], estimated: list[int], places: dict[str, int]
) -> list[str]:
    """Put first the reference that the event follows, which is the last with a later period.

    In `ref=c(-1, -1000)` or `ref=c(-1, 1000)`, the other one stands for "never".
    """
    followed = [level for level in references if places[level] < max(estimated)]
    event = followed[-1] if followed else references[0]
    return [event, *(level for level in references if level != event)]
