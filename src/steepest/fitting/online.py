"""Learns wide, sparse rows as they arrive, at a cost in proportion to their non-zeros."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.source import MemorySource
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.fitting.first_rows import kept_if_too_few, with_first_rows, with_usable_mean
from steepest.fitting.outcome import Fit, Outcome
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.history import Trace
from steepest.notes import Note

_VERDICT = Note("Learnt online: each row has had one step, and no gap was measured.")
_LEAST_NOISE = 0.1  # so that no one row is taken to settle its score
_LARGEST_VALUE = 1e150  # whose square a float still holds


@dataclass
class Met:
    """What the rows so far leave behind, beside the weights. Each call changes it in place."""

    by_weight: Array  # the curvature that each has met, and its column's largest value
    totals: Array  # a few sums over the rows, from which a new weight gets its first rate
    ridge: float = 0.0  # the penalty's curvature, which grows with the rows as the loss's does
    lasso: float = 0.0  # and the slope of its L1 part
    held: Array | None = None  # how much of that slope each weight has called on
    dispersion: float = 1.0  # by which each row's weight is divided
    first_rows: Block | None = None  # all the rows so far, while they are too few to go on from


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
    rows = design.inputs.whole()
    assert rows is not None
    if not np.abs(rows.X.values).max(initial=0) < _LARGEST_VALUE:
        design.require_clean()
        raise InputError(f"X has values over {_LARGEST_VALUE:g}. Change their units.")
    if earlier and met and not met.first_rows:
        weights = np.require(earlier.weights, requirements=["C", "W"])
        met.by_weight, met.totals = (
            np.require(part, requirements="W") for part in (met.by_weight, met.totals)
        )
        scores = _learn(rows, recipe, weights, met)
    else:
        weights, met, scores = _learn_afresh(design, recipe, met.first_rows if met else None)

    total = rows.weights @ recipe.family_for(design.n_classes).values(scores, rows.y)
    loss = total / rows.weights.sum() if rows.weights.any() else math.nan
    losses, none = np.append(earlier.trace.loss if earlier else [], loss), np.empty(0)
    trace = Trace(losses, None, np.empty((0, design.width)), none, none.astype(int), none, None)
    outcome = Outcome("max_iter", math.nan, len(losses), _VERDICT.worded(), "online")
    return Fit(recipe, weights, outcome, trace, len(losses), design.features, _VERDICT), met


def _learn_afresh(
    design: Design, recipe: Recipe, earlier: Block | None
) -> tuple[Array, Met, Array]:
    """Return the weights, what the rows leave behind, and the scores of the design's own rows."""
    family, count = recipe.family_for(design.n_classes), design.inputs.n_rows
    rows = with_first_rows(design, earlier, earlier is None)
    assert rows is not None
    design = design.over(MemorySource(rows))
    design.targets  # noqa: B018 (refuses a first chunk with no weight)
    weights = np.zeros((family.n_scores, design.width + 1))
    met = Met(np.zeros((*weights.shape, 2)), np.zeros((len(weights), 4)))
    # A quantity may lie far from zero, which the first rows' columns must not have to explain.
    if recipe.fit_intercept and not family.classifies:
        weights[:, -1] = family.null_intercepts(with_usable_mean(design, family))
    if family.classifies or family.link_name in ("", "identity"):
        return weights, met, _learn(rows, recipe, weights, met)

    met.first_rows = kept_if_too_few(rows, family)
    met.dispersion = _dispersion(with_usable_mean(design, family), family)
    # A leading run of zeros would drag the intercept down, just as its rate is falling.
    order = np.random.default_rng(0).permutation(len(rows))
    scores = _learn(rows[order], recipe, weights, met)
    return weights, met, scores[np.argsort(order)][len(rows) - count :]


def _dispersion(design: Design, family: Family) -> float:
    """Return what the loss is divided by, so that the target's units do not matter.

    The curvature removes the units. The noisier a row is, the less the columns are trusted at
    first. Spread beyond that of rare events is not counted as noise, since they may explain it.
    """
    start = family.null_intercepts(design)[0]
    pearson = design.average(lambda offset, y: family.pearson(start + offset, y))
    curvature = design.average(
        lambda offset, y: family.information((start + offset)[:, None], y)[:, 0]
    )
    events = max(design.average(lambda _, y: y != 0), 1 / design.targets.rows)
    noise = min(pearson / curvature, 1 / events)
    return curvature * max(noise, _LEAST_NOISE) ** 2


def _learn(rows: Block, recipe: Recipe, weights: Array, met: Met) -> Array:
    """Change `weights` and `met` in place, and return each row's scores before its step."""
    from steepest.kernels import online
    from steepest.kernels.rows import csr_rows

    X, weight = rows.X.csr(), rows.weights / met.dispersion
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
    return scores
