"""Deals rows into cross-validation folds, and views a source with or without one of them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Array, Block

FOLDS = 5
_MIX = np.uint64(0x9E3779B97F4A7C15)
_OUTER = 128  # a ticket is its fold for choosing options, times this, plus its fold for judging
MOST_FOLDS, TEST = 100, _OUTER - 1


@dataclass(frozen=True)
class Deal:
    """Gives each row a ticket. Within a class, the folds are of equal size.

    The rows of a class are dealt like cards, starting each round at a random seat. So a ticket
    depends only on how many of its class came before, and a file is dealt as it streams by.
    """

    seed: int
    stratified: bool
    outer_folds: int | None = None  # a second, independent deal, by which a whole fit is judged
    test_share: float = 0.0

    def counts(self, block: Block) -> Counter[float]:
        return Counter({label: len(rows) for label, rows in self._classes(block)})

    def tickets(self, block: Block, before: Counter[float]) -> Array:
        tickets = np.zeros(len(block), np.int16)
        for label, rows in self._classes(block):
            places, key = before[label] + np.arange(len(rows)), self.seed * 1_000_003 + int(label)
            dealt = _seats(places, FOLDS, key)
            if self.outer_folds is not None:
                outer = _seats(places, max(1, self.outer_folds), key + 7919)
                if self.test_share:  # steps of 619 in 1000 spread evenly over any run of rows
                    outer[
                        _seats(places, 1000, key + 104_729) * 619 % 1000 < 1000 * self.test_share
                    ] = TEST
                dealt = dealt * _OUTER + outer
            tickets[rows] = dealt
        return tickets

    def _classes(self, block: Block) -> list[tuple[float, Array]]:
        """Rows of weight zero sit the deal out, so that they change nothing."""
        used = np.arange(len(block)) if block.weight is None else np.flatnonzero(block.weight)
        if not self.stratified:
            return [(0.0, used)]
        labels = block.y[used]
        return [(label, used[labels == label]) for label in np.unique(labels).tolist()]


def _seats(places: Array, seats: int, key: int) -> Array:
    rounds, turns = np.divmod(places, seats)
    bits = rounds.astype(np.uint64) + np.uint64(key % 2**32 << 32)
    for _ in range(2):
        bits = (bits + _MIX) * _MIX
        bits ^= bits >> np.uint64(29)
    return (turns + (bits % np.uint64(seats)).astype(np.intp)) % seats


def without_fold(fold: int, block: Block) -> Block:
    """A weight of zero is a row's absence, so nothing is copied."""
    return replace(block, weight=block.weights * (block.fold != fold))


def outer_fold(block: Block) -> Array:
    assert block.fold is not None
    return block.fold % _OUTER


def without_outer(folds: tuple[int, ...], block: Block) -> Block:
    """The rows outside these outer folds, left with only their inner tickets."""
    assert block.fold is not None
    weight = block.weights * ~np.isin(outer_fold(block), folds) if folds else block.weight
    return replace(block, weight=weight, fold=block.fold // _OUTER)
