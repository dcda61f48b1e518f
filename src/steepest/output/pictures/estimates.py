"""Pictures of estimates with their intervals: forest plots, means, and interactions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.output.pictures.common import GREY, MARKERS, axes, colour, literal
from steepest.table.questions.answer import Answer

_MOST_ROWS, _MOST_SERIES = 120, 14


def page_for(rows: int = 0, width: float = 6.0) -> Axes:
    """Return the axes of a new figure that has room for so many rows of a forest plot."""
    height = max(2.0, 1.1 + 0.26 * rows) if rows else 0.68 * width
    return Figure((width, height), layout="constrained").subplots()


def draw_forest(
    ax: Axes,
    names: Sequence[str],
    series: dict[str, Array],
    neutral: float | None = None,
    series_title: str = "",
) -> None:
    """Draw a row for each name. Each series has the estimates, and their low and high ends."""
    places = np.arange(len(names))
    for k, (label, (values, lows, highs)) in enumerate(series.items()):
        shifted = places + _shift(k, len(series), 0.6)
        ax.hlines(shifted, lows, highs, color=colour(k))
        ax.plot(
            values, shifted, MARKERS[k % len(MARKERS)], color=colour(k), markersize=5, label=label
        )
        for place in shifted[np.isnan(values)]:
            where = ax.get_yaxis_transform()
            ax.text(
                0.5,
                place,
                "not estimable",
                color=colour(k),
                fontsize="x-small",
                va="center",
                ha="center",
                transform=where,
            )
    if neutral is not None:
        ax.axvline(neutral, color=GREY, linestyle="--", linewidth=1, zorder=0)
    if neutral == 1:
        ax.set_xscale("log")
        mark_ratios(ax.xaxis)
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set_yticks(places, names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    series_legend(ax, series, series_title)


def mark_ratios(axis: Axis) -> None:
    """Put plain numbers on a log scale, on which a halving is as far from 1 as a doubling."""
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axis.set_major_locator(
        ticker.LogLocator(subs=steps)
        if high / low > 6
        else ticker.MaxNLocator(7, steps=(1, 2, 5, 10))
    )
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def draw_lines(
    ax: Axes, values: Sequence[Any], series: dict[str, Array], series_title: str = ""
) -> None:
    """Draw each series of means along the values of a column, as in an interaction plot."""
    are_labels = any(isinstance(value, str) for value in values)
    places = np.arange(len(values)) if are_labels else np.array(values, float)
    gap = np.diff(places).min() if len(places) > 1 else 1.0
    for k, (label, (means, lows, highs)) in enumerate(series.items()):
        shifted = places + gap * _shift(k, len(series), 0.2)
        ax.vlines(shifted, lows, highs, color=colour(k))
        marker = MARKERS[k % len(MARKERS)]
        ax.plot(
            shifted, means, marker=marker, color=colour(k), linewidth=1, markersize=5, label=label
        )
    if are_labels:
        is_crowded = len(values) * max(len(str(value)) for value in values) > 45
        turned: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        ax.set_xticks(places, list(map(literal, values)), fontsize="small", **turned)
        ax.set_xlim(-0.4, len(values) - 0.6)
    elif len(values) <= 8 and gap > np.ptp(places) / 9:
        ax.set_xticks(places, [f"{place:.4g}" if place % 1 else f"{place:.0f}" for place in places])
    series_legend(ax, series, series_title)


def _shift(k: int, count: int, room: float) -> float:
    return room * (k - (count - 1) / 2) / count


def series_legend(ax: Axes, series: dict[str, Array], title: str) -> None:
    if any(series):
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(title=title, fontsize="small", title_fontsize="small", frameon=False, **place)


def draw_answer(answer: Answer, titles: dict[str, str]) -> Figure:
    """Draw the answer to a question. `titles` has longer names for some columns."""
    results = answer.results
    figures = np.array([results.estimate, results.low, results.high])
    of, by = (literal(titles.get(name or "", name or "")) for name in (answer.of, answer.by))
    groups = [f"{g:.4g}" if isinstance(g, float) else literal(g) for g in answer.groups] or [""]
    classes = list(map(literal, answer.classes)) or [""]
    quantity = literal(answer.quantity, 70)

    if not len(answer.values):  # a slope has one row for each group
        names = groups if answer.by else [of]
        series = {name: figures[:, :, 0, k] for k, name in enumerate(classes)}
        side, by = by, ""
    else:
        names = list(map(literal, answer.values))
        if len(answer.versus):
            names = [f"{name} vs {literal(other)}" for name, other in zip(names, answer.versus)]
        series = {
            ", ".join(filter(None, (group, name))): figures[:, g, :, k]
            for g, group in enumerate(groups)
            for k, name in enumerate(classes)
        }
        side = of
    if len(series) > _MOST_SERIES or len(names) * len(series) > _MOST_ROWS:
        raise InputError(
            f"One picture can show {_MOST_ROWS} estimates, in up to {_MOST_SERIES} colours. Leave "
            "out --by, --pairs or the plot."
        )

    is_along_numbers = not any(isinstance(value, str) for value in answer.values)
    if answer.neutral is None and (is_along_numbers or (answer.by and len(names) <= 12)):
        ax = axes(page_for(), of, quantity)
        draw_lines(ax, answer.values, series, by)
        ax.set_ylabel(f"{quantity}\n({answer.level * 100:g}% interval)")
        return cast(Figure, ax.figure)
    label = f"{quantity} ({answer.level * 100:g}% interval)"
    ax = axes(page_for(round(len(names) * len(series) ** 0.7)), label, side)
    draw_forest(ax, names, series, answer.neutral, by)
    return cast(Figure, ax.figure)
