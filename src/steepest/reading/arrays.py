"""Converts between Arrow's columns and NumPy's arrays.

Arrow's own conversions import pandas, which takes longer than reading and fitting a small file.
So does any Python value that is passed to its functions.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


def as_numpy(column: pa.Array) -> np.ndarray:
    """Return the column's numbers, with NaN for null."""
    if not len(column):
        return np.empty(0, column.type.to_pandas_dtype())
    if not column.null_count:
        return np.from_dlpack(column)
    floats = column.cast(pa.float64(), safe=False)
    values = np.frombuffer(floats.buffers()[1], np.float64, len(floats), 8 * floats.offset)
    return np.where(np.from_dlpack(column.is_null().cast(pa.uint8())), np.nan, values)


def as_arrow(values: np.ndarray, is_valid: np.ndarray | None = None) -> pa.Array:
    """Make a column of numbers or booleans, which is null where it is not valid."""
    kind = pa.from_numpy_dtype(values.dtype)
    stored = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(
        kind, len(values), [None if is_valid is None else _bits(is_valid), stored]
    )


def text_column(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def _bits(marks: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(marks, bitorder="little"))


ZERO = text_column(["0"])[0]
