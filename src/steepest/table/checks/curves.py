"""Looks for columns whose effect curves, though they were fitted as straight lines."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from steepest.errors import listing
from steepest.notes import Note, Option
from steepest.table.checks.evidence import Evidence

_MOST_ROWS = 3000
_BANDS = 8


def curves(evidence: Evidence) -> Iterator[Note]:
    """Say so if the residuals' mean changes from one band of a column's values to the next."""
    sample, trained = evidence.sample, evidence.trained
    recipe = trained.fit.recipe
    step = 1 + len(sample.residuals) // _MOST_ROWS
    residuals = sample.residuals[::step] - sample.residuals[::step].mean()
    if recipe.degree != 1 or len(trained.fit.weights) > 1 or len(residuals) < 10 * _BANDS:
        return
    if (
        trained.absorbed
        or trained.stages
        or trained.fit.outcome.status != "converged"
        or not recipe.family.is_smooth
    ):
        return
    shares = {}  # for each column that curves, the share of the variance that its bands explain
    for column in sample.straight_columns():
        values = sample.values(column.place)[::step]
        edges = np.sort(values)[len(values) * np.arange(1, _BANDS) // _BANDS]
        bands = np.searchsorted(edges, values)
        between = np.bincount(bands, residuals) ** 2 @ (1 / np.maximum(np.bincount(bands), 1))
        share = between / max(residuals @ residuals, 1e-300)
        if share > 0.04 and special.chdtrc(_BANDS - 1, share * len(values)) < 1e-6:
            shares[column.reader.name] = share
    if shares and residuals.var() > 1e-12 * sample.rows.y.var():
        names = sorted(shares, key=lambda name: -shares[name])
        yield Note(
            f"The residuals curve with {listing(names, 4)}, which a straight line misses.",
            "{} finds such curves.",
            (Option("auto"),),
        )
