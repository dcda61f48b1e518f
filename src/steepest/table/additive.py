"""Trains a model with penalised terms, after the search for them if there is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from steepest.data.block import Block
from steepest.data.design import Design
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.fitting.effects.absorbed import FixedEffects
from steepest.fitting.mixed.model import Mixed
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.reml import Reml
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.validation.text import choose_text_variance
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.learning import learn_term
from steepest.formula.terms.base import Call, Term
from steepest.inference.weights import Weighting
from steepest.table.auto.search import search
from steepest.table.dataset import Dataset
from steepest.table.mixed import MixedTrained, require_estimable
from steepest.table.trained import Trained


def train_additive(dataset: Dataset, encoder: AdditiveEncoder, rows: Source) -> Trained:
    """Search for any automatic terms, choose each term's penalty by REML, and fit."""
    _require_one_score(dataset, encoder)
    if dataset.loaded.roles.absorbed:
        return _train_beside_fixed_effects(dataset, encoder, rows)
    start, earlier = partial(_start, dataset), None
    if columns := {column.place: column for column in dataset.columns if column.is_automatic}:
        profile = dataset.profile_of(rows)

        @cache
        def axis_of(place: int, sides: int, k: int) -> Term:
            call = Call("", "s", {"k": k} if k else {}, sides)
            return learn_term(replace(columns[place], call=call), profile, rows)

        counts_copies = any(column.counts_copies for column in columns.values())
        chosen = search(encoder, axis_of, columns, rows, start, counts_copies)
        encoder, earlier = chosen.encoder, chosen.fit
    if encoder.random_terms:
        return _train_mixed(dataset, encoder, rows, earlier)
    reml = _start(dataset, encoder, rows, earlier, encoder.names)
    reml.tune(roughly=earlier is not None)
    if reml.layout.is_text.any():
        choose_text_variance(reml)
    fit = reml.fit()
    reml.conclude()
    return Trained(encoder, reml.design, fit, rows, None, _aliased(reml, encoder), reml)


def _train_mixed(
    dataset: Dataset, encoder: AdditiveEncoder, rows: Source, earlier: Reml | None
) -> Trained:
    design, observations = _in_observations(dataset, dataset.design(encoder, rows))
    require_estimable(encoder, design, dataset, observations)
    mixed = Mixed(design, encoder.blocks, dataset.recipe, observations, earlier)
    mixed.tune()
    fit = mixed.fit()
    mixed.conclude()
    return MixedTrained(encoder, design, fit, rows, None, _aliased(mixed, encoder), mixed)


def _train_beside_fixed_effects(
    dataset: Dataset, encoder: AdditiveEncoder, rows: Source
) -> Trained:
    """Take the effects out at each of Newton's steps, and choose the penalties on what is left."""
    design, _ = _in_observations(dataset, dataset.design(encoder, rows))
    effects = FixedEffects(design, dataset.recipe, dataset.loaded.level_numbers, keeps_columns=True)
    _, observations = _in_observations(dataset, effects.design)  # which has dropped some rows
    # Taking the effects out fills every column, so no term is sparse any more.
    blocks = [block.filled() for block in encoder.blocks]
    rank = effects.levels.rank(effects.working.projection.normal)
    reml: Reml | None = None

    def fit_terms(within: Design, recipe: Recipe, start: WarmStart | None, tunes: bool) -> Fit:
        nonlocal reml
        reml = Reml(within, blocks, recipe, observations - rank, reml)
        if tunes:
            reml.tune()
        return reml.fit()

    absorbed = effects.fit(fit_terms)
    assert reml
    reml.conclude()
    rows = rows.map(absorbed.levels.only_kept)
    groups = encoder.groups
    lost = [title for title in encoder.effects if np.isin(groups[title], effects.determined).all()]
    aliased = [*lost, *_aliased(reml, encoder)]
    return Trained(encoder, absorbed.design, absorbed.fit, rows, absorbed, aliased, reml)


def _require_one_score(dataset: Dataset, encoder: AdditiveEncoder) -> None:
    if len(dataset.classes or ()) <= 2:
        return
    for title, effect in encoder.effects.items():
        if effect.bounds() is not None:
            raise InputError(
                f"{title} needs a regression or two classes: the probabilities of several add up "
                "to 1, so they cannot all rise or all fall. Leave the shape out, or merge classes."
            )


def _aliased(reml: Reml, encoder: AdditiveEncoder) -> list[str]:
    layout = reml.layout
    columns = layout.free_columns[reml.is_aliased[layout.is_free]]
    return [encoder.names[j] for j in columns if j < layout.width]


def _start(
    dataset: Dataset,
    encoder: AdditiveEncoder,
    rows: Source,
    earlier: Reml | None,
    names: Sequence[str] = (),
) -> Reml:
    """Set up the choice of penalties. The search gives no `names`, which are slow to work out."""
    design, observations = _in_observations(dataset, dataset.unnamed_design(encoder, rows))
    design = design.named(names) if names else design
    return Reml(design, encoder.blocks, dataset.recipe, observations, earlier)


def _in_observations(dataset: Dataset, design: Design) -> tuple[Design, float]:
    """Return the design with its weights counted in observations, and the number of those.

    A penalty is weighed against the number of observations, and not the weights' own units.
    """
    weighting = Weighting.of(design, dataset.weight_kind)
    if (factor := weighting.information / weighting.total) != 1:
        design = design.over(design.inputs.map(partial(_rescaled, factor)))
    return design, weighting.observations


def _rescaled(factor: float, block: Block) -> Block:
    return replace(block, weight=block.weights * factor)
