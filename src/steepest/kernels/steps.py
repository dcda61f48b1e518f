"""Stochastic and mini-batch steps. On sparse data a step costs its non-zeros.

A step moves the weights by −rate · gain · slope · (x − centre). With gain 1 and centre 0 that
is the textbook. Only well-filled columns are centred, so that sparse rows stay sparse.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from steepest.kernels.jit import expose, helper, kernel
from steepest.kernels.rows import (
    Array,
    CsrRows,
    aligned_zeros,
    padded,
    read_only,
    row_major,
    sparse_dot,
    sparse_fetch,
)
from steepest.kernels.simd import WIDTH, broadcast, load, load_masked, prefetch, store, total
from steepest.kernels.slopes import SPARE_ROWS, to_slopes

_AHEAD = 5  # a shuffled epoch waits for memory unless rows are fetched this many steps early


class DenseSteps(NamedTuple):
    values: Array
    width: int
    centre: Array
    gain: Array
    scaled: bool

    def dot(self, i: int, w: Array) -> float:
        d, z = self.width, broadcast(0.0)
        for j in range(0, d, WIDTH):
            x = load_masked(self.values, i * d + j, d - j)
            z += (x - load(self.centre, j) if self.scaled else x) * load(w, j)
        return total(z)

    def move(self, i: int, size: float, w: Array) -> None:
        d = self.width
        for j in range(0, d, WIDTH):
            x = load_masked(self.values, i * d + j, d - j)
            if self.scaled:
                x = load(self.gain, j) * (x - load(self.centre, j))
            store(w, j, load(w, j) + broadcast(size) * x)

    def length(self, i: int) -> float:
        """Return Σ gain·(x − centre)² for row i."""
        d, squares = self.width, broadcast(0.0)
        for j in range(0, d, WIDTH):
            x = load_masked(self.values, i * d + j, d - j) - load(self.centre, j)
            squares += load(self.gain, j) * x * x
        return total(squares)

    def touched(self, i: int) -> int:
        """Return how many weights the row can move. `column` names each."""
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
Steps = DenseSteps | SparseSteps


def _scaling(centre: Array, gain: Array) -> tuple[Array, Array, bool]:
    vectors = padded(np.stack([centre, gain]))
    return vectors[0], vectors[1], bool(centre.any() or (gain != 1).any())


def dense_steps(X: Array, centre: Array, gain: Array) -> DenseSteps:
    rows = row_major(X)
    return DenseSteps(rows.values, rows.width, *_scaling(centre, gain))


def sparse_steps(rows: CsrRows, centre: Array, gain: Array) -> SparseSteps:
    centred = np.flatnonzero(centre != 0).astype(np.uintp)
    centre, gain, scaled = _scaling(centre, gain)
    return SparseSteps(*rows, centre, gain, centred, scaled)


class EpochRows(NamedTuple):
    """This holds a block, and the order in which to visit its rows.

    An empty array stands for None.
    """

    rows: Steps
    y: Array
    weight: Array
    offset: Array
    order: Array


def epoch_rows(
    rows: Steps, y: Array, weight: Array | None, offset: Array | None, order: Array
) -> EpochRows:
    return EpochRows(rows, read_only(y), read_only(weight), read_only(offset), read_only(order))


class StepSettings(NamedTuple):
    """These settings stay fixed through an epoch."""

    rate: float
    batch_size: int
    bias_gain: float  # 0 without an intercept
    mean_weight: float
    momentum: float
    keep: float  # an L2 penalty shared by every column shrinks them all by this on each step
    l1: Array  # the other penalties, times the rate and the column's gain
    l2: Array
    sweep: int  # a sweep visits every weight; this is the number of steps from one to the next


class StepState(NamedTuple):
    """This is what the steps change.

    The intercept is the last entry of a row, after the padding.
    """

    weights: Array
    velocity: Array
    summed: Array  # the weights, added up at each sweep
    counts: Array  # sweeps, and rows with a slope: the perceptron's mistakes


def padded_state(weights: Array, velocity: Array, summed: Array, counts: Array) -> StepState:
    """Return the state as padded copies.

    A Dask task may run twice, and so must leave its input alone.
    """
    copies = []
    for part in (weights, velocity, summed):
        copies.append(aligned_zeros(len(part), part.shape[1] - 1 + WIDTH))
        copies[-1][:, : part.shape[1] - 1], copies[-1][:, -1] = part[:, :-1], part[:, -1]
    return StepState(copies[0], copies[1], copies[2], counts.copy())


def unpadded(state: StepState, width: int) -> tuple[Array, ...]:
    return *(np.hstack([part[:, :width], part[:, -1:]]) for part in state[:3]), state.counts


class Batch(NamedTuple):
    scores: Array
    y: Array
    weight: Array


def batch_for(state: StepState, size: int) -> Batch:
    return Batch(
        aligned_zeros(len(state.weights) + SPARE_ROWS, size), np.empty(size), np.empty(size)
    )


@helper
def _look_ahead(data: EpochRows, now: int) -> None:
    rows, y, weight, _, order = data
    if now + 2 * _AHEAD < len(order):
        rows.locate(order[now + 2 * _AHEAD])
        soon = order[now + _AHEAD]
        rows.fetch(soon)
        prefetch(y, soon)
        if len(weight):
            prefetch(weight, soon)


@helper
def find_slopes(
    loss: Any, data: EpochRows, first: int, count: int, w: Array, scale: float, batch: Batch
) -> None:
    """Leave the batch's weighted slopes in `batch.scores`."""
    rows, y, weight, offset, order = data
    for place in range(count):
        _look_ahead(data, first + place)
        i = order[first + place]
        batch.y[place], batch.weight[place] = y[i], weight[i] if len(weight) else 1.0
        for k in range(len(w)):
            batch.scores[k, place] = scale * rows.dot(i, w[k]) + w[k, -1]
        if len(offset):
            batch.scores[0, place] += offset[i]
    to_slopes(loss, batch.scores, batch.y[:count], batch.weight[:count])


