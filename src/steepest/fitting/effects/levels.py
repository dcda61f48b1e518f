"""The levels of fixed effects: which take part in a fit, and what each adds to a score."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums, KeyIndex, numbered
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting.effects.equations import Normal

_NEVER = 1e-13  # the chance or rate whose score stands in for an infinite one


@dataclass(frozen=True)
class Effects:
    """The keys of each fixed effect in order, and their effects, which average zero."""

    keys: Sequence[Array]
    values: Sequence[Array]

    @cached_property
    def _indexes(self) -> list[KeyIndex]:
        return list(map(KeyIndex, self.keys))

    def places(self, block: Block) -> list[Array]:
        assert block.absorbed is not None
        return [index.places(keys) for index, keys in zip(self._indexes, block.absorbed.T)]

    def numbers(self, block: Block) -> Array:
        """Number each row's levels in one run, in which each effect ends with an unseen level."""
        sizes = np.array([len(keys) + 1 for keys in self.keys])
        # An unseen level's place is -1, which wraps round to the end of its effect.
        return np.asarray(np.column_stack(self.places(block)) % sizes + np.cumsum(sizes) - sizes)

    def of(self, block: Block) -> Array:
        """Return the sum of each row's effects. An unseen level has the average effect."""
        return np.sum(
            [np.append(values, 0.0)[at] for values, at in zip(self.values, self.places(block))],
            axis=0,
        )

    def only_known(self, block: Block) -> Block:
        return replace(
            block, weight=np.where(np.min(self.places(block), axis=0) >= 0, block.weights, 0.0)
        )


class Levels:
    """All the factors' levels, numbered in one run. In `rows`, `absorbed` holds those numbers.

    A level with one row, or one whose target cannot vary, says nothing about the coefficients.
    Its rows are dropped, which may leave other levels the same.
    """

    def __init__(self, source: Source, family: Family) -> None:
        self.keys = [distinct.keys for distinct in source.total(_distinct)]
        # The factor with the most levels comes first.
        self.order = np.argsort([-len(keys) for keys in self.keys], kind="stable")
        self.starts = np.cumsum([0, *(len(self.keys[k]) for k in self.order)])
        self.count, self.largest = int(self.starts[-1]), int(self.starts[1])
        indexes = [(k, KeyIndex(self.keys[k]), start) for k, start in zip(self.order, self.starts)]
        self.rows = everything = source.map(partial(_numbered, indexes)).computed()
        self.is_kept = np.ones(self.count, bool)
        self.singletons = 0
        self.constant = 0
        self.limits = np.zeros(self.count)  # the effect of each level whose target does not vary
        while True:
            rows, signs, self.weights = self.rows.total(partial(_counts, family, self.count))
            is_single = rows == 1
            is_constant = (rows > 1) & (np.abs(signs) == rows)
            self.is_kept = (rows > 1) & ~is_constant
            if not self.is_kept.any():
                raise InputError(
                    "No row is left once levels with one row, or with one value of the target, "
                    "are dropped. Absorb fewer effects."
                )
            if not (is_single.any() or is_constant.any()):
                return
            # A level that is constant only without an earlier one must not outweigh that one.
            factor = 1 if self.limits.any() else len(self.keys)
            ends = np.where(signs[is_constant] > 0, 1 - _NEVER, _NEVER)
            self.limits[is_constant] = factor * family.link(ends)
            before = int(rows[: self.largest].sum())
            without = everything.map(partial(_only, self.is_kept | is_single)).total(_rows)
            self.rows = everything.map(partial(_only, self.is_kept))
            self.constant += before - without
            self.singletons += without - self.rows.total(_rows)

    def effects(self, values: Array) -> tuple[Effects, float]:
        """Split a value for each level into centred effects and what is left for the intercept."""
        keys, centred, constant = [], [], 0.0
        for own_keys, span in zip(self.keys, self._by_factor()):
            mean = float(np.average(values[span], weights=self.weights[span]))
            keys.append(own_keys[self.is_kept[span]])
            centred.append(values[span][self.is_kept[span]] - mean)
            constant += mean
        return Effects(keys, centred), constant

    def _by_factor(self) -> list[slice]:
        """Return the numbers of each factor's levels, in the order of the formula."""
        return [slice(self.starts[j], self.starts[j + 1]) for j in np.argsort(self.order)]

    def with_limits(self, effects: Effects) -> Effects:
        """Add the levels whose target is always at one end, which is then what they predict."""
        keys, values = [], []
        for own_keys, estimated, span in zip(self.keys, effects.values, self._by_factor()):
            factor_effects = self.limits[span].copy()
            factor_effects[self.is_kept[span]] = estimated
            is_known = self.is_kept[span] | (self.limits[span] != 0)
            keys.append(own_keys[is_known])
            values.append(factor_effects[is_known])
        return Effects(keys, values)

    def uncertainty(self, effects: Effects, own: Array, loadings: Array) -> list[Array]:
        """For each factor, give each level of `with_limits` a row: own variance, then loadings.

        A last row is for an unseen level, whose effect could be any of the others.
        """
        tables = []
        for estimated, span in zip(effects.values, self._by_factor()):
            is_kept, weights = self.is_kept[span], self.weights[span]
            table = np.column_stack([own[span], loadings[span]])
            unseen = np.average(table, axis=0, weights=weights)
            unseen[0] = np.average(estimated**2, weights=weights[is_kept])
            # An infinite effect has no standard error, so its interval reaches the average level.
            table[~is_kept] = unseen
            table[~is_kept, 0] = (self.limits[span][~is_kept] / 2) ** 2
            tables.append(np.vstack([table[is_kept | (self.limits[span] != 0)], unseen]))
        return tables

    @property
    def sizes(self) -> list[int]:
        """Return how many levels each factor keeps, in the order of the columns of `absorbed`."""
        return [int(part.sum()) for part in np.split(self.is_kept, self.starts[1:-1])]

    def rank(self, normal: Normal) -> int:
        """Return how many of the effects are free.

        A factor loses a level for each separate group that it forms with an earlier one.

        That is exact for two factors. With more, a rare pattern of nesting can make it too high.
        """
        starts, lost = self.starts[1:] - self.largest, 0
        spans = [slice(*pair) for pair in itertools.pairwise(starts)]
        dropped = np.diff(self.starts) - self.sizes  # each of these is a group by itself
        for k, span in enumerate(spans, 1):
            links = [normal.across, *(normal.rest[earlier] for earlier in spans[: k - 1])]
            lost += max(
                _groups(link[:, span]) - dropped[j] - dropped[k] for j, link in enumerate(links)
            )
        return int(sum(self.sizes) - lost)


