"""Learns an encoder from the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.formula.encoder import Encoder, TermEncoder
from steepest.formula.interactions import coded
from steepest.formula.mixed import encoder_class, learn_mixed_encoder
from steepest.formula.terms import TERMS, term_asked_for
from steepest.formula.terms.base import Column, Term
from steepest.reading.profile import Profile

_MOST_VALUES = 10_000_000  # past this, knots come from evenly spaced rows
_MOST_TEXTS = 200_000  # and past this, words do
_MOST_COPIES = 200_000  # past this, a small table's count weights are scaled down to place knots


def learn_encoder(
    columns: Sequence[Column],
    profile: Profile,
    rows: Source,
    has_gaps: bool,
    has_intercept: bool,
    products: Sequence[Sequence[int]] | None,
) -> Encoder:
    """Learn a term for each column, and return the encoder of those terms.

    `products` are those of a formula, by the columns' places. A column that is empty or constant in
    these rows is left out, with any product that it is in.
    """
    varying = [column for column in columns if profile.column(column.place).varies]
    terms = [learn_term(column, profile, rows) for column in varying]
    places = [column.place for column in varying]
    if products is not None:
        numbers = {place: k for k, place in enumerate(places)}
        kept = [
            [numbers[place] for place in product]
            for product in products
            if numbers.keys() >= set(product)
        ]
        kept.sort(key=lambda members: terms[members[0]].reads_text)
        if any(term.is_grouping for term in terms):
            return learn_mixed_encoder(terms, places, has_gaps, has_intercept, kept, rows)
        return encoder_class(terms)(terms, places, has_gaps, coded(terms, kept, has_intercept))
    for k, term in enumerate(() if has_intercept else terms):
        if whole := term.without_baseline():  # as in R, the first column of labels keeps them all
            terms[k] = whole
            break
    return TermEncoder(terms, places, has_gaps)


def learn_term(column: Column, profile: Profile, rows: Source) -> Term:
    def values() -> Array:
        step = 1 + rows.n_rows // _MOST_VALUES
        if column.counts_copies:
            weight = rows.total(lambda block: block.weights.sum())
            unit = max(1.0, weight / max(_MOST_COPIES, min(4 * rows.n_rows, _MOST_VALUES)))
            return np.concatenate(rows.total(partial(_copies, column.place, unit)))
        return np.concatenate(rows.total(partial(_present, column.place, step)))

    def texts() -> list[str]:
        return list(rows.total(partial(_texts, column.reader.name, 1 + rows.n_rows // _MOST_TEXTS)))

    kind = term_asked_for(column.call) if column.call else TERMS[column.reader.kind]
    return kind.learn(replace(column, values=values, texts=texts), profile.column(column.place))


def _present(place: int, step: int, block: Block) -> list[Array]:
    values = block.X.column(place)[::step]
    return [values[(block.weights[::step] > 0) & ~np.isnan(values)]]


def _copies(place: int, unit: float, block: Block) -> list[Array]:
    """Repeat each value once for each `unit` of its weight. The extremes are always there."""
    values = block.X.column(place)
    used = (block.weights > 0) & ~np.isnan(values)
    if not used.any():
        return [values[used]]
    order = np.argsort(values[used])
    counts = np.diff(np.round(np.cumsum(block.weights[used][order]) / unit), prepend=0)
    counts[[0, -1]] = np.maximum(counts[[0, -1]], 1)
    return [np.repeat(values[used][order], counts.astype(np.intp))]


def _texts(name: str, step: int, block: Block) -> list[str]:
    assert block.text is not None
    return list(block.text[name][::step][block.weights[::step] > 0])
