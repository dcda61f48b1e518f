"""Underfitting and overfitting: error against whatever lets a model bend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.folds import Deal
from steepest.data.threads import computing
from steepest.model.fitting import fit_settled
from steepest.model.outcome import Curve
from steepest.model.prediction import Predictor
from steepest.model.recipe import Recipe
from steepest.model.selection import Folds, alpha_grid, degrees_to_try, path
from steepest.model.terms import expanded
from steepest.plot.common import (
    COLOURS,
    GREY,
    axes,
    colour,
    legend,
    literal,
    log_if_wide,
    sampled,
    unhurried,
)

ERRORS = {
    "linear": "mean squared error",
    "adaline": "mean squared error",
    "logistic": "log loss",
    "perceptron": "error rate",
}
_ROWS = 5000


def _dealt(model: Any, X: Any, y: Any) -> tuple[Design, Recipe]:
    design, recipe, _ = sampled(model, X, y, _ROWS)
    return design.over(design.inputs.dealt(Deal(recipe.seed, recipe.classifies))), recipe


def _summed(predictors: Sequence[Predictor], block: Block) -> Array:
    return np.array([block.weights @ p.row_losses(p.scores(block.X), block.y) for p in predictors])


def _errors(design: Design, recipe: Recipe, fit: Any) -> tuple[Array, Array, Folds]:
    """Of the predictors that fit(design) gives: on their own rows, and on each fold held out."""
    folds = Folds(design, recipe)
    fitted = [fit(training) for training in folds.training]
    own = [
        t.inputs.total(partial(_summed, each)) / t.targets.weight
        for t, each in zip(folds.training, fitted)
    ]
    return np.mean(own, axis=0), folds.losses(fitted), folds


def _along(recipe: Recipe, alphas: list[float], design: Design) -> list[Predictor]:
    return [fit.predictor for fit in path(design, recipe, alphas)]


def draw_curve(curve: Curve, kind: str, training: Array | None, ax: Axes | None) -> Axes:
    ax = axes(ax, curve.option, ERRORS[kind], f"Error against {curve.option}")
    style: dict[str, Any] = {"markersize": 4 * (len(curve.values) < 40)}
    if training is not None:
        ax.plot(curve.values, training, "s--", color=COLOURS[0], label="training rows", **style)
    ax.plot(
        curve.values, curve.loss, "o-", color=COLOURS[1], label="held-out rows, ± s.e.", **style
    )
    floor = np.maximum(curve.loss - curve.error, curve.loss / 3)
    ax.fill_between(
        curve.values, floor, curve.loss + curve.error, color=COLOURS[1], alpha=0.15, linewidth=0
    )
    ax.axvline(curve.best, color=GREY, linestyle=":", label=f"best, {curve.best:.3g}")
    if curve.option == "degree":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif curve.values.min() > 0:
        ax.set_xscale("log")
    log_if_wide(ax, curve.loss)
    if ax.get_yscale() == "log":
        ax.set_ylim(bottom=max(ax.get_ylim()[0], curve.loss.min() / 100))
    sides = ("overfits", "underfits") if curve.option == "alpha" else ("underfits", "overfits")
    ax.set_xlabel(f"← {sides[0]}          {curve.option}          {sides[1]} →")
    legend(ax)
    return ax


@computing()
def error_by_degree(
    model: Any, X: Any, y: Any, *, degrees: Any = None, ax: Axes | None = None
) -> Axes:
    """Training and cross-validated error for each degree of the feature map."""
    design, recipe = _dealt(model, X, y)
    degrees = degrees_to_try(
        design, replace(recipe, degree="cv" if degrees is None else degrees), 100
    )
    own, held = [], []
    degrees = [1, 2] if degrees == [1] and design.inputs.n_columns <= 45 else degrees
    for degree in degrees:
        tried = replace(recipe, degree=degree)
        found = _errors(expanded(design, tried), tried, partial(_along, tried, [tried.alpha]))
        own.append(found[0][0])
        held.append(found[1])
    return draw_curve(
        found[2].curve("degree", degrees, np.hstack(held)), recipe.kind, np.array(own), ax
    )


def _alphas(design: Design, recipe: Recipe, alphas: Any) -> list[float]:
    return sorted(
        np.ravel(alpha_grid(design, recipe) if alphas is None else alphas).tolist(), reverse=True
    )


@computing()
def error_by_alpha(
    model: Any, X: Any, y: Any, *, alphas: Any = None, ax: Axes | None = None
) -> Axes:
    """Training and cross-validated error for each strength of the model's penalty."""
    design, recipe = _dealt(model, X, y)
    alphas = _alphas(design, recipe, alphas)
    own, held, folds = _errors(design, recipe, partial(_along, recipe, alphas))
    return draw_curve(folds.curve("alpha", alphas, held), recipe.kind, own, ax)


@computing()
def error_by_epoch(
    model: Any, X: Any, y: Any, *, epochs: int = 300, ax: Axes | None = None
) -> Axes:
    """Training and cross-validated error as gradient descent goes on."""
    design, recipe = _dealt(model, X, y)
    recipe = replace(unhurried(recipe), max_iter=epochs, tol=None)
    shown = np.unique(np.geomspace(1, epochs, 45).round().astype(int))

    def fit(rows: Design) -> list[Predictor]:
        found = fit_settled(rows, recipe)
        at = np.searchsorted(found.trace.epochs, shown, "right") - 1
        weights = np.concatenate([found.trace.weights, found.trace.intercept[..., None]], -1)[at]
        return [replace(found.predictor, weights=np.atleast_2d(each)) for each in weights]

    own, held, folds = _errors(design, recipe, fit)
    return draw_curve(folds.curve("epochs", shown.tolist(), held), recipe.kind, own, ax)


@computing()
def coefficient_path(
    model: Any, X: Any, y: Any, *, alphas: Any = None, ax: Axes | None = None
) -> Axes:
    """Each coefficient, times its column's standard deviation, as the penalty grows."""
    design, recipe, classes = sampled(model, X, y, _ROWS)
    alphas = _alphas(design, recipe, alphas)
    weights = np.array([fit.weights[-1, :-1] for fit in path(design, recipe, alphas)])
    weights *= np.sqrt(design.spread()[1])
    whose = f", for {literal(classes[-1])}" if classes else ""
    ax = axes(ax, "alpha", "coefficient × standard deviation", f"The coefficient path{whose}")
    order = np.argsort(-np.abs(weights).mean(axis=0))
    if len(order) > len(COLOURS):
        ax.plot(alphas, weights[:, order[len(COLOURS) : 300]], color="0.8", linewidth=0.7)
    for k, j in enumerate(order[: len(COLOURS)]):
        ax.plot(
            alphas,
            weights[:, j],
            ("-", "--")[k // 4],
            color=colour(k),
            label=literal(design.names[j]),
        )
    ax.set_xscale("log")
    legend(ax)
    return ax
