"""Predictions as CSV, a chunk at a time."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from typing import Any, BinaryIO

from steepest.tables.applying import NewRows
from steepest.tables.formats.part import distinct
from steepest.tables.model import TableModel
from steepest.tables.options import read_options
from steepest.tables.values import number_in
from steepest.text import printable


def write_predictions(
    model: TableModel, source: Any, stream: BinaryIO, keep: Any, options: dict[str, Any]
) -> list[str]:
    """Return the notes on how the rows differed from those of training."""
    rows = NewRows(model._saved, source, read_options(options), with_target=False, keep=keep)
    predictor, on_terminal = model._scorer.predictor, stream.isatty()

    def inert(text: str) -> str:
        """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
        formula = text.lstrip().startswith(("=", "+", "-", "@")) and number_in(text, ".") is None
        return "'" * formula + (printable(text) if on_terminal else text)

    def write(lines: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        stream.write(text.getvalue().encode())

    labels = [inert(label) for label in model.classes or ()]
    chances = [f"probability_{label}" for label in model.classes or ()] * (
        model.model == "logistic"
    )
    header = [list(map(inert, distinct(["prediction", *chances, *rows.carried])))]
    for coded, scores in model._scored(rows):
        columns = [
            [labels[k] for k in predictor.classes(scores)] if labels else scores[:, 0].tolist()
        ]
        columns += predictor.probabilities(scores).T.tolist() if chances else []
        write([*header, *zip(*columns, *(map(inert, cells) for cells in coded.carried))])
        header = []
    return rows.notes
