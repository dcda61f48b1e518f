"""`re(g)`: an effect for every level, shrunk towards zero the more, the fewer rows it has."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError, listing
from steepest.formula.terms.base import Column, Oddity, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.category import Category
from steepest.formula.terms.grids import grid_of, setting_of_k
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import Indicators, Piece, as_entries
from steepest.notes import Note
from steepest.reading.columns import Reader
from steepest.reading.labellings import AnyLabelling, Numbers
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol


class Shrunk(Penalised, tag="shrunk", frozen=True):
    levels: list[str]
    labelling: AnyLabelling

    functions: ClassVar = {"re": ()}
    reads_labels: ClassVar = True

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        assert column.call
        plain = Category.learnt(column, profile).with_every_level()
        levels, shares, is_axis = plain.levels, plain.shares or [], column.call.is_axis
        is_numeric = isinstance(plain.labelling, Numbers) and not plain.labelling.names
        if "bs" in column.call.settings and is_numeric and any("." in level for level in levels):
            raise InputError(
                f"In {column.call.written}, {plain.name!r} has numbers that are not whole, for "
                f"which bs='re' would be a shrunk slope. Write {column.spelt} for a slope, or "
                f"re({column.spelt}) for shrunk levels."
            )
        if is_axis:
            commonest = np.argsort(-np.array(shares[: len(levels)]), kind="stable")
            kept = np.sort(commonest[: grid_of(column.call).levels])
            levels, shares = (
                [levels[k] for k in kept],
                [shares[k] for k in kept] + shares[len(levels) :],
            )
        spelt = f"C({column.spelt})" if is_axis and column.is_told_labels else column.spelt
        fields = spelt, is_axis, shares, levels, plain.labelling
        return cls(plain.name, plain.has_missing, *fields, k=setting_of_k(column.call))

    @cached_property
    def _plain(self) -> Category:
        return Category(
            self.name, self.has_missing, self.levels, self.labelling, self.shares, False
        )

    @property
    def title(self) -> str:
        return f"re({self.spelt})"

    @property
    def labels(self) -> list[str]:
        return self.levels

    def reader(self) -> Reader:
        return self._plain.reader()

    @property
    def own_names(self) -> list[str]:
        return self._plain.own_names

    def encode(self, values: Array) -> list[Piece]:
        """Encode the levels. An unseen one has no effect, which is the average over levels."""
        return list(map(as_entries, self._plain.encode(values)))

    def places_of(self, values: Array) -> Array:
        """Return each value's place among `names`, which is negative for an unseen level."""
        (indicators,) = self._plain.encode(values)
        assert isinstance(indicators, Indicators)
        return indicators.codes

    def is_unseen(self, values: Array) -> Array:
        return self.places_of(values) < 0

    def exported(self, column: Symbol) -> Basis:
        return msgspec.structs.replace(self._plain, shares=None).exported(column)

    def contrasts(self) -> Array:
        shares = np.array(self.shares)
        centred = np.eye(len(shares)) - shares / shares.sum()
        turn = np.linalg.eigh(centred.T @ (shares[:, None] * centred))[1]
        return self.normalised(centred @ turn[:, :0:-1])

    def shape(self, coefficients: Array) -> str:
        names = [*self.levels, "missing"]
        order = np.argsort(-coefficients, kind="stable")
        shown = 1 + (len(coefficients) > 5)
        high, low = ([names[k] for k in end[:shown]] for end in (order, order[::-1]))
        return f"highest for {listing(high)}, lowest for {listing(low)}"

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        if not self.is_axis:
            yield from self._plain.stray_words(column)

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        return iter(()) if self.is_axis else self._plain.oddities(values, spellings)

    def describe_oddity(self, oddity: Oddity) -> str:
        return self._plain.describe_oddity(oddity).replace(
            "the training rows' average", "the average"
        )

    def mentions(self, cells: set[str]) -> bool:
        return self._plain.mentions(cells)

    @property
    def is_complete(self) -> bool:
        return bool(self.shares) and self._plain.is_complete
