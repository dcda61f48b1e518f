"""A few hundred rows of a table, as plain values, for the playground."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from steepest.data.block import Block, joined
from steepest.errors import InputError
from steepest.table.dataset import Dataset

_ROWS, _COLUMNS = 500, 30
_FEWEST_OF_A_CLASS = 10


def excerpt(dataset: Dataset) -> dict[str, Any]:
    """Return some rows of the dataset's columns of numbers, with the target last."""
    columns = [column for column in dataset.columns if not column.reader.holds_labels][:_COLUMNS]
    if not columns:
        raise InputError("The playground needs a column of numbers besides the target.")
    source, classes = dataset.source, dataset.classes
    # Each block is thinned as it is read, so that a large file never has to fit in memory.
    share = 20 * _ROWS / source.n_rows
    blocks = source.total(lambda block: [_drawn(block, math.ceil(share * len(block)))])
    sample = _drawn(joined(blocks), _ROWS)

    features = sample.X.dense()[:, [column.place for column in columns]]
    rows = []
    for values, y in zip(features.tolist(), sample.y.tolist()):
        cells = [None if math.isnan(value) else value for value in values]
        rows.append([*cells, classes[int(y)] if classes else y])
    names = [*(column.reader.name for column in columns), dataset.target.name]
    return {"names": names, "rows": rows, "total": source.n_rows}


def _drawn(block: Block, count: int) -> Block:
    """Return `count` of the rows in their order, with some of every class however rare it is.

    They are drawn at random, because evenly spaced rows can all be of one class.
    """
    if len(block) <= count:
        return block
    order = np.random.default_rng(0).permutation(len(block))
    targets = block.y[order]
    values = np.unique(targets)
    is_reserved = np.zeros(len(block), dtype=bool)
    if len(values) * _FEWEST_OF_A_CLASS <= count:
        for value in values:
            is_reserved[np.flatnonzero(targets == value)[:_FEWEST_OF_A_CLASS]] = True
    reserved_first = np.concatenate([order[is_reserved], order[~is_reserved]])
    return block[np.sort(reserved_first[:count])]
