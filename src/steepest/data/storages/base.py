"""What the rest of steepest may ask of a block's X."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from steepest.data.storages.coded import Coded

if TYPE_CHECKING:  # Numba is loaded only when a kernel is first needed
    from steepest.kernels.rows import Rows
    from steepest.kernels.steps import Steps

Array = np.ndarray
FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
FEWEST_COMPILED = 1 << 18  # values; fewer are not worth the time that loading Numba takes

# The relative rounding error of a float64 column. Text files carry 15 digits, and a column that
# was computed from others has been rounded a few times.
DOUBLE_PRECISION = 4e-15


@dataclass(frozen=True)
class Form:
    """A form is the function ‖(x − centre, 1)·root‖² of a row, such as its leverage."""

    centre: Array
    root: Array

    @cached_property
    def square(self) -> tuple[Array, Array]:
        """Return root·rootᵀ with zeros in its last row and column, and that row separately."""
        slopes = self.root.copy()
        slopes[-1] = 0
        return times_transpose(slopes), slopes @ self.root[-1]

    @property
    def has_square(self) -> bool:
        return "square" in vars(self)


def times_transpose(matrix: Array) -> Array:
    """Return matrix·matrixᵀ, which takes a third of the work if it is upper triangular."""
    if len(matrix) < 200 or matrix.shape[1] != len(matrix) or linalg.bandwidth(matrix)[0]:
        return np.asarray(matrix @ matrix.T)
    upper = lapack.dlauum(matrix)[0]
    return np.asarray(upper + np.triu(upper, 1).T)


class Storage(ABC):
    shape: tuple[int, int]
    is_sparse: bool  # whether it leaves out zeros, so that centring its columns would cost memory
    is_by_column = False  # whether it is made a column at a time, and best for all rows at once

    @property
    @abstractmethod
    def values(self) -> Array:
        """Return the numbers that it stores, in whatever shape."""

    @property
    def size(self) -> int:
        """Return how many values a pass reads."""
        return self.values.size

    @property
    def precision(self) -> float:
        return 1e-7 if self.values.dtype == np.float32 else DOUBLE_PRECISION

    @property
    def has_floats(self) -> bool:
        return self.values.dtype in FLOATS and self.values.flags.aligned

    @property
    def can_step_in_place(self) -> bool:
        """Say whether stochastic steps can visit its rows in any order without a copy."""
        return self.has_floats

    # Other views of the same numbers.

    @abstractmethod
    def rows(self, chosen: slice | Array) -> Storage:
        """Return the chosen rows. A slice gives a view. Row numbers or a mask give a copy."""

    @abstractmethod
    def columns(self, chosen: Array) -> Storage: ...

    @abstractmethod
    def in_floats(self) -> Storage:
        """Return X as aligned float32 or float64, which is what kernels read."""

    @abstractmethod
    def shifted(self, shift: Array) -> Storage:
        """Return X − shift."""

    @abstractmethod
    def magnitudes(self) -> Storage: ...

    @abstractmethod
    def dense(self) -> Array: ...

    def stored_column(self, j: int) -> Array | Coded:
        return self.dense()[:, j]

    def column(self, j: int) -> Array:
        stored = self.stored_column(j)
        return stored.expanded() if isinstance(stored, Coded) else stored

    def csr(self) -> sparse.csr_array:
        return sparse.csr_array(self.dense())

    @abstractmethod
    def buffers(self) -> list[Array]:
        """Return arrays that between them hold all of X."""

    @classmethod
    @abstractmethod
    def stacked(cls, parts: Sequence[Self]) -> Storage: ...

    # Products and sums.

    @abstractmethod
    def times(self, matrix: Array) -> Array:
        """Return X @ matrix, where `matrix` may be a vector."""

    @abstractmethod
    def transposed_times(self, matrix: Array) -> Array: ...

    @abstractmethod
    def cross_products(self, y: Array, weight: Array | None, shift: Array) -> tuple[Array, Array]:
        """Return Σ weight·vvᵀ and Σ weight·v, where v = (x, y) − shift."""

    @abstractmethod
    def ranges(self) -> Array:
        """Return two rows: the least and the greatest value of each column."""

    @abstractmethod
    def column_of(self, place: tuple[int, ...]) -> int:
        """Return the column that `values[place]` is in."""

    def scores(self, weights: Array) -> Array:
        """Return a column of scores for each row of weights, which ends with its intercept."""
        if len(weights) == 2:  # BLAS would spend longer rearranging X than multiplying
            return np.array([self.times(w[:-1]) + w[-1] for w in weights]).T
        return self.times(weights[:, :-1].T) + weights[:, -1]

    def label_spans(self) -> list[tuple[int, int]]:
        """Return the runs of columns known to hold at most one 1 in each row, and else zeros."""
        return []

    def squared_lengths(self, form: Form) -> Array:
        centre, root = form.centre, form.root
        shift = np.zeros_like(centre) if self.is_sparse else centre
        constant = root[-1] - (centre - shift) @ root[:-1]
        step = max(16, (1 << 17) // max(1, root.shape[1]))
        chunks = (self.rows(slice(at, at + step)) for at in range(0, self.shape[0], step))
        along = (
            (X.shifted(shift) if shift.any() else X).times(root[:-1]) + constant for X in chunks
        )
        return np.concatenate([np.einsum("nr,nr->n", projected, projected) for projected in along])

    def bounds_on_lengths(self, form: Form) -> Array | None:
        """Return at least each row's `squared_lengths`, if that takes far less work than those."""
        return None

    def column_sums(self, weight: Array) -> Array:
        """Return three rows: each column's weighted sum, sum of squares and non-zeros' weight."""
        if self.size < FEWEST_COMPILED:
            X = (self.csr() if self.is_sparse else self.dense()).astype(np.float64)
            return np.array([weight @ part for part in (X, X * X, X != 0)])
        from steepest.kernels.passes import column_sums

        return column_sums(self.for_passes(), weight, self.shape[1], self.is_sparse)

    # As kernels take it.

    @abstractmethod
    def for_passes(self) -> Rows: ...

    @abstractmethod
    def for_steps(self, centre: Array, gain: Array) -> Steps: ...
