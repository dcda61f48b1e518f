"""Parses a table, once, into blocks that have a number for each cell, and counts what it sees."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from steepest.data.block import Block
from steepest.data.storages.dense import Dense
from steepest.data.threads import in_order
from steepest.families.base import Family
from steepest.families.classifier import MAX_CLASSES
from steepest.reading.columns import Reader
from steepest.reading.expressions import Computed
from steepest.reading.formats.part import Cells, Chunk, Part
from steepest.reading.profile import profile_of
from steepest.reading.rows import ChunkRows, Counts
from steepest.reading.survey import Survey, places_in
from steepest.reading.syntax import Node
from steepest.reading.table import LINE_BITS
from steepest.reading.totals import TotalsCheck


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

    computed: Computed = field(default_factory=dict)  # features and roles that are no column
    inputs: Sequence[Reader] = ()  # of the columns that those, and `where`, are worked out from
    where: Node | None = None
    # For "absorbed", "cluster" and "stratum": the columns that make up each key.
    keys: Mapping[str, Sequence[Sequence[Reader]]] = field(default_factory=dict)
    likely_groups: Sequence[Reader] = ()  # by which rows may be alike, if no "group" was named
    curves: Sequence[int] = ()  # features that, as in R, learn even from rows that have gaps
    drops_gaps: bool = False  # whether the rule for missing values is "drop"
    needs_time: bool = True  # whether a row without one is refused

    @property
    def _drops_incomplete(self) -> bool:
        """Return whether a row with no offset, exposure or key is left out.

        It always is when the rows are fitted or judged.
        """
        return "target" in self.roles or self.drops_gaps

    @property
    def label_columns(self) -> list[int]:
        return [j for j, reader in enumerate(self.features) if reader.holds_labels]

    @property
    def _is_read_by_column(self) -> bool:
        """Terms and fixed effects take a column at a time. Plain numbers go to solvers by row."""
        return bool(self.label_columns or self.keys.get("absorbed"))

    @property
    def column_readers(self) -> list[Reader]:
        """Return the readers of the table's own columns, and not those of computed ones."""
        keyed = (reader for keys in self.keys.values() for key in keys for reader in key)
        readers = [*self.features, *self.roles.values(), *self.inputs, *keyed]
        readers += self.likely_groups
        return [reader for reader in readers if reader.name not in self.computed]

    def settled(self, survey: Survey, as_trained: bool = False) -> Parser:
        """Return the parser with the forms that the survey finds for its columns."""
        wanted = list(dict.fromkeys(self.column_readers))
        surveyed = dict(zip(wanted, survey.readers(wanted, as_trained)))
        return self._with(lambda reader: surveyed.get(reader, reader))

    def _with(self, change: Callable[[Reader], Reader]) -> Parser:
        return replace(
            self,
            features=list(map(change, self.features)),
            roles={role: change(reader) for role, reader in self.roles.items()},
            inputs=list(map(change, self.inputs)),
            likely_groups=list(map(change, self.likely_groups)),
            keys={
                role: [list(map(change, key)) for key in keys] for role, keys in self.keys.items()
            },
        )

    def read(self, part: Part, threads: int, room: int = 0) -> Iterator[Parsed]:
        """Parse a part. With `room` for all of its values, it may come as one block of views."""
        check = self.totals_check(part)
        yield from self.read_piece(part, threads, check, room)
        if check:
            check.finish()

    def totals_check(self, part: Part) -> TotalsCheck | None:
        if self.keep_totals or part.is_typed:
            return None
        return TotalsCheck([*self.features, self.roles["target"]], part.names)

    def read_piece(
        self, part: Part, threads: int, check: TotalsCheck | None, room: int = 0
    ) -> Iterator[Parsed]:
        here = self._with(
            lambda reader: replace(
                reader, form=self.own_forms.get((part.name, reader.form), reader.form)
            )
        )
        readers = here.column_readers
        names = (
            list(dict.fromkeys([*(reader.name for reader in readers), *self.carried]))
            or part.names[:1]
        )
        places = dict(zip(names, places_in(part, names)))
        as_text = {*self.carried, *(reader.name for reader in readers if not reader.is_plain)}
        wanted = dict.fromkeys(places.values(), False)
        wanted |= {places[reader.name]: reader.name not in as_text for reader in readers}
        parse = partial(here._parse, part.number, places, wanted)
        if self._is_read_by_column and (whole := part.as_one_chunk(room // len(wanted))):
            chunks = iter([parse(whole, threads)])
        else:
            chunks = in_order(parse, part.chunks(), threads)
        for parsed in chunks:
            yield parsed
            counts = parsed.counts
            if check and counts.profile:
                check.add(
                    parsed.block, counts.profile, counts.spellings, parsed.cells, parsed.chunk
                )

    def _parse(
        self,
        number: int,
        places: dict[str, int],
        wanted: dict[int, bool],
        chunk: Chunk,
        threads: int = 1,
    ) -> Parsed:
        rows = ChunkRows(chunk(wanted), places, self.computed, self.inputs)
        rows.threads = threads
        if self.where:
            rows.drop(np.nan_to_num(rows.evaluate(self.where)) == 0, "left out by --where")
        rows.curves = [self.features[j] for j in self.curves]
        self._read_roles(rows)
        if self.drops_gaps:
            for reader in (reader for reader in self.features if reader.name in self.computed):
                rows.drop_outside_bands(reader.name)
        rows.arrays["line"] = rows.cells.lines.astype(np.int64, copy=False)
        if number:
            rows.arrays["line"] = rows.arrays["line"] + (number << LINE_BITS)
        block = rows.block(self.features)
        cells = rows.cells
        counts = rows.counts
        counts.profile = profile_of(self.label_columns, block)
        for j in np.flatnonzero(counts.profile.missing).tolist():
            first = int(np.isnan(block.X.column(j)).argmax())
            counts.first_missing[self.features[j].name] = cells.place(first)
        if cells.sparse is None and not self._is_read_by_column:
            block = replace(block, X=Dense(np.ascontiguousarray(block.X.dense())))
        carried = [cells.texts(places[name]) for name in self.carried]
        return Parsed(block, counts, carried, cells, chunk)

    def _read_roles(self, rows: ChunkRows) -> None:
        roles = self.roles
        if "trials" in roles:
            trials = rows.read(roles["trials"])
            rows.require(
                ~(trials < 0), f"the trials {roles['trials'].name!r} are negative. Correct them"
            )
            rows.drop(~(trials > 0), "without any trial")
        if "target" in roles:
            self._read_target(rows, roles["target"])
        if "stop" in roles:
            self._read_follow_up(rows)
        if "exposure" in roles:
            self._read_exposure(rows, roles["exposure"])
        if "offset" in roles:
            rows.arrays["offset"] = rows.read(roles["offset"]) + rows.arrays.get("offset", 0.0)
            if self._drops_incomplete:
                rows.drop(np.isnan(rows.arrays["offset"]), "without an offset")
            rows.require(
                ~np.isnan(rows.arrays["offset"]), f"{roles['offset'].name!r} is missing. Fill it in"
            )
        for role, keys in self.keys.items():
            if not rows.read_keys(role, keys):
                continue
            if self._drops_incomplete:
                what = "a level of a fixed effect" if role == "absorbed" else f"a {role}"
                rows.drop(np.isnan(rows.arrays[role]).any(axis=1), f"without {what}")
            elif role == "absorbed":
                self._note_gaps(rows, keys)
        if "weight" in roles:
            self._read_weight(rows, roles["weight"])
        if "trials" in roles:
            rows.arrays["trials"] = rows.read(roles["trials"])
            rows.arrays["weight"] = rows.arrays["trials"] * rows.arrays.get("weight", 1.0)
        if "group" in roles:
            rows.arrays["group"] = np.nan_to_num(rows.read(roles["group"]))  # gaps are one group
        if self.likely_groups:
            keys_by_group = [rows.read(reader) for reader in self.likely_groups]
            rows.arrays["likely_groups"] = np.nan_to_num(np.column_stack(keys_by_group))
        if "time" in roles:
            rows.arrays["time"] = time = rows.read(roles["time"])
            wrong = "is missing. Fill it in, or leave the row out with --drop-lines"
            if self.needs_time:
                rows.require(~np.isnan(time), f"the time {roles['time'].name!r} {wrong}")
            elif 0 < np.count_nonzero(np.isnan(time)) <= len(time) / 20:
                # A few rows of unknown time count as the earliest, and the others keep their order.
                rows.arrays["time"] = np.nan_to_num(time, nan=np.nanmin(time))
            elif np.isnan(time).any():
                first = rows.cells.place(int(np.isnan(time).argmax()))
                rows.counts.first_missing[roles["time"].name] = first

    def _note_gaps(self, rows: ChunkRows, keys: Sequence[Sequence[Reader]]) -> None:
        for reader in itertools.chain(*keys):
            if (gaps := np.isnan(rows.read(reader))).any():
                rows.counts.first_missing[reader.name] = rows.cells.place(int(gaps.argmax()))

    def _read_target(self, rows: ChunkRows, reader: Reader) -> None:
        rows.arrays["y"] = rows.read(reader)
        rows.drop(np.isnan(rows.arrays["y"]), "without a target")
        y = rows.arrays["y"]
        if self.family:
            wrong = f"must be {self.family.accepted}. Correct it, or choose another --model"
            rows.require(
                self.family.accepts(y),
                f"for {self.family.title}, the target {reader.name!r} {wrong}",
            )
        many = len(first := np.unique(y[: 2 * MAX_CLASSES])) > MAX_CLASSES
        rows.counts.targets = set((first if many else np.unique(y)).tolist())

    def _read_follow_up(self, rows: ChunkRows) -> None:
        for role in filter(self.roles.__contains__, ("start", "stop")):
            rows.arrays[role] = rows.read(self.roles[role])
            rows.drop(np.isnan(rows.arrays[role]), "without a time")
        if "start" in self.roles:
            start, stop = (self.roles[role].name for role in ("start", "stop"))
            rows.require(
                rows.arrays["stop"] > rows.arrays["start"],
                f"the stop {stop!r} is not after the start {start!r}, so the row is never at risk. "
                "Correct it, or leave out such rows with --where",
            )

    def _read_weight(self, rows: ChunkRows, reader: Reader) -> None:
        rows.arrays["weight"] = rows.read(reader)
        if self.drops_gaps:
            rows.drop(np.isnan(rows.arrays["weight"]), "without a weight")
        rows.require(
            rows.arrays["weight"] >= 0,
            f"the weight {reader.name!r} is missing or negative. Give every row a weight of 0 or "
            "more, or pass --missing drop to leave out the rows that have none",
        )

    def _read_exposure(self, rows: ChunkRows, reader: Reader) -> None:
        rows.arrays["offset"] = rows.read(reader)
        about = f"the exposure {reader.name!r}"
        if self._drops_incomplete:
            rows.drop(np.isnan(rows.arrays["offset"]), "without an exposure")
        if "target" in self.roles:
            unexposed = rows.arrays["offset"] == 0
            wrong = f"{about} is 0, but the target is not. Correct one of them"
            rows.require(~unexposed | (rows.arrays["y"] == 0), wrong)
            rows.drop(unexposed, "with an exposure of 0")
        exposure = rows.arrays["offset"]
        rows.require(exposure >= 0, f"{about} is missing or negative. Give it a value of 0 or more")
        with np.errstate(divide="ignore"):
            rows.arrays["offset"] = np.log(exposure)
