"""X as compressed sparse rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from steepest.data.storages.base import Array, Storage

if TYPE_CHECKING:
    from steepest.kernels.rows import CsrRows, Rows
    from steepest.kernels.steps import Steps


def csr_view(values: Array, columns: Array, starts: Array, width: int) -> sparse.csr_array:
    """Return a CSR array on these very buffers. SciPy's constructor would copy a view."""
    X = sparse.csr_array((0, width), dtype=values.dtype)
    X.data, X.indices, X.indptr = values, columns, starts.astype(columns.dtype, copy=False)
    X._shape = (len(starts) - 1, width)
    return X


class Csr(Storage):
    """This stores X as compressed sparse rows.

    Every method works from `matrix`. So another sparse storage can extend this class, give
    `matrix` as a cached property, and override only the methods that it can do faster.
    """

    is_sparse = True

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix, self.shape = matrix, matrix.shape

    @property
    def values(self) -> Array:
        return np.asarray(self.matrix.data)

    def rows(self, chosen: slice | Array) -> Storage:
        X = self.matrix
        if not isinstance(chosen, slice):
            return Csr(X[chosen])
        start, stop, _ = chosen.indices(X.shape[0])
        first, last = X.indptr[start], X.indptr[stop]
        starts = X.indptr[start : stop + 1] - first
        return Csr(csr_view(X.data[first:last], X.indices[first:last], starts, X.shape[1]))

    def columns(self, chosen: Array) -> Storage:
        return Csr(self.matrix[:, chosen])

    def in_floats(self) -> Storage:
        return self if self.has_floats else Csr(self.matrix.astype(np.float64))

    def shifted(self, shift: Array) -> Csr:
        """Return X − shift, which stays sparse in the columns whose shift is zero."""
        columns, n = np.flatnonzero(shift), self.shape[0]
        entries = np.tile(shift[columns], n), np.tile(columns, n), np.arange(n + 1) * len(columns)
        return Csr(self.matrix - sparse.csr_array(entries, self.shape))

    def magnitudes(self) -> Storage:
        return Csr(abs(self.matrix))

    def dense(self) -> Array:
        return np.asarray(self.matrix.toarray())

    def csr(self) -> sparse.csr_array:
        return self.matrix

    def buffers(self) -> list[Array]:
        return [self.matrix.data, self.matrix.indices, self.matrix.indptr]

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Storage:
        return Csr(sparse.vstack([part.matrix for part in parts], "csr"))

    def times(self, matrix: Array) -> Array:
        return np.asarray(self.matrix @ matrix)

    def transposed_times(self, matrix: Array) -> Array:
        return np.asarray(self.matrix.T @ matrix)

    def cross_products(self, y: Array, weight: Array | None, shift: Array) -> tuple[Array, Array]:
        X = self.shifted(shift[:-1]).matrix if shift[:-1].any() else self.matrix
        weight = np.ones(len(y)) if weight is None else weight
        y = y - shift[-1]
        values = X.data * np.repeat(weight, np.diff(X.indptr))
        weighted = sparse.csr_array((values, X.indices, X.indptr), X.shape).T
        with_y = weighted @ y
        products = np.block([[(weighted @ X).toarray(), with_y[:, None]], [with_y, weight * y @ y]])
        return products, np.append(weighted @ np.ones(len(y)), weight @ y)

    def ranges(self) -> Array:
        X = self.matrix
        return np.array([end.toarray().ravel() for end in (X.min(axis=0), X.max(axis=0))])

    def column_of(self, place: tuple[int, ...]) -> int:
        return int(self.matrix.indices[place[0]])

    def for_passes(self) -> Rows:
        return self._csr_rows()

    def for_steps(self, centre: Array, gain: Array) -> Steps:
        from steepest.kernels.steps import sparse_steps

        return sparse_steps(self._csr_rows(), centre, gain)

    def _csr_rows(self) -> CsrRows:
        from steepest.kernels.rows import csr_rows

        return csr_rows(self.matrix.data, self.matrix.indices, self.matrix.indptr)
