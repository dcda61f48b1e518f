"""Sums up the training rows, for later comparison with new ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.lookup import Lookup
from steepest.table.dataset import Dataset
from steepest.table.statistics import scenarios_of
from steepest.table.stored.schema import FixedEffect
from steepest.table.stored.summaries import ColumnSummary
from steepest.table.trained import Trained

_BINS = 20
_MOST_COLUMNS = 2000


def summaries_of(
    dataset: Dataset, trained: Trained, sample: Block, effects: Sequence[FixedEffect]
) -> Iterator[ColumnSummary]:
    """Yield one for each column that terms are made from. One that is only tested stays private."""
    scenarios, as_read = scenarios_of(dataset, trained, parts_curves=False), dataset.counts.profile
    assert as_read
    variables = {variable.name: variable for variable in scenarios.variables()}
    for variable in list(variables.values())[:_MOST_COLUMNS]:
        if variable.name in dataset.loaded.roles.only_tested:
            continue
        profile, whole = dataset.profile.column(variable.place), as_read.column(variable.place)
        # Rows with gaps may have been dropped since, and a code for missing made a gap.
        rows, gaps = whole.rows, max(whole.missing, profile.missing)
        values = variable.values_in(sample)
        if variable.levels:
            places = Lookup(variable.codes).places(profile.levels.codes)
            counts = np.bincount(places + 1, profile.levels.rows, len(variable.levels) + 1)[1:]
            lone = int(np.count_nonzero(counts == 1))
            yield ColumnSummary(variable.name, rows, gaps, [], counts.astype(int).tolist(), lone)
        elif len(values := values[~np.isnan(values)]) and math.isfinite(profile.high - profile.low):
            edges = _edges(values, profile.low, profile.high)
            counts = np.histogram(values, edges)[0]
            yield ColumnSummary(variable.name, rows, gaps, edges.tolist(), counts.tolist())

    for effect in effects:
        if trained.absorbed and effect.name not in variables:
            lone = trained.absorbed.levels.singletons
            yield ColumnSummary(effect.name, dataset.profile.rows, 0, [], [], lone)


def _edges(values: Array, low: float, high: float) -> Array:
    """Return about the twentieths of the values, moved off them by half a round step."""
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1), method="inverted_cdf"))
    spread = np.median(np.diff(cuts)) if len(cuts) > 1 else abs(cuts[0]) or 1.0
    step = 10.0 ** math.floor(math.log10(max(spread, 1e-9 * np.abs(cuts).max())))
    inner = (np.round(cuts[1:-1] / step) + 0.5) * step
    if len(cuts) <= _BINS / 2:  # each of a few values has a bin of its own
        inner = (np.round(cuts[:-1] / step) + 0.5) * step
    ends = (math.floor(low / step) - 0.5) * step, (math.ceil(high / step) + 0.5) * step
    return np.unique([float(f"{edge:.14g}") for edge in (*ends, *inner)])
