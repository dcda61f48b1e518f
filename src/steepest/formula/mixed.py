"""The encoder of a formula that has random effects.

A random product, such as `g` times `t`, has a run of columns for each column of its slope. A run
has a column of X for each group, and so a single entry in each row.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.fitting.objective.blocks import TermBlock
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.encoder import RandomTerm
from steepest.formula.interactions import Factor, FormulaEncoder, coded
from steepest.formula.terms.base import Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.group import Group
from steepest.formula.terms.penalised import Effect
from steepest.formula.terms.pieces import Entries, Piece
from steepest.reading.columns import Reader
from steepest.reading.symbols import Symbol

Item = TypeVar("Item")
_MOST_EXPORTED = 1_000_000  # combinations of levels, which a query has to go through


class _Grouping(NamedTuple):
    """The groups that one column makes, or that several make together."""

    columns: Sequence[Group]
    places: Sequence[int]  # of the columns in the parsed blocks

    @property
    def name(self) -> str:
        return ":".join(column.name for column in self.columns)

    @property
    def shape(self) -> list[int]:
        return [len(column.shares) for column in self.columns]

    @property
    def combinations(self) -> Array:
        stored = self.columns[0].combinations
        return np.array(stored, np.intp) if stored else np.arange(self.shape[0])[None]

    def cells(self, parsed: Block) -> Array:
        """Number each row's combination of levels among all those that are possible, or give −1."""
        places = np.array(
            [own.places_of(own.cells(parsed, j)) for own, j in zip(self.columns, self.places)]
        )
        cells = np.ravel_multi_index(tuple(np.maximum(places, 0)), self.shape)
        return np.where((places < 0).any(axis=0), -1, cells)


@dataclass(frozen=True)
class RandomProduct:
    """The intercept or one other term before the bar, times the groups."""

    grouping: _Grouping
    slope: FormulaEncoder | None  # None for the intercept

    slots = 1  # in each of its blocks

    @property
    def title(self) -> str:
        effect = next(iter(self.slope.members)) if self.slope else "1"
        return f"({effect} | {self.grouping.name})"

    @property
    def effect_names(self) -> list[str]:
        return self.slope.names if self.slope else ["intercept"]

    @cached_property
    def _cells(self) -> Array:
        return np.ravel_multi_index(tuple(self.grouping.combinations), self.grouping.shape)

    @property
    def widths(self) -> list[int]:
        return [len(self._cells)] * len(self.effect_names)

    def _joined(self, names: Sequence[Sequence[str]]) -> list[str]:
        places = self.grouping.combinations
        parts = (np.array(own, object)[own_places] for own, own_places in zip(names, places))
        return list(map(":".join, zip(*parts)))

    @cached_property
    def levels(self) -> list[str]:
        columns = self.grouping.columns
        return self._joined([[name[len(c.name) + 1 :] for name in c.names] for c in columns])

    @cached_property
    def names(self) -> list[str]:
        groups = self._joined([column.names for column in self.grouping.columns])
        if not self.slope:
            return groups
        return [f"{group}:{effect}" for effect in self.effect_names for group in groups]

    def mixings(self) -> list[Array]:
        return []

    def bounds(self) -> None:
        return None

    def shape(self, coefficients: Array) -> str:
        return "varies by group"

    def groups_of(self, parsed: Block) -> Array:
        """Return each row's group, or −1 for one that training never saw."""
        cells = self.grouping.cells(parsed)
        if len(self.grouping.columns) == 1:
            return cells
        groups = np.minimum(np.searchsorted(self._cells, cells), len(self._cells) - 1)
        return np.where(self._cells[groups] == cells, groups, -1)

    def values_of(self, parsed: Block) -> Array:
        """Return what each of the group's effects is multiplied by, in each row."""
        if not self.slope:
            return np.ones((len(parsed), 1))
        return self.slope.for_prediction(parsed).X.dense()

    def pieces(self, parsed: Block, groups: Array) -> list[Piece]:
        """An unseen group has no effect, which is the mean of the groups' distribution."""
        codes, is_seen = np.maximum(groups, 0)[:, None], (groups >= 0)[:, None]
        values = self.values_of(parsed) * is_seen
        return [Entries(codes, values[:, [j]], width) for j, width in enumerate(self.widths)]

    def exported(self, read: Callable[[Reader], Symbol]) -> tuple[list[Basis], Array]:
        shape, count = self.grouping.shape, len(self._cells)
        if math.prod(shape) > max(count, _MOST_EXPORTED):
            raise InputError(
                f"The columns of {self.title} have over {_MOST_EXPORTED:,} combinations of levels, "
                "too many to export. Name each group in one column, and fit again."
            )
        bases = [column.exported(read(column.reader())) for column in self.grouping.columns]
        places = np.full(shape, -1)
        places.flat[self._cells] = np.arange(count)
        if not self.slope:
            return bases, places
        ((slope_bases, runs),) = self.slope.exported(read)
        by_run = np.add.outer(places, runs * count)
        by_run[places < 0] = -1
        return [*bases, *slope_bases], by_run


