"""Settles how each column reads from the start of a table, looking further only if it must."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from steepest.errors import InputError, listing
from steepest.tables.formats.part import Cells, Part
from steepest.tables.kinds import Evidence, ambiguous, evidence_in, where
from steepest.tables.reading import Reading
from steepest.tables.table import Table, places_of


def places_in(part: Part, names: Sequence[str]) -> list[int]:
    places = places_of(names, part.names)
    if absent := [name for name, place in zip(names, places) if place is None]:
        raise InputError(
            f"{part.name} has no column {listing(absent)}. Its columns are "
            f"{listing(part.names, 30)}. Add or rename the column, or check --separator and "
            "--header."
        )
    return [place for place in places if place is not None]


class Survey:
    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self.table, self.options = table, table.options
        self.seen: dict[str, list[Cells]] = {name: [] for name in names}
        for part in table.parts:
            places_in(part, names)
        self.rows = 0
        for cells, places in self._chunks(names):
            for name, place in zip(names, places):
                self.seen[name].append(_only(cells, place))
            self.rows += len(cells.lines)
            if self.rows:
                break
        if not self.rows:
            raise InputError(f"{table.name} has no rows below its header. Check that it is whole.")
        self.evidence = {name: self._weigh(self.seen[name]) for name in names}
        self.notes: list[str] = []

    def _chunks(self, names: Sequence[str]) -> Iterator[tuple[Cells, list[int]]]:
        for part in self.table.parts:
            places = places_in(part, names)
            for chunk in part.chunks():
                yield chunk(dict.fromkeys(places, False)), places

    def _weigh(self, seen: Sequence[Cells]) -> Evidence:
        columns = [cells.columns[0] for cells in seen]
        return evidence_in(columns, self.options.na_values, self.options.date_format)

    def add(self, name: str, cells: Cells) -> None:
        self.seen[name].append(cells)
        self.evidence[name] = self._weigh(self.seen[name])

    def readings(
        self, wanted: Sequence[Reading], usual: Mapping[str, str] | None = None
    ) -> list[Reading]:
        """With their forms filled in. `usual` has those to take where this file leaves a doubt."""
        self.notes = [
            f"{where(found.example, self.seen[each.name])}, column {each.name!r}: "
            f"{found.example!r} {found.remark}."
            for each in wanted
            if each.kind == "number" and (found := self.evidence[each.name]).remark
        ]
        na_values = tuple(self.options.na_values)
        found_here = [
            replace(each, form=self._form(each, (usual or {}).get(each.name)), na_values=na_values)
            for each in wanted
        ]
        self.notes += filter(None, map(self._departure, wanted, found_here)) if usual else []
        return found_here

    def _departure(self, trained: Reading, here: Reading) -> str | None:
        """A change from training that may alter what a cell means."""
        name, unit = here.name, self.evidence[here.name].unit
        if here.form != trained.form and here.form[:2] + trained.form[:2] in ("%d%m", "%m%d"):
            return (
                f"{name!r} is read as {here.form}, which fits this file, but it was "
                f"{trained.form} in training. If that is wrong, pass --date-format."
            )
        if unit and trained.unit and unit != trained.unit:
            return f"{name!r} is in {unit!r}, but was in {trained.unit!r} in training. Convert it."
        return None

    def own_form(self, reading: Reading, cells: Cells) -> str | None:
        """The other form in which a later file plainly writes this column, if there is one."""
        given = self.options.decimal if reading.kind == "number" else self.options.date_format
        if given or cells.origin == self.seen[reading.name][0].origin:
            return None
        own = self._weigh([cells])
        plain = own.kind == reading.kind and len(own.forms) == 1
        return own.forms[0] if plain and own.forms[0] != reading.form else None

    def _form(self, reading: Reading, usual: str | None) -> str:
        name, numeric = reading.name, reading.kind == "number"
        if reading.kind == "category" or (numeric and self.options.decimal):
            return self.options.decimal or "."
        evidence = self.evidence[name]
        if evidence.kind != reading.kind:
            return self.options.date_format or usual or reading.form
        if len(evidence.forms) == 1:
            return evidence.forms[0]
        # The other columns, a comma between cells, or the rest of this column may settle it.
        others = {
            e.forms[0]
            for e in self.evidence.values()
            if e.kind == reading.kind and len(e.forms) == 1
        }
        others &= set(evidence.forms or others)
        if len(others) == 1:
            return others.pop()
        if not evidence.forms:
            return usual or "."
        if numeric and self.table.parts[0].separator.strip(" ") in ",":
            if "," in evidence.doubt:
                self.notes.append(
                    f"Read the comma in {evidence.doubt!r} "
                    f"({where(evidence.doubt, self.seen[name])}, column {name!r}) as a thousands "
                    "mark. --decimal ',' makes it a decimal one."
                )
            return "."
        for cells, (place,) in itertools.islice(self._chunks([name]), 1, None):
            later = self._weigh([_only(cells, place)])
            if later.kind == reading.kind and len(later.forms) == 1:
                self.add(name, _only(cells, place))
                return later.forms[0]
        if usual in evidence.forms:
            self.notes.append(
                f"{evidence.doubt!r} in {name!r} is ambiguous, and is read as in training."
            )
            return str(usual)
        raise ambiguous(name, evidence, self.seen[name])


def _only(cells: Cells, place: int) -> Cells:
    return Cells({0: cells.columns[place]}, cells.lines, cells.origin)
