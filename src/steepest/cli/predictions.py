"""Predictions as CSV, a chunk at a time."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from steepest.api.table_model import TableModel
from steepest.errors import NoRows
from steepest.reading.formats.part import distinct, listed
from steepest.table.intervals import Intervals
from steepest.table.new_rows import NewRows
from steepest.table.survival import Survival
from steepest.text import inert, printable


def write_predictions(
    model: TableModel,
    source: object,
    stream: BinaryIO,
    keep: str | None,
    interval: float | None,
    explain: bool,
    options: dict[str, Any],
    times: str | None = None,
) -> list[str]:
    """Write the predictions, and return notes on how the rows differed from those of training."""
    intervals = None if interval is None else Intervals(model._saved, interval)
    with_precision = bool(intervals and intervals.uses_weights)
    curves = None if times is None else Survival(model._saved, times)
    family = model._saved.predictor.family
    on_terminal = stream.isatty()

    def safe(text: str) -> str:
        return inert(printable(text) if on_terminal else text)

    def write(lines: Iterable[Iterable[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(lines)
        rest = memoryview(text.getvalue().encode())
        while rest:  # a stream without a buffer may take only a part
            rest = rest[stream.write(rest) :]

    labels = [safe(label) for label in model.classes or ()]
    classes = model.classes if model.classes and family.gives_probabilities else []
    names = [
        "prediction",
        *(f"probability_{label}" for label in classes),
        *(("low", "high") if intervals else ()),
        *(f"survival_{time:.15g}" for time in (curves.times if curves else ())),
    ]
    try:
        rows = NewRows(
            model._saved,
            source,
            options,
            with_target=False,
            keep=keep,
            with_precision=with_precision,
            with_strata=bool(curves),
        )
    except NoRows:
        write([map(safe, distinct([*names, *listed(keep)]))])
        return []
    for k, (parsed, scores) in enumerate(rows.scored()):
        predictions = model._saved.in_own_units(family.predict(scores))[1].tolist()
        columns = [[labels[k] for k in predictions] if labels else predictions]
        if classes:
            columns += family.probabilities(scores).T.tolist()
        if intervals:
            columns += intervals.of(parsed.block, scores).T.tolist()
        if curves:
            chances = curves.of(parsed.block, scores).T
            columns += np.where(np.isnan(chances), np.array(""), chances.astype(object)).tolist()
        for row in np.flatnonzero(np.isnan(scores[:, 0])):
            for column in columns:
                column[row] = ""
        parts = rows.parts(parsed.block) if explain else {}
        columns += [part.tolist() for part in parts.values()]
        header = [] if k else [list(map(safe, distinct([*names, *parts, *rows.carried])))]
        write([*header, *zip(*columns, *(map(safe, cells) for cells in parsed.carried))])
    return rows.notes + (intervals.notes if intervals else []) + (curves.notes if curves else [])
