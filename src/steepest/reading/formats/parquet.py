"""Parquet files, read a row group at a time."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from steepest.errors import InputError
from steepest.reading.formats.columnar import Columnar
from steepest.reading.formats.part import Part
from steepest.reading.formats.stream import File, Opener


def recognise(file: File) -> Part | None:
    return Parquet(file.name, file.opener) if file.magic.startswith(b"PAR1") else None


class Parquet(Columnar):
    def __init__(self, name: str, opener: Opener) -> None:
        self.name, self.opener = name, opener
        with self._opened() as file:
            groups = range(file.num_row_groups)
            self.groups = {k: file.metadata.row_group(k).num_rows for k in groups}
            names = file.schema_arrow.names
            self.stored = [names[j] for j in self.take_columns(file.schema_arrow)]
            # Arrow restores a pandas category only if its levels are text.
            described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
            self.categories = {
                c.get("field_name") for c in described if c.get("pandas_type") == "categorical"
            }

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
                    columns = [self._typed(name, batch.column(name)) for name in self.stored]
                    yield pa.RecordBatch.from_arrays(columns, self.stored)

    def _typed(self, name: str, column: pa.Array) -> pa.Array:
        is_plain = pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)
        if not (is_plain and name in self.categories):
            return column
        levels = column.unique().drop_null().sort()
        return pa.DictionaryArray.from_arrays(pc.index_in(column, levels), levels)

    def pieces(self) -> list[Part]:
        """Split the file into runs of row groups, of a few million values each."""
        pieces: list[Part] = []
        starts = dict(zip(self.groups, itertools.accumulate(self.groups.values(), initial=0)))
        for _, run in itertools.groupby(starts, lambda k: starts[k] * len(self.names) >> 24):
            piece = copy.copy(self)
            piece.groups = {k: self.groups[k] for k in run}
            piece.first = 1 + starts[min(piece.groups)]
            pieces.append(piece)
        return pieces
