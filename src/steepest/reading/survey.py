"""Settles how each column reads from the start of a table, looking further only if it must."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from steepest.data.naming import names_group
from steepest.errors import InputError, NoRows, listing, nearest
from steepest.reading.columns import DateReader, Reader, distinct_cells
from steepest.reading.evidence import Evidence, ambiguous, evidence_in, where
from steepest.reading.formats.part import Cells, Part, ValueLabels
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import Moments
from steepest.reading.labels import Label, label_of, name_of
from steepest.reading.table import Table, places_of


def places_in(part: Part, names: Sequence[str]) -> list[int]:
    places = places_of(names, part.names)
    if absent := [name for name, place in zip(names, places) if place is None]:
        raise InputError(
            f"{part.name} has no column {listing(absent)}. "
            f"{nearest(absent[0], part.names, 'Its columns')} Add or rename the column, or check "
            "--separator and --header."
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
                self.seen[name].append(cells.only(place))
            self.rows += len(cells.lines)
            if self.rows:
                break
        if not self.rows:
            raise NoRows(f"{table.name} has no rows below its header. Check that it is whole.")
        self.evidence = {name: self._weigh(self.seen[name], name) for name in names}
        self.notes: list[str] = []
        self.unquoted: Collection[str] = ()  # the columns whose cells no note may show

    def _chunks(self, names: Sequence[str]) -> Iterator[tuple[Cells, list[int]]]:
        for part in self.table.parts:
            places = places_in(part, names)
            for chunk in part.chunks():
                yield chunk(dict.fromkeys(places, False)), places

    def _weigh(self, seen: Sequence[Cells], name: str = "") -> Evidence:
        return evidence_in(seen, self.options, names_group(name))

    def value_labels(self, name: str) -> list[ValueLabels]:
        """Return the value labels that each file has for the column."""
        parts = [part for part in self.table.parts if part.value_labels]
        return [part.value_labels.get(places_in(part, [name])[0], {}) for part in parts]

    def declared_levels(self, name: str) -> list[Label]:
        """Return the levels of a categorical column in its own order, if it declares one.

        Polars' unordered ones come as they appear, which declares nothing.
        """
        column = self.seen[name][0].columns[0] if name in self.seen else None
        if column is None or not pa.types.is_dictionary(column.type):
            return []
        if pa.types.is_unsigned_integer(column.type.index_type) and not column.type.ordered:
            return []
        levels = [
            level for cell in column.dictionary.to_pylist() if (level := label_of(cell)) is not None
        ]
        # pandas sorts the categories that it finds by itself, which declares nothing.
        names = list(map(name_of, levels))
        return levels if column.type.ordered or names != sorted(names) else []

    def stored_texts(self, name: str) -> list[str]:
        """Return the distinct first cells of a column that a typed source stores as text."""
        if name not in self.seen or not self.seen[name][0].is_typed:
            return []
        cells = distinct_cells(self.seen[name][0].columns[0])[0].to_pylist()
        return [cell for cell in cells if isinstance(cell, str)]

    def add(self, name: str, cells: Cells) -> None:
        self.seen[name].append(cells)
        self.evidence[name] = self._weigh(self.seen[name], name)

    def readers(self, wanted: Sequence[Reader], as_trained: bool = False) -> list[Reader]:
        """Return the readers with their forms filled in.

        If they are `as_trained`, their own forms settle doubts.
        """
        self.notes = [
            f"{where(evidence.example, self.seen[reader.name])}, column {reader.name!r}: "
            f"{evidence.example!r} {evidence.remark}."
            for reader in wanted
            if reader.holds_amounts
            and reader.name not in self.unquoted
            and (evidence := self.evidence[reader.name]).remark
        ]
        readers_here = [
            replace(
                reader,
                form=self._form(reader, reader.form if as_trained else None),
                na_values=(*self.options.na_values, *reader.na_values),
            )
            for reader in wanted
        ]
        if as_trained:
            self.notes += filter(None, map(self._departure, wanted, readers_here))
        return readers_here

    def _departure(self, trained: Reader, here: Reader) -> str | None:
        """Describe any change from training that may alter what a cell means."""
        name, unit = here.name, self.evidence[here.name].unit
        if here.form != trained.form and here.form[:2] + trained.form[:2] in ("%d%m", "%m%d"):
            return (
                f"{name!r} is read as {here.form}, which fits this file, but it was "
                f"{trained.form} in training. If that is wrong, pass --date-format."
            )
        if unit and trained.unit and unit != trained.unit:
            return f"{name!r} is in {unit!r}, but was in {trained.unit!r} in training. Convert it."
        return None

    def own_form(self, reader: Reader, cells: Cells) -> str | None:
        """Return the other form in which a later file plainly writes this column, if any."""
        if reader.given_form(self.options) or cells.origin == self.seen[reader.name][0].origin:
            return None
        form = self._weigh([cells]).plain_form(reader)
        return None if form == reader.form else form

    def _form(self, reader: Reader, usual: str | None) -> str:
        evidence = self.evidence[reader.name]
        if isinstance(reader, LabelReader) and isinstance(reader.labelling, Moments):
            return self._form(DateReader(reader.name, "iso"), usual)
        if reader.holds_labels or (reader.holds_amounts and self.options.decimal):
            return self.options.decimal or "."
        if evidence.kind != reader.kind:
            return reader.given_form(self.options) or reader.form
        if len(evidence.forms) == 1:
            return evidence.forms[0]
        if form := self._form_of_other_columns(reader):
            return form
        if not evidence.forms:
            return usual or "."
        if form := self._form_from_separator(reader) or self._form_of_later_rows(reader):
            return form
        if usual not in evidence.forms:
            raise ambiguous(reader, evidence, self.seen[reader.name])
        self.notes.append(
            f"{evidence.doubt!r} in {reader.name!r} is ambiguous, and is read as in training."
        )
        return str(usual)

    def _form_of_other_columns(self, reader: Reader) -> str | None:
        forms = set(
            filter(None, (evidence.plain_form(reader) for evidence in self.evidence.values()))
        )
        forms &= set(self.evidence[reader.name].forms or forms)
        return forms.pop() if len(forms) == 1 else None

    def _form_from_separator(self, reader: Reader) -> str | None:
        """A file with commas or spaces between its cells has a point as its decimal mark."""
        if not reader.holds_amounts or self.table.parts[0].separator.strip(" ") not in ",":
            return None
        name, doubt = reader.name, self.evidence[reader.name].doubt
        if "," in doubt:
            self.notes.append(
                f"Read the comma in {doubt!r} ({where(doubt, self.seen[name])}, column {name!r}) "
                "as a thousands mark. --decimal ',' makes it a decimal one."
            )
        return "."

    def _form_of_later_rows(self, reader: Reader) -> str | None:
        for cells, (place,) in itertools.islice(self._chunks([reader.name]), 1, None):
            if form := self._weigh([cells.only(place)]).plain_form(reader):
                self.add(reader.name, cells.only(place))
                return form
        return None
