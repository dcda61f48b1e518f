"""Cross-validates a path of alphas when columns outnumber rows, sharing work between the folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array, Block
from steepest.data.threads import in_order, thread_count
from steepest.fitting.objective import Objective
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers import dual, screened
from steepest.fitting.validation.curves import Comparison

# The errors, by fold and alpha; and the weights to start from on all the rows, at an alpha's place.
AlphaPath = tuple[Array, Callable[[int], Array]]


def quick_path(
    comparison: Comparison, recipe: Recipe, alphas: Sequence[float], may_stop: bool
) -> AlphaPath | None:
    """Cross-validate the alphas by a quick way, or return None if there is none.

    If it `may_stop`, the last alphas may be left out.
    """
    design = comparison.design
    unit = replace(recipe, alpha=1.0)
    objective = unit.objective_on(design)
    is_plain = (
        recipe.solver == "auto" and not (recipe.max_iter or comparison.fold_error) and min(alphas)
    )
    is_ridge = recipe.is_least_squares and not (recipe.l1_ratio or recipe.positive)
    is_ridge &= design.source.n_rows <= min(design.width, 5000)
    if not (is_plain and (recipe.l1_ratio or is_ridge) and screened.suits(objective)):
        return None
    if recipe.is_one_against_rest(design.n_classes) or not (block := design.source.whole()):
        return None
    folds, split = comparison.folds, design.inputs.split
    objectives = [unit.objective_on(design.over(folds.training(k))) for k in folds.numbers]
    learnt = [split.training((k,), block).weights for k in folds.numbers]
    held = [split.held_weights(k, block) for k in folds.numbers]
    if is_ridge:
        return _ridge(objective, objectives, block, learnt, held, np.array(alphas))
    fits = [
        screened.Screened(training, block, weights) for training, weights in zip(objectives, learnt)
    ]
    errors, starts = [], []
    for _ in screened.along(fits, alphas, design.source.n_jobs):
        scores = (fit.scores(block, np.flatnonzero(weights)) for fit, weights in zip(fits, held))
        errors.append([_error(objective, block, *pair) for pair in zip(held, scores)])
        starts.append(np.median([fit.weights for fit in fits], axis=0))
        if may_stop and _has_turned(np.array(errors).T, comparison):
            break
    return np.array(errors).T, starts.__getitem__


def _error(objective: Objective, block: Block, held: Array, scores: Array) -> float:
    errors = objective.family.errors(scores, block.y[held > 0])
    return float(np.average(errors, weights=held[held > 0]))


def _has_turned(errors: Array, comparison: Comparison) -> bool:
    """Say whether the error has risen over the last few alphas, and is clearly above its least."""
    means = comparison.mean(errors)
    excess = errors[:, -1] - errors[:, means.argmin()]
    is_clear = excess.mean() > 2 * excess.std() / np.sqrt(max(1, len(excess) - 1))
    return len(means) > 4 and bool(is_clear and (np.diff(means[-5:]) > 0).all())


def _ridge(
    whole: Objective,
    objectives: list[Objective],
    block: Block,
    learnt: list[Array],
    held: list[Array],
    alphas: Array,
) -> AlphaPath:
    """Cross-validate ridge regression along the alphas.

    The weights are a mixture of the rows, so only the rows' products with each other matter.
    """
    threads = thread_count(whole.source.n_jobs)
    X = block.X.dense()
    centre = dual.safe_centre(whole)
    shared = dual.row_products(whole, X, centre)

    def errors(k: int) -> list[float]:
        products = (
            dual.row_products(objectives[k], X, centre) if whole.penalty.standardize else shared
        )
        mixtures, intercepts = _mixtures(products, block.y, learnt[k], alphas, whole.fit_intercept)
        scores = products[held[k] > 0] @ mixtures + intercepts
        return [_error(whole, block, held[k], column[:, None]) for column in scores.T]

    def start(at: int) -> Array:
        mixture, intercept = _mixtures(
            shared, block.y, block.weights, alphas[[at]], whole.fit_intercept
        )
        # With an intercept the mixture sums to zero, so X need not be centred here.
        w = mixture[:, 0] @ X / whole.units**2
        return np.append(w, intercept - (0.0 if centre is None else w @ centre))[None]

    return np.array(list(in_order(errors, range(len(held)), threads))), start


def _mixtures(
    products: Array, y: Array, weights: Array, alphas: Array, has_intercept: bool
) -> tuple[Array, Array]:
    """Return, for each alpha, how much of each row is in the weights, and the intercept."""
    rows = np.flatnonzero(weights)
    shares = weights[rows] / weights.sum()
    matrix = products[np.ix_(rows, rows)]
    roots = np.sqrt(shares)
    level = 0.0
    means = np.zeros(len(rows))
    if has_intercept:
        level, means = shares @ y[rows], matrix @ shares
        matrix -= means
        matrix -= (means - shares @ means)[:, None]
    matrix *= roots
    matrix *= roots[:, None]
    solved = roots[:, None] * _shifted_solutions(matrix, roots * (y[rows] - level), alphas)
    if has_intercept:
        solved -= np.outer(shares, solved.sum(axis=0))
    mixtures = np.zeros((len(y), len(alphas)))
    mixtures[rows] = solved
    return mixtures, level - means @ solved


def _shifted_solutions(matrix: Array, vector: Array, alphas: Array) -> Array:
    """Return (matrix + alpha·I)⁻¹·vector for each alpha.

    Once the matrix is tridiagonal, each costs next to nothing.
    """
    size = len(vector)
    alphas = np.maximum(alphas, 1e-14 * matrix.trace())
    if len(alphas) == 1 or size < 3:
        shifted = (matrix + alpha * np.eye(size) for alpha in alphas)
        return np.array([np.linalg.solve(system, vector) for system in shifted]).T
    packed, diagonal, beside, scales, _ = lapack.dsytrd(matrix.T, lower=1, lwork=64 * size)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def turned(columns: Array, way: str) -> Array:
        rest = lapack.dormqr("L", way, reflectors, scales, columns[1:], 64 * size)[0]
        return np.vstack([columns[:1], rest])

    target = turned(vector[:, None], "T")
    above = np.append(0, beside)
    below = np.append(beside, 0)
    bands = (np.array([above, diagonal + alpha, below]) for alpha in alphas)
    return turned(np.hstack([linalg.solve_banded((1, 1), banded, target) for banded in bands]), "N")
