"""Data frames, and the base of the formats whose columns already have types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from steepest.errors import InputError, listing
from steepest.reading.formats.part import Cells, Chunk, Part, ValueLabels
from steepest.reading.labels import EXACT, label_of, name_of

_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_DAY = 86400 * 10**6  # microseconds


def _cells(
    batch: pa.RecordBatch,
    first: int,
    name: str,
    value_labels: Mapping[int, ValueLabels],
    wanted: Mapping[int, bool],
) -> Cells:
    columns = {j: _plain(batch.column(j), batch.schema.names[j]) for j in wanted}
    lines = np.arange(first, first + len(batch))
    return Cells(columns, lines, f"{name}, row", is_typed=True, value_labels=value_labels)


class Columnar(Part):
    is_typed, first, row_word = True, 1, "row"
    chunk_values = 1 << 19

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        first = self.first
        for batch in self.batches(max(256, self.chunk_values // max(1, len(self.names)))):
            yield partial(_cells, batch, first, self.name, self.value_labels)
            first += len(batch)

    def take_columns(self, schema: pa.Schema) -> list[int]:
        """Name the columns of a stored frame, and return their places in it.

        An index with a name comes first, so that the default target is still the frame's last.
        """
        names = schema.names
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        places = [j for j, name in enumerate(names) if not name.startswith(_UNNAMED_INDEX)]
        places.sort(key=lambda j: names[j] not in index)
        self.name_columns(names[j] for j in places)
        self.index_names = [name for name, j in zip(self.names, places) if names[j] in index]
        if self.index_names:
            note = f"The index, {listing(self.index_names)}, is used only where you name it."
            self.notes = [*self.notes, note]
        kinds = (schema.pandas_metadata or {}).get("column_indexes", ())
        self.has_numbered_columns = any("int" in str(kind.get("pandas_type")) for kind in kinds)
        return places


class Frame(Columnar):
    chunk_values = 1 << 21  # it is in memory anyway, and each chunk costs some work for each level

    def __init__(self, frame: Any, name: str = "the data frame", first: int = 1) -> None:
        if hasattr(frame, "iloc") and (named := list(filter(None, frame.index.names))):
            self.notes = [f"The index, {listing(named)}, is not used. reset_index() uses it."]
        self.name = name
        self.table = as_arrow(frame)
        self.first = first
        self.has_numbered_columns = has_numbered_columns(frame)
        self.name_columns(self.table.column_names)

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        return iter(self.table.to_batches(rows))

    def as_one_chunk(self, most_rows: int) -> Chunk | None:
        batches = self.table.to_batches()
        if len(batches) != 1 or len(self.table) > most_rows:
            return None
        return partial(_cells, batches[0], self.first, self.name, self.value_labels)


def has_numbered_columns(frame: Any) -> bool:
    labels = (
        frame if isinstance(frame, Mapping) else frame.columns if hasattr(frame, "iloc") else ()
    )
    return any(isinstance(label, Integral) for label in labels)


def as_arrow(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") or isinstance(frame, Mapping):  # a pandas index is not data
        names, columns = [], []
        for name, column in frame.items():
            names.append(str(name))
            columns.append(column if isinstance(column, pa.ChunkedArray) else column_of(column))
        return pa.Table.from_arrays(columns, names)
    if isinstance(frame, pa.Table):
        return frame
    return frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Make an Arrow column.

    Values of mixed types become numbers if they all are, and otherwise text.
    """
    kind = getattr(values, "dtype", None)
    if isinstance(kind, np.dtype) and kind == np.float64 and not np.ma.isMaskedArray(values):
        # Arrow is slow to look for gaps to mark, and one sum can show that there are none.
        with np.errstate(all="ignore"):
            if np.ndim(values) == 1 and not np.isnan(np.asarray(values).sum()):
                return pa.array(np.asarray(values))
    with suppress(pa.ArrowException, OverflowError):
        return pa.array(values, from_pandas=True)
    labels = list(map(label_of, values))
    present = (label for label in labels if label is not None)
    if all(isinstance(label, int | float) and abs(label) < EXACT for label in present):
        return pa.array([None if n is None else float(n) for n in labels])  # type: ignore[arg-type]
    return pa.array([None if label is None else name_of(label) for label in labels])


def _plain(column: pa.Array, name: str) -> pa.Array:
    """Convert the types that Arrow can store but not compute with."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        levels = _plain(column.dictionary, name)
        return pa.DictionaryArray.from_arrays(column.indices, levels, ordered=kind.ordered)
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind):
        return column.cast(pa.string())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_interval(kind):
        return _durations(column, name)
    if not getattr(kind, "extension_name", "").startswith("pandas."):
        return column
    # pandas keeps periods and intervals in types of its own, in Parquet files too.
    values = kind.to_pandas_dtype().__from_arrow__(column)
    if hasattr(values, "to_timestamp"):
        return pa.array(values.to_timestamp())
    return pa.array([str(value) for value in values], mask=values.isna())


def _durations(intervals: pa.Array, name: str) -> pa.Array:
    layout = np.dtype([("months", np.int32), ("days", np.int32), ("nanoseconds", np.int64)])
    parts = np.frombuffer(intervals.buffers()[1], layout, len(intervals), 16 * intervals.offset)
    is_gap = intervals.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~is_gap].any():
        raise InputError(
            f"{name!r} has intervals in months, which have no fixed length. Give it in days, or "
            "leave it out with --drop."
        )
    microseconds = parts["days"].astype(np.int64) * _DAY + parts["nanoseconds"] // 1000
    return pa.array(microseconds, pa.duration("us"), mask=is_gap)
