"""Puts the verdict in plain words, and fills in the page."""

from __future__ import annotations

import os
import re
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from steepest.data.threads import computing
from steepest.families.metrics import ClassTally
from steepest.files import replacing
from steepest.output import presentation
from steepest.output.naming import title_of
from steepest.output.report import diagnostics, effects, estimates, events, groups
from steepest.output.report import training as progress
from steepest.output.report.outcomes import outcome_pictures
from steepest.output.report.pictures import Picture
from steepest.reading.formats.part import distinct
from steepest.table.record import FitRecord
from steepest.table.stored.schema import Saved
from steepest.text import number
from steepest.version import __version__

_STATUS = {
    "converged": "The fit finished: no other coefficients would match these rows better.",
    "early_stopped": "The fit was stopped where it did best on validation rows.",
    "max_iter": "The fit ran out of steps before it finished, so better coefficients may exist.",
    "separated": (
        "Some rows can be predicted perfectly. The predictions are usable, but the size of some "
        "coefficients means nothing."
    ),
    "not_separable": (
        "No straight boundary divides these classes, so the best one that was seen is kept."
    ),
}
_MOST_RANKED, _MOST_CLASSES = 25, 15


def _performance(saved: Saved) -> str:
    metrics: Any = saved.training.metrics
    part = next(name for name in ("test", "cv", "train") if metrics.get(name))
    where = (
        "On the rows that it was fitted to" if part == "train" else "On rows that it had not seen"
    )
    model = metrics[part]
    naive = metrics["test_baseline" if part == "test" else "baseline"]
    if "concordance" in model:
        if model["concordance"] is None:
            return f"{where}, no event had another row to be compared with."
        return (
            f"{where}, the model picks out {saved.predictor.family.pair_in_words} "
            f"{model['concordance']:.1%} of the time, against 50% for guessing."
        )
    if model.get("auc") and model["accuracy"] < naive["accuracy"] + 0.005:
        # A risk can double and still never make its class the likeliest.
        return (
            f"{where}, the model ranks a row of a class above a row of another {model['auc']:.1%} "
            "of the time, against 50% for guessing. It picks the class no more often than by "
            f"always taking the commonest, which is right in {naive['accuracy']:.1%} of rows."
        )
    if saved.target.classes:
        return (
            f"{where}, the model picks the right class {model['accuracy']:.1%} of the time. Always "
            f"picking the commonest would be right {naive['accuracy']:.1%} of the time."
        )
    baseline = presentation.baseline_name(saved)
    if saved.training.first_stage:
        where = f"Instruments seek a cause, and not the best prediction. {where}"
    share = f"does no better than guessing {baseline}"
    if "pinball" in model:
        return (
            f"{where}, the model's pinball loss is {_plain(model['pinball'])}, against "
            f"{_plain(naive['pinball'])} for always guessing {baseline}."
        )
    if "deviance" in model:
        if model["deviance"] is not None and model["deviance"] < (naive["deviance"] or 0):
            explained = 1 - model["deviance"] / naive["deviance"]
            share = f"explains {explained:.1%} of the deviance of {saved.target.name}"
    elif (model["r2"] or 0) > 0:
        share = f"explains {model['r2']:.1%} of the variation in {saved.target.name}"
    elif (model["rmse"] or 0) < (naive["rmse"] or 0):
        share = "beats guessing the mean, but does not explain how these rows differ"
    return (
        f"{where}, the model {share}. It is off by {_plain(model['mae'])} on average, against "
        f"{_plain(naive['mae'])} for always guessing {baseline}."
    )


def _plain(value: float | None) -> str:
    return f"{value:,.0f}" if value and 100 <= value < 1e15 else number(value, 3)


def _importance(saved: Saved) -> list[tuple[str, str, float]]:
    """Return the strongest columns, each with its figure and its bar's length from 0 to 100."""
    strongest = [pair for pair in saved.training.importance.items() if pair[1]][:_MOST_RANKED]
    return [
        (title_of(saved, name), number(value, 3), 100 * value / strongest[0][1])
        for name, value in strongest
    ]


def _shown(saved: Saved, record: FitRecord) -> dict[str, Any]:
    part = next(name for name in ("test", "cv", "train") if name in record.tallies)
    classes, tally, confusion = saved.target.classes or [], record.tallies[part], None
    fit = list(outcome_pictures(record, saved))
    if isinstance(tally, ClassTally):
        fit += diagnostics.discrimination(tally, classes)
    elif not saved.comparisons:
        fit += diagnostics.residuals(record, saved)
    if isinstance(tally, ClassTally) and len(classes) <= _MOST_CLASSES:
        shares = tally.confusion / np.maximum(tally.confusion.sum(axis=1, keepdims=True), 1e-300)
        confusion = [
            [(f"{n:,.6g}", s) for n, s in zip(*row)] for row in zip(tally.confusion, shares)
        ]
    return {
        "effect_pictures": list(effects.effects(saved, record)),
        "confusion": confusion,
        "thresholds": diagnostics.threshold_table(tally, saved)
        if isinstance(tally, ClassTally)
        else [],
        "judged_on": {
            "test": "test rows",
            "cv": "rows held out by cross-validation",
            "train": "training rows",
        }[part],
        "fit_pictures": [
            *fit,
            *diagnostics.over_time(record, saved),
            *diagnostics.influence(record, saved),
        ],
        "training_pictures": [
            *progress.steps(record),
            *progress.folds(record, saved.training.metrics),
        ],
    }


def write_report(
    saved: Saved, record: FitRecord | None, path: str | os.PathLike[str] | None
) -> list[Picture]:
    """Write the page, if there is a `path`, and return its pictures."""
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    table, remark = presentation.coefficient_table(saved, digits=4)
    training = saved.training
    status = _STATUS.get(training.status, "")
    if (
        saved.target.classes
        and not saved.predictor.family.is_smooth
        and training.status == "converged"
    ):
        status = "The fit finished: every training row is on the right side of the boundary."
    said = (*training.cautions, *training.decisions)
    with computing():
        shown = {"forest_pictures": [*events.event_pictures(saved), *estimates.forest(saved)]}
        shown |= {"group_pictures": list(groups.caterpillars(saved))}
        shown |= _shown(saved, record) if record else {}
    page = (
        jinja2.Environment(autoescape=True, trim_blocks=True)
        .from_string(template)
        .render(
            saved=saved,
            score_is_prediction=saved.predictor.family.is_quadratic and not saved.target.classes,
            version=__version__,
            title=presentation.headline(saved),
            description=presentation.description(saved),
            status=status,
            leading=estimates.leading_estimates(saved) if training.is_formula_written else [],
            performance=_performance(saved),
            metrics=presentation.metric_table(saved, training.metrics),
            coefficients=table,
            remark=remark,
            importance=_importance(saved),
            penalised=presentation.penalised_table(saved),
            more_tables=list(filter(None, presentation.further_tables(saved))),
            figures=presentation.figures(saved),
            notes=[note for note in training.notes + training.warnings if note not in said],
            **shown,
        )
    )
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode(errors="backslashreplace"))
    return [picture for name in shown if name.endswith("_pictures") for picture in shown[name]]


def figure_files(pictures: list[Picture], folder: str | os.PathLike[str]) -> dict[Path, Figure]:
    """Name an SVG and a PDF file for each picture, after its title."""
    titles = (re.sub(r"\W+", "-", picture.title.lower()).strip("-") for picture in pictures)
    names = distinct([title or "figure" for title in titles])
    return {
        Path(folder) / f"{name}.{kind}": picture.figure
        for name, picture in zip(names, pictures)
        for kind in ("svg", "pdf")
    }
