"""Standard errors that let the rows of a cluster be alike."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import mixed
from steepest.data.keys import KeyedSums, bits_of, combined, numbered, sums_by
from steepest.errors import InputError, counted
from steepest.inference.gradients import Gradients, Total
from steepest.inference.sandwich import Meat, Sandwich, Untrusted
from steepest.notes import Note

_FEW_CLUSTERS = 30
_DOMINANT = 0.75  # of a coefficient's variance. A cluster with that share all but settles it
_PAIRED = 0.99  # the same for two clusters, where it compares one with the other
_MOST_WORK = 1e9  # multiplications, for the clusters' shares or for their leverages
_FIRST_LOOK = 4000  # rows of a block
_MOST_CELLS = 5e6  # of the clusters' own Hessians


class Grouping(NamedTuple):
    """A column that says which rows belong together."""

    name: str
    keys: Callable[[Block], Array]
    is_in_model: bool = False  # whether each of its levels has an effect of its own
    columns: Sequence[int] = ()  # of those effects, if they are among the weights


def key_in(field: str, column: int, block: Block) -> Array:
    return np.asarray(getattr(block, field)[:, column])


@dataclass(frozen=True)
class Clustered(Sandwich):
    """Clustered errors, with fixest's factors for a small sample and its degrees of freedom.

    If it `corrects_bias`, and the clusters are one way and not very many, they are Bell and
    McCaffrey's (CR2) instead, which hold for few or unequal clusters.
    """

    groupings: Sequence[Grouping]
    levels: Sequence[int] = ()  # of each fixed effect
    corrects_bias: bool = False

    kind = "clustered"

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        count = len(self.groupings)
        ways = [
            way for size in range(count) for way in itertools.combinations(self.groupings, size + 1)
        ]
        sums = total(partial(_by_cluster, ways, gradients))
        counts = [len(by_cluster.keys) for by_cluster in sums[:count]]
        fewest = min(counts)
        coarsest = self.groupings[counts.index(fewest)]
        if fewest < 2:
            raise InputError(f"{coarsest.name!r} has only one value. Cluster by another column.")
        title = "clustered by " + " and ".join(
            f"{grouping.name} ({counted(size, 'cluster')})"
            for grouping, size in zip(self.groupings, counts)
        )
        untrusted = _settled_by_one_cluster(self.groupings, counts, gradients, total)
        if self.corrects_bias and count == 1 and _can_correct(gradients, fewest):
            # Fixed effects that cross the clusters take this share of each one's residuals. That
            # is exact in a balanced panel, and otherwise an average.
            left = gradients.weighting.observations - fewest * coarsest.is_in_model
            taken = max(self._absorbed(total) - 1, 0) / left
            matrix, freedoms = _bell_mccaffrey(coarsest, sums[0].sums, gradients, total, taken)
            return Meat(matrix, title[:-1] + "; CR2)", fewest - 1, freedoms, untrusted)

        matrix = np.zeros((sums[0].sums.shape[1],) * 2)
        for way, by_cluster in zip(ways, sums):
            matrix += (-1) ** (len(way) + 1) * by_cluster.sums.T @ by_cluster.sums
        rows, rank = gradients.weighting.observations, rank + self._absorbed(total)
        if not self.levels:  # a listed effect of each cluster costs no more than an absorbed one
            rank -= sum(size - 1 for own, size in zip(self.groupings, counts) if own.is_in_model)
        if gradients.family.scales_sandwiches or self.corrects_bias:
            matrix = np.asarray(matrix * fewest / (fewest - 1) * (rows - 1) / max(rows - rank, 1))
        uses_t = gradients.family.estimates_dispersion or self.corrects_bias
        notes = [_few_clusters(coarsest.name, fewest)] if fewest < _FEW_CLUSTERS else []
        return Meat(matrix, title, fewest - 1 if uses_t else math.inf, None, untrusted, notes)

    def _absorbed(self, total: Total) -> int:
        """Return how many degrees of freedom the fixed effects cost.

        An effect whose levels each lie within one cluster costs no degrees of freedom.
        """
        if not self.levels:
            return 0
        # A few rows show most effects to be split, which spares adding up all of theirs.
        splits = total(partial(_splits_early, self.groupings))
        doubtful = np.flatnonzero(~splits.all(axis=1)).tolist()
        nested = []
        by_factor = total(partial(_clusters_by_level, self.groupings, doubtful)) if doubtful else ()
        for k, (is_split, by_level) in zip(doubtful, by_factor):
            blocks = by_level.sums[:, :1]
            sums, squares = np.hsplit(by_level.sums[:, 1:], 2)
            if ((squares * blocks == sums**2).all(axis=0) & ~is_split).any():
                nested.append(k)
        sizes = [size for k, size in enumerate(self.levels) if k not in nested]
        return 1 + sum(sizes) - len(sizes)


def _few_clusters(name: str, count: int) -> Note:
    return Note(
        f"There are only {count} clusters of {name!r}. With fewer than {_FEW_CLUSTERS}, these "
        "clustered standard errors tend to be too small.",
        "Take borderline results as unproven.",
        topic="clusters",
    )


def _by_cluster(
    ways: list[tuple[Grouping, ...]], gradients: Gradients, block: Block
) -> tuple[KeyedSums, ...]:
    block = block.counted()
    keys = [combined([grouping.keys(block) for grouping in way]) for way in ways]
    return tuple(gradients.summed_by(way_keys, block) for way_keys in keys)


def hashes_of(keys: Array) -> Array:
    """Return a small whole number for each key. Rows of one cluster give it no variance."""
    bits = bits_of(keys)
    return (mixed(bits ^ bits >> np.uint64(32)) >> np.uint64(50)).astype(np.float64)


def _one_cluster_each(levels: Array, clusters: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Return the levels, a cluster of each in each way, and whether any level has another."""
    distinct, places = numbered(levels)
    chosen = np.empty((len(clusters), len(distinct)))
    for own, keys in zip(chosen, clusters):
        own[places] = keys
    is_split = [(own.take(places) != keys).any() for own, keys in zip(chosen, clusters)]
    return distinct, chosen, np.array(is_split)