@dataclass(frozen=True)
class MixedEncoder(AdditiveEncoder):
    def _random_product(self, factors: Sequence[Factor]) -> RandomProduct | None:
        grouping = _grouping_of(self.terms, self.places, [k for k, _ in factors])
        slope = [factor for factor in factors if not self.terms[factor[0]].is_grouping]
        encoder = FormulaEncoder(self.terms, self.places, self.has_gaps, [slope]) if slope else None
        return RandomProduct(grouping, encoder) if grouping.columns else None

    @cached_property
    def _random(self) -> dict[tuple[Factor, ...], RandomProduct]:
        products = ((tuple(factors), self._random_product(factors)) for factors in self.products)
        return {factors: product for factors, product in products if product}

    @cached_property
    def _others(self) -> AdditiveEncoder:
        """Return an encoder of the products that are not random."""
        others = [factors for factors in self.products if tuple(factors) not in self._random]
        return AdditiveEncoder(self.terms, self.places, self.has_gaps, others)

    def _merged(
        self, of_others: Sequence[Item], of_random: Callable[[RandomProduct], Item]
    ) -> list[Item]:
        """Return an item for each product, given those of the products that are not random."""
        others, random = iter(of_others), self._random
        products = map(tuple, self.products)
        return [of_random(random[key]) if key in random else next(others) for key in products]

    @cached_property
    def _effects(self) -> list[Effect | None]:
        return self._merged(self._others._effects, lambda product: product)

    def _widths(self, factors: Sequence[Factor]) -> list[int]:
        product = self._random.get(tuple(factors))
        return product.widths if product else super()._widths(factors)

    @cached_property
    def _names_by_product(self) -> list[list[str]]:
        return self._merged(self._others._names_by_product, lambda product: product.names)

    @cached_property
    def row_size(self) -> int:
        return self._others.row_size + sum(len(own.widths) for own in self._random.values())

    @cached_property
    def _by_title(self) -> dict[str, RandomProduct]:
        titled = zip(self.members, map(tuple, self.products))
        return {title: self._random[key] for title, key in titled if key in self._random}

    @cached_property
    def random_terms(self) -> list[RandomTerm]:
        titles: dict[int, list[str]] = {}
        for title, product in self._by_title.items():
            titles.setdefault(product.grouping.columns[0].covariance, []).append(title)
        return [self._random_term(titles[number]) for number in sorted(titles)]

    def _random_term(self, titles: list[str]) -> RandomTerm:
        products = [self._by_title[title] for title in titles]
        effects = [name for product in products for name in product.effect_names]
        columns = np.concatenate([self.groups[title] for title in titles])
        return RandomTerm(
            products[0].grouping.name,
            products[0].levels,
            effects,
            titles,
            columns.reshape(len(effects), -1),
            products[0].groups_of,
            lambda parsed: np.hstack([product.values_of(parsed) for product in products]),
        )

    @cached_property
    def blocks(self) -> list[TermBlock]:
        blocks = list(super().blocks)
        for number, term in enumerate(self.random_terms):
            for k, block in enumerate(blocks):
                if block.title in term.titles:
                    blocks[k] = block._replace(grouping=term.grouping, covariance=number)
        return blocks

    def _pieces(self, parsed: Block) -> list[Piece]:
        groups: dict[str, Array] = {}

        def of_random(product: RandomProduct) -> list[Piece]:
            if (name := product.grouping.name) not in groups:
                groups[name] = product.groups_of(parsed)
            return product.pieces(parsed, groups[name])

        pieces = iter(self._others._pieces(parsed))
        of_others = [[next(pieces) for _ in self._widths(own)] for own in self._others.products]
        return [piece for own in self._merged(of_others, of_random) for piece in own]

    @cached_property
    def _other_columns(self) -> Array:
        """Return the place in X of each column of `_others`, and then −1."""
        return np.append(np.delete(np.arange(self.width), self.random_columns), -1)

    def places_by_product(self) -> list[Array]:
        """A random product has only some combinations of its factors, so it is left empty."""
        others = [self._other_columns[places] for places in self._others.places_by_product()]
        return self._merged(others, lambda _: np.empty(0, np.intp))

    def exported(self, read: Callable[[Reader], Symbol]) -> list[tuple[list[Basis], Array]]:
        parts = [(bases, self._other_columns[own]) for bases, own in self._others.exported(read)]
        for title, product in self._by_title.items():
            bases, places = product.exported(read)
            parts.append((bases, np.append(self.groups[title], -1)[places]))
        return parts

    def faults(self) -> list[str]:
        for product in self._random.values():
            grouping = product.grouping
            places = grouping.columns[0].combinations
            is_alone = len(grouping.columns) == 1 and not places
            if not is_alone and not (
                len(places) == len(grouping.columns)
                and len({len(own) for own in places}) == 1
                and all(min(own, default=-1) >= 0 for own in places)
                and all(max(own) < size for own, size in zip(places, grouping.shape))
                and (np.diff(product._cells) > 0).all()
            ):
                return [f"the groups of {product.title} are incomplete"]
        return []


