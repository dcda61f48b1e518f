"""X in which some rows have an average of a column's levels, in place of one level.

Written out, each such row would need a value for every level. Here it needs one.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from steepest.data.storages.base import Array, Storage
from steepest.data.storages.csr import Csr


class Averaged(Csr):
    def __init__(self, known: Storage, marks: sparse.csr_array, averages: sparse.csr_array) -> None:
        """Store X as known + marks @ averages."""
        self.known, self.marks, self.averages, self.shape = known, marks, averages, known.shape

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.known.csr() + self.marks @ self.averages).sorted_indices()

    @property
    def values(self) -> Array:
        return self.known.values

    def column_of(self, place: tuple[int, ...]) -> int:
        return self.known.column_of(place)

    def rows(self, chosen: slice | Array) -> Averaged:
        return Averaged(self.known.rows(chosen), self.marks[chosen], self.averages)

    def times(self, matrix: Array) -> Array:
        return np.asarray(self.known.times(matrix) + self.marks @ (self.averages @ matrix))
