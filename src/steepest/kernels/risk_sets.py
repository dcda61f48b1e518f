"""Sums over the rows that are at risk at each moment, and over the ways to choose a set's cases.

The rows are in the order of `families.risk_sets.RiskSets`, which describes these arrays.
"""

from __future__ import annotations

import math
from typing import Any

from steepest.kernels.jit import helper, kernel
from steepest.kernels.rows import Array


@helper
def _add_row(total: Array, factor: float, values: Array, row: int) -> None:
    for column in range(len(total)):
        total[column] += factor * values[row, column]


@kernel
def place_rows(values: Array, places: Array, out: Array) -> None:
    """Copy each row to its place, unless that is negative. Any layout is then read in order."""
    for row in range(len(places)):
        if places[row] >= 0:
            for column in range(out.shape[1]):
                out[places[row], column] = values[row, column]


@kernel
def centre_strata(ends: Array, X: Array, means: Array) -> None:
    """Measure each run of rows from its mean, and write those means.

    Going by way of the run's first row makes exact zeros of a column that is constant in it.
    """
    for k in range(len(means)):
        first, end = ends[k], ends[k + 1]
        means[k] = 0.0
        for row in range(first + 1, end):
            for column in range(X.shape[1]):
                means[k, column] += X[row, column] - X[first, column]
        for column in range(X.shape[1]):
            means[k, column] = X[first, column] + means[k, column] / (end - first)
        for row in range(first, end):
            for column in range(X.shape[1]):
                X[row, column] -= means[k, column]


@kernel
def efron_sums(
    moments: Any, risks: Array, values: Array, scales: Array, room: Array, out: Array
) -> None:
    """Write, for each event, its scale times the sum of risk·value over the rows at risk.

    Of d events at one moment, the kth counts each of their rows as (d − k)/d of a row.
    """
    others, tied, event = room[0], room[1], 0
    for j in range(len(moments.events)):
        if moments.is_fresh[j]:
            others[:] = 0.0
        for place in range(moments.left[j], moments.left[j + 1]):
            row = moments.leaving[place]
            _add_row(others, -risks[row], values, row)
        count, end = moments.events[j], moments.entered[j + 1]
        for row in range(moments.entered[j], end - count):
            _add_row(others, risks[row], values, row)
        tied[:] = 0.0
        for row in range(end - count, end):
            _add_row(tied, risks[row], values, row)
        for k in range(count):
            share = (count - k) / count
            for column in range(len(tied)):
                out[event, column] = (others[column] + share * tied[column]) * scales[event]
            event += 1
        _add_row(others, 1.0, room, 1)


@kernel
def accumulate_in_time(is_fresh: Array, values: Array) -> None:
    """Add to each moment's values those of the earlier moments of its stratum, which follow it."""
    for j in range(len(is_fresh) - 2, -1, -1):
        if not is_fresh[j + 1]:
            for column in range(values.shape[1]):
                values[j, column] += values[j + 1, column]


@helper
def _add_to_tree(tree: Array, size: int, rank: int, weight: float) -> None:
    place = rank + 1
    while place <= size:
        tree[place] += weight
        place += place & -place


@helper
def _weight_below(tree: Array, rank: int) -> float:
    total, place = 0.0, rank
    while place > 0:
        total += tree[place]
        place -= place & -place
    return total


