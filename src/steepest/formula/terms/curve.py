"""What the terms that turn one number into several columns of X share."""

from __future__ import annotations

from typing import Any, Self

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.formula.terms.base import Call, Column, Term
from steepest.formula.terms.number import Number
from steepest.formula.terms.pieces import Numbers, Piece
from steepest.reading.columns import DateReader, NumberReader, Reader
from steepest.reading.profile import ColumnProfile


class Curve(Number, frozen=True):
    written: str  # as in the formula

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Self:
        assert column.call
        plain = Number.learn(column, profile)
        # R learns a curve from its column before it drops the rows that have a gap in another.
        learnt = cls.own_fields(column.call, np.concatenate([column.values(), *column.set_aside]))
        fields: list[Any] = [*msgspec.structs.astuple(plain), column.call.written, *learnt]
        return cls(*fields)

    @classmethod
    def own_fields(cls, call: Call, values: Array) -> tuple[Any, ...]:
        """Return the fields that this kind of curve learns from the training values."""
        raise NotImplementedError

    def basis(self, values: Array) -> Array:
        """Return a column for each of the curve's coefficients. `values` has no gaps."""
        raise NotImplementedError

    def reader(self) -> Reader:
        is_number = self.form in (".", ",")
        return (NumberReader if is_number else DateReader)(self.name, self.form, self.unit)

    @property
    def title(self) -> str:
        return self.written

    def spans(self, other: Term) -> bool:
        return super().spans(other) or (type(other) is Number and other.name == self.name)

    @property
    def own_names(self) -> list[str]:
        count = self.basis(np.array([self.mean])).shape[1]
        return [f"{self.written}{k + 1 if count > 1 else ''}" for k in range(count)]

    @property
    def binary_columns(self) -> list[bool]:
        return [False] * len(self.names)

    @property
    def is_identity(self) -> bool:
        return False

    def encode(self, values: Array) -> list[Piece]:
        filled = self.basis(np.where(np.isnan(values), self.mean, values))
        return [*map(Numbers, filled.T), *(super().encode(values)[-1:] if self.has_missing else ())]


def require_distinct(call: Call, values: Array, count: int) -> None:
    if len(np.unique(values[:10_000])) <= count and len(np.unique(values)) <= count:
        raise InputError(
            f"{call.written} needs over {count} different values. Ask for fewer terms."
        )
