"""Solves the normal equations of fixed effects, DᵀWD·effects = DᵀW·columns, for many columns.

The factor with the most levels has a diagonal block, and is eliminated exactly. What is left is
like the Laplacian of a graph, and is solved by conjugate gradients.
"""

from __future__ import annotations

import itertools
import operator
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array
from steepest.data.threads import in_order
from steepest.fitting.effects.normal import Normal
from steepest.fitting.effects.preconditioners import (
    Multilevel,
    Neighbourhoods,
    Reduced,
    by_sparse_factor,
    if_thinly_linked,
)
from steepest.fitting.solvers.conjugate_gradients import Operator, iterates

_PATIENCE = 80  # iterations, before a sparse factor is tried
_MOST_ITERATIONS = 5000
_MOST_FILLED = 3e8  # entries of the reduced matrix, past which it is never formed


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


class Equations:
    def __init__(self, normal: Normal, neighbourhoods: Neighbourhoods) -> None:
        self.normal, self.largest = normal, normal.numbers.largest
        self.inverse = _reciprocal(normal.diagonal[: self.largest])
        self.own = normal.diagonal[self.largest :]  # the weights of the other levels
        if not len(self.own):
            return
        self.with_many = normal.with_many[: self.largest]
        self.with_few, self.back = normal.with_few[: self.largest], self.with_many.T.tocsr()
        self.sparse_times = partial(_sparse_times, normal.numbers.is_compiled)
        self.rest = Reduced(*normal.among_others(), self.sparse_times)
        self.reduced = self._reduced()
        self.precondition: Operator = _reciprocal(self.own)[:, None].__mul__
        if self.reduced:
            self.precondition = Multilevel(self.reduced, self.own, neighbourhoods.of(self.reduced))

    def _reduced(self) -> Reduced | None:
        """Return what is left once the largest factor is eliminated, unless it is too full."""
        lengths = np.diff(self.with_many.indptr)
        if (lengths.astype(np.float64) ** 2).sum() > _MOST_FILLED:
            return None

        def among_many() -> sparse.csr_array:
            scaled = self.with_many.copy()
            scaled.data *= np.repeat(self.inverse, lengths)
            return self.rest.many - self.back @ scaled

        def border() -> Array:
            return self.rest.border - self._onto_others(self.with_few * self.inverse[:, None])

        many, few = in_order(operator.call, (among_many, border), self.normal.numbers.threads)
        reduced = Reduced(many, few, self.sparse_times)
        # A year is linked with every firm, so it would spoil their neighbourhoods and factors.
        return reduced.with_border_from(self.normal.numbers.first_of_border - self.largest)

    def _onto_others(self, of_largest: Array) -> Array:
        return np.vstack([self.sparse_times(self.back, of_largest), self.with_few.T @ of_largest])

    def _onto_largest(self, of_others: Array) -> Array:
        many = self.with_many.shape[1]
        moved = self.with_few @ of_others[many:]
        if many:
            moved += self.sparse_times(self.with_many, of_others[:many])
        moved *= self.inverse[:, None]
        return moved

    def _times(self, vectors: Array) -> Array:
        if self.reduced:
            return self.reduced.times(vectors)
        return self.rest.times(vectors) - self._onto_others(self._onto_largest(vectors))

    def solve(self, sums: Array, bounds: Array | float = 0.0, share: float = 0.0) -> bool:
        """Turn each column of `sums` into its effects, and return whether all were solved.

        One is solved when its squared residual is within its bound, or that `share` of its first.
        """
        of_largest, of_others = sums[: self.largest], sums[self.largest :]
        of_largest *= self.inverse[:, None]
        if not len(of_others):
            return True
        wanted, jacobi = of_others - self._onto_others(of_largest), _reciprocal(self.own)
        bounds = np.maximum(bounds, share * (jacobi @ wanted**2))

        def is_solved(residual: Array) -> Array:
            return np.asarray(jacobi @ residual**2 <= bounds)

        of_others[:] = 0
        improve = partial(_improve, wanted, of_others, is_solved, self._times)
        first_choice = self._thin_factor or self.precondition
        is_done = improve(first_choice, _PATIENCE) or improve(self._stronger)
        if isinstance(self.precondition, Multilevel):
            self.precondition.make_smallest(of_others)
        of_largest -= self._onto_largest(of_others)
        return is_done

    @cached_property
    def _thin_factor(self) -> Operator | None:
        return if_thinly_linked(self.reduced, self.own) if self.reduced else None

    @cached_property
    def _stronger(self) -> Operator:
        if not self.reduced:
            return self.precondition
        return self._thin_factor or by_sparse_factor(self.reduced, self.own) or self.precondition


def _sparse_times(is_compiled: bool, matrix: sparse.csr_array, vectors: Array) -> Array:
    if not is_compiled or vectors.shape[1] <= 1 or not matrix.nnz:
        return np.asarray(matrix @ vectors)
    from steepest.kernels.levels import sparse_times

    return sparse_times(matrix, vectors)


def _improve(
    wanted: Array,
    effects: Array,
    is_solved: Operator,
    times: Operator,
    precondition: Operator,
    most: int = _MOST_ITERATIONS,
) -> bool:
    """Improve every column of `effects` in place, and return whether all are solved."""

    def unless_solved(residual: Array) -> Array:
        # Further steps on a solved column would only magnify its rounding errors.
        is_done, correction = is_solved(residual), precondition(residual)
        correction[:, is_done] = 0
        return correction

    solves = iterates(times, unless_solved, wanted - times(effects), by_column=True)
    for latest in itertools.islice(solves, most):
        if not latest.size.any():
            break
    effects += latest.solution
    return bool(is_solved(latest.residual).all())
