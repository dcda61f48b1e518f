"""A column of few values, stored as a small integer for each row."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Array = np.ndarray


@dataclass(eq=False)
class Coded:
    """Whatever is worked out for each of `values` then serves all of its rows."""

    places: Array  # of each row's value
    values: Array  # of which some may be equal, or in no row

    def __getitem__(self, rows: slice | Array) -> Coded:
        return Coded(self.places[rows], self.values)

    def with_values(self, values: Array) -> Coded:
        """Return the same rows with other values, and keep what is known of their places."""
        other = copy.copy(self)
        other.values = values
        return other

    def expanded(self) -> Array:
        return self.spread(self.values)

    def spread(self, by_value: Array) -> Array:
        """Give each row the entry that goes with its value."""
        return by_value.take(self.places, mode="clip")  # which spares a check that none needs

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.places, minlength=len(self.values))

    @cached_property
    def first_rows(self) -> Array:
        """Return the first row that has each value, or −1 for a value that is in none."""
        firsts, wanted = np.full(len(self.values), -1), int(np.count_nonzero(self.counts))
        rows = min(len(self.places), 16 * wanted)  # as most values come early
        while True:
            firsts[self.places[:rows][::-1]] = np.arange(rows)[::-1]  # of repeats, the last stays
            if np.count_nonzero(firsts >= 0) == wanted:
                return firsts
            rows = min(len(self.places), 4 * rows)

    @classmethod
    def joined(cls, parts: Sequence[Coded]) -> Coded:
        if all(part.values is parts[0].values for part in parts):
            return cls(np.concatenate([part.places for part in parts]), parts[0].values)
        values, moved = np.unique(np.concatenate([p.values for p in parts]), return_inverse=True)
        moves = np.split(moved.astype(np.int32), np.cumsum([len(part.values) for part in parts]))
        return cls(np.concatenate([part.spread(move) for part, move in zip(parts, moves)]), values)