def _groups(links: sparse.csr_array) -> int:
    """Count the connected groups in the graph that joins each row to its non-zero columns."""
    from scipy.sparse.csgraph import connected_components

    links.eliminate_zeros()
    (rows, columns), size = links.shape, sum(links.shape)
    starts = np.pad(links.indptr, (0, columns), "edge")
    graph = sparse.csr_array((links.data, links.indices + rows, starts), (size, size))
    return int(connected_components(graph, directed=False)[0])


def _distinct(block: Block) -> tuple[KeyedSums, ...]:
    assert block.absorbed is not None
    distinct_keys = (numbered(keys[block.weights > 0])[0] for keys in block.absorbed.T)
    return tuple(KeyedSums(keys, np.empty((len(keys), 0))) for keys in distinct_keys)


def _numbered(indexes: list[tuple[int, KeyIndex, int]], block: Block) -> Block:
    """Replace each row's keys with the numbers of its levels.

    A row of weight zero may have a level that no other row has, and then gets the first level.
    """
    assert block.absorbed is not None
    numbers = np.empty(block.absorbed.shape, np.int32)
    for column, (k, index, start) in enumerate(indexes):
        numbers[:, column] = np.maximum(index.places(block.absorbed[:, k]), 0) + start
    return replace(block, absorbed=numbers)


def _counts(family: Family, count: int, block: Block) -> Array:
    assert block.absorbed is not None
    used = (block.weights > 0).astype(np.float64)
    levels = block.absorbed.T.ravel()
    parts = used, used * family.escape_signs(block.y), block.weights
    return np.array(
        [np.bincount(levels, np.tile(part, block.absorbed.shape[1]), count) for part in parts]
    )


def _only(is_kept: Array, block: Block) -> Block:
    return replace(block, weight=np.where(is_kept[block.absorbed].all(axis=1), block.weights, 0.0))


def _rows(block: Block) -> int:
    return int(np.count_nonzero(block.weights))
