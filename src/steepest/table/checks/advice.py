"""Suggests a model that would suit the rows better."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from steepest.errors import listing
from steepest.formula.terms.base import Column
from steepest.inference.inference import Inference
from steepest.notes import Note, Option
from steepest.reading.syntax import quoted
from steepest.table.checks.sample import Sample
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained

_ROWS, _COLUMNS, _BANDS = 3000, 40, 8
_SHORT_PANEL = 20  # rows for each fixed effect


def _straight(sample: Sample) -> list[Column]:
    """The first of the columns of numbers that are fitted as straight lines."""
    groups = sample.trained.encoder.groups
    plain = (each for each in sample.columns if not (each.call or each.reader.holds_labels))
    return [each for each in plain if each.reader.name in groups][:_COLUMNS]


def curves(dataset: Dataset, sample: Sample) -> Iterator[Note]:
    """Residuals whose mean changes from one band of a column's values to the next."""
    recipe = sample.trained.fit.recipe
    step = 1 + len(sample.residuals) // _ROWS
    residuals = sample.residuals[::step] - sample.residuals[::step].mean()
    found = {}
    if recipe.degree != 1 or len(sample.trained.fit.weights) > 1 or len(residuals) < 10 * _BANDS:
        return
    if (
        sample.trained.absorbed
        or sample.trained.fit.outcome.status != "converged"
        or not recipe.family.is_smooth
    ):
        return
    for column in _straight(sample):
        values = sample.values(column.place)[::step]
        edges = np.sort(values)[len(values) * np.arange(1, _BANDS) // _BANDS]
        bands = np.searchsorted(edges, values)
        between = np.bincount(bands, residuals) ** 2 @ (1 / np.maximum(np.bincount(bands), 1))
        share = between / max(residuals @ residuals, 1e-300)
        if share > 0.04 and special.chdtrc(_BANDS - 1, share * len(values)) < 1e-6:
            found[column.reader.name] = share
    if found and residuals.var() > 1e-12 * sample.rows.y.var():
        names = sorted(found, key=lambda name: -found[name])
        yield Note(
            f"The residuals curve with {listing(names, 4)}, which a straight line misses.",
            "{} finds such curves.",
            (Option("auto"),),
        )


def short_panel(trained: Trained) -> Iterator[Note]:
    """This is the incidental parameter problem of Neyman and Scott."""
    if trained.absorbed and trained.fit.recipe.family.classifies:
        rows = trained.design.targets.rows / trained.absorbed.rank
        if rows < _SHORT_PANEL:
            yield Note(
                f"With about {rows:.0f} rows for each fixed effect, logistic coefficients come out "
                f"too far from zero, very roughly by {1 / max(rows - 1, 1):.0%}.",
                "A linear model of the 0s and 1s has no such bias: {}.",
                (Option("model", "linear"),),
                topic="short panel",
            )


def counts_with_offset(dataset: Dataset) -> Iterator[Note]:
    """A formula pasted from R's `glm` leaves its family behind."""
    is_default = not dataset.options.model and dataset.recipe.is_least_squares
    is_count = all(value >= 0 and value % 1 == 0 for value in dataset.counts.targets)
    if is_default and is_count and "offset" in dataset.loaded.parser.roles:
        yield Note(
            "The target looks like counts and the formula has an offset, but this is a linear "
            "regression.",
            "For a model of rates, pass {}.",
            (Option("model", "poisson"),),
            topic="formula",
        )


def near_dependence(dataset: Dataset, sample: Sample, inference: Inference) -> Iterator[Note]:
    """Columns of numbers that the others nearly determine, so that their own effects are vague."""
    computed = dataset.loaded.roles.computed  # such as a square, which is meant to resemble x
    columns = [each for each in _straight(sample) if each.reader.name not in computed]
    if inference.errors is None or len(columns) < 2:
        return
    values = np.column_stack([sample.values(each.place) for each in columns])
    values = values[~np.isnan(values).any(axis=1)][:_ROWS]
    if len(values) < 5 * len(columns) or not np.ptp(values, axis=0).all():
        return
    sizes, directions = np.linalg.eigh(np.corrcoef(values, rowvar=False))
    if not sizes[0] > 1e-12:  # an exact dependence has a warning of its own
        return
    inflation = directions**2 @ (1 / sizes)
    if names := [c.reader.name for c, factor in zip(columns, inflation) if factor > 100]:
        yield Note(
            f"Other columns nearly determine {listing(names, 6)} (variance inflation up to "
            f"{inflation.max():,.0f}). A large p there does not show that a column has no effect.",
            columns=tuple(names),
        )


def skew(dataset: Dataset, sample: Sample) -> Iterator[Note]:
    y, name = sample.rows.y, dataset.target.name
    is_plain = dataset.recipe.is_least_squares and name not in dataset.loaded.roles.computed
    if not (dataset.options.auto and is_plain and y.min() > 0 and y.std()):
        return
    own, logged = (np.mean(((each - each.mean()) / each.std()) ** 3) for each in (y, np.log(y)))
    if own > 1 and abs(logged) < own / 2:
        yield Note(
            f"{name!r} is positive and skewed, so a few large values weigh heavily.",
            "Its log may fit better: add {}.",
            (Option("formula", f"'log({quoted(name)}) ~ .'"),),
        )
