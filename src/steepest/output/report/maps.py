"""Maps of what two columns add together, which may differ with a third."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from steepest.data.block import Array, Block
from steepest.output.pictures.common import axes, literal
from steepest.output.report.grids import Grid
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.record import FitRecord
from steepest.table.scenarios import Scenarios
from steepest.table.stored.schema import Saved

_MOST_PANELS = 4
_AVERAGED = 24  # rows
_DOTS = " The dots are rows: far from them, the colour is a guess."


class _Band(NamedTuple):
    title: str
    value: float  # at which its map is drawn
    holds: Array  # whether each row is in it


def pair_map(saved: Saved, record: FitRecord, grids: Sequence[Grid]) -> Picture:
    across, up = sorted(grids, key=lambda grid: len(grid.labels))
    added = _added(record.scenarios, _averaged(record, grids), across, up)
    k = int(np.abs(added).max(axis=(1, 2)).argmax())
    ax = axes(blank(), across.name, up.name, literal(f"{across.title} and {up.title}", 50))
    mesh = _draw(ax, added[k], np.abs(added[k]).max(), record.rows, across, up)
    ax.figure.colorbar(mesh, ax=ax, label=_scale(saved, k, len(added)))
    caption = f"What {across.title} and {up.title} add together, beyond their own effects."
    return picture(ax, caption + _DOTS * (not up.labels))


def triple_maps(saved: Saved, record: FitRecord, grids: Sequence[Grid]) -> Picture:
    """Draw a map of two columns for each level or band of the one that has the fewest values."""
    by, *others = sorted(grids, key=lambda grid: len(grid.values))
    across, up = sorted(others, key=lambda grid: len(grid.labels))
    scenarios, rows = record.scenarios, record.rows
    bands = list(_bands(by, by.variable.values_in(rows)))
    held = (scenarios.changed(_averaged(record, grids), by.variable, band.value) for band in bands)
    added = np.array([_added(scenarios, part, across, up) for part in held])
    k = int(np.ptp(added, axis=0).max(axis=(1, 2)).argmax())

    lines = math.ceil(len(bands) / 2)
    figure = Figure((5.6, 1.4 + 1.7 * lines), layout="constrained")
    panels = figure.subplots(lines, 2, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, band, values in zip(panels, bands, added[:, k]):
        mesh = _draw(ax, values, np.abs(added[:, k]).max(), rows[band.holds], across, up)
        ax.set_title(band.title, fontsize="small")
        ax.tick_params(labelsize="small")
    if len(bands) % 2:
        panels[-1].remove()
        panels[-3].tick_params(labelbottom=True)
    figure.colorbar(mesh, ax=figure.axes, label=_scale(saved, k, added.shape[1]))
    title = literal(f"{across.title} and {up.title}, by {by.title}", 55)
    figure.suptitle(title, x=0.02, ha="left", fontsize="medium", fontweight="bold")
    figure.supxlabel(across.name, fontsize="medium")
    figure.supylabel(up.name, fontsize="medium")
    which = f"the commonest levels of {by.title}" if by.labels else f"bands of {by.title}"
    which = f"each {by.title}" if len(by.variable.levels or by.values) == len(bands) else which
    caption = f"What {across.title} and {up.title} add together, for {which}."
    return picture(panels[0], caption + _DOTS * (not up.labels))._replace(title=title)


def _bands(by: Grid, values: Array) -> Iterator[_Band]:
    """Yield the commonest levels, or else bands about the middle of each quarter of the rows."""
    name = literal(by.title, 14)
    if by.labels or len(by.values) <= _MOST_PANELS:
        counts = [np.count_nonzero(values == value) for value in by.values]
        for k in np.sort(np.argsort(np.negative(counts), kind="stable")[:_MOST_PANELS]):
            level = literal(by.labels[k], 16) if by.labels else by.shown(by.values[k])
            yield _Band(f"{name} = {level}", by.values[k], values == by.values[k])
        return
    middles = np.unique(np.quantile(by.seen, (np.arange(_MOST_PANELS) + 0.5) / _MOST_PANELS))
    middles = middles if len(middles) > 1 else by.values[[0, -1]]
    nearest = np.abs(values[:, None] - middles).argmin(axis=1)
    for k, middle in enumerate(middles):
        yield _Band(f"{name} near {by.shown(middle)}", middle, nearest == k)


def _averaged(record: FitRecord, grids: Sequence[Grid]) -> Block:
    """Return the rows to average over. One will do, unless yet another column changes the map."""
    names = {grid.variable.name for grid in grids}
    crossings = map(set, record.scenarios.groups.values())
    is_changed = any(len(other & names) > 1 and other - names for other in crossings)
    return record.rows[:: 1 + len(record.rows) // _AVERAGED] if is_changed else record.rows[:1]


def _added(scenarios: Scenarios, rows: Block, across: Grid, up: Grid) -> Array:
    """Return what two columns add to each score on average, beyond what each does alone."""
    shape = (len(up.values), len(across.values))
    block = replace(rows[np.repeat(np.arange(len(rows)), math.prod(shape))], offset=None)
    for grid, values in zip((across, up), np.meshgrid(across.values, up.values)):
        block = scenarios.changed(block, grid.variable, np.tile(values.ravel(), len(rows)))
    scores = scenarios.scorer.scores(block).T.reshape(-1, len(rows), *shape).mean(axis=1)
    for axis, grid in ((1, up), (2, across)):
        nearest = np.abs(grid.seen[:2000, None] - grid.values).argmin(axis=1)
        shares = np.bincount(nearest, minlength=len(grid.values))
        scores = scores - np.average(scores, axis, shares, keepdims=True)
    return np.asarray(scores)


def _draw(ax: Axes, added: Array, reach: float, rows: Block, across: Grid, up: Grid) -> QuadMesh:
    mesh = ax.pcolormesh(
        across.places, up.places, added, cmap="PuOr_r", vmin=-reach, vmax=reach, shading="nearest"
    )
    across.mark(ax.xaxis, 12)
    up.mark(ax.yaxis, 16)
    if sum(map(len, across.labels)) > 24:
        ax.tick_params(axis="x", labelrotation=90)
    if not up.labels:
        shown = rows[:: 1 + len(rows) // 600]
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        x, y = (grid.variable.values_in(shown) for grid in (across, up))
        ax.scatter(x, y, 2, "black", alpha=0.3, linewidths=0)
    return mesh


def _scale(saved: Saved, k: int, scores: int) -> str:
    whose = f" of {literal((saved.target.classes or ())[k])}" if scores > 1 else ""
    return f"added to the score{whose}"
