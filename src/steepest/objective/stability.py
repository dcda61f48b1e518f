"""The largest rate at which gradient descent is stable."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from steepest.data.block import Array, Block
from steepest.kernels.losses import Squared
from steepest.objective.curvature import hessian
from steepest.objective.objective import Objective, Penalty


def steepest_curvature(objective: Objective, gain: Array) -> float:
    """λmax of the Hessian when steps are multiplied by `gain`; a bound unless loss is squared."""
    squared = Objective(objective.design, Squared(), Penalty(), objective.fit_intercept)
    squared.centre, squared.shift = objective.centre, objective.shift
    squared.source = objective.source
    roots, bound, size = np.sqrt(gain), objective.loss.bound, len(gain)
    if size <= 200 or objective.design.has_moments:
        matrix = bound * hessian(squared, np.zeros((1, size))) + np.diag(objective.l2)
        objective.design.require_finite(matrix)
        matrix *= roots * roots[:, None]
        return float(linalg.eigvalsh(matrix, subset_by_index=[size - 1, size - 1])[0])

    def multiply(vector: Array) -> Array:
        vector = roots * vector.ravel()
        return roots * (bound * squared.hessian_times(vector[None])[0] + objective.l2 * vector)

    start = np.random.default_rng(0).standard_normal(size)
    if not multiply(start).any():
        return 0.0
    operator = LinearOperator((size, size), multiply, dtype=np.float64)
    return float(eigsh(operator, 1, which="LA", v0=start, ncv=12, tol=1e-8)[0][0])


def row_curvature(objective: Objective, gain: Array) -> float:
    """The same for the one row that curves the loss most."""
    targets = objective.design.targets
    work = partial(_longest, objective.centre - objective.shift, gain)
    longest = max(objective.design.total(work, objective.source)) * targets.rows / targets.weight
    return float(objective.loss.bound * longest + (gain * objective.l2).max())


def _longest(centre: Array, gain: Array, block: Block) -> list[float]:
    from steepest.kernels.stepping import longest_row

    return [longest_row(block.X, block.weights, centre, gain[:-1], gain[-1])]


def stable_rate(objective: Objective, batch_size: int | None, gain: Array | None = None) -> float:
    """For steps on the columns as given, unless a `gain` rescales them.

    Batch descent is stable below 2/λmax. No batch curves the loss more than its worst row does,
    so 2 over that is safe for any other batch size.
    """
    if gain is None:
        gain = np.append(np.ones(objective.design.width), objective.fit_intercept)
    whole = batch_size is None or batch_size >= objective.design.targets.rows
    curvature = (steepest_curvature if whole else row_curvature)(objective, gain)
    return 2 / curvature if curvature > 0 else np.inf
