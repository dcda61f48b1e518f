"""Rows that another library makes on demand: an Arrow stream, a pipe, or a lazy frame.

A table is read more than once, and these can be read only once, or in a new order each time. So
they are copied to a temporary file, a batch at a time, or else are held by their cluster.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import ipc

from steepest.errors import InputError
from steepest.reading.formats.arrow import Arrow
from steepest.reading.formats.columnar import Columnar, Frame, as_arrow, has_numbered_columns
from steepest.reading.formats.part import Part

_DASK = "the Dask frame"


class Copy:
    """A copy is a temporary file, which lasts as long as this object does."""

    def __init__(self) -> None:
        handle, self.path = tempfile.mkstemp(prefix="steepest-")
        os.close(handle)
        weakref.finalize(self, os.unlink, self.path)

    def open(self) -> BinaryIO:
        return open(self.path, "rb")


def copy_of_pipe(source: str) -> Copy:
    copy = Copy()
    with open(copy.path, "wb") as stream:
        if source == "-":
            shutil.copyfileobj(sys.stdin.buffer, stream)
        else:
            with open(source, "rb") as pipe:
                shutil.copyfileobj(pipe, stream)
    return copy


def _write(source: Any, path: str) -> None:
    reader = pa.RecordBatchReader.from_stream(source)
    with ipc.new_stream(path, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


def from_stream(source: Any) -> Part:
    copy = Copy()
    try:
        _write(source, copy.path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Arrow stream could not be copied: {error}. Make it anew.") from error
    return Arrow("the Arrow stream", [copy.open])


def from_lazy_frame(frame: Any) -> Part:
    from polars.exceptions import PolarsError

    copy = Copy()
    try:
        frame.sink_ipc(copy.path)
    except (PolarsError, OSError) as error:
        raise InputError(f"The lazy frame could not be computed: {error}") from error
    return Arrow("the lazy frame", [copy.open])


def from_dask(frame: Any) -> Part:
    import dask

    if not hasattr(frame, "columns"):
        raise InputError("Give fit_table a Dask frame with named columns, not an array or series.")
    tables = [dask.delayed(as_arrow)(partition) for partition in frame.to_delayed()]
    if client := _client():
        part: Part = OnCluster(client.persist(tables))
    else:
        copies = [Copy() for _ in tables]
        dask.compute(*(dask.delayed(_write)(table, c.path) for table, c in zip(tables, copies)))
        part = Arrow(_DASK, [copy.open for copy in copies])
    part.has_numbered_columns = has_numbered_columns(frame)
    return part


def _client() -> Any:
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].get_client()
    except ValueError:
        return None


class OnCluster(Columnar):
    is_on_cluster, name = True, _DASK

    def __init__(self, tables: list[Any]) -> None:
        self.tables = tables
        self.name_columns(tables[0].column_names.compute())

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        for table in self.tables:
            yield from table.compute().to_batches(rows)

    def pieces(self) -> Sequence[Any]:
        import dask

        pieces, first = [], 1
        for table, rows in zip(self.tables, dask.compute(*(t.num_rows for t in self.tables))):
            pieces.append(dask.delayed(_piece)(table, first, self.number))
            first += rows
        return pieces


def _piece(table: pa.Table, first: int, number: int) -> Part:
    piece = Frame(table, _DASK, first)
    piece.number = number
    return piece
