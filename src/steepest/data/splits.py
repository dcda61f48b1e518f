"""Which rows a fold holds out, and which it leaves to learn from.

Held-out rows just get a weight of zero in a training set, so X is not copied.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS, TEST


class Split:
    """Each row is in one fold. A fold is predicted from all the others."""

    is_partition = True  # whether a training set is just the other folds together
    n_inner = FOLDS  # how many folds choose an option
    weighs_folds_alike = False  # when their errors are averaged; or else by their rows
    description = ""  # completes "5-fold cross-validation"

    def held_weights(self, number: int, block: Block) -> Array:
        return np.where(block.fold == number, block.weights, 0.0)

    def held_out(self, number: int, block: Block) -> Block:
        return block[np.flatnonzero(block.fold == number)]

    def training(self, held: tuple[int, ...], block: Block) -> Block:
        """Return the block with the `held` folds at weight zero, and its inner folds as folds."""
        weight = block.weight
        for number in held:
            weight = np.where(block.fold == number, 0.0, 1.0 if weight is None else weight)
        return replace(block, weight=weight, fold=block.inner_fold, inner_fold=None)

    def within(self, held: tuple[int, ...]) -> Split:
        """Return the split that chooses options within the training set that leaves out `held`."""
        return self


@dataclass(frozen=True)
class Grouped(Split):
    description: str = ""


class _Partial(Split):
    def held_out(self, number: int, block: Block) -> Block:
        return replace(block, weight=self.held_weights(number, block)).counted()


@dataclass(frozen=True)
class Counted(_Partial):
    """A weight of k is k observations, which are dealt to the folds in turn."""

    count: int
    test_share: float = 0.0

    def held_weights(self, number: int, block: Block) -> Array:
        assert block.fold is not None
        tested: Array | float = 0.0
        if self.test_share and block.inner_fold is not None:  # which serves to round at random
            tested = np.floor(block.weights * self.test_share + (block.inner_fold + 0.5) / FOLDS)
        if number == TEST:
            return np.asarray(tested)
        turn = (number - block.fold.astype(np.intp)) % self.count
        return (block.weights - tested + self.count - 1 - turn) // self.count

    def training(self, held: tuple[int, ...], block: Block) -> Block:
        weight = block.weights - sum(self.held_weights(number, block) for number in held)
        return replace(block, weight=weight, fold=block.inner_fold, inner_fold=None)

    def within(self, held: tuple[int, ...]) -> Split:
        return Counted(FOLDS)


@dataclass(frozen=True, eq=False)
class Forward(_Partial):
    """Each fold is a span of time, predicted from all that came before it.

    A row's `fold` is the number of its moment. The first span is only ever learnt from, and the
    test rows are the last.
    """

    elapsed: Array  # for each moment: the share of the rows that come before it
    count: int
    end: int  # the first moment that is in no fold
    is_partition, description = False, ", forward in time"

    def _start(self, number: int) -> int:
        if number >= self.count:
            return self.end
        share = (number + 1) / (self.count + 1) * np.append(self.elapsed, 1.0)[self.end]
        return max(1, min(int(np.searchsorted(self.elapsed, share - 1e-12)), self.end))

    def held_weights(self, number: int, block: Block) -> Array:
        assert block.fold is not None
        stop = len(self.elapsed) if number == TEST else self._start(number + 1)
        return np.where((block.fold >= self._start(number)) & (block.fold < stop), block.weights, 0)

    def training(self, held: tuple[int, ...], block: Block) -> Block:
        assert block.fold is not None
        if not held:
            return block
        return replace(
            block, weight=np.where(block.fold < self._start(min(held)), block.weights, 0)
        )

    def within(self, held: tuple[int, ...]) -> Split:
        return Forward(self.elapsed, FOLDS, self._start(min(held, default=TEST)))


@dataclass(frozen=True, eq=False)
class Listed(_Partial):
    """These are the user's own splits, which may overlap or leave rows out.

    A row's `fold` is the row's own number.
    """

    learnt: Array  # [split, row]: how many times the row is among the training rows
    held: Array
    weighs_folds_alike = True

    @property
    def n_inner(self) -> int:  # type: ignore[override]
        return len(self.held)

    @cached_property
    def is_partition(self) -> bool:  # type: ignore[override]
        return bool((self.held.sum(axis=0) == 1).all() and (self.held + self.learnt == 1).all())

    def held_weights(self, number: int, block: Block) -> Array:
        return np.asarray(block.weights * self.held[number][block.fold])

    def training(self, held: tuple[int, ...], block: Block) -> Block:
        return replace(block, weight=block.weights * self.learnt[held[0]][block.fold])
