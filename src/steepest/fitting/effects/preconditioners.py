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
from scipy.linalg import lapack, lu_factor, lu_solve

from steepest.data.block import Array
from steepest.fitting.factor import pivoted_cholesky
from steepest.fitting.solvers.conjugate_gradients import Operator

_MOST_DENSE = 1000  # neighbourhoods, for a dense factor
_LEVELS_IN_NEIGHBOURHOOD = 32  # at most, on average; larger ones take more iterations
_WORK_PER_ENTRY = 100  # what a factor of the smaller ones may cost, which is a few iterations
_DAMPING = 1e-3  # of that factor; the largest neighbourhoods cover the flatter directions
_FEW_LINKS = 16  # for each level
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

    def with_border_from(self, first: int) -> Reduced:
        """Return the same matrix, with the levels from that one on counted among the few."""
        count = self.many.shape[0]
        if first >= count:
            return self
        moved = np.vstack([self.many[:, first:].toarray(), self.border[first:count].T])
        return self._replace(many=self.many[:first, :first], border=np.hstack([moved, self.border]))


class Neighbourhoods:
    """Groups of closely linked levels. They are found once, and serve for any later weights."""

    def __init__(self) -> None:
        self.groupings: list[Array] = []  # of every level, into ever fewer groups

    def of(self, reduced: Reduced) -> list[Array]:
        if not self.groupings:
            self.groupings = _groupings(reduced.many)
        return self.groupings


class _Coarse:
    """The equations when a neighbourhood's levels move together.

    A level of a factor with few is a neighbourhood by itself.
    """

    def __init__(self, reduced: Reduced, own: Array, groups: Array) -> None:
        self.size = groups.max(initial=-1) + 1
        self.places = np.append(groups, self.size + np.arange(len(own) - len(groups)))
        self.adding = _adding(self.places)
        self.weights = self.adding @ own
        many, border = _between(reduced.many, groups), self.adding @ reduced.border
        self.reduced = Reduced(many, border, reduced.sparse_times)

    def dense(self) -> Array:
        many, border, _ = self.reduced
        return np.hstack([np.vstack([many.toarray(), border[: self.size].T]), border])


class Multilevel:
    """Adds the exact correction for the neighbourhoods to each level's own.

    `own` has each level's weight. Where the neighbourhoods are large, smaller ones are corrected
    too, so that the number of iterations does not grow with the number of levels.
    """

    def __init__(self, reduced: Reduced, own: Array, groupings: list[Array]) -> None:
        count, self.own, self.sparse_times = reduced.many.shape[0], own, reduced.sparse_times
        self.coarsest = _Coarse(reduced, own, groupings[-1])
        self.dense = self.coarsest.dense()
        self.lower, self.kept = pivoted_cholesky(self.dense, self.coarsest.weights, _ROUNDING)
        self.corrections: list[tuple[_Coarse, Operator]] = [(self.coarsest, self._solved_densely)]
        if count > _LEVELS_IN_NEIGHBOURHOOD * _MOST_DENSE:
            small = [g for g in groupings if count <= _LEVELS_IN_NEIGHBOURHOOD * (g.max() + 1)]
            finer = _Coarse(reduced, own, small[-1])
            most_work = _WORK_PER_ENTRY * reduced.many.nnz
            if solve := by_sparse_factor(finer.reduced, finer.weights, _DAMPING, most_work):
                self.corrections.append((finer, solve))
        diagonal = np.pad(reduced.many.diagonal(), (0, len(own) - count))
        is_scaled = (diagonal > _ROUNDING * own) & (self.coarsest.size < count)
        scales = np.divide(1, diagonal, out=np.zeros(len(own)), where=is_scaled)
        self.scaling = sparse.diags_array(scales, format="csr")

    def _solved_densely(self, summed: Array) -> Array:
        solved = np.zeros(summed.shape)
        if len(self.kept) and summed.size:
            solved[self.kept] = lapack.dpotrs(self.lower, summed[self.kept], lower=True)[0]
        return solved

    def __call__(self, residual: Array) -> Array:
        correction = self.sparse_times(self.scaling, residual)
        for coarse, solve in self.corrections:
            correction += solve(self.sparse_times(coarse.adding, residual)).take(coarse.places, 0)
        return correction

    @cached_property
    def _flat(self) -> Array:
        """Return orthonormal moves of the neighbourhoods' effects that change no row's score."""
        weights = self.coarsest.weights
        free = np.setdiff1d(np.flatnonzero(weights), self.kept)
        moves = -self._solved_densely(self.dense[:, free])
        moves[free, np.arange(len(free))] = 1
        return np.asarray(np.linalg.qr(np.sqrt(weights)[:, None] * moves)[0])

    def make_smallest(self, effects: Array) -> None:
        """Choose the smallest of the effects that fit equally well.

        So levels that no row links are compared by their averages, and not by any one of them.
        """
        coarsest = self.coarsest
        roots = np.sqrt(np.where(coarsest.weights > 0, coarsest.weights, 1.0))[:, None]
        means = coarsest.adding @ (self.own[:, None] * effects) / roots
        effects -= (self._flat @ (self._flat.T @ means) / roots).take(coarsest.places, 0)


