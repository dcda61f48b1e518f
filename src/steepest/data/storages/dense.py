"""X as a NumPy array, in any order and of any numeric type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from steepest.data.storages.base import FEWEST_COMPILED, Array, Storage

if TYPE_CHECKING:
    from steepest.kernels.rows import Rows
    from steepest.kernels.steps import Steps

_CHUNK_VALUES = 1 << 16
_WIDEST_COMPILED = 200  # past this many columns, BLAS is faster than our own products


class Dense(Storage):
    is_sparse = False

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, (array.shape[0], array.shape[1])

    @property
    def values(self) -> Array:
        return self.array

    @property
    def can_step_in_place(self) -> bool:
        return self.has_floats and self.array.flags.c_contiguous

    def rows(self, chosen: slice | Array) -> Dense:
        X = self.array
        if not isinstance(chosen, slice) and X.strides[0] == X.itemsize and 1 < X.shape[1] < 100:
            rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
            return Dense(np.array([column.take(rows) for column in X.T]).T)  # stored by column
        if isinstance(chosen, slice) or not X.flags.c_contiguous:
            return Dense(X[chosen])
        # These two are quicker than indexing.
        return Dense(X.compress(chosen, axis=0) if chosen.dtype == bool else X.take(chosen, axis=0))

    def columns(self, chosen: Array) -> Dense:
        return Dense(self.array[:, chosen])

    def in_floats(self) -> Dense:
        return self if self.has_floats else Dense(self.array.astype(np.float64))

    def shifted(self, shift: Array) -> Dense:
        return Dense(self.array - shift)

    def magnitudes(self) -> Dense:
        return Dense(np.abs(self.array))

    def dense(self) -> Array:
        return self.array

    def buffers(self) -> list[Array]:
        return [self.array]

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Dense:
        return Dense(np.concatenate([part.array for part in parts]))

    def times(self, matrix: Array) -> Array:
        return self.array @ matrix

    def transposed_times(self, matrix: Array) -> Array:
        return self.array.T @ matrix

    def cross_products(self, y: Array, weight: Array | None, shift: Array) -> tuple[Array, Array]:
        roots = None if weight is None else np.sqrt(weight)
        if self.shape[1] <= _WIDEST_COMPILED and self.size > FEWEST_COMPILED:
            from steepest.kernels.products import cross_products

            roots = np.ones(len(y)) if roots is None else roots
            products = cross_products(self.in_floats().array, y, roots, shift)
        else:
            products = self._products_by_blas(y, roots, shift)
        return products[:-1, :-1], products[-1, :-1]

    def _products_by_blas(self, y: Array, roots: Array | None, shift: Array) -> Array:
        X, (n, d) = self.array, self.shape
        if (
            d > _WIDEST_COMPILED
            and X.dtype == np.float64
            and X.flags.c_contiguous
            and roots is None
            and not shift[:-1].any()
        ):  # no copy is needed
            others = np.array([y - shift[-1], np.ones(n)])
            across = np.array([vector @ X for vector in others])
            return np.block([[X.T @ X, across.T], [across, others @ others.T]])
        step = min(n, max(_CHUNK_VALUES // (d + 2), 1024 if d > 256 else 256))
        buffer = np.empty((step, d + 2), order="C" if X.strides[0] > X.strides[1] else "F")
        products = np.zeros((d + 2, d + 2))
        for start in range(0, n, step):
            rows = slice(start, min(n, start + step))
            chunk = buffer[: rows.stop - start]
            chunk[:, :d], chunk[:, d], chunk[:, d + 1] = X[rows], y[rows], 1
            if shift.any():
                chunk -= np.append(shift, 0)
            if roots is not None:
                chunk *= roots[rows, None]
            products += chunk.T @ chunk
        return products

    def ranges(self) -> Array:
        return np.array([self.array.min(axis=0), self.array.max(axis=0)])

    def column_of(self, place: tuple[int, ...]) -> int:
        return place[1]

    def for_passes(self) -> Rows:
        from steepest.kernels.rows import dense_rows

        return dense_rows(self.array)

    def for_steps(self, centre: Array, gain: Array) -> Steps:
        from steepest.kernels.steps import dense_steps

        return dense_steps(self.array, centre, gain)
