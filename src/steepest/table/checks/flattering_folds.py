"""Looks for shuffled folds that make the cross-validated figures too good to be true."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS, FoldPlan
from steepest.errors import InputError
from steepest.families.metrics import TITLES, Tally
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS
from steepest.fitting.validation import plans
from steepest.fitting.validation.folds import Folds
from steepest.notes import Note, Option
from steepest.table.assessment import assess
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.sample import Sample
from steepest.table.checks.skill import main_error, skill
from steepest.table.dataset import Dataset
from steepest.table.loading.roles import SUBJECT
from steepest.table.trained import Trained
from steepest.text import number

_MOST_RECHECKED = 5e6  # rows times terms, past which a second cross-validation would be felt

# A note, the column to split the rows by, and the field of a block to put that column in.
Doubt = tuple[Note, int | None, str]


def flattering_folds(evidence: Evidence) -> Iterator[Note]:
    """Shuffled folds flatter a model if a held-out row has close relatives in the training set.

    A sign of that is checked by cross-validating again in the right way, if that costs little.
    """
    dataset, trained, sample = evidence.dataset, evidence.trained, evidence.sample
    if dataset.options.cv_group is not None or dataset.options.cv_time is not None:
        return
    tally = evidence.assessment.tallies.get("cv")
    if not tally or not skill(tally) > 0.05:
        return
    for doubt, place, split in [*_subjects(dataset, sample), *_time_orders(sample)]:
        verdict = "Shuffled folds may flatter the model."
        if tally.rows * trained.design.source.row_size <= _MOST_RECHECKED:
            fair = _rechecked(dataset, trained, place, split)
            margin = max(0.1, 0.3 * (1 - skill(tally)))
            if not fair or not skill(fair) < skill(tally) - margin:
                continue
            key, shuffled, _ = main_error(tally)
            _, honest, naive = main_error(fair)
            verdict = (
                f"Shuffled folds flatter the model: its {TITLES[key]} of {number(shuffled, 3)} "
                f"becomes {number(honest, 3)} {doubt.topic}, where the baseline has "
                f"{number(naive, 3)}."
            )
        yield replace(doubt, cause=f"{doubt.cause} {verdict}", topic="flattered")
        return


def _subjects(dataset: Dataset, sample: Sample) -> Iterator[Doubt]:
    """Yield a doubt for up to two columns that name a subject whom several rows share."""
    candidates: list[tuple[str, int | None, Array]] = [
        (column.reader.name, column.place, sample.values(column.place))
        for column in dataset.identifiers + sample.columns
    ]
    if sample.rows.group is not None:
        candidates.insert(0, (dataset.loaded.parser.roles["group"].name, None, sample.rows.group))
    doubts = 0
    for name, place, values in candidates:
        if doubts < 2 and (place is None or SUBJECT.fullmatch(name)):
            count = len(np.unique(values))
            if FOLDS <= count <= len(values) * 2 / 3:
                doubts += 1
                cause = f"Several rows share each value of {name!r}."
                cure = "To judge it on new ones, pass {}."
                how = f"when each {name!r} is held out whole"
                yield Note(cause, cure, (Option("cv_group", name),), topic=how), place, "group"


def _time_orders(sample: Sample) -> Iterator[Doubt]:
    """Yield a doubt if each residual resembles the last, in the order of a date or of the file."""
    residuals, y = sample.residuals, sample.rows.y
    dated = [column for column in sample.columns if column.reader.is_time][:2]
    cure, how = "To judge it on the future, pass {}.", "going forward"
    for column in dated:
        times = sample.values(column.place)
        name = column.reader.name
        if np.isnan(times).any() or len(np.unique(times)) <= 2 * FOLDS:
            continue
        if _is_serial(residuals[np.argsort(times, kind="stable")]):
            cause = (
                f"The rows are a time series: in the order of {name!r}, each error resembles the "
                "last."
            )
            yield Note(cause, cure, (Option("cv_time", name),), topic=how), column.place, "time"
            return
    # A file that was sorted by the target, or by some column, has such residuals too.
    others = [sample.values(column.place) for column in sample.columns if column not in dated]
    target_seldom_changes = np.count_nonzero(np.diff(y)) < len(y) / 4
    is_sorted = target_seldom_changes or any(map(_is_sorted, [y, *others]))
    if _is_serial(residuals, 0.5) and not is_sorted:
        cause = (
            "Each row's error resembles the last, as when rows are in time order, or share a "
            "subject."
        )
        cure = "If so, pass {}, or {}."
        options = Option("cv_time", "order"), Option("cv_group", "COL")
        yield Note(cause, cure, options, topic=how), None, "time"


def _is_serial(residuals: Array, least: float = 0.3) -> bool:
    residuals = residuals - residuals.mean()
    likeness = residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-300)
    return len(residuals) >= 30 and bool(likeness > max(least, 3.5 / len(residuals) ** 0.5))


def _is_sorted(values: Array) -> bool:
    """Say whether the values are in order, or in runs with one run for each value.

    Evenly spaced values do not qualify, because a count of the rows is not a way of sorting them.
    """
    steps = np.diff(values)
    if len(np.unique(steps)) == 1:
        return False
    changes = np.count_nonzero(steps)
    is_in_runs = changes == len(np.unique(values)) - 1 < len(steps) / 2
    goes_one_way = min((steps > 0).sum(), (steps < 0).sum()) == 0
    return is_in_runs or goes_one_way


def _rechecked(dataset: Dataset, trained: Trained, place: int | None, field: str) -> Tally | None:
    """Cross-validates again, by group or by time, with the options that the fit settled on."""
    source = dataset.folds.training()
    if place is not None:
        source = source.map(partial(_copy_column, place, field))
    make = plans.by_group if field == "group" else plans.forward
    try:
        split = make(source, FoldPlan(dataset.options.seed, False, FOLDS), "")
    except InputError:
        return None
    kept = {term.name for term in trained.encoder.terms}
    if field == "group" and place is not None and not dataset.loaded.roles.formula:
        # The column of groups is left out of the model, as --cv-group does.
        kept.discard(dataset.loaded.parser.features[place].name)
    other = dataset.with_recipe(trained.fit.recipe)
    other.options = replace(dataset.options, select=False)
    other.columns = [column for column in dataset.columns if column.reader.name in kept]
    other.folds = Folds(split.source, range(split.count))
    return assess(other, other.folds, None, trained, NO_CHECKPOINTS).tallies.get("cv")


def _copy_column(place: int, field: str, block: Block) -> Block:
    values = np.nan_to_num(block.X.dense()[:, place])
    if field == "group":
        return replace(block, group=values)
    return replace(block, time=values)
