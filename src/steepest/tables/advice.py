"""Suggests a model that would suit the rows better."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from steepest.errors import listing
from steepest.notes import Note, Option
from steepest.reading.syntax import quoted
from steepest.tables.dataset import Dataset
from steepest.tables.sample import Sample

_ROWS, _COLUMNS, _BANDS = 3000, 40, 8


def curves(dataset: Dataset, sample: Sample) -> Iterator[Note]:
    """Residuals whose mean changes from one band of a column's values to the next."""
    recipe, groups = sample.trained.fit.recipe, sample.trained.encoder.groups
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
    straight = [
        c
        for c in sample.columns
        if not c.call and not c.reader.holds_labels and c.reader.name in groups
    ]
    for column in straight[:_COLUMNS]:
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
