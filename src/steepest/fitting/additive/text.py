"""Chooses the variance of text by cross-validation, since REML would need a matrix of all words."""

from __future__ import annotations

import copy
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS
from steepest.families.base import Family
from steepest.fitting.additive.reml import Reml
from steepest.fitting.validation.folds import Fold, Folds

_RATIO = 3.0  # between one variance that is tried and the next
_MOST_TRIED = 12


def choose_text_variance(fit: Reml) -> None:
    """Go from a strong penalty to weaker ones, until the held-out loss has turned."""
    problem, is_text = fit.problem, fit.layout.is_text
    folds = Folds(problem.rows, range(FOLDS))
    fits = folds.fit(partial(_on_fold, fit), "search")
    first = 0.03 / problem.family.typical_curvature(problem.design.targets)
    tried = [0.0, *(first * _RATIO ** np.arange(_MOST_TRIED))]
    losses = list[float]()
    for variance in tried:
        for fold_fit in fits:
            fold_fit.variances[is_text] = variance
            fold_fit.finish(1e-4)
        weights = [fit.layout.to_weights(fold_fit.here.u) for fold_fit in fits]
        losses.append(sum(filter(None, folds.measure(weights, partial(_loss, problem.family)))))
        if len(losses) > 2 and losses[-1] > min(losses[:-1]) - 1e-3 * (losses[0] - min(losses)):
            break
    fit.variances[is_text] = tried[int(np.argmin(losses))]


def _on_fold(fit: Reml, fold: Fold) -> Reml:
    other = copy.copy(fit)
    other.problem, other.variances = copy.copy(fit.problem), fit.variances.copy()
    other.problem.rows = fold.training.computed()
    other.here = other.problem.at(fit.here.u)
    return other


def _loss(family: Family, weights: Array, block: Block) -> float:
    block = block.counted()
    return float(block.weights @ family.values(block.scores(weights), block.y))
