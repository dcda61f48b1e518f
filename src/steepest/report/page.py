"""Puts the verdict in plain words, and fills in the page."""

from __future__ import annotations

import math
import os
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from steepest import __version__
from steepest.data.threads import computing
from steepest.files import replacing
from steepest.report import figures
from steepest.tables import presenting
from steepest.tables.exhibits import Exhibits
from steepest.tables.schema import Saved
from steepest.text import number

_STATUS = {
    "converged": "The fit finished: no other coefficients would match these rows better.",
    "early_stopped": "The fit was stopped where it did best on validation rows.",
    "max_iter": "The fit ran out of steps before it finished, so better coefficients may exist.",
    "separated": (
        "Some rows can be told apart perfectly. The predictions are usable, but the size of some "
        "coefficients means nothing."
    ),
    "not_separable": (
        "No straight boundary divides these classes, so the best one that was seen is kept."
    ),
}
_MOST_EFFECTS, _MOST_CLASSES = 12, 15


def _performance(saved: Saved) -> str:
    metrics: Any = saved.training.metrics
    part = next(name for name in ("test", "cv", "train") if metrics.get(name))
    where = (
        "On the rows that it was fitted to" if part == "train" else "On rows that it had not seen"
    )
    own, naive = metrics[part], metrics["test_baseline" if part == "test" else "baseline"]
    if saved.target.classes:
        return (
            f"{where}, the model picks the right class {own['accuracy']:.1%} of the time. Always "
            f"picking the commonest would be right {naive['accuracy']:.1%} of the time."
        )
    share = "does no better than guessing the mean"
    if (own["r2"] or 0) > 0:
        share = f"explains {own['r2']:.1%} of the variation in {saved.target.name}"
    elif (own["rmse"] or 0) < (naive["rmse"] or 0):
        share = "beats guessing the mean, but does not explain how these rows differ"
    return (
        f"{where}, the model {share}. It is off by {_plain(own['mae'])} on average, against "
        f"{_plain(naive['mae'])} for always guessing the mean."
    )


def _plain(value: float | None) -> str:
    return f"{value:,.0f}" if value and 100 <= value < 1e15 else number(value, 3)


def _effects(saved: Saved, exhibits: Exhibits) -> list[dict[str, Any]]:
    """The strongest terms, as places on a bar from 0 to 100."""
    variance = exhibits.sample.at_degree(saved.degree).spread()[1]
    spreads = np.tile(np.append(0, np.sqrt(variance)), len(saved.scores))
    scaled = [
        (term, spread)
        for term, spread in zip(presenting.terms_of(saved), spreads)
        if term.value * spread
    ]
    scaled = sorted(scaled, key=lambda each: -abs(each[0].value * each[1]))[:_MOST_EFFECTS]
    ends = [np.array([t.low, t.value, t.high]) * spread for t, spread in scaled]
    reach = np.nanmax(np.abs(ends), initial=0) * 1.05
    return [
        {
            "name": term.name,
            "value": number(end[1], 3),
            "known": not math.isnan(end[0]),
            "at": 50 + 50 * end / reach,
        }
        for (term, _), end in zip(scaled, ends)
    ]


def _shown(saved: Saved, exhibits: Exhibits) -> dict[str, Any]:
    classes, part = (
        saved.target.classes,
        next(n for n in ("test", "cv", "train") if n in exhibits.tallies),
    )
    tally = exhibits.tallies[part]
    fit = (
        figures.discrimination(tally, classes)
        if classes
        else figures.residuals(exhibits, saved.target.name)
    )
    confusion = None
    if classes and tally.confusion is not None and len(classes) <= _MOST_CLASSES:
        shares = tally.confusion / np.maximum(tally.confusion.sum(axis=1, keepdims=True), 1e-300)
        confusion = [
            [(f"{n:,.6g}", s) for n, s in zip(*row)] for row in zip(tally.confusion, shares)
        ]
    return {
        "effects": _effects(saved, exhibits),
        "confusion": confusion,
        "judged_on": {
            "test": "test rows",
            "cv": "rows held out by cross-validation",
            "train": "training rows",
        }[part],
        "fit_pictures": list(fit),
        "training_pictures": [
            *figures.training(exhibits),
            *figures.folds(exhibits, saved.training.metrics),
        ],
    }


def write_report(saved: Saved, exhibits: Exhibits | None, path: str | os.PathLike[str]) -> None:
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    table, remark = presenting.coefficient_table(saved, digits=4)
    status = _STATUS.get(saved.training.status, "")
    if saved.model == "perceptron" and saved.training.status == "converged":
        status = "The fit finished: every training row is on the right side of the boundary."
    with computing():
        page = (
            jinja2.Environment(autoescape=True, trim_blocks=True)
            .from_string(template)
            .render(
                saved=saved,
                version=__version__,
                title=presenting.headline(saved),
                description=presenting.description(saved),
                status=status,
                performance=_performance(saved),
                metrics=presenting.metric_table(saved, saved.training.metrics, digits=4),
                coefficients=table,
                remark=remark,
                **(_shown(saved, exhibits) if exhibits else {}),
            )
        )
    with replacing(path) as stream:
        stream.write(page.encode(errors="backslashreplace"))
