"""Finds whether the expressions must learn again, from the rows that are really trained on."""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array, Block
from steepest.table.dataset import Dataset
from steepest.table.loading.summarising import TrainingRows


def training_rows(dataset: Dataset) -> TrainingRows | None:
    """Return the training rows, if a `mean` or its kin learnt from any others."""
    loaded, folds = dataset.loaded, dataset.folds
    counts = loaded.roles.special.get("weight") if dataset.weight_kind == "count" else None
    if not loaded.has_summaries or loaded.training or not (folds.excluded or counts):
        return None
    if not folds.excluded:
        return TrainingRows(np.empty(0, np.int64), counts)
    used, trained = (
        np.concatenate(rows.total(_lines)) for rows in (folds.source, folds.training())
    )
    return TrainingRows(np.setdiff1d(used, trained, assume_unique=True), counts)


def _lines(block: Block) -> list[Array]:
    assert block.line is not None
    return [block.line[block.weights > 0]]
