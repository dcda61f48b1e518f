"""Averages of the prediction over rows, such as marginal effects, with their standard errors."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.fitting.prediction import Predictor
from steepest.inference.covariance import Covariance


class Margin(NamedTuple):
    effect: float
    standard_error: float


def summed_predictions(predictor: Predictor, block: Block, factors: Array) -> Array:
    """Return Σ factor·prediction, followed by its gradient in the weights."""
    family = predictor.family
    terms = predictor.features(block.X.shape[1])(block)
    z = terms.scores(predictor.weights)[:, 0]
    slopes = factors * family.activation_slope(z)
    return np.concatenate(
        [[factors @ family.activation(z)], terms.X.transposed_times(slopes), [slopes.sum()]]
    )


def small_steps(values: Array, spread: float) -> Array:
    """Return steps for a numerical derivative.

    They are smaller near zero, so that a log or a root stays defined.
    """
    return 1e-5 * np.where(values == 0, spread, np.fmin(np.abs(values), spread))


def margin_of(means: Array, covariance: Covariance | None) -> Margin:
    """Return a marginal effect, with its standard error by the delta method.

    `means` comes from `summed_predictions`, with factors that were shares of the weight.
    """
    if covariance is None:
        return Margin(float(means[0]), math.nan)
    gradient = np.append(means[1:-1] - covariance.centre * means[-1], means[-1])
    return Margin(float(means[0]), float(covariance.of(gradient)))
