"""Fits every column, adds surfaces in rounds, and drops whatever turns out to do nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Block, joined
from steepest.data.folds import mixed
from steepest.data.source import MemorySource, Source
from steepest.fitting.reml import Reml
from steepest.formula.additive import AdditiveEncoder
from steepest.progress import announce
from steepest.table.auto.crossing import AxisOf, Crossing, with_crossings
from steepest.table.auto.selection import Selection

SEARCHED_ROWS = 60_000
_MOST_ROUNDS = 5
_MOST_PAIRED = 100  # columns
_LEAST_FREEDOM = 0.1  # of a term that is worth listing

# From the terms, the parsed rows and an earlier fit to start from.
Start = Callable[[AdditiveEncoder, Source, Reml | None], Reml]


@dataclass(frozen=True)
class Found:
    encoder: AdditiveEncoder
    fit: Reml  # to the rows that were searched, from which a fit to all of them can start


def search(
    encoder: AdditiveEncoder,
    axis_of: AxisOf,
    places: Collection[int],
    rows: Source,
    start: Start,
    counts_copies: bool,
) -> Found:
    """Add the surfaces that help, and drop the terms that do nothing.

    `places` are those of the parsed columns that may be paired or dropped.
    """
    sample = _sample(rows)
    whole = encoder
    encoder = encoder.with_products(
        [p for p in encoder.products if not encoder.terms[p[0][0]].reads_text]
    )
    fit = start(encoder, sample, None)
    fit.tune(roughly=True)
    has_signal, taken = _has_signal(fit), list[Crossing]()
    paired = _strongest(encoder, fit, places)
    if len(paired) > 1:
        selection = Selection(paired, axis_of, sample.block, counts_copies)
        selection.is_wary = not has_signal
        for _ in range(_MOST_ROUNDS):
            announce("search", f"Looking for pairs and triples: {len(taken)} so far")
            encoded = joined(fit.objective.source.total(lambda block: [block]))
            new = selection.next_crossings(fit, encoded, taken)
            if not new:
                break
            is_first = not taken
            # A finer surface takes the place of the one with the same columns.
            variances = {crossing.places: new[crossing] for crossing in new if not crossing.k}
            taken = list({crossing.places: crossing for crossing in (*taken, *new)}.values())
            crossed = with_crossings(encoder, axis_of, taken)
            fit = start(crossed, sample, fit)
            for title, variance in zip(reversed(crossed.members), reversed(variances.values())):
                fit.variances[fit.layout.components.index((title, 0))] = variance
            fit.tune(roughly=True)
            if len(new) < 3 and not is_first:
                break
    whole = with_crossings(whole, axis_of, taken)
    kept = {place for crossing in taken for place in crossing.places}
    idle = _idle(fit, has_signal or bool(taken))
    products = [
        factors
        for title, factors in zip(whole.members, whole.products)
        if title not in idle
        or whole.places[factors[0][0]] in kept
        or whole.places[factors[0][0]] not in places
    ]
    return Found(whole.with_products(products), fit)


def _sample(rows: Source) -> MemorySource:
    """Draw the rows to search by their lines, so that it does not matter how they are stored."""
    return MemorySource(joined(rows.total(partial(_drawn, SEARCHED_ROWS / rows.n_rows))))


def _drawn(share: float, block: Block) -> list[Block]:
    assert block.line is not None
    is_drawn = (mixed(block.line.view(np.uint64)) >> np.uint64(11)) < share * 2.0**53
    return [replace(block, text=None)[is_drawn & (block.weights > 0)]]


def _has_signal(fit: Reml) -> bool:
    """Return whether the fit explains more than chance would.

    On pure noise, each component gains a little by chance, and some gain a good deal.
    """
    together, by_component = fit.evidence()
    count = max(1, len(fit.layout.components))
    return bool(
        together > 0.4 * count + 2.5 * math.sqrt(count) + 4
        or by_component.max(initial=0) > 2 * math.log(count) + 6
    )


def _idle(fit: Reml, has_signal: bool) -> set[str]:
    freedoms = fit.by_term()
    return {
        title for title, freedom in freedoms.items() if freedom < _LEAST_FREEDOM or not has_signal
    }


def _strongest(encoder: AdditiveEncoder, fit: Reml, places: Collection[int]) -> list[int]:
    freedoms = fit.by_term()
    strengths = {
        place: freedoms[term.title]
        for term, place in zip(encoder.terms, encoder.places)
        if place in places and term.title in freedoms
    }
    return sorted(sorted(strengths, key=lambda place: -strengths[place])[:_MOST_PAIRED])
