"""Keeps rows in memory until they outgrow a budget, and from then on in binary files."""

from __future__ import annotations

import copy
import json
import math
import mmap
import os
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from steepest.data.block import Array, Block, joined
from steepest.data.folds import Plan
from steepest.data.source import (
    BLOCK_VALUES,
    LocalSource,
    MemorySource,
    State,
    Step,
    counted_rows,
    transformed,
)
from steepest.data.storages.base import Storage
from steepest.data.storages.csr import Csr, csr_view
from steepest.data.storages.dense import Dense
from steepest.errors import InputError
from steepest.progress import announce

_STRIPS = 256  # a shuffled window takes a strip from each of this many stretches of the file


def default_budget() -> int:
    """Return half of the machine's memory, or of its container's."""
    sizes = [8 << 30]
    if hasattr(os, "sysconf"):
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup", name)
        if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
            sizes.append(int(limit))
    return min(sizes) // 2


class Spool:
    """A spool is a growing array in a nameless file, which vanishes however the process ends."""

    def __init__(self, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self.dtype = np.dtype(dtype)
        self.length = 0
        self.row_shape = row_shape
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
        """Map these rows for only as long as the array lives, so resident memory stays small."""
        if part.start == part.stop:
            return np.empty((0, *self.row_shape), self.dtype)
        size = self.dtype.itemsize * math.prod(self.row_shape)
        start = int(part.start) * size
        stop = int(part.stop) * size
        page = start - start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self.file.fileno(), stop - page, access=mmap.ACCESS_READ, offset=page)
        return np.frombuffer(mapped, self.dtype, offset=start - page).reshape(-1, *self.row_shape)


class TextSpool:
    """This spool holds records of text, each as JSON."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.letters = Spool(np.uint8)
        self.starts = Spool(np.int64)
        self.starts.append(np.zeros(1))

    def append(self, values: Array) -> None:
        records = [f"{json.dumps(record)},".encode() for record in values.tolist()]
        self.starts.append(self.letters.length + np.cumsum(list(map(len, records))))
        self.letters.append(np.frombuffer(b"".join(records), np.uint8))

    def __getitem__(self, part: slice) -> Array:
        starts = self.starts[part.start : part.stop + 1]
        records = json.loads(b"[" + self.letters[starts[0] : starts[-1]].tobytes()[:-1] + b"]")
        return np.array(list(map(tuple, records)), self.dtype)


class DenseSpool:
    def __init__(self, width: int) -> None:
        self.width, self.values = width, Spool(np.float64)

    def append(self, X: Storage) -> None:
        self.values.append(X.dense())

    def read(self, start: int, stop: int) -> Storage:
        values = self.values[start * self.width : stop * self.width]
        return Dense(values.reshape(stop - start, self.width))


class CsrSpool:
    def __init__(self, width: int) -> None:
        self.width, self.values = width, Spool(np.float64)
        self.columns = Spool(np.int32)
        self.starts = Spool(np.int64)
        self.starts.append(np.zeros(1))

    def append(self, X: Storage) -> None:
        values, columns, starts = X.buffers()
        self.starts.append(starts[1:].astype(np.int64) + self.values.length)
        self.columns.append(columns)
        self.values.append(values)

    def read(self, start: int, stop: int) -> Storage:
        starts = self.starts[start : stop + 1]
        part = slice(starts[0], starts[-1])
        return Csr(csr_view(self.values[part], self.columns[part], starts - starts[0], self.width))


class SpillSource(LocalSource):
    is_spilled = True

    def __init__(self, like: Block, budget: int) -> None:
        self.n_rows, self.n_columns, self.is_sparse = 0, like.X.shape[1], like.X.is_sparse
        self.block_values = min(BLOCK_VALUES, max(1 << 14, budget // 256))
        self.X = CsrSpool(self.n_columns) if self.is_sparse else DenseSpool(self.n_columns)
        self.arrays: dict[str, Spool | TextSpool] = {}

    def append(self, block: Block) -> None:
        self.X.append(block.X)
        _append(self.arrays, block.row_arrays)
        self.n_rows += len(block)
        self.row_size = self.stored_size = self.X.values.length / max(1, self.n_rows)

    def read(self, start: int, stop: int) -> Block:
        arrays = {name: spool[start:stop] for name, spool in self.arrays.items()}
        return Block(self.X.read(start, stop), **arrays)

    def with_folds(self, plan: Plan) -> Self:
        other = copy.copy(self)
        folds = dict[str, Spool | TextSpool]()
        for part in self.assign_folds(plan, Counter()):
            _append(folds, part)
        other.arrays = self.arrays | folds
        return other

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


def _append(spools: dict[str, Spool | TextSpool], arrays: dict[str, Array]) -> None:
    for name, values in arrays.items():
        if name not in spools:
            kind = values.dtype
            spools[name] = TextSpool(kind) if kind.hasobject else Spool(kind, values.shape[1:])
        spools[name].append(values)


def stored(blocks: Iterable[Block], budget: int) -> LocalSource:
    """Store the blocks in memory or on disk.

    They stay in memory if there is room for the rows, their encoding and some working space.
    """
    held: list[Block] = []
    spill, size = None, 0
    for block in blocks:
        held.append(block)
        size += 8 * (
            block.X.size * (2 if block.X.is_sparse else 1)
            + 2 * len(block)
            + sum(array.size for array in block.row_arrays.values())
        )
        if block.text is not None:
            size += sum(len(text) + 50 for record in block.text.tolist() for text in record)
        if size > budget / 4:
            spill = spill or SpillSource(block, budget)
            while held:
                spill.append(held.pop(0))
    return spill or MemorySource(joined(held))
