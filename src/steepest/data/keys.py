"""Keys, which say which rows belong together, and sums over the rows that share one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.folds import mixed
from steepest.data.source import Source


def bits_of(values: Array) -> Array:
    return np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding 0 turns −0 into 0


def combined(columns: Sequence[Array]) -> Array:
    """Return one key for each combination of the columns' keys, or NaN where any is missing."""
    if len(columns) == 1:
        return columns[0]
    hashed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashed = mixed(hashed ^ mixed(bits_of(column) ^ bits_of(column) >> np.uint64(32)))
    return np.where(np.isnan(columns).any(axis=0), np.nan, hashed >> np.uint64(11))


def _is_compact(keys: Array, low: float, high: float) -> bool:
    """Say whether the keys are whole numbers close enough together to index a table."""
    is_close = high - low <= 4 * len(keys) + 1000 and abs(low) < 2**52
    return bool(is_close and (keys.dtype.kind == "i" or (keys == np.floor(keys)).all()))


def numbered(keys: Array) -> tuple[Array, Array]:
    """Return the distinct keys in order, and each row's place among them."""
    if not len(keys) or not _is_compact(keys, low := keys.min(), keys.max()):
        return np.unique(keys, return_inverse=True)
    steps = (keys - low).astype(np.intp)
    is_used = np.bincount(steps) > 0
    return np.flatnonzero(is_used) + low, (is_used.cumsum() - 1)[steps]


class KeyIndex:
    def __init__(self, keys: Array) -> None:
        """Index `keys`, which must be distinct and in order."""
        self.keys, self.table = keys, None
        if _is_compact(keys, keys[0], keys[-1]):
            # It has an entry to spare at each end, for the values that lie beyond.
            self.table = np.full(int(keys[-1] - keys[0]) + 3, -1, np.int32)
            self.table[(keys - keys[0]).astype(np.intp) + 1] = np.arange(len(keys))

    def places(self, values: Array) -> Array:
        """Return each value's place among the keys, or −1 for one that is not among them."""
        if self.table is not None and values.dtype.kind == "i":
            return np.asarray(self.table.take(values - (int(self.keys[0]) - 1), mode="clip"))
        if self.table is None:
            places = np.minimum(np.searchsorted(self.keys, values), len(self.keys) - 1)
        else:
            with np.errstate(invalid="ignore"):
                places = self.table.take((values - self.keys[0] + 1).astype(np.intp), mode="clip")
        return np.where(self.keys.take(places) == values, places, -1)


def sums_by(places: Array, count: int, values: Array, weight: Array | None = None) -> Array:
    """Return, for each place, the sum of the rows of `values` that have it."""
    weight = np.ones(len(places)) if weight is None else weight
    rows = np.arange(len(places) + 1)
    return np.asarray(sparse.csc_array((weight, places, rows), (count, len(places))) @ values)


@dataclass(frozen=True)
class KeyedSums:
    """This holds a row of sums for each key, and can be added up over blocks."""

    keys: Array
    sums: Array

    @classmethod
    def of(cls, keys: Array, values: Array) -> KeyedSums:
        distinct, places = numbered(keys)
        return cls(distinct, sums_by(places, len(distinct), values))

    def __add__(self, other: KeyedSums) -> KeyedSums:
        keys = np.concatenate([self.keys, other.keys])
        sums = np.concatenate([self.sums, other.sums])
        is_in_order = not (len(self.keys) and len(other.keys)) or self.keys[-1] < other.keys[0]
        return KeyedSums(keys, sums) if is_in_order else KeyedSums.of(keys, sums)


@dataclass(frozen=True)
class Numbering:
    """This numbers the keys of fixed effects and clusters from 0, so no later pass searches."""

    keys: dict[str, list[Array]]  # for each role and column, the distinct keys in order

    @classmethod
    def of(cls, source: Source, roles: Sequence[str]) -> Numbering:
        return cls(
            {
                role: [column.keys for column in source.total(partial(_distinct, role))]
                for role in roles
            }
        )

    def keys_of(self, role: str, column: int, numbers: Array) -> Array:
        return np.asarray(self.keys[role][column][numbers.astype(np.intp)])

    @cached_property
    def _indexes(self) -> dict[str, list[KeyIndex]]:
        return {role: list(map(KeyIndex, keys)) for role, keys in self.keys.items()}

    def __call__(self, block: Block) -> Block:
        for role, indexes in self._indexes.items():
            keys = getattr(block, role)
            numbers = np.empty(keys.shape, np.int32)
            for column, index in enumerate(indexes):
                numbers[:, column] = index.places(keys[:, column])
            block = replace(block, **{role: numbers})  # type: ignore[arg-type]
        return block


def _distinct(role: str, block: Block) -> tuple[KeyedSums, ...]:
    columns = (numbered(keys)[0] for keys in getattr(block, role).T)
    return tuple(KeyedSums(keys, np.empty((len(keys), 0))) for keys in columns)