@helper
def shrink(value: float, amount: float) -> float:
    """Take the proximal step of the L1 penalty: towards zero, and no further."""
    return value - min(max(value, -amount), amount)


@helper
def _sweep(settings: StepSettings, state: StepState, scale: float, steps: int) -> None:
    """Visit every weight: apply the scale and the deferred penalties, and add it to the sum."""
    w = state.weights
    for k in range(len(w)):
        for j in range(len(settings.l1)):
            w[k, j] = shrink(scale * w[k, j], steps * settings.l1[j]) / (1 + steps * settings.l2[j])
        for j in range(w.shape[1]):
            state.summed[k, j] += w[k, j]
    state.counts[0] += 1


@kernel
def _step_by_batch(
    loss: Any, data: EpochRows, settings: StepSettings, state: StepState, batch: Batch
) -> None:
    rows, order, w = data.rows, data.order, state.weights
    scale, waiting = 1.0, 0  # the true weights are scale·w, so shrinking them all is one product
    for first in range(0, len(order), settings.batch_size):
        count = min(settings.batch_size, len(order) - first)
        find_slopes(loss, data, first, count, w, scale, batch)
        scale *= settings.keep
        size = -settings.rate / (count * settings.mean_weight)
        for place in range(count):
            for k in range(len(w)):
                slope = batch.scores[k, place]
                if slope != 0:
                    state.counts[1] += 1
                    rows.move(order[first + place], size / scale * slope, w[k])
                    w[k, -1] += size * settings.bias_gain * slope
        waiting += 1
        if waiting == settings.sweep or first + count == len(order) or scale < 1e-100:
            _sweep(settings, state, scale, waiting)
            scale, waiting = 1.0, 0


@kernel
def _step_by_row(loss: Any, data: EpochRows, settings: StepSettings, state: StepState) -> None:
    """Step by one row and one score at a time, where a batch's bookkeeping would dominate."""
    rows, y, weight, offset, order = data
    w, size = state.weights[0], -settings.rate / settings.mean_weight
    scale, waiting, wrong = 1.0, 0, 0
    for now in range(len(order)):
        i = np.uintp(order[now])
        score = scale * rows.dot(order[now], w) + w[-1]
        if len(offset):
            score += offset[i]
        _look_ahead(data, now)  # placed here so that it runs while the slope is worked out
        slope = loss.slope(score, y[i]) * (weight[i] if len(weight) else 1.0)
        scale *= settings.keep
        if slope != 0:
            wrong += 1
            rows.move(order[now], size / scale * slope, w)
            w[-1] += size * settings.bias_gain * slope
        waiting += 1
        if waiting == settings.sweep or now + 1 == len(order) or scale < 1e-100:
            _sweep(settings, state, scale, waiting)
            scale, waiting = 1.0, 0
    state.counts[1] += wrong


def run_steps(loss: Any, data: EpochRows, settings: StepSettings, state: StepState) -> None:
    """Step without momentum. The penalties in `settings` are applied only at each sweep."""
    if settings.batch_size == len(state.weights) == 1:
        _step_by_row(loss, data, settings, state)
    else:
        _step_by_batch(
            loss, data, settings, state, batch_for(state, min(settings.batch_size, len(data.order)))
        )


@kernel
def _longest(rows: Steps, weight: Array, extra: float) -> float:
    longest = 0.0
    for i in range(len(weight)):
        rows.fetch(min(i + _AHEAD, len(weight) - 1))
        longest = max(longest, weight[i] * (rows.length(i) + extra))
    return longest


def longest_row(rows: Steps, weight: Array, bias_gain: float) -> float:
    """Return the largest weight·(Σ gain·(x − centre)² + bias_gain), which limits a stable rate."""
    return _longest(rows, read_only(weight), bias_gain)
