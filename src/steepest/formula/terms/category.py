"""A column of labels. Each level but the first, which is the baseline, has a column of X."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from scipy import sparse

from steepest import symbolic
from steepest.data.block import Array, Block
from steepest.data.lookup import Lookup
from steepest.data.storages.coded import Coded
from steepest.errors import InputError, counted, listing
from steepest.formula.terms.base import Call, Column, Oddity, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.pieces import UNKNOWN, Indicators, Piece
from steepest.notes import Note, Option
from steepest.reading.cells import looks_like_number
from steepest.reading.columns import Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import AnyLabelling
from steepest.reading.labels import name_of
from steepest.reading.order import sorted_levels
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol

_FEW = 5  # rows


class Category(Term, tag="category", frozen=True):
    levels: list[str]
    labelling: AnyLabelling
    # Each of its terms' share of the training rows, which gives an unseen level their average
    # effect. A model from a file of version 1 has none, and treats such a level as the baseline.
    shares: list[float] | None
    has_baseline: bool = True

    functions: ClassVar = {"factor": ("levels",), "as.factor": ()} | dict.fromkeys(
        ("C", "relevel"), ("ref", "levels")
    )
    reads_labels: ClassVar = True

    @property
    def labels(self) -> list[str]:
        return self.levels

    def spans(self, other: Term) -> bool:
        return other.name == self.name

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        return cls.learnt(column, profile)

    @classmethod
    def learnt(cls, column: Column, profile: ColumnProfile) -> Self:
        seen = profile.levels
        weights = dict(
            zip(map(column.labels.__getitem__, seen.codes.tolist()), seen.weight.tolist())
        )
        levels = _with_baseline_first([name for name in column.order if name in weights], column)
        shares = [weights[level] / profile.weight for level in levels]
        if profile.missing:
            shares.append(1 - sum(shares))
        reader = column.reader
        assert isinstance(reader, LabelReader)
        return cls(reader.name, profile.missing > 0, levels, reader.labelling, shares[1:])

    @property
    def baselines(self) -> int:
        """Return how many of the first levels have no column."""
        return int(self.has_baseline)

    def without_baseline(self) -> Self | None:
        return self.with_every_level()

    def with_every_level(self) -> Self:
        shares = None if self.shares is None else [1 - sum(self.shares), *self.shares]
        return msgspec.structs.replace(self, shares=shares, has_baseline=False)

    def reader(self) -> Reader:
        return LabelReader(self.name, labelling=self.labelling, levels=tuple(self.levels))

    @property
    def own_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[self.baselines :]]

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(np.array(list(map(self.labelling.code, self.levels))))

    def encode(self, values: Array) -> list[Piece]:
        places = self._lookup.places(values)
        first = self.baselines
        codes = np.where(places < 0, UNKNOWN, np.maximum(places - first, -1))
        width = len(self.levels) - first
        if self.has_missing:
            codes = np.where(np.isnan(values), width, codes)
            width = width + 1
        return [Indicators(codes, width, None if self.shares is None else np.array(self.shares))]

    def pieces(self, parsed: Block, place: int) -> list[Piece]:
        if not isinstance(column := parsed.X.stored_column(place), Coded):
            return self.encode(column)
        (by_value,) = self.encode(column.values)
        assert isinstance(by_value, Indicators)
        return [by_value._replace(codes=column.spread(by_value.codes.astype(np.int32)))]

    def exported(self, column: Symbol) -> Basis:
        count = len(self.levels) + self.has_missing
        width = len(self.names)
        known = sparse.eye_array(count, width, k=-self.baselines)
        mixing = sparse.vstack([known, sparse.csr_array([self.shares or [0.0] * width])], "csr")
        return Basis(column.among(self.levels, self.has_missing), [symbolic.ONE], mixing)

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        name, levels, gaps = self.name, self.levels, ""
        if self.has_missing:
            are = "is" if profile.missing == 1 else "are"
            gaps = f"; its {counted(profile.missing, 'missing value')} {are} a level too"
        how = (
            f"measured against {levels[0]!r}"
            if self.has_baseline
            else "each with its own intercept"
        )
        yield Note(
            f"{name!r} has {counted(len(levels), 'level')}, {how}{gaps}.",
            columns=(name,),
            topic="levels",
        )
        yield from self._rare_levels(column, profile)
        yield from self.stray_words(column)

    def stray_words(self, column: Column) -> Iterator[Note]:
        name, levels = self.name, self.levels
        if column.is_chosen or not self.labelling.is_text:
            return
        words = [level for level in levels if not looks_like_number(level)]
        if 0 < len(words) < len(levels) - 1:
            yield Note(
                f"{name!r} has numbers, but is read as labels because of {words[0]!r} "
                f"({column.spellings[words[0]].first}).",
                "If it is a quantity, pass {} for such words, or {}.",
                (Option("na_values"), Option("drop_lines")),
                columns=(name,),
                topic="stray words",
            )

    def _rare_levels(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        """Yield a note of any levels with few rows, and far fewer than the others.

        In a small experiment every level has few rows, which is no news.
        """
        sizes = np.maximum(profile.levels.rows, profile.levels.weight)
        fewest = min(_FEW, math.ceil(sizes.mean() / 3))
        is_rare = sizes < min(_FEW, sizes.mean() / 3)
        if rare := sorted_levels(
            [column.labels[code] for code in profile.levels.codes[is_rare].tolist()]
        ):
            baseline = ""
            if self.has_baseline and self.levels[0] in rare:
                baseline = (
                    " That includes the baseline, so all of the column's terms are uncertain."
                )
            yield Note(
                f"In {self.name!r}, {listing(rare, 5)} {'has' if len(rare) == 1 else 'have'} fewer "
                f"than {fewest} rows, too rare to estimate well.{baseline}",
                "Merge rare levels, or shrink them with {}.",
                (Option("alpha", "cv"),),
                columns=(self.name,),
                topic="rare levels",
            )

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        yield from super().oddities(values, spellings)
        unseen = ~np.isnan(values) & (self._lookup.places(values) < 0)
        if unseen.any():
            codes = set(values[unseen].tolist())
            examples = (name for name, spelling in spellings.items() if spelling.code in codes)
            yield Oddity("level", int(unseen.sum()), tuple(islice(examples, 3)))

    def describe_oddity(self, oddity: Oddity) -> str:
        what = f"a level unseen in training (such as {listing(oddity.examples)})"
        how = "given the training rows' average effect"
        if self.shares is None:
            how = f"treated as {self.levels[0]!r}"
        return (
            f"{self.name!r} has {'no value' if oddity.kind == 'missing' else what} in "
            f"{counted(oddity.rows, 'row')}, {how}."
        )

    def mentions(self, cells: set[str]) -> bool:
        return not cells.isdisjoint(self.levels)

    @property
    def is_complete(self) -> bool:
        return bool(self.levels and self.names) and len(self.shares or self.names) == len(
            self.names
        )


def _with_baseline_first(levels: list[str], column: Column) -> list[str]:
    """Put the baseline first. It is a formula's `ref`, or else the first of its `levels`."""
    call, reader = column.call, column.reader
    settings = call.settings if call else {}
    if "levels" in settings:
        ranks = {reader.code(level): k for k, level in enumerate(levels_asked_for(call) or ())}
        levels = sorted(levels, key=lambda level: ranks[reader.code(level)])
    if not call or "ref" not in settings:
        return levels
    wanted = settings["ref"]
    if call.function == "relevel" and not isinstance(wanted, str):  # in R, a number is a position
        baseline = levels[call.whole("ref", None, 1, len(levels)) - 1]
        return sorted(levels, key=lambda level: level != baseline)
    references = references_asked_for(call)
    if len(references) != 1 and call.function in Category.functions:
        raise InputError(f"{call.written} takes one reference. For several, write i(x, ref=...).")
    for reference in references:
        if reader.code(reference) not in column.labels:
            raise InputError(
                f"{reader.name!r} has no level {reference!r} to measure against. Its levels are "
                f"{listing(levels, 20)}."
            )
    codes = set(map(reader.code, references))
    return sorted(levels, key=lambda level: reader.code(level) not in codes)


def references_asked_for(call: Call) -> list[Any]:
    """Return the levels in the `ref=` of a call such as `i(year, ref=c(-1, -1000))`."""
    wanted = call.settings.get("ref", [])
    return wanted if isinstance(wanted, list) else [wanted]


def levels_asked_for(call: Call | None) -> list[str] | None:
    """Return the `levels=` of a call such as `factor(x, levels=c(1, 2))`."""
    if not call or "levels" not in call.settings:
        return None
    levels = call.settings["levels"]
    return list(map(name_of, levels if isinstance(levels, list) else [levels]))
