"""Trains a model with penalised terms, after the search for them if there is one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from steepest.additive.problem import Problem
from steepest.additive.reml import Reml
from steepest.additive.result import AdditiveInference, as_fit
from steepest.additive.text import choose_text_variance
from steepest.auto.search import search
from steepest.data.block import Block
from steepest.data.source import Source
from steepest.inference.inference import Inference
from steepest.inference.weights import Weighting
from steepest.tables.dataset import Dataset
from steepest.tables.trained import Trained
from steepest.terms.additive import AdditiveEncoder
from steepest.terms.base import Call, Term
from steepest.terms.learning import learn_term


@dataclass(frozen=True, kw_only=True)
class TrainedAdditive(Trained):
    state: Reml

    def inference(self, dataset: Dataset) -> Inference:
        return AdditiveInference(
            self.design, self.fit, dataset.classes, dataset.error_options, self.state
        )

    @property
    def freedoms(self) -> dict[str, float]:
        return self.state.by_term()


def train_additive(dataset: Dataset, encoder: AdditiveEncoder, rows: Source) -> Trained:
    start, earlier = partial(_start, dataset), None
    if columns := {each.place: each for each in dataset.columns if each.is_automatic}:
        profile = dataset.profile_of(rows)

        def axis_of(place: int, rows: Source) -> Term:
            return learn_term(replace(columns[place], call=Call("", "s", {}, True)), profile, rows)

        found = search(encoder, axis_of, columns, rows, start)
        encoder, earlier = found.encoder, found.fit
    state = start(encoder, rows, earlier)
    state.tune(roughly=earlier is not None)
    if state.layout.is_text.any():
        choose_text_variance(state)
    state.finish()
    state.conclude()
    design = state.problem.design.named(encoder.names)
    return TrainedAdditive(encoder, design, as_fit(state, encoder.names), rows, state=state)


def _start(dataset: Dataset, encoder: AdditiveEncoder, rows: Source, earlier: Reml | None) -> Reml:
    design = dataset.unnamed_design(encoder, rows)
    recipe = dataset.recipe
    weighting = Weighting.of(
        design, dataset.options.weight_kind or recipe.family.default_weight_kind, None
    )
    if (factor := weighting.information / weighting.total) != 1:
        design = design.over(design.inputs.map(partial(_rescaled, factor)))
    problem = Problem(
        design, encoder.spans, recipe.family_for(design.n_classes), recipe.fit_intercept
    )
    return Reml(problem, recipe, weighting.observations, earlier)


def _rescaled(factor: float, block: Block) -> Block:
    """A penalty is weighed against the number of observations, and not the weights' own units."""
    return replace(block, weight=block.weights * factor)
