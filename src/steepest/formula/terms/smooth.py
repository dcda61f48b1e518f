"""`s(x)`: a curve that is straight between knots at quantiles, and follows its trend past them.

Its coefficients are its heights at the knots. The penalty is on the steps between those. A straight
line, wild values and the height for a gap each have a penalty of their own. Knots
that no row touches carry the trend on, and the curve is level beyond the outermost knots.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError, counted
from steepest.formula.terms import trend
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.grids import grid_of, setting_of_k
from steepest.formula.terms.knots import (
    TAIL,
    at_quantiles,
    knot_shares,
    outer_knots,
    reach,
    usual_range,
)
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import Entries, Piece, as_entries
from steepest.formula.terms.shrunk import Shrunk
from steepest.formula.terms.words import Words
from steepest.notes import Note
from steepest.reading.columns import DateReader, Reader
from steepest.reading.label_reader import READERS
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol
from steepest.reading.syntax import parse

MAX_KNOTS = 200
_KNOTS_BY_GROUP = 24  # since each level has only some of the rows
_LONG_TAIL = 0.5  # as a share of the range between the tails
_SEASONS = {"yday": 366, "month": 12, "mday": 31, "weekday": 7, "hour": 24}  # and their periods


class Smooth(Penalised, tag="smooth", frozen=True):
    knots: list[float]
    column_kind: str
    form: str
    unit: str
    # The training range without wild values, if the curve follows its trend past that.
    usual: tuple[float, float] | None = None
    by: str = ""  # what multiplies it, as a formula writes that

    functions: ClassVar = {"s": ("k", "bs", "shape", "period", "by")}
    shape_name: ClassVar[str] = ""  # by which a formula asks for a curve with a constraint
    takes_labels: ClassVar = True

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        """Learn a curve, or a term for labels or text, since `s` serves for those as in mgcv."""
        reader, call = column.reader, column.call
        assert call
        if reader.holds_labels or reader.holds_text:
            if not call.is_axis and call.settings.keys() & set(Smooth.functions["s"]):
                raise InputError(
                    f"The settings in {call.written} are for a curve, but {reader.name!r} does not "
                    "hold numbers. Leave them out."
                )
            return (Words if reader.holds_text else Shrunk).learn(column, profile)
        values, is_axis = np.sort(column.values()), call.is_axis
        observations = max(profile.rows, len(values))  # which count weights multiply
        default = int(np.clip(math.sqrt(observations) / 2.5, 24, 64))
        default = grid_of(call).knots if is_axis else default
        default = min(default, _KNOTS_BY_GROUP) if "by" in call.settings else default
        knots, usual = cls.place_knots(column, values, call.whole("k", default, 2, MAX_KNOTS))
        values, gaps = cls.placed(values, knots), profile.missing / profile.rows
        shares = [*(knot_shares(values, knots) * (1 - gaps)).tolist(), *[gaps][: gaps > 0]]
        about = knots.tolist(), reader.kind, reader.form, reader.unit, usual
        by, k = call.settings.get("by", ""), setting_of_k(call)
        return cls(reader.name, gaps > 0, column.spelt, is_axis, shares, *about, by, k=k)

    @classmethod
    def place_knots(
        cls, column: Column, ordered: Array, count: int
    ) -> tuple[Array, tuple[float, float] | None]:
        """Return the knots, and the usual range if the curve follows its trend past that."""
        marks_tails = not (column.call and column.call.is_axis)
        if not (usual := _range_of_trend(column, ordered)):
            return at_quantiles(ordered, count, marks_tails), None
        low, high = usual
        inner = at_quantiles(ordered[(low <= ordered) & (ordered <= high)], count, marks_tails)
        return np.union1d(inner, outer_knots(ordered, low, high)), usual

    @classmethod
    def placed(cls, values: Array, knots: Array) -> Array:
        """Return where the values fall along the knots."""
        return values

    @property
    def title(self) -> str:
        shape = f", shape={self.shape_name!r}" if self.shape_name else ""
        return f"s({self.spelt}{shape})"

    @property
    def slots(self) -> int:
        return 2

    def reader(self) -> Reader:
        return READERS[self.column_kind](self.name, self.form, self.unit)

    def _shown(self, value: float, digits: int = 6) -> str:
        if self.column_kind == DateReader.kind:
            return str(np.datetime64(int(value), "D"))
        spread = self._range[1] - self._range[0] or 1.0
        return f"{round(value, digits - 1 - math.floor(math.log10(spread))):.15g}"

    @property
    def own_names(self) -> list[str]:
        return [f"{self.name}[{self._shown(knot)}]" for knot in self.knots]

    @functools.cached_property
    def _knots(self) -> Array:
        return np.array(self.knots)

    @property
    def _range(self) -> tuple[float, float]:
        return self.usual or (self.knots[0], self.knots[-1])

    @functools.cached_property
    def _inner(self) -> Array:
        """Return the places of the knots that are in the usual range."""
        low, high = self._range
        return np.flatnonzero((low <= self._knots) & (self._knots <= high))

    @property
    def _ends(self) -> list[int]:
        """Return the places of the two knots at which the trend ends, if it is followed."""
        return [self._inner[0] - 1, self._inner[-1] + 1]

    def encode(self, values: Array) -> list[Piece]:
        """Encode each value as its shares of the knots on either side.

        Without a height for gaps, a gap gets no share, and so the average effect.
        """
        knots, gaps = self._knots, np.isnan(values)
        position = np.interp(values, knots, np.arange(len(knots), dtype=np.float64))
        position[gaps] = len(knots)
        codes = np.empty((2, len(values)), np.int32)
        heights = np.empty((2, len(values)))
        codes[0] = np.minimum(position, len(self.shares) - 2)
        codes[1], heights[1] = codes[0] + 1, position - codes[0]
        heights[0] = 1 - heights[1]
        if not self.has_missing:
            heights[:, gaps] = 0
        return [Entries(codes.T, heights.T, len(self.shares))]

    def exported(self, column: Symbol) -> Basis:
        count = len(self.knots)
        at_knots = np.eye(len(self.knots) + 1, len(self.shares))
        heights = at_knots[[0, *range(count + 1)]]
        slopes = np.zeros_like(heights)
        slopes[1:count] = np.diff(at_knots[:count], axis=0) / np.diff(self.knots)[:, None]
        return Basis.piecewise(self.name, column.value, self.knots, np.stack([heights, slopes], 1))

    def _at_every_knot(self, mixing: Array) -> Array:
        """Extend a mixing of the inner knots to the others.

        Past the end of the trend, a knot takes the height at the nearer end of the rows. So a wild
        value has no leverage on the trend, and an absurd one in a new row gains nothing from it.
        """
        knots, inner = self._knots, self._inner
        whole = mixing[np.clip(np.arange(len(knots)) - inner[0], 0, len(inner) - 1)]
        if self.usual:
            is_long = self._long_tails.max(axis=0) > 0
            whole[self._ends] = trend.continued(knots[inner], mixing, knots[self._ends], is_long)
        return np.asarray(whole)

    def _padded(self, mixing: Array) -> Array:
        """Centre and normalise a mixing of the inner knots, with the average height for a gap."""
        mixing = self._at_every_knot(mixing)
        shares = np.array(self.shares[: len(mixing)])
        mixing = mixing - shares @ mixing / shares.sum()
        return self.normalised(
            np.vstack([mixing, np.zeros((int(self.has_missing), mixing.shape[1]))])
        )

    def _wild(self) -> list[Array]:
        places = np.arange(len(self.knots))
        is_far = (places < self._ends[0]) | (places > self._ends[1])
        wild = places[is_far & (np.array(self.shares)[places] > 0)]
        return [self.normalised(self._own_heights(wild))] if len(wild) else []

    def _own_heights(self, places: Array) -> Array:
        return np.eye(len(self.shares))[:, places]

    @functools.cached_property
    def _long_tails(self) -> Array:
        """Return how far each inner knot is into the low tail and the high one, if it is long."""
        knots = self._knots[self._inner]
        reached = np.cumsum(np.array(self.shares)[self._inner])
        starts = np.searchsorted(reached / reached[-1], [TAIL / 2, 1 - TAIL / 2])
        low, high = knots[np.clip(starts, 1, len(knots) - 2)]  # a tail has at least one step
        tails = np.maximum(np.column_stack([low - knots, knots - high]), 0)
        return np.asarray(tails * (tails.max(axis=0) > _LONG_TAIL * (high - low)) * (low < high))

    def _line(self) -> list[Array]:
        """Return a straight line, whose slope may change in a long tail by about its own size.

        The few rows there then cannot tilt the whole line. A season has no line, which would take
        a share of its date's trend.
        """
        knots, tails = self._knots[self._inner], self._long_tails
        if len(knots) < 2 or (len(knots) > 2 and season_length(self.spelt)):
            return []
        return [self._padded(np.column_stack([knots - knots[0], tails[:, tails.any(axis=0)]]))]

    def _gap(self) -> list[Array]:
        return [self.normalised(np.eye(len(self.shares))[:, -1:])] if self.has_missing else []

    def mixings(self) -> list[Array]:
        count = len(self._inner)
        bends = [self._padded(_cosines(count))] if count > 2 else []
        return [*self._line(), *bends, *self._wild(), *self._gap()]

    def contrasts(self) -> Array:
        gap = [mixing * 2 * min(0.5, self.shares[-1]) ** 0.5 for mixing in self._gap()]
        return self.normalised(np.hstack([self._padded(_cosines(len(self._inner))), *gap]))

    def is_continued_at(self, values: Array) -> Array:
        """Return whether each value is past the rows, where the curve follows its trend."""
        low, high = self.usual or (-np.inf, np.inf)
        return (values < low) | (values > high)

    def straying(self, heights: Array, values: Array) -> Array:
        """Return the variance of the truth about the curve, at values where it is continued.

        `heights` are its coefficients, in one column or in one for each value.
        """
        inner, reached = self._inner, np.clip(values, *self._knots[self._ends])
        # Where the curve leaves its trend, the truth may well have kept to it.
        left = self._height(heights, reached) - self._height(heights, values)
        return np.asarray(trend.straying(self._knots[inner], heights[inner], reached) + left**2)

    def _height(self, heights: Array, values: Array) -> Array:
        entries = as_entries(self.encode(values)[0])
        return np.asarray(
            (np.take_along_axis(heights.T, entries.codes, 1) * entries.values).sum(axis=1)
        )

    def excess_leverage(self, values: Array) -> Array:
        """Return how far each value's leverage on the line is above the mean, in units of that."""
        if not self.usual:
            return np.zeros(len(values))
        knots, shares = self._knots[self._inner], np.array(self.shares)[self._inner]
        centre = np.average(knots, weights=shares)
        spread = np.average((knots - centre) ** 2, weights=shares)
        reached = np.clip(values, *self._knots[self._ends])
        return np.asarray(np.fmax((reached - centre) ** 2 / spread - 1, 0))

    def shape(self, coefficients: Array) -> str:
        shares = np.array(self.shares)[self._inner]
        reached = shares.cumsum() / shares.sum()
        inside = (reached > TAIL) & (reached - shares / shares.sum() < 1 - TAIL)
        inside |= inside.sum() < 2
        knots, heights = self._knots[self._inner[inside]], coefficients[self._inner[inside]]
        words = _shape(heights, knots)
        words = words.format(
            *(self._shown(knots[k], 3) for k in (heights.argmax(), heights.argmin()))
        )
        if self.has_missing and abs(coefficients[-1]) > np.ptp(heights) / 2:
            words += f"; {'high' if coefficients[-1] > 0 else 'low'} where missing"
        return words

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        if self.unit and not self.is_axis:
            yield Note(
                f"{self.name!r} is read as numbers of {self.unit!r}.",
                columns=(self.name,),
                topic="units",
            )
        if self.has_missing and not self.is_axis:
            cause = (
                f"In {self.name!r}, {counted(profile.missing, 'missing value')} got an effect of "
                "their own."
            )
            yield Note(cause, columns=(self.name,), topic="own gaps")

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        if not self.is_axis:
            yield from super().oddities(values, spellings)
            low, high = reach(*self._range)
            yield Oddity("far", int(((values < low) | (values > high)).sum()))

    def is_usual(self, value: float) -> bool:
        return self.is_axis or self._range[0] <= value <= self._range[1]

    def describe_oddity(self, oddity: Oddity) -> str:
        name, rows = self.name, counted(oddity.rows, "row")
        if oddity.kind == "missing":
            return (
                f"{name!r} is missing in {rows}, but in none that was fitted. Its average effect "
                "is used."
            )
        low, high = map(self._shown, self._range)
        but = " but for wild values" if self._wild() else ""
        far = f"{name!r} is far outside its training range, {low} to {high}{but}, in {rows}."
        if not self.usual:
            return f"{far} Its curve is flat there."
        first, last = map(self._shown, self._knots[self._ends])
        return f"{far} Its curve follows the trend only from {first} to {last}."

    @property
    def is_complete(self) -> bool:
        is_ordered = len(self.knots) > 0 and bool((np.diff(self.knots) > 0).all())
        is_whole = len(self.shares) == len(self.knots) + self.has_missing > 1
        is_marked = not self.usual or (
            self.usual[0] < self.usual[1] and set(self.usual) <= set(self.knots[1:-1])
        )
        return is_ordered and is_whole and is_marked and self.column_kind in ("number", "date")


