"""Takes fixed effects out of columns, by weighted least squares on the levels' indicators."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.data.storages.codes import Codes
from steepest.data.storages.dense import Dense
from steepest.fitting.effects.equations import Equations
from steepest.fitting.effects.levels import Levels
from steepest.fitting.effects.normal import indicators, level_sums

_ROWS_AT_ONCE = 2048  # so that a row of loadings for each still fits in the cache


@dataclass(frozen=True)
class Parameters:
    coefficients: Array
    effects: Array  # for each level

    @classmethod
    def of(cls, weights: Array, width: int) -> Parameters:
        return cls(weights[0, :width], weights[0, width:-1])

    @cached_property
    def weights(self) -> Array:
        return np.concatenate([self.coefficients, self.effects, [0.0]])[None]

    def scores(self, block: Block) -> Array:
        return with_levels(len(self.coefficients) + len(self.effects), block).scores(self.weights)


def with_levels(width: int, block: Block) -> Block:
    """Return the block with a column for each level after its own, stored as codes."""
    assert block.absorbed is not None
    numbers = np.asarray(block.X.dense(), np.float64)
    count = numbers.shape[1]
    return replace(block, X=Codes(numbers, np.arange(count), block.absorbed + count, width))


class LevelVariances(NamedTuple):
    """The covariance of the levels' effects is diag(own) + loadings·loadingsᵀ."""

    own: Array
    loadings: Array

    def of(self, levels: Array, common: Array | None = None) -> Array:
        """Return the variance of each row's sum of effects.

        `common` has the loadings of another part of the row's score, on the first directions.
        """
        variances: Array = self.own[levels].sum(axis=1)
        for start in range(0, len(levels), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            loadings = self.loadings[levels[rows]].sum(axis=1)
            if common is not None:
                loadings[:, : common.shape[1]] += common[rows]
            variances[rows] += (loadings**2).sum(axis=1)
        return variances


class Projection:
    """The effects that best fit each column of some weighted rows, with the target last."""

    def __init__(self, rows: Source, levels: Levels) -> None:
        sums, weight = rows.total(
            lambda b: (np.append(b.X.transposed_times(b.weights), b.weights @ b.y), b.weights.sum())
        )
        self.centre, self.numbers = sums / weight, levels.numbers
        self.normal, self._table, self.sizes = level_sums(rows, self.numbers, self.centre)
        self._table[:, len(self.centre)] = 0  # which held the levels' own weights
        self.equations = Equations(self.normal, levels.neighbourhoods)
        # Rounding in a column's residual is judged against its sum of squares.
        bounds = np.pad(1e-25 * self.sizes, (0, self._table.shape[1] - len(self.sizes)))
        self.is_exact = self.equations.solve(self._table[:-1], bounds)

    @property
    def values(self) -> Array:
        """Return the effect of each level on each centred column."""
        return self._table[:-1, : len(self.centre)]

    @property
    def residuals(self) -> partial[Block]:
        return partial(_residuals, self.numbers.is_compiled, self.centre, self._table)

    def of_columns(self, columns: Array) -> Projection:
        """Return the same for only some of the columns, and the target."""
        other, kept = copy.copy(self), np.append(columns, -1)
        other.centre, other._table = self.centre[kept], self.numbers.table(len(columns))
        other.values[:] = self.values[:, kept]
        return other

    def best_for(self, coefficients: Array) -> Parameters:
        """Return these coefficients with the effects that best fit what they leave."""
        return Parameters(coefficients, self._effects_of(np.append(-coefficients, 1.0)))

    def moved(self, start: Parameters, coefficients: Array) -> Parameters:
        """Change the coefficients, and let the effects take back what they can of the change."""
        change = np.append(start.coefficients - coefficients, 0.0)
        return Parameters(coefficients, start.effects + self._effects_of(change))

    def roughly_solved(self, scatter: Array, slopes: Parameters) -> Parameters:
        """Multiply by about the inverse Hessian, given the products of what the effects leave."""
        columns = self.values[:, :-1]
        moved = (
            slopes.effects @ columns
            + slopes.effects[: self.numbers.largest].sum() * self.centre[:-1]
        )
        coefficients = np.linalg.solve(scatter, slopes.coefficients - moved)
        effects = slopes.effects[:, None].copy()
        self.equations.solve(effects, share=1e-6)
        return self.moved(Parameters(0 * coefficients, effects[:, 0]), coefficients)

    def _effects_of(self, combination: Array) -> Array:
        effects: Array = self.values @ combination
        effects[: self.numbers.largest] += self.centre @ combination
        return effects


def _residuals(is_compiled: bool, centre: Array, table: Array, block: Block) -> Block:
    assert block.absorbed is not None
    if is_compiled:
        from steepest.kernels.levels import subtract_levels

        X, y = subtract_levels(block.absorbed, block.X.dense(), block.y, centre, table)
    else:
        fitted = indicators(block.absorbed, len(table), np.ones(len(block))) @ table
        X = np.subtract(block.X.dense() - centre[:-1], fitted[:, :-2], order="C")
        y = block.y - centre[-1] - fitted[:, -2]
    return replace(block, X=Dense(X), y=y)
