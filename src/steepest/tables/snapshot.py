"""Puts a trained model into the form in which it is saved."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from steepest.data.block import Array
from steepest.families.metrics import finite_or_none
from steepest.inference.summary import Summary
from steepest.notes import as_flag
from steepest.results import schema
from steepest.results.migrations import VERSION
from steepest.tables.dataset import Dataset
from steepest.tables.trainer import Trained


def saved_form(
    dataset: Dataset, trained: Trained, summary: Summary, baseline: Array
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
        scores=list(_scores(trained, summary)),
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
            degrees_of_freedom=finite_or_none(summary.degrees_of_freedom),
            metrics={},
            notes=[],
            warnings=[],
        ),
    )


def _scores(trained: Trained, summary: Summary) -> Iterator[schema.Score]:
    recipe = trained.fit.recipe
    names = schema.coefficient_names(trained.encoder, int(recipe.degree))
    for k, weights in enumerate(trained.fit.plain_weights.tolist()):
        errors = None
        if summary.standard_errors is not None:
            row = np.atleast_2d(summary.standard_errors)[k].tolist()
            row = row if recipe.fit_intercept else [math.nan, *row]
            errors = dict(zip(["intercept", *names], map(finite_or_none, row)))
        yield schema.Score(weights[-1], dict(zip(names, weights)), errors)
