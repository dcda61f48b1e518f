"""Pictures of what each column, and each pair or triple, does to the prediction."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from steepest.data.block import Array
from steepest.output.pictures.common import GREY, axes, colour, literal
from steepest.output.pictures.estimates import draw_forest, draw_lines, series_legend
from steepest.output.report.grids import Grid
from steepest.output.report.maps import pair_map, triple_maps
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.questions.comparing import Comparer, Groups
from steepest.table.questions.events import event_studies
from steepest.table.record import FitRecord
from steepest.table.stored.schema import Saved

_MOST_COLUMNS, _MOST_CROSSINGS, _MOST_CLASSES = 30, 20, 14
_MOST_LINES = 7  # of an interaction plot
_AVERAGED = 1000  # rows
_POINTS = 60


def effects(saved: Saved, record: FitRecord) -> Iterator[Picture]:
    """Yield a picture of each column's effect and then of each crossing's, strongest first."""
    importance, scenarios = saved.training.importance, record.scenarios
    # Fixed effects take part of what an event study's columns do, so only its own picture is true.
    studied = {name for study in event_studies(saved) if saved.absorbed for name in study.columns}
    variables = {v.name: v for v in scenarios.variables() if v.name not in studied}
    ranks = {name: rank for rank, name in enumerate(importance) if importance[name]}
    columns = {
        name: min(
            (ranks[key] for key in (name, *scenarios.keys_of(name)) if key in ranks), default=None
        )
        for name in variables
    }
    shown = sorted((rank, name) for name, rank in columns.items() if rank is not None)
    if saved.n_outcomes > _MOST_CLASSES:
        return
    comparer = Comparer(saved, scenarios, record.covariance)
    rows = record.rows[np.random.default_rng(0).permutation(len(record.rows))[:_AVERAGED]]

    def means(grid: Grid, by: Grid | None = None) -> Array:
        """Return the means and their ends, with axes for groups, values and classes."""
        groups = Groups(by.variable, by.values, True) if by else None
        results = comparer.means(
            lambda work: work(rows), grid.variable, grid.values, groups, saved.training.level
        )
        return np.array([results.estimate, results.low, results.high])

    outcome = literal(f"mean {comparer.outcome_name}")
    settled = {name for name in variables if not comparer.absorbed_term(variables[name])}
    for name in [name for _, name in shown if name in settled][:_MOST_COLUMNS]:
        grid = Grid.of(saved, variables[name], record.rows, _POINTS)
        yield _effect(saved, grid, means(grid)[:, 0], outcome)
    crossings = [names for key in ranks if len(names := scenarios.groups.get(key, ())) in (2, 3)]
    for names in crossings[:_MOST_CROSSINGS]:
        if not set(names) <= variables.keys():
            continue
        grids = [Grid.of(saved, variables[name], record.rows, 40, 0.01) for name in names]
        if len(grids) > 2:
            yield triple_maps(saved, record, grids)
            continue
        by, along = sorted(grids, key=lambda grid: len(grid.values))
        if len(by.values) <= _MOST_LINES and saved.n_outcomes == 1 and set(names) <= settled:
            yield _interaction(along, by, means(along, by)[..., 0], outcome)
        else:
            yield pair_map(saved, record, grids)


def _effect(saved: Saved, grid: Grid, figures: Array, outcome: str) -> Picture:
    names = list(map(literal, saved.target.classes or ())) if figures.shape[2] > 1 else [""]
    series = {name: figures[:, :, k] for k, name in enumerate(names)}
    caption = f"The average prediction if every row had this {grid.title}"
    has_ends = np.isfinite(figures[1]).any()
    caption += f", with its {saved.training.level * 100:g}% interval." if has_ends else "."
    if len(grid.values) == 2 and not (grid.labels or grid.variable.reader.is_time):
        grid = grid._replace(labels=[f"{value:g}" for value in grid.values])
    if grid.labels:
        ax = axes(blank(), outcome, "", grid.name)
        draw_forest(ax, list(map(literal, grid.labels)), series)
        grid.mark(ax.yaxis)
        if len(grid.labels) < len(grid.variable.levels):
            caption += f" These are the commonest of its {len(grid.variable.levels):,} levels."
    else:
        ax = axes(blank(), grid.name, outcome, grid.name)
        _draw_bands(ax, grid, series)
        _draw_rows(ax, grid.seen)
        caption += " The bars show where the rows are."
    return picture(ax, caption)


def _interaction(along: Grid, by: Grid, figures: Array, outcome: str) -> Picture:
    names = by.labels or [f"{value:g}" for value in by.values]
    series = {literal(name, 16): figures[:, k] for k, name in enumerate(names)}
    ax = axes(blank(), along.name, outcome, literal(f"{along.title} by {by.title}", 50))
    if along.labels:
        draw_lines(ax, along.labels, series, literal(by.title, 16))
    else:
        _draw_bands(ax, along, series, literal(by.title, 16))
    caption = f"The average prediction if every row had this {along.title} and this {by.title}."
    if np.isnan(figures[0]).any():
        caption += " A combination that the rows cannot settle is left out."
    return picture(ax, caption)


def _draw_bands(ax: Axes, grid: Grid, series: dict[str, Array], series_title: str = "") -> None:
    for k, (name, (means, lows, highs)) in enumerate(series.items()):
        ax.plot(grid.values, means, color=colour(k), label=name)
        if np.isfinite(lows).any():
            ax.fill_between(grid.values, lows, highs, color=colour(k), alpha=0.2, linewidth=0)
    grid.mark(ax.xaxis)
    series_legend(ax, series, series_title)


def _draw_rows(ax: Axes, seen: Array) -> None:
    counts, edges = np.histogram(seen, 40)
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    heights = 0.14 * np.maximum(counts / counts.max(), 0.04 * (counts > 0))
    ax.stairs(heights, edges, fill=True, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform())
    ax.set(yticks=ticks, ylim=(low - 0.17 * (high - low), high))
