"""Where the knots of a penalised curve go, and how much of the rows each one bears."""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array

TAIL = 0.02  # the share of the rows at each end that make a tail, and may be wild
_THIN_TAIL = 0.1  # as a share of the range between the tails. Even rows would give it 0.02
_WILD_GAP = 0.5  # as a share of the range of the values before it
_FEWEST_SUSPECTS = 3  # different values at each end, so that one wild value cannot hide another


def usual_range(ordered: Array) -> tuple[float, float]:
    """Return the least and the greatest value that is not wild.

    Values in a tail are wild past a gap that is wider than half the range of the values before it.
    """
    distinct = np.unique(ordered)
    rows = min(max(1, int(TAIL * len(ordered))), len(ordered) - 1)
    suspects = min(max(_FEWEST_SUSPECTS, int(TAIL * len(distinct))), len(distinct) - 1)
    low = min(ordered[rows], distinct[suspects])
    high = max(ordered[-1 - rows], distinct[-1 - suspects])
    if low >= high:
        return float(distinct[0]), float(distinct[-1])
    return (
        -_last_usual(-distinct[distinct <= low][::-1], -high),
        _last_usual(distinct[distinct >= high], low),
    )


def _last_usual(tail: Array, start: float) -> float:
    is_before_gap = np.diff(tail) > _WILD_GAP * (tail[:-1] - start)
    return float(tail[np.append(is_before_gap, True).argmax()])


def at_quantiles(ordered: Array, count: int, marks_tails: bool) -> Array:
    """Place knots at quantiles.

    A tied value counts for no more than one knot's share of the rows.
    """
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(firsts) <= count:
        return ordered[firsts]
    reached = np.minimum(np.diff(firsts, append=len(ordered)), len(ordered) / count).cumsum()
    shares = np.linspace(0, 1, count)
    shares = np.append(shares, [TAIL, 1 - TAIL]) if marks_tails else shares
    places = np.searchsorted(reached, shares * reached[-1] * (1 - 1e-12))
    return np.asarray(ordered[firsts[np.unique(places)]])


def reach(low: float, high: float) -> tuple[float, float]:
    """Return the farthest that a curve goes on past a range, which is as far again each way."""
    return low - (high - low), high + (high - low)


def outer_knots(ordered: Array, low: float, high: float) -> Array:
    """Return the knots outside the usual range. On each side, the nearest ends the trend.

    Wild values get knots too. So does a side where the rows thin out, two ranges past them.
    Such rows show where the column ends, so a value far past them is a mistake and no forecast.
    """
    first, last = np.quantile(ordered[(low <= ordered) & (ordered <= high)], [TAIL, 1 - TAIL])
    is_thin = np.array([first - low, high - last]) > _THIN_TAIL * (last - first)
    sides = ordered[ordered < low][::-1], ordered[ordered > high]
    knots = []
    for edge, end, wild, thins_out in zip((low, high), reach(low, high), sides, is_thin):
        if len(wild):
            is_in_the_way = abs(wild[0] - edge) <= abs(end - edge)
            knots += [(edge + wild[0]) / 2 if is_in_the_way else end, wild[0], wild[-1]]
        else:
            knots += [end]
        if thins_out:
            knots += [2 * end - edge]
    return np.array(knots)


def knot_shares(ordered: Array, knots: Array) -> Array:
    position = np.interp(ordered, knots, np.arange(len(knots), dtype=np.float64))
    left = position.astype(np.intp)
    onward = np.bincount(left, position - left, len(knots))
    return (np.bincount(left, minlength=len(knots)) - onward + np.roll(onward, 1)) / len(ordered)