def _splits_early(groupings: Sequence[Grouping], block: Block) -> Array:
    """Mark, by fixed effect and grouping, where the first rows have a level in two clusters."""
    block = block[:_FIRST_LOOK].counted()
    assert block.absorbed is not None
    clusters = [grouping.keys(block) for grouping in groupings]
    return np.array([_one_cluster_each(levels, clusters)[2] for levels in block.absorbed.T])


def _clusters_by_level(
    groupings: Sequence[Grouping], factors: list[int], block: Block
) -> tuple[tuple[Array, KeyedSums], ...]:
    """Find any split within the block, and give the hashes that show one between blocks."""
    block = block.counted()
    assert block.absorbed is not None
    clusters, results = [grouping.keys(block) for grouping in groupings], []
    for k in factors:
        levels, chosen, is_split = _one_cluster_each(block.absorbed[:, k], clusters)
        hashed = hashes_of(chosen).T
        sums = np.column_stack([np.ones(len(levels)), hashed, hashed**2])
        results.append((is_split, KeyedSums(levels, sums)))
    return tuple(results)


def _settled_by_one_cluster(
    groupings: Sequence[Grouping], counts: list[int], gradients: Gradients, total: Total
) -> Untrusted | None:
    """Find the coefficients that rest on one cluster, whose residuals then show nothing of them.

    Either a term is zero outside that cluster, or the cluster holds most of its variance, or it
    is set against just one other cluster.
    """
    width, rows = len(gradients.root), gradients.weighting.rows
    marks, blamed = np.zeros(width, bool), ""
    for grouping, count in zip(groupings, counts):
        is_inside = _is_in_one_cluster(total(partial(_hashes_by_column, grouping)))
        own = np.tile(np.append(is_inside, False), len(gradients.weights))
        is_cheap = rows * width * width <= _MOST_WORK and count * width <= _MOST_CELLS
        if len(gradients.weights) == 1 and is_cheap:
            shares = total(partial(_variances_by_cluster, grouping, gradients)).sums
            own |= shares.max(axis=0) > _DOMINANT * shares.sum(axis=0)
            if count > 2:
                own |= np.sort(shares, axis=0)[-2:].sum(axis=0) > _PAIRED * shares.sum(axis=0)
        marks, blamed = marks | own, blamed or (grouping.name if own.any() else "")
    note = Note(
        f"one cluster of {blamed!r} all but settles it, and the rows of one cluster cannot show "
        "how clusters vary.",
        "It needs several clusters on each side of the comparison.",
    )
    return Untrusted(marks, note) if blamed else None


