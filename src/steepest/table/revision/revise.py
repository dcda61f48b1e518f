"""Looks at a fit for anything that should be decided otherwise, before it is reported."""

from __future__ import annotations

from dataclasses import replace

from steepest.table.dataset import Dataset
from steepest.table.decisions.record import Decisions
from steepest.table.loading.planning import load_table
from steepest.table.revision.codes import codes
from steepest.table.revision.folds import with_right_folds
from steepest.table.revision.shrinking import with_shrinking
from steepest.table.revision.training_rows import training_rows
from steepest.table.sample import Sample


def revised(dataset: Dataset, sample: Sample) -> Dataset | None:
    """Return the dataset to fit in place of this one, or None if its fit stands."""
    options, loaded, decisions = dataset.options, dataset.loaded, dataset.decisions
    if not dataset.may_decide:
        return None
    if decisions == Decisions() and (notes := tuple(codes(dataset, sample))):
        labels = tuple(name for note in notes for name in note.columns)
        loaded = load_table(loaded.table, loaded.target, options, False, labels)
        return Dataset(loaded, options, replace(decisions, on_columns=notes))

    decisions = with_shrinking(dataset, sample.trained, decisions)
    is_told = options.given & {"cv_group", "cv_time", "shuffled_folds"}
    needs_folds = dataset.needs_folds or decisions.is_ridge
    if needs_folds and not (is_told or decisions.folds_by):
        decisions = with_right_folds(dataset, sample, decisions)
    if decisions != dataset.decisions:
        return Dataset(loaded, options, decisions)

    # Which rows are test rows is settled only now, with the folds.
    if training := training_rows(dataset):
        labels = tuple(name for note in decisions.on_columns for name in note.columns)
        loaded = load_table(loaded.table, loaded.target, options, False, labels, training)
        return Dataset(loaded, options, decisions)
    return None
