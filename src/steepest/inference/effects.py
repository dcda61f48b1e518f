"""The uncertainty of fixed effects, which intervals on predictions need.

A score is the row's columns less its levels' means, times the coefficients, plus an effect for
each level. In those terms the Hessian has no entry between a coefficient and an effect.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.fitting.effects.absorbed import Absorbed
from steepest.fitting.effects.normal import indicators
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.gradients import Gradients
from steepest.inference.inference import Inference
from steepest.inference.sandwich import Unequal

MOST_NUMBERS = 1_000_000  # about the levels, which then take 11 MB of a model file


class JointRoot(NamedTuple):
    centre: Array
    root: Array  # for the coefficients
    levels: list[Array]  # as `Levels.uncertainty` gives them


def joint_root(inference: Inference, absorbed: Absorbed, kept: Covariance) -> JointRoot | None:
    """Return a root of the joint covariance of the coefficients and the effects.

    Return None if there are too many levels. `kept` is the coefficients' covariance.
    """
    count, sandwich = absorbed.levels.count, inference.sandwich
    root = kept.root if kept.root.size else np.zeros((len(kept.root), 1))
    if count * (1 + root.shape[1] + absorbed.shared_levels) > MOST_NUMBERS:
        return None
    # Clusters are left out of this, because the residuals within one say nothing about its effect.
    is_small = count * (count + root.shape[1]) <= MOST_NUMBERS
    if isinstance(sandwich, Unequal) and kept.bread is not None and is_small:
        root, loadings = _robust_loadings(inference, absorbed, sandwich, kept.bread)
        level_variances = np.zeros(count)
    else:
        weight = inference.design.targets.weight
        scale = inference.dispersion * weight / inference.weighting.information
        level_variances, shared = absorbed.variances
        level_variances, loadings = (
            scale * level_variances,
            np.pad(np.sqrt(scale) * shared, [(0, 0), (root.shape[1], 0)]),
        )
    projection = absorbed.projection
    loadings[:, : root.shape[1]] -= projection.values[:, :-1] @ root[:-1]
    levels = absorbed.levels.uncertainty(absorbed.effects, level_variances, loadings)
    return JointRoot(kept.centre + projection.centre[:-1], root, levels)


def _robust_loadings(
    inference: Inference, absorbed: Absorbed, sandwich: Unequal, bread: Array
) -> tuple[Array, Array]:
    """Return a root of the whole sandwich: its rows for the weights, and those for the levels."""
    design, weighting = inference.design, inference.weighting
    bread = bread / design.targets.weight**0.5
    family = inference.family.for_errors(True)
    centre = np.zeros(design.width)
    gradients = Gradients(family, inference.fit.weights, centre, bread, weighting, bread)
    meat = design.total(partial(_meat, sandwich, gradients, absorbed.levels.count))
    meat *= sandwich.correction(weighting.observations, round(inference.rank))
    of_weights, of_levels = np.split(square_root(meat), [bread.shape[1]])
    level_variances, shared = absorbed.variances
    loadings = level_variances[:, None] * of_levels + shared @ (shared.T @ of_levels)
    return bread @ of_weights, loadings


def _meat(sandwich: Unequal, gradients: Gradients, count: int, block: Block) -> Array:
    width = gradients.root.shape[1]
    meat = np.zeros((width + count, width + count))
    for chunk, along, _ in gradients.chunks(block):
        assert chunk.absorbed is not None
        factors, _ = sandwich.row_factors(gradients, chunk, gradients.variance(chunk, along))
        sizes = np.abs(gradients.slopes(chunk)) * np.sqrt(chunk.weights * factors)
        terms, levels = along[0] * sizes[:, None], indicators(chunk.absorbed, count, sizes)
        across, among = levels.T @ terms, (levels.T @ levels).tocoo()
        meat[:width, :width] += terms.T @ terms
        meat[width:, :width] += across
        meat[:width, width:] += across.T
        meat[width + among.row, width + among.col] += among.data
    return meat
