"""Reads the `TableModel` of a pickle from release 319286c, as a model file of version 1."""

from __future__ import annotations

from steepest.legacy import Record
from steepest.table.stored.migrations import Json

_NUMBER = "name has_missing mean low high form unit"
_FIELDS = {
    "Saved": "format version model loss degree target weight columns na_values keep_case features "
    "indices scores training centred",
    "Target": "name kind form unit classes baseline",
    "Score": "intercept coefficients standard_errors",
    "Centred": "origin weights",
    "Training": "source rows solver alpha l1_ratio status gap message folds degrees_of_freedom "
    "metrics notes warnings",
    "Number": _NUMBER,
    "Date": _NUMBER,
    "Category": "name has_missing levels",
}


def as_json(record: Record) -> Json:
    name = type(record).__name__
    fields = dict(zip(_FIELDS[name].split(), map(_plain, record.values)))
    return fields | {"kind": name.lower()} if "has_missing" in fields else fields


def _plain(value: object) -> object:
    if isinstance(value, Record):
        return as_json(value)
    return list(map(_plain, value)) if isinstance(value, list) else value
