"""Takes a table to a judged model: read, choose rows and roles, learn the terms, fit, judge."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import asdict, replace

import msgspec
import numpy as np

from steepest.data.threads import computing
from steepest.errors import DivergenceError, InputError
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.inference.inference import Inference
from steepest.notes import Note, as_flag, as_table_keyword
from steepest.reading.formats.part import ReadOptions
from steepest.reading.table import Table
from steepest.table.assessment import Assessment, assess
from steepest.table.checks import ranking
from steepest.table.checks.catalogue import run_checks
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.leak import leak
from steepest.table.checks.rare_classes import rare_classes
from steepest.table.choice_notes import choice_notes
from steepest.table.dataset import Dataset
from steepest.table.encoded import Encoded
from steepest.table.job import has_untyped_labels
from steepest.table.loading.planning import load_table
from steepest.table.mixed import require_groups
from steepest.table.new_rows import NewRows
from steepest.table.options import FitOptions
from steepest.table.questions.comparing import Comparer
from steepest.table.questions.margins import margins
from steepest.table.record import FitRecord
from steepest.table.references import require_references
from steepest.table.revision.revise import revised
from steepest.table.sample import Sample
from steepest.table.snapshot import saved_form
from steepest.table.statistics import scenarios_of
from steepest.table.stored.schema import Saved
from steepest.table.trainer import train


@contextlib.contextmanager
def open_dataset(
    source: object, target: str | int | None, options: FitOptions, reading: ReadOptions
) -> Iterator[Dataset]:
    """Read a table and settle its columns. Any cluster stays connected meanwhile."""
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
    """Return the model in its stored form, a record for the report, and the notes for the user."""
    # A first fit may show that the columns, the folds or the penalty should be otherwise.
    needs_fit = True
    for attempt in itertools.count(1):
        # Learn the terms from the training rows, and train the model.
        rows = dataset.folds.training()
        encoder, profile = dataset.learn_encoder(rows)
        require_groups(dataset, encoder)
        encoded = Encoded.of(dataset, encoder)
        if needs_fit:
            design = encoded.whole() if encoded else None
            trained = train(dataset, encoder, rows, design, checkpoints)
            sample = Sample(dataset, trained)
        if not (better := revised(dataset, sample)):
            break
        needs_fit = not better.has_the_fit_of(dataset)
        dataset, checkpoints = better, checkpoints.within(f"revision{attempt}")

    require_references(dataset, encoder, rows, trained.aliased)
    notes = list(dataset.describe(encoder, profile))
    notes += rare_classes(dataset, trained.design)
    notes += choice_notes(dataset, encoder, trained)
    notes += leak(dataset, trained, checkpoints)

    # Work out how uncertain its coefficients are.
    inference = trained.inference(dataset)
    _require_result(inference)
    notes += inference.notes(dataset.loaded.table.places)

    # Judge it on rows that it never saw. A test file is read through the stored form.
    assessment = assess(dataset, dataset.folds, encoded, trained, checkpoints.within("cv"))
    saved = saved_form(dataset, trained, inference, assessment.baseline, sample.rows)
    _test_on_file(dataset, saved, assessment)
    notes += assessment.notes
    notes += _units_note(saved)

    # Look for signs that it would mislead.
    tests = saved.training.proportionality
    evidence = Evidence(dataset, profile, trained, inference, assessment, sample, tests)
    notes += run_checks(evidence)

    # Store the figures and the notes with the model.
    refused = dataset.refused_options
    notes = [note if note.topic == "decision" else note.without_cure_by(refused) for note in notes]
    saved = _with_margins(saved, evidence) if dataset.options.margins else saved
    return _with_results(saved, assessment, notes), _record(evidence), notes


def _with_margins(saved: Saved, evidence: Evidence) -> Saved:
    scenarios = scenarios_of(evidence.dataset, evidence.trained, parts_curves=False)
    comparer = Comparer(saved, scenarios, evidence.inference.covariance)
    figures = margins(comparer, evidence.trained.rows.total)
    training = msgspec.structs.replace(saved.training, margins=figures)
    return msgspec.structs.replace(saved, training=training)


def _require_result(inference: Inference) -> None:
    if inference.fitted and (why := inference.family.why_no_result(inference.fitted)):
        raise InputError(
            f"{why} Use --model linear for the mean, or --model tweedie if many targets are 0."
        )


def _test_on_file(dataset: Dataset, saved: Saved, assessment: Assessment) -> None:
    """Add the figures and notes of the test file to the assessment, if there is such a file."""
    options = dataset.options
    if options.test is not None and not options.test_share:
        reading = replace(dataset.loaded.table.options, drop_lines=())
        rows = NewRows(
            saved, options.test, asdict(reading), with_target=True, like=dataset.loaded.parser
        )
        assessment.tallies["test"] = rows.tally()
        assessment.notes += [Note(f"Test rows: {note}") for note in rows.notes]


def _units_note(saved: Saved) -> Iterator[Note]:
    """Say so if predictions are turned back from the fitted target, such as from a log."""
    name, _ = saved.in_own_units(np.zeros(1))
    if name != saved.target.name and not saved.predictor.family.is_piecewise_linear:
        yield Note(
            f"Predictions are of {name}, and are medians and not means. The errors shown are "
            f"of {saved.target.name}."
        )


def _with_results(saved: Saved, assessment: Assessment, notes: list[Note]) -> Saved:
    """Return the stored form with its metrics and its worded notes filled in."""
    training = msgspec.structs.replace(
        saved.training,
        metrics=assessment.metrics(),
        notes=[note.worded(as_flag) for note in notes if not note.severity],
        warnings=[note.worded(as_flag) for note in notes if note.severity],
        decisions=[note.worded(as_flag) for note in notes if note.topic == "decision"],
        routine=ranking.routine(notes),
        cautions=ranking.cautions(notes),
    )
    return msgspec.structs.replace(saved, training=training)


def _record(evidence: Evidence) -> FitRecord:
    """Gather what the report's pictures need."""
    trained, assessment = evidence.trained, evidence.assessment
    main_metric = trained.fit.recipe.family.main_metric
    by_fold = [tally.metrics()[main_metric] for tally in assessment.by_fold]
    scenarios = scenarios_of(evidence.dataset, trained)
    time = evidence.dataset.loaded.parser.roles["time"] if evidence.dataset.time else None
    return FitRecord.of(
        evidence.inference, scenarios, evidence.sample.rows, assessment.tallies, by_fold, time
    )
