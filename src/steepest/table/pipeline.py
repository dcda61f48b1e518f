"""From a table to a judged model: read, choose rows and roles, learn the terms, fit, judge."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, replace

import msgspec
import numpy as np

from steepest.data.threads import computing
from steepest.errors import DivergenceError, counted, listing
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.formula.encoder import Encoder
from steepest.notes import Note, as_flag, as_table_keyword
from steepest.reading.formats.part import ReadOptions
from steepest.reading.table import Table
from steepest.table.assessment import Assessment, assess
from steepest.table.checks import advice, ranking, suspects, verdicts
from steepest.table.checks import fit as checks
from steepest.table.checks.sample import Sample
from steepest.table.dataset import Dataset
from steepest.table.encoded import Encoded
from steepest.table.job import has_untyped_labels
from steepest.table.loading.planning import load_table
from steepest.table.new_rows import NewRows
from steepest.table.options import FitOptions
from steepest.table.record import FitRecord
from steepest.table.snapshot import saved_form
from steepest.table.statistics import scenarios_of
from steepest.table.stored.schema import Saved
from steepest.table.trained import Trained
from steepest.table.trainer import train


@contextlib.contextmanager
def open_dataset(
    source: object, target: str | int | None, options: FitOptions, reading: ReadOptions
) -> Iterator[Dataset]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(computing())
        if options.scheduler:
            from steepest.table.loading.cluster import connected

            stack.enter_context(connected(options.scheduler))
        try:
            table = Table(source, reading)
            yield Dataset(load_table(table, target, options, has_untyped_labels(options)), options)
        except DivergenceError as error:
            assert error.note
            error.args = error.note.worded(as_table_keyword), *error.args[1:]
            raise


def fit_dataset(dataset: Dataset, checkpoints: Checkpoints) -> tuple[Saved, FitRecord, list[Note]]:
    rows = dataset.folds.training()
    encoder, profile = dataset.learn_encoder(rows)
    notes = list(dataset.describe(encoder, profile))

    encoded = Encoded.of(dataset, encoder)
    trained = train(dataset, encoder, rows, encoded.whole() if encoded else None, checkpoints)
    design, fit = trained.design, trained.fit
    notes += [*checks.rare_classes(dataset, design), *_choices(dataset, encoder, trained)]
    notes += [*fit.warnings, *checks.leak(dataset, trained, checkpoints)]

    inference = trained.inference(dataset)
    notes += inference.notes(dataset.loaded.table.places)

    assessment = assess(dataset, dataset.folds, encoded, trained, checkpoints.within("cv"))
    saved = saved_form(dataset, trained, inference, assessment.baseline)
    _test_on_file(dataset, saved, assessment)
    metrics = assessment.metrics()
    main_metric = fit.recipe.family.main_metric
    notes += assessment.notes
    if (name := saved.in_own_units(np.zeros(1))[0]) != saved.target.name:
        notes.append(
            Note(
                f"Predictions are of {name}, and are medians and not means. The errors shown are "
                f"of {saved.target.name}."
            )
        )
    sample = Sample(dataset, trained)
    codes = list(suspects.missing_codes(dataset, profile))
    notes += [*codes, *suspects.columns(dataset, sample)]
    if not codes:  # a fitted 999 bends the residuals too, and has its own cure
        notes += [*advice.curves(dataset, sample), *advice.skew(dataset, sample)]
    notes += [
        *advice.counts_with_offset(dataset),
        *advice.short_panel(trained),
        *advice.near_dependence(dataset, sample, inference),
        *verdicts.against_baseline(dataset, trained, assessment),
        *verdicts.flattered(dataset, sample, assessment),
    ]
    notes = [note.without_cure_by(dataset.refused_options) for note in notes]

    training = msgspec.structs.replace(
        saved.training,
        metrics=metrics,
        notes=[note.worded(as_flag) for note in notes if not note.severity],
        warnings=[note.worded(as_flag) for note in notes if note.severity],
        routine=ranking.routine(notes),
        cautions=ranking.cautions(notes),
    )
    by_fold = [tally.metrics()[main_metric] for tally in assessment.by_fold]
    record = FitRecord.of(
        inference, scenarios_of(dataset, trained), sample.rows, assessment.tallies, by_fold
    )
    return msgspec.structs.replace(saved, training=training), record, notes


def _choices(dataset: Dataset, offered: Encoder, trained: Trained) -> Iterator[Note]:
    if found := trained.absorbed:
        for rows, why in (
            (found.levels.singletons, "singletons, alone in their level"),
            (found.levels.constant, "in levels whose target does not vary"),
        ):
            if rows:
                yield Note(
                    f"Dropped {counted(rows, 'row')} that the fixed effects fit perfectly: {why}."
                )
    if trained.aliased:
        by = "the fixed effects or earlier terms" if trained.absorbed else "earlier terms"
        yield Note(
            f"Left out {listing(trained.aliased)}, which {by} determine (the columns are linearly "
            "dependent).",
            "The other coefficients take in that effect.",
            columns=tuple(trained.aliased),
            topic="dependence",
        )
    if dataset.options.auto:
        used = {term.name for term in trained.encoder.terms}
        idle = tuple(term.name for term in offered.terms if term.name not in used)
        if not used:
            yield Note(
                "--auto found no column that predicts the target better than chance would.",
                topic="worse than baseline",
            )
        elif idle:
            yield Note(f"--auto found no effect of {listing(idle, 12)}.")
    if dataset.options.select:
        kept = trained.encoder.groups
        yield Note(
            f"Selection kept {len(kept):,} of {counted(len(offered.groups), 'column')}: "
            f"{listing(kept, 20)}. Standard errors do not allow for that choice; cross-validation "
            "does."
        )
    for curve in trained.fit.curves:
        yield Note(f"Cross-validation chose {curve.option} {curve.best:.4g}.")


def _test_on_file(dataset: Dataset, saved: Saved, assessment: Assessment) -> None:
    options = dataset.options
    if options.test is not None and not options.test_share:
        reading = replace(dataset.loaded.table.options, drop_lines=())
        rows = NewRows(
            saved, options.test, asdict(reading), with_target=True, like=dataset.loaded.parser
        )
        assessment.tallies["test"] = rows.tally()
        assessment.notes += [Note(f"Test rows: {note}") for note in rows.notes]
