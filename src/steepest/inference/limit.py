"""What the rows still determine when some of them are separated.

Along a separating direction, the separated rows are fitted ever better, and they drop out of the
likelihood. The terms that the other rows determine keep ordinary estimates and standard errors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.fitting.objective import Objective
from steepest.fitting.objective.limit import limit_hessian
from steepest.fitting.solvers.base import TOLERANCE
from steepest.fitting.solvers.loop import train
from steepest.fitting.solvers.newton import Newton
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.solvers.stopping import Stopping

MOST_NAMED = 20  # rows


@dataclass(frozen=True)
class Limit:
    weights: Array  # the user's, with every finite one at its optimum
    finite: Array  # a basis of the directions that the rows determine, in the geometry's basis
    infinite: Array  # and of the others
    rows: int  # how many are separated
    positions: list[int]  # of the first few of them: their lines, or else counting from 0


def limit_of(objective: Objective, weights: Array) -> Limit | None:
    """Return what the rows still determine, or None if every row is separated."""
    newton = Newton()
    objective = newton.prepare(objective)
    start = newton.start(objective, WarmStart(weights))
    if newton.may_damp(objective):
        start = replace(start, memory={"damping": 1e-10})
    run = train(objective, newton, start, Stopping(newton.max_iter, TOLERANCE))
    if run.state.mistakes == 0:
        return None
    geometry, family = objective.geometry, objective.family
    escape = np.zeros_like(weights) if run.state.escape is None else run.state.escape
    rows = _Separator(family, *map(objective.for_blocks, (run.weights, escape)))
    matrix = limit_hessian(objective, rows.separated)
    values, vectors = linalg.eigh(matrix)
    is_flat = values < 1e-11 * max(1.0, values[-1])
    # A row that is merely extreme also has next to no slope, but no flat direction moves it.
    mixed = vectors[:, is_flat] @ np.random.default_rng(0).standard_normal(is_flat.sum())
    direction = mixed.reshape(len(weights), -1) @ geometry.with_intercepts().T
    moved = objective.to_user(direction, geometry.centre - objective.shift)
    count, positions, before = 0, list[int](), 0
    for length, n_separated, first in objective.source.total(partial(rows.moved_by, moved)):
        count, positions, before = (
            count + n_separated,
            [*positions, *(before + first)],
            before + length,
        )
    finite, infinite = vectors[:, ~is_flat], vectors[:, is_flat]
    return Limit(objective.to_user(run.weights), finite, infinite, count, positions[:MOST_NAMED])


@dataclass(frozen=True)
class _Separator:
    family: Family
    weights: Array
    escape: Array

    def separated(self, block: Block) -> Array:
        """Mark each row and score that is separated.

        A Newton step gains such a row about 1, until it saturates.
        """
        slopes = self.family.slopes(block.scores(self.weights), block.y)
        gains = self.family.gains(block.X.scores(self.escape), block.y)
        return (np.abs(slopes) < 1e-9) | ((gains > 0.01) & (np.abs(slopes) < 1e-2))

    def moved_by(self, direction: Array, block: Block) -> list[tuple[int, int, Array]]:
        moves = block.X.scores(direction)
        is_moved = self.family.move_sizes(moves, np.ones_like(moves)) > 1e-5
        separated_rows = np.flatnonzero(
            is_moved & self.separated(block).any(axis=1) & (block.weights > 0)
        )
        if block.line is not None:  # which needs no count of the rows before it
            return [(0, len(separated_rows), block.line[separated_rows[:MOST_NAMED]])]
        return [(len(block), len(separated_rows), separated_rows[:MOST_NAMED])]
