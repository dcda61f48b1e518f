"""An exact weighted quantile of a value for each row, without holding them all at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source

_MOST_HELD = 1_000_000


def weighted_quantile(
    source: Source, function: Callable[[Array, Array], Array], share: float
) -> float:
    """Return the value of function(offset, y) that has this share of the weight below it.

    On many rows, a sample first shows about where it must be.
    """
    ranges = [(-np.inf, np.inf)]
    if (step := source.n_rows // _MOST_HELD + 1) > 1:
        values, weights = map(
            np.concatenate, source.total(partial(_between, function, ranges[0], step))[2:]
        )
        ranges.insert(
            0,
            tuple(
                np.quantile(
                    values,
                    np.clip([share - 0.01, share + 0.01], 0, 1),
                    weights=weights,
                    method="inverted_cdf",
                )
            ),
        )
    for ends in ranges:
        below, total, *inside = source.total(partial(_between, function, ends, 1))
        values, weights = map(np.concatenate, inside)
        order = np.argsort(values)
        reached = (below + weights[order].cumsum()) / total
        if below / total < share < reached[-1]:
            break
    middle = np.searchsorted(reached, [share - 1e-12, share + 1e-12])
    return float(values[order[middle]].mean())


def _between(
    function: Callable[[Array, Array], Array], ends: tuple[float, float], step: int, block: Block
) -> tuple[float, float, list[Array], list[Array]]:
    y = block.y[::step]
    values = function(np.zeros(len(y)) if block.offset is None else block.offset[::step], y)
    weights = block.weights[::step]
    inside = (values >= ends[0]) & (values <= ends[1]) & (weights > 0)
    return weights[values < ends[0]].sum(), weights.sum(), [values[inside]], [weights[inside]]
