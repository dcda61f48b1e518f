"""Cross-products of sparse rows that have each term's entries at the same places."""

from __future__ import annotations

import numpy as np

from steepest.kernels.jit import kernel
from steepest.kernels.rows import Array


@kernel
def add_products(
    left: tuple[Array, ...],
    left_slots: tuple[int, int, int],
    right: tuple[Array, ...],
    right_slots: tuple[int, int, int],
    weight: Array,
    out: Array,
) -> None:
    """Add the weighted cross-products of two sides to `out`.

    Each side is a CSR matrix's buffers, with a range of slots and their first column.
    """
    values, columns, starts = left
    other_values, other_columns, other_starts = right
    first, stop, column = left_slots
    other_first, other_stop, other_column = right_slots
    for i in range(len(weight)):
        if weight[i] == 0:
            continue
        for a in range(starts[i] + first, starts[i] + stop):
            factor = weight[i] * values[np.uintp(a)]
            if factor != 0:
                row = np.uintp(columns[np.uintp(a)] - column)
                for b in range(other_starts[i] + other_first, other_starts[i] + other_stop):
                    at = np.uintp(b)
                    out[row, np.uintp(other_columns[at] - other_column)] += (
                        factor * other_values[at]
                    )