def _grouping_of(terms: Sequence[Term], places: Sequence[int], members: Sequence[int]) -> _Grouping:
    groups = {k: term for k in members if isinstance(term := terms[k], Group)}
    return _Grouping(list(groups.values()), [places[k] for k in groups])


def learn_mixed_encoder(
    terms: Sequence[Term],
    places: Sequence[int],
    has_gaps: bool,
    has_intercept: bool,
    products: Sequence[Sequence[int]],
    rows: Source,
) -> MixedEncoder:
    """Return the encoder, with the combinations of levels that the training rows have.

    The terms before a bar are a formula of their own, which decides whether labels there keep
    their baseline.
    """
    by_grouping: dict[tuple[int, ...], list[list[int]]] = {(): []}
    for members in products:
        groups = tuple(k for k in members if terms[k].is_grouping)
        by_grouping.setdefault(groups, []).append([k for k in members if k not in groups])

    terms, factors = list(terms), coded(terms, by_grouping.pop(()), has_intercept)
    for members, effects in sorted(by_grouping.items()):
        for slope in coded(terms, sorted(effects, key=len), [] in effects):
            factors.append([*((k, False) for k in members), *slope])
        if len(members) > 1:
            grouping = _grouping_of(terms, places, members)
            if math.prod(grouping.shape) >= 2**62:
                raise InputError(
                    f"The columns of {grouping.name} have too many levels to combine. Name each "
                    "group in one column."
                )
            cells = np.unique(np.concatenate(rows.total(partial(_cells_in, grouping))))
            combinations = np.array(np.unravel_index(cells, grouping.shape)).tolist()
            terms[members[0]] = msgspec.structs.replace(
                terms[members[0]], combinations=combinations
            )
    return MixedEncoder(terms, places, has_gaps, factors)


def _cells_in(grouping: _Grouping, block: Block) -> list[Array]:
    return [np.unique(grouping.cells(block.counted()))]


def encoder_class(terms: Sequence[Term]) -> type[FormulaEncoder]:
    if any(term.is_grouping for term in terms):
        return MixedEncoder
    return AdditiveEncoder if any(term.is_penalised for term in terms) else FormulaEncoder
