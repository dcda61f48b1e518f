"""The levels of fixed effects: which take part in a fit, and what each adds to a score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.keys import KeyIndex
from steepest.data.source import Source, Transform
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting.effects.normal import Normal, Numbers
from steepest.fitting.effects.preconditioners import Neighbourhoods
from steepest.fitting.effects.separated import Components, separating_pairs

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
        total = np.zeros(len(block))
        for values, places in zip(self._with_unseen, self.places(block)):
            total += values.take(places)
        return total

    @cached_property
    def _with_unseen(self) -> list[Array]:
        return [np.append(values, 0.0) for values in self.values]


class Levels:
    """All the factors' levels, by the numbers that `Block.absorbed` has for them.

    A level with one row, or one whose target cannot vary, says nothing about the coefficients.
    Nor does a row that two effects separate. Dropping such rows may leave others the same.
    """

    def __init__(self, source: Source, family: Family, spans: Sequence[range]) -> None:
        self.numbers = Numbers.of(spans, source)
        self.count, self.largest = self.numbers.count, self.numbers.largest
        self.neighbourhoods = Neighbourhoods()
        self.rows = source
        self.singletons = 0
        self.constant = 0
        self.separated = 0
        self._pairs: list[Components] = []
        self._rank: int | None = None
        self.limits = np.zeros(self.count)  # the effect of each level whose target does not vary
        rows, signs, self.weights = self._counts(self.rows, family)
        while True:
            is_single = rows == 1
            is_constant = (rows > 1) & (np.abs(signs) == rows)
            self.is_kept = (rows > 1) & ~is_constant
            if not self.is_kept.any():
                raise InputError(
                    "No row is left once those that the fixed effects fit perfectly are dropped, "
                    "as in levels with one row or one value of the target. Absorb fewer effects."
                )
            before = int(rows[: self.largest].sum())
            if not (is_single.any() or is_constant.any()):
                pairs = separating_pairs(self.rows, self.numbers, family)
                if not pairs:
                    return
                self._pairs += pairs
                rows, signs = self._drop(source, family)
                self.separated += before - int(rows[: self.largest].sum())
                continue
            # A level that is constant only without an earlier one must not outweigh that one.
            factor = 1 if self.limits.any() else len(spans)
            ends = np.where(signs[is_constant] > 0, 1 - _NEVER, _NEVER)
            self.limits[is_constant] = factor * family.link(ends)
            without = before  # the rows that are not in a level whose target is constant
            if is_constant.any():
                without = self.rows.map(partial(_only, ~is_constant, ())).total(_rows)
            rows, signs = self._drop(source, family)
            self.constant += before - without
            self.singletons += without - int(rows[: self.largest].sum())

    def _drop(self, source: Source, family: Family) -> tuple[Array, Array]:
        """Leave only the rows that are kept, and return each level's rows and signs again."""
        self.rows = source.map(self.only_kept).computed()
        rows, signs, self.weights = self._counts(self.rows, family)
        return rows, signs

    @property
    def dropped(self) -> int:
        return self.singletons + self.constant + self.separated

    def _counts(self, source: Source, family: Family) -> Array:
        """Return each level's rows, the sum of their `escape_signs`, and their weight."""
        start, add = partial(np.zeros, (3, self.count + 1)), partial(_count, self.numbers, family)
        return np.asarray(source.accumulate(start, add, 3 * self.count))[:, :-1]

    @property
    def only_kept(self) -> Transform:
        """Return the transform that gives weight zero to the rows that are dropped."""
        return partial(_only, self.is_kept, tuple(self._pairs))

    def effects(self, values: Array) -> tuple[Effects, float]:
        """Split a value for each level into centred effects and what is left for the intercept."""
        keys, centred, constant = [], [], 0.0
        for span in self._by_factor():
            mean = float(np.average(values[span], weights=self.weights[span]))
            keys.append(span.start + np.flatnonzero(self.is_kept[span]))
            centred.append(values[span][self.is_kept[span]] - mean)
            constant += mean
        return Effects(keys, centred), constant

    def _by_factor(self) -> list[slice]:
        """Return the numbers of each factor's levels, in the order of the formula."""
        return [slice(span.start, span.stop) for span in self.numbers.spans]

    def with_limits(self, effects: Effects) -> Effects:
        """Add the levels whose target is always at one end, which is then what they predict."""
        keys, values = [], []
        for estimated, span in zip(effects.values, self._by_factor()):
            factor_effects = self.limits[span].copy()
            factor_effects[self.is_kept[span]] = estimated
            is_known = self.is_kept[span] | (self.limits[span] != 0)
            keys.append(span.start + np.flatnonzero(is_known))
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
        return [int(np.count_nonzero(self.is_kept[span])) for span in self._by_factor()]

    def rank(self, normal: Normal) -> int:
        """Return how many of the effects are free.

        A factor loses a level for each separate group that it forms with an earlier one.

        That is exact for two factors. With more, a rare pattern of nesting can make it too high.
        """
        if self._rank is None:  # it depends on which levels meet, and not on their weights
            self._rank = self._free_effects(normal)
        return self._rank

    def _free_effects(self, normal: Normal) -> int:
        spans, sizes, lost = self.numbers.spans, self.sizes, 0
        dropped = [len(span) - size for span, size in zip(spans, sizes)]  # each is a group alone
        order = self.numbers.order
        for place, k in enumerate(order[1:], 1):
            lost += max(
                _groups(normal.shared(spans[j], spans[k])) - dropped[j] - dropped[k]
                for j in order[:place]
            )
        return int(sum(sizes) - lost)


def _groups(links: Array | sparse.csr_array) -> int:
    """Count the connected groups in the graph that joins each row to its non-zero columns."""
    from scipy.sparse.csgraph import connected_components

    if isinstance(links, np.ndarray):  # its few columns are joined wherever they share a row
        is_link = (links > 0).astype(np.float32)
        alone = np.count_nonzero(is_link @ np.ones(links.shape[1], np.float32) == 0)
        return int(alone + connected_components(is_link.T @ is_link > 0, directed=False)[0])
    links.eliminate_zeros()
    (rows, columns), size = links.shape, sum(links.shape)
    starts = np.pad(links.indptr, (0, columns), "edge")
    graph = sparse.csr_array((links.data, links.indices + rows, starts), (size, size))
    return int(connected_components(graph, directed=False)[0])


def _count(numbers: Numbers, family: Family, counts: Array, block: Block) -> Array:
    assert block.absorbed is not None
    used = block.weights if block.weight is None else (block.weight > 0).astype(np.float64)
    signs = used * family.escape_signs(block.y) if family.can_separate else None
    for values, sums in zip((used, signs, block.weights), counts):
        if values is None:
            continue
        if numbers.is_compiled:
            from steepest.kernels.levels import add_level_weights

            add_level_weights(block.absorbed, values, sums)
        else:
            sums += sum(np.bincount(column, values, len(sums)) for column in block.absorbed.T)
    return counts


def _only(is_kept: Array, pairs: Sequence[Components], block: Block) -> Block:
    assert block.absorbed is not None
    if is_kept.all() and not pairs:
        return block
    marks = [is_kept.take(column) for column in block.absorbed.T]
    marks += [components.holds(block) for components in pairs]
    return replace(block, weight=block.weights * np.logical_and.reduce(marks))


def _rows(block: Block) -> int:
    return int(np.count_nonzero(block.weights))
