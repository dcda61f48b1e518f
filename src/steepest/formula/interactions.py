"""The encoder of a formula, whose terms are products of variables."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.features import MAX_TERMS, Sources
from steepest.data.storages.base import Storage
from steepest.errors import InputError
from steepest.formula.encoder import Encoder, TermEncoder
from steepest.formula.terms.base import Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.pieces import Piece, product, side_by_side
from steepest.reading.columns import Reader
from steepest.reading.formats.part import distinct
from steepest.reading.symbols import Symbol

# A variable's place in `terms`, and whether it keeps its baseline's column.
Factor = tuple[int, bool]


def coded(
    terms: Sequence[Term], products: Sequence[Sequence[int]], has_intercept: bool
) -> list[list[Factor]]:
    """Decide which variables of each product keep their baseline's column.

    By R's rule, labels lose their baseline only if the rest of the term is in the model.
    """
    coded_products: list[list[Factor]] = []
    earlier: dict[int, list[set[int]]] = {}  # the products so far that hold each variable
    is_label = [term.without_baseline() is not None for term in terms]
    for members in products:
        factors = []
        for k in members:
            rest = set(members) - {k}
            is_spanned = (
                has_intercept
                if not rest
                else any(rest <= product_so_far for product_so_far in earlier.get(min(rest), ()))
            )
            factors.append((k, is_label[k] and not is_spanned))
            has_intercept |= is_label[k] and not rest
        for k in members:
            earlier.setdefault(k, []).append(set(members))
        coded_products.append(factors)
    return coded_products


@dataclass(frozen=True)
class FormulaEncoder(TermEncoder):
    products: Sequence[Sequence[Factor]] = ()
    omitted: Sequence[int] = ()  # columns of X that earlier ones determine

    def term_of(self, factor: Factor) -> Term:
        term = self.terms[factor[0]]
        return (factor[1] and term.without_baseline()) or term

    @cached_property
    def _names_by_product(self) -> list[list[str]]:
        sizes = (
            math.prod(len(self.term_of(factor).names) for factor in factors)
            for factors in self.products
        )
        if sum(sizes) > MAX_TERMS:
            raise InputError(
                f"The formula makes over {MAX_TERMS:,} coefficients, which is the limit. Cross "
                "fewer levels, or absorb them after |."
            )
        return [
            [
                ":".join(reversed(parts))
                for pieces in itertools.product(
                    *(_names_by_piece(self.term_of(factor)) for factor in reversed(factors))
                )
                for parts in itertools.product(*pieces)
            ]
            for factors in self.products
        ]

    @cached_property
    def every_name(self) -> list[str]:
        """Return the names of the columns of X, including the omitted ones."""
        return distinct(list(itertools.chain(*self._names_by_product)), taken=["intercept"])

    @cached_property
    def _kept(self) -> Array:
        return np.delete(np.arange(len(self.every_name)), list(self.omitted))

    @cached_property
    def names(self) -> list[str]:
        return [self.every_name[j] for j in self._kept]

    @cached_property
    def groups(self) -> dict[str, Array]:
        ends = np.searchsorted(self._kept, np.cumsum([0, *map(len, self._names_by_product)]))
        return {title: np.arange(*ends[k : k + 2]) for k, title in enumerate(self.members)}

    @cached_property
    def members(self) -> dict[str, list[Term]]:
        terms = [[self.terms[k] for k, _ in factors] for factors in self.products]
        return dict(
            zip(
                distinct([":".join(term.title for term in multiplied) for multiplied in terms]),
                terms,
            )
        )

    @property
    def sources(self) -> Sources:
        return ()

    @cached_property
    def row_size(self) -> int:
        return sum(
            math.prod(len(self.term_of(factor).widths) for factor in factors)
            for factors in self.products
        )

    @property
    def is_identity(self) -> bool:
        return False

    def without(self, columns: Sequence[int]) -> Encoder:
        return replace(self, omitted=sorted([*self.omitted, *self._kept[list(columns)].tolist()]))

    def with_products(self, products: Sequence[Sequence[Factor]]) -> Self:
        """Return an encoder of these products, with only the terms that they use."""
        used = {
            k: place
            for place, k in enumerate(dict.fromkeys(k for factors in products for k, _ in factors))
        }
        renumbered = [[(used[k], is_whole) for k, is_whole in factors] for factors in products]
        terms = [self.terms[k] for k in used]
        places = [self.places[k] for k in used]
        renumbered.sort(key=lambda factors: terms[factors[0][0]].reads_text)
        return type(self)(terms, places, self.has_gaps, renumbered)

    def with_omitted(self) -> Encoder:
        return replace(self, omitted=()) if self.omitted else self

    def encode(self, parsed: Block) -> Storage:
        return self._only_kept(super().encode(parsed))

    def for_prediction(self, block: Block) -> Block:
        return replace(block, X=self._only_kept(super().for_prediction(block).X))

    def exported(self, read: Callable[[Reader], Symbol]) -> list[tuple[list[Basis], Array]]:
        @functools.cache
        def basis_of(factor: Factor) -> Basis:
            return self.term_of(factor).exported(read(self.term_of(factor).reader()))

        return [
            (list(map(basis_of, factors)), places)
            for factors, places in zip(self.products, self.places_by_product())
        ]

    def places_by_product(self) -> list[Array]:
        """Return an array for each product, with an axis for each of its factors' columns.

        It holds the column of X that each combination fills, or −1 for one that is omitted.
        """
        columns, by_product, start = np.full(len(self.every_name), -1), [], 0
        columns[self._kept] = np.arange(len(self._kept))
        for factors in self.products:
            widths = [self.term_of(factor).widths for factor in reversed(factors)]
            places = np.empty(list(map(sum, widths)), np.intp)
            # This must match `_pieces`, which takes a piece of each term, the first fastest.
            spans = (itertools.pairwise(np.cumsum([0, *piece_widths])) for piece_widths in widths)
            for pieces in itertools.product(*spans):
                part = places[tuple(slice(*span) for span in pieces)]
                part[...] = columns[start : start + part.size].reshape(part.shape)
                start += part.size
            by_product.append(places.T)
        return by_product

    def columns_of(self, factor: Factor, parsed: Block) -> Array:
        """Return the columns that one factor of a product has by itself."""
        pieces = self.term_of(factor).pieces(parsed, self.places[factor[0]])
        return side_by_side(pieces, len(parsed), False).dense()

    def _only_kept(self, X: Storage) -> Storage:
        return X.columns(self._kept) if self.omitted else X

    def _pieces(self, parsed: Block) -> list[Piece]:
        @functools.cache
        def pieces_of(factor: Factor) -> list[Piece]:
            return self.term_of(factor).pieces(parsed, self.places[factor[0]])

        return [
            functools.reduce(product, reversed(pieces))
            for factors in self.products
            for pieces in itertools.product(*map(pieces_of, reversed(factors)))
        ]


def _names_by_piece(term: Term) -> list[list[str]]:
    names = iter(term.names)
    return [list(itertools.islice(names, width)) for width in term.widths]
