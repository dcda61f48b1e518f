"""The look of every picture, and the rows that one is drawn from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from steepest.data.design import Design
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.validation.search import settle
from steepest.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "os^DvP*X"
GREY = "#6b6b6b"
MOST_ROWS = 3000


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def literal(text: object, longest: int = 40) -> str:
    """Make text safe to draw.

    Matplotlib would read $...$ as a formula, and hide a label that starts with _.
    """
    shown = printable(str(text))
    shown = shown if len(shown) <= longest else shown[: longest - 1] + "…"
    return (f" {shown}" if shown.startswith("_") else shown).replace("$", r"\$")


def axes(ax: Axes | None, xlabel: str, ylabel: str, title: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes) -> None:
    if 0 < len(ax.get_legend_handles_labels()[0]) <= 14:
        ax.legend(fontsize="small", framealpha=0.85, edgecolor="none")


def log_if_wide(ax: Axes, values: ArrayLike) -> None:
    values = np.asarray(values)
    positive = values[np.isfinite(values) & (values > 0)]
    if len(positive) and values.min() > 0 and positive.max() > 50 * positive.min():
        ax.set_yscale("log")


def _name_of(model: Any) -> str:
    """Return the solver of a fitted estimator, or else the name of the function or the class."""
    name = getattr(getattr(model, "func", model), "__name__", type(model).__name__)
    return getattr(getattr(model, "outcome_", None), "solver", literal(name))


def labelled(models: Any) -> dict[str, Any]:
    """Return the models by label, given one model, a list of them, or a dict by label."""
    if isinstance(models, Mapping):
        return {literal(label): model for label, model in models.items()}
    models = list(models) if isinstance(models, list | tuple) else [models]
    names = [_name_of(model) for model in models]
    if len(set(names)) < len(names):
        names = [f"{k}: {name}" for k, name in enumerate(names, 1)]
    return dict(zip(names, models))


def sampled(
    model: Any, X: object, y: ArrayLike, rows: int = MOST_ROWS
) -> tuple[Design, Recipe, list[str] | None]:
    """Return some of the rows, the model's recipe with anything open settled, and any classes."""
    model = model() if isinstance(model, type) else model
    design, recipe, classes = model._problem(X, y)
    if design.inputs.n_rows > 2 * rows:
        design = design.sample(rows)
    design.require_clean()
    if recipe.descent:
        recipe = replace(recipe, solver=replace(recipe.descent, patience=None))
    if recipe.searches:
        recipe = settle(design, recipe)[0]
    return design.at_degree(int(recipe.degree)), recipe, classes


def slowed(recipe: Recipe) -> Recipe:
    """Slow down automatic batch descent, which would arrive in a step or two, too soon to watch."""
    options = recipe.descent or GradientDescent()
    if repr(options) == repr(GradientDescent()):
        options = GradientDescent(schedule=lambda epoch: 0.3)
    return replace(recipe, solver=options)
