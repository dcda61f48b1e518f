"""Trains a model whose formula has instruments."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steepest.data.design import NARROW
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.fitting.effects.absorbed import FixedEffects
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.two_stages import TwoStages
from steepest.fitting.validation.search import fit_model
from steepest.formula.interactions import FormulaEncoder
from steepest.formula.language import Formula
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained

_OTHER, _INSTRUMENTED, _INSTRUMENT = range(3)  # in the order that the formula has them


def _role(formula: Formula, product: list[int]) -> int:
    if product in formula.instruments:
        return _INSTRUMENT
    return _INSTRUMENTED if product in formula.instrumented else _OTHER


def train_with_instruments(
    dataset: Dataset, encoder: FormulaEncoder, rows: Source, checkpoints: Checkpoints
) -> Trained:
    """`encoder` has the instruments too. The model that is returned predicts without them."""
    formula, recipe = dataset.loaded.roles.formula, dataset.recipe
    assert formula
    if encoder.width > NARROW:
        raise InputError(
            f"Instruments allow {NARROW:,} terms in all. Absorb the largest column of labels, as "
            "in 'y ~ x | column | d ~ z'."
        )
    features = list(dataset.loaded.features)
    products = [sorted(features[encoder.places[k]] for k, _ in own) for own in encoder.products]
    roles = [_role(formula, product) for product in products]
    kinds = np.repeat(roles, [len(columns) for columns in encoder.groups.values()])

    whole, columns = dataset.design(encoder, rows), np.arange(encoder.width)
    effects = (
        FixedEffects(whole, recipe, dataset.loaded.level_numbers) if formula.absorbed else None
    )
    if effects:
        whole, recipe = effects.working.within, effects.recipe
        columns = np.delete(columns, effects.determined)
    others, instrumented, _ = np.bincount(kinds[columns], minlength=3)
    stages = TwoStages.of(whole, recipe.fit_intercept, others, instrumented)
    design = stages.second_stage()
    fit = fit_model(design, recipe, checkpoints=checkpoints)

    own = encoder.with_products(
        [p for p, role in zip(encoder.products, roles) if role != _INSTRUMENT]
    )
    own = replace(own, omitted=[j for j in encoder.omitted if j < own.width])
    left_out = np.setdiff1d(np.arange(own.width), columns[stages.columns]).tolist()
    aliased = [own.names[j] for j in left_out]
    absorbed = effects.with_fit(design, fit, stages.columns) if effects else None
    if absorbed:
        fit, rows = absorbed.fit, rows.map(absorbed.levels.only_kept)
    return Trained(own.without(left_out), design, fit, rows, absorbed, aliased, stages=stages)
