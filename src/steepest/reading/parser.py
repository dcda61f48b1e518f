"""Parses a table, once, into blocks that have a number for each cell, and counts what it sees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.dense import Dense
from steepest.data.threads import in_order
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.families.classifier import MAX_CLASSES
from steepest.reading.columns import Reader, Spellings
from steepest.reading.formats.part import Cells, Chunk, Part
from steepest.reading.profile import MAX_LEVELS, Profile, profile_of
from steepest.reading.survey import places_in
from steepest.reading.table import LINE_BITS
from steepest.reading.totals import TotalsCheck


@dataclass
class Counts:
    """What the parser has seen of some rows."""

    profile: Profile | None = None
    blank: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by why, such as "without a target"
    spellings: dict[str, Spellings] = field(default_factory=dict)
    first_missing: dict[str, str] = field(default_factory=dict)  # where each column's first gap is
    too_many_levels: dict[str, int] = field(default_factory=dict)  # the rows read by that time
    targets: set[float] = field(default_factory=set)  # distinct, up to just past the limit

    def include(self, later: Counts) -> None:
        if later.profile:
            self.profile = self.profile + later.profile if self.profile else later.profile
        self.blank += later.blank
        self.dropped += later.dropped
        self.first_missing = later.first_missing | self.first_missing
        self.too_many_levels = later.too_many_levels | self.too_many_levels
        if len(self.targets) <= MAX_CLASSES:
            self.targets |= later.targets
        for name in later.spellings.keys() - self.too_many_levels.keys():
            known = self.spellings.setdefault(name, {})
            for label, (count, place) in later.spellings[name].items():
                before, first = known.get(label, (0, place))
                known[label] = before + count, first
            if len(known) > MAX_LEVELS and self.profile:
                self.too_many_levels[name] = self.profile.rows


@dataclass(frozen=True)
class Parsed:
    block: Block
    counts: Counts
    carried: list[list[str]]
    cells: Cells  # of the rows in `block`
    chunk: Chunk


@dataclass(frozen=True)
class Parser:
    features: Sequence[Reader]
    # The reader of each column that has another role, such as "target", "weight" or "group".
    roles: Mapping[str, Reader] = field(default_factory=dict)
    family: Family | None = None  # if it is known yet, to refuse targets that it cannot fit
    carried: Sequence[str] = ()  # columns whose text is passed along
    keep_totals: bool = True
    # By file and usual form: the decimal mark or date format that this one file has instead.
    own_forms: Mapping[tuple[str, str], str] = field(default_factory=dict)

    @property
    def label_columns(self) -> list[int]:
        return [j for j, each in enumerate(self.features) if each.holds_labels]

    def read(self, part: Part, threads: int) -> Iterator[Parsed]:
        here = self._for_file(part.name)
        readers = [*here.features, *here.roles.values()]
        names = list(dict.fromkeys([*(each.name for each in readers), *self.carried])) or ["label"]
        places = dict(zip(names, places_in(part, names)))
        wanted = dict.fromkeys(places.values(), False)
        as_text = {*self.carried, *(each.name for each in readers if not each.is_plain)}
        wanted |= {places[each.name]: each.name not in as_text for each in readers}
        chunks = in_order(partial(here._parse, part.number, places, wanted), part.chunks(), threads)
        if self.keep_totals or part.is_typed:
            yield from chunks
            return
        check = TotalsCheck([*self.features, self.roles["target"]], part.names)
        for parsed in chunks:
            yield parsed
            assert parsed.counts.profile
            counts = parsed.counts
            check.add(
                parsed.block, parsed.counts.profile, counts.spellings, parsed.cells, parsed.chunk
            )
        check.finish()

    def _for_file(self, name: str) -> Parser:
        def own(reader: Reader) -> Reader:
            return replace(reader, form=self.own_forms.get((name, reader.form), reader.form))

        roles = {role: own(reader) for role, reader in self.roles.items()}
        return replace(self, features=list(map(own, self.features)), roles=roles)

    def _parse(
        self, number: int, places: dict[str, int], wanted: dict[int, bool], chunk: Chunk
    ) -> Parsed:
        rows = _Rows(chunk(wanted), places)
        if "target" in self.roles:
            self._read_target(rows, self.roles["target"])
        if "exposure" in self.roles:
            self._read_exposure(rows, self.roles["exposure"])
        if "weight" in self.roles:
            reader = self.roles["weight"]
            rows.arrays["weight"] = weight = rows.read(reader)
            wrong = "is missing or negative. Give every row a weight of 0 or more"
            rows.require(weight >= 0, f"the weight {reader.name!r} {wrong}")
        if "group" in self.roles:
            rows.arrays["group"] = np.nan_to_num(
                rows.read(self.roles["group"])
            )  # gaps are one group
        if "time" in self.roles:
            rows.arrays["time"] = time = rows.read(self.roles["time"])
            wrong = "is missing. Fill it in, or leave the row out with --drop-lines"
            rows.require(~np.isnan(time), f"the time {self.roles['time'].name!r} {wrong}")
        rows.arrays["line"] = rows.cells.lines.astype(np.int64) + (number << LINE_BITS)
        block, cells, counts = rows.block(self.features), rows.cells, rows.counts
        counts.profile = profile_of(self.label_columns, block)
        for j in np.flatnonzero(counts.profile.missing).tolist():
            first = int(np.isnan(block.X.dense()[:, j]).argmax())
            counts.first_missing[self.features[j].name] = cells.place(first)
        if cells.sparse is None:  # it was filled a column at a time, and is read a row at a time
            block = replace(block, X=Dense(np.ascontiguousarray(block.X.dense())))
        carried = [
            ["" if cell is None else str(cell) for cell in cells.columns[places[name]].to_pylist()]
            for name in self.carried
        ]
        return Parsed(block, counts, carried, cells, chunk)

    def _read_target(self, rows: _Rows, reader: Reader) -> None:
        rows.arrays["y"] = rows.read(reader)
        rows.drop(np.isnan(rows.arrays["y"]), "without a target")
        y = rows.arrays["y"]
        if self.family:
            wrong = f"must be {self.family.accepted}. Correct it, or choose another --model"
            rows.require(
                self.family.accepts(y),
                f"for {self.family.title}, the target {reader.name!r} {wrong}",
            )
        many = len(np.unique(y[: 2 * MAX_CLASSES])) > MAX_CLASSES
        rows.counts.targets = set(np.unique(y[: 2 * MAX_CLASSES] if many else y).tolist())

    def _read_exposure(self, rows: _Rows, reader: Reader) -> None:
        rows.arrays["offset"], about = rows.read(reader), f"the exposure {reader.name!r}"
        if "target" in self.roles:
            rows.drop(np.isnan(rows.arrays["offset"]), "without an exposure")
            unexposed = rows.arrays["offset"] == 0
            wrong = f"{about} is 0, but the target is not. Correct one of them"
            rows.require(~unexposed | (rows.arrays["y"] == 0), wrong)
            rows.drop(unexposed, "with an exposure of 0")
        exposure = rows.arrays["offset"]
        rows.require(exposure >= 0, f"{about} is missing or negative. Give it a value of 0 or more")
        with np.errstate(divide="ignore"):
            rows.arrays["offset"] = np.log(exposure)


class _Rows:
    """A chunk's cells, and the arrays that have been read from them so far."""

    def __init__(self, cells: Cells, places: dict[str, int]) -> None:
        self.cells, self.places, self.counts = cells, places, Counts(blank=len(cells.blank))
        self.arrays: dict[str, Array] = {"y": np.zeros(len(cells.lines))}

    def read(self, reader: Reader) -> Array:
        values, spellings = reader.read(self.cells, self.places[reader.name])
        if spellings:
            self.counts.spellings[reader.name] = spellings
        return values

    def drop(self, unwanted: Array, why: str) -> None:
        if unwanted.any():
            self.counts.dropped[why] += int(unwanted.sum())
            self.cells = self.cells.rows(~unwanted)
            self.arrays = {name: values[~unwanted] for name, values in self.arrays.items()}

    def require(self, usable: Array | bool, message: str) -> None:
        if not np.all(usable):
            raise InputError(f"{self.cells.place(int(np.argmin(usable)))}: {message}.")

    def block(self, features: Sequence[Reader]) -> Block:
        if self.cells.sparse is not None:
            return Block(self.cells.sparse, **self.arrays)
        X = np.empty((len(self.cells.lines), len(features)), order="F")
        for j, reader in enumerate(features):
            X[:, j] = self.read(reader)
        return Block(Dense(X), **self.arrays)
