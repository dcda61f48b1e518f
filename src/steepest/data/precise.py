"""Arithmetic with about twice the digits of float64, as a rounded value and its error.

The error-free sum is Knuth's, the product Dekker's, and the splitting of a long sum is from
Rump, Ogita and Oishi. NumPy runs them as written, where a compiler might simplify them away.
"""

from __future__ import annotations

import numpy as np

Array = np.ndarray
Pair = tuple[Array, Array]  # a rounded value, and its error


def two_sum(a: Array, b: Array) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Array) -> Pair:
    large = (2.0**27 + 1) * a
    head = large - (large - a)
    return head, a - head


def two_product(a: Array, b: Array) -> Pair:
    product = a * b
    a_head, a_tail = _halves(a)
    b_head, b_tail = _halves(b)
    return product, a_head * b_head - product + a_head * b_tail + a_tail * b_head + a_tail * b_tail


def precise_dot(a: Pair, b: Pair, axis: int) -> Pair:
    """Return Σ a·b along an axis, where a, b and the answer are each (value, error)."""
    products, errors = two_product(a[0], b[0])
    errors += a[0] * b[1] + a[1] * b[0]
    # Rounded to one coarse grid, the leading parts add up with no error at all.
    grid = 4 * np.abs(products).sum(axis, keepdims=True)
    heads = (products + grid) - grid
    return two_sum(heads.sum(axis), (products - heads + errors).sum(axis))
