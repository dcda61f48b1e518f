"""Predictions as CSV, a chunk at a time."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from typing import Any, BinaryIO

from steepest.reading.cells import number_in
from steepest.reading.formats.part import distinct
from steepest.tables.model import TableModel
from steepest.tables.new_rows import NewRows
from steepest.tables.options import read_options
from steepest.text import printable


def write_predictions(
    model: TableModel, source: object, stream: BinaryIO, keep: str | None, options: dict[str, Any]
) -> list[str]:
    """Return the notes on how the rows differed from those of training."""
    rows = NewRows(model._saved, source, read_options(options), with_target=False, keep=keep)
    family, on_terminal = model._saved.predictor.family, stream.isatty()

    def inert(text: str) -> str:
        """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
        formula = text.lstrip().startswith(("=", "+", "-", "@")) and number_in(text, ".") is None
        text = printable(text) if on_terminal else text
        return f"'{text}" if formula else text

    def write(lines: Iterable[Iterable[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        rest = memoryview(text.getvalue().encode())
        while rest:  # a stream without a buffer may take only a part
            rest = rest[stream.write(rest) :]

    labels = [inert(label) for label in model.classes or ()]
    classes = model.classes if model.classes and family.gives_probabilities else []
    names = ["prediction", *(f"probability_{label}" for label in classes), *rows.carried]
    header = [list(map(inert, distinct(names)))]
    for parsed, scores in rows.scored():
        predictions = family.predict(scores).tolist()
        columns = [[labels[k] for k in predictions] if labels else predictions]
        if classes:
            columns += family.probabilities(scores).T.tolist()
        write([*header, *zip(*columns, *(map(inert, cells) for cells in parsed.carried))])
        header = []
    return rows.notes
