"""Parquet files and data frames, whose columns already have types."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.errors import InputError, listing
from steepest.reading.formats.part import Cells, Chunk, Part
from steepest.reading.formats.stream import File, Opener

_CHUNK_VALUES = 1 << 19


def _cells(batch: pa.RecordBatch, first: int, name: str, wanted: Mapping[int, bool]) -> Cells:
    return Cells(
        {j: _plain(batch.column(j)) for j in wanted}, first + np.arange(len(batch)), f"{name}, row"
    )


class _Columnar(Part):
    is_typed, first, row_word = True, 1, "row"

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        first = self.first
        for batch in self.batches(max(256, _CHUNK_VALUES // max(1, len(self.names)))):
            yield partial(_cells, batch, first, self.name)
            first += len(batch)


class Frame(_Columnar):
    def __init__(self, frame: Any, name: str = "the data frame") -> None:
        if hasattr(frame, "iloc"):  # pandas, whose index is not data
            if named := list(filter(None, frame.index.names)):
                self.notes = [f"The index, {listing(named)}, is not used. reset_index() uses it."]
            columns = [_from_pandas(column) for _, column in frame.items()]
            frame = pa.Table.from_arrays(columns, [str(label) for label in frame.columns])
        self.name = name
        self.table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        self.name_columns(self.table.column_names)

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        return iter(self.table.to_batches(rows))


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


def recognise(file: File) -> Part | None:
    return Parquet(file.name, file.opener) if file.magic.startswith(b"PAR1") else None


class Parquet(_Columnar):
    def __init__(self, name: str, opener: Opener) -> None:
        self.name, self.opener = name, opener
        with self._opened() as file:
            groups = range(file.num_row_groups)
            self.groups = {k: file.metadata.row_group(k).num_rows for k in groups}
            self.stored = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            # Arrow restores a pandas category only if its levels are text.
            described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
            self.categories = {
                c.get("field_name") for c in described if c.get("pandas_type") == "categorical"
            }
        self.name_columns(self.stored)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import parquet

        try:
            with self.opener() as stream:
                yield parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.name} as Parquet: {error} Copy it again."
            ) from error

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        with self._opened() as file:
            for group in self.groups:
                for batch in file.iter_batches(rows, [group], self.stored):
                    columns = [
                        self._typed(*pair) for pair in zip(batch.column_names, batch.columns)
                    ]
                    yield pa.RecordBatch.from_arrays(columns, batch.column_names)

    def _typed(self, name: str, column: pa.Array) -> pa.Array:
        is_lost = name in self.categories and pa.types.is_primitive(column.type)
        if not is_lost:
            return column
        levels = column.unique().drop_null().sort()
        return pa.DictionaryArray.from_arrays(pc.index_in(column, levels), levels)

    def pieces(self) -> list[Part]:
        """Runs of row groups, of a few million values each."""
        pieces: list[Part] = []
        starts = dict(zip(self.groups, itertools.accumulate(self.groups.values(), initial=0)))
        for _, run in itertools.groupby(starts, lambda k: starts[k] * len(self.names) >> 24):
            piece = copy.copy(self)
            piece.groups = {k: self.groups[k] for k in run}
            piece.first = 1 + starts[min(piece.groups)]
            pieces.append(piece)
        return pieces
