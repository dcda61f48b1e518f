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
from steepest.reading.labels import usual_spellings
from steepest.reading.syntax import quoted
from steepest.results import schema
from steepest.results.migrations import VERSION
from steepest.tables.dataset import Dataset
from steepest.tables.statistics import statistics_of
from steepest.tables.trained import Trained

MOST_WITH_INTERVALS = 1500  # coefficients, whose covariance then takes 24 MB of the file


def saved_form(
    dataset: Dataset, trained: Trained, inference: Inference, baseline: Array
) -> schema.Saved:
    """Its metrics and notes are still empty."""
    fit, encoder, target, table = trained.fit, trained.encoder, dataset.target, dataset.loaded.table
    recipe, outcome, origin = fit.recipe, fit.outcome, fit.features.origin
    parser = dataset.loaded.parser
    roles = {role: reader.name for role, reader in parser.roles.items()}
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
        shape=recipe.shape,
        products=schema.Products([list(each) for each in encoder.products], list(encoder.omitted))
        if dataset.loaded.roles.formula or dataset.options.auto
        else None,
        computed={name: str(node) for name, node in parser.computed.items()},
        inputs=[
            schema.Input(each.name, each.kind, each.form, each.unit, each.keep_case)
            for each in parser.inputs
        ],
        offset=roles.get("offset"),
        trials=roles.get("trials"),
        absorbed=list(_absorbed(dataset, trained)),
        uncertainty=_uncertainty(trained, inference),
        spellings=_spellings(dataset, trained),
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
            formula=_formula(dataset, trained),
            **statistics_of(dataset, trained, inference),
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
        yield schema.Score(
            trained.absorbed.intercept if trained.absorbed else weights[-1],
            dict(zip(names, weights)),
            errors,
        )


def _spellings(dataset: Dataset, trained: Trained) -> dict[str, list[str]]:
    counts = dataset.counts
    keep_case = bool(dataset.options.keep_case)
    used = [term.name for term in trained.encoder.terms]
    used += [name for columns in dataset.loaded.roles.absorbed for name in columns]
    compared = [each.name for each in dataset.loaded.parser.inputs]
    found = {}
    for name in (*used, *compared):
        spellings = {} if name in counts.too_many_levels else counts.spellings.get(name, {})
        # The model lists no levels for a column that a formula only compares with some text.
        listed = () if name in compared else usual_spellings(spellings, keep_case).values()
        cells = set(spellings).union(*(each.untidy for each in spellings.values())) - set(listed)
        if cells:
            found[name] = sorted(cells)
    return found


def _absorbed(dataset: Dataset, trained: Trained) -> Iterator[schema.FixedEffect]:
    if effects := trained.scorer.effects:
        for columns, keys, values in zip(
            dataset.loaded.roles.absorbed, effects.keys, effects.values
        ):
            keep_case, labels = bool(dataset.options.keep_case), None
            if len(columns) == 1 and columns[0] not in dataset.counts.too_many_levels:
                spelt = usual_spellings(dataset.counts.spellings.get(columns[0], {}), keep_case)
                labels = [spelt.get(key, "") for key in keys.tolist()] if spelt else []
            yield schema.FixedEffect(columns, keep_case, keys.tolist(), values.tolist(), labels)


def _uncertainty(trained: Trained, inference: Inference) -> schema.Uncertainty | None:
    covariance, weights = inference.covariance, trained.fit.weights
    if (
        not covariance
        or not covariance.is_complete
        or trained.absorbed
        or len(weights) > 1
        or covariance.root.shape[1] > MOST_WITH_INTERVALS
    ):
        return None
    return schema.Uncertainty.of(covariance, float(inference.dispersion))


def _formula(dataset: Dataset, trained: Trained) -> str | None:
    """One that fits the same terms, if there is one."""
    if dataset.options.auto:
        return _chosen_formula(dataset, trained)
    if dataset.options.formula is not None:
        return " ".join(dataset.options.formula.split())
    recipe, labels, target = trained.fit.recipe, dataset.loaded.roles.labels, dataset.target.name
    if recipe.degree != 1 or not trained.encoder.terms:
        return None
    terms = [
        f"C({quoted(t.name)})" if t.name in labels else quoted(t.name)
        for t in trained.encoder.terms
    ]
    left = target if target in dataset.loaded.roles.computed else quoted(target)
    return f"{left} ~ {' + '.join(terms)}{'' if recipe.fit_intercept else ' - 1'}"


def _chosen_formula(dataset: Dataset, trained: Trained) -> str:
    formula, encoder = dataset.loaded.roles.formula, trained.encoder
    spelt = {c.place: c.call.written if c.call else c.spelt for c in dataset.columns}
    terms = [
        title
        if title in encoder.effects
        else ":".join(spelt[encoder.places[k]] for k, _ in factors)
        for title, factors in zip(encoder.members, encoder.products)
    ]
    terms += [f"offset({each})" for each in (formula.offsets if formula else ())]
    left = formula.target.written if formula else quoted(dataset.loaded.roles.given_target)
    return f"{left} ~ {' + '.join(terms) or 1}{'' if trained.fit.recipe.fit_intercept else ' - 1'}"
