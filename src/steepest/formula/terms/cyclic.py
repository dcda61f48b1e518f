"""`s(x, shape='cyclic')`: a curve that ends where it began, and then repeats.

Its last knot is one period after its first, and has the same height.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec
import numpy as np

from steepest.arguments import is_number, require
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.knots import at_quantiles
from steepest.formula.terms.pieces import Piece
from steepest.formula.terms.smooth import Smooth, season_length
from steepest.notes import Note
from steepest.reading import calendar
from steepest.reading.columns import DURATION, DateReader
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol

# A column that spans just one of these has both ends of its cycle, as hours from 0 to 24 do.
_WHOLE_CYCLES = (1, 7, 12, 24, 52, 60, 360, 365, 2 * math.pi)


class Cyclic(Smooth, tag="cyclic", frozen=True):
    is_period_given: bool = False

    functions: ClassVar = {}
    shape_name: ClassVar = "cyclic"

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        assert column.call
        is_given = "period" in column.call.settings
        return msgspec.structs.replace(super().learn(column, profile), is_period_given=is_given)

    @classmethod
    def place_knots(cls, column: Column, ordered: Array, count: int) -> tuple[Array, None]:
        start, period = ordered[0], _period(column, ordered)
        if not math.isclose(ordered[-1] - start, period):
            ordered = np.sort(_wrapped(ordered, start, period))
        knots = at_quantiles(ordered, count, False)
        knots = knots[(knots > start) & (knots < start + period * (1 - 1e-9))]
        if not len(knots):
            assert column.call
            raise InputError(
                f"{column.call.written} has the same value at each turn of its period, "
                f"{period:g}. Give another period=, or a larger k."
            )
        return np.r_[start, knots, start + period], None

    @classmethod
    def placed(cls, values: Array, knots: Array) -> Array:
        return np.asarray(_wrapped(values, knots[0], knots[-1] - knots[0]))

    @property
    def title(self) -> str:
        given = f", period={self.period:.12g}" if self.is_period_given else ""
        return f"{super().title.removesuffix(')')}{given})"

    @property
    def period(self) -> float:
        return self.knots[-1] - self.knots[0]

    def encode(self, values: Array) -> list[Piece]:
        return super().encode(_wrapped(values, self.knots[0], self.period))

    def exported(self, column: Symbol) -> Basis:
        within = _wrapped(column.value, self.knots[0], self.period)
        return super().exported(Symbol(column.reader, within.named(f"{self.name} in its cycle")))

    def mixings(self) -> list[Array]:
        return [self._padded(_waves(len(self.knots) - 1)), *self._gap()]

    def shape(self, coefficients: Array) -> str:
        heights = coefficients[: len(self.knots) - 1]
        high, low = (self._shown(self.knots[k], 3) for k in (heights.argmax(), heights.argmin()))
        return f"repeats every {self._period_text}: highest near {high}, lowest near {low}"

    @property
    def _period_text(self) -> str:
        is_in_days = self.column_kind == DateReader.kind or self.unit == DURATION
        unit = " day" if math.isclose(self.period, 1) else " days"
        return f"{self.period:.6g}{unit if is_in_days else ''}"

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        yield from super().describe(column, profile)
        if not (self.is_period_given or season_length(self.spelt)):
            yield Note(
                f"The curve of {self.name!r} repeats every {self._period_text}, going by its "
                "values. period= inside s() sets another.",
                columns=(self.name,),
                topic="decision",
            )

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        """No value is far from the rows, since each comes round to them."""
        return super().oddities(_wrapped(values, self.knots[0], self.period), spellings)

    @property
    def is_complete(self) -> bool:
        return len(self.knots) > 2 and not self.usual and super().is_complete


def _wrapped(values: Any, start: float, period: float) -> Any:
    return start + calendar.remainder(values - start, period)


def _period(column: Column, ordered: Array) -> float:
    """Return the period that was given, or that of a season, or else the one that the rows span.

    Values on a grid take one more step to come round, as hours from 0 to 23 do.
    """
    call = column.call
    assert call
    if "period" in call.settings:
        period = call.settings["period"]
        is_usable = is_number(period, 0, math.inf) and 0 < period < math.inf
        require(is_usable, f"In {call.written}, period", period, "a number above zero")
        return float(period)
    if season := season_length(column.spelt):
        return season
    if column.reader.unit == DURATION and ordered[0] >= 0 and ordered[-1] <= 1:  # times of day
        return 1.0
    if column.reader.kind == DateReader.kind:
        raise InputError(
            f"{call.written} needs a period, since dates do not come round. Give period=365.25 "
            f"or period=7, in days; or write s(yday({column.spelt}), shape='cyclic')."
        )
    distinct = np.unique(ordered)
    span, step = distinct[-1] - distinct[0], np.diff(distinct).min(initial=math.inf)
    if len(distinct) < 3:
        raise InputError(f"{call.written} needs three different values to show a cycle.")
    steps = (distinct - distinct[0]) / step
    is_grid = np.allclose(steps, np.rint(steps), 0, 1e-3) and len(distinct) > steps[-1] / 2
    is_repeated = len(ordered) >= 2 * len(distinct) or not (distinct % 1).any()
    is_whole = np.isclose(span, _WHOLE_CYCLES).any()
    return float(
        span + span / np.rint(steps[-1]) if is_grid and is_repeated and not is_whole else span
    )


def _waves(count: int) -> Array:
    """Return the shapes of a walk of so many independent steps that ends where it began."""
    angles = 2 * np.pi * np.arange(1, count) / count
    phases = np.outer(np.arange(count + 1) % count, angles)
    return np.asarray((np.cos(phases) + np.sin(phases)) / np.sqrt(2 - 2 * np.cos(angles)))
