"""A column of labels. Each level but the first, which is the baseline, has a column of X."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from steepest.data.block import Array
from steepest.errors import counted, listing
from steepest.notes import Note, Option
from steepest.reading.cells import code_of, looks_like_number
from steepest.reading.columns import LabelReader, Reader, Spellings
from steepest.reading.labels import Lookup, in_order
from steepest.reading.profile import ColumnProfile
from steepest.terms.base import Column, Indicators, Numbers, Oddity, Term


class Category(Term, tag="category", frozen=True):
    levels: list[str]
    keep_case: bool

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Self:
        levels = in_order([column.labels[code] for code in profile.levels.tolist()])
        return cls(column.reader.name, profile.missing > 0, levels, column.reader.keep_case)

    def reader(self) -> Reader:
        return LabelReader(self.name, keep_case=self.keep_case)

    @property
    def own_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]]

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(np.array([code_of(level, self.keep_case) for level in self.levels]))

    def encode(self, values: Array) -> list[Numbers | Indicators]:
        """An unseen level is treated as the baseline."""
        codes, width = np.maximum(self._lookup.places(values) - 1, -1), len(self.levels) - 1
        if not self.has_missing:
            return [Indicators(codes, width)]
        return [Indicators(np.where(np.isnan(values), width, codes), width + 1)]

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        name, levels, gaps = self.name, self.levels, ""
        if self.has_missing:
            are = "is" if profile.missing == 1 else "are"
            gaps = f"; its {counted(profile.missing, 'missing value')} {are} a level too"
        yield Note(
            f"{name!r} has {counted(len(levels), 'level')}, measured against {levels[0]!r}{gaps}.",
            columns=(name,),
        )
        words = [level for level in levels if not looks_like_number(level)]
        if 0 < len(words) < len(levels) - 1 and not column.is_chosen:
            yield Note(
                f"{name!r} has numbers, but is read as labels because of {words[0]!r} "
                f"({column.spellings[words[0]][1]}).",
                "If it is a quantity, pass {} for such words, or {}.",
                (Option("na_values"), Option("drop_lines")),
                columns=(name,),
            )

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        yield from super().oddities(values, spellings)
        unseen = ~np.isnan(values) & (self._lookup.places(values) < 0)
        if unseen.any():
            codes = set(values[unseen].tolist())
            examples = (label for label in spellings if code_of(label, self.keep_case) in codes)
            yield Oddity("level", int(unseen.sum()), tuple(islice(examples, 3)))

    def describe_oddity(self, oddity: Oddity) -> str:
        what = f"a level unseen in training (such as {listing(oddity.examples)})"
        return (
            f"{self.name!r} has {'no value' if oddity.kind == 'missing' else what} in "
            f"{counted(oddity.rows, 'row')}, treated as {self.levels[0]!r}."
        )

    def mentions(self, cells: set[str]) -> bool:
        return not cells.isdisjoint(self.levels)

    @property
    def is_complete(self) -> bool:
        return bool(self.levels and self.names)
