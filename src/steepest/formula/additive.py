"""The encoder of a formula that has penalised terms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.base import Storage
from steepest.fitting.objective.blocks import TermBlock
from steepest.formula.interactions import Factor, FormulaEncoder
from steepest.formula.terms.base import Term
from steepest.formula.terms.grids import GRIDS
from steepest.formula.terms.penalised import Effect, Penalised
from steepest.formula.terms.pieces import Piece, in_slots
from steepest.formula.terms.smooth import Smooth
from steepest.formula.terms.surface import Surface
from steepest.formula.terms.varying import Varying
from steepest.reading.formats.part import distinct


@dataclass(frozen=True)
class AdditiveEncoder(FormulaEncoder):
    """Encodes a formula that has penalised terms. Any text must be the last of `products`."""

    @cached_property
    def _effects(self) -> list[Effect | None]:
        return [penalised_effect([self.terms[k] for k, _ in factors]) for factors in self.products]

    @cached_property
    def members(self) -> dict[str, list[Term]]:
        terms = [[self.terms[k] for k, _ in factors] for factors in self.products]
        titles = (
            effect.title if effect else ":".join(term.title for term in multiplied)
            for effect, multiplied in zip(self._effects, terms)
        )
        return dict(zip(distinct(list(titles)), terms))

    @property
    def effects(self) -> dict[str, Effect]:
        return {title: effect for title, effect in zip(self.members, self._effects) if effect}

    def _widths(self, factors: Sequence[Factor]) -> list[int]:
        piece_widths = (self.term_of(factor).widths for factor in reversed(factors))
        return list(map(math.prod, itertools.product(*piece_widths)))

    @cached_property
    def blocks(self) -> list[TermBlock]:
        blocks, slot, column = [], 0, 0
        for title, factors, effect in zip(self.members, self.products, self._effects):
            for width in self._widths(factors):
                slots, mixings = (effect.slots, effect.mixings()) if effect else (1, None)
                block = TermBlock.of(
                    title, slice(slot, slot + slots), slice(column, column + width), mixings
                )
                blocks.append(block._replace(bounds=effect.bounds()) if effect else block)
                slot, column = slot + slots, column + width
        return blocks

    @cached_property
    def groups(self) -> dict[str, Array]:
        """Return each term's columns of X.

        They come from the widths and not the names, which are too slow to work out in a search.
        """
        ends = np.cumsum([0, *(sum(self._widths(factors)) for factors in self.products)])
        return {title: np.arange(*ends[k : k + 2]) for k, title in enumerate(self.members)}

    @property
    def width(self) -> int:
        return sum(map(len, self.groups.values()))

    @property
    def uses_codes(self) -> bool:
        return True

    @cached_property
    def row_size(self) -> int:
        return sum(
            (effect.slots or 100) if effect else len(self._widths(factors))
            for factors, effect in zip(self.products, self._effects)
        )

    def _joined(self, pieces: list[Piece], rows: int) -> Storage:
        return in_slots(pieces, rows)

    def __call__(self, block: Block) -> Block:
        return replace(block, X=self.encode(block), text=None)


def penalised_effect(terms: Sequence[Term]) -> Effect | None:
    """Return the penalised effect that a product of terms makes, or None if it makes none."""
    penalised = [term for term in terms if isinstance(term, Penalised)]
    match terms:
        case [Penalised() as alone]:
            return alone
        case _ if len(penalised) == len(terms) in GRIDS:
            return Surface(penalised)
        case [Smooth() as curve, by] if curve.by and len(by.widths) == 1:
            return Varying(curve, by)
    return None
