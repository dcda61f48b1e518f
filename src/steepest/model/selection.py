"""Chooses alpha and the degree by cross-validation, and then fits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.features import Monomials
from steepest.data.folds import without_fold
from steepest.data.moments import Moments, moments_of
from steepest.data.source import merged
from steepest.data.threads import computing
from steepest.errors import InputError, SelectionWarning, SteepestWarning
from steepest.kernels.losses import Mistake
from steepest.model.fitting import binary_problems, fit_settled
from steepest.model.outcome import Curve, Fit
from steepest.model.prediction import Predictor
from steepest.model.recipe import Recipe
from steepest.model.terms import expanded
from steepest.progress import announce
from steepest.solvers.descent import is_number, is_word

GRID = 25
MOST_DEGREE = 8


class Folds:
    """A design's training sets, one for each fold that its rows were dealt into."""

    def __init__(self, design: Design, recipe: Recipe) -> None:
        self.design = design
        sizes = design.inputs.total(_fold_weights)
        self.ids = sorted({fold for fold, _ in sizes})
        if len(self.ids) < 2:
            raise InputError("Cross-validation needs more rows. Give alpha and degree as numbers.")
        rest = {k: design.over(design.inputs.map(partial(without_fold, k))) for k in self.ids}
        # A fold that holds all of a class would be judged on what it had no chance to learn.
        fair = [k for k in self.ids if _classes_in(rest[k]) == _classes_in(design)]
        self.ids = fair if len(fair) > 1 else self.ids
        self.training = [rest[k] for k in self.ids]
        self.weights = np.array([sum(w for k, w in sizes if k == fold) for fold in self.ids])
        self.held: list[Moments] | None = None
        if recipe.kind == "linear" and design.width < NARROW:
            # One pass gives each fold's Gram matrix, and they add up to every training set's.
            self.held = list(design.total(partial(_fold_moments, self.ids)))
            for k, training in enumerate(self.training):
                training.adopt(merged(self.held[:k] + self.held[k + 1 :]))

    def losses(self, predictors: Sequence[Sequence[Predictor]]) -> Array:
        """The mean loss of predictors[k][i] on the rows that fold k holds out."""
        if self.held:
            sums = np.array(
                [
                    [_squared_error(held, each.weights[0]) for each in row]
                    for held, row in zip(self.held, predictors)
                ]
            )
            # Moments cannot tell apart fits that are all but perfect.
            if sums.min() > 1e-8 * sum(held.scatter[-1, -1] for held in self.held):
                return sums / self.weights[:, None]
        work = partial(_held_losses, self.ids, predictors)
        return np.asarray(self.design.total(work) / self.weights[:, None])

    def curve(self, option: str, values: Any, losses: Array) -> Curve:
        mean = self.weights @ losses / self.weights.sum()
        error = losses.std(axis=0, ddof=1) / np.sqrt(len(losses))
        return Curve(option, np.array(values), mean, error, values[int(np.nanargmin(mean))])


def _classes_in(design: Design) -> int:
    return design.n_classes and int(np.count_nonzero(design.targets.class_rows))


def _fold_weights(block: Block) -> list[tuple[int, float]]:
    assert block.fold is not None
    return [(k, weight) for k, weight in enumerate(np.bincount(block.fold, block.weight)) if weight]


def _fold_moments(ids: list[int], block: Block) -> tuple[Moments | None, ...]:
    return tuple(moments_of(block.in_fold(fold)) for fold in ids)


def _squared_error(held: Moments, weights: Array) -> float:
    signed = np.append(weights[:-1], -1.0)
    return float(
        signed @ held.scatter @ signed + held.weight * (held.mean @ signed + weights[-1]) ** 2
    )


def _held_losses(ids: list[int], predictors: Sequence[Sequence[Predictor]], block: Block) -> Array:
    sums = np.zeros((len(ids), len(predictors[0])))
    for k, fold in enumerate(ids):
        held = block.in_fold(fold)
        together = np.vstack([each.weights for each in predictors[k]])
        scores = replace(predictors[k][0], weights=together, degree=1).scores(held.X)
        for i, part in enumerate(np.hsplit(scores, len(predictors[k]))):
            sums[k, i] = held.weights @ predictors[k][i].row_losses(part, held.y)
    return sums


def alpha_grid(design: Design, recipe: Recipe, count: int = GRID) -> Array:
    """From a penalty that leaves next to nothing of the weights, down to one that does little."""
    plain = replace(recipe, alpha=0.0)
    objective = plain.objective_on(binary_problems(design, plain)[0])
    mean, variance = design.spread()
    sizes = (variance + mean**2 * (not recipe.fit_intercept)) / objective.units**2
    if not sizes.any():
        return np.array([1.0])
    if recipe.l1_ratio and not isinstance(objective.loss, Mistake):
        pulls = []
        for problem in binary_problems(design, plain):
            centred = plain.objective_on(problem).centred(mean, variance)
            pulls.append(np.abs(centred.evaluate(centred.baseline()[0]).gradient[:, :-1]).max(0))
        pull = np.max(pulls, axis=0) / objective.units / max(recipe.l1_ratio, 1e-3)
        wide = design.targets.rows <= design.width
        # Columns in small units enter late, so the grid reaches down to where they do.
        lowest = (
            1e-2 * pull.max()
            if wide
            else 1e-4 * pull.max() * np.sqrt(sizes[sizes > 0].min() / sizes.max())
        )
        return np.geomspace(pull.max(), lowest, count) if pull.any() else np.array([1.0])
    sizes = sizes[sizes > 0] * objective.loss.bound
    # The least of many sparse columns is only a rare one, and not one in small units.
    top, bottom = 100 * sizes.max(), 1e-5 * np.quantile(sizes, 0.1 * design.source.is_sparse)
    return np.geomspace(top, bottom, int(np.clip(2 * np.log10(top / bottom), count, 3 * count)))


