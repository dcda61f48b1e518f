"""Finds the exact minimum of a pinball loss, without holding many of the rows at once.

A fit to a sample shows which rows are surely above the line, and which surely below. Each of those
two sets is summed into a single row. If none has changed sides at the end, the answer is that of
all the rows (Portnoy and Koenker, 1997). Any that have are then taken singly, in another round.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block, joined
from steepest.data.design import NARROW
from steepest.data.storages.base import Form
from steepest.errors import InputError
from steepest.families.quantile import Pinball
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.linear_programme import Programme, Solution, solve
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping

_PRECISION = 1e-13
_MOST_CELLS = 400_000_000  # of the rows that are held at once
_ERRORS = 3.3  # of the sample's fit, within which a row might yet change sides


class InteriorPoint(Solver):
    name, step_name = "interior point", "round"
    max_iter = 100
    factors_a_matrix = True

    def require_room(self, objective: Objective) -> None:
        width, rows = objective.design.width, objective.design.targets.rows
        if width > NARROW or width * min(rows, 4 * _sample_size(objective)) > _MOST_CELLS:
            raise InputError(
                f"Quantile regression cannot hold {rows:,} rows of {width:,} terms. Its limits are "
                f"{NARROW:,} terms, and {_MOST_CELLS:,} cells near the line. Use fewer terms."
            )

    def prepare(self, objective: Objective) -> Objective:
        return objective.with_moments().centred_on_mean()

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        problem, epoch = _Problem(objective), state.epoch
        band = problem.first_band()
        while True:
            near, *sides = objective.design.total(partial(problem.parted, band), objective.source)
            solution = problem.solved(joined(near), band.lines[-1] if band else None, sides)
            weights = (problem.basis @ solution.weights)[None]
            loss, crossed = objective.design.total(
                partial(problem.checked, band, solution.weights), objective.source
            )
            total = objective.design.targets.weight
            value = loss / total + objective.penalty_at(weights)
            gap = np.inf if crossed else objective.relative(solution.excess / total, value)
            epoch += 1
            yield State(weights, value, gap, epoch)
            if not (band and crossed):
                return
            is_few = crossed < sum(map(len, near)) / 4 and len(band.lines) < 4
            lines = [*band.lines, solution.weights] if is_few else band.lines[:1]
            band = replace(band, lines=lines, reach=band.reach * (1 if is_few else 2))


def _sample_size(objective: Objective) -> int:
    """This size makes the sample about as large as the rows that it leaves in doubt."""
    return (
        int(0.7 * ((objective.design.width + 1) * objective.design.targets.rows) ** (2 / 3)) + 1000
    )


@dataclass(frozen=True)
class _Band:
    """A row is in doubt if it is near the first line, or if any later line is on its other side."""

    lines: list[Array]
    leverage: Form  # its root is in proportion to the error of the first line at a row
    reach: float


class _Problem:
    """The objective, in coordinates in which the columns are of one size."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.centre = objective, objective.centre - objective.shift
        assert isinstance(objective.family.loss, Pinball)
        self.share = objective.family.loss.share

    @cached_property
    def basis(self) -> Array:
        """Return what turns coordinates into centred weights. It leaves out what no row settles."""
        objective = self.objective
        if objective.penalty.alpha:
            sizes = np.sqrt(objective.design.mean_squares(objective.fit_intercept))
            basis = np.diag(1 / np.where(sizes > 0, sizes, 1.0))
        else:
            basis = objective.geometry.basis
        basis = linalg.block_diag(basis, 1.0)
        return np.asarray(basis if objective.fit_intercept else basis[:, :-1])

    def for_blocks(self, coordinates: Array) -> Array:
        return self.objective.for_blocks((self.basis @ coordinates)[None])

    def _weighted(self, rows: Block) -> tuple[Array, Array]:
        X = (rows.X.dense() - self.centre) @ self.basis[:-1] + self.basis[-1]
        y = rows.y if rows.offset is None else rows.y - rows.offset
        return X * rows.weights[:, None], y * rows.weights

    def solved(
        self, rows: Block, start: Array | None, sides: list[Array], precision: float = _PRECISION
    ) -> Solution:
        """Solve for these rows, and for the sums of the others on each side."""
        objective, total = self.objective, self.objective.design.targets.weight
        X, y = self._weighted(rows)
        summed = np.array([side for side in sides if side[-2]]).reshape(-1, len(self.basis) + 1)
        centred = summed[:, :-1] - np.outer(summed[:, -2], np.append(self.centre, 0.0))
        # An L1 penalty is the median's loss on a row that has only that one weight, and no target.
        lasso = (2 * total * objective.l1[:, None] * self.basis)[objective.l1 > 0]
        programme = Programme(
            np.vstack([X, centred @ self.basis, lasso]),
            np.concatenate([y, summed[:, -1], np.zeros(len(lasso))]),
            np.append(np.full(len(y) + len(summed), self.share), np.full(len(lasso), 0.5)),
            total * objective.l2 @ self.basis**2,
        )
        return solve(programme, start, precision)

    def first_band(self) -> _Band | None:
        """Fit a sample, or return None if the rows are few enough to be taken whole."""
        objective = self.objective
        size, rows = _sample_size(objective), objective.design.targets.rows
        if rows < 4 * size:
            return None
        sample = joined(objective.on(objective.design.sample(size)).source.total(lambda b: [b]))
        line = self.solved(sample, None, [], 1e-5).weights
        X = self._weighted(replace(sample, weight=None))[0]
        # A level that the sample lacks has a huge error, so all its rows are in doubt.
        values, vectors = linalg.eigh(X.T @ X)
        root = self.basis @ vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        leverage = Form(self.centre, root)

        errors = np.sqrt(sample.X.squared_lengths(leverage))
        doubtful = 2 * _ERRORS * np.sqrt(self.share * (1 - self.share)) * errors.mean()
        distances = np.abs(self._residuals(line, sample)) / np.maximum(errors, 1e-300)
        reach = np.quantile(distances, min(doubtful, 0.9))
        return _Band([line], leverage, float(reach or distances.mean() / 100 or 1.0))

    def _residuals(self, coordinates: Array, block: Block) -> Array:
        return np.asarray(block.y - block.scores(self.for_blocks(coordinates))[:, 0])

    def _sides(self, band: _Band | None, block: Block) -> Array:
        """Return 1 for each row that is surely above, −1 if surely below, and 0 if in doubt."""
        if band is None:
            return np.zeros(len(block))
        first, *later = (self._residuals(line, block) for line in band.lines)
        is_sure = first**2 > band.reach**2 * block.X.squared_lengths(band.leverage)
        for residuals in later:
            is_sure &= residuals * first >= 0
        return np.where(is_sure, np.sign(first), 0.0)

    def parted(self, band: _Band | None, block: Block) -> tuple[list[Block], Array, Array]:
        """Return the rows in doubt, and each side's sums of X, of the weights and of the target."""
        block = block.counted()
        sides = self._sides(band, block)
        y = block.y if block.offset is None else block.y - block.offset
        below, above = (
            np.append(block.X.transposed_times(weights), [weights.sum(), weights @ y])
            for weights in (block.weights * (sides < 0), block.weights * (sides > 0))
        )
        return [block[np.flatnonzero(sides == 0)]], below, above

    def checked(self, band: _Band | None, coordinates: Array, block: Block) -> tuple[float, int]:
        """Return the summed loss, and the number of summed rows that have changed sides."""
        block = block.counted()
        residuals = self._residuals(coordinates, block)
        loss = block.weights @ self.objective.family.loss.value(np.zeros(len(block)), residuals)
        suspects = np.zeros(0, np.intp)
        if band:
            suspects = np.flatnonzero(residuals * self._residuals(band.lines[0], block) < 0)
        crossed = np.count_nonzero(self._sides(band, block[suspects])) if len(suspects) else 0
        return float(loss), int(crossed)
