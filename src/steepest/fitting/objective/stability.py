"""The largest rate at which gradient descent is stable."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.families.linear import Linear
from steepest.fitting.objective.curvature import hessian
from steepest.fitting.objective.objective import Objective, Penalty
from steepest.fitting.objective.quadratic import QuadraticObjective


def _upper_bound(objective: Objective) -> tuple[QuadraticObjective, float]:
    """Return a least-squares problem and a factor whose product curves no less than the loss.

    A loss whose curvature has no bound has no such problem. Each row then gets the largest
    curvature that it meets between the null model and a perfect fit, which is only an estimate.
    """
    design, source, factor = objective.design, objective.source, objective.family.loss.bound
    if not math.isfinite(factor):
        start = objective.null_weights()[0, -1]
        reweighted = partial(_by_curvature, objective.family, start)
        design = design.over(design.inputs.map(reweighted))
        source = source.map(reweighted)
        factor = design.targets.weight / objective.design.targets.weight
    squared = QuadraticObjective(design, Linear(), Penalty(), objective.fit_intercept)
    squared.centre, squared.shift, squared.source = objective.centre, objective.shift, source
    return squared, factor


def _by_curvature(family: Family, intercept: float, block: Block) -> Block:
    start = intercept + (np.zeros(len(block)) if block.offset is None else block.offset)
    ends = (family.loss.curvature(z, block.y) for z in (start, family.link(block.y)))
    return replace(block, weight=block.weights * np.fmax(*ends), offset=None)


def steepest_curvature(objective: Objective, gain: Array) -> float:
    """Return λmax of the Hessian when steps are multiplied by `gain`.

    It is exact for squared loss, and otherwise a bound.
    """
    squared, factor = _upper_bound(objective)
    roots = np.sqrt(gain)
    size = len(gain)
    if size <= 200 or squared.design.moments is not None:
        matrix = factor * hessian(squared, np.zeros((1, size))) + np.diag(objective.l2)
        objective.design.require_finite(matrix)
        matrix *= roots * roots[:, None]
        return float(linalg.eigvalsh(matrix, subset_by_index=[size - 1, size - 1])[0])

    def multiply(vector: Array) -> Array:
        vector = roots * vector.ravel()
        return roots * (factor * squared.hessian_times(vector[None])[0] + objective.l2 * vector)

    start = np.random.default_rng(0).standard_normal(size)
    if not multiply(start).any():
        return 0.0
    from scipy.sparse.linalg import LinearOperator, eigsh

    operator = LinearOperator((size, size), multiply, dtype=np.float64)
    return float(eigsh(operator, 1, which="LA", v0=start, ncv=12, tol=1e-8)[0][0])


def row_curvature(objective: Objective, gain: Array) -> float:
    """Return the like of `steepest_curvature` for the one row that curves the loss most."""
    squared, factor = _upper_bound(objective)
    work = partial(_longest, objective.centre - objective.shift, gain)
    targets = squared.design.targets
    longest = max(objective.design.total(work, squared.source)) * targets.rows / targets.weight
    return float(factor * longest + (gain * objective.l2).max())


def _longest(centre: Array, gain: Array, block: Block) -> list[float]:
    from steepest.kernels.steps import longest_row

    return [longest_row(block.X.for_steps(centre, gain[:-1]), block.weights, gain[-1])]


def stable_rate(objective: Objective, batch_size: int | None, gain: Array | None = None) -> float:
    """Return the largest stable rate on the columns as given, unless a `gain` rescales them.

    Batch descent is stable below 2/λmax. No batch curves the loss more than its worst row does,
    so 2 over that is safe for any other batch size.
    """
    if gain is None:
        gain = np.append(np.ones(objective.design.width), objective.fit_intercept)
    whole = batch_size is None or batch_size >= objective.design.targets.rows
    curvature = (steepest_curvature if whole else row_curvature)(objective, gain)
    return 2 / curvature if curvature > 0 else np.inf
