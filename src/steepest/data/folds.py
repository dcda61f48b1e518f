"""Deals rows into cross-validation folds, and views a source without one of them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source

FOLDS = 5
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Dealer:
    """Gives each row a ticket. Tickets modulo k are k folds of equal size within each class.

    The rows of a class are dealt like cards, starting each round at a random player. So a
    ticket depends only on the rows before it, and a file can be dealt as it streams by.
    """

    def __init__(self, folds: int, seed: int) -> None:
        self.folds, self.seed = folds, seed
        self.dealt: dict[int, int] = {}

    def deal(self, classes: Array) -> Array:
        """The fold of each row. For regression, every row is of class 0."""
        order = np.argsort(classes, kind="stable")
        starts = np.flatnonzero(np.diff(classes[order], prepend=np.nan))
        folds = np.empty(len(classes), np.int32)
        for rows in np.split(order, starts[1:]) if len(order) else ():
            label = int(classes[rows[0]])
            before = self.dealt.get(label, 0)
            self.dealt[label] = before + len(rows)
            rounds, seats = np.divmod(before + np.arange(len(rows)), self.folds)
            folds[rows] = (seats + self._first_seats(rounds, label)) % self.folds
        return folds

    def _first_seats(self, rounds: Array, label: int) -> Array:
        bits = rounds.astype(np.uint64) + np.uint64((self.seed * 1_000_003 + label) % 2**32 << 32)
        for _ in range(2):
            bits = (bits + _MIX) * _MIX
            bits ^= bits >> np.uint64(29)
        return (bits % np.uint64(self.folds)).astype(np.intp)


def _masked(fold: int, block: Block) -> Block:
    return replace(block, weight=block.weights * (block.fold != fold))


def without_fold(source: Source, fold: int) -> Source:
    """The other folds. A weight of zero is a row's absence, so nothing is copied."""
    return source.map(partial(_masked, fold))