@kernel
def concordant_pairs(moments: Any, ranks: Array, weights: Array, room: Array) -> Any:
    """Weigh the pairs of an event and a row that outlasts it: those in the right order, and all.

    `ranks` order the scores from 0 within each stratum. A pair with equal scores counts as half
    right. The rows at risk are kept by rank, in Fenwick's tree.
    """
    tree, at_rank = room[0], room[1]
    right, pairs, at_risk, size = 0.0, 0.0, 0.0, 0
    for j in range(len(moments.events)):
        if moments.is_fresh[j]:
            last = j + 1
            while last < len(moments.events) and not moments.is_fresh[last]:
                last += 1
            at_risk, size = 0.0, moments.entered[last] - moments.entered[j]
            tree[: size + 1] = 0.0
            at_rank[: size + 1] = 0.0
        for place in range(moments.left[j], moments.left[j + 1]):
            row = moments.leaving[place]
            _add_to_tree(tree, size, ranks[row], -weights[row])
            at_rank[ranks[row]] -= weights[row]
            at_risk -= weights[row]
        end = moments.entered[j + 1]
        first_event = end - moments.events[j]
        for row in range(moments.entered[j], end):
            if row == first_event:
                for event in range(first_event, end):
                    below = _weight_below(tree, ranks[event]) + at_rank[ranks[event]] / 2
                    right += weights[event] * below
                    pairs += weights[event] * at_risk
            _add_to_tree(tree, size, ranks[row], weights[row])
            at_rank[ranks[row]] += weights[row]
            at_risk += weights[row]
    return right, pairs


@helper
def _fill_choices(risks: Array, start: int, size: int, cases: int, room: Array) -> None:
    """Work out how a set's cases are chosen, as a walk along its rows.

    With k cases still to choose at row i, room[0] holds the chance that the row is one, room[1]
    the chance that it is not, and room[2] the chance of being there at all. Only ratios of the
    sums over all choices are formed, so nothing overflows.
    """
    chosen, passed, reached, ratios, width = room[0], room[1], room[2], room[3], cases + 1
    ratios[:width] = 0.0
    for i in range(size - 1, -1, -1):
        at, risk = i * width, risks[start + i]
        chosen[at], passed[at] = 0.0, 1.0
        for k in range(1, width):
            total = risk + ratios[k]
            chosen[at + k], passed[at + k] = risk / total, ratios[k] / total
            ratios[k] = total * passed[at + k - 1]
    reached[:width] = 0.0
    reached[cases] = 1.0
    for i in range(size - 1):
        at = i * width
        for k in range(width):
            reached[at + width + k] = reached[at + k] * passed[at + k]
            if k < cases:
                reached[at + width + k] += reached[at + k + 1] * chosen[at + k + 1]


@kernel
def case_chances(moments: Any, risks: Array, room: Array, losses: Array, chances: Array) -> None:
    """Write each set's −log of the chance of its cases, and each row's chance of being a case."""
    for j in range(len(moments.events)):
        start, cases = moments.entered[j], moments.events[j]
        size, width, loss = moments.entered[j + 1] - start, cases + 1, 0.0
        _fill_choices(risks, start, size, cases, room)
        for i in range(size):
            chance = 0.0
            for k in range(1, width):
                chance += room[2, i * width + k] * room[0, i * width + k]
            chances[start + i] = chance
            if i < size - cases:  # the cases come last, so they are certain once these are passed
                loss -= math.log(room[1, i * width + cases])
        losses[j] = loss


@kernel
def case_covariances(
    moments: Any, risks: Array, chances: Array, X: Array, room: Array, means: Array, out: Array
) -> None:
    """Write the covariance of each row's being a case with the sum of x over the later cases."""
    for j in range(len(moments.events)):
        start, cases = moments.entered[j], moments.events[j]
        size, width = moments.entered[j + 1] - start, cases + 1
        _fill_choices(risks, start, size, cases, room)
        means[:width] = 0.0  # of that sum, by the number of cases among the later rows
        for i in range(size - 1, -1, -1):
            row = start + i
            out[row] = 0.0
            for k in range(cases, 0, -1):
                at = i * width + k
                chosen, passed, reached = room[0, at], room[1, at], room[2, at]
                if_case = reached * chosen * (1 - chances[row])
                if_not = reached * passed * chances[row]
                for column in range(X.shape[1]):
                    fewer, same = means[k - 1, column], means[k, column]
                    out[row, column] += if_case * fewer - if_not * same
                    means[k, column] = chosen * (X[row, column] + fewer) + passed * same
