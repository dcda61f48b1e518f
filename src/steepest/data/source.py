"""A repeatable sequence of blocks.

Solvers reach rows only through `total` and `fold`, so they work alike wherever the rows are.
"""

from __future__ import annotations

import copy
import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import Plan
from steepest.data.gathering import Gathering
from steepest.data.splits import Split
from steepest.data.storages.base import DOUBLE_PRECISION
from steepest.data.threads import in_order, thread_count
from steepest.progress import announce
from steepest.sums import merged

State = TypeVar("State")
Transform = Callable[[Block], Block]
Step = Callable[[Block, Array, State], State]

BLOCK_VALUES = 1 << 21
_STRIPS, _STRIP_ROWS = 256, 32
_STEP_VALUES = 1 << 24  # keeps one compiled call short enough for Ctrl-C


def transformed(block: Block, transforms: Iterable[Transform]) -> Block:
    block = block.in_floats()
    for transform in transforms:
        block = transform(block)
    return block


def _added_to_fresh(
    start: Callable[[], State], add: Callable[[State, Block], State], block: Block
) -> State:
    return add(start(), block)


def counted_rows(block: Block, order: Array) -> Array:
    return order if block.weight is None else order[block.weight[order] > 0]


def shuffled(count: int, rng: np.random.Generator) -> Array:
    """Return a random order of the rows.

    In a large array, a step on a row from just anywhere spends most of its time waiting for
    memory. So past 65,536 rows, this takes 256 random runs of 32 rows at a time and mixes those.
    """
    if count <= 1 << 16:
        return rng.permutation(count)
    window = _STRIPS * _STRIP_ROWS
    starts = rng.permutation(-(-count // window) * _STRIPS).reshape(-1, _STRIPS) * _STRIP_ROWS
    strips, rows = np.divmod(rng.permutation(window), _STRIP_ROWS)
    order = starts.take(strips, axis=1)
    order += rows
    return order[order < count]


class Source(ABC):
    n_rows: int
    n_columns: int
    is_sparse: bool
    row_size: float  # about how many values a row stores
    transforms: tuple[Transform, ...] = ()
    precision = DOUBLE_PRECISION  # the relative rounding error of the stored values
    is_spilled = False
    least_work = 1  # for a row, counted in values; more if its many scores cost more than reading
    split = Split()  # what the rows' folds mean, once they have them
    n_jobs: int | None = None

    @abstractmethod
    def total(self, function: Callable[[Block], Any]) -> Any:
        """Merge function(block) over the blocks: in parallel, but in a fixed order."""

    def accumulate(
        self, start: Callable[[], State], add: Callable[[State, Block], State], size: int
    ) -> State:
        """Do as `total` does, for a result of so many values that one for each block is too dear.

        `add` changes the result in place where it can, and `start` makes an empty one.
        """
        result: State = self.total(partial(_added_to_fresh, start, add))
        return result

    @abstractmethod
    def fold(
        self, step: Step[State], state: State, rng: np.random.Generator | None, unit: int
    ) -> State:
        """Carry a state through step(block, order, state), shuffling if there is an `rng`.

        `order` lists the rows to visit. Where it can be, its length is a multiple of `unit`.
        """

    @abstractmethod
    def with_folds(self, plan: Plan) -> Self:
        """Return the same rows, each assigned to a fold of cross-validation."""

    def with_split(self, split: Split) -> Self:
        other = copy.copy(self)
        other.split = split
        return other

    def computed(self) -> Source:
        """Apply the transforms once instead of on every pass, if the rows are in memory."""
        return self

    def compacted(self) -> Source:
        """Do as `computed` does, and leave out the rows whose weight is zero."""
        return self

    def for_classes(self, count: int) -> Source:
        if count <= 10:
            return self
        other = copy.copy(self)
        other.least_work = 2 * count
        return other

    def coarser(self) -> Source:
        """Return the rows in fewer, larger blocks, for work whose result is costly for each."""
        return self

    def whole(self) -> Block | None:
        """Return all the rows as one block, if they are in memory."""
        return None

    def map(
        self,
        transform: Transform,
        n_columns: int | None = None,
        row_size: float | None = None,
        is_sparse: bool | None = None,
    ) -> Self:
        """Return a source of the blocks transform(block). Name whatever the transform changes."""
        mapped = copy.copy(self)
        mapped.transforms = (*self.transforms, transform)
        mapped.n_columns = self.n_columns if n_columns is None else n_columns
        mapped.is_sparse = self.is_sparse if is_sparse is None else is_sparse
        mapped.row_size = row_size or (self.row_size if mapped.is_sparse else mapped.n_columns)
        return mapped

    @property
    def is_small(self) -> bool:
        """Say whether a pass is so quick that extra ones for the last digits go unnoticed."""
        return self.n_rows * max(self.row_size, self.least_work) <= 1 << 18

    @property
    def has_spare_thread(self) -> bool:
        return False


class LocalSource(Source):
    """Rows on this machine, any run of which can be read."""

    block_values: int = BLOCK_VALUES
    block_rows = 1 << 17
    stored_size: float  # the row size before any transform

    @abstractmethod
    def read(self, start: int, stop: int) -> Block: ...

    def spans(self) -> list[tuple[int, int]]:
        """Cut equal blocks, by the data's shape alone so that threads cannot change a result."""
        # A block's result is as long as a row of weights, and merging it should cost little.
        values = max(self.block_values, min(8 * self.n_columns, 4 * self.block_values))
        rows = min(
            self.block_rows,
            max(1, values / max(self.row_size, self.stored_size, self.least_work)),
        )
        count = math.ceil(self.n_rows / rows)
        if count > 1:  # an even number keeps two cores busy to the end
            count = min(self.n_rows, count + count % 2)
        return [(self.n_rows * k // count, self.n_rows * (k + 1) // count) for k in range(count)]

    def results(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        """Yield function(block) for each block, in order."""

        def work(span: tuple[int, int]) -> Any:
            return function(transformed(self.read(*span), self.transforms))

        spans = self.spans()
        threads = thread_count(self.n_jobs) if len(spans) > 1 else 1
        for (_, stop), result in zip(spans, in_order(work, spans, threads)):
            if len(spans) > 1:
                announce("pass", f"{stop:,} of {self.n_rows:,} rows", stop / self.n_rows)
            yield result

    def total(self, function: Callable[[Block], Any]) -> Any:
        return merged(self.results(function))

    def accumulate(
        self, start: Callable[[], State], add: Callable[[State, Block], State], size: int
    ) -> State:
        spans = self.spans()
        # As with the spans, the number of runs depends on the data's shape alone.
        pairs = max(1, int(self.n_rows * max(self.row_size, 1) / (16 * max(size, 1))))
        count = min(len(spans), 2 * pairs)

        def run(k: int) -> State:
            result = start()
            for span in spans[len(spans) * k // count : len(spans) * (k + 1) // count]:
                result = add(result, transformed(self.read(*span), self.transforms))
            return result

        threads = thread_count(self.n_jobs) if count > 1 else 1
        whole: State = merged(in_order(run, range(count), threads), in_place=True)
        return whole

    def assign_folds(self, plan: Plan, before: Counter[float]) -> Iterator[dict[str, Array]]:
        """Yield each block's folds in turn. `before` counts the rows that precede this source."""
        for block in self.results(lambda block: block):
            yield plan.folds_of(block, before)
            before = before + plan.counts(block)


class MemorySource(LocalSource):
    def __init__(self, block: Block, n_jobs: int | None = None) -> None:
        self.block, self.n_jobs = block, n_jobs
        self.n_rows, self.n_columns = block.X.shape
        self.is_sparse = block.X.is_sparse
        self.precision = block.X.precision
        self.row_size = self.stored_size = block.X.size / max(1, self.n_rows)

    def read(self, start: int, stop: int) -> Block:
        return self.block if stop - start == self.n_rows else self.block[start:stop]

    def map(
        self,
        transform: Transform,
        n_columns: int | None = None,
        row_size: float | None = None,
        is_sparse: bool | None = None,
    ) -> MemorySource:
        mapped = super().map(transform, n_columns, row_size, is_sparse)
        return mapped.computed() if len(mapped.spans()) == 1 else mapped

    def total(self, function: Callable[[Block], Any]) -> Any:
        if self.is_small and not self.transforms:  # spares a small fit the cost of planning
            return function(self.block.in_floats())
        return super().total(function)

    def with_folds(self, plan: Plan, before: Counter[float] | None = None) -> Self:
        parts = list(self.assign_folds(plan, before or Counter()))
        other = copy.copy(self)
        folds = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        other.block = Block(self.block.X, **(self.block.row_arrays | folds))
        return other

    @property
    def has_spare_thread(self) -> bool:
        return not self.is_small and thread_count(self.n_jobs) > 1

    def coarser(self) -> Source:
        head = self.block[:1]
        if transformed(head, self.transforms).X is not head.X:  # each block would be a large copy
            return self
        other = copy.copy(self)
        other.block_values, other.block_rows = 8 * self.block_values, 4 * self.block_rows
        return other

    def whole(self) -> Block:
        return self.computed().block

    def computed(self) -> MemorySource:
        if not self.transforms and self.block.X.has_floats:
            block = self.block
        elif len(self.spans()) == 1 or self._is_made_by_column():
            block = transformed(self.block, self.transforms)
        else:
            block = self._gathered()
        return MemorySource(block, self.n_jobs).with_split(self.split)

    def compacted(self) -> MemorySource:
        return self.map(Block.counted).computed()

    def _is_made_by_column(self) -> bool:
        head = self.block[:1]
        X = transformed(head, self.transforms).X
        return X is not head.X and X.is_by_column

    def _gathered(self) -> Block:
        """Transform the blocks in parallel, and join them. What they leave alone is not copied."""
        plain = copy.copy(self)
        plain.transforms = ()
        pairs = plain.results(lambda given: (given, transformed(given, self.transforms)))
        gathering = Gathering(self.block)
        copies = itertools.starmap(gathering.place, pairs)
        for _ in in_order(operator.call, copies, thread_count(self.n_jobs)):
            pass
        return gathering.block()

    def fold(
        self, step: Step[State], state: State, rng: np.random.Generator | None, unit: int
    ) -> State:
        order = np.arange(self.n_rows) if rng is None else shuffled(self.n_rows, rng)
        order = counted_rows(self.block, order)
        in_place = not self.transforms and self.block.X.can_step_in_place
        values = _STEP_VALUES if in_place else BLOCK_VALUES
        length = unit * max(1, int(values / max(1, self.row_size, self.stored_size)) // unit)
        for start in range(0, len(order), length):
            rows = order[start : start + length]
            if in_place:
                state = step(self.block, rows, state)
            else:
                block = transformed(self.block[rows], self.transforms)
                state = step(block, counted_rows(block, np.arange(len(block))), state)
        return state
