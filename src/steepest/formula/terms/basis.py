"""A term's columns of X as expressions, for export."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from steepest.data.block import Array
from steepest.symbolic import Cases, Expression, between, choose, filled, is_missing, product, table


class Basis(NamedTuple):
    """A term's columns of X, each of which is some mixture of a few factors in each case."""

    cases: Cases | None
    factors: list[Expression]
    mixing: sparse.csr_array  # a row for each case and factor in turn, and a column for each of X

    @classmethod
    def of(cls, columns: Sequence[Expression]) -> Basis:
        return cls(None, list(columns), sparse.eye_array(len(columns), format="csr"))

    @classmethod
    def piecewise(cls, name: str, x: Expression, knots: Sequence[float], powers: Array) -> Basis:
        """Make a basis of polynomials in the distance past the last knot, or before the first.

        `powers` is indexed by [case of `between`, power, column of X].
        """
        cases = between(x, knots)
        start = table([cases], np.array([knots[0], *knots, 0.0]))
        past = filled(x - start, 0).named(f"{name} past its knot")
        factors = [product([past] * power) for power in range(powers.shape[1])]
        return cls(cases, factors, sparse.csr_array(powers.reshape(-1, powers.shape[2])))


def gap_mark(x: Expression) -> Expression:
    return choose((is_missing(x), 1), otherwise=0)


def effect_of(bases: Sequence[Basis], coefficients: Array) -> Expression:
    """Return the effect of a product of terms, as an expression.

    `coefficients` has an axis for the columns of each term.
    """
    numbers = coefficients
    for basis in bases:  # each turn replaces the first axis by two at the end
        mixed = basis.mixing @ numbers.reshape(len(numbers), -1)
        numbers = mixed.T.reshape(*numbers.shape[1:], -1, len(basis.factors))
    numbers = numbers.transpose(*range(0, numbers.ndim, 2), *range(1, numbers.ndim, 2))
    factors = [product(chosen) for chosen in itertools.product(*(basis.factors for basis in bases))]
    return table([basis.cases for basis in bases if basis.cases], numbers, factors)


def columns_of(basis: Basis) -> list[Expression]:
    width = basis.mixing.shape[1]
    return [effect_of([basis], np.eye(1, width, j)[0]) for j in range(width)]
