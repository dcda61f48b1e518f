"""Cox's regression of the times to an event, with Efron's handling of ties."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from steepest.families.base import Array, Observed
from steepest.families.joint import Departures, Point, squares
from steepest.families.relative_risk import RelativeRisk
from steepest.families.risk_sets import RiskSets


class PartialLikelihood(RiskSets):
    def __init__(self, rows: Observed) -> None:
        assert rows.stop is not None
        super().__init__(rows, rows.weights > 0)
        self._spans = rows.start, rows.stop, rows.weights
        counts, self._ones = self.moments.events, np.ones(len(self.order))
        self._latest_means: tuple[Array, ...] = (np.empty(0),) * 3
        self.event_moments = self.own[self.event_rows]
        # Tied events share their weight equally, and each leaves out more of the tied rows.
        self.shares = (self.by_moment(self.weights[self.event_rows]) / counts)[self.event_moments]
        places = np.arange(len(self.event_rows)) - self.first_events[self.event_moments]
        self.left_out = places / counts[self.event_moments]
        self.constant = float(self.shares @ np.log(self.shares))

    def at(self, scores: Array) -> RiskSums:
        return RiskSums(self, scores)

    def rivals(self, moves: Array) -> Array:
        return self._for_events(self._largest_at_risk(moves))

    def by_moment(self, by_event: Array) -> Array:
        if len(by_event) == len(self.first_events):
            return by_event.copy()
        return np.add.reduceat(by_event, self.first_events)

    def totals_at_risk(self, risks: Array) -> Array:
        """Return, for each event, the sum of the risks of the rows at risk."""
        from steepest.kernels.risk_sets import efron_sums

        totals = np.empty((len(self.event_rows), 1))
        efron_sums(self.moments, risks, self._ones[:, None], self._ones, np.empty((2, 1)), totals)
        return totals[:, 0]

    def means_at_risk(self, risks: Array, totals: Array, X: Array) -> Array:
        """Return, for each event, the mean row at risk. The next call writes over the result.

        It is nearly as large as X, and fresh memory would take longer to get than to fill.
        """
        from steepest.kernels.risk_sets import efron_sums

        earlier_risks, earlier_X, means = self._latest_means
        if risks is not earlier_risks or X is not earlier_X:
            shape = len(totals), X.shape[1]
            means, room = (
                means if means.shape == shape else np.empty(shape),
                np.empty((2, shape[1])),
            )
            efron_sums(self.moments, risks, np.ascontiguousarray(X), 1 / totals, room, means)
            self._latest_means = risks, X, means
        return means

    def accumulated(self, by_event: Array) -> Array:
        """Return, for each moment, the sum of these rows over its stratum's events until then."""
        from steepest.kernels.risk_sets import accumulate_in_time

        totals = self.by_moment(by_event)
        accumulate_in_time(self.moments.is_fresh, totals)
        return totals

    def while_at_risk(self, by_event: Array) -> Array:
        """Return, for each row, the sum of these rows over the events for which it is at risk."""
        totals, leaving = self.accumulated(by_event), self.moments.leaving
        sums = totals[self.own]
        sums[leaving] -= totals[self.gone[leaving]]
        if self.left_out.any():
            missed = self.by_moment(by_event * self.left_out[:, None])
            sums[self.event_rows] -= missed[self.event_moments]
        return np.asarray(sums)

    def log_cumulative_hazards(self, point: Point) -> Array:
        """Return, for each moment, the log of the hazard until then of a row whose score is 0."""
        assert isinstance(point, RiskSums)
        steps = self.shares / point.totals
        return np.asarray(np.log(self.accumulated(steps[:, None])[:, 0]) - point.middle)

    def elapsed(self) -> Array:
        """Return the time of each event, as the share that Kaplan and Meier have failed before it.

        As in R's `cox.zph`, that share takes no account of strata or weights.
        """
        start, stop, weights = self._spans
        times = self.times
        events = np.bincount(self.moment_ranks, self.moments.events, len(times))
        stops = np.sort(stop[weights > 0])
        started = (
            len(stops) if start is None else np.searchsorted(np.sort(start[weights > 0]), times)
        )
        at_risk = np.maximum(started - np.searchsorted(stops, times), 1)
        surviving = np.append(1.0, np.cumprod(1 - events / at_risk))
        return np.asarray(1 - surviving[self.moment_ranks][self.event_moments])


