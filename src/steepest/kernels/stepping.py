"""Stochastic and mini-batch steps. On sparse data a step costs its non-zeros.

A step moves the weights by −rate · gain · slope · (x − centre). With gain 1 and centre 0 that
is the textbook. Only well-filled columns are centred, so that sparse rows stay sparse.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from steepest.kernels.compiling import expose, helper, kernel
from steepest.kernels.lanes import WIDTH, load, load_some, prefetch, spread, store, total
from steepest.kernels.response import SPARE_ROWS, respond
from steepest.kernels.rows import Array, blank, frozen, padded, rows_of, sparse_dot, sparse_fetch

_AHEAD = 5  # a shuffled epoch waits for memory unless rows are fetched this many steps early


class DenseSteps(NamedTuple):
    values: Array
    width: int
    centre: Array
    gain: Array
    scaled: bool

    def dot(self, i: int, w: Array) -> float:
        d, z = self.width, spread(0.0)
        for j in range(0, d, WIDTH):
            x = load_some(self.values, i * d + j, d - j)
            z += (x - load(self.centre, j) if self.scaled else x) * load(w, j)
        return total(z)

    def move(self, i: int, size: float, w: Array) -> None:
        d = self.width
        for j in range(0, d, WIDTH):
            x = load_some(self.values, i * d + j, d - j)
            if self.scaled:
                x = load(self.gain, j) * (x - load(self.centre, j))
            store(w, j, load(w, j) + spread(size) * x)

    def length(self, i: int) -> float:
        """Σ gain·(x − centre)²."""
        d, squares = self.width, spread(0.0)
        for j in range(0, d, WIDTH):
            x = load_some(self.values, i * d + j, d - j) - load(self.centre, j)
            squares += load(self.gain, j) * x * x
        return total(squares)

    def touched(self, i: int) -> int:
        """How many weights the row can move. `column` names each."""
        return self.width

    def column(self, i: int, place: int) -> int:
        return place

    def locate(self, i: int) -> None:
        """Prefetch whatever `fetch` will need to know."""

    def fetch(self, i: int) -> None:
        for j in range(0, min(self.width, 128) + WIDTH - 1, WIDTH):
            prefetch(self.values, i * self.width + j)


class SparseSteps(NamedTuple):
    values: Array
    columns: Array
    starts: Array
    centre: Array
    gain: Array
    centred: Array
    scaled: bool

    def dot(self, i: int, w: Array) -> float:
        z = sparse_dot(self, i, w)
        for j in self.centred:
            z -= self.centre[j] * w[j]
        return z

    def move(self, i: int, size: float, w: Array) -> None:
        for at in range(self.starts[i], self.starts[i + 1]):
            j = self.columns[at]
            w[j] += size * self.values[at] * (self.gain[j] if self.scaled else 1.0)
        for j in self.centred:
            w[j] -= size * self.gain[j] * self.centre[j]

    def length(self, i: int) -> float:
        squares = 0.0
        for at in range(self.starts[i], self.starts[i + 1]):
            j, x = self.columns[at], self.values[at]
            squares += self.gain[j] * x * (x - 2 * self.centre[j])
        for j in self.centred:
            squares += self.gain[j] * self.centre[j] ** 2
        return squares

    def touched(self, i: int) -> int:
        return len(self.centred) + np.intp(self.starts[i + 1] - self.starts[i])  # type: ignore[return-value]

    def column(self, i: int, place: int) -> Any:
        if place < len(self.centred):
            return np.intp(self.centred[place])
        return np.intp(self.columns[np.intp(self.starts[i]) + place - len(self.centred)])

    def locate(self, i: int) -> None:
        prefetch(self.starts, i)

    def fetch(self, i: int) -> None:
        sparse_fetch(self, i, 0)


expose(DenseSteps, SparseSteps)


def steps_of(X: Any, centre: Array, gain: Array) -> DenseSteps | SparseSteps:
    rows: Any = rows_of(X, by_row=True)
    lined = padded(np.stack([centre, gain]))
    centred = np.flatnonzero(centre != 0).astype(np.uintp)
    scaled = bool(len(centred) or (gain != 1).any())
    if isinstance(X, np.ndarray):
        return DenseSteps(rows.values, rows.width, lined[0], lined[1], scaled)
    return SparseSteps(rows.values, rows.columns, rows.starts, lined[0], lined[1], centred, scaled)


class Pace(NamedTuple):
    """What stays fixed through an epoch."""

    rate: float
    batch_size: int
    bias_gain: float  # 0 without an intercept
    mean_weight: float
    momentum: float
    keep: float  # an L2 penalty shared by every column shrinks them all by this on each step
    l1: Array  # the other penalties, times the rate and the column's gain
    l2: Array
    sweep: int  # steps between visits to every weight, chosen to cost no more than the rows do


class Walker(NamedTuple):
    """What the steps change. The intercept is the last entry of a row, after the padding."""

    weights: Array
    velocity: Array
    summed: Array  # the weights, added up at each sweep
    counts: Array  # sweeps, and rows with a slope: the perceptron's mistakes


def walker_from(weights: Array, velocity: Array, summed: Array, counts: Array) -> Walker:
    """Copies, since a Dask task may run twice and must leave its input alone."""
    copies = []
    for part in (weights, velocity, summed):
        copies.append(blank(len(part), part.shape[1] - 1 + WIDTH))
        copies[-1][:, : part.shape[1] - 1], copies[-1][:, -1] = part[:, :-1], part[:, -1]
    return Walker(copies[0], copies[1], copies[2], counts.copy())


def unpadded(walker: Walker, width: int) -> tuple[Array, ...]:
    return *(np.hstack([part[:, :width], part[:, -1:]]) for part in walker[:3]), walker.counts


class Batch(NamedTuple):
    scores: Array
    y: Array
    weight: Array


def batch_for(walker: Walker, size: int) -> Batch:
    return Batch(blank(len(walker.weights) + SPARE_ROWS, size), np.empty(size), np.empty(size))


@helper
def _look_ahead(data: Any, now: int) -> None:
    rows, y, weight, order = data
    if now + 2 * _AHEAD < len(order):
        rows.locate(order[now + 2 * _AHEAD])
        soon = order[now + _AHEAD]
        rows.fetch(soon)
        prefetch(y, soon)
        if len(weight):
            prefetch(weight, soon)


@helper
def find_slopes(
    loss: Any, data: Any, first: int, count: int, w: Array, scale: float, batch: Batch
) -> None:
    """Leave the batch's weighted slopes in `batch.scores`."""
    rows, y, weight, order = data
    for place in range(count):
        _look_ahead(data, first + place)
        i = order[first + place]
        batch.y[place], batch.weight[place] = y[i], weight[i] if len(weight) else 1.0
        for k in range(len(w)):
            batch.scores[k, place] = scale * rows.dot(i, w[k]) + w[k, -1]
    respond(loss, batch.scores, batch.y[:count], batch.weight[:count])


