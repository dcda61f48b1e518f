"""Fits a model with fixed effects, by taking them out of the target and of each column.

Regressing what is left gives the coefficients (Frisch, Waugh and Lovell). A family other than
least squares does that inside each Newton step, with the rows weighted by their curvatures.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.data.source import Source
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, SeparationWarning, listing
from steepest.families.base import Family
from steepest.model.diagnosis import independent_columns
from steepest.model.fit import fit_settled, has_settled
from steepest.model.levels import Effects, Levels
from steepest.model.outcome import Fit
from steepest.model.recipe import Recipe
from steepest.notes import Note
from steepest.solvers.effects import Normal, solve_effects
from steepest.solvers.state import WarmStart

MAX_CELLS = 300_000_000  # levels times columns
_MOST_STEPS = 200


@dataclass(frozen=True)
class Absorbed:
    design: Design  # whose columns are what the effects leave of them
    fit: Fit  # to that, with no intercept
    effects: Effects
    intercept: float
    omitted: list[int]  # the columns that the effects and earlier columns determine
    levels: Levels
    rank: int  # how many of the effects are free


@dataclass(frozen=True)
class _Model:
    coefficients: Array
    effects: Array  # for each level

    def scores(self, block: Block) -> Array:
        z = block.X.times(self.coefficients) + self.effects[block.absorbed].sum(axis=1)
        return (z if block.offset is None else z + block.offset)[:, None]

    def towards(self, other: _Model, share: float) -> _Model:
        return _Model(
            *(a + share * (b - a) for a, b in zip(vars(self).values(), vars(other).values()))
        )


class _Projection:
    """Of the columns and the target of some weighted rows, onto the effects."""

    def __init__(self, rows: Source, levels: Levels) -> None:
        sums, weight = rows.total(
            lambda b: (np.append(b.X.transposed_times(b.weights), b.weights @ b.y), b.weights.sum())
        )
        self.centre, self.largest = sums / weight, levels.largest
        work = partial(_products, self.centre, levels.largest, levels.count)
        *parts, sums, self.sizes = rows.total(work)
        self.normal = Normal(*parts)
        self.values, self.is_exact = solve_effects(self.normal, sums, self.sizes)

    def only(self, columns: Array) -> None:
        kept = np.append(columns, -1)
        self.centre = self.centre[kept]
        self.values = self.values[:, kept]
        self.sizes = self.sizes[kept]

    @property
    def residuals(self) -> partial[Block]:
        return partial(_residuals, self.centre, self.values)

    def model(self, coefficients: Array) -> _Model:
        signed = np.append(-coefficients, 1.0)
        effects = self.values @ signed
        effects[: self.largest] += self.centre @ signed
        return _Model(coefficients, effects)


def _indicators(levels: Array, count: int, weights: Array) -> sparse.csr_array:
    rows, factors = levels.shape
    starts = np.arange(rows + 1, dtype=np.int32) * np.int32(factors)
    return sparse.csr_array((np.repeat(weights, factors), levels.ravel(), starts), (rows, count))


def _products(centre: Array, largest: int, count: int, block: Block) -> tuple[object, ...]:
    assert block.absorbed is not None
    values = np.column_stack([block.X.dense(), block.y])
    weights = block.weights
    values -= centre
    first = block.absorbed[:, :1]
    others = block.absorbed[:, 1:] - np.int32(largest)
    plain = _indicators(others, count - largest, np.ones(len(block)))
    return (
        np.bincount(first[:, 0], weights, largest),
        _indicators(first, largest, weights).T.tocsr() @ plain,
        _indicators(others, count - largest, weights).T.tocsr() @ plain,
        _indicators(block.absorbed, count, weights).T @ values,
        weights @ values**2,
    )


def _residuals(centre: Array, values: Array, block: Block) -> Block:
    assert block.absorbed is not None
    fitted = _indicators(block.absorbed, len(values), np.ones(len(block))) @ values
    X = block.X.dense() - centre[:-1]
    X -= fitted[:, :-1]
    return replace(block, X=Dense(X), y=block.y - centre[-1] - fitted[:, -1])


def _working(
    family: Family, model: _Model | None, mean: float, least: float, block: Block
) -> Block:
    """The weighted least-squares problem whose answer is Newton's step."""
    offset = 0.0 if block.offset is None else block.offset
    if family.is_quadratic:
        return replace(block, y=block.y - offset, offset=None)
    z = model.scores(block) if model else family.link((block.y + mean) / 2)[:, None]
    curvature = np.maximum(family.curvatures(z, block.y)[:, 0], least)
    target = z[:, 0] - offset - family.slopes(z, block.y)[:, 0] / curvature
    used = block.weights > 0
    return replace(
        block,
        y=np.where(used, target, 0),
        weight=np.where(used, block.weights * curvature, 0),
        offset=None,
    )


