"""Learns wide, sparse rows as they arrive, at a cost in proportion to their non-zeros."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Array
from steepest.data.design import NARROW, Design
from steepest.errors import InputError
from steepest.families.base import Family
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
    lasso: float = 0.0  # and the slope of its L1 part
    held: Array | None = None  # how much of that slope each weight has called on


def can_learn_online(design: Design, recipe: Recipe) -> bool:
    """Say whether the objective is smooth, has one minimum, and is defined at every score."""
    family, rows = recipe.family, design.inputs.whole()
    is_whole = not recipe.is_one_against_rest(design.n_classes)
    return (
        recipe.solver == "auto"
        and family.suits_newton
        and family.takes_any_score
        and is_whole
        and not (family.estimates_shape or family.is_joint)
        and not (recipe.alpha and recipe.standardize)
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
    from steepest.kernels.rows import csr_rows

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
        met = Met(np.zeros((*weights.shape, 2)), np.zeros((len(weights), 4)))

    belief = online.Belief(weights, met.by_weight, met.totals)
    strength = float(recipe.alpha * weight.sum())
    if more := strength * (1 - recipe.l1_ratio):
        online.strengthen_ridge(belief, met.ridge, more)
        met.ridge += more
    scores = np.zeros((len(rows), len(weights)))
    if rows.offset is not None:
        scores += rows.offset[:, None]
    spare = np.empty((4, np.diff(X.indptr).max(initial=len(weights))))
    loss = recipe.family.loss  # which for several classes is that of two
    online.learn_rows(
        loss,
        csr_rows(X.data, X.indices, X.indptr),
        np.ascontiguousarray(rows.y, np.float64),
        weight,
        belief,
        met.ridge,
        bool(recipe.fit_intercept),
        spare,
        scores,
    )
    if more := strength * recipe.l1_ratio:
        held = np.zeros_like(weights) if met.held is None else met.held
        met.lasso, met.held = met.lasso + more, np.require(held, requirements="W")
        online.apply_lasso(belief, met.ridge, met.lasso, met.held)
    total = weight @ recipe.family_for(design.n_classes).values(scores, rows.y)
    losses = np.append(losses, total / weight.sum() if weight.any() else math.nan)
    none = np.empty(0)
    trace = Trace(losses, None, np.empty((0, design.width)), none, none.astype(int), none, None)
    outcome = Outcome("max_iter", math.nan, len(losses), _VERDICT.worded(), "online")
    return Fit(recipe, weights, outcome, trace, len(losses), design.features, _VERDICT), met


def _start(design: Design, recipe: Recipe) -> Array:
    design.targets  # noqa: B018 (refuses a first chunk with no weight)
    family = recipe.family_for(design.n_classes)
    weights = np.zeros((family.n_scores, design.width + 1))
    # A quantity may lie far from zero, which the first rows' columns must not have to explain.
    if recipe.fit_intercept and not family.classifies:
        weights[:, -1] = family.null_intercepts(with_usable_mean(design, family))
    return weights


def with_usable_mean(design: Design, family: Family) -> Design:
    """Return the design, with a mean target that the link can take.

    A chunk of rare counts may be all zeros. Its start and rate then assume half a count.
    """
    targets = design.targets
    with np.errstate(divide="ignore"):
        if family.classifies or np.isfinite(family.link(np.asarray(targets.mean))):
            return design
    exposure = (targets.weight + 1) * math.exp(targets.mean_offset or 0.0)
    other = copy.copy(design)
    mean = abs(targets.mean - min(0.5, 0.5 / exposure))
    other.targets = replace(targets, mean=mean, mean_offset=None)
    return other
