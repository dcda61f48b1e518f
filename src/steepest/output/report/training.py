"""Pictures of how the model was fitted and cross-validated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from steepest.families.metrics import TITLES, Metrics
from steepest.fitting.solvers.descent import is_automatic
from steepest.output.pictures.common import COLOURS, GREY, axes, legend
from steepest.output.pictures.curves import loss_curves
from steepest.output.pictures.errors import draw_curve
from steepest.output.pictures.surface import draw_surface, path_of
from steepest.output.report.pictures import Picture, blank, picture
from steepest.table.record import FitRecord


def steps(record: FitRecord) -> Iterator[Picture]:
    fit, recipe = record.fit, record.fit.recipe
    if len(fit.trace.loss) > 2 or recipe.descent:  # an exact fit has no steps to show
        ax = loss_curves(fit.trace, ax=blank())
        if not recipe.descent:
            ax.set_xlabel("iteration")
        yield picture(
            ax, "The quantity that the solver lowers, after each step. It should level off."
        )
    for curve in fit.curves:
        caption = (
            f"Cross-validation chose the {curve.option} with the least error on rows held out."
        )
        yield picture(draw_curve(curve, recipe.family, None, blank()), caption)
    if not recipe.descent:
        return
    automatic = is_automatic(recipe.descent)
    paths = {"each epoch": path_of(fit.trace, recipe, record.sample)}
    ax = draw_surface(record.sample, recipe, paths, blank(), automatic)[0]
    yield picture(ax, "The path of gradient descent, over contours of the loss.")
    if record.stable_rate is not None and np.isfinite(record.stable_rate):
        ax = axes(blank(), "epoch", "learning rate", "The rate against its limit")
        rates = fit.trace.rate
        ax.semilogy(np.arange(len(rates)) + 1, rates, ".", color=COLOURS[0], label="rate used")
        ax.axhline(
            record.stable_rate,
            color=COLOURS[1],
            linestyle="--",
            label=f"stable limit, {record.stable_rate:.3g}",
        )
        legend(ax)
        caption = "A constant rate below the line cannot blow up."
        if not np.isfinite(recipe.family.loss.bound):
            caption = "This loss has no largest curvature, so the limit is only an estimate."
        if automatic:
            caption += (
                " The automatic rate acts on scaled columns, and passes the line only with steps "
                "that lower the loss."
            )
        yield picture(ax, caption)


def folds(record: FitRecord, metrics: Mapping[str, Metrics | None]) -> Iterator[Picture]:
    if not record.folds:
        return
    key = record.fit.recipe.family.main_metric
    ax = axes(blank(), "fold held out", TITLES[key], "Cross-validation")
    ax.plot(
        range(1, len(record.folds) + 1),
        np.array(record.folds, np.float64),
        "o-",
        color=COLOURS[1],
        label="held-out rows",
    )
    for part, label, style in (("train", "training rows", "--"), ("baseline", "baseline", ":")):
        ax.axhline(
            np.float64((metrics[part] or {})[key]),
            color=COLOURS[0] if part == "train" else GREY,
            linestyle=style,
            label=label,
        )
    ax.set_xticks(range(1, len(record.folds) + 1, 1 + len(record.folds) // 15))
    legend(ax)
    yield picture(
        ax,
        "Each part of the data was held out in turn. A wide gap from the training line means "
        "overfitting.",
    )