def _columns(kept: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(kept))


class _Problem:
    working: Source  # the weighted least-squares problem of the latest step
    projection: _Projection
    known: Design | None  # the same problem without the effects, once it has been asked for

    def __init__(self, design: Design, recipe: Recipe) -> None:
        self.recipe = replace(recipe, fit_intercept=False)
        self.levels = Levels(design.inputs, recipe.family)
        if design.width > NARROW or design.width * self.levels.count > MAX_CELLS:
            raise InputError(
                f"Fixed effects allow {NARROW:,} other terms, and {MAX_CELLS:,} terms times "
                "levels. Move the largest column of labels after the |."
            )
        self.design = design.over(
            self.levels.rows.map(lambda block: block, row_size=design.width + 1)
        )
        family, targets = recipe.family, self.design.targets
        family.null_intercepts(self.design)  # which refuses a target that is always zero
        self.least = 1e-14 * family.typical_curvature(targets)
        self.project(None)
        scatter = self._within().measure_moments().scatter[:-1, :-1]
        self.kept = independent_columns(scatter, self.projection.sizes)
        if len(self.kept) < design.width:
            self.projection.only(self.kept)
            rows = self.design.inputs.map(
                partial(_columns, self.kept), len(self.kept), len(self.kept) + 1
            )
            self.design = Design(rows, design.n_classes, names=[design.names[j] for j in self.kept])
            self.working = self.working.map(
                partial(_columns, self.kept), len(self.kept), len(self.kept) + 1
            )
            self.known = None

    def project(self, model: _Model | None, family: Family | None = None) -> None:
        work = partial(
            _working, family or self.recipe.family, model, self.design.targets.mean, self.least
        )
        self.working = self.design.inputs.map(work, row_size=self.design.width + 1).computed()
        self.projection = _Projection(self.working, self.levels)
        self.known = None

    def _within(self) -> Design:
        if self.known is None:
            rows = self.working.map(self.projection.residuals, is_sparse=False).computed()
            self.known = Design(rows, names=self.design.input_names).with_moments()
        return self.known

    def least_squares(self) -> tuple[Design, Fit, _Model]:
        design = self._within()
        fit = fit_settled(design, Recipe("linear", fit_intercept=False))
        return design, fit, self.projection.model(fit.weights[0, :-1])

    def newton(self) -> tuple[_Model, Note | None, float]:
        """Also a verdict if it is not plain convergence, and the gap."""
        model, design = self.least_squares()[2], self.design
        for _ in range(_MOST_STEPS):
            is_settled = self._settle_shape(model)
            self.project(model)
            family, aim = self.recipe.family, self.least_squares()[2]
            loss, fall, moves = design.total(partial(_compared, family, model, aim))
            if fall <= 1e-11 * max(loss, 1e-12 * self.least) and is_settled:
                if max(moves) < 0.25 or not family.can_separate:
                    return aim, None, fall / max(loss, 1e-300)
                sizes = np.abs(aim.coefficients - model.coefficients) * np.sqrt(design.spread()[1])
                names = tuple(
                    design.names[j]
                    for j in np.flatnonzero(sizes > max(1e-6, 1e-3 * sizes.max(initial=0)))
                )
                cause = family.describe_separation(
                    listing(names) or "the fixed effects", False, True
                )
                return (
                    model,
                    Note(
                        cause,
                        "Leave out those rows or terms.",
                        (),
                        SeparationWarning,
                        names,
                        "separation",
                    ),
                    np.nan,
                )
            trials = (model.towards(aim, 0.5**k) for k in range(30))
            model = next(
                (
                    each
                    for each in trials
                    if design.total(partial(_compared, family, each, each))[0] <= loss * (1 + 1e-13)
                ),
                model,
            )
        return model, None, np.inf

    def _settle_shape(self, model: _Model) -> bool:
        earlier = self.recipe.shape
        if not self.recipe.family.estimates_shape:
            return True
        shape = self.recipe.family.best_shape(self.design.scored(model.scores))
        self.recipe = replace(self.recipe, shape=shape)
        return has_settled(shape, earlier)

    def around(self, model: _Model, is_sandwich: bool) -> Design:
        """The real targets and scores, with columns from which the effects have been taken."""
        self.project(model, self.recipe.family.for_errors(is_sandwich))
        rows = self.design.inputs.map(
            partial(_with_offsets, model, self.projection.residuals), is_sparse=False
        )
        return self.design.over(rows.computed())


