"""Each row's residual under a saved model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from steepest.data.block import Array
from steepest.table.new_rows import NewRows
from steepest.table.stored.schema import Saved


def residuals_of(
    saved: Saved, source: object, options: Mapping[str, Any]
) -> tuple[Array, list[str]]:
    """Return the residuals in the order of all the rows, with notes on those rows.

    A row that the fit would have dropped keeps its place, with NaN.
    """
    family = saved.predictor.family
    rule = {"missing": "drop"} if saved.training.drops_gaps else {}
    rows = NewRows(saved, source, rule | dict(options), with_target=True)
    lines, residuals = [], []
    for parsed, scores in rows.scored():
        y = parsed.block.y[:, None]
        if scores.shape[1] > 1:
            y = y == np.arange(scores.shape[1])
        is_shared = scores.shape[1] > 1 and family.gives_probabilities
        residuals.append(y - (family.probabilities if is_shared else family.activation)(scores))
        assert parsed.block.line is not None
        lines.append(parsed.block.line)

    every_line = rows.every_line()
    placed = np.full((len(every_line), len(saved.scores)), np.nan)
    placed[np.searchsorted(every_line, np.concatenate(lines))] = np.concatenate(residuals)
    notes = [note for note in rows.notes if not note.startswith("Left out")]
    return (placed[:, 0] if len(saved.scores) == 1 else placed), notes
