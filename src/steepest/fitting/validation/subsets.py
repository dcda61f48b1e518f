"""Chooses the columns that are worth keeping. A column's terms stay or go together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Evaluation, Objective
from steepest.fitting.objective.curvature import hessian
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.validation.search import path, settle

METHODS = ("auto", "forward", "lasso")
MOST_FORWARD = 600  # weights


@computing()
def select(
    design: Design, recipe: Recipe, groups: Sequence[Array], method: str, checkpoints: Checkpoints
) -> list[int]:
    """Return the places in `groups` of the columns to keep. There is at least one."""
    # Columns are judged by a likelihood, so logistic regression stands in for a model without one.
    family = recipe.family
    kind = "logistic" if family.classifies and not family.gives_probabilities else recipe.kind
    plain = Recipe(
        kind,
        fit_intercept=recipe.fit_intercept,
        standardize=True,
        seed=recipe.seed,
        link=recipe.link,
    )
    narrow = plain.objective_on(design).n_weights <= MOST_FORWARD
    if method == "forward" and not narrow:
        raise InputError(
            f"Forward steps take at most {MOST_FORWARD} weights. Use --select-by lasso."
        )
    choose = _by_lasso if method == "lasso" or not narrow else _by_steps
    return sorted(choose(design, plain, groups, checkpoints.within("select")))


def _by_lasso(
    design: Design, recipe: Recipe, groups: Sequence[Array], checkpoints: Checkpoints
) -> list[int]:
    """Keep what the lasso does at the strongest penalty within a standard error of the best."""
    recipe, (curve,), _ = settle(design, replace(recipe, alpha="cv", l1_ratio=1.0), checkpoints)
    best = np.nanargmin(curve.loss)
    first = int(np.argmax(curve.loss <= curve.loss[best] + curve.error[best]))
    for fit in path(design, recipe, curve.values[first:].tolist(), checkpoints):
        used = np.abs(fit.weights[:, :-1]).max(axis=0)
        if used.any():
            return [k for k, terms in enumerate(groups) if used[terms].any()]
    return [0]


def _by_steps(
    design: Design, recipe: Recipe, groups: Sequence[Array], checkpoints: Checkpoints
) -> list[int]:
    """Add the column that promises most, by a Newton step, for as long as BIC would fall."""
    objective = recipe.objective_on(design).summarised().centred_on_mean()
    design = objective.design
    weights = objective.null_weights()
    chosen = list[int]()
    while len(chosen) < len(groups):
        here = objective.evaluate(weights)
        if chosen and here.value <= objective.floor:
            break
        gains = _gains(objective, weights, here, groups, chosen)
        best = max(gains, key=gains.__getitem__)
        n_weights = (1 + sum(len(groups[k]) for k in chosen)) * len(weights) + len(groups[best])
        if chosen and (gains[best] <= 0 or n_weights >= design.targets.rows):
            break
        chosen.append(best)
        terms = np.sort(np.concatenate([groups[k] for k in chosen]))
        subset = Design(design.source.map(partial(_only, terms), len(terms)), design.n_classes)
        if design.moments:
            subset = subset.with_moments(design.moments.select(terms))
        fit = fit_settled(subset, recipe, checkpoints=checkpoints.within(f"step{len(chosen)}"))
        if fit.outcome.status == "separated" and fit.trace.loss[-1] < 0.02 * fit.trace.loss[0]:
            break
        weights = np.zeros(objective.shape)
        weights[:, np.append(terms, -1)] = fit.weights
        weights = objective.from_user(weights)
    return chosen


def _gains(
    objective: Objective,
    weights: Array,
    here: Evaluation,
    groups: Sequence[Array],
    chosen: list[int],
) -> dict[int, float]:
    """Return how much BIC would fall if each group that is not yet chosen were added."""
    matrix = hessian(objective, weights)
    rows = objective.design.targets.rows
    places = np.arange(objective.n_weights).reshape(objective.shape)
    lengths = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    matrix = matrix / lengths / lengths[:, None]
    slope = here.gradient.ravel() / lengths
    inside = places[:, np.concatenate([[-1], *(groups[k] for k in chosen)])].ravel()
    through = matrix[:, inside] @ linalg.pinvh(matrix[np.ix_(inside, inside)], atol=1e-10)
    left, gains = matrix - through @ matrix[inside], {}  # the Schur complement
    for k in sorted(set(range(len(groups))) - set(chosen)):
        new = places[:, groups[k]].ravel()
        inverse, rank = linalg.pinvh(left[np.ix_(new, new)], atol=1e-10, return_rank=True)
        fall = slope[new] @ inverse @ slope[new] / 2
        if objective.family.estimates_dispersion:  # the likelihood depends on the log of the loss
            fall = -math.log(max(1 - fall / max(here.value, objective.floor), 1e-300)) / 2
        gains[k] = 2 * rows * fall - rank * math.log(rows) if rank else -math.inf
    return gains


def _only(terms: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(terms))
