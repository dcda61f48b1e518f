"""Takes fixed effects out of columns, by weighted least squares on the levels' indicators."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.data.storages.dense import Dense
from steepest.fitting.effects.equations import Normal, solve_effects
from steepest.fitting.effects.levels import Levels

_ROWS_AT_ONCE = 2048  # so that a row of loadings for each still fits in the cache


@dataclass(frozen=True)
class Parameters:
    coefficients: Array
    effects: Array  # for each level

    @classmethod
    def of(cls, weights: Array, width: int) -> Parameters:
        return cls(weights[0, :width], weights[0, width:-1])

    @property
    def weights(self) -> Array:
        return np.concatenate([self.coefficients, self.effects, [0.0]])[None]

    def scores(self, block: Block) -> Array:
        z = block.X.times(self.coefficients) + self.effects[block.absorbed].sum(axis=1)
        return (z if block.offset is None else z + block.offset)[:, None]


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
        self.centre, self.largest = sums / weight, levels.largest
        work = partial(_products, self.centre, levels.largest, levels.count)
        *parts, sums, self.sizes = rows.total(work)
        self.normal = Normal(*parts)
        self.values, self.is_exact = solve_effects(self.normal, sums, self.sizes)

    @property
    def residuals(self) -> partial[Block]:
        return partial(_residuals, self.centre, self.values)

    def of_columns(self, columns: Array) -> Projection:
        """Return the same for only some of the columns, and the target."""
        other, kept = copy.copy(self), np.append(columns, -1)
        other.centre, other.values = self.centre[kept], self.values[:, kept]
        return other

    def best_for(self, coefficients: Array) -> Parameters:
        """Return these coefficients with the effects that best fit what they leave."""
        return Parameters(coefficients, self._effects_of(np.append(-coefficients, 1.0)))

    def moved(self, start: Parameters, coefficients: Array) -> Parameters:
        """Change the coefficients, and let the effects take back what they can of the change."""
        change = np.append(start.coefficients - coefficients, 0.0)
        return Parameters(coefficients, start.effects + self._effects_of(change))

    def _effects_of(self, combination: Array) -> Array:
        effects: Array = self.values @ combination
        effects[: self.largest] += self.centre @ combination
        return effects


def indicators(levels: Array, count: int, weights: Array) -> sparse.csr_array:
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
    plain = indicators(others, count - largest, np.ones(len(block)))
    return (
        np.bincount(first[:, 0], weights, largest),
        indicators(first, largest, weights).T.tocsr() @ plain,
        indicators(others, count - largest, weights).T.tocsr() @ plain,
        indicators(block.absorbed, count, weights).T @ values,
        weights @ values**2,
    )


def _residuals(centre: Array, values: Array, block: Block) -> Block:
    assert block.absorbed is not None
    fitted = indicators(block.absorbed, len(values), np.ones(len(block))) @ values
    X = block.X.dense() - centre[:-1]
    X -= fitted[:, :-1]
    return replace(block, X=Dense(X), y=block.y - centre[-1] - fitted[:, -1])
