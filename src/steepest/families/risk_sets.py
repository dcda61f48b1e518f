"""Which rows are at risk at each moment that has an event. A matched set is one such moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from steepest.errors import InputError
from steepest.families.base import Array, Observed
from steepest.families.joint import Likelihood


class Moments(NamedTuple):
    """The moments of each stratum in turn, from its latest back to its earliest."""

    is_fresh: Array  # whether it is the first of its stratum
    entered: Array  # the rows from entered[j] to entered[j + 1] are first at risk at moment j
    events: Array  # how many of those have their event then. They are the last
    leaving: Array  # rows that had not yet started at some moment, in the order of those moments
    left: Array  # those from left[j] to left[j + 1] of them are no longer at risk at moment j


def numbered_strata(rows: Observed) -> Array:
    """Return a whole number for each row, which it shares just with the others of its stratum."""
    numbers = np.zeros(len(rows.y), np.int64)
    for k, keys in enumerate(() if rows.stratum is None else rows.stratum.T):
        own = keys if keys.dtype.kind == "i" else np.unique(keys, return_inverse=True)[1]
        numbers = numbers * (int(own.max(initial=0)) + 1) + own
        numbers = np.unique(numbers, return_inverse=True)[1] if k else numbers
    return numbers


class RiskSets(Likelihood):
    """Sorts the rows once, so that every sum over a risk set is a running sum."""

    def __init__(self, rows: Observed, is_counted: Array) -> None:
        if ((rows.y != 0) & (rows.y != 1)).any():
            raise InputError("The event must be 0 or 1, as it was in training. Correct it.")
        order = np.flatnonzero(is_counted)
        self.times, ranks = np.zeros(1), np.zeros(len(order), np.int64)
        if rows.stop is not None:
            order = order[np.argsort(-rows.stop[order])]
            stops = rows.stop[order]
            is_new = np.diff(stops, prepend=np.inf) < 0
            self.times, ranks = stops[is_new][::-1], is_new.cumsum() - 1

        # A row's key is its stratum, and then how many of the times are later than its own.
        span, is_event = len(self.times) + 1, rows.y[order] == 1
        keys = ranks if rows.stratum is None else numbered_strata(rows)[order] * span + ranks
        # The stable sort is far quicker on keys that are almost in order, and else slower.
        is_near = np.count_nonzero(np.diff(keys) < 0) < len(keys) / 100
        again = np.argsort(2 * keys + is_event, kind="stable" if is_near else "quicksort")
        order, keys, is_event = order[again], keys[again], is_event[again]
        event_keys = keys[is_event]
        firsts = np.flatnonzero(np.diff(event_keys, prepend=-1))
        moment_keys = event_keys[firsts]

        # Each row is at risk from its own moment up to, but not including, its `gone` one.
        own = np.searchsorted(moment_keys, keys)
        firsts_of_strata = np.flatnonzero(np.diff(keys // span, prepend=-1))
        sizes, strata = np.diff(firsts_of_strata, append=len(keys)), keys[firsts_of_strata] // span
        gone = ends = np.repeat(np.searchsorted(moment_keys, (strata + 1) * span), sizes)
        if rows.start is not None:
            later = len(self.times) - np.searchsorted(self.times, rows.start[order], "right")
            gone = np.searchsorted(moment_keys, keys // span * span + later)
        if not (is_used := own < gone).all():
            order, own, gone, ends, is_event = (
                part[is_used] for part in (order, own, gone, ends, is_event)
            )
        leaving = np.flatnonzero(gone < ends)
        leaving = leaving[np.argsort(gone[leaving], kind="stable")]

        count = len(moment_keys)
        self.moments = Moments(
            np.diff(moment_keys // span, prepend=-1) > 0,
            np.append(0, np.bincount(own, minlength=count).cumsum()),
            np.diff(firsts, append=len(event_keys)),
            leaving,
            np.append(0, np.bincount(gone[leaving], minlength=count).cumsum()),
        )
        self.order, self.own, self.gone = order, own, gone
        self.moment_ranks = span - 2 - moment_keys % span  # their places among the `times`
        self.moment_times = self.times[self.moment_ranks]
        self.starts = self.moments.entered[:-1][self.moments.is_fresh]
        self.weights = np.ascontiguousarray(rows.weights[order], np.float64)
        self.event_rows, self.first_events = np.flatnonzero(is_event), firsts
        self.event_weight = float(self.weights[self.event_rows].sum())

    def observations(self, weights_count: bool) -> float:
        return self.event_weight if weights_count else len(self.event_rows)

    @property
    def stratum_sizes(self) -> Array:
        return np.diff(self.starts, append=len(self.order))

    def _largest_at_risk(self, values: Array) -> Array:
        """Return the largest of the values of the rows that are at risk at each moment.

        Two runs of 2ᵏ moments cover a row's span. Each run hands its value on to its two halves.
        """
        powers = np.frexp(self.gone - self.own)[1] - 1
        largest = np.full(len(self.moment_times), -np.inf)
        for power in range(powers.max(initial=0), -1, -1):
            length, rows = 1 << power, powers == power
            largest[length:] = np.maximum(largest[length:], largest[:-length])
            np.maximum.at(largest, self.own[rows], values[rows])
            np.maximum.at(largest, self.gone[rows] - length, values[rows])
        return largest

    def _for_events(self, by_moment: Array) -> Array:
        """Give each event its moment's value, and the other rows −∞."""
        values = np.full(len(self.order), -np.inf)
        values[self.event_rows] = by_moment[self.own[self.event_rows]]
        return values

    def concordance(self, scores: Array) -> tuple[float, float]:
        """Weigh the pairs in which the row with the earlier event has the higher score, and all."""
        from steepest.kernels.risk_sets import concordant_pairs

        ranks = np.unique(scores, return_inverse=True)[1]
        if len(self.starts) > 1:
            sizes = self.stratum_sizes
            keys = np.repeat(np.arange(len(sizes)) * len(ranks), sizes) + ranks
            ranks = np.unique(keys, return_inverse=True)[1]
            ranks -= np.repeat(np.minimum.reduceat(ranks, self.starts), sizes)
        room = np.empty((2, len(ranks) + 1))
        right, pairs = concordant_pairs(self.moments, ranks, self._pair_weights, room)
        return right, pairs

    @property
    def _pair_weights(self) -> Array:
        """Return what is multiplied, for two rows, to give the weight of their pair."""
        return self.weights
