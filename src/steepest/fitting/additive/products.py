"""Cross-products of an additive model's terms, in the coordinates that their penalties act on.

A row touches only two knots of a curve, and one level of a label. So the products are first summed
by knot and level, and only then turned into those coordinates.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.data.storages.base import Storage
from steepest.data.storages.csr import csr_view
from steepest.data.threads import in_order, thread_count

_WIDEST = 600  # columns of the table that one call adds to, so that it stays in the cache


class Span(NamedTuple):
    """A run of columns of X."""

    title: str  # of its term
    slots: slice  # where its entries are in each row. It is empty for text
    columns: slice
    mixing: Array | None  # its coefficients are mixing·u; or None if they are u itself
    sizes: tuple[int, ...]  # of the runs of u that share a variance. Without a penalty, none

    @classmethod
    def of(cls, title: str, slots: slice, columns: slice, mixings: list[Array] | None) -> Span:
        """Make the span of a term.

        `mixings` are as an `Effect` gives them, or None for a term without a penalty.
        """
        if not mixings:
            return cls(
                title,
                slots,
                columns,
                None,
                () if mixings is None else (columns.stop - columns.start,),
            )
        return cls(
            title, slots, columns, np.hstack(mixings), tuple(mixing.shape[1] for mixing in mixings)
        )

    @property
    def width(self) -> int:
        return int(self.columns.stop - self.columns.start)

    @property
    def size(self) -> int:
        return self.width if self.mixing is None else self.mixing.shape[1]

    @property
    def is_text(self) -> bool:
        return bool(self.slots.start == self.slots.stop)

    def filled(self) -> Span:
        """Return the same span for rows that have an entry in every column."""
        is_label = self.mixing is None and self.sizes
        return self._replace(
            slots=self.columns, mixing=np.eye(self.width) if is_label else self.mixing
        )

    def reduced(self, values: Array) -> Array:
        """Turn a row for each of the span's columns of X into one for each of its entries of u."""
        return values if self.mixing is None else self.mixing.T @ values


def cross_products(
    X: Storage, spans: Sequence[Span], other: Storage, others: Sequence[Span], weight: Array
) -> Array:
    """Return the weighted cross-products of two sets of spans.

    There is a row for each coordinate of `spans`, and a column for each of `others`.
    """
    from steepest.kernels.rows import read_only
    from steepest.kernels.slots import add_products

    is_square, weight = spans is others, read_only(weight)
    left, right = (tuple(map(read_only, storage.buffers())) for storage in (X, other))
    rows, columns = (np.cumsum([0, *(span.size for span in side)]) for side in (spans, others))
    products = np.empty((rows[-1], columns[-1]))
    runs = list(_runs(others))

    def fill(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
        (first, stop), (begin, end) = tile
        ours = spans[first:stop]
        theirs = others[begin:end]
        is_diagonal = is_square and first == begin
        table = np.zeros((sum(span.width for span in ours), sum(span.width for span in theirs)))
        slot, last, column = _slots(theirs)
        for span, part in zip(ours, _rows_of(ours, table)):
            wanted = int(span.slots.start) if is_diagonal else slot, last, column
            add_products(left, _slots([span]), right, wanted, weight, part)
        whole = _reduced(theirs, _reduced(ours, table).T).T
        whole = np.triu(whole) + np.triu(whole, 1).T if is_diagonal else whole
        products[rows[first] : rows[stop], columns[begin] : columns[end]] = whole
        if is_square:
            products[columns[begin] : columns[end], rows[first] : rows[stop]] = whole.T

    tiles = [(a, b) for a in _runs(spans) for b in runs if not (is_square and b < a)]
    deque(in_order(fill, tiles, thread_count(None) if len(tiles) > 1 else 1), 0)
    return products


def _runs(spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Yield the bounds of runs of spans that are neighbours in X and together not too wide."""
    first = 0
    for k, span in enumerate(spans):
        is_next = k == first or spans[k - 1].columns.stop == span.columns.start
        if k > first and (not is_next or span.columns.stop - spans[first].columns.start > _WIDEST):
            yield first, k
            first = k
    if spans:
        yield first, len(spans)


def _slots(run: Sequence[Span]) -> tuple[int, int, int]:
    return int(run[0].slots.start), int(run[-1].slots.stop), int(run[0].columns.start)


def _rows_of(run: Sequence[Span], table: Array) -> Iterator[Array]:
    start = run[0].columns.start
    return (table[span.columns.start - start : span.columns.stop - start] for span in run)


def _reduced(run: Sequence[Span], table: Array) -> Array:
    return np.vstack([span.reduced(part) for span, part in zip(run, _rows_of(run, table))])


def summed_squares(X: Storage, weight: Array) -> Array:
    values, columns, starts = X.buffers()
    return np.asarray(csr_view(values**2, columns, starts, X.shape[1]).T @ weight)
