"""Finds whole numbers that were fitted as a quantity, but whose effect shows them to be codes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.data.naming import mentions_time, names_step
from steepest.notes import Note, Option, decision
from steepest.table.dataset import Dataset
from steepest.table.sample import Sample
from steepest.table.trained import Trained


def codes(dataset: Dataset, sample: Sample) -> Iterator[Note]:
    """Yield a decision for each such column. Labels can fit whatever the quantity could."""
    features = list(dataset.loaded.features.values())
    for column in sample.straight_columns():
        name, profile = column.reader.name, dataset.profile.column(column.place)
        is_ours = dataset.loaded.roles.is_left_to_us(features[column.place])
        if not (is_ours and column.reader.holds_amounts) or profile.low % 1 or profile.high % 1:
            continue
        # A time must stay a quantity, or no later one could be predicted.
        if profile.is_binary or mentions_time(name) or (names_step(name) and profile.high > 12):
            continue
        values = sample.values(column.place)
        is_present = ~np.isnan(values)
        if (values[is_present] % 1).any():
            continue
        levels, places = np.unique(values[is_present], return_inverse=True)
        slope = _slope(sample.trained, name)
        if _looks_like_codes(levels, len(places)) and _goes_up_and_down(
            levels, places, sample.residuals[is_present], slope
        ):
            cause = (
                f"The effect of {name!r} goes up and down from one whole number to the next, so "
                "those are fitted as labels."
            )
            yield decision(cause, "{} makes a quantity.", Option("numeric", name), columns=(name,))


def _looks_like_codes(levels: Array, rows: int) -> bool:
    """Codes are mostly 1, 2, 3... or 101, 102, 103..., or they go up in tens."""
    is_in_ones = levels[0] % 100 <= 1 and len(levels) > 0.7 * np.ptp(levels)
    is_in_tens = not (levels % 10).any()
    return bool((is_in_ones or is_in_tens) and 2 < len(levels) <= min(60, rows / 5))


def _goes_up_and_down(levels: Array, places: Array, residuals: Array, slope: float) -> bool:
    residuals = residuals - residuals.mean()
    counts = np.bincount(places)
    means = np.bincount(places, residuals) / counts
    between, total = counts @ means**2, residuals @ residuals
    extra, freedom = len(levels) - 2, len(places) - len(levels)
    if not total > between > 0.1 * total:
        return False
    if special.fdtrc(extra, freedom, between / extra / ((total - between) / freedom)) > 1e-6:
        return False

    # A quantity's effect may curve, but it seldom turns back and forth.
    is_common = counts >= 5
    steps = np.diff((means + slope * levels)[is_common])
    noise = np.sqrt((total - between) / freedom / counts[is_common])
    signs = np.sign(steps[np.abs(steps) > 3 * np.hypot(noise[1:], noise[:-1])])
    return bool(np.count_nonzero(np.diff(signs)) >= (1 if len(levels) <= 4 else 2))


def _slope(trained: Trained, name: str) -> float:
    """Return the prediction's slope in a column, or zero unless the prediction is the score."""
    fit = trained.fit
    if not fit.recipe.is_least_squares or not len(trained.encoder.groups[name]):
        return 0.0
    return float(fit.plain_weights[0, trained.encoder.groups[name][0]])