@helper
def shrink(value: float, amount: float) -> float:
    """The proximal step of the L1 penalty: towards zero, and no further."""
    return value - min(max(value, -amount), amount)


@helper
def _sweep(pace: Pace, walker: Walker, scale: float, steps: int) -> None:
    """Visit every weight: settle the scale and the penalties that are owed, and add to the sum."""
    w = walker.weights
    for k in range(len(w)):
        for j in range(len(pace.l1)):
            w[k, j] = shrink(scale * w[k, j], steps * pace.l1[j]) / (1 + steps * pace.l2[j])
        for j in range(w.shape[1]):
            walker.summed[k, j] += w[k, j]
    walker.counts[0] += 1


@kernel
def _walk(loss: Any, data: Any, pace: Pace, walker: Walker, batch: Batch) -> None:
    rows, order, w = data[0], data[3], walker.weights
    scale, waiting = 1.0, 0  # the true weights are scale·w, so shrinking them all is one product
    for first in range(0, len(order), pace.batch_size):
        count = min(pace.batch_size, len(order) - first)
        find_slopes(loss, data, first, count, w, scale, batch)
        scale *= pace.keep
        size = -pace.rate / (count * pace.mean_weight)
        for place in range(count):
            for k in range(len(w)):
                slope = batch.scores[k, place]
                if slope != 0:
                    walker.counts[1] += 1
                    rows.move(order[first + place], size / scale * slope, w[k])
                    w[k, -1] += size * pace.bias_gain * slope
        waiting += 1
        if waiting == pace.sweep or first + count == len(order) or scale < 1e-100:
            _sweep(pace, walker, scale, waiting)
            scale, waiting = 1.0, 0


@kernel
def _walk_singly(loss: Any, data: Any, pace: Pace, walker: Walker) -> None:
    """The same for one row and one score at a time, where a batch's bookkeeping would dominate."""
    rows, y, weight, order = data
    w, size = walker.weights[0], -pace.rate / pace.mean_weight
    scale, waiting, wrong = 1.0, 0, 0
    for now in range(len(order)):
        i, score = np.uintp(order[now]), scale * rows.dot(order[now], w) + w[-1]
        _look_ahead(data, now)  # here it fills the wait for the slope
        slope = loss.slope(score, y[i]) * (weight[i] if len(weight) else 1.0)
        scale *= pace.keep
        if slope != 0:
            wrong += 1
            rows.move(order[now], size / scale * slope, w)
            w[-1] += size * pace.bias_gain * slope
        waiting += 1
        if waiting == pace.sweep or now + 1 == len(order) or scale < 1e-100:
            _sweep(pace, walker, scale, waiting)
            scale, waiting = 1.0, 0
    walker.counts[1] += wrong


def bundle(rows: Any, y: Array, weight: Array | None, order: Array) -> tuple[Any, ...]:
    return rows, frozen(y), frozen(np.empty(0) if weight is None else weight), frozen(order)


def walk(loss: Any, data: tuple[Any, ...], pace: Pace, walker: Walker) -> None:
    """Step without momentum. `pace.l1` and `pace.l2` are applied in arrears, at each sweep."""
    if pace.batch_size == len(walker.weights) == 1:
        _walk_singly(loss, data, pace, walker)
    else:
        _walk(loss, data, pace, walker, batch_for(walker, min(pace.batch_size, len(data[3]))))


@kernel
def _longest(rows: Any, weight: Array, extra: float) -> float:
    longest = 0.0
    for i in range(len(weight)):
        rows.fetch(min(i + _AHEAD, len(weight) - 1))
        longest = max(longest, weight[i] * (rows.length(i) + extra))
    return longest


def longest_row(X: Any, weight: Array, centre: Array, gain: Array, bias_gain: float) -> float:
    """The largest weight·(Σ gain·(x − centre)² + bias_gain), which limits a stable rate."""
    return _longest(steps_of(X, centre, gain), frozen(weight), bias_gain)
