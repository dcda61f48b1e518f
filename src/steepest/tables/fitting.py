"""From a table to a judged model, in one call."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from steepest.data.source import merged
from steepest.data.spill import SpillSource
from steepest.data.threads import computing
from steepest.errors import DataWarning, SteepestWarning, counted, listing
from steepest.model.inference import observations
from steepest.model.metrics import Judge, Tally
from steepest.model.summary import Summary, summarize
from steepest.tables import judging, schema
from steepest.tables.applying import NewRows
from steepest.tables.exhibits import Exhibits
from steepest.tables.formats.part import ReadOptions
from steepest.tables.judging import Scorer, Trained
from steepest.tables.loading import load_table
from steepest.tables.model import TableModel
from steepest.tables.options import FitOptions, sorted_out
from steepest.tables.preparing import Prepared
from steepest.tables.resuming import resumable
from steepest.tables.table import Table


def fit_table(source: Any, target: str | int | None = None, **options: Any) -> TableModel:
    """Read a table, encode it, fit it and cross-validate: `steepest fit`, in Python.

    `source` is a path, a list of paths, or a pandas or Polars frame. `target` is a column's name
    or its number from 1, and is the last by default. The options are the command's flags with
    underscores, such as `model="logistic"`, `alpha="cv"`, `drop=["id"]` or `decimal=","`.
    """
    fitting, reading = sorted_out(options, FitOptions, ReadOptions)
    with prepare(source, target, fitting, reading) as (table, prepared):
        with resumable(prepared.loaded, fitting):
            model, found = _fit(table, prepared)
        table.require_unchanged()
    for warning in found:
        warnings.warn(warning, stacklevel=2)
    return model


@contextlib.contextmanager
def prepare(
    source: Any, target: str | int | None, options: FitOptions, reading: ReadOptions
) -> Iterator[tuple[Table, Prepared]]:
    table = Table(source, reading)
    with contextlib.ExitStack() as stack:
        stack.enter_context(computing())
        if options.scheduler:
            from steepest.tables.cluster import connected

            stack.enter_context(connected(options.scheduler))
        yield table, Prepared(load_table(table, target, options), options)


def _fit(table: Table, prepared: Prepared) -> tuple[TableModel, list[SteepestWarning]]:
    options, (encoding, profile) = prepared.options, prepared.encoding()
    notes = [*prepared.notes, *prepared.describe(encoding, profile)]
    if isinstance(prepared.source, SpillSource):
        notes.append("The rows were streamed from disk, to stay within the memory budget.")
    moments = judging.shared_moments(prepared, encoding)
    same = moments and not prepared.test
    trained = judging.train(prepared, encoding, (), merged(moments) if same else None)
    fit, design = trained.fit, trained.design
    notes += prepared.rare_classes(design)
    if options.select:
        kept = [feature.name for feature in trained.encoding.features] or trained.encoding.terms
        notes.append(
            f"Selection kept {len(kept):,} of {counted(len(encoding.groups), 'column')}: "
            f"{listing(kept, 20)}. Standard errors do not allow for that choice; cross-validation "
            "does."
        )
    notes += [f"Cross-validation chose {curve.option} {curve.best:.4g}." for curve in fit.curves]
    found = [type(warning)(_with_flags(str(warning))) for warning in fit.warnings]
    if leak := judging.leak(trained, prepared.target.name):
        found.append(DataWarning(leak))
    summary = summarize(design, fit, prepared.classes, options.robust)
    notes += [note for note in summary.notes if note != fit.outcome.message]
    weight = prepared.loaded.coder.weight
    if weight and summary.standard_errors is not None and observations(design)[1]:
        notes.append(
            f"A weight of k in {weight.name!r} counts as k rows, in standard errors too. If the "
            "weights are only relative, as in a survey, divide them by their mean."
        )

    judge, folds = Judge.of(design), judging.cross_fit(prepared, moments, notes)
    tallies, by_fold = judging.tallies(
        prepared, judge, Scorer(trained.encoding, fit.predictor), folds
    )
    saved = _saved(table, prepared, trained, summary, judge)
    if options.test is not None and not options.test_share:
        rows = NewRows(
            saved, options.test, dataclasses.replace(table.options, drop_lines=()), with_target=True
        )
        tallies["test"] = TableModel(saved)._tally(rows)[1]
        notes += [f"Test rows: {note}" for note in rows.notes]
    elif "test" in tallies:
        notes.append(f"Held out {counted(tallies['test'].rows, 'row')} for the test.")
    elif options.test_share:
        notes.append("The test share came to no rows, so there is no test.")
    metrics = _metrics(judge, tallies)
    if options.select and _has_no_skill(metrics):
        notes.append("No column beats the baseline, but selection always keeps at least one.")
    training = replace(
        saved.training,
        metrics=metrics,
        notes=notes,
        warnings=list(map(str, found)),
    )
    return TableModel(
        replace(saved, training=training), Exhibits.of(design, fit, tallies, by_fold)
    ), found


def _with_flags(advice: str) -> str:
    """In place of the estimators' names for the same options."""
    advice = advice.replace("max_iter", "--epochs")
    advice = advice.replace('leave learning_rate as "auto"', "leave out --learning-rate")
    return re.sub(r'solver="(\w+)"', r"--solver \1", advice)