def _compared(
    family: Family, model: _Model, aim: _Model, block: Block
) -> tuple[float, float, list[float]]:
    """The loss, the fall that the step to `aim` promises, and the furthest that it moves a row."""
    block = block.counted()
    z = model.scores(block)
    moves = aim.scores(block) - z
    curvatures = family.curvatures(z, block.y)
    fall = block.weights @ (curvatures * moves**2)[:, 0] / 2
    return (
        block.weights @ family.values(z, block.y),
        fall,
        [family.move_sizes(moves, curvatures).max(initial=0.0)],
    )


def _with_offsets(model: _Model, residuals: partial[Block], block: Block) -> Block:
    X = residuals(block).X
    return replace(block, X=X, offset=model.scores(block)[:, 0] - X.times(model.coefficients))


def fit_absorbed(design: Design, recipe: Recipe, is_sandwich: bool) -> Absorbed:
    if (
        not recipe.family.is_smooth
        or not recipe.family.is_convex
        or design.n_classes > 2
        or recipe.family.default_solver != "auto"
    ):
        raise InputError(
            "Fixed effects need a regression, or logistic regression with two classes."
        )
    problem, gap = _Problem(design, recipe), 0.0
    if recipe.is_least_squares:
        within, fit, model = problem.least_squares()
    else:
        model, verdict, gap = problem.newton()
        within = problem.around(model, is_sandwich)
        start = np.append(model.coefficients, 0.0)[None]
        # This only puts the result in the usual form.
        fit = fit_settled(
            within,
            replace(problem.recipe, solver="newton", tol=1.0, max_iter=1),
            start=WarmStart(start),
        )
        fit = replace(fit, weights=start, recipe=problem.recipe, warnings=())
        success = Note(f"Converged: the objective is within {max(gap, 1e-15):.0e} of its minimum.")
        fit = fit.with_verdict("separated" if verdict else "converged", gap, verdict or success)
    if gap == np.inf or not problem.projection.is_exact:
        fit = fit.unfinished("the fixed effects had not settled")
    effects, intercept = problem.levels.effects(model.effects)
    omitted = np.setdiff1d(np.arange(design.width), problem.kept).tolist()
    return Absorbed(
        within,
        fit,
        effects,
        intercept,
        omitted,
        problem.levels,
        problem.levels.rank(problem.projection.normal),
    )
