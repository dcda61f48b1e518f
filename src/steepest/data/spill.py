"""Keeps rows in memory until they outgrow a budget, and from then on in binary files."""

from __future__ import annotations

import copy
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from steepest.data.block import Array, Block, csr_view, joined
from steepest.data.source import (
    BLOCK_VALUES,
    LocalSource,
    MemorySource,
    State,
    Step,
    counted_rows,
    transformed,
)
from steepest.errors import InputError
from steepest.progress import announce

_STRIPS = 256  # a shuffled window takes a strip from each of this many stretches of the file


def default_budget() -> int:
    """Half of the machine's memory, or of its container's."""
    sizes = [8 << 30]
    if hasattr(os, "sysconf"):
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup", name)
        if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
            sizes.append(int(limit))
    return min(sizes) // 2


class Spool:
    """A growing array in a file with no name, which vanishes however the process ends."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.length = np.dtype(dtype), 0
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, values: Array) -> None:
        rest = np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8)
        try:
            while len(rest):
                rest = rest[self.file.write(rest.data) :]
        except OSError as error:
            raise InputError(
                f"Cannot spill rows to {tempfile.gettempdir()}: {error.strerror}. Free some disk "
                "space, set TMPDIR to a larger disk, or raise --memory."
            ) from error
        self.length += values.size

    def __getitem__(self, part: slice) -> Array:
        """Mapped for only as long as the array lives, so that resident memory stays small."""
        if part.start == part.stop:
            return np.empty(0, self.dtype)
        start, stop = int(part.start) * self.dtype.itemsize, int(part.stop) * self.dtype.itemsize
        page = start - start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self.file.fileno(), stop - page, access=mmap.ACCESS_READ, offset=page)
        return np.frombuffer(mapped, self.dtype, offset=start - page)


class SpillSource(LocalSource):
    def __init__(self, like: Block, budget: int) -> None:
        self.n_rows, self.n_columns = 0, like.X.shape[1]
        self.width, self.is_sparse = self.n_columns, not isinstance(like.X, np.ndarray)
        self.block_values = min(BLOCK_VALUES, max(1 << 14, budget // 256))
        self.values, self.y = Spool(np.float64), Spool(np.float64)
        self.weight = None if like.weight is None else Spool(np.float64)
        self.folds: Spool | None = None
        self.indices = (Spool(np.int32), Spool(np.int64)) if self.is_sparse else None
        if self.indices:
            self.indices[1].append(np.zeros(1))

    def append(self, block: Block) -> None:
        if self.indices:
            self.indices[0].append(block.X.indices)
            self.indices[1].append(block.X.indptr[1:].astype(np.int64) + self.values.length)
        self.values.append(block.X.data if self.indices else block.X)
        self.y.append(block.y)
        if self.weight:
            self.weight.append(block.weights)
        self.n_rows += len(block)
        self.row_size = self.stored_size = self.values.length / max(1, self.n_rows)

    def read(self, start: int, stop: int) -> Block:
        if self.indices:
            starts = self.indices[1][start : stop + 1]
            stored = slice(starts[0], starts[-1])
            X = csr_view(
                self.values[stored], self.indices[0][stored], starts - starts[0], self.width
            )
        else:
            X = self.values[start * self.width : stop * self.width].reshape(-1, self.width)
        weight, tickets = (part[start:stop] if part else None for part in (self.weight, self.folds))
        return Block(X, self.y[start:stop], weight, tickets)

    def with_tickets(self, tickets: Iterable[Array]) -> Self:
        dealt = copy.copy(self)
        dealt.folds = Spool(np.int16)
        for part in tickets:
            dealt.folds.append(part)
        return dealt

    def fold(
        self, step: Step[State], state: State, rng: np.random.Generator | None, unit: int
    ) -> State:
        rows = max(1.0, self.block_values / max(self.row_size, self.stored_size, 1))
        length = unit * math.ceil(rows / unit)
        windows = math.ceil(self.n_rows / length)
        if rng is not None:
            # Every window sees every part of the file, so a sorted file does no harm.
            strips = min(max(16, min(_STRIPS, length // 128)), max(1, self.n_rows // windows))
            turns = rng.integers(windows, size=strips) + windows * np.arange(strips)
        for window in range(windows):
            if rng is None:
                block = self.read(window * length, min(self.n_rows, (window + 1) * length))
            else:
                chosen = turns - turns % windows + (turns + window) % windows
                edges = np.stack([chosen, chosen + 1], 1) * self.n_rows // (strips * windows)
                # Each strip is copied at once, since a mapping holds a file handle.
                block = joined([self.read(a, b)[np.arange(b - a)] for a, b in edges.tolist()])
            block = transformed(block, self.transforms)
            order = np.arange(len(block)) if rng is None else rng.permutation(len(block))
            state = step(block, counted_rows(block, order), state)
            announce(
                "pass", f"{self.n_rows * (window + 1) // windows:,} rows", (window + 1) / windows
            )
        return state


def stored(blocks: Iterable[Block], budget: int) -> LocalSource:
    """In memory if there is room for the rows, their encoding and some working space."""
    held: list[Block] = []
    spill, size = None, 0
    for block in blocks:
        held.append(block)
        size += 8 * (block.X.size * (1 if isinstance(block.X, np.ndarray) else 2) + 3 * len(block))
        if size > budget / 4:
            spill = spill or SpillSource(block, budget)
            while held:
                spill.append(held.pop(0))
    return spill or MemorySource(joined(held))
