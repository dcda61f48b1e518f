"""Finds the place of each parsed value among those that are known."""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing


def searched(values: Array, known: Array) -> Array:
    """Return each value's place in `known`, or −1."""
    order = np.argsort(known, kind="stable")  # which is quick if they are in order
    places = order[np.minimum(np.searchsorted(known, values, sorter=order), len(known) - 1)]
    return np.where(known[places] == values, places, -1)


class Lookup:
    """This does what `searched` does, for float64, but several times as fast through a hash table.

    Each slot holds one known value. The few values that are not found in theirs are searched for.
    """

    def __init__(self, known: Array) -> None:
        self.known = known
        self.bits = min(24, len(known).bit_length() + 5)
        self.table = np.zeros(1 << self.bits, np.int32)
        self.table[self._slots(known)] = np.arange(len(known))

    def _slots(self, values: Array) -> Array:
        bits = values.view(np.uint64)
        return ((bits ^ bits >> np.uint64(32)) * _GOLDEN >> np.uint64(64 - self.bits)).view(np.intp)

    def places(self, values: Array) -> Array:
        values = np.ascontiguousarray(values, np.float64)
        places = self.table.take(self._slots(values))
        if len(missed := np.flatnonzero(self.known.take(places) != values)):
            places[missed] = searched(values[missed], self.known)
        return places
