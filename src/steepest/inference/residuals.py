"""Reads from the residuals which kind of standard error the rows call for.

The classical errors are kept unless the rows contradict them both clearly and by enough to matter.
The tests are made on a sample, so that they cost little however many rows there are.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block, in_runs, joined
from steepest.data.design import Design
from steepest.data.keys import combined, numbered
from steepest.data.naming import names_time
from steepest.families.base import Family
from steepest.inference import dependence
from steepest.inference.clusters import Clustered, Grouping
from steepest.inference.dependence import CLEAR
from steepest.inference.information import Information
from steepest.inference.sandwich import Sandwich, Untrusted
from steepest.inference.serial import Cosines
from steepest.inference.weights import Weighting
from steepest.notes import Note

MATTERS = 1.1  # the ratio of two standard errors, from which their difference matters
_MOST_ROWS = 20_000
_MOST_TESTED = 40  # coefficients
_RUN = 50  # neighbouring rows are drawn together, so that their order can be studied
FEWEST_CLUSTERS = 3
_FEW_CLUSTERS = 5  # below which clustering costs so much that a slope must plainly need it
_FEWEST_EFFECTS = 10  # of a column in the model, which loses its own errors if it is clustered by
_FEWEST_TWO_WAY = 15
_LEAST_IN_FILE = 0.15  # of a residual's likeness to the last, if only the order suggests a time


class Finding(NamedTuple):
    sandwich: Sandwich
    reason: str
    untrusted: Untrusted | None = None


class Residuals:
    """Some of the rows, with their residuals and their pulls on some of the coefficients."""

    def __init__(
        self,
        design: Design,
        weights: Array,
        family: Family,
        weighting: Weighting,
        information: Information,
        runs: Callable[[Block], Array] | None = None,
    ) -> None:
        self._again = partial(Residuals, design, weights, family, weighting, information)
        size = max(2000, min(_MOST_ROWS, 2e6 / max(1, design.source.row_size)))
        self.step = math.ceil(weighting.rows / size)
        self.rows = rows = joined(design.total(partial(_drawn, runs, self.step)))
        self.names, self.shape, self.all_rows = design.names, weights.shape, weighting.rows

        self.places = _most_filled(rows, information.reported)
        scores = rows.scores(weights)
        slopes, unit = family.slopes(scores, rows.y), weighting.of_one_observation(rows)
        sensitivities = information.sensitivities(self.places)
        # A lever is how far a coefficient moves for each unit of a row's slope.
        levers = [rows.X.scores(moves) for moves in sensitivities.swapaxes(0, 1)]
        pulls = sum(lever * (slope * unit)[:, None] for lever, slope in zip(levers, slopes.T))
        self.pulls = pulls / np.maximum(np.abs(pulls).max(axis=0), 1e-300)
        self.copies, self.levers = rows.weights / unit, levers[0]
        self.levers = self.levers / np.maximum(np.abs(self.levers).max(axis=0), 1e-300)
        self.is_continuous = family.estimates_dispersion
        self.curvatures = unit * family.own_curvatures(scores, rows.y)[:, 0]

        # A class's Pearson residual is huge wherever it was unlikely, which would swamp the rest.
        self.values: Array = slopes[:, 0]
        if not family.classifies:
            self.values = np.sign(self.values) * np.sqrt(
                unit * family.pearson(scores[:, 0], rows.y)
            )
        self.values = self.values / max(np.abs(self.values).max(), 1e-300)

    def unequal_variance(self) -> str | None:
        """Test whether the rows that count most for some coefficient have unusual residuals."""
        squares, copies = self.values**2, self.copies
        squares = squares / max(np.average(squares, weights=copies), 1e-300)
        shares = self.levers**2 * self.curvatures[:, None]
        shares /= np.maximum(copies @ shares, 1e-300)
        ratios, concentration = (copies * squares) @ shares, copies @ shares**2
        spread = np.average((squares - 1) ** 2, weights=copies)
        variances = max(spread, 1.0) * (concentration - 1 / copies.sum())
        above = dependence.above_one(ratios, variances)
        trends: Array = np.ones(len(ratios))
        if self.is_continuous:  # the size of a small count's residual always goes with its mean
            # A few huge residuals blunt that test, but not one of how their sizes go with a term.
            sizes = np.sqrt(np.abs(self.values))
            trends = np.minimum(
                dependence.go_together(sizes, self.levers, copies),
                dependence.go_together(sizes, np.sqrt(shares), copies),
            )
        least = CLEAR / len(ratios)
        is_small = (np.minimum(above, trends) < least) & (ratios > MATTERS**2)
        # A term that few rows settle has small residuals just because it fits them.
        is_large = (1 - above < least) & (ratios < MATTERS**-2) & (concentration < 1 / 30)
        is_large[-1] &= len(ratios) == 1  # a cautious error of the intercept misleads nobody
        is_off = (is_small | is_large) & (variances > 1e-9) & (ratios > 0)
        if not is_off.any():
            return None
        worst = np.sqrt(ratios[is_off].max() if is_small.any() else ratios[is_off].min())
        how = f"{worst:.2g} times too small" if worst > 1 else f"{1 / worst:.2g} times too large"
        return f"the residuals vary unequally, so a classical error would be {how}"

    def dependent_rows(
        self,
        groupings: Sequence[Grouping],
        time: str | None,
        levels: Sequence[int],
        is_ordered: bool,
    ) -> Iterator[Finding]:
        """Yield the errors that would allow for rows that are alike, the most telling first.

        The rows `is_ordered` if the user has said that they come in the order of time.
        """
        times = self.rows.time if time else None
        moments = 0 if times is None else len(np.unique(times))
        shared_times = times if moments <= len(self.values) / 2 else None
        if times is not None and shared_times is None:
            is_shuffled = self.step > 1 and not dependence.is_sorted(times)
            span = np.ptp(times) * _RUN / self.all_rows
            series = self._again(partial(_runs_of_time, span)) if is_shuffled else self
            yield from series._serial(time)

        strengths = [
            (self._strength(grouping, shared_times), grouping)
            for grouping in groupings
            if grouping.name != time
        ]
        strengths.sort(key=lambda pair: -pair[0])
        alike = [grouping for strength, grouping in strengths if strength]
        in_rows = list(self._serial(None)) if is_ordered or self._may_be_in_time_order() else []
        if time and shared_times is not None and moments >= _FEWEST_EFFECTS:
            # The months of a year share it, but they are one series and not a cluster.
            if not alike and dependence.follow_within_groups(self.values, shared_times) < CLEAR:
                yield from in_rows
            if dependence.differ_between_groups(self.values, shared_times, self.copies) < CLEAR:
                yield from () if alike else self._serial(time)
                alike.append(Grouping(time, _time_of))
        if alike:
            yield self._clustered(alike, levels)
        yield from in_rows

    def _strength(self, grouping: Grouping, times: Array | None) -> float:
        """Return the most that clustering multiplies a variance by, or 0 without clear evidence."""
        keys = grouping.keys(self.rows)
        count = len(numbered(keys)[0])
        fewest = _FEWEST_EFFECTS if grouping.is_in_model else FEWEST_CLUSTERS
        if not fewest <= count < len(keys):
            return 0.0
        if count < _FEW_CLUSTERS:
            slopes = self.pulls[:, : max(1, len(self.places) - 1)]
            if dependence.pull_together(slopes, keys, self.copies, None)[1] < 4:
                return 0.0
        least_size = None
        if grouping.is_in_model:
            least_size = self.all_rows / count if self.step > 1 else 0.0
        chance, strength = dependence.pull_together(self.pulls, keys, self.copies, least_size)
        if not grouping.is_in_model:
            chance = min(chance, dependence.differ_between_groups(self.values, keys, self.copies))
        elif times is not None or not self._is_sorted_within(keys):
            order = slice(None) if times is None else np.argsort(times, kind="stable")
            chance = min(chance, dependence.follow_within_groups(self.values[order], keys[order]))
        return max(strength, 1e-9) if chance < CLEAR else 0.0

    def _clustered(self, groupings: list[Grouping], levels: Sequence[int]) -> Finding:
        """Cluster by the one or two that matter most. Schools stand for the pupils in them."""
        keys = [grouping.keys(self.rows) for grouping in groupings]
        counts = [len(np.unique(own)) for own in keys]

        def is_within(k: int, other: int) -> bool:
            is_coarser = (counts[other], other) < (counts[k], k)
            return is_coarser and len(np.unique(combined([keys[k], keys[other]]))) == counts[k]

        places = range(len(groupings))
        enough = [k for k in places if counts[k] >= _FEWEST_EFFECTS]
        outer = [k for k in places if not any(is_within(k, other) for other in enough)]
        # A few large groups, such as regions, must not displace the many subjects within them.
        outer = [k for k in outer if k in enough] or outer
        is_two_way = min(counts[k] for k in outer[:2]) >= _FEWEST_TWO_WAY
        chosen = [groupings[k] for k in outer[: 2 if is_two_way else 1]]
        reasons = [
            f"the residuals are related within each {grouping.name!r}"
            if grouping.is_in_model
            else f"rows that share {grouping.name!r} have similar residuals"
            for grouping in chosen
        ]
        return Finding(Clustered(chosen, levels, corrects_bias=True), ", and ".join(reasons))

    def _may_be_in_time_order(self) -> bool:
        columns = [
            j for j in self.places[:-1] if j < len(self.names) and not names_time(self.names[j])
        ]
        terms = self.rows.X.columns(np.array(columns, np.intp)).dense().T if columns else ()
        return dependence.may_be_in_time_order(self.rows.y, terms, self.values)

    def _is_sorted_within(self, keys: Array) -> bool:
        order = np.argsort(keys, kind="stable")
        steps = np.diff(self.rows.y[order])[np.diff(keys[order]) == 0]
        return dependence.is_sorted(np.cumsum(np.sign(steps))) or not steps.any()

    def _serial(self, time: str | None) -> Iterator[Finding]:
        values, levers = self.values, self.levers
        if time:
            assert self.rows.time is not None
            places = numbered(self.rows.time)[1]
            sizes = np.bincount(places)
            values = np.bincount(places, values) / sizes
            levers = np.column_stack([np.bincount(places, lever) / sizes for lever in levers.T])
        if dependence.follow_each_other(values) >= CLEAR:
            return
        likeness = float(dependence.likeness_to_last(dependence.without_repeats(values)))
        if not time and likeness < _LEAST_IN_FILE:
            return
        reason = f"each residual resembles the last (correlation {likeness:.2f})"
        is_slow = dependence.likeness_to_last(levers) > 0.65
        if not dependence.wanders(values, int(np.count_nonzero(is_slow[:-1]))):
            yield Finding(Cosines(time), reason)
            return
        # A term that changes at random from one moment to the next is still well measured.
        marks = np.ones(self.shape, bool)
        marks[:, self.places[~is_slow]] = False
        note = Note(
            "the residuals wander like a random walk, and series that wander look related even "
            "when they are not.",
            "Fit the changes from one moment to the next, or add the terms that explain the drift.",
        )
        yield Finding(Cosines(time), reason, Untrusted(marks.ravel(), note))


def overdispersion(family: Family, fitted: Design, weighting: Weighting, left: float) -> str | None:
    """Test whether the rows vary as much as a family of fixed variance says that they do.

    `fitted` has the scores as its offsets, and `left` is the residual degrees of freedom.
    """
    if not family.can_be_overdispersed(fitted) or left <= 0:
        return None
    pearson, excess = fitted.inputs.total(partial(_pearson, family, weighting))
    ratio = pearson * weighting.information / fitted.targets.weight / left
    # The square of a residual varies more where the count is expected to be small.
    variance = (2 + excess / weighting.observations) / left
    chance = float(dependence.above_one(ratio, variance))
    if ratio > 1.25 and chance < CLEAR:
        return (
            f"the counts are overdispersed, and vary {ratio:.3g} times as much as the model allows"
        )
    if ratio < 0.7 and 1 - chance < CLEAR:
        return f"the counts vary only {ratio:.2g} times as much as the model expects"
    return None


def _pearson(family: Family, weighting: Weighting, block: Block) -> tuple[float, float]:
    block = block.counted()
    assert block.offset is not None
    unit = weighting.of_one_observation(block)
    variances = unit * family.count_variance(block.offset)
    rareness = (block.weights / unit) @ (1 / np.maximum(variances, 0.01))
    return block.weights @ family.pearson(block.offset, block.y), rareness


def _runs_of_time(span: float, block: Block) -> Array:
    return np.floor(_time_of(block) / span)


def _time_of(block: Block) -> Array:
    assert block.time is not None
    return block.time


def _drawn(runs: Callable[[Block], Array] | None, step: int, block: Block) -> list[Block]:
    if step == 1:
        return [block.counted()]
    if not runs:
        return [in_runs(block, _RUN, step)]
    return [block[np.flatnonzero((runs(block) % step == 0) & (block.weights > 0))]]


def _most_filled(rows: Block, places: Array) -> Array:
    """Choose which of the weights at `places` to test. The last, the intercept, is always one."""
    if len(places) <= _MOST_TESTED:
        return places
    columns = places[:-1]
    filled = np.zeros(len(columns))
    if rows.X.is_sparse:
        filled = np.bincount(rows.X.csr().indices, minlength=rows.X.shape[1])[columns]
    return np.append(
        np.sort(columns[np.argsort(-filled, kind="stable")[:_MOST_TESTED]]), places[-1]
    )
