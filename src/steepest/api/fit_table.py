"""`fit_table`: the command `steepest fit`, as a function."""

from __future__ import annotations

import warnings
from typing import Any, Unpack

from steepest.api.keywords import FitKeywords
from steepest.api.table_model import TableModel
from steepest.files import file_ids
from steepest.notes import as_table_keyword
from steepest.options import in_python
from steepest.reading.formats.part import ReadOptions
from steepest.table.job import checkpoints_for
from steepest.table.options import FitOptions, sorted_out
from steepest.table.pipeline import fit_dataset, open_dataset


def fit_table(
    source: Any, target: str | int | None = None, **options: Unpack[FitKeywords]
) -> TableModel:
    """Read a table, encode it, fit it and cross-validate: `steepest fit`, in Python.

    `source` is a path, a list of paths, a pandas, Polars or Dask frame, or an Arrow stream.
    `target` is a column's name or its number from 1, and is the last by default. The options are
    the command's flags with underscores, such as `model="logistic"`, `alpha="cv"` or `drop=["id"]`.
    """
    fitting, reading = sorted_out(dict(options), FitOptions, ReadOptions)
    with open_dataset(source, target, fitting, reading) as dataset:
        saved, record, notes = fit_dataset(dataset, checkpoints_for(dataset.loaded, fitting))
        dataset.loaded.table.require_unchanged()
    for note in notes:
        if note.severity:
            warnings.warn(in_python(note.worded(as_table_keyword)), note.severity, stacklevel=2)
    return TableModel(saved, record, file_ids(source, fitting.test))
