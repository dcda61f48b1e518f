"""Joins the transformed blocks of some rows, without copying what the transforms left alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.base import Storage
from steepest.data.storages.dense import Dense


class Gathering:
    def __init__(self, whole: Block) -> None:
        self.whole = whole  # the rows before the transforms
        self.arrays: dict[str, Array] = {}  # of those that changed, with a dense X among them
        self.names: list[str] = []  # of all the arrays that a transformed block has
        self.storages: list[Storage] = []
        self.length = 0
        self.has_same_X = True

    def place(self, given: Block, block: Block) -> Callable[[], None]:
        """Find room for the next block, and return the copying, which any thread may do."""
        rows = slice(self.length, self.length + len(block))
        parts, before = block.row_arrays, given.row_arrays
        self.length, self.names = rows.stop, list(parts)
        self.has_same_X &= block.X is given.X
        if self.has_same_X or block.X.is_sparse:
            self.storages.append(block.X)
        else:
            parts["X"] = block.X.dense()
        for name, part in parts.items():
            if name not in self.arrays and part is not before.get(name):
                self._allocate(name, part, rows.start)
        changed = [name for name in parts if name in self.arrays]
        return partial(_copy, [(self.arrays[name][rows], parts[name]) for name in changed])

    def _allocate(self, name: str, like: Array, unchanged: int) -> None:
        """Make an array for all the rows, of which so many came before its first change."""
        array = self.arrays[name] = np.empty_like(like, shape=(len(self.whole), *like.shape[1:]))
        if unchanged:
            earlier = self.whole.X.dense() if name == "X" else getattr(self.whole, name)
            array[:unchanged] = earlier[:unchanged]

    def block(self) -> Block:
        arrays = {name: array[: self.length] for name, array in self.arrays.items()}
        if "X" in arrays:
            X: Storage = Dense(arrays.pop("X"))
        elif self.has_same_X:
            X = self.whole.X.in_floats()
        else:
            X = self.storages[-1].stacked(self.storages)
        return Block(X, **{name: getattr(self.whole, name) for name in self.names} | arrays)


def _copy(pairs: list[tuple[Array, Array]]) -> None:
    for room, part in pairs:
        room[...] = part
