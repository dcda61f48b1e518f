"""The usual pictures of times to an event, of matched sets and of ordered classes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steepest.data.block import Array, Block
from steepest.families.risk_sets import numbered_strata
from steepest.output.naming import title_of
from steepest.output.pictures.common import COLOURS, GREY, axes, colour, legend, literal
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.record import FitRecord
from steepest.table.stored.schema import Saved

_RISKS = {1: ["all rows"], 2: ["lower risk", "higher risk"], 3: ["low risk", "middle", "high risk"]}
_MOST_CLASSES = 12


def outcome_pictures(record: FitRecord, saved: Saved) -> Iterator[Picture]:
    rows = record.rows
    scores = record.scenarios.scorer.scores(rows)[:, 0]
    if saved.thresholds and len(saved.thresholds.values) < _MOST_CLASSES:
        yield _cumulative_shares(saved, rows, scores)
    elif not (saved.comparisons and saved.predictor.family.residuals(scores[:, None], rows).any()):
        return  # a sample of a large table may have no event with rows to compare it with
    elif saved.comparisons.stop:
        yield _survival_curves(saved, rows, scores)
    else:
        yield _cases_and_controls(rows, scores)


def _at_risk(rows: Block, values: Array, times: Array) -> Array:
    """Return the sum of the values over the rows that are at risk at each time."""

    def from_then_on(moments: Array) -> Array:
        order = np.argsort(moments)
        later = np.append(values[order][::-1].cumsum()[::-1], 0.0)
        return np.asarray(later[np.searchsorted(moments[order], times)])

    assert rows.stop is not None
    return from_then_on(rows.stop) - (0.0 if rows.start is None else from_then_on(rows.start))


def _survival_curves(saved: Saved, rows: Block, scores: Array) -> Picture:
    """Set Kaplan and Meier's curve of each group beside that of the events expected of it."""
    assert saved.comparisons
    assert rows.stop is not None
    cuts = np.unique(np.quantile(scores, [1 / 3, 2 / 3], method="lower"))
    groups = np.searchsorted(cuts[cuts < scores.max()], scores)
    times = np.unique(rows.stop[rows.y == 1])
    places = np.minimum(np.searchsorted(times, rows.stop), len(times) - 1)
    risks, strata = rows.weights * np.exp(scores - scores.max()), numbered_strata(rows)

    count = groups.max() + 1
    expected = np.zeros((count, len(times)))
    for own in np.split(np.argsort(strata), np.flatnonzero(np.diff(np.sort(strata))) + 1):
        stratum, at = rows[own], np.unique(places[own][rows.y[own] == 1])
        events = np.bincount(places[own], stratum.weights * stratum.y, len(times))[at]
        shares = [
            _at_risk(stratum, risks[own] * (groups[own] == k), times[at]) for k in range(count)
        ]
        expected[:, at] += events * np.array(shares) / np.maximum(np.sum(shares, axis=0), 1e-300)

    name = literal(title_of(saved, saved.comparisons.stop or ""))
    ax = axes(blank(), name, "share without the event", "Survival curves")
    first = min(0.0, float((rows.stop if rows.start is None else rows.start).min()))
    for k, label in enumerate(_RISKS[count]):
        weights = rows.weights * (groups == k)
        at_risk = _at_risk(rows, weights, times)
        is_followed = at_risk > 1e-9 * weights.sum()
        seen = np.bincount(places, weights * rows.y, len(times))
        for events, style, title in ((seen, "-", label), (expected[k], "--", None)):
            steps = np.maximum(1 - events[is_followed] / at_risk[is_followed], 0)
            curve = np.append(first, times[is_followed]), np.append(1.0, steps.cumprod())
            ax.step(*curve, style, where="post", color=colour(k), label=title, linewidth=1.2)
    ax.set_ylim(0, 1.02)
    legend(ax)
    return picture(
        ax,
        "The rows are grouped by their predicted hazard. Solid lines are what happened (Kaplan "
        "and Meier), and dashed ones are what the model expects of the same rows.",
    )


def _cases_and_controls(rows: Block, scores: Array) -> Picture:
    sets = numbered_strata(rows)
    sizes, cases = np.bincount(sets)[sets], np.bincount(sets, rows.y)[sets]
    relative = scores - np.bincount(sets, scores)[sets] / sizes
    is_compared = (cases > 0) & (cases < sizes)
    edges = np.histogram_bin_edges(relative[is_compared], 20)
    ax = axes(blank(), "log odds, against its set's mean", "share of rows", "Cases and controls")
    for target, label, shade in ((0, "controls", GREY), (1, "cases", COLOURS[1])):
        own = is_compared & (rows.y == target)
        counts = np.histogram(relative[own], edges, weights=rows.weights[own])[0]
        shares = counts / max(counts.sum(), 1e-300)
        ax.stairs(shares, edges, fill=True, alpha=0.5, color=shade, label=label)
    legend(ax)
    return picture(
        ax, "The further the cases lie to the right, the better they are told from their controls."
    )


def _cumulative_shares(saved: Saved, rows: Block, scores: Array) -> Picture:
    classes, family = saved.target.classes or [], saved.predictor.family
    low, high = np.quantile(scores, [0.005, 0.995])
    grid = np.linspace(low, high, 100)
    below = family.probabilities(grid[:, None]).cumsum(axis=1)
    cuts = np.quantile(scores, np.linspace(0, 1, np.clip(len(rows) // 30, 2, 10) + 1)[1:-1])
    bands = np.unique(np.searchsorted(cuts, scores), return_inverse=True)[1]

    def band_means(values: Array) -> Array:
        return np.bincount(bands, rows.weights * values) / np.bincount(bands, rows.weights)

    ax = axes(blank(), "score", "chance of this class or a lower one", "Cumulative probabilities")
    for k, name in enumerate(classes[:-1]):
        ax.plot(grid, below[:, k], color=colour(k), label=literal(name, 16))
        ax.scatter(band_means(scores), band_means(rows.y <= k), 16, colour(k))
    ax.set_ylim(-0.02, 1.02)
    legend(ax)
    return picture(
        ax,
        "Lines are the model, and dots are groups of rows with like scores. Dots that slope "
        "otherwise than their line mean that the thresholds do not share one set of coefficients.",
    )
