"""Fits a chunk at a time, for `partial_fit`."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array, Block, joined
from steepest.data.design import Columns, Design
from steepest.data.moments import Moments
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.fitting.first_rows import kept_if_too_few, with_first_rows, with_usable_mean
from steepest.fitting.fit import binary_problems, concluded, first_shape, fit_settled
from steepest.fitting.online import Met
from steepest.fitting.outcome import Fit, combined
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.catalogue import gradient_solver
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS
from steepest.fitting.solvers.descent import is_automatic
from steepest.fitting.solvers.gradient_solver import converted
from steepest.fitting.solvers.history import History
from steepest.fitting.solvers.loop import train
from steepest.fitting.solvers.state import State


@dataclass(frozen=True)
class Digest:
    """Any number of rows, reduced to what least squares needs of them.

    `root` is the R of a QR factorisation of √weight·(1, row − origin). Unlike cross-products, it
    keeps every digit of nearly dependent columns.
    """

    origin: Array
    root: Array

    @classmethod
    def from_moments(cls, moments: Moments) -> Digest:
        lengths = np.sqrt(np.maximum(moments.scatter.diagonal(), 0))
        safe = np.where(lengths > 0, lengths, 1.0)
        factor, order, rank, _ = lapack.dpstrf(moments.scatter / safe / safe[:, None], tol=1e-14)
        spread = np.triu(factor)[:rank, np.argsort(order)] * lengths
        return cls(moments.mean, linalg.block_diag(np.sqrt(moments.weight), spread))

    def __add__(self, other: Digest) -> Digest:
        moved = other.root.copy()
        moved[:, 1:] += np.outer(moved[:, 0], other.origin - self.origin)
        return Digest(self.origin, _triangle(np.vstack([self.root, moved])))

    def as_rows(self) -> Block:
        """Return a few weighted rows with the same total weight, means and covariances."""
        weight = self.root[0, 0] ** 2
        mean = self.origin + self.root[0, 1:] / self.root[0, 0]
        spread = self.root[1:, 1:] if len(self.root) > 1 else np.zeros((1, len(mean)))
        spread = spread * np.sqrt(len(spread) / weight)
        rows = np.vstack([mean + spread, mean - spread])
        return Block(
            Dense(rows[:, :-1]), rows[:, -1].copy(), np.full(len(rows), weight / len(rows))
        )


def _triangle(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _digest(block: Block) -> Digest | None:
    block = block.counted()
    if not len(block):
        return None
    dense = joined(list(block.dense_chunks()))
    rows = np.column_stack([dense.X.dense(), dense.y])
    centred = np.column_stack([np.ones(len(rows)), rows - rows[0]])
    return Digest(rows[0], _triangle(centred * np.sqrt(block.weights)[:, None]))


@computing()
def extend_exactly(
    design: Design, recipe: Recipe, earlier: Digest | Moments | None
) -> tuple[Fit, Digest]:
    """Fit least squares on every row so far."""
    design.require_clean()
    if isinstance(earlier, Moments):
        earlier = Digest.from_moments(earlier)
    digest = design.total(_digest)
    if earlier is None:
        design.targets  # noqa: B018 (refuses a first chunk with no weight)
    else:
        digest = earlier + digest if digest else earlier
    design.require_finite(digest.root)
    whole = Design(MemorySource(digest.as_rows()), names=design.names)
    fit = fit_settled(whole, replace(recipe, degree=1))
    return replace(fit, recipe=recipe, features=design.features, moments=None), digest


@dataclass(frozen=True)
class Seen:
    """The columns of every chunk so far, by which automatic descent centres and scales."""

    weight: float
    columns: Columns
    first_rows: Block | None = None  # all the rows so far, while they are too few to go on from

    @classmethod
    def from_moments(cls, moments: Moments, filled: Array) -> Seen:
        variance = moments.variance[:-1]
        return cls(moments.weight, Columns(moments.mean[:-1], variance, filled))

    def __add__(self, other: Seen) -> Seen:
        old, new, share = self.columns, other.columns, other.weight / (self.weight + other.weight)
        step = new.mean - old.mean
        variance = old.variance + share * (new.variance - old.variance + (1 - share) * step**2)
        filled = old.filled + share * (new.filled - old.filled)
        return Seen(self.weight + other.weight, Columns(old.mean + share * step, variance, filled))


def seen_in(design: Design, recipe: Recipe) -> Seen | None:
    if not recipe.descent or not (is_automatic(recipe.descent) or recipe.standardize):
        return None
    return Seen(design.targets.weight, design.columns)


Kept = Digest | Moments | Seen | Met | None  # what partial_fit knows of the earlier rows


def kept_after(fit: Fit, design: Design) -> Kept:
    """Return what a fit to all the rows at once leaves for `partial_fit` to go on from."""
    if fit.recipe.descent and fit.recipe.descent.batch_size is not None:
        return seen_in(design, fit.recipe) or fit.moments
    return fit.moments or seen_in(design, fit.recipe)


def _next_shape(design: Design, recipe: Recipe, earlier: Fit | None) -> float:
    """Return the shape to use for this chunk.

    It is a running geometric mean of each chunk's estimate, which forgets the rough early ones.
    """
    family = recipe.family
    rows = design.targets.rows
    old = earlier.recipe.shape if earlier else None
    if rows < family.fewest_rows_for_shape:
        return old or 1.0
    if not (earlier and old):
        return first_shape(with_usable_mean(design, family), recipe)
    visited = earlier.targets.rows if earlier.targets else 0
    visited = earlier.ends[0][0].memory.get("rows", visited) if earlier.ends else visited
    share = 3 * rows / (visited + 3 * rows)
    return float(old * (family.best_shape(design.scored(earlier.predictor.scores)) / old) ** share)


@computing()
def extend_by_epoch(
    design: Design, recipe: Recipe, earlier: Fit | None, kept: Kept, classes: list[str]
) -> tuple[Fit, Seen | None]:
    """Run one epoch of gradient descent over a chunk, from where the last one ended."""
    family, first_rows = recipe.family, None
    assert recipe.descent
    if is_automatic(recipe.descent) and family.is_smooth and not family.is_quadratic:
        held = kept.first_rows if isinstance(kept, Seen) else None
        first_rows = with_first_rows(design, held, earlier is None)
    if first_rows and earlier:
        design = design.over(MemorySource(first_rows))
        earlier = kept = None
    if family.estimates_shape:
        recipe = replace(recipe, shape=_next_shape(design, recipe, earlier))

    seen = kept if isinstance(kept, Seen) else None
    damping = 1.0
    if (new := seen_in(design, recipe)) is not None:
        if isinstance(kept, Moments):
            seen = Seen.from_moments(kept, new.columns.filled)
        if seen and not np.array_equal(seen.columns.mean, new.columns.mean):
            # These rows are new, so a full step towards them would undo what the others taught.
            damping = (design.targets.rows * new.weight / (seen.weight + new.weight)) ** 0.5
        seen = seen + new if seen else new
    problems = binary_problems(design, recipe)
    fits = [
        _one_epoch(
            problem.with_columns(seen.columns) if seen else problem, recipe, earlier, k, damping
        )
        for k, problem in enumerate(problems)
    ]
    if seen and first_rows:
        seen = replace(seen, first_rows=kept_if_too_few(first_rows, family))
    return (fits[0] if len(fits) == 1 else combined(fits, classes)), seen


def _one_epoch(design: Design, recipe: Recipe, earlier: Fit | None, k: int, damping: float) -> Fit:
    """Run one epoch on the binary problem numbered `k`."""
    options = recipe.for_class(k).descent
    assert options is not None
    design = with_usable_mean(design, recipe.family)
    adapts = is_automatic(options) and options.schedule == "auto" and recipe.family.is_smooth
    if damping < 1 and adapts and not options.batch_size:
        options = replace(options, schedule=lambda epoch: damping)
    solver = gradient_solver(options, recipe.seed)
    objective = solver.prepare(recipe.objective_on(design))
    if not earlier:
        state, history = solver.start(objective), History()
    elif earlier.ends:
        state, history = earlier.ends[k]
        state = converted(state, objective.from_user)
        # A copy, since a failed call must leave the earlier result as it was.
        history = History(**{name: copy.copy(part) for name, part in vars(history).items()})
        history.validation_loss = []
    else:
        weights = earlier.weights[k : k + objective.shape[0]]
        memory = {"rows": earlier.targets.rows} if earlier.targets else {}
        state = State(objective.from_user(weights), memory=memory)
        history = History()
    stopping = replace(solver.stopping(objective, 1, None, NO_CHECKPOINTS), patience=None)
    return concluded(recipe, solver, stopping, train(objective, solver, state, stopping, history))
