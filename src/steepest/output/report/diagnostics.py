"""Pictures of how well the model suits its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from steepest.data.block import Array, Block, joined
from steepest.families.base import Family
from steepest.families.classifier import Classifier
from steepest.families.metrics import ClassTally
from steepest.output.naming import title_of
from steepest.output.pictures.common import COLOURS, GREY, axes, colour, legend, literal
from steepest.output.report.pictures import Picture, blank, dots, mark_dates, picture
from steepest.table.record import SAMPLE, FitRecord
from steepest.table.stored.schema import Saved

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def residuals(record: FitRecord, saved: Saved) -> Iterator[Picture]:
    rows = record.rows[:: 1 + len(record.rows) // SAMPLE]
    family = record.fit.predictor.family
    scores = record.scenarios.scorer.scores(rows)
    predicted = family.predict(scores)
    name = literal(title_of(saved, saved.target.name), 30)
    some = f" This is a sample of {len(rows):,} rows." if len(rows) < saved.training.rows else ""
    ax = axes(blank(), f"predicted {name}", f"actual {name}", "Actual against predicted")
    ax.scatter(predicted, rows.y, **dots(len(rows)))
    ax.axline((predicted.mean(),) * 2, slope=1, color=GREY, linestyle="--")
    yield picture(ax, "A perfect model would put every row on the line." + some)

    label, misses = _residuals(family, scores, rows.y)
    ax = axes(blank(), f"predicted {name}", label, "Residuals")
    ax.scatter(predicted, misses, **dots(len(rows)))
    ax.axhline(0, color=GREY, linestyle="--")
    caption = "An even band is healthy. A curve or a funnel is a pattern that the model misses."
    yield picture(ax, caption)
    if family.is_piecewise_linear:
        yield _shares_below(predicted, rows, saved.shape or 0.5, name)
    elif family.ratio is None:
        yield _against_normal(misses, label)
    else:
        yield _means(predicted, rows.y, rows.weights, name)


def over_time(record: FitRecord, saved: Saved) -> Iterator[Picture]:
    """Draw the residuals in order, if the rows have a time or were found to follow each other."""
    rows, family, time = record.rows, record.fit.predictor.family, record.time
    if len(saved.scores) > 1 or family.is_joint or (family.classifies and not family.is_smooth):
        return
    if time and rows.time is not None:
        moments, name = rows.time, literal(title_of(saved, time.name))
    elif saved.training.error_kind == "serial" or "time" in saved.training.split:
        assert rows.line is not None
        moments, name = rows.line - rows.line.min() + 1, "row"
    else:
        return
    misses = rows.y - family.activation(record.scenarios.scorer.scores(rows)[:, 0])
    ax = axes(blank(), name, "actual − predicted", "Residuals over time")
    step = 1 + len(rows) // SAMPLE
    ax.scatter(moments[::step], misses[::step], **dots(len(rows)))
    distinct, places = np.unique(moments, return_inverse=True)
    spans = places * min(len(distinct), 100) // len(distinct)
    means = [np.bincount(spans, values) / np.bincount(spans) for values in (moments, misses)]
    ax.plot(*means, color=COLOURS[1], linewidth=1)
    ax.axhline(0, color=GREY, linestyle="--")
    if time and time.is_time:
        mark_dates(ax.xaxis)
    yield picture(
        ax, "The line is their mean. Long runs on one side, or a season, are missed patterns."
    )


def _residuals(family: Family, scores: Array, y: Array) -> tuple[str, Array]:
    misses = y - family.predict(scores)
    if family.ratio is None:
        return "actual − predicted", misses
    return "deviance residual", np.sign(misses) * np.sqrt(np.maximum(family.errors(scores, y), 0))


def _against_normal(misses: Array, label: str) -> Picture:
    normal = special.ndtri((np.arange(len(misses)) + 0.5) / len(misses))
    ax = axes(blank(), "quantile of the normal distribution", label, "Q-Q plot")
    ax.scatter(normal, np.sort(misses), **dots(len(misses)))
    low, high = np.quantile(misses, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / 1.349, color=GREY, linestyle="--")
    return picture(
        ax,
        "Normal errors lie on the line. If the ends bend away, intervals on single predictions "
        "will be off.",
    )


def _shares_below(predicted: Array, rows: Block, share: float, name: str) -> Picture:
    bands = np.array_split(np.argsort(predicted), np.clip(len(rows) // 30, 1, 10))
    claimed, seen = (
        [np.average(values[band], weights=rows.weights[band]) for band in bands]
        for values in (predicted, rows.y <= predicted)
    )
    ax = axes(blank(), f"predicted {name}", "share of rows below that", "Calibration")
    ax.plot(claimed, seen, "o-", color=COLOURS[0], linewidth=1)
    ax.axhline(share, color=GREY, linestyle=":")
    ax.set_ylim(0, 1.02)
    return picture(
        ax, "Each dot is a group of rows with like predictions. They belong on the line."
    )


def _means(predicted: Array, y: Array, weights: Array, name: str) -> Picture:
    bands = np.array_split(np.argsort(predicted), np.clip(len(y) // 8, 1, 10))
    claimed, seen = (
        [np.average(values[band], weights=weights[band]) for band in bands]
        for values in (predicted, y)
    )
    ax = axes(blank(), f"mean predicted {name}", f"mean actual {name}", "Calibration")
    ax.plot(claimed, seen, "o-", color=COLOURS[0], linewidth=1)
    ax.axline((claimed[0],) * 2, slope=1, color=GREY, linestyle=":")
    return picture(
        ax, "Each dot is a group of rows with like predictions. They belong on the line."
    )


def influence(record: FitRecord, saved: Saved) -> Iterator[Picture]:
    if not (record.influence and saved.training.influence):
        return
    rows = joined(record.sample.total(lambda block: [block]))
    with np.errstate(all="ignore"):
        cook, leverage = record.influence(_own_weights(rows, record.sample.stride))
    ax = axes(
        blank(), "leverage: how unusual the row's columns are", "Cook's distance", "Influence"
    )
    ax.scatter(leverage, cook, **dots(len(cook)))
    for k, row in enumerate(saved.training.influence[:3]):
        label = literal(f"{row.get('file', '')} line {row['line']}".strip())
        ax.scatter(row["leverage"], row["cook"], 36, colour(k + 1), marker="sD^"[k], label=label)
    legend(ax)
    yield picture(
        ax,
        "How far each row moves the coefficients. Check any that stands far above the rest, or "
        "above 0.5.",
    )


def _own_weights(rows: Block, stride: int) -> Block:
    """Restore the rows' own weights.

    A sampled row's weight also counts the rows that were skipped.
    """
    return replace(rows, weight=rows.weights / stride)


def threshold_table(tally: ClassTally, saved: Saved) -> list[list[str]]:
    """Return what would be caught and missed at some thresholds, among them the model's own."""
    family, own = saved.predictor.family, saved.threshold or 0.5
    if family.is_ordered or not (
        isinstance(family, Classifier) and family.gives_probabilities and len(tally.shares) == 2
    ):
        return []
    lowest = min(tally.shares[1] / 2, 0.1)
    thresholds = np.array(sorted({own, *(p for p in _THRESHOLDS if p >= lowest)}))
    flagged = tally.flagged_from(family.link(thresholds))
    positives = tally.confusion[1].sum()
    if flagged is None or not positives:
        return []
    table = [["threshold", "flagged", "caught", "missed", "false alarms", "recall", "precision"]]
    for threshold, (alarms, hits) in zip(thresholds, flagged):
        counts = (f"{count:,.6g}" for count in (hits, max(positives - hits, 0), alarms))
        precision = f"{hits / (hits + alarms):.1%}" if hits + alarms else "-"
        name = f"{threshold:g}" + " (in use)" * bool(threshold == own)
        share = f"{(hits + alarms) / tally.weight:.1%}"
        table.append([name, share, *counts, f"{hits / positives:.1%}", precision])
    return table


def discrimination(tally: ClassTally, classes: list[str]) -> Iterator[Picture]:
    if curves := tally.roc():
        ax = axes(
            blank(), "share of other rows wrongly flagged", "share of the class found", "ROC curve"
        )
        ax.plot([0, 1], [0, 1], ":", color=GREY, label="guessing")
        for place, (k, curve) in enumerate(curves.items()):
            ax.plot(
                *curve, ("-", "--", ":")[place // 7], color=colour(place), label=literal(classes[k])
            )
        legend(ax)
        yield picture(
            ax, "The nearer a curve is to the top left corner, the better the class is told apart."
        )
    if tally.calibration is not None:
        weight, claimed, seen = tally.calibration[:, tally.calibration[0] > 0]
        whose = f"of {literal(classes[1])}" if len(classes) == 2 else "of the chosen class"
        ax = axes(blank(), f"predicted probability {whose}", "share that really was", "Calibration")
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        ax.plot(claimed / weight, seen / weight, color=COLOURS[0], linewidth=1)
        ax.scatter(claimed / weight, seen / weight, 12 + 160 * weight / weight.max(), COLOURS[0])
        yield picture(
            ax,
            "Probabilities can be taken at face value where the dots are on the line. Larger "
            "dots have more rows.",
        )