class RiskSums(Point):
    def __init__(self, sets: PartialLikelihood, scores: Array) -> None:
        self.sets, events = sets, sets.event_rows
        self.middle = (scores.max() + scores.min()) / 2  # from which exp has the most room
        scores = scores - self.middle
        with np.errstate(all="ignore"):
            self.risks = sets.weights * np.exp(scores)
            self.totals = sets.totals_at_risk(self.risks)
            own = sets.weights[events] @ scores[events]
            value = float(sets.shares @ np.log(self.totals) - own - sets.constant)
        self.value = max(value, 0.0) if np.isfinite(value) else np.inf

    def _expected(self, factors: Array | float = 1.0) -> Array:
        """Return the events that are expected of each row, with each counted by its factor."""
        with np.errstate(all="ignore"):
            steps = self.sets.shares * factors / self.totals
            return np.asarray(self.risks * self.sets.while_at_risk(steps[:, None])[:, 0])

    @cached_property
    def curvatures(self) -> Array:  # type: ignore[override]
        return self._expected()

    @cached_property
    def slopes(self) -> Array:  # type: ignore[override]
        slopes, events = self.curvatures.copy(), self.sets.event_rows
        slopes[events] -= self.sets.weights[events]
        return slopes

    def _means(self, X: Array) -> Array:
        return self.sets.means_at_risk(self.risks, self.totals, X)

    def explained(self, X: Array) -> Array:
        return squares(self._means(X), self.sets.shares)

    def row_gradients(self, X: Array) -> Array:
        sets, means = self.sets, self._means(X)
        expected = sets.while_at_risk(means * (sets.shares / self.totals)[:, None])
        gradients = X * self.slopes[:, None] - expected * self.risks[:, None]
        gradients /= sets.weights[:, None]
        mean_of_tied = sets.by_moment(means) / sets.moments.events[:, None]
        gradients[sets.event_rows] += mean_of_tied[sets.event_moments]
        return np.asarray(gradients)

    def departures(self, X: Array, inverse: Array) -> Departures | None:
        """Let each coefficient change in a straight line with the `elapsed` time."""
        sets, means, times = self.sets, self._means(X), self.sets.elapsed()
        if not np.ptp(times):
            return None
        once, twice = self._expected(times), self._expected(times**2)
        across = squares(X, once) - squares(means, sets.shares * times)
        own = squares(X, twice) - squares(means, sets.shares * times**2)
        once[sets.event_rows] -= sets.weights[sets.event_rows] * times
        return Departures((once @ X)[None], own - across @ inverse @ across)


class Cox(RelativeRisk):
    title = "Cox regression"
    ratio = "hazard"
    prediction_name = "relative hazard"
    baseline_name = "the same hazard"
    pair_in_words = "the one of two rows whose event comes first"
    why_nothing_to_compare = (
        "No row has an event, so there is nothing to learn from. In Surv(time, event), the event "
        "is 1 or true where it happened, and 0 or false where the row was censored."
    )
    assumption = "proportional hazards"
    if_not_proportional = "changes with time, so its hazard ratio is an average over the follow-up"
    proportional_cure = "Put such a column in strata(), or split the follow-up into periods."

    def likelihood(self, rows: Observed) -> PartialLikelihood:
        return PartialLikelihood(rows)

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        return (
            f"Every event falls on a row that is at one extreme of {columns} among those at risk, "
            "as when a group has no events, so there is no finite optimum."
        )


FAMILY = Cox()
