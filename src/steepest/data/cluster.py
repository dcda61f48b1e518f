"""Rows that stay where Dask put them. Weights travel to the rows, and sums travel back."""

from __future__ import annotations

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import dask
import numpy as np
from dask.distributed import KilledWorker, futures_of, get_client

from steepest.data.block import Block
from steepest.data.folds import Plan
from steepest.data.source import MemorySource, Source, State, Step
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.progress import announce
from steepest.sums import merged
from steepest.version import __version__

_GATHERED = 64  # results held at once
_VISITS = 64  # the least number of slices that a shuffled epoch alternates between


def require_same_version(client: Any) -> None:
    """Refuse a cluster unless every worker has this version of steepest.

    A worker that cannot load a task would never answer, and another version may misread it.
    """

    def version() -> str | None:  # a local function is sent whole, so it needs no steepest to run
        from importlib import import_module

        try:
            return str(import_module("steepest").__version__)
        except ImportError:
            return None

    for worker, installed in client.run(version).items():
        if installed != __version__:
            raise InputError(
                f"The Dask worker at {worker} has "
                f"{f'steepest {installed}' if installed else 'no steepest'}. "
                f"Install version {__version__} on every worker, and restart them."
            )


class Partitions:
    """Partitions are values that stay on the workers.

    Each is the result of a task, so Dask can make it again if its worker dies. Scattered data
    would be lost.
    """

    def __init__(self, tasks: Sequence[Any]) -> None:
        self.client: Any
        try:
            self.client = get_client()
        except ValueError:  # no cluster: Dask's own threads make them afresh for each pass
            self.client, self.parts = None, list(tasks)
        else:
            require_same_version(self.client)
            self.parts = [futures_of(task)[0] for task in self.client.persist(list(tasks))]

    def __len__(self) -> int:
        return len(self.parts)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.client:
            return self.client.submit(function, *arguments, pure=False)
        return dask.delayed(function, pure=False)(*arguments)

    def gather(self, tasks: Sequence[Any]) -> Sequence[Any]:
        try:
            return self.client.gather(list(tasks)) if self.client else dask.compute(*tasks)
        except KilledWorker as error:
            raise InputError(
                "Workers keep dying on one partition, most likely for lack of memory. "
                "Use smaller files or chunks, or give the workers more."
            ) from error

    def mapped(self, functions: Sequence[Callable[[Any], Any]]) -> Partitions:
        """Return the partitions, each with its own one of `functions` applied to it."""
        other = copy.copy(self)
        other.parts = [self.submit(_Call(f), part) for f, part in zip(functions, self.parts)]
        return other

    def each(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        tasks = self.mapped([function] * len(self)).parts
        for start in range(0, len(tasks), _GATHERED):
            announce("pass", f"{start:,} of {len(tasks):,} partitions", start / len(tasks))
            yield from self.gather(tasks[start : start + _GATHERED])


class _Call:
    """This hides a function's arguments from Dask, which would search and hash them."""

    __name__ = "steepest"

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        with computing():
            return self.function(*arguments)


class ClusterSource(Source):
    def __init__(self, blocks: Partitions) -> None:
        rows, columns, values, sparse = zip(*blocks.each(_shape))
        self.blocks = copy.copy(blocks)
        self.sizes = [count for count in rows if count]
        self.blocks.parts = list(itertools.compress(blocks.parts, rows))
        self.n_rows = sum(rows)
        self.n_columns = max(columns)
        self.is_sparse = any(sparse)
        self.row_size = sum(values) / max(1, self.n_rows)

    def _locally(self, action: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        facts = {name: getattr(self, name) for name in ("transforms", "n_columns", "row_size")}
        return partial(action, facts, *arguments)

    def total(self, function: Callable[[Block], Any]) -> Any:
        return merged(self.blocks.each(self._locally(_total, function)))

    def fold(
        self, step: Step[State], state: State, rng: np.random.Generator | None, unit: int
    ) -> State:
        count = len(self.blocks)
        slices = (
            1 if rng is None else max(1, min(math.ceil(_VISITS / count), min(self.sizes) // unit))
        )
        carried: Any = None
        for turn in range(slices):
            for k in range(count) if rng is None else rng.permutation(count):
                seed = None if rng is None else int(rng.integers(2**63))
                visit = self._locally(_fold, step, unit, seed, turn, slices)
                if carried is None:
                    carried = self.blocks.submit(
                        _Call(partial(visit, state=state)), self.blocks.parts[k]
                    )
                else:
                    carried = self.blocks.submit(_Call(visit), self.blocks.parts[k], carried)
        ended: State = self.blocks.gather([carried])[0]
        return ended

    def with_folds(self, plan: Plan) -> Self:
        counts = self.blocks.each(self._locally(_total, plan.counts))
        before = list(itertools.accumulate(counts, initial=Counter[float]()))[:-1]
        other = copy.copy(self)
        other.blocks = self.blocks.mapped([self._locally(_with_folds, plan, b) for b in before])
        return other


def _shape(block: Block) -> tuple[int, int, int, bool]:
    return len(block), block.X.shape[1], block.X.size, block.X.is_sparse


def _source(facts: dict[str, object], block: Block) -> MemorySource:
    source = MemorySource(block, n_jobs=1)
    vars(source).update(facts)
    return source


def _total(facts: dict[str, object], function: Callable[[Block], Any], block: Block) -> Any:
    return _source(facts, block).total(function)


def _fold(
    facts: dict[str, object],
    step: Step[State],
    unit: int,
    seed: int | None,
    turn: int,
    slices: int,
    block: Block,
    state: State,
) -> State:
    part = block if slices == 1 else block[np.arange(turn, len(block), slices)]
    rng = None if seed is None else np.random.default_rng(seed)
    return _source(facts, part).fold(step, state, rng, unit)


def _with_folds(
    facts: dict[str, object], plan: Plan, before: Counter[float], block: Block
) -> Block:
    return _source(facts, block).with_folds(plan, before).block
