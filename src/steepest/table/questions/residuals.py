"""Each row's residual under a saved model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.data.block import Array, Block, joined
from steepest.data.storages.dense import Dense
from steepest.families.base import Family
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
    blocks, scores = [], []
    for parsed, own in rows.scored():
        blocks.append(replace(parsed.block, X=Dense(np.empty((len(own), 0))), text=None))
        scores.append(own)
    observed = joined(blocks)
    assert observed.line is not None

    every_line = rows.every_line()
    placed = np.full((len(every_line), saved.n_outcomes), np.nan)
    residuals = _residuals(family, observed, np.concatenate(scores), saved.n_outcomes)
    placed[np.searchsorted(every_line, observed.line)] = residuals
    notes = [note for note in rows.notes if not note.startswith("Left out")]
    return (placed[:, 0] if saved.n_outcomes == 1 else placed), notes


def _residuals(family: Family, rows: Block, scores: Array, outcomes: int) -> Array:
    if outcomes == 1:
        return family.residuals(scores, rows)[:, None]
    fitted = (family.probabilities if family.gives_probabilities else family.activation)(scores)
    return np.asarray((rows.y[:, None] == np.arange(outcomes)) - fitted)
