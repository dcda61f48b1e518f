"""Decides whether a column that looks like a time really puts the rows in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steepest.data.block import Block
from steepest.table.loading.planning import Loaded


class Time(NamedTuple):
    name: str
    is_in_order: bool  # whether the rows come in its order
    has_ties: bool


def time_of(loaded: Loaded, draw_rows: Callable[[], Block]) -> Time | None:
    """Return the column of `Block.time`, if it was named as the time or plainly is one."""
    reader = loaded.parser.roles.get("time")
    if not reader or (reader.name in loaded.counts.first_missing and not loaded.parser.needs_time):
        return None
    times = draw_rows().time
    assert times is not None
    gaps = np.diff(np.unique(times))
    if reader.holds_amounts and not loaded.parser.needs_time:
        # A duration, such as a time to failure, is spaced at random. Moments are spaced evenly.
        is_even = len(gaps) and np.mean(np.isclose(gaps, np.median(gaps), rtol=0.15)) >= 0.7
        if len(gaps) < 2 or not (is_even or len(times) < loaded.source.n_rows / 2):
            return None
    steps = np.diff(times)
    is_in_order = bool((steps >= 0).all() or (steps <= 0).all())
    return Time(reader.name, is_in_order, len(gaps) < len(steps))
