"""Whole-block passes: each reads a block of X once."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.kernels.compiling import kernel
from steepest.kernels.losses import Loss
from steepest.kernels.response import SPARE_ROWS, respond
from steepest.kernels.rows import (
    Array,
    ColumnMajor,
    RowMajor,
    blank,
    frozen,
    padded,
    rows_of,
    unsigned,
)


@kernel
def _evaluate(
    loss: Any, rows: Any, y: Array, weight: Array, w: Array, gradient: Array, scores: Array, d: int
) -> tuple[float, float]:
    """Work in chunks that stay in cache, so that scoring and the gradient share one read."""
    value, mistakes, chunk = 0.0, 0.0, scores.shape[1]
    for start in range(0, len(y), chunk):
        stop = min(start + chunk, len(y))
        for k in range(len(w)):
            rows.score(start, stop - start, w[k], w[k, d], scores[k])
        part, wrong = respond(loss, scores, y[start:stop], weight[start:stop])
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


def evaluate(
    loss: Loss, X: Any, y: Array, weight: Array, weights: Array, with_gradient: bool
) -> tuple[float, float, Array]:
    """The summed loss, mistakes and gradient. Each row of `weights` ends with its intercept."""
    rows, d = rows_of(X), X.shape[1]
    chunk = 512 if isinstance(rows, ColumnMajor) else 32
    if isinstance(rows, RowMajor):
        chunk = 256 if d <= 8 else 32 if d <= 512 else 8
    gradient = blank(len(weights) * with_gradient, d + 1)
    scores = blank(len(weights) + SPARE_ROWS, chunk)
    value, mistakes = _evaluate(
        loss, rows, frozen(y), frozen(weight), padded(weights), gradient, scores, d
    )
    return value, mistakes, gradient[:, : d + 1]


@kernel
def _tally(rows: Any, weight: Array, sums: Array) -> None:
    rows.tally(weight, sums)


def column_sums(X: Any, weight: Array) -> Array:
    """Three rows: each column's weighted sum, sum of squares, and weight of non-zeros."""
    d = X.shape[1]
    # Sparse rows touch columns at random, so a column's three sums share a cache line.
    sums = blank(3, d) if isinstance(X, np.ndarray) else np.zeros((d, 3)).T
    _tally(rows_of(X), frozen(weight), sums)
    return sums[:, :d]


@kernel
def _survey(columns: Array, starts: Array) -> tuple[int, int]:
    largest, falls = columns[0], 0
    for at in range(1, len(columns)):
        largest = max(largest, columns[at])
        falls += columns[at] <= columns[at - 1]
    for i in range(1, len(starts) - 1):  # a fall from one row to the next is no disorder
        at = starts[i]
        if starts[i - 1] < at < len(columns):
            falls -= columns[at] <= columns[np.intp(at) - 1]
    return largest, falls


def survey_indices(indices: Array, indptr: Array) -> tuple[int, int]:
    """The largest CSR index (huge if any is negative), and how many are out of order."""
    return _survey(unsigned(indices), unsigned(indptr)) if len(indices) else (-1, 0)
