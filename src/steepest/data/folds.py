"""Assigns each row to a fold of cross-validation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from steepest.data.block import Array, Block

FOLDS = 5  # for choosing alpha and the degree
MOST_FOLDS = 100
TEST = 127  # the fold of the rows that are kept for a final test
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # a multiplier that mixes the bits of a counter well


class Plan(Protocol):
    def counts(self, block: Block) -> Counter[float]:
        """Return what the plan needs to know of these rows, in order to assign later ones."""

    def folds_of(self, block: Block, before: Counter[float]) -> dict[str, Array]:
        """Return the block's arrays of folds, given the `counts` of all the rows before it."""


@dataclass(frozen=True)
class FoldPlan:
    """This plan makes folds that are of equal size within each class.

    The rows of a class go to the folds in turn, and each round starts at a random fold. So a
    row's fold depends only on how many of its class came before it, and a file can be assigned as
    it streams by.
    """

    seed: int
    stratified: bool
    outer_folds: int | None = None  # those that judge a whole fit, with its choices, from outside
    test_share: float = 0.0

    def counts(self, block: Block) -> Counter[float]:
        return Counter({label: len(rows) for label, rows in self._classes(block.y, block.weight)})

    def folds_of(self, block: Block, before: Counter[float]) -> dict[str, Array]:
        return self.assign(block.y, block.weight, before)

    def assign(self, y: Array, weight: Array | None, before: Counter[float]) -> dict[str, Array]:
        inner, outer = np.zeros((2, len(y)), np.int8)
        for label, rows in self._classes(y, weight):
            places = range(before[label], before[label] + len(rows))
            key = self.seed * 1_000_003 + int(label)
            inner[rows] = _in_turn(places, FOLDS, key)
            if self.outer_folds:
                outer[rows] = _in_turn(places, self.outer_folds, key + 7919)
            if self.test_share:  # steps of 619 in 1000 spread evenly over any run of rows
                draws = _in_turn(places, 1000, key + 104_729) * 619 % 1000
                outer[rows[draws < 1000 * self.test_share]] = TEST
        return {"fold": inner} if self.outer_folds is None else {"fold": outer, "inner_fold": inner}

    def _classes(self, y: Array, weight: Array | None) -> list[tuple[float, Array]]:
        """Return each class's label and rows.

        Rows of weight zero are passed over, so that they change nothing.
        """
        used = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        if not self.stratified:
            return [(0.0, used)]
        labels = y[used]
        return [(label, used[labels == label]) for label in np.unique(labels).tolist()]


def mixed(bits: Array) -> Array:
    """Return a hash of each uint64."""
    for _ in range(2):
        bits = bits + _GOLDEN
        bits *= _GOLDEN
        bits ^= bits >> np.uint64(29)
    return bits


def _in_turn(places: range, count: int, key: int) -> Array:
    """Return the turn of each place, in rounds of `count` that each start at a random turn."""
    first, skipped = divmod(places.start, count)
    rounds = np.arange(first, places.stop // count + 1, dtype=np.uint64)
    starts = mixed(rounds + np.uint64(key % 2**32 << 32)) % np.uint64(count)
    turns = np.lib.stride_tricks.sliding_window_view(np.arange(2 * count) % count, count)
    return turns[starts].ravel()[skipped : skipped + len(places)]


@dataclass(frozen=True)
class KeyedPlan:
    """A row's fold is looked up by a key, such as its subject or its date."""

    key_of: Callable[[Block], Array]
    keys: Array  # sorted. A key that is not here goes with the next one that is
    folds: dict[str, Array]  # with an entry for each of `keys`

    def counts(self, block: Block) -> Counter[float]:
        return Counter()

    def folds_of(self, block: Block, before: Counter[float]) -> dict[str, Array]:
        places = np.minimum(np.searchsorted(self.keys, self.key_of(block)), len(self.keys) - 1)
        return {name: folds[places] for name, folds in self.folds.items()}
