"""Rough solvers for the levels that are left once the largest fixed effect is eliminated.

Scaling by the diagonal passes a correction on only to a level's neighbours, so it crawls where few
rows link the levels. Solving exactly for whole neighbourhoods carries it across the graph at once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from steepest.data.block import Array
from steepest.fitting.factor import pivoted_cholesky
from steepest.fitting.solvers.conjugate_gradients import Operator

_MOST_NEIGHBOURHOODS = 1000
_ROUNDING = 1e-12  # as a share of a level's own weight
_MOST_WORK = 3e10  # multiplications, for a sparse factor


class Reduced(NamedTuple):
    """A symmetric matrix over the levels of factors that have many, and then of those with few."""

    many: sparse.csr_array  # among the first
    border: Array  # the columns of the others
    sparse_times: Callable[[sparse.csr_array, Array], Array]

    def times(self, vectors: Array) -> Array:
        count = self.many.shape[0]
        product = self.border @ vectors[count:]
        product[:count] += self.sparse_times(self.many, vectors[:count])
        product[count:] += self.border[:count].T @ vectors[:count]
        return product


class Neighbourhoods:
    """Groups of closely linked levels. They are found once, and serve for any later weights."""

    def __init__(self) -> None:
        self.groups: Array | None = None  # of each level

    def of(self, reduced: Reduced) -> Array:
        if self.groups is None:
            self.groups = _grouped(reduced.many)
        return self.groups


class TwoLevels:
    """Adds the exact correction for the neighbourhoods to each level's own.

    `own` has each level's weight. A level of a factor with few is a neighbourhood by itself.
    """

    def __init__(self, reduced: Reduced, own: Array, groups: Array) -> None:
        count, size = len(groups), groups.max(initial=-1) + 1
        self.own, self.sparse_times = own, reduced.sparse_times
        self.places = np.append(groups, size + np.arange(len(own) - count))
        self.adding = _adding(self.places)
        border = self.adding @ reduced.border
        among = np.vstack([_between(reduced.many, groups).toarray(), border[:size].T])
        self.coarse, self.weights = np.hstack([among, border]), self.adding @ own
        self.lower, self.kept = pivoted_cholesky(self.coarse, self.weights, _ROUNDING)
        diagonal = np.pad(reduced.many.diagonal(), (0, len(own) - count))
        is_scaled = (diagonal > _ROUNDING * own) & (size < count)
        scales = np.divide(1, diagonal, out=np.zeros(len(own)), where=is_scaled)
        self.scaling = sparse.diags_array(scales, format="csr")

    def _solved(self, summed: Array) -> Array:
        solved = np.zeros(summed.shape)
        if len(self.kept) and summed.size:
            solved[self.kept] = lapack.dpotrs(self.lower, summed[self.kept], lower=True)[0]
        return solved

    def __call__(self, residual: Array) -> Array:
        correction = self._solved(self.sparse_times(self.adding, residual)).take(self.places, 0)
        correction += self.sparse_times(self.scaling, residual)
        return correction

    @cached_property
    def _flat(self) -> Array:
        """Return orthonormal moves of the neighbourhoods' effects that change no row's score."""
        free = np.setdiff1d(np.flatnonzero(self.weights), self.kept)
        moves = -self._solved(self.coarse[:, free])
        moves[free, np.arange(len(free))] = 1
        return np.asarray(np.linalg.qr(np.sqrt(self.weights)[:, None] * moves)[0])

    def make_smallest(self, effects: Array) -> None:
        """Choose the smallest of the effects that fit equally well.

        So levels that no row links are compared by their averages, and not by any one of them.
        """
        roots = np.sqrt(np.where(self.weights > 0, self.weights, 1.0))[:, None]
        means = self.adding @ (self.own[:, None] * effects) / roots
        effects -= (self._flat @ (self._flat.T @ means) / roots).take(self.places, 0)


def _adding(groups: Array) -> sparse.csr_array:
    """Return the matrix that adds up the rows of each group."""
    shape = (groups.max(initial=-1) + 1, len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape)


def _between(matrix: sparse.csr_array, groups: Array) -> sparse.csr_array:
    adding = _adding(groups)
    by_group = adding @ matrix
    return sparse.csr_array(by_group @ adding.T.tocsr())


def _grouped(matrix: sparse.csr_array) -> Array:
    """Join each level to the one that it is most linked with, until few enough groups are left."""
    from scipy.sparse.csgraph import connected_components

    groups = np.arange(matrix.shape[0])
    while (count := matrix.shape[0]) > _MOST_NEIGHBOURHOODS:
        rows, columns = np.repeat(np.arange(count), np.diff(matrix.indptr)), matrix.indices
        links = -matrix.data * (rows != columns)
        # A link to a large group counts for less, or that would swallow all its neighbours.
        strengths = links / np.sqrt(np.bincount(rows, np.abs(links), count) + 1e-300)[columns]
        strongest = np.zeros(count)
        np.maximum.at(strongest, rows, strengths)
        is_chosen = (strengths == strongest[rows]) & (strengths > 0)
        # Levels that are linked to no other all go together, which does no harm.
        partners = np.full(count, strongest.argmin())
        partners[rows[is_chosen]] = columns[is_chosen]
        graph = sparse.csr_array((np.ones(count), partners, np.arange(count + 1)), (count, count))
        joined = connected_components(graph, directed=False)[1]
        groups, matrix = joined[groups], _between(matrix, joined)
    return groups


def by_sparse_factor(reduced: Reduced, own: Array) -> Operator | None:
    """Return a preconditioner that solves with the factors of the whole reduced matrix.

    Return None if the factors would be too full, as when many rows link the levels.
    """
    from scipy.sparse.linalg import splu

    count, border = reduced.many.shape[0], sparse.csr_array(reduced.border)
    # The effects are not unique, so the matrix is singular without a little more on its diagonal.
    nudge = np.where(own > 0, 1e-10 * own, 1.0)
    nudged = sparse.hstack([sparse.vstack([reduced.many, border[:count].T]), border], "csr")
    nudged += sparse.diags_array(nudge)
    if _work_to_factor(nudged) > _MOST_WORK:
        return None
    options = {"SymmetricMode": True}
    solve = splu(nudged.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options).solve

    def precondition(residual: Array) -> Array:
        # One solve magnifies rounding along the singular directions. The second takes that away.
        solved = solve(residual)
        return np.asarray(solved - solve(nudge[:, None] * solved))

    return precondition


def _work_to_factor(matrix: sparse.csr_array) -> float:
    """Bound the work by that of a band, in an order that keeps linked levels close."""
    from scipy.sparse import csgraph

    degrees = np.diff(matrix.indptr)
    local = np.flatnonzero(degrees <= max(200, 20 * np.median(degrees)))  # a year is not local
    links = sparse.csr_matrix(matrix[local][:, local])
    ranks = np.argsort(csgraph.reverse_cuthill_mckee(links, symmetric_mode=True))
    entries, widths = links.tocoo(), np.zeros(len(local))
    np.maximum.at(widths, ranks[entries.row], ranks[entries.row] - ranks[entries.col])
    return float(((widths + len(degrees) - len(local)) ** 2).sum())