def season_length(spelt: str) -> int | None:
    """Return after how long a part of a date, such as `hour(moment)`, comes round again."""
    node = parse(spelt, "A curve's column")
    return _SEASONS[node.value] if node.is_call(*_SEASONS) else None


def _range_of_trend(column: Column, ordered: Array) -> tuple[float, float] | None:
    """Return the usual range of a column, or None if it has no trend to follow past that.

    A season comes round again, and a flag has no other values. The product of three trends would
    soon be absurd.
    """
    if column.call and column.call.sides > 2:
        return None
    if season_length(column.spelt) or np.isin(ordered, (0, 1)).all():
        return None
    low, high = usual_range(ordered)
    first, last = reach(low, high)
    return (low, high) if -math.inf < first < low and high < last < math.inf else None


@functools.cache
def _cosines(count: int) -> Array:
    """Return the shapes that make up a walk of independent steps, each scaled by its spread."""
    angles = np.pi * np.arange(1, count) / count
    return np.cos(np.outer(np.arange(count) + 0.5, angles)) / np.sqrt(2 - 2 * np.cos(angles))


def _shape(heights: Array, knots: Array) -> str:
    """Describe a curve in words, with {0} for where it is highest and {1} for where lowest."""
    if not (size := np.ptp(heights)):
        return "flat"
    heights = (heights - heights.min()) / size
    for sign, verb in ((1, "rises"), (-1, "falls")):
        if _is_rising(sign * heights):
            return verb + _pace(heights if sign > 0 else 1 - heights, knots)
    top, bottom = int(heights.argmax()), int(heights.argmin())
    if _is_rising(heights[: top + 1]) and _is_rising(-heights[top:]):
        return "rises to a peak near {0}, then falls"
    if _is_rising(-heights[: bottom + 1]) and _is_rising(heights[bottom:]):
        return "falls to a low near {1}, then rises"
    return "up and down: highest near {0}, lowest near {1}"


def _is_rising(heights: Array) -> bool:
    return bool((np.maximum.accumulate(heights) - heights).max() < 0.2)


def _pace(heights: Array, knots: Array) -> str:
    """Say where a curve that rises from 0 to 1 does most of its rising."""
    thirds = np.diff(np.interp(np.linspace(knots[0], knots[-1], 4), knots, heights))
    if len(knots) < 4 or thirds.min() > thirds.max() / 2.5:
        return "" if len(knots) < 3 else " steadily"
    return (", then levels off", " most in the middle", ", most at the high end")[thirds.argmax()]