def _adding(groups: Array) -> sparse.csr_array:
    """Return the matrix that adds up the rows of each group."""
    shape = (groups.max(initial=-1) + 1, len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape)


def _between(matrix: sparse.csr_array, groups: Array) -> sparse.csr_array:
    adding = _adding(groups)
    by_group = adding @ matrix
    return sparse.csr_array(by_group @ adding.T.tocsr())


def _groupings(matrix: sparse.csr_array) -> list[Array]:
    """Join each level to the one that it is most linked with, until few enough groups are left."""
    from scipy.sparse.csgraph import connected_components

    groupings = [np.arange(matrix.shape[0])]
    while (count := matrix.shape[0]) > _MOST_DENSE:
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
        groupings.append(joined[groupings[-1]])
        matrix = _between(matrix, joined)
    return groupings


def by_sparse_factor(
    reduced: Reduced, own: Array, damping: float = 1e-8, most_work: float = _MOST_WORK
) -> Operator | None:
    """Return a preconditioner that solves with the factors of the whole reduced matrix.

    Return None if the factors would be too full, as when many rows link the levels.
    """
    from scipy.sparse.linalg import splu

    count = reduced.many.shape[0]
    # The effects are not unique, so the matrix is singular without a little more on its diagonal.
    # Rounding in those directions grows as 1e-16 / damping², so any less would stall the solver.
    nudge = np.where(own > 0, damping * own, 1.0)
    nudged = reduced.many + sparse.diags_array(nudge[:count])
    if not count or _work_to_factor(nudged) + count * (len(own) - count) ** 2 > most_work:
        return None
    options = {"SymmetricMode": True}
    factor = splu(nudged.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options)
    # The border is eliminated apart, as ordering a matrix with full rows takes quadratic time.
    across = factor.solve(reduced.border[:count])
    corner = reduced.border[count:] + np.diag(nudge[count:]) - reduced.border[:count].T @ across
    corner_factor = lu_factor(corner)

    def solve(wanted: Array) -> Array:
        of_few = lu_solve(corner_factor, wanted[count:] - across.T @ wanted[:count])
        return np.vstack([factor.solve(wanted[:count]) - across @ of_few, of_few])

    def precondition(residual: Array) -> Array:
        # One solve magnifies rounding along the singular directions. The second takes that away.
        solved = solve(residual)
        return np.asarray(solved - solve(nudge[:, None] * solved))

    return precondition


def if_thinly_linked(reduced: Reduced, own: Array) -> Operator | None:
    """Return a sparse factor if each level has few links, as it is then quicker than iterating."""
    count, entries = reduced.many.shape[0], reduced.many.nnz
    if count <= _MOST_DENSE or entries > _FEW_LINKS * count:
        return None
    return by_sparse_factor(reduced, own, most_work=10 * _WORK_PER_ENTRY * entries)


def _work_to_factor(matrix: sparse.csr_array) -> float:
    """Bound the work by that of a band, in an order that keeps linked levels close."""
    from scipy.sparse import csgraph

    degrees = np.diff(matrix.indptr)
    local = np.flatnonzero(degrees <= max(200, 20 * np.median(degrees)))  # a hub is not local
    links = sparse.csr_matrix(matrix[local][:, local])
    ranks = np.argsort(csgraph.reverse_cuthill_mckee(links, symmetric_mode=True))
    entries, widths = links.tocoo(), np.zeros(len(local))
    np.maximum.at(widths, ranks[entries.row], ranks[entries.row] - ranks[entries.col])
    return float(((widths + len(degrees) - len(local)) ** 2).sum())
