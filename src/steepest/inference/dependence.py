"""Tests of whether values vary unequally, are alike within groups, or follow each other.

Each returns a p-value, and takes `copies`, the number of observations that each row stands for.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.data.keys import numbered, sums_by

CLEAR = 1e-3  # the p-value below which the rows are taken to contradict an assumption
FEWEST_IN_SERIES = 12
_SHORT_SERIES = 100  # moments


def above_one(ratio: Array | float, variance: Array | float) -> Array:
    """Return the chance of so large a ratio of sums of squares, whose mean should be 1.

    Such a ratio is skewed, so it is given the gamma distribution of that mean and variance.
    """
    shape = 1 / np.maximum(variance, 1e-12)
    return np.asarray(special.gammaincc(shape, np.maximum(ratio, 0) * shape))


def go_together(values: Array, columns: Array, copies: Array) -> Array:
    """Test whether the values are correlated with each of the columns."""
    count = copies.sum()
    values, columns = values - copies @ values / count, columns - copies @ columns / count
    sizes = np.sqrt((copies @ values**2) * (copies @ columns**2))
    correlations = (copies * values) @ columns / np.maximum(sizes, 1e-300)
    return np.asarray(2 * special.ndtr(-np.abs(correlations) * math.sqrt(count)))


def differ_between_groups(values: Array, keys: Array, copies: Array) -> float:
    """Test by the analysis of variance whether the groups have different means."""
    distinct, places = numbered(keys)
    sizes, values = np.bincount(places, copies), values - np.average(values, weights=copies)
    between = np.bincount(places, copies * values) ** 2 @ (1 / sizes)
    within = max(copies @ values**2 - between, 1e-300)
    groups, left = len(distinct) - 1, copies.sum() - len(distinct)
    if groups < 1 or len(values) - len(distinct) < 5:
        return 1.0
    with np.errstate(over="ignore"):
        return float(special.fdtrc(groups, left, between / groups / (within / left)))


def pull_together(
    pulls: Array, keys: Array, copies: Array, least_size: float | None
) -> tuple[float, float]:
    """Test whether a group's rows pull a coefficient the same way, for each column of `pulls`.

    Return the p-value, and the most that clustering multiplies a variance by. `least_size` is for
    groups with effects of their own, which make each residual smaller by one part in their size.
    """
    distinct, places = numbered(keys)
    squared = pulls**2  # NumPy squares quickly, and takes any other power slowly
    powers = pulls, squared, squared**2
    sums, squares, fourths = (sums_by(places, len(distinct), power, copies) for power in powers)
    kept = np.ones(len(distinct))
    if least_size is not None:
        kept -= 1 / np.maximum(np.bincount(places, copies), max(2, least_size))
    expected = np.maximum((1 / kept) @ squares, 1e-150)
    ratios = (sums**2).sum(axis=0) / expected
    variances = 2 * (squares**2 - fourths).sum(axis=0) / expected**2
    chances = np.where(variances > 1e-9, above_one(ratios, variances), 1.0)
    return float(chances.min() * len(chances)), float(ratios.max())


def follow_within_groups(values: Array, keys: Array) -> float:
    """Test whether each value resembles the last of its group, beyond the group's own effect."""
    order = np.argsort(keys, kind="stable")
    values, places = values[order], numbered(keys[order])[1]
    is_new = np.append(True, (np.diff(values) != 0) | (np.diff(places) != 0))
    values, places = values[is_new], places[is_new]
    sizes = np.bincount(places)
    values = values - (np.bincount(places, values) / sizes)[places]
    is_pair = (places[1:] == places[:-1]) & (sizes[places[1:]] > 2)
    # In a random order, neighbours' products would add up to minus the mean square of each group.
    expected = -(values**2 / sizes[places])[sizes[places] > 2].sum()
    products = (values[1:] * values[:-1])[is_pair]
    if len(products) < 20 or not products.any():
        return 1.0
    return float(special.ndtr((expected - products.sum()) / np.linalg.norm(products)))


