"""Trains a model with penalised terms, after the search for them if there is one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Block
from steepest.data.design import Design
from steepest.data.source import Source
from steepest.data.storages.csr import Csr, csr_view
from steepest.fitting.absorbed import FixedEffects
from steepest.fitting.additive.problem import Problem
from steepest.fitting.additive.reml import Reml
from steepest.fitting.additive.result import as_fit
from steepest.fitting.additive.text import choose_text_variance
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.state import WarmStart
from steepest.formula.additive import AdditiveEncoder
from steepest.formula.learning import learn_term
from steepest.formula.terms.base import Call, Term
from steepest.inference.inference import Inference
from steepest.inference.penalised import AdditiveInference
from steepest.inference.weights import Weighting
from steepest.table.auto.search import search
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained


@dataclass(frozen=True, kw_only=True)
class TrainedAdditive(Trained):
    state: Reml

    def inference(self, dataset: Dataset) -> Inference:
        return AdditiveInference(
            self.design, self.fit, dataset.classes, dataset.error_options, self.state, self.absorbed
        )

    @property
    def freedoms(self) -> dict[str, float]:
        return self.state.by_term()


def train_additive(dataset: Dataset, encoder: AdditiveEncoder, rows: Source) -> Trained:
    if dataset.loaded.roles.absorbed:
        return _train_beside_fixed_effects(dataset, encoder, rows)
    start, earlier = partial(_start, dataset), None
    if columns := {column.place: column for column in dataset.columns if column.is_automatic}:
        profile = dataset.profile_of(rows)

        def axis_of(place: int, rows: Source) -> Term:
            return learn_term(replace(columns[place], call=Call("", "s", {}, True)), profile, rows)

        counts_copies = any(column.counts_copies for column in columns.values())
        chosen = search(encoder, axis_of, columns, rows, start, counts_copies)
        encoder, earlier = chosen.encoder, chosen.fit
    state = start(encoder, rows, earlier)
    state.tune(roughly=earlier is not None)
    if state.layout.is_text.any():
        choose_text_variance(state)
    state.finish()
    state.conclude()
    design = state.problem.design.named(encoder.names)
    return TrainedAdditive(encoder, design, as_fit(state, encoder.names), rows, state=state)


def _train_beside_fixed_effects(
    dataset: Dataset, encoder: AdditiveEncoder, rows: Source
) -> Trained:
    design, _ = _in_observations(dataset, dataset.design(encoder, rows))
    effects = FixedEffects(design, dataset.recipe, keeps_columns=True)
    _, observations = _in_observations(dataset, effects.design)  # which has dropped some rows
    # Taking the effects out fills every column, so no term is sparse any more.
    spans = [span.filled() for span in encoder.spans]
    state: Reml | None = None

    def fit_terms(within: Design, recipe: Recipe, start: WarmStart | None, tunes: bool) -> Fit:
        nonlocal state
        within = within.over(within.inputs.map(_in_slots, is_sparse=True))
        problem = Problem(within, spans, recipe.family, has_intercept=False)
        state = Reml(problem, recipe, observations - effects.rank, state)
        if tunes:
            state.tune()
        state.finish()
        state.conclude()
        return as_fit(state, encoder.names)

    absorbed = effects.fit(fit_terms, dataset.error_options.is_sandwich)
    assert state
    rows = rows.map(absorbed.effects.only_known)
    aliased = [
        title
        for title in encoder.effects
        if np.isin(encoder.groups[title], effects.determined).all()
    ]
    return TrainedAdditive(
        encoder, absorbed.design, absorbed.fit, rows, absorbed, aliased, state=state
    )


def _in_slots(block: Block) -> Block:
    X = block.X.dense()
    rows, width = X.shape
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    return replace(block, X=Csr(csr_view(X.ravel(), columns, np.arange(rows + 1) * width, width)))


def _start(dataset: Dataset, encoder: AdditiveEncoder, rows: Source, earlier: Reml | None) -> Reml:
    design, observations = _in_observations(dataset, dataset.unnamed_design(encoder, rows))
    recipe = dataset.recipe
    problem = Problem(
        design, encoder.spans, recipe.family_for(design.n_classes), recipe.fit_intercept
    )
    return Reml(problem, recipe, observations, earlier)


def _in_observations(dataset: Dataset, design: Design) -> tuple[Design, float]:
    """Return the design with its weights counted in observations, and the number of those.

    A penalty is weighed against the number of observations, and not the weights' own units.
    """
    weighting = Weighting.of(design, dataset.weight_kind, None)
    if (factor := weighting.information / weighting.total) != 1:
        design = design.over(design.inputs.map(partial(_rescaled, factor)))
    return design, weighting.observations


def _rescaled(factor: float, block: Block) -> Block:
    return replace(block, weight=block.weights * factor)
