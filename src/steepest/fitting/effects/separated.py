"""Finds the rows that two fixed effects fit perfectly together, though neither does alone.

Take a step that adds u to a level of one factor and takes v from a level of the other. Unless it
is to harm a row, each row needs u ≤ v, or v ≤ u, or both, and each need is an arrow between its two
levels. Levels on a cycle of arrows must move alike. Any other row gains for ever from some step, so
the separated rows are those between the graph's strongly connected components.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.data.storages.dense import Dense
from steepest.families.base import Family
from steepest.fitting.effects.normal import Numbers, level_sums


class Components(NamedTuple):
    """The strongly connected components among the levels of two factors."""

    factors: tuple[int, int]  # as columns of `Block.absorbed`
    of_level: Array

    def holds(self, block: Block) -> Array:
        """Mark the rows whose two levels are in the same component."""
        assert block.absorbed is not None
        one, other = (self.of_level.take(block.absorbed[:, k]) for k in self.factors)
        return np.asarray(one == other)


def separating_pairs(rows: Source, numbers: Numbers, family: Family) -> list[Components]:
    """Return the components of each pair of factors that separates some of the rows.

    No level's target may be constant, so each has an arrow in and an arrow out.
    """
    if not family.can_separate or len(numbers.spans) < 2:
        return []
    ahead, back = (
        level_sums(rows.map(partial(_harmed_by, move, family), 0), numbers, np.zeros(1))[0]
        for move in (1, -1)
    )
    pairs = []
    for j, k in itertools.combinations(numbers.order, 2):
        larger, smaller = numbers.spans[j], numbers.spans[k]
        labels = _components(ahead.shared(larger, smaller), back.shared(larger, smaller))
        if labels is not None:
            of_level = np.zeros(numbers.count, labels.dtype)
            of_level[np.r_[larger.start : larger.stop, smaller.start : smaller.stop]] = labels
            pairs.append(Components((j, k), of_level))
    return pairs


def _harmed_by(move: int, family: Family, block: Block) -> Block:
    """Give weight only to the rows whose scores cannot go on moving in that direction."""
    is_harmed = (family.escape_signs(block.y) != move) & (block.weights > 0)
    return replace(block, X=Dense(np.empty((len(block), 0))), weight=is_harmed.astype(np.float64))


def _components(ahead: Array | sparse.csr_array, back: Array | sparse.csr_array) -> Array | None:
    """Label the rows and then the columns of a graph, or return None if no arrow joins two labels.

    Its arrows go from row to column where `ahead` is not zero, and the other way where `back` is.
    """
    from scipy.sparse.csgraph import connected_components

    if isinstance(ahead, np.ndarray):  # its few columns mostly all reach each other through a row
        reached = (back.T @ ahead) > 0
        is_used = reached.any(axis=0)
        if connected_components(reached[is_used][:, is_used], connection="strong")[0] <= 1:
            return None
    graph = sparse.block_array(
        [[None, sparse.csr_array(ahead)], [sparse.csr_array(back).T, None]], format="csr"
    )
    graph.eliminate_zeros()
    labels: Array = connected_components(graph, connection="strong")[1]
    starts, ends = np.repeat(labels, np.diff(graph.indptr)), labels[graph.indices]
    return labels if (starts != ends).any() else None
