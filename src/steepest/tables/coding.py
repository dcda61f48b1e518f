"""Parses a table, once, into blocks with a number for each cell, taking a census on the way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.threads import in_order
from steepest.errors import InputError
from steepest.tables import totals
from steepest.tables.formats.part import Cells, Chunk, Part
from steepest.tables.profile import MAX_LEVELS, Profile, profile_of
from steepest.tables.reading import Reading, Spellings
from steepest.tables.survey import places_in

MAX_CLASSES = 1000


@dataclass
class Census:
    profile: Profile | None = None
    blank: int = 0
    without_target: int = 0
    spellings: dict[str, Spellings] = field(default_factory=dict)
    first_missing: dict[str, str] = field(default_factory=dict)
    crowded: dict[str, int] = field(default_factory=dict)  # rows read when levels hit the limit
    targets: set[float] = field(default_factory=set)  # distinct, up to just past the limit

    def include(self, later: Census) -> None:
        if later.profile:
            self.profile = self.profile + later.profile if self.profile else later.profile
        self.blank += later.blank
        self.without_target += later.without_target
        self.first_missing = later.first_missing | self.first_missing
        self.crowded = later.crowded | self.crowded
        if len(self.targets) <= MAX_CLASSES:
            self.targets |= later.targets
        for name in later.spellings.keys() - self.crowded.keys():
            known = self.spellings.setdefault(name, {})
            for label, (count, place) in later.spellings[name].items():
                before, first = known.get(label, (0, place))
                known[label] = before + count, first
            if len(known) > MAX_LEVELS and self.profile:
                self.crowded[name] = self.profile.rows


@dataclass(frozen=True)
class Coded:
    block: Block
    census: Census
    carried: list[list[str]]
    cells: Cells
    chunk: Chunk


@dataclass(frozen=True)
class Coder:
    features: Sequence[Reading]
    target: Reading | None = None
    weight: Reading | None = None
    carried: Sequence[str] = ()  # columns whose text is passed along
    keep_totals: bool = True
    # By file and usual form: the decimal mark or date format that this one file has instead.
    own_forms: Mapping[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def of(cls, readings: Sequence[Reading], features: int) -> Coder:
        """From the features, followed by any target and weight."""
        target, weight, *_ = *readings[features:], None, None
        return cls(readings[:features], target, weight)

    @property
    def categories(self) -> list[int]:
        return [j for j, each in enumerate(self.features) if each.kind == "category"]

    def read(self, part: Part, threads: int) -> Iterator[Coded]:
        readings = [
            replace(each, form=self.own_forms.get((part.name, each.form), each.form))
            for each in (*self.features, *filter(None, (self.target, self.weight)))
        ]
        names = list(dict.fromkeys([*(each.name for each in readings), *self.carried])) or ["label"]
        places = dict(zip(names, places_in(part, names)))
        wanted = dict.fromkeys(places.values(), False)
        wanted |= {places[r.name]: r.is_plain and r.name not in self.carried for r in readings}
        last, sums, rows = None, np.zeros(len(self.features) + 1), 0
        gaps = np.zeros(len(self.features))
        here = replace(Coder.of(readings, len(self.features)), carried=self.carried)
        for coded in in_order(partial(here._code, places, wanted), part.chunks(), threads):
            yield coded
            if not (self.keep_totals or part.is_typed) and len(coded.block):
                assert coded.census.profile and self.target
                totals.refuse_subtotals(
                    [*self.features, self.target],
                    coded.block.X,
                    coded.block.y,
                    coded.census.spellings,
                    coded.cells,
                )
                last, rows = coded, rows + len(coded.block)
                sums += np.append(coded.census.profile.total, coded.block.weights @ coded.block.y)
                gaps += coded.census.profile.missing
        if last:
            self._inspect_last_row(part, last, sums, rows)
            if rows > 10:
                totals.refuse_footer(last.block.X, gaps, last.cells)

    def _code(self, places: dict[str, int], wanted: dict[int, bool], chunk: Chunk) -> Coded:
        cells = chunk(wanted)
        census, y, weight = Census(blank=len(cells.blank)), np.zeros(len(cells.lines)), None

        def values_of(reading: Reading) -> Array:
            values, spellings = reading.read(cells, places[reading.name])
            if spellings:
                census.spellings[reading.name] = spellings
            return values

        if self.target:
            y = values_of(self.target)
            if (absent := np.isnan(y)).any():
                census.without_target, y, cells = (
                    int(absent.sum()),
                    y[~absent],
                    _rows(cells, ~absent),
                )
            many = len(np.unique(y[: 2 * MAX_CLASSES])) > MAX_CLASSES
            census.targets = set(np.unique(y[: 2 * MAX_CLASSES] if many else y).tolist())
        if self.weight:
            weight = values_of(self.weight)
            if not (weight >= 0).all():
                raise InputError(
                    f"{cells.place(int(np.argmin(weight >= 0)))}: the weight {self.weight.name!r} "
                    "is missing or negative. Give every row a weight of 0 or more."
                )
        X = cells.sparse
        if X is None:
            X = np.empty((len(y), len(self.features)), order="F")
            for j, reading in enumerate(self.features):
                X[:, j] = values_of(reading)
        census.profile = profile_of(self.categories, Block(X, y, weight))
        for j in np.flatnonzero(census.profile.missing).tolist():
            census.first_missing[self.features[j].name] = cells.place(
                int(np.isnan(X[:, j]).argmax())
            )
        X = np.ascontiguousarray(X) if cells.sparse is None else X
        carried = [
            ["" if cell is None else str(cell) for cell in cells.columns[places[name]].to_pylist()]
            for name in self.carried
        ]
        return Coded(Block(X, y, weight), census, carried, cells, chunk)

    def _inspect_last_row(self, part: Part, last: Coded, sums: Array, rows: int) -> None:
        assert self.target
        readings = [*self.features, self.target]
        measures = {each.name for each in readings if each.kind != "category"}
        if others := {j: False for j, name in enumerate(part.names) if name not in measures}:
            totals.refuse_called_total(part.names, last.chunk(others), last.cells.lines[-1])
        if rows > 4:
            values = np.column_stack([last.block.X, last.block.y])
            above = sums - last.block.weights[-1] * values[-1]
            totals.refuse_last_total(readings, values, above, last.cells)


def _rows(cells: Cells, kept: Array) -> Cells:
    columns = {j: column.filter(kept) for j, column in cells.columns.items()}
    sparse = None if cells.sparse is None else cells.sparse[kept]
    return replace(cells, columns=columns, lines=cells.lines[kept], sparse=sparse)
