"""The report's pictures."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from steepest.data.block import joined
from steepest.families.metrics import TITLES, ClassTally, Metrics
from steepest.plot.common import COLOURS, GREY, axes, colour, legend, literal
from steepest.plot.curves import loss_curves
from steepest.plot.errors import draw_curve
from steepest.plot.surface import draw_surface, path_of
from steepest.results.record import FitRecord
from steepest.solvers.descent import is_automatic


class Picture(NamedTuple):
    png: str  # in base 64
    caption: str


def _blank() -> Axes:
    return Figure((4.8, 3.6), layout="constrained").subplots()


def _picture(ax: Axes, caption: str) -> Picture:
    data = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's own text has it
        cast(Figure, ax.figure).savefig(data, format="png", dpi=170, metadata={"Software": None})
    return Picture(base64.b64encode(data.getvalue()).decode(), caption)


def residuals(record: FitRecord, target: str) -> Iterator[Picture]:
    rows = joined(record.sample.inputs.total(lambda block: [block]))
    family, scores = record.fit.predictor.family, record.fit.predictor.scores(rows)
    predicted, name = family.predict(scores), literal(target)
    some = f" This is a sample of {len(rows):,} rows." if record.sample.stride > 1 else ""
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
    # For least squares, the deviance residual is just actual − predicted.
    label = "actual − predicted" if family.is_quadratic else "deviance residual"
    sizes = np.sqrt(np.maximum(family.errors(scores, rows.y), 0))
    ax = axes(_blank(), f"predicted {name}", label, "Residuals")
    ax.scatter(predicted, np.sign(rows.y - predicted) * sizes, **dots)
    ax.axhline(0, color=GREY, linestyle="--")
    yield _picture(
        ax, "An even band is healthy. A curve or a funnel is a pattern that the model misses."
    )


def discrimination(tally: ClassTally, classes: list[str]) -> Iterator[Picture]:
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


def training(record: FitRecord) -> Iterator[Picture]:
    fit, recipe = record.fit, record.fit.recipe
    ax, caption = (
        loss_curves(fit.trace, ax=_blank()),
        "The quantity that the solver lowers, after each step. It should level off.",
    )
    if not recipe.descent:
        ax.set_xlabel("iteration")
    if len(fit.trace.loss) == 2 and fit.outcome.status == "converged":
        caption = f"The {fit.outcome.solver} solver goes from its start to the optimum in one step."
    yield _picture(ax, caption)
    for curve in fit.curves:
        caption = (
            f"Cross-validation chose the {curve.option} with the least error on rows held out."
        )
        yield _picture(draw_curve(curve, recipe.family, None, _blank()), caption)
    if not recipe.descent:
        return
    automatic, paths = (
        is_automatic(recipe.descent),
        {"each epoch": path_of(fit.trace, recipe, record.sample)},
    )
    ax = draw_surface(record.sample, recipe, paths, _blank(), automatic)[0]
    yield _picture(ax, "The path of gradient descent, over contours of the loss.")
    if record.stable_rate is not None and np.isfinite(record.stable_rate):
        ax, rates = (
            axes(_blank(), "epoch", "learning rate", "The rate against its limit"),
            fit.trace.rate,
        )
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
        yield _picture(ax, caption)


def folds(record: FitRecord, metrics: Mapping[str, Metrics | None]) -> Iterator[Picture]:
    if not record.folds:
        return
    key = record.fit.recipe.family.main_metric
    ax = axes(_blank(), "fold held out", TITLES[key], "Cross-validation")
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
    yield _picture(
        ax,
        "Each part of the data was held out in turn. A wide gap from the training line means "
        "overfitting.",
    )
