"""Pictures of each group's own effects, in order and with their intervals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steepest.output.naming import title_of
from steepest.output.pictures.common import GREY, axes, colour, literal
from steepest.output.pictures.estimates import draw_forest, page_for
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.groups import GroupEffects, group_effects
from steepest.table.stored.schema import Saved

_MOST_NAMED, _MOST_DRAWN, _MOST_PICTURES = 40, 400, 12


def caterpillars(saved: Saved) -> Iterator[Picture]:
    varying = [own for own in group_effects(saved, saved.training.level) if own.estimate.any()]
    for effects in varying[:_MOST_PICTURES]:
        yield _caterpillar(saved, effects)


def _caterpillar(saved: Saved, effects: GroupEffects) -> Picture:
    grouping, term = title_of(saved, effects.grouping), title_of(saved, effects.term)
    order, count = np.argsort(-effects.estimate, kind="stable"), len(effects.group)
    shown = order[np.linspace(0, count - 1, min(count, _MOST_DRAWN)).round().astype(int)]
    figures = np.array([effects.estimate, effects.low, effects.high])[:, shown]
    title = literal(f"{term} by {grouping}", 50)
    what = "the intercept" if effects.term == "intercept" else f"the coefficient of {term}"
    label = literal(f"added to {what}", 50)
    caption = (
        f"What each {grouping} adds to {what}, with its {saved.training.level * 100:g}% interval. "
        "A group with few rows is shrunk towards zero."
    )
    if count <= _MOST_NAMED:
        ax = axes(page_for(count, 4.8), label, "", title)
        draw_forest(ax, [literal(effects.group[k], 24) for k in shown], {"": figures}, 0.0)
        return picture(ax, caption)

    ax = axes(blank(), label, f"{count:,} groups, in order", title)
    ranks = np.arange(len(shown))[::-1]
    ax.hlines(ranks, figures[1], figures[2], color=colour(0), alpha=0.3, linewidth=0.8)
    ax.plot(figures[0], ranks, ".", color=colour(0), markersize=3)
    ax.axvline(0, color=GREY, linestyle="--", linewidth=1, zorder=0)
    ax.set_yticks([])
    if count > _MOST_DRAWN:
        caption += f" These are {_MOST_DRAWN} of them, evenly spaced in that order."
    return picture(ax, caption)
