"""Chooses the variance of text by cross-validation, since REML would need a matrix of all words."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS
from steepest.families.base import Family
from steepest.fitting.reml import Reml
from steepest.fitting.validation.folds import Fold, Folds

_RATIO = 3.0  # between one variance that is tried and the next
_MOST_TRIED = 12


def choose_text_variance(reml: Reml) -> None:
    """Go from a strong penalty to weaker ones, until the held-out loss has turned."""
    is_text = reml.layout.is_text
    folds = Folds(reml.design.inputs, range(FOLDS))
    on_folds = folds.fit(partial(_on_fold, reml), "search")
    first = 0.03 / reml.family.typical_curvature(reml.design.targets)
    tried = [0.0, *(first * _RATIO ** np.arange(_MOST_TRIED))]
    losses = list[float]()
    for variance in tried:
        for on_fold in on_folds:
            on_fold.variances[is_text] = variance
        weights = [on_fold.fit().weights for on_fold in on_folds]
        losses.append(sum(filter(None, folds.measure(weights, partial(_loss, reml.family)))))
        if len(losses) > 2 and losses[-1] > min(losses[:-1]) - 1e-3 * (losses[0] - min(losses)):
            break
    reml.variances[is_text] = tried[int(np.argmin(losses))]


def _on_fold(reml: Reml, fold: Fold) -> Reml:
    design = reml.design.over(fold.training.computed())
    blocks = sorted(reml.layout.blocks, key=lambda block: block.columns.start)
    return Reml(design, blocks, replace(reml.recipe, tol=1e-4), reml.observations, reml)


def _loss(family: Family, weights: Array, block: Block) -> float:
    block = block.counted()
    return float(block.weights @ family.values(block.scores(weights), block.y))
