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
from steepest.model.fitting import fit_settled
from steepest.model.recipe import Recipe
from steepest.model.selection import path, settle
from steepest.objective.curvature import hessian

METHODS = ("auto", "forward", "lasso")
MOST_FORWARD = 600  # weights


@computing()
def select(design: Design, recipe: Recipe, groups: Sequence[Array], method: str) -> list[int]:
    """The places in `groups` of those to keep: at least one."""
    plain = Recipe(
        "logistic" if recipe.classifies else "linear", standardize=True, seed=recipe.seed
    )
    plain = replace(plain, fit_intercept=recipe.fit_intercept)
    narrow = math.prod(plain.objective_on(design).shape) <= MOST_FORWARD
    if method == "forward" and not narrow:
        raise InputError(
            f"Forward steps take at most {MOST_FORWARD} weights. Use --select-by lasso."
        )
    choose = _by_lasso if method == "lasso" or not narrow else _by_steps
    return sorted(choose(design, plain, groups))


def _by_lasso(design: Design, recipe: Recipe, groups: Sequence[Array]) -> list[int]:
    """At the strongest penalty that is within a standard error of the best."""
    recipe, (curve,) = settle(design, replace(recipe, alpha="cv", l1_ratio=1.0))
    best = np.nanargmin(curve.loss)
    first = int(np.argmax(curve.loss <= curve.loss[best] + curve.error[best]))
    for fit in path(design, recipe, curve.values[first:].tolist()):
        used = np.abs(fit.weights[:, :-1]).max(axis=0)
        if used.any():
            return [k for k, terms in enumerate(groups) if used[terms].any()]
    return [0]


def _by_steps(design: Design, recipe: Recipe, groups: Sequence[Array]) -> list[int]:
    """Add the column that promises most, by a Newton step, for as long as BIC would fall."""
    objective, rows = recipe.objective_on(design), design.targets.rows
    if objective.is_quadratic:
        design.moments  # noqa: B018 (no step then reads the rows)
    objective = objective.centred(*design.spread())
    places = np.arange(math.prod(objective.shape)).reshape(objective.shape)
    weights, chosen = objective.baseline()[0], list[int]()
    while len(chosen) < len(groups):
        here, matrix = objective.evaluate(weights), hessian(objective, weights)
        if chosen and here.value <= objective.floor:
            break
        lengths = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
        matrix, slope = matrix / lengths / lengths[:, None], here.gradient.ravel() / lengths
        inside = places[:, np.concatenate([[-1], *(groups[k] for k in chosen)])].ravel()
        through = matrix[:, inside] @ linalg.pinvh(matrix[np.ix_(inside, inside)], atol=1e-10)
        left, gains = matrix - through @ matrix[inside], {}
        for k in sorted(set(range(len(groups))) - set(chosen)):
            new = places[:, groups[k]].ravel()
            inverse, rank = linalg.pinvh(left[np.ix_(new, new)], atol=1e-10, return_rank=True)
            fall = slope[new] @ inverse @ slope[new] / 2
            if objective.is_quadratic:  # as a fall in the mean negative log-likelihood
                fall = -math.log(max(1 - fall / max(here.value, objective.floor), 1e-300)) / 2
            gains[k] = 2 * rows * fall - rank * math.log(rows) if rank else -math.inf
        best = max(gains, key=gains.__getitem__)
        if chosen and (gains[best] <= 0 or len(inside) + len(groups[best]) >= rows):
            break
        chosen.append(best)
        terms = np.sort(np.concatenate([groups[k] for k in chosen]))
        subset = Design(design.source.map(partial(_only, terms), len(terms)), design.n_classes)
        if design.has_moments:
            subset.moments = design.moments.select(terms)
        fit = fit_settled(subset, recipe)
        if fit.outcome.status == "separated" and fit.trace.loss[-1] < 0.02 * fit.trace.loss[0]:
            break
        weights = np.zeros(objective.shape)
        weights[:, np.append(terms, -1)] = fit.weights
        weights = objective.from_user(weights)
    return chosen


def _only(terms: Array, block: Block) -> Block:
    return replace(block, X=block.X[:, terms])
