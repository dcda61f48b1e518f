"""Keys, which say which rows belong together, and sums over the rows that share one."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.folds import mixed
from steepest.data.lookup import Lookup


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
    steps = (keys - low).astype(np.intp, copy=False)
    is_used = np.bincount(steps) > 0
    if is_used.all():
        return np.arange(len(is_used)) + low, steps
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
            return self._lookup.places(values + 0.0)  # adding 0 turns −0 into 0
        places = self.places_of_known(values)
        return np.where(self.keys.take(places) == values, places, -1)

    def places_of_known(self, values: Array) -> Array:
        """Do as `places` does, without a check that each value is among the keys."""
        if self.table is None:
            return self.places(values)
        with np.errstate(invalid="ignore"):
            steps = (values - (self.keys[0] - 1)).astype(np.intp)
        return np.asarray(self.table.take(steps, mode="clip"))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.keys + 0.0)


def adding_by(places: Array, count: int, weight: Array | None = None) -> sparse.csc_array:
    """Return the matrix that adds up the rows that have each place."""
    adding = sparse.csc_array((count, 0))
    # SciPy's constructor would take longer over its checks than a product takes.
    adding.data = np.ones(len(places)) if weight is None else np.ascontiguousarray(weight, float)
    adding.indices = np.ascontiguousarray(places, np.intp)
    adding.indptr, adding._shape = np.arange(len(places) + 1), (count, len(places))
    return adding


def sums_by(places: Array, count: int, values: Array, weight: Array | None = None) -> Array:
    """Return, for each place, the sum of the rows of `values` that have it."""
    return np.asarray(adding_by(places, count, weight) @ values)


class KeyedSums:
    """This holds a row of sums for each key, and can be added up over blocks.

    Those that are added wait until they outnumber the rest. So the work grows only as the rows do,
    even if every block has few of very many keys.
    """

    def __init__(self, keys: Array, sums: Array) -> None:
        self._parts = [(keys, sums)]

    @classmethod
    def of(cls, keys: Array, values: Array) -> KeyedSums:
        distinct, places = numbered(keys)
        return cls(distinct, sums_by(places, len(distinct), values))

    @property
    def keys(self) -> Array:
        return self._merged()[0]

    @property
    def sums(self) -> Array:
        return self._merged()[1]

    def _merged(self) -> tuple[Array, Array]:
        if len(self._parts) > 1:
            self._parts = self.of(*map(np.concatenate, zip(*self._parts)))._parts
        return self._parts[0]

    def __add__(self, other: KeyedSums) -> KeyedSums:
        both = copy.copy(self)
        both._parts = self._parts + other._parts
        first, *later = (len(keys) for keys, _ in both._parts)
        if sum(later) > max(2 * first, 10_000):
            both._merged()
        return both


def distinct_keys(keys: Array) -> KeyedSums:
    """Return the keys that are not missing, each with no sums."""
    keys = keys[~np.isnan(keys)] if np.isnan(keys.sum()) else keys
    if len(keys) and _is_compact(keys, low := keys.min(), keys.max()):
        is_used = np.zeros(int(keys.max() - low) + 1, bool)
        is_used[(keys - low).astype(np.intp)] = True
        keys = np.flatnonzero(is_used) + low
    else:
        keys = np.unique(keys)
    return KeyedSums(keys + 0.0, np.empty((len(keys), 0)))  # adding 0 turns −0 into 0


@dataclass(frozen=True)
class Numbering:
    """This numbers the keys of fixed effects and clusters, so that no later pass searches.

    A role's columns share one run of numbers, in which the column with the most keys comes first.
    """

    keys: dict[str, list[Array]]  # for each role and column, the distinct keys in order

    def spans(self, role: str) -> list[range]:
        """Return the numbers that each column of a role has."""
        sizes = np.array(list(map(len, self.keys[role])))
        order, starts = np.argsort(-sizes, kind="stable"), np.empty_like(sizes)
        starts[order] = sizes[order].cumsum() - sizes[order]
        return list(map(range, starts, starts + sizes))

    def keys_of(self, role: str, column: int, numbers: Array) -> Array:
        start = self.spans(role)[column].start
        return np.asarray(self.keys[role][column][numbers.astype(np.intp) - start])

    @cached_property
    def _indexes(self) -> dict[str, list[KeyIndex]]:
        return {role: list(map(KeyIndex, keys)) for role, keys in self.keys.items()}

    def __call__(self, block: Block) -> Block:
        for role, indexes in self._indexes.items():
            keys = getattr(block, role)
            numbers = np.empty(keys.shape, np.int32, order="F")
            for column, (index, span) in enumerate(zip(indexes, self.spans(role))):
                np.add(index.places_of_known(keys[:, column]), span.start, out=numbers[:, column])
            block = replace(block, **{role: numbers})  # type: ignore[arg-type]
        return block