def _is_in_one_cluster(hashes: Array) -> Array:
    size, sums, squares = hashes.T
    return np.asarray((size > 0) & (size * squares - sums**2 <= 1e-13 * size * squares))


def _hashes_by_column(grouping: Grouping, block: Block) -> Array:
    """Sum each column's sizes times powers of the clusters' hashes, over enough of the rows."""
    for rows in (block[:_FIRST_LOOK], block):
        rows = rows.counted()
        hashed = hashes_of(grouping.keys(rows))
        powers = np.column_stack([np.ones(len(rows)), hashed, hashed**2])
        hashes = rows.X.magnitudes().transposed_times(powers)
        if len(block) <= _FIRST_LOOK or (
            hashes[:, 0].all() and not _is_in_one_cluster(hashes).any()
        ):
            break
    return hashes


def _variances_by_cluster(grouping: Grouping, gradients: Gradients, block: Block) -> KeyedSums:
    block = block.counted()
    moves = gradients.root @ gradients.to_coefficients.T
    levers = block.X.times(moves[:-1])
    if (constant := moves[-1] - gradients.centre @ moves[:-1]).any():
        levers += constant
    distinct, places = numbered(grouping.keys(block))
    weights = block.weights * gradients.curvatures(block)
    return KeyedSums(
        distinct, sums_by(places, len(distinct), np.square(levers, out=levers), weights)
    )


def _can_correct(gradients: Gradients, clusters: int) -> bool:
    size = gradients.root.shape[1]
    work = max(gradients.weighting.rows * size**2, clusters * size**3 * 10)
    is_small = work <= _MOST_WORK and clusters * size**2 <= _MOST_CELLS and clusters <= 2000
    return gradients.is_whitened and len(gradients.weights) == 1 and is_small


def _bell_mccaffrey(
    grouping: Grouping, scores: Array, gradients: Gradients, total: Total, taken: float
) -> tuple[Array, Array]:
    """Return the meat, and each coefficient's degrees of freedom (Satterthwaite's).

    A cluster's residuals are too small by (I − M)^½, where M is its part of the Hessian, so its
    score is scaled back up by that. The variance is then a quadratic form in the errors, whose
    mean and variance are matched to those of a chi-squared.
    """
    size = scores.shape[1]
    hessians = total(partial(_hessians_by_cluster, grouping, gradients)).sums
    shares, vectors = np.linalg.eigh(hessians.reshape(len(hessians), size, size))
    shares = np.clip(shares, 0, 1)
    left = np.maximum(1 - shares - taken, (1 - shares) * (1 - taken) / 2)
    stretch = np.divide(1, np.sqrt(left), out=np.zeros(left.shape), where=shares < 1 - 1e-8)
    corrected = np.einsum("gik,gk->gi", vectors, np.einsum("gik,gi->gk", vectors, scores) * stretch)

    freedoms = np.ones(len(gradients.to_coefficients))
    for j, contrast in enumerate(gradients.to_coefficients):
        along = contrast @ vectors * stretch
        own = (along**2 * shares).sum(axis=1)
        shared = np.einsum("gik,gk->gi", vectors, along * shares)
        lengths = (shared**2).sum(axis=1)
        squares = (own**2).sum() - 2 * own @ lengths + ((shared.T @ shared) ** 2).sum()
        if squares > 0:
            freedoms[j] = max(1.0, (own.sum() - lengths.sum()) ** 2 / squares)
    return corrected.T @ corrected, freedoms


def _hessians_by_cluster(
    grouping: Grouping, gradients: Gradients, block: Block
) -> KeyedSums | None:
    block = block.counted()
    if not len(block):
        return None
    distinct, places = numbered(grouping.keys(block))
    roots = np.concatenate([along[0] for _, along, _ in gradients.chunks(block)])
    roots *= np.sqrt(block.weights * gradients.curvatures(block))[:, None]
    parts = np.split(roots[np.argsort(places, kind="stable")], np.bincount(places).cumsum()[:-1])
    return KeyedSums(distinct, np.array([(part.T @ part).ravel() for part in parts]))
