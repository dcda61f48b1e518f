"""Trains a model on some of a dataset's rows: all of them, or those outside one fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.moments import Moments
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.families.metrics import Tally
from steepest.model.outcome import Fit
from steepest.model.prediction import Predictor
from steepest.solvers.checkpoint import Checkpoints
from steepest.tables.dataset import Dataset
from steepest.terms.encoder import Encoder
from steepest.validation.search import fit_model
from steepest.validation.subsets import select


@dataclass(frozen=True)
class Scorer:
    """All that is needed to predict from parsed rows."""

    encoder: Encoder
    predictor: Predictor

    def scores(self, block: Block) -> Array:
        return self.predictor.scores(self.encoder.for_prediction(block))

    def tally(self, baseline: Array, block: Block) -> Tally | None:
        return self.predictor.tally(baseline, self.encoder.for_prediction(block.counted()))


@dataclass(frozen=True)
class Trained:
    encoder: Encoder
    design: Design
    fit: Fit

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.encoder, self.fit.predictor)


def train(
    dataset: Dataset,
    encoder: Encoder,
    rows: Source,
    moments: Moments | None,
    checkpoints: Checkpoints,
) -> Trained:
    """`moments` are those of the encoded rows, if they are known."""
    design, method = dataset.design(encoder, rows), dataset.options.select
    if np.count_nonzero(design.targets.class_rows) == 1:
        raise InputError("The rows to train on are all of one class. Give more of the others.")
    if moments and len(moments.mean) == design.width + 1:
        design = design.with_moments(moments)
    if method:
        groups, method = (
            list(encoder.groups.values()),
            method if isinstance(method, str) else "auto",
        )
        encoder = encoder.only(select(design, dataset.recipe, groups, method, checkpoints))
        design = dataset.design(encoder, rows)
    fit = fit_model(design, dataset.recipe, None, dataset.classes, checkpoints)
    return Trained(encoder, design, fit)
