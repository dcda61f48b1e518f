"""X as columns of numbers beside columns of labels, with each label stored as one integer.

A label's product with the weights is a look-up. Its cross-products with the numbers are sums by
level, and those with another column of labels are a table of counts. So the work for each row
depends on the number of columns, and not on the number of levels.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from steepest.data.storages.base import FEWEST_COMPILED, Array, Form, Storage
from steepest.data.storages.csr import Csr, csr_view
from steepest.data.storages.dense import Dense

if TYPE_CHECKING:
    from steepest.kernels.codes import CodedRows


class Codes(Csr):
    is_by_column = True

    def __init__(self, numbers: Array, places: Array, codes: Array, width: int) -> None:
        """Store X as columns of numbers and columns of codes.

        `places` has the term that each column of `numbers` is. `codes` is int32, and holds
        the term that is 1 in each row, or −1 for none. No term may come from two columns.
        Both are read fastest in Fortran order.
        """
        self.numbers, self.places, self.codes = numbers, places, codes
        self.shape = (len(codes), width)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        terms = np.hstack([np.broadcast_to(self.places, self.numbers.shape), self.codes])
        values = np.hstack([self.numbers, np.ones(self.codes.shape)])
        stored = terms >= 0
        starts = np.append(0, stored.sum(axis=1).cumsum())
        matrix = csr_view(values[stored], terms[stored].astype(np.int32), starts, self.shape[1])
        matrix.sort_indices()
        return matrix

    @property
    def values(self) -> Array:
        return self.numbers

    @property
    def size(self) -> int:
        return self.numbers.size + self.codes.size

    def _with(self, numbers: Array, codes: Array) -> Codes:
        return Codes(numbers, self.places, codes, self.shape[1])

    def rows(self, chosen: slice | Array) -> Codes:
        numbers, codes = (Dense(part).rows(chosen).array for part in (self.numbers, self.codes))
        return self._with(numbers, codes)

    def columns(self, chosen: Array) -> Codes:
        renumbered = np.full(self.shape[1] + 1, -1, np.int32)  # the last entry is for code −1
        renumbered[chosen] = np.arange(len(chosen))
        kept = renumbered[self.places] >= 0
        numbers = self.numbers.T[kept].T
        places = renumbered[self.places[kept]]
        return Codes(numbers, places, renumbered[self.codes.T].T, len(chosen))

    def _moves_a_level(self, shift: Array) -> bool:
        return bool(np.delete(shift, self.places).any())

    def shifted(self, shift: Array) -> Csr:
        if self._moves_a_level(shift):
            return super().shifted(shift)
        return self._with(self.numbers - shift[self.places], self.codes)

    def magnitudes(self) -> Codes:
        return self._with(np.abs(self.numbers), self.codes)

    def dense(self) -> Array:
        X = np.zeros(self.shape)
        X[:, self.places] = self.numbers
        for column in self.codes.T:
            rows = np.flatnonzero(column >= 0)
            X[rows, column[rows]] = 1
        return X

    @classmethod
    def stacked(cls, parts: Sequence[Codes]) -> Storage:
        numbers, codes = zip(*((part.numbers, part.codes) for part in parts))
        return parts[0]._with(np.concatenate(numbers), np.concatenate(codes))

    def times(self, matrix: Array) -> Array:
        by_code = np.concatenate([matrix, np.zeros((1, *matrix.shape[1:]))])  # −1 takes the zeros
        product = self.numbers @ matrix[self.places]
        for column in self.codes.T:
            product += by_code.take(column, axis=0)
        return product

    def transposed_times(self, matrix: Array) -> Array:
        if matrix.ndim > 1:
            return super().transposed_times(matrix)
        product = np.zeros(self.shape[1] + 1)  # the first entry takes the code −1
        for column in self.codes.T:
            product += np.bincount(column + 1, matrix, len(product))
        product[self.places + 1] = matrix @ self.numbers
        return product[1:]

    def scores(self, weights: Array) -> Array:
        if self.size < FEWEST_COMPILED:
            return super().scores(weights)
        from steepest.kernels.passes import scores

        return scores(self.for_passes(), self.shape[0], weights)

    def cross_products(self, y: Array, weight: Array | None, shift: Array) -> tuple[Array, Array]:
        if self.size < FEWEST_COMPILED or self._moves_a_level(shift[:-1]):
            return super().cross_products(y, weight, shift)
        from steepest.kernels.codes import level_products

        places = np.append(self.places, self.shape[1])
        among_numbers, sums = Dense(self.numbers).cross_products(y, weight, shift[places])
        weight = np.ones(len(y)) if weight is None else weight
        products, by_level = level_products(
            self.numbers, self.codes, self.shape[1], y, weight, shift[places]
        )
        by_level[places] = np.column_stack([among_numbers, sums])
        products[:, places], products[places] = by_level[:, :-1], by_level[:, :-1].T
        return products, by_level[:, -1].copy()

    @property
    def _is_worth_a_square(self) -> bool:
        return self.shape[0] >= self.shape[1] and self.size >= FEWEST_COMPILED

    def squared_lengths(self, form: Form) -> Array:
        if not (form.has_square or self._is_worth_a_square):
            return super().squared_lengths(form)
        from steepest.kernels.codes import add_forms

        # The levels are not centred, so their centres go into the constant. The kernel reads the
        # last row and column of the matrix for the code −1.
        matrix, last = form.square
        places = self.places
        point = np.append(-form.centre, 0.0)
        point[places] = 0
        pull = matrix @ point + last
        constant = point @ pull + point[:-1] @ last[:-1] + form.root[-1] @ form.root[-1]
        numbers = self.numbers - form.centre[places]
        halves = matrix[np.ix_(places, places)] @ numbers.T + 2 * pull[places, None]
        lengths = np.einsum("jn,jn->n", halves, numbers.T)
        across = np.vstack([2 * matrix[places], 2 * pull + matrix.diagonal()])
        add_forms(self.for_passes(), matrix, across, form.centre[places], np.empty(256), lengths)
        return np.asarray(lengths + constant)

    def bounds_on_lengths(self, form: Form) -> Array | None:
        """A sum is no longer than its parts together: the numbers', the levels' and a constant."""
        if not self._is_worth_a_square:
            return None
        shift, own = np.zeros(self.shape[1]), np.sqrt(form.square[0].diagonal()[:-1])
        shift[self.places] = form.centre[self.places]
        constant = np.linalg.norm(form.root[-1] - (form.centre - shift) @ form.root[:-1])
        lengths = self.shifted(shift).magnitudes().scores(np.append(own, constant)[None])
        return np.asarray(lengths[:, 0] ** 2 * (1 + 1e-9))

    def label_spans(self) -> list[tuple[int, int]]:
        lows = self.codes.view(np.uint32).min(axis=0, initial=self.shape[1])
        return list(zip(lows.tolist(), (self.codes.max(axis=0, initial=-1) + 1).tolist()))

    def column_of(self, place: tuple[int, ...]) -> int:
        return int(self.places[place[1]])

    def for_passes(self) -> CodedRows:
        from steepest.kernels.codes import coded_rows

        return coded_rows(self.numbers, self.places, self.codes)
