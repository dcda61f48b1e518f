"""A few hundred rows of a table, as plain values, for the playground."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from steepest.data.block import joined
from steepest.errors import InputError
from steepest.table.dataset import Dataset

_ROWS, _COLUMNS = 500, 30


def excerpt(dataset: Dataset) -> dict[str, Any]:
    """Return some rows of the dataset's columns of numbers, with the target last."""
    columns = [column for column in dataset.columns if not column.reader.holds_labels][:_COLUMNS]
    if not columns:
        raise InputError("The playground needs a column of numbers besides the target.")
    source = dataset.source
    rows = joined(source.total(lambda block: [block[:: 1 + source.n_rows // (20 * _ROWS)]]))
    rows = rows[:: math.ceil(len(rows) / _ROWS)]

    def cells() -> Iterator[list[Any]]:
        for values, y in zip(
            rows.X.dense()[:, [c.place for c in columns]].tolist(), rows.y.tolist()
        ):
            target = dataset.classes[int(y)] if dataset.classes else y
            yield [*(None if math.isnan(value) else value for value in values), target]

    return {
        "names": [*(c.reader.name for c in columns), dataset.target.name],
        "rows": list(cells()),
    }
