"""The report's pictures."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steepest.data.block import joined
from steepest.model.metrics import Tally
from steepest.plot.common import COLOURS, GREY, axes, colour, legend, literal
from steepest.plot.curves import loss_curves
from steepest.plot.surface import draw_surface, path_of
from steepest.plot.tuning import draw_curve
from steepest.solvers.descent import is_automatic
from steepest.tables.exhibits import Exhibits


class Picture(NamedTuple):
    png: str  # in base 64
    caption: str


def _blank() -> Axes:
    return Figure((4.8, 3.6), layout="constrained").subplots()


def _picture(ax: Any, caption: str) -> Picture:
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's own text has it
        ax.figure.savefig(data, format="png", dpi=170, metadata={"Software": None})
    return Picture(base64.b64encode(data.getvalue()).decode(), caption)


def residuals(exhibits: Exhibits, target: str) -> Iterator[Picture]:
    rows = joined(exhibits.sample.inputs.total(lambda block: [block]))
    predicted, name = exhibits.fit.predictor.scores(rows.X)[:, 0], literal(target)
    some = f" This is a sample of {len(rows):,} rows." * (exhibits.sample.stride > 1)
    dots: dict[str, Any] = {
        "s": 16 if len(rows) < 500 else 6,
        "color": COLOURS[0],
        "alpha": 0.5,
        "linewidths": 0,
    }
    ax = axes(_blank(), f"predicted {name}", f"actual {name}", "Actual against predicted")
    ax.scatter(predicted, rows.y, **dots)
    ax.axline((predicted.mean(),) * 2, slope=1, color=GREY, linestyle="--")
    yield _picture(ax, "A perfect model would put every row on the line." + some)
    ax = axes(_blank(), f"predicted {name}", "actual − predicted", "Residuals")
    ax.scatter(predicted, rows.y - predicted, **dots)
    ax.axhline(0, color=GREY, linestyle="--")
    yield _picture(
        ax, "An even band is healthy. A curve or a funnel is a pattern that the model misses."
    )


def discrimination(tally: Tally, classes: list[str]) -> Iterator[Picture]:
    if curves := tally.roc():
        ax = axes(
            _blank(), "share of other rows wrongly flagged", "share of the class found", "ROC curve"
        )
        ax.plot([0, 1], [0, 1], ":", color=GREY, label="guessing")
        for place, (k, curve) in enumerate(curves.items()):
            ax.plot(
                *curve, ("-", "--", ":")[place // 7], color=colour(place), label=literal(classes[k])
            )
        legend(ax)
        yield _picture(
            ax, "The nearer a curve is to the top left corner, the better the class is told apart."
        )
    if tally.calibration is not None:
        weight, claimed, seen = tally.calibration[:, tally.calibration[0] > 0]
        whose = f"of {literal(classes[1])}" if len(classes) == 2 else "of the chosen class"
        ax = axes(
            _blank(), f"predicted probability {whose}", "share that really was", "Calibration"
        )
        ax.plot([0, 1], [0, 1], ":", color=GREY)
        ax.plot(claimed / weight, seen / weight, color=COLOURS[0], linewidth=1)
        ax.scatter(claimed / weight, seen / weight, 12 + 160 * weight / weight.max(), COLOURS[0])
        yield _picture(
            ax,
            "Probabilities can be taken at face value where the dots are on the line. Larger "
            "dots have more rows.",
        )


def training(exhibits: Exhibits) -> Iterator[Picture]:
    fit, recipe = exhibits.fit, exhibits.fit.recipe
    ax, caption = (
        loss_curves(fit.trace, ax=_blank()),
        "The quantity that the solver lowers, after each step. It should level off.",
    )
    if not recipe.descent:
        ax.set_xlabel("iteration")
    if fit.outcome.solver == "exact":
        caption = "The exact solver goes from the baseline to the optimum in one step."
    yield _picture(ax, caption)
    for curve in fit.curves:
        caption = (
            f"Cross-validation chose the {curve.option} with the least error on rows held out."
        )
        yield _picture(draw_curve(curve, recipe.kind, None, _blank()), caption)
    if not recipe.descent:
        return
    automatic, paths = (
        is_automatic(recipe.descent),
        {"each epoch": path_of(fit.trace, recipe, exhibits.sample)},
    )
    ax = draw_surface(exhibits.sample, recipe, paths, _blank(), automatic)[0]
    yield _picture(ax, "The path of gradient descent, over contours of the loss.")
    if exhibits.stable_rate is not None and np.isfinite(exhibits.stable_rate):
        ax, rates = (
            axes(_blank(), "epoch", "learning rate", "The rate against its limit"),
            fit.trace.rate,
        )
        ax.semilogy(np.arange(len(rates)) + 1, rates, ".", color=COLOURS[0], label="rate used")
        ax.axhline(
            exhibits.stable_rate,
            color=COLOURS[1],
            linestyle="--",
            label=f"stable limit, {exhibits.stable_rate:.3g}",
        )
        legend(ax)
        caption = "A constant rate below the line cannot blow up."
        caption += (
            " The automatic rate acts on scaled columns, and passes the line only with steps "
            "that lower the loss."
        ) * automatic
        yield _picture(ax, caption)


def folds(exhibits: Exhibits, metrics: Any) -> Iterator[Picture]:
    if not exhibits.folds:
        return
    key, name = (
        ("accuracy", "accuracy")
        if exhibits.fit.recipe.classifies
        else ("rmse", "typical error (RMSE)")
    )
    ax = axes(_blank(), "fold held out", name, "Cross-validation")
    ax.plot(
        range(1, len(exhibits.folds) + 1),
        exhibits.folds,
        "o-",
        color=COLOURS[1],
        label="held-out rows",
    )
    for part, label, style in (("train", "training rows", "--"), ("baseline", "baseline", ":")):
        ax.axhline(
            metrics[part][key],
            color=COLOURS[0] if part == "train" else GREY,
            linestyle=style,
            label=label,
        )
    ax.set_xticks(range(1, len(exhibits.folds) + 1, 1 + len(exhibits.folds) // 15))
    legend(ax)
    yield _picture(
        ax,
        "Each part of the data was held out in turn. A wide gap from the training line means "
        "overfitting.",
    )
