"""Finds rows that share a subject or follow each other in time.

Shuffled folds would then leave a held-out row's close relatives among the training rows, and
flatter both the model and every choice that is tuned on them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steepest.data.block import Array
from steepest.data.folds import FOLDS
from steepest.data.keys import numbered
from steepest.data.naming import names_subject, names_time
from steepest.inference import dependence
from steepest.inference.dependence import CLEAR
from steepest.notes import Option, decision
from steepest.table.dataset import Dataset
from steepest.table.decisions.columns import FEWEST_SUBJECTS
from steepest.table.decisions.record import Decisions
from steepest.table.sample import Sample

_LEAST_LIKENESS = 0.3  # of a residual to the last, from which shuffling would flatter
_LEAST_IN_FILE = 0.5  # the same where only the order of the file suggests a time


def with_right_folds(dataset: Dataset, sample: Sample, decisions: Decisions) -> Decisions:
    """Decide what the folds should go by, unless they may stay shuffled."""
    groups = dataset.loaded.groups.items()
    alike = [name for name, keys in groups if _are_alike(dataset, sample, name, keys(sample.rows))]
    if name := next(iter(alike), None):
        cause = f"Rows that share {name!r} are alike, so the folds hold out each one whole."
        note = decision(cause, "{} judges it on known ones.", Option("shuffled_folds"))
        return replace(decisions, folds_by="group", group=name, on_folds=(note,))

    if dataset.recipe.family.is_relative:  # a file in the order of its own outcome is no series
        return decisions
    if dataset.time and _is_serial(_by_moment(sample), _LEAST_LIKENESS):
        field, order = "time", f"in the order of {dataset.time.name!r}"
    elif _is_in_time_order(dataset, sample) and _is_serial(sample.residuals, _LEAST_IN_FILE):
        field, order = "line", "in the order of the file"
    else:
        return decisions
    cause = f"The rows follow each other {order}, so the folds predict later ones from earlier."
    note = decision(cause, "{} shuffles them.", Option("shuffled_folds"))
    return replace(decisions, folds_by=field, on_folds=(note,))


def _are_alike(dataset: Dataset, sample: Sample, name: str, keys: Array) -> bool:
    is_term = any(term.name == name and term.labels for term in sample.trained.encoder.terms)
    if is_term and not dataset.options.auto:
        return False  # an effect for each was asked for, so the model is for those that it knows
    suspects = [sample.residuals]
    if names_subject(name):
        # Many columns that are constant within a subject can fit its target, and leave no residual.
        suspects.append(sample.rows.y)
    ones = np.ones(len(keys))
    chance = min(dependence.differ_between_groups(values, keys, ones) for values in suspects)
    return len(np.unique(keys)) >= FEWEST_SUBJECTS and chance < CLEAR


def _by_moment(sample: Sample) -> Array:
    assert sample.rows.time is not None
    places = numbered(sample.rows.time)[1]
    means = np.bincount(places, sample.residuals) / np.bincount(places)
    # Where each moment has an effect of its own, these means are only rounding.
    return means if means.std() > 1e-3 * sample.residuals.std() else means[:0]


def _is_serial(residuals: Array, least: float) -> bool:
    if len(residuals) < 5 * FOLDS or dependence.follow_each_other(residuals) >= CLEAR:
        return False
    return bool(dependence.likeness_to_last(dependence.without_repeats(residuals)) > least)


def _is_in_time_order(dataset: Dataset, sample: Sample) -> bool:
    if dataset.time and dataset.time.has_ties and not dataset.time.is_in_order:
        return False  # it is a panel, with one subject's rows after another's
    rows = sample.rows
    keys = [] if rows.absorbed is None else list(rows.absorbed.T)
    keys += [sample.values(column.place) for column in sample.columns if column.reader.holds_labels]
    numbers = [
        sample.values(column.place)
        for column in sample.columns
        if column.reader.holds_amounts and not names_time(column.reader.name)
    ]
    # Going forward through a label's runs, each fold would meet levels that it had never seen.
    has_runs = any(np.count_nonzero(np.diff(key)) == len(np.unique(key)) - 1 for key in keys)
    return not has_runs and dependence.may_be_in_time_order(rows.y, numbers, sample.residuals)
