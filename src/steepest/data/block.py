"""A run of rows: the unit that every computation works on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

Array = np.ndarray
Matrix = Any  # a two-dimensional NumPy array, or a CSR array

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_ONES = np.ones(1 << 17)
_ONES.flags.writeable = False
_CACHED_VALUES = 1 << 16


@dataclass(frozen=True)
class Block:
    X: Matrix
    y: Array  # float64: the target, or the class's number
    weight: Array | None = None
    fold: Array | None = None  # which cross-validation fold holds each row out

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Array:
        if self.weight is not None:
            return self.weight
        return _ONES[: len(self)] if len(self) <= len(_ONES) else np.ones(len(self))

    def __getitem__(self, rows: slice | Array) -> Block:
        """A slice is a view; row numbers or a mask make a copy."""
        X = slice_rows(self.X, rows) if isinstance(rows, slice) else _picked(self.X, rows)
        rest = (None if part is None else part[rows] for part in (self.weight, self.fold))
        return Block(X, self.y[rows], *rest)

    def counted(self) -> Block:
        """Without the rows whose weight is zero."""
        return self if self.weight is None or self.weight.all() else self[self.weight > 0]

    def in_fold(self, fold: int) -> Block:
        return self[np.flatnonzero(self.fold == fold)]

    def in_floats(self) -> Block:
        if self.X.dtype in FLOATS and _is_aligned(self.X):
            return self
        return replace(self, X=self.X.astype(np.float64))

    def dense_chunks(self, width: int = 0) -> Iterator[Block]:
        """The same rows as dense float64, a cacheful at a time once they are `width` wide."""
        step = max(16, _CACHED_VALUES // max(1, width, self.X.shape[1]))
        for start in range(0, len(self), step):
            chunk = self[start : start + step]
            yield replace(chunk, X=np.asarray(densified(chunk.X), np.float64))


def _picked(X: Matrix, rows: Array) -> Matrix:
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:  # quicker than indexing
        return X.compress(rows, axis=0) if rows.dtype == bool else X.take(rows, axis=0)
    return X[rows]


def _is_aligned(X: Matrix) -> bool:
    return bool((X if isinstance(X, np.ndarray) else X.data).flags.aligned)


def densified(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


def csr_view(values: Array, columns: Array, starts: Array, width: int) -> Matrix:
    """A CSR array on these very buffers. SciPy's constructor would copy a view."""
    X = sparse.csr_array((0, width), dtype=values.dtype)
    X.data, X.indices, X.indptr = values, columns, starts.astype(columns.dtype, copy=False)
    X._shape = (len(starts) - 1, width)
    return X


def slice_rows(X: Matrix, rows: slice) -> Matrix:
    if isinstance(X, np.ndarray):
        return X[rows]
    start, stop, _ = rows.indices(X.shape[0])
    first, last = X.indptr[start], X.indptr[stop]
    starts = X.indptr[start : stop + 1] - first
    return csr_view(X.data[first:last], X.indices[first:last], starts, X.shape[1])


def shifted(X: Matrix, shift: Array) -> Matrix:
    """X − shift. A sparse X stays sparse in the columns whose shift is zero."""
    if isinstance(X, np.ndarray):
        return X - shift
    columns, n = np.flatnonzero(shift), X.shape[0]
    starts = np.arange(n + 1) * len(columns)
    return X - sparse.csr_array((np.tile(shift[columns], n), np.tile(columns, n), starts), X.shape)


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    parts = [block.X for block in blocks]
    X = np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sparse.vstack(parts, "csr")
    weighted = any(block.weight is not None for block in blocks)
    folds = [block.fold for block in blocks if block.fold is not None]
    return Block(
        X,
        np.concatenate([block.y for block in blocks]),
        np.concatenate([block.weights for block in blocks]) if weighted else None,
        np.concatenate(folds) if folds else None,
    )
