"""A start for an L2 penalty when columns far outnumber rows.

The best weights are then a mixture of the rows (the representer theorem). So the rows' coordinates
in the space that they span make a small problem with the same minimum. L-BFGS takes its answer,
proves the gap on the real columns, and mends whatever rounding has lost.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.data.threads import in_order, thread_count
from steepest.fitting.objective import Objective, objective_for
from steepest.fitting.solvers.history import Run
from steepest.fitting.solvers.lbfgs import Lbfgs
from steepest.fitting.solvers.state import State, WarmStart

_MOST_ROWS = 3000  # past this, the rows' products cost more than the passes that they spare


def suits(objective: Objective) -> bool:
    source = objective.source
    is_ridge = not objective.penalty.is_sparse and objective.family.is_convex
    is_short = source.n_rows <= _MOST_ROWS and not source.is_sparse
    return objective.is_costly_to_factor and is_ridge and is_short


def safe_centre(objective: Objective) -> Array | None:
    """Return the columns' means, if they are so large that they would swamp the rows' products."""
    mean, variance = objective.design.spread()
    return mean if objective.fit_intercept and mean @ mean > 100 * variance.sum() else None


def row_products(objective: Objective, X: Array, centre: Array | None) -> Array:
    """Return X·Xᵀ, with the columns in the units of the penalty."""

    def of(span: slice) -> Array:
        part = X[:, span] if centre is None else X[:, span] - centre[span]
        if objective.penalty.standardize:
            part = part / objective.units[span]
        part = np.asarray(part, np.float64)
        return np.asarray(part @ part.T)

    step = -(-X.shape[1] // (2 + 2 * (X.size >> 23)))
    spans = [slice(at, at + step) for at in range(0, X.shape[1], step)]
    return np.asarray(sum(in_order(of, spans, thread_count(objective.source.n_jobs))))


class FromDual(Lbfgs):
    def __init__(self, minimise: Callable[[Objective], Run]) -> None:
        self.minimise = minimise

    def start(self, objective: Objective, warm: WarmStart | None = None) -> State:
        if not warm and (block := objective.design.source.whole()):
            warm = self._solved(objective, block.counted())
        return super().start(objective, warm)

    def _solved(self, objective: Objective, block: Block) -> WarmStart | None:
        X, centre = block.X.dense(), safe_centre(objective)
        products = row_products(objective, X, centre)
        if not 1e-200 < products.trace() < 1e200:
            return None
        # Pivoting leaves out the rows that others determine, such as repeated ones.
        factor, order, rank, _ = lapack.dpstrf(products, lower=1)
        factor, order = np.tril(factor)[:, :rank], order - 1
        coordinates = replace(block, X=Dense(factor[np.argsort(order)]))
        design = Design(
            MemorySource(coordinates, objective.source.n_jobs), objective.design.n_classes
        )
        penalty = replace(objective.penalty, standardize=False)
        run = self.minimise(
            objective_for(design, objective.family, penalty, objective.fit_intercept)
        )
        small = run.objective.to_user(run.weights)
        mixture = np.zeros((len(small), len(X)))
        mixture[:, order[:rank]] = linalg.solve_triangular(
            factor[:rank], small[:, :-1].T, trans="T", lower=True
        ).T
        centre = np.zeros(X.shape[1]) if centre is None else centre
        spans = np.array_split(np.arange(len(X)), 1 + (X.size >> 20))
        w = sum(mixture[:, span] @ (X[span] - centre) for span in spans) / objective.units**2
        return WarmStart(np.column_stack([w, small[:, -1] - w @ centre]))
