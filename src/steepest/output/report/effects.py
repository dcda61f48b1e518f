"""Pictures of what each column, and each pair of columns, does to the prediction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from steepest.data.block import Array, Block
from steepest.output.naming import title_of
from steepest.output.pictures.common import GREY, axes, colour, literal
from steepest.output.pictures.estimates import draw_forest, draw_lines, series_legend
from steepest.output.report.pictures import Picture, blank, mark_dates, picture
from steepest.table.questions.comparing import Comparer, Groups
from steepest.table.questions.events import event_studies
from steepest.table.record import FitRecord
from steepest.table.scenarios import Variable
from steepest.table.stored.schema import Saved

_MOST_COLUMNS, _MOST_PAIRS, _MOST_LEVELS, _MOST_CLASSES = 30, 20, 16, 14
_MOST_LINES = 7  # of an interaction plot
_AVERAGED = 1000  # rows
_POINTS = 60


class _Grid(NamedTuple):
    variable: Variable
    values: Array  # at which the model is asked
    labels: list[str]  # of those, if they are levels
    seen: Array  # in the rows
    title: str

    @classmethod
    def of(
        cls, saved: Saved, variable: Variable, rows: Block, points: int, trim: float = 0.0
    ) -> _Grid:
        title = title_of(saved, variable.name)
        seen = rows.X.dense()[:, variable.place]
        seen = seen[~np.isnan(seen)] if not np.isnan(seen).all() else np.zeros(1)
        if not variable.levels:
            values = np.unique(seen)
            if len(values) > 2:
                low, high = np.quantile(seen, [trim, 1 - trim])
                low, high = (low, high) if low < high else values[[0, -1]]
                values = np.linspace(low, high, points)
            return cls(variable, values, [], seen, title)
        codes, ordered = variable.codes, np.sort(seen)
        counts = np.searchsorted(ordered, codes, "right") - np.searchsorted(ordered, codes)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        return cls(variable, codes[shown], [variable.levels[k] for k in shown], seen, title)

    @property
    def name(self) -> str:
        return literal(self.title)

    @property
    def places(self) -> Array:
        """Return the position of each value along an axis."""
        return np.arange(len(self.values)) if self.labels else self.values

    def mark(self, axis: Axis, longest: int = 24) -> None:
        if self.labels:
            shown = (
                label
                if len(label) <= longest
                else f"{label[: longest // 2]}…{label[1 - longest // 2 :]}"
                for label in self.labels
            )
            axis.set_ticks(self.places, list(map(literal, shown)), fontsize="small")
        elif self.variable.reader.is_time:
            mark_dates(axis)
        elif len(self.values) <= 2:
            axis.set_ticks(self.values)


def effects(saved: Saved, record: FitRecord) -> Iterator[Picture]:
    """Yield a picture of each column's effect and then of each pair's, in order of importance."""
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

    def means(grid: _Grid, by: _Grid | None = None) -> Array:
        """Return the means and their ends, with axes for groups, values and classes."""
        groups = Groups(by.variable, by.values, True) if by else None
        results = comparer.means(
            lambda work: work(rows), grid.variable, grid.values, groups, saved.training.level
        )
        return np.array([results.estimate, results.low, results.high])

    outcome = literal(f"mean {comparer.outcome_name}")
    settled = {name for name in variables if not comparer.absorbed_term(variables[name])}
    for name in [name for _, name in shown if name in settled][:_MOST_COLUMNS]:
        grid = _Grid.of(saved, variables[name], record.rows, _POINTS)
        yield _effect(saved, grid, means(grid)[:, 0], outcome)
    pairs = [names for key in ranks if len(names := scenarios.groups.get(key, ())) == 2]
    for names in pairs[:_MOST_PAIRS]:
        if not set(names) <= variables.keys():
            continue
        grids = [_Grid.of(saved, variables[name], record.rows, 40, 0.01) for name in names]
        by, along = sorted(grids, key=lambda grid: len(grid.values))
        if len(by.values) <= _MOST_LINES and saved.n_outcomes == 1 and set(names) <= settled:
            yield _interaction(along, by, means(along, by)[..., 0], outcome)
        else:
            yield _pair(saved, record, *sorted(grids, key=lambda grid: len(grid.labels)))


def _effect(saved: Saved, grid: _Grid, figures: Array, outcome: str) -> Picture:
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


def _interaction(along: _Grid, by: _Grid, figures: Array, outcome: str) -> Picture:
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


def _draw_bands(ax: Axes, grid: _Grid, series: dict[str, Array], series_title: str = "") -> None:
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


def _pair(saved: Saved, record: FitRecord, across: _Grid, up: _Grid) -> Picture:
    scenarios = record.scenarios
    shape = (len(up.values), len(across.values))
    block = replace(record.rows[np.zeros(shape[0] * shape[1], np.intp)], offset=None)
    for grid, values in zip((across, up), np.meshgrid(across.values, up.values)):
        block = scenarios.changed(block, grid.variable, values.ravel())
    scores = scenarios.scorer.scores(block).T.reshape(-1, *shape)
    for axis, grid in ((1, up), (2, across)):  # what is left is what neither does alone
        nearest = np.abs(grid.seen[:2000, None] - grid.values).argmin(axis=1)
        shares = np.bincount(nearest, minlength=len(grid.values))
        scores = scores - np.average(scores, axis, shares, keepdims=True)
    k = int(np.abs(scores).max(axis=(1, 2)).argmax())
    reach = np.abs(scores[k]).max()
    ax = axes(blank(), across.name, up.name, literal(f"{across.title} and {up.title}", 50))
    mesh = ax.pcolormesh(
        across.places,
        up.places,
        scores[k],
        cmap="PuOr_r",
        vmin=-reach,
        vmax=reach,
        shading="nearest",
    )
    whose = f" of {literal((saved.target.classes or ())[k])}" if len(scores) > 1 else ""
    ax.figure.colorbar(mesh, ax=ax, label=f"added to the score{whose}")
    across.mark(ax.xaxis, 12)
    up.mark(ax.yaxis, 16)
    caption = f"What {across.title} and {up.title} add together, beyond their own effects."
    if sum(map(len, across.labels)) > 24:
        ax.tick_params(axis="x", labelrotation=90)
    if not up.labels:
        values = record.rows.X.dense()[:: 1 + len(record.rows) // 600]
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        x, y = (values[:, grid.variable.place] for grid in (across, up))
        ax.scatter(x, y, 2, "black", alpha=0.3, linewidths=0)
        caption += " The dots are rows: far from them, the colour is a guess."
    return picture(ax, caption)