def _metrics(judge: Judge, tallies: dict[str, Tally]) -> dict[str, Any]:
    metrics = {
        name: tallies[name].metrics() if name in tallies else None
        for name in ("train", "cv", "test")
    }
    tested = judge.baseline(tallies["test"]) if "test" in tallies else None
    return metrics | {"baseline": judge.baseline(tallies["train"]), "test_baseline": tested}


def _has_no_skill(metrics: dict[str, Any]) -> bool:
    own, naive = metrics["cv"], metrics["baseline"]
    loss = "rmse" if "rmse" in naive else "log_loss"
    return bool(own and own[loss] and naive[loss] and own[loss] >= naive[loss])


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _saved(
    table: Table, prepared: Prepared, trained: Trained, summary: Summary, judge: Judge
) -> schema.Saved:
    fit, encoding, target = trained.fit, trained.encoding, prepared.target
    recipe, outcome, origin = fit.recipe, fit.outcome, fit.features.origin
    terms, scores = schema.term_names(encoding, int(recipe.degree)), []
    for k, weights in enumerate(fit.plain_weights.tolist()):
        errors = None
        if summary.standard_errors is not None:
            row = [math.nan] * (not recipe.fit_intercept) + np.atleast_2d(summary.standard_errors)[
                k
            ].tolist()
            errors = dict(zip(["intercept", *terms], map(_known, row)))
        scores.append(schema.Score(weights[-1], dict(zip(terms, weights)), errors))
    return schema.Saved(
        format=schema.FORMAT,
        version=schema.VERSION,
        model=recipe.kind,  # type: ignore[arg-type]
        loss=recipe.loss,  # type: ignore[arg-type]
        degree=int(recipe.degree),
        target=schema.Target(
            target.name,
            target.kind,  # type: ignore[arg-type]
            target.form,
            target.unit,
            prepared.classes,
            judge.naive.tolist(),
        ),
        weight=prepared.loaded.coder.weight.name if prepared.loaded.coder.weight else None,
        columns=table.names,
        na_values=list(table.options.na_values),
        keep_case=bool(encoding.keep_case),
        features=encoding.features,
        indices=encoding.indices,
        scores=scores,
        centred=schema.Centred(list(origin), fit.weights.tolist()) if origin else None,
        training=schema.Training(
            source=table.name,
            rows=int(trained.design.targets.rows),
            solver=outcome.solver,
            alpha=float(recipe.alpha),
            l1_ratio=float(recipe.l1_ratio),
            status=outcome.status,
            gap=_known(outcome.gap),
            message=_with_flags(outcome.message),
            folds=int(prepared.folds),
            degrees_of_freedom=_known(summary.degrees_of_freedom),
            metrics={},
            notes=[],
            warnings=[],
        ),
    )
