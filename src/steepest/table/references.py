"""Keeps a reference level that a formula names as the level that the others are measured against.

Leaving out the last of some dependent columns, as R does, would make that column's level the
reference. So columns are left out in another order, and the fit stops if no order will do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.arguments import is_number
from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.source import Source
from steepest.errors import InputError, listing
from steepest.fitting.diagnosis import aliased_columns
from steepest.fitting.effects.absorbed import FixedEffects
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.encoder import Encoder
from steepest.formula.interactions import Factor, FormulaEncoder
from steepest.formula.terms.base import Call
from steepest.formula.terms.category import references_asked_for
from steepest.table.dataset import Dataset


def keeping_references(
    dataset: Dataset, encoder: Encoder, rows: Source
) -> tuple[Encoder, list[str]]:
    """Return the encoder without the columns that would displace a named reference.

    Also return the names of those that the user should hear of: all but the references' own.
    """
    if not (isinstance(encoder, FormulaEncoder) and (named := _named(dataset, encoder))):
        return encoder, []
    encoder = _with_baselines(dataset, encoder, rows, named)
    if not _leaves_columns_out(dataset, encoder):
        return encoder, []
    contrasts, references = _columns(encoder, named)
    measured = [j for columns in contrasts.values() for j in columns]
    others = np.setdiff1d(np.arange(encoder.width), [*measured, *references]).tolist()
    left_out = _determined(dataset, encoder, rows, [*measured, *others, *references[::-1]])
    return encoder.without(left_out), [encoder.names[j] for j in left_out if j not in references]


def require_references(
    dataset: Dataset, encoder: Encoder, rows: Source, aliased: Sequence[str]
) -> None:
    """Refuse a fit whose levels are not all measured against the reference that was named."""
    if not (isinstance(encoder, FormulaEncoder) and (named := _named(dataset, encoder))):
        return
    for k, call in named.items():
        term = encoder.terms[k]
        fitted = set(map(term.reader().code, term.labels))
        for wanted in references_asked_for(call):
            is_position = call.function == "relevel" and not isinstance(wanted, str)
            if not is_position and term.reader().code(wanted) not in fitted:
                raise InputError(
                    f"No row that is fitted has the level {wanted!r} of {term.name!r} to measure "
                    f"against. Their levels are {listing(term.labels, 20)}."
                )
    if not (aliased and _leaves_columns_out(dataset, encoder)):
        return
    contrasts, _ = _columns(encoder, named)
    earlier: list[int] = []
    for title, columns in contrasts.items():
        # A column that is determined without its fellows' help takes nothing from their meaning.
        if lost := [j for j in columns if encoder.names[j] in aliased]:
            harmless = _determined(dataset, encoder, rows, [*earlier, *lost])
            if displacing := [encoder.names[j] for j in lost if j not in harmless]:
                raise InputError(
                    f"The levels of {title} cannot all be measured against the reference that "
                    "was named, because the fixed effects or other terms determine a combination "
                    "of them. Merge another level with the reference, as i(x, ref=c(1, 2)) does; "
                    "leave out such a term; or leave out ref= to measure against "
                    f"{listing(displacing)} as well."
                )
        earlier += columns


def _named(dataset: Dataset, encoder: FormulaEncoder) -> dict[int, Call]:
    """Return the calls that name a reference, by their terms' places in the encoder."""
    calls = {column.place: column.call for column in dataset.columns}
    return {
        k: call
        for k, place in enumerate(encoder.places)
        if (call := calls[place]) and "ref" in call.settings and not encoder.terms[k].is_penalised
    }


def _leaves_columns_out(dataset: Dataset, encoder: FormulaEncoder) -> bool:
    """Say whether dependent columns are left out. A penalty shares their effect instead."""
    is_plain = is_number(dataset.recipe.alpha, 0, 0) and not isinstance(encoder, AdditiveEncoder)
    return is_plain and encoder.width <= NARROW


def _with_baselines(
    dataset: Dataset, encoder: FormulaEncoder, rows: Source, named: Iterable[int]
) -> FormulaEncoder:
    """Take a reference's columns out of each interaction where the model loses nothing by it.

    This is R's rule, but it goes by the rows. So it also sees that fixed effects of units span
    `treated`, in `C(period, ref=3):treated`.
    """

    def rank(candidate: FormulaEncoder) -> int | None:
        unpenalised = [
            factors
            for factors in candidate.products
            if not any(candidate.terms[k].is_penalised for k, _ in factors)
        ]
        plain = FormulaEncoder(candidate.terms, candidate.places, candidate.has_gaps, unpenalised)
        if plain.width > NARROW:
            return None
        return plain.width - len(_determined(dataset, plain, rows, range(plain.width)))

    whole = [
        (place, k)
        for place, factors in enumerate(encoder.products)
        for k in named
        if len(factors) > 1 and (k, True) in factors
    ]
    if not whole or (full_rank := rank(encoder)) is None:
        return encoder
    for place, k in whole:
        products = list(encoder.products)
        products[place] = _against_baselines(products[place], [k])
        if rank(smaller := replace(encoder, products=products)) == full_rank:
            encoder = smaller
    return encoder


def _against_baselines(factors: Sequence[Factor], terms: Iterable[int]) -> list[Factor]:
    return [(k, is_whole and k not in terms) for k, is_whole in factors]


def _columns(
    encoder: FormulaEncoder, named: Iterable[int]
) -> tuple[dict[str, list[int]], list[int]]:
    """Return, by product, the columns that have a named reference; and the references' own.

    Labels that stand in for the intercept each have their own, so none is a reference.
    """
    products = [
        _against_baselines(factors, named) if len(factors) > 1 else factors
        for factors in encoder.products
    ]
    kept = set(replace(encoder, products=products).names)
    contrasts: dict[str, list[int]] = {}
    references: list[int] = []
    for (title, columns), factors in zip(encoder.groups.items(), encoder.products):
        if any(k in named for k, _ in factors):
            contrasts[title] = [j for j in columns.tolist() if encoder.names[j] in kept]
            references += [j for j in columns.tolist() if encoder.names[j] not in kept]
    return contrasts, references


def _determined(
    dataset: Dataset, encoder: Encoder, rows: Source, order: Sequence[int]
) -> list[int]:
    """Return those of the columns that the fixed effects, or earlier ones in `order`, determine."""
    design, columns = dataset.design(encoder, rows), np.array(order, np.intp)
    size = min(len(columns), design.inputs.row_size)
    design = Design(
        design.inputs.map(partial(_in_order, columns), len(columns), size), design.n_classes
    )
    recipe = replace(dataset.recipe, alpha=0.0, l1_ratio=0.0)
    if dataset.loaded.roles.absorbed:
        places = FixedEffects(design, recipe, dataset.loaded.level_numbers).determined
    else:
        places = aliased_columns(recipe.objective_on(design))
    return sorted(order[place] for place in places)


def _in_order(columns: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(columns))
