"""Puts a trained model into the form in which it is saved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.data.block import Array
from steepest.families.metrics import finite_or_none
from steepest.inference.inference import Inference
from steepest.notes import as_flag
from steepest.reading.formats.part import distinct
from steepest.results import schema
from steepest.results.migrations import VERSION
from steepest.tables.dataset import Dataset
from steepest.tables.trainer import Trained


def saved_form(
    dataset: Dataset, trained: Trained, inference: Inference, baseline: Array
) -> schema.Saved:
    """Its metrics and notes are still empty."""
    fit, encoder, target, table = trained.fit, trained.encoder, dataset.target, dataset.loaded.table
    recipe, outcome, origin = fit.recipe, fit.outcome, fit.features.origin
    roles = {role: reader.name for role, reader in dataset.loaded.parser.roles.items()}
    return schema.Saved(
        format=schema.FORMAT,
        version=VERSION,
        model=recipe.kind,
        loss=recipe.loss,
        degree=int(recipe.degree),
        target=schema.Target(
            target.name,
            target.kind,
            target.form,
            target.unit,
            dataset.classes,
            baseline.tolist(),
            target.keep_case,
        ),
        weight=roles.get("weight"),
        exposure=roles.get("exposure"),
        columns=table.names,
        na_values=list(table.options.na_values),
        features=list(encoder.terms),  # type: ignore[arg-type]
        indices=encoder.indices,
        scores=list(_scores(trained, inference)),
        centred=schema.Centred(list(origin), fit.weights.tolist()) if origin else None,
        training=schema.Training(
            source=table.name,
            rows=int(trained.design.targets.rows),
            solver=outcome.solver,
            alpha=float(recipe.alpha),
            l1_ratio=float(recipe.l1_ratio),
            status=outcome.status,
            gap=finite_or_none(outcome.gap),
            message=fit.verdict.worded(as_flag),
            folds=len(dataset.folds.numbers),
            degrees_of_freedom=finite_or_none(inference.freedom),
            metrics={},
            notes=[],
            warnings=[],
            routine=[],
            cautions=[],
            split=dataset.folds.source.split.description,
            infinite_terms=inference.infinite_terms,
        ),
    )


def _scores(trained: Trained, inference: Inference) -> Iterator[schema.Score]:
    fit = trained.fit
    names = distinct(replace(fit.features, origin=()).names(trained.encoder.names))
    for k, weights in enumerate(fit.plain_weights.tolist()):
        errors = None
        if inference.errors is not None:
            row = np.roll(inference.errors[k], 1).tolist()
            errors = dict(zip(["intercept", *names], map(finite_or_none, row)))
        yield schema.Score(weights[-1], dict(zip(names, weights)), errors)
