"""What `steepest evaluate` prints: the metrics if the rows have a target, and any drift."""

from __future__ import annotations

import json
from typing import Any

from steepest.api.table_model import TableModel
from steepest.errors import counted
from steepest.output.presentation import headline, metric_table
from steepest.table.drift.comparison import Drift, drift_in
from steepest.table.new_rows import NewRows
from steepest.text import aligned, printable


def evaluated(
    model: TableModel, files: list[str], options: dict[str, Any], as_json: bool
) -> tuple[str, list[str]]:
    """Return the text to print, and notes on the rows."""
    saved = model._saved
    rows = NewRows(saved, files, options, with_target=False)
    drifts = drift_in(saved, rows.table, options) if saved.summaries else []
    about = {"model": model.model, "target": model.target}
    about_drift = {"drift": [drift._asdict() for drift in drifts]}
    if drifts and not rows.has_target:
        absent = f"There is no {model.target!r} to judge the predictions by."
        lines = [printable(headline(saved)), printable(absent), "", _drift_as_text(drifts)]
        return json.dumps(about | about_drift, indent=1) if as_json else "\n".join(lines), []

    rows = NewRows(saved, rows.table, options, with_target=True)
    tally = rows.tally()
    metrics = {"test": tally.metrics(), "baseline": tally.baseline_metrics()}
    if as_json:
        figures = {"rows": tally.rows, "notes": rows.notes, **metrics["test"], "metrics": metrics}
        return json.dumps(about | figures | about_drift, indent=1), rows.notes
    title = f"{printable(headline(saved))}, on {counted(tally.rows, 'row')}"
    parts = [title, aligned(metric_table(saved, metrics)), _drift_as_text(drifts) if drifts else ""]
    return "\n\n".join(filter(None, parts)), rows.notes


def _drift_as_text(drifts: list[Drift]) -> str:
    drifted = [[drift.column, drift.change] for drift in drifts if drift.has_drifted]
    if not drifted:
        return "No column has drifted from the training rows."
    title = f"Drift: {len(drifted):,} of {counted(len(drifts), 'column')}, worst first."
    return f"{title}\n{aligned(drifted, last_is_text=True)}"