def likeness_to_last(series: Array) -> Array:
    """Return the correlation of each value with the one before, for each column."""
    series = series - series.mean(axis=0)
    squares = np.maximum((series**2).sum(axis=0), 1e-300)
    return np.asarray((series[1:] * series[:-1]).sum(axis=0) / squares)


def cosine_transforms(series: Array, count: int) -> Array:
    """Return the series' products with the slowest `count` cosines, each of length 1."""
    moments = len(series)
    mirrored = np.fft.rfft(np.concatenate([series, series[::-1]]), axis=0)[1 : count + 1]
    turns = np.exp(-0.5j * np.pi * np.arange(1, len(mirrored) + 1) / moments)
    return np.asarray((mirrored.T * turns).real.T / math.sqrt(2 * moments))


def without_repeats(series: Array) -> Array:
    """Drop each value that is the same as the last, since a copy of a row is no later moment."""
    return np.asarray(series[np.append(True, np.diff(series) != 0)])


def follow_each_other(series: Array) -> float:
    """Test whether each value resembles the last, or the series drifts slowly."""
    series = without_repeats(series)
    moments = len(series)
    if moments < FEWEST_IN_SERIES:
        return 1.0
    near = special.ndtr(-(likeness_to_last(series) + 1 / moments) * math.sqrt(moments))
    count = int(0.4 * moments ** (2 / 3))
    slow_share = (cosine_transforms(series, count) ** 2).sum() / (moments * series.var())
    slow = special.betainc((moments - 1 - count) / 2, count / 2, max(1 - slow_share, 0.0))
    # A short series hides its dependence from so strict a test, and its errors are no less wrong.
    return float(2 * min(near / (10 if moments < _SHORT_SERIES else 1), slow))


def wanders(residuals: Array, terms: int) -> bool:
    """Say whether residuals may be a random walk, which never comes back to a level.

    They may unless Dickey and Fuller's statistic, with one lag, rules that out at about 1%.
    Fitting more terms makes a walk look steadier, so the bar rises with their number.
    """
    residuals = without_repeats(residuals)
    if likeness_to_last(residuals) < 0.65:
        return False
    steps = np.diff(residuals)
    earlier = np.column_stack([residuals[1:-1], steps[:-1], np.ones(len(steps) - 1)])
    earlier = earlier / np.linalg.norm(earlier, axis=0)
    inverse = np.linalg.pinv(earlier.T @ earlier)
    slopes = inverse @ (earlier.T @ steps[1:])
    variance = ((steps[1:] - earlier @ slopes) ** 2).sum() / (len(earlier) - 3)
    return bool(slopes[0] > -(3.45 + 0.45 * min(terms, 4)) * math.sqrt(variance * inverse[0, 0]))


def is_sorted(values: Array) -> bool:
    """Say whether the values are in order, or in order within a few long runs."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rises + falls >= 8 and min(rises, falls) <= 0.06 * len(steps) * _varied(steps))


def _varied(steps: Array) -> float:
    return float(np.count_nonzero(steps) / len(steps))


def is_sorted_target(y: Array) -> bool:
    """A target of few values is sorted if it changes far less often than it would by chance."""
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return is_sorted(y) or bool(_varied(np.diff(y)) < 0.15 * (1 - shares @ shares))


def may_be_in_time_order(y: Array, terms: Iterable[Array], residuals: Array) -> bool:
    """Say whether the order of some rows could be that of time.

    A file that was sorted by the target, or by a term, has serial residuals too. But a term may
    also just grow with time, and then the residuals move by steps that last.
    """
    if not any(map(is_sorted, terms)):
        return not is_sorted_target(y)
    residuals = without_repeats(residuals)
    if len(residuals) < FEWEST_IN_SERIES or likeness_to_last(residuals) < 0.65:
        return False
    # The steps of a missed curve are undone at once if it is noisy, and are alike if it is smooth.
    return bool(-0.3 < likeness_to_last(np.diff(residuals)) < 0.8)
