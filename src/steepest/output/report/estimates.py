"""The estimates with which the report of a written formula leads."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from steepest.inference.coefficients import Coefficients
from steepest.output.naming import coefficient_titles, title_of
from steepest.output.pictures.common import axes, literal
from steepest.output.pictures.estimates import draw_forest, page_for
from steepest.output.presentation import unpenalised_coefficients
from steepest.output.report.pictures import Picture, picture
from steepest.table.stored.schema import Saved
from steepest.text import as_ratio, with_error

_MOST_LEADING, _MOST_DRAWN = 3, 40


def _with_intervals(saved: Saved) -> tuple[Coefficients, list[str], str | None]:
    """Return the slopes that have an interval, their titles, and what their ratios are of."""
    table, titles = unpenalised_coefficients(saved), coefficient_titles(saved)
    errors = np.full(len(table.names), np.nan) if table.errors is None else table.errors
    is_slope = np.array([name.rpartition(": ")[2] != "intercept" for name in table.names], bool)
    table = table.only(np.flatnonzero(is_slope & (errors > 0)))
    ratio = saved.predictor.family.ratio if len(saved.scores) == 1 else None
    return table, [titles.get(name, name) for name in table.names], ratio


def leading_estimates(saved: Saved) -> list[str]:
    """Put the first estimates into words. They follow the formula's order, and not their p."""
    table, titles, ratio = _with_intervals(saved)
    if table.errors is None or table.intervals is None:
        return []
    conditions = _conditions(saved)
    titles = [title + conditions.get(name, "") for name, title in zip(table.names, titles)]
    written, lines = as_ratio if ratio else with_error, []
    for title, value, error, ends in zip(
        titles[:_MOST_LEADING], table.values, table.errors, table.intervals
    ):
        estimate, low, high = (written(figure, error) for figure in (value, *ends))
        what = f"{ratio} ratio" if ratio else "coefficient"
        lines.append(
            f"{title}: {what} {estimate} ({table.level * 100:g}% interval {low} to {high})."
        )
    return lines


def _conditions(saved: Saved) -> dict[str, str]:
    """Say where each coefficient holds, if its columns are also crossed with others."""
    encoder, conditions = saved.encoder, {}
    products = [terms for title, terms in encoder.members.items() if title not in encoder.effects]
    for title, terms in encoder.members.items():
        larger = (product for product in products if all(term in product for term in terms))
        others = dict.fromkeys(
            f"{title_of(saved, term.name)} is {term.labels[0] if term.labels else 0}"
            for product in larger
            for term in product
            if term not in terms
        )
        for j in encoder.groups[title] if others else ():
            conditions[encoder.names[j]] = f", where {' and '.join(others)}"
    return conditions


def forest(saved: Saved) -> Iterator[Picture]:
    table, titles, ratio = _with_intervals(saved)
    if table.intervals is None or not titles:
        return
    figures = np.array([table.values, *table.intervals.T])[:, :_MOST_DRAWN]
    ratio = ratio if np.abs(figures).max() < math.log(1e12) else None
    what = f"{ratio} ratio" if ratio else "coefficient"
    names = [literal(title, 48) for title in titles[:_MOST_DRAWN]]
    label = f"{what} ({table.level * 100:g}% interval)"
    ax = axes(page_for(len(names), 7.0), label, "", "Estimates")
    draw_forest(ax, names, {"": np.exp(figures) if ratio else figures}, float(bool(ratio)))
    caption = "The dashed line is no effect. Each number's effect is for one of its own units."
    if len(titles) > _MOST_DRAWN:
        caption += f" These are the first {_MOST_DRAWN} of {len(titles):,} terms."
    yield picture(ax, caption)
