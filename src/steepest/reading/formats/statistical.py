"""Stata, SPSS and SAS files. Each is read whole, and its own codes for missing become gaps."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from steepest.errors import InputError, listing, needing
from steepest.reading.formats.columnar import Frame
from steepest.reading.formats.part import Part, ValueLabels
from steepest.reading.formats.stored_times import as_times
from steepest.reading.formats.stream import File
from steepest.reading.labels import label_of, name_of

# How each one starts, with its name and the function of pyreadstat that reads it.
_SIGNATURES = {
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00": ("Stata", "read_dta"),
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}": ("SAS", "read_xport"),
}


def recognise(file: File) -> Part | None:
    matching = (reading for start, reading in _SIGNATURES.items() if re.match(start, file.magic))
    program, function = next(matching, ("", ""))
    if not program:
        return None
    with needing("statistics", f"Reading the {program} file {file.name}"):
        import pyreadstat
    encoding = None if file.options.encoding == "utf-8" else file.options.encoding
    try:
        with file.opener() as stream:
            if function == "read_xport" and stream.seek(0, os.SEEK_END) % 80:
                raise ValueError("it ends in the middle of a record")  # nothing else would show it
            stream.seek(0)
            # Its own conversion wraps a duration at 24 hours, and knows few formats of date.
            read = getattr(pyreadstat, function)
            frame, about = read(stream, encoding=encoding, disable_datetime_conversion=True)
        label_sets = about.value_labels
        if program == "SAS" and file.path and (catalogue := _catalogue_beside(file.path)):
            label_sets = pyreadstat.read_sas7bcat(catalogue, encoding=encoding)[1].value_labels
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise InputError(
            f"Cannot read {file.name} as a {program} file: {error}. Copy it again, or if its text "
            "is at fault, name the encoding with --encoding."
        ) from error
    labels = {name: label_sets.get(key, {}) for name, key in about.variable_to_label.items()}
    part = Labelled(frame, file.name, program, about.original_variable_types, labels)
    titles = zip(part.names, about.column_labels)
    part.titles = {name: title.strip() for name, title in titles if title and title.strip()}
    return part


class Labelled(Frame):
    """This frame's columns hold codes. The labels of their values go in `value_labels`."""

    def __init__(
        self,
        frame: Any,
        name: str,
        program: str,
        displays: Mapping[str, str | None],
        labels: Mapping[str, ValueLabels],
    ) -> None:
        super().__init__(frame, name)
        self.stored = self.table
        self.times: dict[int, pa.Array] = {}
        self.value_labels = {}
        for j, (column, values) in enumerate(frame.items()):
            if values.dtype.kind in "fi":
                times = as_times(values.to_numpy(float), program, displays.get(column) or "")
                self.times |= {} if times is None else {j: times}
            if labels.get(column) and j not in self.times:
                self.value_labels[j] = _with_distinct_names(labels[column])
        self.notes = [*self.notes, *self._notes_on_labels()]
        self.keep_as_numbers(())

    def keep_as_numbers(self, names: Collection[str]) -> None:
        self.table = self.stored
        for j, times in self.times.items():
            if self.names[j] not in names:
                self.table = self.table.set_column(j, self.names[j], times)

    def _notes_on_labels(self) -> Iterator[str]:
        labelled = []
        for j, labels in self.value_labels.items():
            values = self.stored.column(j).unique().drop_null().to_pylist()
            known = sorted(value for value in values if value in labels)
            if known and len(known) == len(values):
                labelled.append(self.names[j])
            elif known:
                pairs = [f"{name_of(label_of(value))} = {labels[value]}" for value in known]
                yield (
                    f"{self.names[j]!r} keeps its values, since only some have labels: "
                    f"{listing(pairs)}. If any of those mean missing, pass --na-values."
                )
        self.labelled_names = labelled
        if labelled:
            yield f"The values of {listing(labelled, 12)} have labels, which name their levels."


def _with_distinct_names(labels: ValueLabels) -> ValueLabels:
    """Two codes with one label stay two values, each named with its code."""
    uses = Counter(labels.values())
    return {
        code: name if uses[name] == 1 and name else f"{name} ({name_of(label_of(code))})".strip()
        for code, name in labels.items()
    }


def _catalogue_beside(path: Path) -> Path | None:
    """Find the catalogue, which is the separate file in which SAS keeps value labels."""
    places = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, places), None)
