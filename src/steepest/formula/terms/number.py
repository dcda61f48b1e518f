"""A column of numbers. A gap becomes the mean, and a second column of X marks it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

import numpy as np

from steepest import symbolic
from steepest.data.block import Array
from steepest.errors import counted
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.basis import Basis, gap_mark
from steepest.formula.terms.pieces import Indicators, Numbers, Piece
from steepest.notes import Note
from steepest.reading.columns import NumberReader, Reader
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol


class Number(Term, tag="number", frozen=True):
    mean: float
    low: float
    high: float
    form: str
    unit: str
    is_binary: bool

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Self:
        reader, ends = column.reader, (profile.mean, profile.low, profile.high)
        return cls(
            reader.name, profile.missing > 0, *ends, reader.form, reader.unit, profile.is_binary
        )

    def reader(self) -> Reader:
        return NumberReader(self.name, self.form, self.unit)

    @property
    def is_switch(self) -> bool:
        return self.is_binary and (self.low, self.high) == (0, 1)

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))

    @property
    def own_names(self) -> list[str]:
        return [self.name] if self.low < self.high else []

    @property
    def binary_columns(self) -> list[bool]:
        is_binary = [self.is_binary and not self.has_missing for _ in self.own_names]
        return [*is_binary, True] if self.has_missing else is_binary

    @property
    def is_identity(self) -> bool:
        return not self.has_missing

    def encode(self, values: Array) -> list[Piece]:
        gaps = np.isnan(values)
        pieces: list[Piece] = []
        if self.own_names:
            pieces.append(Numbers(np.where(gaps, self.mean, values) if gaps.any() else values))
        if self.has_missing:
            pieces.append(Indicators(np.where(gaps, 0, -1), 1))
        return pieces

    def exported(self, column: Symbol) -> Basis:
        is_flag = self.is_binary and (self.low, self.high) == (0, 1)
        value = column.zero_or_one if is_flag else column.value
        expressions = self.own_expressions(symbolic.filled(value, self.mean))
        return Basis.of([*expressions, gap_mark(value)] if self.has_missing else expressions)

    def own_expressions(self, x: symbolic.Expression) -> list[symbolic.Expression]:
        """Return an expression for each of `own_names`. `x` has no gaps."""
        return [x for _ in self.own_names]

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        about = (self.name,)
        if self.unit:
            yield Note(
                f"{self.name!r} is read as numbers of {self.unit!r}.", columns=about, topic="units"
            )
        if self.has_missing:
            yield Note(
                f"In {self.name!r}, {counted(profile.missing, 'missing value')} became the mean, "
                f"{self.mean:.6g}, with a term to mark where.",
                columns=about,
                topic="gaps",
            )

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        yield from super().oddities(values, spellings)
        width = self.high - self.low
        yield Oddity("far", int(((values < self.low - width) | (values > self.high + width)).sum()))

    def is_usual(self, value: float) -> bool:
        return self.low <= value <= self.high

    def describe_oddity(self, oddity: Oddity) -> str:
        name, rows = self.name, counted(oddity.rows, "row")
        if oddity.kind == "missing":
            return f"{name!r} is missing in {rows}, but in none that was fitted. Its mean is used."
        return f"{name!r} is far outside its training range, {self.range_text}, in {rows}."

    @property
    def range_text(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"

    @property
    def is_complete(self) -> bool:
        return bool(self.names) and self.form in (".", ",")
