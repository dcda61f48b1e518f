"""Underfitting and overfitting: error against whatever lets a model bend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.data.folds import FoldPlan
from steepest.data.threads import computing
from steepest.families.base import Family
from steepest.fitting.fit import fit_settled
from steepest.fitting.origin import expanded
from steepest.fitting.outcome import Curve
from steepest.fitting.prediction import Predictor
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.validation.curves import Candidates, Comparison, summed_errors
from steepest.fitting.validation.plans import shuffled
from steepest.fitting.validation.search import alpha_grid, degrees_to_try, path, predictors_along
from steepest.output.pictures.common import (
    COLOURS,
    GREY,
    axes,
    colour,
    legend,
    literal,
    log_if_wide,
    sampled,
    slowed,
)

_ROWS = 5000
Fitter = Callable[[Design, Checkpoints], Candidates]


def _with_folds(model: object, X: object, y: ArrayLike) -> tuple[Design, Recipe]:
    design, recipe, _ = sampled(model, X, y, _ROWS)
    plan = FoldPlan(recipe.seed, recipe.family.classifies)
    return design.over(shuffled(design.inputs, plan).source), recipe


def _errors(design: Design, recipe: Recipe, fit: Fitter) -> tuple[Array, Array, Comparison]:
    """Return the errors of the predictors that `fit` gives, and the comparison that found them.

    The first errors are on their training rows, and the second on each fold held out.
    """
    comparison, trained = Comparison(design, recipe), []

    def fit_and_measure(training: Design, checkpoints: Checkpoints) -> Candidates:
        fitted = fit(training, checkpoints)
        trained.append(
            training.inputs.total(partial(summed_errors, fitted)) / training.targets.weight
        )
        return fitted

    held = comparison.errors(fit_and_measure)
    return np.mean(trained, axis=0), held, comparison


def draw_curve(curve: Curve, family: Family, training: Array | None, ax: Axes | None) -> Axes:
    ax = axes(ax, curve.option, family.error_name, f"Error against {curve.option}")
    style: dict[str, Any] = {"markersize": 4 if len(curve.values) < 40 else 0}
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
    model: object,
    X: object,
    y: ArrayLike,
    *,
    degrees: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and cross-validated error for each degree of the feature map."""
    design, recipe = _with_folds(model, X, y)
    degrees = degrees_to_try(
        design, replace(recipe, degree="cv" if degrees is None else degrees), 100
    )
    trained, held = [], []
    degrees = [1, 2] if degrees == [1] and design.inputs.n_columns <= 45 else degrees
    for degree in degrees:
        tried = replace(recipe, degree=degree)
        errors = _errors(
            expanded(design, tried), tried, partial(predictors_along, tried, [tried.alpha])
        )
        trained.append(errors[0][0])
        held.append(errors[1])
    return draw_curve(
        errors[2].curve("degree", degrees, np.hstack(held)), recipe.family, np.array(trained), ax
    )


def _alphas(design: Design, recipe: Recipe, alphas: ArrayLike | None) -> list[float]:
    return sorted(
        np.ravel(alpha_grid(design, recipe) if alphas is None else alphas).tolist(), reverse=True
    )


@computing()
def error_by_alpha(
    model: object,
    X: object,
    y: ArrayLike,
    *,
    alphas: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and cross-validated error for each strength of the model's penalty."""
    design, recipe = _with_folds(model, X, y)
    alphas = _alphas(design, recipe, alphas)
    trained, held, comparison = _errors(design, recipe, partial(predictors_along, recipe, alphas))
    return draw_curve(comparison.curve("alpha", alphas, held), recipe.family, trained, ax)


@computing()
def error_by_epoch(
    model: object, X: object, y: ArrayLike, *, epochs: int = 300, ax: Axes | None = None
) -> Axes:
    """Draw the training and cross-validated error as gradient descent goes on."""
    design, recipe = _with_folds(model, X, y)
    recipe = replace(slowed(recipe), max_iter=epochs, tol=None)
    shown = np.unique(np.geomspace(1, epochs, 45).round().astype(int))

    def fit(rows: Design, _: Checkpoints) -> list[Predictor]:
        fitted = fit_settled(rows, recipe)
        at = np.searchsorted(fitted.trace.epochs, shown, "right") - 1
        weights = np.concatenate([fitted.trace.weights, fitted.trace.intercept[..., None]], -1)[at]
        return [replace(fitted.predictor, weights=np.atleast_2d(snapshot)) for snapshot in weights]

    trained, held, comparison = _errors(design, recipe, fit)
    return draw_curve(comparison.curve("epochs", shown.tolist(), held), recipe.family, trained, ax)


@computing()
def coefficient_path(
    model: object,
    X: object,
    y: ArrayLike,
    *,
    alphas: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each coefficient, times its column's standard deviation, as the penalty grows."""
    design, recipe, classes = sampled(model, X, y, _ROWS)
    alphas = _alphas(design, recipe, alphas)
    weights = np.array([fit.weights[-1, :-1] for fit in path(design, recipe, alphas)])
    weights *= np.sqrt(design.spread()[1])
    whose = f", for {literal(classes[-1])}" if classes else ""
    return draw_coefficients(alphas, weights, design.names, whose, ax)


def draw_coefficients(
    alphas: list[float], weights: Array, names: Sequence[str], whose: str, ax: Axes | None
) -> Axes:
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
            label=literal(names[j]),
        )
    ax.set_xscale("log")
    legend(ax)
    return ax
