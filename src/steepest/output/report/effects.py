"""Pictures of what each column, and each pair of columns, does to the prediction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from scipy import special

from steepest.data.block import Array, Block
from steepest.inference.margins import margin_of, summed_predictions
from steepest.output.pictures.common import COLOURS, GREY, axes, colour, legend, literal
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.record import FitRecord
from steepest.table.scenarios import Variable
from steepest.table.stored.schema import Saved

_MOST_COLUMNS, _MOST_PAIRS, _MOST_LEVELS, _MOST_CLASSES = 30, 20, 16, 14
_AVERAGED = 200  # rows
_POINTS = 60


class _Grid(NamedTuple):
    variable: Variable
    values: Array  # at which the model is asked
    labels: list[str]  # of those, if they are levels
    seen: Array  # in the rows

    @classmethod
    def of(cls, variable: Variable, rows: Block, points: int, trim: float = 0.0) -> _Grid:
        seen = rows.X.dense()[:, variable.place]
        seen = seen[~np.isnan(seen)] if not np.isnan(seen).all() else np.zeros(1)
        if not variable.levels:
            values = np.unique(seen)
            if len(values) > 2:
                low, high = np.quantile(seen, [trim, 1 - trim])
                low, high = (low, high) if low < high else values[[0, -1]]
                values = np.linspace(low, high, points)
            return cls(variable, values, [], seen)
        codes = np.array([variable.reader.code(level) for level in variable.levels])
        ordered = np.sort(seen)
        counts = np.searchsorted(ordered, codes, "right") - np.searchsorted(ordered, codes)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        return cls(variable, codes[shown], [variable.levels[k] for k in shown], seen)

    @property
    def name(self) -> str:
        return literal(self.variable.reader.name)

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
        elif self.variable.reader.is_time:  # Matplotlib also counts days from 1970
            locator = dates.AutoDateLocator(minticks=3, maxticks=6)
            axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        elif len(self.values) <= 2:
            axis.set_ticks(self.values)


def effects(saved: Saved, record: FitRecord) -> Iterator[Picture]:
    """Yield a picture of each column's effect and then of each pair's, in order of importance."""
    importance, scenarios = saved.training.importance, record.scenarios
    variables = {variable.reader.name: variable for variable in scenarios.variables()}
    ranks = {name: rank for rank, name in enumerate(importance) if importance[name]}
    columns = {
        name: min(
            (ranks[key] for key in (name, *scenarios.keys_of(name)) if key in ranks), default=None
        )
        for name in variables
    }
    shown = sorted((rank, name) for name, rank in columns.items() if rank is not None)
    for _, name in shown[:_MOST_COLUMNS] if len(saved.scores) <= _MOST_CLASSES else ():
        yield _effect(saved, record, _Grid.of(variables[name], record.rows, _POINTS))
    pairs = [names for key in ranks if len(names := scenarios.groups.get(key, ())) == 2]
    for names in pairs[:_MOST_PAIRS] if len(saved.scores) <= _MOST_CLASSES else ():
        if set(names) <= variables.keys():
            grids = (_Grid.of(variables[name], record.rows, 40, 0.01) for name in names)
            yield _pair(saved, record, *sorted(grids, key=lambda grid: len(grid.labels)))


def _averages(saved: Saved, record: FitRecord, grid: _Grid) -> tuple[Array, Array | None]:
    """Return the mean prediction at each value, and its standard error if that is known.

    The means have a column for each score.
    """
    scorer, rows = record.scenarios.scorer, record.rows
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_AVERAGED]]
    shares = rows.weights / rows.weights.sum()
    count = len(grid.values)
    repeated = rows[np.tile(np.arange(len(rows)), count)]
    block = scorer.encoded(
        record.scenarios.changed(repeated, grid.variable, np.repeat(grid.values, len(rows)))
    )
    family = scorer.predictor.family
    if len(saved.scores) > 1 or not family.is_smooth:
        scores = scorer.predictor.scores(block)
        predictions = family.probabilities(scores) if family.gives_probabilities else scores
        return shares @ predictions.reshape(count, len(rows), -1), None
    parts = (block[k * len(rows) : (k + 1) * len(rows)] for k in range(count))
    margins = [
        margin_of(summed_predictions(scorer.predictor, part, shares), record.covariance)
        for part in parts
    ]
    means, errors = np.array(margins).T
    return means[:, None], None if np.isnan(errors).all() else errors


def _ends(saved: Saved, means: Array, errors: Array) -> Array:
    """Return the ends of 95% intervals.

    They are taken on the scale of the score, so they stay possible.
    """
    family, freedom = saved.predictor.family, saved.training.degrees_of_freedom or np.inf
    with np.errstate(all="ignore"):
        z = family.link(means)
        reach = special.stdtrit(freedom, 0.975) * errors / family.activation_slope(z)
        return np.array([family.activation(z - reach), family.activation(z + reach)])


def _outcome(saved: Saved) -> str:
    classes = saved.target.classes
    if not classes:
        return f"predicted {literal(saved.target.name)}"
    if not saved.predictor.family.gives_probabilities:
        return "score"
    return "probability" if len(classes) > 2 else f"probability of {literal(classes[1])}"


def _effect(saved: Saved, record: FitRecord, grid: _Grid) -> Picture:
    means, errors = _averages(saved, record, grid)
    ends = None if errors is None else _ends(saved, means[:, 0], errors)
    names = list(map(literal, saved.target.classes or ())) if means.shape[1] > 1 else [None]
    caption = f"The average prediction if every row had this {grid.variable.reader.name}"
    caption += "." if ends is None else ", with its 95% interval."
    if grid.labels:
        ax = axes(blank(), _outcome(saved), "", grid.name)
        for k, name in enumerate(names):
            ax.plot(means[:, k], grid.places, "o", color=colour(k), label=name)
        if ends is not None:
            ax.hlines(grid.places, *ends, color=COLOURS[0])
        grid.mark(ax.yaxis)
        ax.set_ylim(len(grid.labels) - 0.5, -0.5)
        if len(grid.labels) < len(grid.variable.levels):
            caption += f" These are the commonest of its {len(grid.variable.levels):,} levels."
    else:
        ax = axes(blank(), grid.name, _outcome(saved), grid.name)
        for k, name in enumerate(names):
            ax.plot(grid.values, means[:, k], color=colour(k), label=name)
        if ends is not None:
            ax.fill_between(grid.values, *ends, color=COLOURS[0], alpha=0.2, linewidth=0)
        _draw_rows(ax, grid.seen)
        grid.mark(ax.xaxis)
        caption += " The bars show where the rows are."
    legend(ax)
    return picture(ax, caption)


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
    ax = axes(blank(), across.name, up.name, "A pair of columns")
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
    caption = (
        f"What {across.variable.reader.name} and {up.variable.reader.name} add together, beyond "
        "their own effects."
    )
    if sum(map(len, across.labels)) > 24:
        ax.tick_params(axis="x", labelrotation=90)
    if not up.labels:
        values = record.rows.X.dense()[:: 1 + len(record.rows) // 600]
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        x, y = (values[:, grid.variable.place] for grid in (across, up))
        ax.scatter(x, y, 2, "black", alpha=0.3, linewidths=0)
        caption += " The dots are rows: far from them, the colour is a guess."
    return picture(ax, caption)
