"""Learns wide, sparse rows as they arrive, at a cost in proportion to their non-zeros."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array
from steepest.data.design import NARROW, Design
from steepest.errors import InputError
from steepest.fitting.outcome import Fit, Outcome
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.history import Trace
from steepest.notes import Note

_VERDICT = Note("Learnt online: each row has had one step, and no gap was measured.")
_LARGEST_VALUE = 1e150  # whose square a float still holds


@dataclass
class Met:
    """What the rows so far leave behind, beside the weights. Each call changes it in place."""

    by_weight: Array  # the curvature that each has met, and its column's largest value
    totals: Array  # a few sums over the rows, from which a new weight gets its first rate
    ridge: float = 0.0  # the penalty's curvature, which grows with the rows as the loss's does


def can_learn_online(design: Design, recipe: Recipe) -> bool:
    """Say whether the objective has one score, one minimum and a bounded curvature."""
    family, rows = recipe.family, design.inputs.whole()
    is_two_classes = family.gives_probabilities and family.suits_newton and design.n_classes == 2
    is_ridge = not (recipe.alpha and (recipe.l1_ratio or recipe.standardize))
    return (
        recipe.solver == "auto"
        and (recipe.is_least_squares or (is_two_classes and recipe.link is None))
        and is_ridge
        and not recipe.firth
        and recipe.degree == 1
        and design.width >= NARROW
        and rows is not None
    )


def extend_online(
    design: Design, recipe: Recipe, earlier: Fit | None, met: Met | None
) -> tuple[Fit, Met]:
    """Take a step for each row. The earlier weights change in place, once the rows are checked."""
    from steepest.kernels import online

    rows = design.inputs.whole()
    assert rows is not None
    X, weight = rows.X.csr(), np.ascontiguousarray(rows.weights, np.float64)
    if not np.abs(X.data).max(initial=0) < _LARGEST_VALUE:
        design.require_clean()
        raise InputError(f"X has values over {_LARGEST_VALUE:g}. Change their units.")
    if earlier and met:
        weights, losses = np.require(earlier.weights, requirements=["C", "W"]), earlier.trace.loss
        met.by_weight, met.totals = (
            np.require(part, requirements="W") for part in (met.by_weight, met.totals)
        )
    else:
        weights, losses = _start(design, recipe), np.empty(0)
        met = Met(np.zeros((design.width + 1, 2)), np.zeros(4))

    if more := float(recipe.alpha * weight.sum()):
        online.strengthen_ridge(weights[0], met.by_weight, met.totals, met.ridge, more)
        met.ridge += more
    scores, spare = np.empty(len(rows)), np.empty((3, np.diff(X.indptr).max(initial=0)))
    online.learn_rows(
        recipe.family.loss,
        *(X.indptr, X.indices, X.data, np.ascontiguousarray(rows.y, np.float64), weight),
        *(weights[0], met.by_weight, met.totals, met.ridge, bool(recipe.fit_intercept)),
        *(spare, scores),
    )
    total = weight @ recipe.family.values(scores[:, None], rows.y)
    losses = np.append(losses, total / weight.sum() if weight.any() else math.nan)
    none = np.empty(0)
    trace = Trace(losses, None, np.empty((0, design.width)), none, none.astype(int), none, None)
    outcome = Outcome("max_iter", math.nan, len(losses), _VERDICT.worded(), "online")
    return Fit(recipe, weights, outcome, trace, len(losses), design.features, _VERDICT), met


def _start(design: Design, recipe: Recipe) -> Array:
    mean = design.targets.mean  # which also refuses a first chunk with no weight
    weights = np.zeros((1, design.width + 1))
    # A quantity may lie far from zero, which the first rows' columns must not have to explain.
    weights[0, -1] = mean if recipe.fit_intercept and not recipe.family.classifies else 0.0
    return weights
