"""The picture of an event study: each period's effect, with the reference at none."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from steepest.data.block import Array
from steepest.output.naming import title_of
from steepest.output.pictures.common import GREY, axes, colour, literal
from steepest.output.pictures.estimates import mark_ratios, page_for
from steepest.output.presentation import periods_before
from steepest.output.report.pictures import Picture, picture
from steepest.reading.cells import number_in
from steepest.table.questions.events import EventStudy, event_studies
from steepest.table.stored.schema import Saved

_MOST_DRAWN, _MOST_TICKS = 12, 12


def event_pictures(saved: Saved) -> Iterator[Picture]:
    for study in islice(event_studies(saved), _MOST_DRAWN):
        figures, ratio = _figures(study), saved.predictor.family.ratio
        ratio = ratio if np.nanmax(np.abs(figures)) < math.log(1e12) else None
        values, lows, highs = np.exp(figures) if ratio else figures
        what = f"{ratio} ratio" if ratio else "effect"
        label = f"{what} for {title_of(saved, saved.target.name)}"
        ax = axes(
            page_for(width=7.0),
            literal(title_of(saved, study.periods.name)),
            f"{literal(label, 60)}\n({saved.training.level * 100:g}% interval)",
            literal(f"Event study of {study.title}", 60),
        )
        places, event = _placed(ax, study.timeline), study.timeline.index(study.reference)
        ax.axhline(float(bool(ratio)), color=GREY, linestyle="--", linewidth=1, zorder=0)
        ax.axvline(places[event], color=GREY, linestyle=":", linewidth=1, zorder=0)
        ax.vlines(places, lows, highs, color=colour(0))
        ax.plot(places, values, "o", color=colour(0), markersize=5)
        ax.plot(places[event], values[event], "o", color=colour(0), markerfacecolor="white")
        if ratio:
            ax.set_yscale("log")
            mark_ratios(ax.yaxis)
        caption = f"Each period is measured against {study.reference}, the open circle."
        if np.isnan(values).any():
            caption += " Those with no finite estimate are left out."
        yield picture(ax, f"{caption} {periods_before(study)}")


def _figures(study: EventStudy) -> Array:
    """Return the estimates and their low and high ends, with a column for each period."""
    table = study.reported.table
    rows = {name: row for row, name in enumerate(table.names)}
    infinite = set(study.reported.saved.training.infinite_terms)
    figures = np.full((3, len(study.timeline)), np.nan)
    figures[0, study.periods.before] = 0
    for place, period in enumerate(study.timeline):
        if period in study.terms and study.terms[period] not in infinite:
            row = rows[study.terms[period]]
            figures[0, place] = table.values[row]
            figures[1:, place] = np.nan if table.intervals is None else table.intervals[row]
    return np.where(np.isfinite(figures), figures, np.nan)


def _placed(ax: Axes, periods: list[str]) -> Array:
    """Mark the axis, and return each period's place along it.

    Numbers keep their distances, unless a code for "never" would squeeze the others together.
    """
    numbers = np.array([number_in(period, ".") for period in periods], float)
    steps = np.diff(numbers)
    if (steps > 0).all() and steps.max() <= 20 * np.median(steps):
        is_whole = not (numbers % 1).any()
        ax.xaxis.set_major_locator(ticker.MaxNLocator(_MOST_TICKS, integer=is_whole))
        ax.ticklabel_format(axis="x", useOffset=False, style="plain")
        return numbers
    places, step = np.arange(len(periods)), math.ceil(len(periods) / _MOST_TICKS)
    ax.set_xticks(places[::step], list(map(literal, periods[::step])), rotation=40, ha="right")
    return places
