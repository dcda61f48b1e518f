"""Cross-products of term blocks, in the coordinates that their penalties act on.

A row touches only two knots of a curve, and one level of a label. So the products are first summed
by knot and level, and only then turned into those coordinates.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from steepest.data.block import Array
from steepest.data.storages.base import Storage
from steepest.data.storages.csr import csr_view
from steepest.data.threads import in_order, thread_count
from steepest.fitting.objective.blocks import TermBlock

_WIDEST = 600  # columns of the table that one call adds to, so that it stays in the cache
_MOST_DENSE_WORK = 4e6  # multiplications, up to which BLAS spares a small job the compiler


def cross_products(
    X: Storage,
    blocks: Sequence[TermBlock],
    other: Storage,
    others: Sequence[TermBlock],
    weight: Array,
) -> Array:
    """Return the weighted cross-products of two sets of blocks.

    There is a row for each coordinate of `blocks`, and a column for each of `others`.
    """
    if X.shape[0] * X.shape[1] * other.shape[1] <= _MOST_DENSE_WORK and blocks and others:
        ours, theirs = _in_coordinates(X, blocks), _in_coordinates(other, others)
        return np.asarray((ours * weight) @ theirs.T)

    from steepest.kernels.rows import read_only
    from steepest.kernels.slots import add_products

    is_square, weight = blocks is others, read_only(weight)
    left, right = (tuple(map(read_only, storage.buffers())) for storage in (X, other))
    rows, columns = (np.cumsum([0, *(block.size for block in side)]) for side in (blocks, others))
    products = np.empty((rows[-1], columns[-1]))
    runs = list(_runs(others))

    def fill(tile: tuple[tuple[int, int], tuple[int, int]]) -> None:
        (first, stop), (begin, end) = tile
        ours = blocks[first:stop]
        theirs = others[begin:end]
        is_diagonal = is_square and first == begin
        table = np.zeros((sum(block.width for block in ours), sum(block.width for block in theirs)))
        slot, last, column = _slots(theirs)
        for block, part in zip(ours, _rows_of(ours, table)):
            wanted = int(block.slots.start) if is_diagonal else slot, last, column
            add_products(left, _slots([block]), right, wanted, weight, part)
        whole = _reduced(theirs, _reduced(ours, table).T).T
        whole = np.triu(whole) + np.triu(whole, 1).T if is_diagonal else whole
        products[rows[first] : rows[stop], columns[begin] : columns[end]] = whole
        if is_square:
            products[columns[begin] : columns[end], rows[first] : rows[stop]] = whole.T

    tiles = [(a, b) for a in _runs(blocks) for b in runs if not (is_square and b < a)]
    deque(in_order(fill, tiles, thread_count(None) if len(tiles) > 1 else 1), 0)
    return products


def _in_coordinates(X: Storage, blocks: Sequence[TermBlock]) -> Array:
    """Return a row for each coordinate of the blocks, and a column for each row of X."""
    columns = X.dense().T
    return np.vstack([block.reduced(columns[block.columns]) for block in blocks])


def _runs(blocks: Sequence[TermBlock]) -> Iterator[tuple[int, int]]:
    """Yield the bounds of runs of blocks that are neighbours in X and together not too wide."""
    first = 0
    for k, block in enumerate(blocks):
        is_next = k == first or blocks[k - 1].columns.stop == block.columns.start
        if k > first and (
            not is_next or block.columns.stop - blocks[first].columns.start > _WIDEST
        ):
            yield first, k
            first = k
    if blocks:
        yield first, len(blocks)


def _slots(run: Sequence[TermBlock]) -> tuple[int, int, int]:
    return int(run[0].slots.start), int(run[-1].slots.stop), int(run[0].columns.start)


def _rows_of(run: Sequence[TermBlock], table: Array) -> Iterator[Array]:
    start = run[0].columns.start
    return (table[block.columns.start - start : block.columns.stop - start] for block in run)


def _reduced(run: Sequence[TermBlock], table: Array) -> Array:
    return np.vstack([block.reduced(part) for block, part in zip(run, _rows_of(run, table))])


def summed_squares(X: Storage, weight: Array) -> Array:
    values, columns, starts = X.buffers()
    return np.asarray(csr_view(values**2, columns, starts, X.shape[1]).T @ weight)
