"""The feature map φ: every monomial of the columns, up to a degree."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.precise import two_product
from steepest.data.source import Source
from steepest.data.storages.base import Storage
from steepest.data.storages.csr import Csr
from steepest.data.storages.dense import Dense
from steepest.errors import InputError

MAX_TERMS = 1_000_000
MAX_DEGREE = 100
Sources = tuple[tuple[int, bool], ...]


@dataclass(frozen=True)
class Monomials:
    """The terms come in ascending degree: a, b, a², ab, b², a³ and so on."""

    n_columns: int
    degree: int = 1
    origin: tuple[float, ...] = ()  # if given, the monomials are of x − origin
    # If given, for each column: the number of the table's column that it comes from, and whether
    # it takes only two values. Such a column times itself, or times another from the same source,
    # adds nothing new, and is left out.
    sources: Sources = ()

    def __post_init__(self) -> None:
        if self.degree > MAX_DEGREE or (self.degree > 1 and self._n_products > MAX_TERMS):
            raise InputError(
                f"degree={self.degree} on {self.n_columns:,} columns is too large: the limits are "
                f"degree {MAX_DEGREE} and {MAX_TERMS:,} terms, past which a model would exhaust "
                "memory. Lower the degree or use fewer columns."
            )

    @staticmethod
    def count(n_columns: int, degree: int) -> int:
        return math.comb(n_columns + degree, degree) - 1

    @property
    def _n_products(self) -> int:
        return self.count(self.n_columns, self.degree)

    @property
    def n_terms(self) -> int:
        return self._n_products if self._kept is None else len(self._kept)

    @cached_property
    def _kept(self) -> Array | None:
        """Return the terms' places among all the products, or None if every product is a term."""
        if self.degree == 1 or not any(is_binary for _, is_binary in self.sources):
            return None
        return np.flatnonzero([self._is_new(term) for term in self._all_factors()])

    def _is_new(self, term: tuple[int, ...]) -> bool:
        sources = [self.sources[j] for j in term] if self.sources else []
        owners = [owner for owner, _ in sources]
        return not any(is_binary and owners.count(owner) > 1 for owner, is_binary in sources)

    def factors(self) -> Iterator[tuple[int, ...]]:
        """Yield, for each term, the columns that are multiplied."""
        return filter(self._is_new, self._all_factors())

    def _all_factors(self) -> Iterator[tuple[int, ...]]:
        for power in range(1, self.degree + 1):
            yield from itertools.combinations_with_replacement(range(self.n_columns), power)

    def names(self, columns: Sequence[str]) -> list[str]:
        if self.degree == 1:
            return list(columns)
        if self.origin:
            columns = [f"({c}{-o:+.15g})" if o else c for c, o in zip(columns, self.origin)]
        return [
            "*".join(columns[j] + (f"^{k}" if k > 1 else "") for j, k in Counter(term).items())
            for term in self.factors()
        ]

    def multiplied_out(self, weights: Array) -> Array:
        """Return the same polynomials in powers of x itself.

        The last axis ends in the intercept.
        """
        if not self.origin:
            return weights
        return np.asarray(weights.reshape(-1, weights.shape[-1]) @ self._binomials).reshape(
            weights.shape
        )

    @cached_property
    def _binomials(self) -> sparse.csr_array:
        """Return a matrix whose row i holds the powers of x that make up term i."""
        places = {term: i for i, term in enumerate([*self.factors(), ()])}
        entries = []
        for term, i in places.items():
            choices = [
                [
                    ((j,) * kept, math.comb(power, kept) * np.power(-self.origin[j], power - kept))
                    for kept in range(0 if self.origin[j] else power, power + 1)
                ]
                for j, power in Counter(term).items()
            ]
            for choice in itertools.product(*choices):
                part = tuple(j for factors, _ in choice for j in factors)
                entries.append((math.prod(size for _, size in choice), i, places[part]))
        sizes, rows, columns = zip(*entries)
        return sparse.csr_array((sizes, (rows, columns)), dtype=np.float64)

    def _products(self) -> Iterator[tuple[slice, int, slice]]:
        """Yield (terms, column, earlier terms), where terms = column × earlier terms."""
        starts, end = list(range(self.n_columns)), self.n_columns
        for _ in range(1, self.degree):
            at = end
            for column, start in enumerate(starts):
                starts[column] = at
                yield slice(at, at + end - start), column, slice(start, end)
                at += end - start
            end = at

    def expand(self, X: Storage) -> Storage:
        if self.degree == 1:
            return X
        products = self._all_products(X)
        return products if self._kept is None else products.columns(self._kept)

    def _all_products(self, X: Storage) -> Storage:
        if self.origin:
            X = X.shifted(np.array(self.origin))
        return self._expand_sparse(X) if X.is_sparse else self._expand_dense(X.dense())

    def _expand_dense(self, X: Array) -> Dense:
        terms = np.empty((len(X), self._n_products), order="F")
        terms[:, : self.n_columns] = X
        for new, column, earlier in self._products():
            np.multiply(terms[:, column, None], terms[:, earlier], out=terms[:, new])
        return Dense(terms)

    def _expand_sparse(self, X: Storage) -> Csr:
        from sklearn.preprocessing import PolynomialFeatures

        matrix = sparse.csr_array(X.csr(), dtype=np.float64)
        terms = PolynomialFeatures(self.degree, include_bias=False).fit_transform(matrix)
        return Csr(sparse.csr_array(terms).sorted_indices())

    def expand_precisely(self, X: Array) -> tuple[Array, Array]:
        """Return the terms and their rounding errors, which an ill-conditioned fit magnifies."""
        terms = X if self.degree == 1 else self._all_products(Dense(X)).dense()
        errors = np.zeros_like(terms)
        for new, column, earlier in self._products():
            factor = terms[:, column, None]
            errors[:, new] = two_product(factor, terms[:, earlier])[1] + factor * errors[:, earlier]
        if self._kept is None:
            return terms, errors
        return terms[:, self._kept], errors[:, self._kept]

    def __call__(self, block: Block) -> Block:
        return replace(block, X=self.expand(block.X))

    def row_size(self, source: Source) -> float:
        return min(math.comb(math.ceil(source.row_size) + self.degree, self.degree), self.n_terms)

    def applied_to(self, source: Source) -> Source:
        return source.map(self, self.n_terms, self.row_size(source)) if self.degree > 1 else source
