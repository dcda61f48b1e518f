"""What a step does to each row's score, which shows whether a finite minimum exists."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.fitting.objective.objective import Objective


def largest_move(objective: Objective, weights: Array, step: Array) -> float:
    """Return the furthest that a step from `weights` moves any row's score.

    If a Newton step moves none by as much as 1, the slopes that it predicts keep their signs.
    They are then a solution of the dual problem, which proves that a finite minimum exists and
    that the Newton decrement bounds the distance to it. On separated rows, some score always
    moves by 1 or more.

    Rows whose loss has rounded to zero are left out. They can only add to the loss, so a bound
    without them still holds.
    """
    both = objective.for_blocks(np.vstack([weights, step]))
    return max(
        objective.design.total(partial(_largest_move, objective.family, both), objective.source)
    )


def curvatures_and_moves(family: Family, both: Array, block: Block) -> tuple[Array, Array]:
    """Return the rows' curvatures, and how far a step moves their scores.

    `both` is the weights above the step, so that one read of the rows serves the two.
    """
    # NumPy compares classes far faster when each is a contiguous column.
    scores, moves = np.hsplit(np.asfortranarray(block.X.scores(both)), 2)
    if block.offset is not None:
        scores = scores + block.offset[:, None]
    return family.curvatures(scores, block.y), moves


def _largest_move(family: Family, both: Array, block: Block) -> list[float]:
    curvatures, moves = curvatures_and_moves(family, both, block)
    return [float(family.move_sizes(moves, curvatures).max(initial=0.0, where=block.weights > 0))]


@dataclass(frozen=True)
class Effect:
    """This says what a step does to the rows, by the family's measure of their `gains`."""

    gain: float  # the most that any row gains
    harm: float  # the most that any row loses
    relative_harm: float  # the same, as a share of the terms that make up the row's move

    def __add__(self, other: Effect) -> Effect:
        return Effect(*map(max, vars(self).values(), vars(other).values()))

    @property
    def separates(self) -> bool:
        """Say whether the step helps some rows and, beyond rounding, harms none."""
        return self.gain > 0 and self.relative_harm < 1e-6 and self.harm < 1e-7 * self.gain


def effect_of(objective: Objective, step: Array) -> Effect:
    work = partial(_effect, objective.family, objective.for_blocks(step))
    return objective.design.total(work, objective.source)


def _effect(family: Family, step: Array, block: Block) -> Effect:
    block = block.counted()
    gains = family.gains(block.X.scores(step), block.y)
    harms = -gains.min(axis=1, initial=0.0)
    sizes = block.X.magnitudes().scores(np.abs(step)).max(axis=1, initial=0.0)
    relative = np.divide(harms, sizes, out=np.zeros(len(harms)), where=harms > 0)
    return Effect(*(float(part.max(initial=0.0)) for part in (gains, harms, relative)))


def separating_columns(objective: Objective) -> tuple[Array, bool]:
    """Return the columns that separate some rows on their own, and whether each separates all."""
    if objective.shape[0] > 1:
        return np.empty(0, np.intp), False
    parts = objective.design.total(partial(_ranges, objective.family))
    (low0, high0), (low1, high1) = (
        (part[:, 0].min(0), part[:, 1].max(0)) for part in np.swapaxes(parts, 0, 1)
    )
    varying = np.minimum(low0, low1) < np.maximum(high0, high1)
    varying &= np.isin(np.arange(len(varying)), objective.free_columns)
    if not objective.fit_intercept:
        apart = ((high0 <= 0) & (low1 >= 0)) | ((high1 <= 0) & (low0 >= 0))
        return np.flatnonzero(varying & apart), False
    strictly = varying & ((high0 < low1) | (high1 < low0))
    if strictly.any():
        return np.flatnonzero(strictly), True
    return np.flatnonzero(varying & ((high0 <= low1) | (high1 <= low0))), False


def _ranges(family: Family, block: Block) -> list[Array]:
    """Return each column's range in two sets of rows.

    The first is the rows whose scores must not rise, and the second those that must not fall.
    """
    ranges = np.tile([[np.inf], [-np.inf]], (2, 1, block.X.shape[1]))
    signs = family.escape_signs(block.y)
    for k, rows in enumerate((signs <= 0, signs >= 0)):
        if (rows := rows & (block.weights > 0)).any():
            ranges[k] = block.X.rows(rows).ranges()
    return [ranges]


def absent_classes(objective: Objective) -> Array | None:
    """Return a separating direction, if a column that is never negative is all zero in a class."""
    sizes, negatives = objective.design.total(partial(_sizes_by_class, objective.shape[0]))
    is_absent = (sizes == 0) & sizes.any(axis=0) & (negatives == 0)
    if not is_absent.any():
        return None
    return objective.from_user(np.pad(-is_absent.astype(np.float64), [(0, 0), (0, 1)]))


def _sizes_by_class(classes: int, block: Block) -> tuple[Array, Array] | None:
    block = block.counted()
    if not len(block):
        return None
    members = (block.y[:, None] == np.arange(classes)).astype(np.float64)
    return block.X.magnitudes().transposed_times(members).T, (block.X.ranges()[0] < 0).astype(
        np.intp
    )
