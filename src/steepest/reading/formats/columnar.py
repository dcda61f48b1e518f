"""Data frames, and the base of the formats whose columns already have types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from steepest.errors import listing
from steepest.reading.formats.part import Cells, Chunk, Part


def _cells(batch: pa.RecordBatch, first: int, name: str, wanted: Mapping[int, bool]) -> Cells:
    return Cells(
        {j: _plain(batch.column(j)) for j in wanted}, first + np.arange(len(batch)), f"{name}, row"
    )


class Columnar(Part):
    is_typed, first, row_word = True, 1, "row"
    chunk_values = 1 << 19

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        first = self.first
        for batch in self.batches(max(256, self.chunk_values // max(1, len(self.names)))):
            yield partial(_cells, batch, first, self.name)
            first += len(batch)


class Frame(Columnar):
    chunk_values = 1 << 21  # it is in memory anyway, and each chunk costs some work for each level

    def __init__(self, frame: Any, name: str = "the data frame", first: int = 1) -> None:
        if hasattr(frame, "iloc") and (named := list(filter(None, frame.index.names))):
            self.notes = [f"The index, {listing(named)}, is not used. reset_index() uses it."]
        self.name = name
        self.table = as_arrow(frame)
        self.first = first
        self.name_columns(self.table.column_names)

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        return iter(self.table.to_batches(rows))


def as_arrow(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc"):  # pandas, whose index is not data
        columns = [_from_pandas(column) for _, column in frame.items()]
        return pa.Table.from_arrays(columns, [str(label) for label in frame.columns])
    return frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)


def _from_pandas(column: Any) -> pa.Array:
    with suppress(pa.ArrowException):
        return pa.array(column, from_pandas=True)
    # A mix of types is read as a file of it would be.
    return pa.array([str(value) for value in column], mask=column.isna().to_numpy())


def _plain(column: pa.Array) -> pa.Array:
    """pandas keeps periods and intervals in types of its own, in Parquet files too."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not getattr(kind, "extension_name", "").startswith("pandas."):
        return column
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _plain(column.dictionary))
    values = kind.to_pandas_dtype().__from_arrow__(column)
    if hasattr(values, "to_timestamp"):
        return pa.array(values.to_timestamp())
    return pa.array([str(value) for value in values], mask=values.isna())
