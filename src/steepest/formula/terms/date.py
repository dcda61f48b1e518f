"""A column of dates, as the number of days since 1970-01-01."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steepest.formula.terms.base import Column
from steepest.formula.terms.number import Number
from steepest.notes import Note
from steepest.reading.columns import DateReader, Reader
from steepest.reading.profile import ColumnProfile


class Date(Number, tag="date", frozen=True):
    def reader(self) -> Reader:
        return DateReader(self.name, self.form, self.unit)

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        name = self.name
        yield Note(
            f"{name!r} is dates ({self.form}), counted in days since 1970-01-01.",
            columns=(name,),
            topic="dates",
        )
        if "%y" in self.form:
            yield Note(
                f"{name!r} does not give the century. 69 to 99 are read as 19xx and the rest as "
                f"20xx, so it runs from {self.range_text}.",
                "If that is wrong, write the years in full.",
                columns=(name,),
            )
        yield from super().describe(column, profile)

    @property
    def range_text(self) -> str:
        return " to ".join(str(np.datetime64(int(end), "D")) for end in (self.low, self.high))

    @property
    def is_complete(self) -> bool:
        return bool(self.names)
