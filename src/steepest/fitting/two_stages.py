"""Two-stage least squares, as ordinary least squares on other columns.

Each instrumented column is replaced by what the instruments and the other columns predict of it.
The target loses the rest of that column's effect. That changes no coefficient, and it leaves the
residuals of the model itself, which are what the standard errors need.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, counted, listing
from steepest.fitting.diagnosis import independent_columns


@dataclass(frozen=True)
class TwoStages:
    """`whole` has the other columns, then the instrumented ones, and then the instruments."""

    whole: Design
    has_intercept: bool
    others: Array
    instrumented: Array
    instruments: Array

    @classmethod
    def of(cls, whole: Design, has_intercept: bool, others: int, instrumented: int) -> TwoStages:
        """Split the columns, given how many are of two kinds, and leave out dependent ones."""
        whole = whole.with_moments()
        parts = np.split(np.arange(whole.width), [others, others + instrumented])
        stages = cls(whole, has_intercept, *parts)
        model, first = (stages._independent(np.append(parts[0], part)) for part in parts[1:])
        stages = cls(
            whole,
            has_intercept,
            model[model < others],
            model[model >= others],
            first[first >= others],
        )
        stages._require_identified()
        return stages

    @cached_property
    def _centre(self) -> Array:
        return np.asarray(self.whole.measure_moments().mean * self.has_intercept)

    @cached_property
    def scatter(self) -> Array:
        """Return the cross-products of the columns, with the target last."""
        return self.whole.measure_moments().about(self._centre)

    def _independent(self, columns: Array) -> Array:
        moments = self.whole.measure_moments()
        sizes = 1e-12 * moments.weight * moments.mean[columns] ** 2
        return columns[independent_columns(self.scatter[np.ix_(columns, columns)], sizes)]

    def _require_identified(self) -> None:
        names = listing(self.whole.names[j] for j in self.instrumented)
        if not len(self.instrumented):
            raise InputError("The other terms or the fixed effects determine what is instrumented.")
        if len(self.instruments) < len(self.instrumented):
            raise InputError(
                f"There are too few instruments: {names} would need {len(self.instrumented)}, and "
                f"there {'is' if len(self.instruments) == 1 else 'are'} "
                f"{counted(len(self.instruments), 'instrument')} that the other terms and any "
                "fixed effects do not determine. Add instruments, or instrument fewer terms."
            )
        if self.least_share < 1e-12:
            raise InputError(f"The instruments predict nothing of {names}. Choose others.")

    @property
    def columns(self) -> Array:
        """Return the columns of the model itself."""
        return np.append(self.others, self.instrumented)

    @property
    def predictors(self) -> Array:
        """Return the columns of the first stage."""
        return np.append(self.others, self.instruments)

    def _regressed(self, on: Array, columns: Array) -> Array:
        """Return the coefficients of least squares of each of the columns on some others."""
        lengths = np.sqrt(self.scatter.diagonal()[on])[:, None]
        products = self.scatter[np.ix_(on, on)] / lengths / lengths.T
        return np.asarray(
            np.linalg.solve(products, self.scatter[np.ix_(on, columns)] / lengths) / lengths
        )

    def left_by(self, on: Array) -> Array:
        """Return the cross-products of what these columns leave of the instrumented ones and y."""
        columns = np.append(self.instrumented, self.whole.width)
        explained = self.scatter[np.ix_(columns, on)] @ self._regressed(on, columns)
        return np.asarray(self.scatter[np.ix_(columns, columns)] - explained)

    @cached_property
    def explained(self) -> Array:
        """Return the part of those cross-products that the instruments add to the other columns."""
        return self.left_by(self.others) - self.left_by(self.predictors)

    @property
    def least_share(self) -> float:
        """Return the least share that the instruments explain of any instrumented mixture."""
        total = self.left_by(self.others)[:-1, :-1]
        return float(linalg.eigvalsh(self.explained[:-1, :-1], total)[0])

    @cached_property
    def effects(self) -> Array:
        """Return the coefficients of the instrumented columns."""
        return np.asarray(np.linalg.solve(self.explained[:-1, :-1], self.explained[:-1, -1]))

    def second_stage(self) -> Design:
        slopes = self._regressed(self.predictors, self.instrumented)
        shift = self._centre[self.instrumented] - self._centre[self.predictors] @ slopes
        work = partial(
            _predicted, self.others, self.instrumented, self.predictors, slopes, shift, self.effects
        )
        return self._design(work, self.columns)

    def reduced_form(self, mixture: Array) -> Design:
        """Return the first stage's columns, with a target that mixes the instrumented and y."""
        return self._design(
            partial(_mixed, self.predictors, self.instrumented, mixture), self.predictors
        )

    def _design(self, work: partial[Block], columns: Array) -> Design:
        rows = self.whole.inputs.map(work, len(columns), len(columns), False).computed()
        return Design(rows, names=[self.whole.names[j] for j in columns])


def _predicted(
    others: Array,
    instrumented: Array,
    predictors: Array,
    slopes: Array,
    shift: Array,
    effects: Array,
    block: Block,
) -> Block:
    X = block.X.dense()
    predicted = X[:, predictors] @ slopes + shift
    y = block.y - (X[:, instrumented] - predicted) @ effects
    return replace(block, X=Dense(np.ascontiguousarray(np.hstack([X[:, others], predicted]))), y=y)


def _mixed(predictors: Array, instrumented: Array, mixture: Array, block: Block) -> Block:
    X = block.X.dense()
    y = X[:, instrumented] @ mixture[:-1] + mixture[-1] * block.y
    return replace(block, X=Dense(np.ascontiguousarray(X[:, predictors])), y=y)
