"""Whole-block passes: each reads a block of X once."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.kernels.jit import kernel
from steepest.kernels.rows import Array, Rows, aligned_zeros, read_only, unsigned
from steepest.kernels.slopes import SPARE_ROWS, to_slopes


@kernel
def _evaluate(
    loss: object,
    rows: Any,
    y: Array,
    weight: Array,
    offset: Array,
    w: Array,
    gradient: Array,
    scores: Array,
    d: int,
) -> tuple[float, float]:
    """Return the summed loss and mistakes, and add to `gradient`.

    It works in chunks that stay in cache, so that scoring and the gradient share one read.
    """
    value, mistakes, chunk = 0.0, 0.0, scores.shape[1]
    for start in range(0, len(y), chunk):
        stop = min(start + chunk, len(y))
        for k in range(len(w)):
            rows.score(start, stop - start, w[k], w[k, d], scores[k])
        if len(offset):
            for i in range(stop - start):
                scores[0, i] += offset[start + i]
        part, wrong = to_slopes(loss, scores, y[start:stop], weight[start:stop])
        value += part
        mistakes += wrong
        if not len(gradient):  # `accumulate` would have fetched half of the next chunk
            rows.preload(stop, chunk, 0, 1)
        for k in range(len(gradient)):
            rows.accumulate(start, stop - start, scores[k], gradient[k])
            part = 0.0
            for i in range(stop - start):
                part += scores[k, i]
            gradient[k, d] += part
    return value, mistakes


def _with_spare(weights: Array) -> Array:
    """Return the weights padded, with at least one zero at the end for rows of codes to read."""
    room = aligned_zeros(len(weights), weights.shape[1] + 1)
    room[:, : weights.shape[1]] = weights
    return room


def evaluate(
    loss: object,
    rows: Rows,
    y: Array,
    weight: Array,
    offset: Array | None,
    weights: Array,
    with_gradient: bool,
) -> tuple[float, float, Array]:
    """Return the summed loss, mistakes and gradient.

    Each row of `weights` ends with its intercept.
    """
    d = weights.shape[1] - 1
    gradient = aligned_zeros(len(weights) if with_gradient else 0, d + 2)
    scores = aligned_zeros(len(weights) + SPARE_ROWS, rows.chunk)
    by_row = read_only(y), read_only(weight), read_only(offset)
    value, mistakes = _evaluate(loss, rows, *by_row, _with_spare(weights), gradient, scores, d)
    return value, mistakes, gradient[:, : d + 1]


@kernel
def _to_slopes(loss: object, scores: Array, y: Array, weight: Array) -> tuple[float, float]:
    return to_slopes(loss, scores, y, weight)


def evaluate_by_blas(
    loss: object, X: Array, y: Array, weight: Array, weights: Array, with_gradient: bool
) -> tuple[float, float, Array]:
    """Do as `evaluate` does, for dense rows with many scores, whose products BLAS takes faster."""
    count, sums = len(weights), np.zeros(2)
    chunk = int(np.clip((1 << 15) // count, 64, 1024)) + 8  # a power of two would crowd the cache
    scores = np.zeros((count + SPARE_ROWS, chunk))
    rows = np.ones((chunk, weights.shape[1]))
    gradient = np.zeros_like(weights[: count if with_gradient else 0])
    for start in range(0, len(y), chunk):
        part = slice(start, start + chunk)
        size = min(chunk, len(y) - start)
        rows[:size, :-1] = X[part]
        np.matmul(weights, rows.T, out=scores[:count])
        sums += _to_slopes(loss, scores, read_only(y[part]), read_only(weight[part]))
        if with_gradient:
            gradient += scores[:count, :size] @ rows[:size]
    return sums[0], sums[1], gradient


@kernel
def _column_sums(rows: Any, weight: Array, sums: Array) -> None:
    rows.add_column_sums(weight, sums)


def column_sums(rows: Rows, weight: Array, width: int, is_sparse: bool) -> Array:
    """Return three rows: each column's weighted sum, sum of squares, and weight of non-zeros."""
    # Sparse rows touch columns at random, so a column's three sums are put in one cache line.
    sums = np.zeros((width + 1, 3)).T if is_sparse else aligned_zeros(3, width)
    _column_sums(rows, read_only(weight), sums)
    return sums[:, :width]


@kernel
def _check_indices(columns: Array, starts: Array) -> tuple[int, int]:
    largest, falls = columns[0], 0
    for at in range(1, len(columns)):
        largest = max(largest, columns[at])
        falls += columns[at] <= columns[at - 1]
    for i in range(1, len(starts) - 1):  # the first index of a row may be below the last one
        at = starts[i]
        if starts[i - 1] < at < len(columns):
            falls -= columns[at] <= columns[np.intp(at) - 1]
    return largest, falls


def check_indices(indices: Array, indptr: Array) -> tuple[int, int]:
    """Return the largest CSR index (huge if any is negative), and how many are out of order."""
    return _check_indices(unsigned(indices), unsigned(indptr)) if len(indices) else (-1, 0)


@kernel
def _scores(rows: Any, w: Array, d: int, chunk: int, out: Array) -> None:
    for start in range(0, out.shape[1], chunk):
        for k in range(len(w)):
            rows.score(start, min(chunk, out.shape[1] - start), w[k], w[k, d], out[k, start:])


def scores(rows: Rows, count: int, weights: Array) -> Array:
    out = np.empty((len(weights), count))
    _scores(rows, _with_spare(weights), weights.shape[1] - 1, rows.chunk, out)
    return out.T
