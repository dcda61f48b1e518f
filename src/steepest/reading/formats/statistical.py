"""Stata, SPSS and SAS files. Each is read whole, and its own codes for missing become gaps."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steepest.errors import InputError, listing, needing
from steepest.reading.cells import label_of
from steepest.reading.formats.columnar import Frame
from steepest.reading.formats.part import Part
from steepest.reading.formats.stream import File

# How each one starts, with its name and the function of pyreadstat that reads it.
_SIGNATURES = {
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00": ("Stata", "read_dta"),
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}": ("SAS", "read_xport"),
}


def recognise(file: File) -> Part | None:
    found = (each for start, each in _SIGNATURES.items() if re.match(start, file.magic))
    program, function = next(found, ("", ""))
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
            frame, about = getattr(pyreadstat, function)(stream, encoding=encoding)
        label_sets = about.value_labels
        if program == "SAS" and (catalogue := _catalogue_beside(Path(file.name))):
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
    labels = {name: label_sets.get(each) for name, each in about.variable_to_label.items()}
    return Labelled(frame, file.name, {name: each for name, each in labels.items() if each})


class Labelled(Frame):
    """Codes, with the labels of their values."""

    def __init__(self, codes: Any, name: str, labels: dict[str, dict[Any, str]]) -> None:
        self.codes, self.name, self.labels = codes, name, labels
        self.read_as_trained({})

    def read_as_trained(self, was_text: Mapping[str, bool]) -> None:
        frame = self.codes.copy(deep=False)
        notes = _apply_labels(frame, self.labels, was_text)
        super().__init__(frame, self.name)
        self.notes = notes


def _catalogue_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    places = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, places), None)


def _apply_labels(
    frame: Any, labels: dict[str, dict[Any, str]], was_text: Mapping[str, bool]
) -> list[str]:
    """Labels on only some values, such as the ends of a scale, leave a column a quantity."""
    import pandas as pd

    notes, labelled = [], []
    for name, own in labels.items():
        values = sorted(frame[name].dropna().unique())
        known = [value for value in values if value in own]
        if was_text.get(name, known and len(known) == len(values)):
            levels = {v: own.get(v, v if isinstance(v, str) else label_of(v)) for v in values}
            frame[name] = pd.Categorical(
                frame[name].map(levels), list(dict.fromkeys(levels.values()))
            )
            labelled.append(name)
        elif known and name not in was_text:
            pairs = [f"{v:g} = {own[v]}" if not isinstance(v, str) else v for v in known]
            notes.append(
                f"{name!r} keeps its values, since only some have labels: {listing(pairs)}. If "
                "any of those mean missing, pass --na-values."
            )
    if labelled:
        notes.append(f"The value labels of {listing(labelled, 12)} are used as levels.")
    return notes