def path(design: Design, recipe: Recipe, alphas: Sequence[float]) -> Iterator[Fit]:
    """A fit for each alpha, each starting from the last. List the strongest penalty first."""
    if recipe.descent and recipe.descent.patience:
        recipe = replace(recipe, solver=replace(recipe.descent, patience=None))
    if recipe.kind == "adaline" and is_word(recipe.solver, "auto"):
        direct = "newton" if recipe.l1_ratio else "exact"
        recipe = replace(recipe, solver=direct if design.width < NARROW else "lbfgs")
    if recipe.kind == "perceptron":  # with a penalty it may never settle
        recipe = replace(recipe, max_iter=recipe.max_iter or 100)
    start = None
    for alpha in alphas:
        fit = fit_settled(design, replace(recipe, alpha=float(alpha)), start=start)
        start = fit.weights if fit.outcome.status == "converged" else None
        yield fit


def _alpha_curve(design: Design, recipe: Recipe) -> Curve:
    folds = Folds(design, recipe)
    alphas = alpha_grid(design, recipe) if is_word(recipe.alpha, "cv") else np.ravel(recipe.alpha)
    alphas = np.unique(alphas.astype(np.float64))[::-1]
    if is_word(recipe.tol, "auto") and not recipe.descent:
        recipe = replace(recipe, tol=1e-6)  # far finer than the noise between folds
    predictors = []
    for k, training in enumerate(folds.training):
        announce(
            "search", f"Cross-validating: fold {k + 1} of {len(folds.ids)}", k / len(folds.ids)
        )
        predictors.append([fit.predictor for fit in path(training, recipe, alphas.tolist())])
    return folds.curve("alpha", alphas.tolist(), folds.losses(predictors))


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
def settle(design: Design, recipe: Recipe) -> tuple[Recipe, tuple[Curve, ...]]:
    """The recipe with the best alpha and degree, and the curves that chose them."""
    degrees = degrees_to_try(design, recipe)
    tried = [replace(recipe, degree=degree) for degree in degrees]
    by_alpha = [_alpha_curve(expanded(design, each), each) for each in tried]
    at_best = [int(np.nanargmin(curve.loss)) for curve in by_alpha]
    loss = np.array([curve.loss[at] for curve, at in zip(by_alpha, at_best)])
    error = np.array([curve.error[at] for curve, at in zip(by_alpha, at_best)])
    # Differences that are only rounding go to the simpler model.
    best = int(np.argmax(loss <= loss.min() * (1 + 1e-9) + 1e-20 * design.targets.variance))
    curves = [] if is_number(recipe.alpha) else [by_alpha[best]]
    if not is_number(recipe.degree):
        curves.append(Curve("degree", np.array(degrees), loss, error, degrees[best]))
    return replace(recipe, alpha=by_alpha[best].best, degree=degrees[best]), tuple(curves)


def _edge_warnings(curves: Sequence[Curve], weights: Array) -> Iterator[SteepestWarning]:
    for curve in curves:
        low, high = curve.values.min(), curve.values.max()
        natural = {"alpha": 0, "degree": 1}[curve.option]
        if low < high and curve.best in (low, high) and curve.best != natural:
            end, beyond = ("smallest", "smaller") if curve.best == low else ("largest", "larger")
            advice = f"A {beyond} one may be better: give a list that goes further."
            if not weights[:, :-1].any():
                advice = "It sets every coefficient to 0: no column helps to predict."
            yield SelectionWarning(
                f"The best {curve.option}, {curve.best:.3g}, is the {end} that was tried, at the "
                f"edge of the grid. {advice}"
            )


def fit_model(
    design: Design,
    recipe: Recipe,
    validation: Design | None = None,
    classes: list[str] | None = None,
) -> Fit:
    """Fit, after choosing whatever the recipe leaves open. Those need rows dealt into folds."""
    curves: tuple[Curve, ...] = ()
    if recipe.searches:
        recipe, curves = settle(design, recipe)
    if recipe.degree != design.features.degree:
        design = expanded(design, recipe)
    validation = validation and validation.at_degree(design.features.degree, design.origin)
    fit = fit_settled(design, recipe, validation, classes=classes)
    warnings = (*fit.warnings, *_edge_warnings(curves, fit.weights))
    return replace(fit, curves=curves, warnings=warnings, targets=design.targets)
