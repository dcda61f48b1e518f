"""`s(x)`: a curve that is straight between knots at quantiles, and flat beyond them.

Its coefficients are its heights at the knots. The penalty is on the steps between those. A straight
line, and the height for a gap, each have a penalty of their own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from steepest.data.block import Array
from steepest.errors import counted
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import Entries, Piece
from steepest.formula.terms.shrunk import Shrunk
from steepest.formula.terms.words import Words
from steepest.notes import Note
from steepest.reading.columns import DateReader, Reader
from steepest.reading.label_reader import READERS
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol

MAX_KNOTS = 200
AXIS_KNOTS = 12
_TAIL = 0.02  # the share of the rows at each end over which the straight line is flat


class Smooth(Penalised, tag="smooth", frozen=True):
    knots: list[float]
    column_kind: str
    form: str
    unit: str

    functions: ClassVar = {"s": ("k", "bs")}

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        """Learn a curve, or a term for labels or text, since `s` serves for those as in mgcv."""
        reader, call = column.reader, column.call
        if reader.holds_labels or reader.holds_text:
            return (Words if reader.holds_text else Shrunk).learn(column, profile)
        assert call
        values, is_axis = np.sort(column.values()), call.is_axis
        observations = max(profile.rows, len(values))  # which count weights multiply
        usual = AXIS_KNOTS if is_axis else int(np.clip(math.sqrt(observations) / 2.5, 24, 64))
        knots = _knots(values, call.whole("k", usual, 2, MAX_KNOTS), is_axis)
        gaps = profile.missing / profile.rows
        shares = [*(_shares(values, knots) * (1 - gaps)).tolist(), *[gaps][: gaps > 0]]
        about = knots.tolist(), reader.kind, reader.form, reader.unit
        return cls(reader.name, gaps > 0, column.spelt, is_axis, shares, *about)

    @property
    def title(self) -> str:
        return f"s({self.spelt})"

    @property
    def slots(self) -> int:
        return 2

    def reader(self) -> Reader:
        return READERS[self.column_kind](self.name, self.form, self.unit)

    def _shown(self, value: float, digits: int = 6) -> str:
        if self.column_kind == DateReader.kind:
            return str(np.datetime64(int(value), "D"))
        spread = self.knots[-1] - self.knots[0] or 1.0
        return f"{round(value, digits - 1 - math.floor(math.log10(spread))):.15g}"

    @property
    def own_names(self) -> list[str]:
        return [f"{self.name}[{self._shown(knot)}]" for knot in self.knots]

    @functools.cached_property
    def _knots(self) -> Array:
        return np.array(self.knots)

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

    def _padded(self, mixing: Array) -> Array:
        """Centre and normalise a mixing of the knots, with the average as the height for a gap."""
        shares = np.array(self.shares[: len(mixing)])
        mixing = mixing - shares @ mixing / shares.sum()
        return self.normalised(
            np.vstack([mixing, np.zeros((int(self.has_missing), mixing.shape[1]))])
        )

    def _gap(self) -> list[Array]:
        return [self.normalised(np.eye(len(self.shares))[:, -1:])] if self.has_missing else []

    def mixings(self) -> list[Array]:
        knots = self._knots
        reached = np.cumsum(self.shares[: len(self.knots)])
        low, high = np.searchsorted(reached / reached[-1], [_TAIL / 2, 1 - _TAIL / 2])
        ends = knots[[low, high] if low < high else [0, -1]]
        line = [self._padded((np.clip(knots, *ends) - ends[0])[:, None])] if len(knots) > 1 else []
        bends = [self._padded(_cosines(len(knots)))] if len(knots) > 2 else []
        return [*line, *bends, *self._gap()]

    def contrasts(self) -> Array:
        gap = [mixing * 2 * min(0.5, self.shares[-1]) ** 0.5 for mixing in self._gap()]
        return self.normalised(np.hstack([self._padded(_cosines(len(self.knots))), *gap]))

    def shape(self, coefficients: Array) -> str:
        shares = np.array(self.shares[: len(self.knots)])
        reached = shares.cumsum() / shares.sum()
        inside = (reached > 0.02) & (reached - shares / shares.sum() < 0.98)
        inside |= inside.sum() < 2
        knots = self._knots[inside]
        heights = coefficients[: len(inside)][inside]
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
            low, high = self.knots[0], self.knots[-1]
            yield Oddity("far", int(((values < 2 * low - high) | (values > 2 * high - low)).sum()))

    def describe_oddity(self, oddity: Oddity) -> str:
        name, rows = self.name, counted(oddity.rows, "row")
        if oddity.kind == "missing":
            return (
                f"{name!r} is missing in {rows}, but in none that was fitted. Its average effect "
                "is used."
            )
        return (
            f"{name!r} is far outside its training range, {self._shown(self.knots[0])} to "
            f"{self._shown(self.knots[-1])}, in {rows}. Its curve is flat there."
        )

    @property
    def is_complete(self) -> bool:
        is_ordered = len(self.knots) > 0 and bool((np.diff(self.knots) > 0).all())
        is_whole = len(self.shares) == len(self.knots) + self.has_missing > 1
        return is_ordered and is_whole and self.column_kind in ("number", "date")


def _knots(ordered: Array, count: int, is_axis: bool) -> Array:
    """Place knots at quantiles.

    A tied value counts for no more than one knot's share of the rows.
    """
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(firsts) <= count:
        return ordered[firsts]
    reached = np.minimum(np.diff(firsts, append=len(ordered)), len(ordered) / count).cumsum()
    shares = np.linspace(0, 1, count)
    shares = shares if is_axis else np.append(shares, [_TAIL, 1 - _TAIL])
    places = np.searchsorted(reached, shares * reached[-1] * (1 - 1e-12))
    return np.asarray(ordered[firsts[np.unique(places)]])


def _shares(ordered: Array, knots: Array) -> Array:
    position = np.interp(ordered, knots, np.arange(len(knots), dtype=np.float64))
    left = position.astype(np.intp)
    onward = np.bincount(left, position - left, len(knots))
    return (np.bincount(left, minlength=len(knots)) - onward + np.roll(onward, 1)) / len(ordered)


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
