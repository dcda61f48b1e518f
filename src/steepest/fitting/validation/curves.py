"""The held-out error of several candidate models, such as those along a path of alphas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.moments import Moments
from steepest.data.splits import Split
from steepest.errors import InputError
from steepest.fitting.outcome import Curve
from steepest.fitting.prediction import Predictor
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.fitting.validation.folds import Fold, Folds

Candidates = Sequence[Predictor]  # with the same terms, and differing only in their weights
FoldError = Callable[[int, Predictor], float]  # the error on a fold, in place of the family's own


class Comparison:
    def __init__(self, design: Design, recipe: Recipe, fold_error: FoldError | None = None) -> None:
        self.design, self.fold_error = design, fold_error
        weights = design.inputs.total(partial(_weights, design.inputs.split, design.n_classes))
        numbers = np.flatnonzero(weights.any(axis=1))
        if len(numbers) < min(2, design.inputs.split.n_inner):
            raise InputError("Cross-validation needs more rows. Give alpha and degree as numbers.")
        # A fold that holds all of a class would be judged on what it had no chance to learn.
        is_lone = np.count_nonzero(weights, axis=0) == 1
        fair = numbers[~weights[np.ix_(numbers, is_lone)].any(axis=1)]
        numbers = fair if len(fair) > 1 else numbers
        self.weights = weights[numbers].sum(axis=1)
        self.folds = Folds(design.inputs, numbers.tolist())
        if recipe.is_least_squares and design.width < NARROW:
            self.folds = self.folds.with_moments(design.source)

    def training(self, fold: Fold) -> Design:
        design = self.design.over(fold.training)
        return design.with_moments(fold.moments) if fold.moments else design

    def errors(
        self,
        fit: Callable[[Design, Checkpoints], Candidates],
        checkpoints: Checkpoints = NO_CHECKPOINTS,
    ) -> Array:
        """Return the mean error of each candidate that `fit` returns, with a row for each fold."""
        models = self.folds.fit(
            lambda fold: fit(self.training(fold), fold.checkpoints), "search", checkpoints
        )
        if fold_error := self.fold_error:
            pairs = zip(self.folds.numbers, models)
            return np.array(
                [
                    [fold_error(number, candidate) for candidate in candidates]
                    for number, candidates in pairs
                ]
            )
        held = [moments for moments in self.folds.moments if moments]
        if held:
            sums = np.array([_squared_errors(*pair) for pair in zip(models, held)])
            # Rounding in the moments hides the differences between fits that are all but perfect.
            if sums.min() > 1e-8 * sum(moments.scatter[-1, -1] for moments in held):
                return sums / self.weights[:, None]
        return np.array(self.folds.measure(models, summed_errors)) / self.weights[:, None]

    def mean(self, errors: Array) -> Array:
        is_alike = self.design.inputs.split.weighs_folds_alike
        return np.asarray(np.average(errors, 0, None if is_alike else self.weights))

    def curve(self, option: str, values: Sequence[float], errors: Array) -> Curve:
        mean = self.mean(errors)
        spread = errors.std(axis=0) / np.sqrt(max(1, len(errors) - 1))
        return Curve(option, np.array(values), mean, spread, values[int(np.nanargmin(mean))])


def _weights(split: Split, n_classes: int, block: Block) -> Array:
    """Return the weight of the rows, indexed by [fold, class]. A regression has one class."""
    labels = block.y.astype(np.intp) if n_classes else np.zeros(len(block), np.intp)
    held = (split.held_weights(number, block) for number in range(split.n_inner))
    return np.array([np.bincount(labels, weights, max(1, n_classes)) for weights in held])


def summed_errors(candidates: Candidates, block: Block) -> Array:
    block = block.counted()
    if not len(block):
        return np.zeros(len(candidates))
    together = replace(
        candidates[0], weights=np.vstack([candidate.weights for candidate in candidates])
    )
    scores = np.hsplit(together.scores(block), len(candidates))
    errors = (own.family.errors_among(part, block) for own, part in zip(candidates, scores))
    return np.array([block.weights @ by_row for by_row in errors])


def _squared_errors(candidates: Candidates, held: Moments) -> list[float]:
    def summed(weights: Array) -> float:
        signed = np.append(weights[:-1], -1.0)
        mean_error = held.mean @ signed + weights[-1]
        return float(signed @ held.scatter @ signed + held.weight * mean_error**2)

    return [summed(candidate.weights[0]) for candidate in candidates]
