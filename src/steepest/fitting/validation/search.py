"""Chooses alpha and the degree by cross-validation, and then fits."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.arguments import is_number, is_word
from steepest.data.block import Array
from steepest.data.design import Design
from steepest.data.features import Monomials
from steepest.data.threads import computing
from steepest.errors import SelectionWarning
from steepest.fitting.fit import binary_problems, fit_settled
from steepest.fitting.origin import expanded
from steepest.fitting.outcome import Curve, Fit
from steepest.fitting.prediction import Predictor
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.base import Enough
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.validation.curves import Comparison, FoldError
from steepest.fitting.validation.wide import quick_path
from steepest.notes import Note

GRID = 25
MOST_DEGREE = 8


def alpha_grid(design: Design, recipe: Recipe, count: int = GRID) -> Array:
    """Return alphas from one that leaves next to nothing of the weights to one that does little."""
    plain = replace(recipe, alpha=0.0)
    objective = plain.objective_on(binary_problems(design, plain)[0])
    mean, variance = design.spread()
    sizes = design.mean_squares(centred=recipe.fit_intercept) / objective.units**2
    if not sizes.any():
        return np.array([1.0])
    family = objective.family
    if recipe.l1_ratio and (family.is_smooth or family.is_piecewise_linear):
        slopes = []
        for problem in binary_problems(design, plain):
            centred = plain.objective_on(problem).centred(mean, variance)
            slopes.append(np.abs(centred.evaluate(centred.null_weights()).gradient[:, :-1]).max(0))
        slope = np.max(slopes, axis=0) / objective.units / max(recipe.l1_ratio, 1e-3)
        wide = design.targets.rows <= design.width
        # Columns in small units enter late, so the grid reaches down to where they do.
        lowest = (
            1e-2 * slope.max()
            if wide
            else 1e-4 * slope.max() * np.sqrt(sizes[sizes > 0].min() / sizes.max())
        )
        if not slope.any():
            return np.array([1.0])
        if recipe.l1_ratio < 1:
            # The L1 part grows with the target's units and the L2 part does not, so with a large
            # target the grid must go on until the L2 part is weak too.
            weak = 1e-2 * np.median(sizes[sizes > 0]) * objective.curvature_scale
            if weak / (1 - recipe.l1_ratio) < lowest:
                lowest = weak / (1 - recipe.l1_ratio)
                count = int(np.clip(4 * np.log10(slope.max() / lowest), count, 3 * count))
        return np.geomspace(slope.max(), lowest, count)
    sizes = sizes[sizes > 0] * objective.curvature_scale
    # Among sparse columns, the smallest variances belong to rare columns, which hardly matter.
    smallest = np.quantile(sizes, 0.1 if design.source.is_sparse else 0.0)
    top, bottom = 100 * sizes.max(), 1e-5 * smallest
    return np.geomspace(top, bottom, int(np.clip(2 * np.log10(top / bottom), count, 3 * count)))


def path(
    design: Design,
    recipe: Recipe,
    alphas: Sequence[float],
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Iterator[Fit]:
    """Yield a fit for each alpha, each starting from the last. List the strongest penalty first."""
    if recipe.descent and recipe.descent.patience:
        recipe = replace(recipe, solver=replace(recipe.descent, patience=None))
    if recipe.family.is_smooth:  # only the minimum matters here, and not the way to it
        recipe = replace(recipe, prefers_speed=True)
    else:  # with a penalty, a perceptron may never settle
        recipe = replace(recipe, max_iter=recipe.max_iter or 100)
    start = None
    for k, alpha in enumerate(alphas):
        settled = replace(recipe, alpha=float(alpha))
        place = checkpoints.within(f"alpha{k}")
        fit = fit_settled(design, settled, start=start, checkpoints=place)
        start = fit.warm_start
        yield fit


def predictors_along(
    recipe: Recipe, alphas: Sequence[float], design: Design, checkpoints: Checkpoints
) -> list[Predictor]:
    return [fit.predictor for fit in path(design, recipe, alphas, checkpoints)]


class Choice(NamedTuple):
    recipe: Recipe
    curves: tuple[Curve, ...]
    start: Callable[[], WarmStart | None] = lambda: None  # for the fit to all the rows


def _best_alpha(
    design: Design, recipe: Recipe, checkpoints: Checkpoints, fold_error: FoldError | None
) -> Choice:
    comparison = Comparison(design, recipe, fold_error)
    is_own_grid = is_word(recipe.alpha, "cv")
    alphas = alpha_grid(design, recipe) if is_own_grid else np.ravel(recipe.alpha)
    alphas = np.unique(alphas.astype(np.float64))[::-1].tolist()
    if quick := quick_path(comparison, recipe, alphas, may_stop=is_own_grid):
        errors, start = quick
        curve = comparison.curve("alpha", alphas[: errors.shape[1]], errors)
        best = replace(recipe, alpha=curve.best)
        return Choice(best, (curve,), lambda: WarmStart(start(alphas.index(curve.best))))
    rough = recipe
    if is_word(recipe.tol, "auto") and not recipe.descent:
        # Either is far finer than the noise between folds.
        rough = replace(recipe, tol=Enough(1e-10 if design.source.is_small else 1e-6))
    errors = comparison.errors(partial(predictors_along, rough, alphas), checkpoints)
    curve = comparison.curve("alpha", alphas, errors)
    return Choice(replace(recipe, alpha=curve.best), (curve,))


def degrees_to_try(design: Design, recipe: Recipe, most_terms: int = 1000) -> list[int]:
    if not is_word(recipe.degree, "cv"):
        return sorted({int(degree) for degree in np.ravel(recipe.degree)})
    most = min(design.targets.rows * (0.7 if not np.any(recipe.alpha) else 5), most_terms)
    degrees = [1]
    while degrees[-1] < MOST_DEGREE and (
        Monomials.count(design.inputs.n_columns, degrees[-1] + 1) <= most
    ):
        degrees.append(degrees[-1] + 1)
    return degrees


@computing()
def settle(
    design: Design,
    recipe: Recipe,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    fold_error: FoldError | None = None,
) -> Choice:
    """Return the recipe with the best alpha, L1 ratio and degree, and the curves behind them."""
    degrees = degrees_to_try(design, recipe)
    ratios = np.unique(recipe.l1_ratio).tolist()
    tried = []
    for degree, ratio in itertools.product(degrees, ratios):
        candidate = replace(recipe, degree=degree, l1_ratio=ratio)
        place = checkpoints.within(f"degree{degree}")
        place = place.within(f"ratio{ratio}") if len(ratios) > 1 else place
        tried.append(_best_alpha(expanded(design, candidate), candidate, place, fold_error))
    least = [(c.loss[at], c.error[at]) for _, (c,), _ in tried for at in [np.nanargmin(c.loss)]]
    loss, error = np.transpose(least).reshape(2, len(degrees), len(ratios))
    # Differences that are only rounding go to the simpler model.
    slack = 1e-9 * abs(loss.min()) + 1e-20 * design.targets.variance
    row, column = np.argwhere(loss <= loss.min() + slack)[0]
    best = tried[row * len(ratios) + column]
    curves = [] if is_number(recipe.alpha) else list(best.curves)
    if not is_number(recipe.degree):
        curves.append(
            Curve("degree", np.array(degrees), loss[:, column], error[:, column], degrees[row])
        )
    if not is_number(recipe.l1_ratio):
        curves.append(Curve("l1_ratio", np.array(ratios), loss[row], error[row], ratios[column]))
    return best._replace(curves=tuple(curves))


def _edge_warnings(curves: Sequence[Curve], weights: Array) -> Iterator[Note]:
    for curve in curves:
        low, high = curve.values.min(), curve.values.max()
        natural = {"alpha": 0, "degree": 1, "l1_ratio": curve.best}[curve.option]
        if low < high and curve.best in (low, high) and curve.best != natural:
            end, beyond = ("smallest", "smaller") if curve.best == low else ("largest", "larger")
            advice = f"A {beyond} one may be better: give a list that goes further."
            if not weights[:, :-1].any():
                advice = (
                    "It sets every coefficient to 0: by this measure, no column helps to predict."
                )
            yield Note(
                f"The best {curve.option}, {curve.best:.3g}, is the {end} that was tried, at the "
                "edge of the grid.",
                advice,
                severity=SelectionWarning,
                topic="search",
            )


def fit_model(
    design: Design,
    recipe: Recipe,
    validation: Design | None = None,
    classes: list[str] | None = None,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    fold_error: FoldError | None = None,
    start: WarmStart | None = None,
) -> Fit:
    """Fit, after choosing whatever the recipe leaves open. For that, the rows need folds."""
    curves: tuple[Curve, ...] = ()
    if recipe.searches:
        choice = settle(design, recipe, checkpoints, fold_error)
        recipe = choice.recipe
        curves = choice.curves
        start = choice.start()
    if recipe.degree != design.features.degree:
        design = expanded(design, recipe)
    validation = validation and validation.at_degree(design.features.degree, design.origin)
    fit = fit_settled(design, recipe, validation, start, classes, checkpoints.within("fit"))
    warnings = (*fit.warnings, *_edge_warnings(curves, fit.weights))
    return replace(fit, curves=curves, warnings=warnings, targets=design.targets)
