"""A quick way down a path of L1 penalties, for many columns and few rows, as in glmnet.

Coordinate descent works on a copy of the few columns that may matter, which the strong rule of
Tibshirani and others picks. The gradient of all the columns then shows any that were missed. It
proves no gap, so it serves to compare penalties, and to give Newton's method a start.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.threads import in_order, thread_count
from steepest.fitting.objective import Objective

MOST_ROWS = 10_000
_ENOUGH = 1e-7  # a step that lowers the objective by this share of it does not matter


def suits(objective: Objective) -> bool:
    family, source = objective.family, objective.source
    is_plain = family.is_smooth and family.is_convex and family.n_scores == 1
    is_plain &= not family.is_joint
    is_wide = objective.design.width > max(500, source.n_rows / 4)
    return is_plain and is_wide and source.n_rows <= MOST_ROWS and not source.is_sparse


class Screened:
    """One fit to the rows of `block` under these weights. Each alpha multiplies its penalty."""

    def __init__(self, objective: Objective, block: Block, weights: Array) -> None:
        self.loss = objective.family.loss
        self.X = block.X
        self.rows = np.flatnonzero(weights)
        self.y = block.y[self.rows]
        self.shares = weights[self.rows] / weights.sum()
        self.offset = 0.0 if block.offset is None else block.offset[self.rows]
        self.penalties = np.array([objective.l1, objective.l1_below, objective.l2])
        self.has_intercept = objective.fit_intercept
        self.is_quadratic = objective.family.is_quadratic
        # The intercept comes first, as a column of ones. The other columns are centred.
        self.chosen, self.means = np.array([-1]), np.zeros(1)
        self.columns = self.room = np.full((1, len(self.rows)), float(self.has_intercept))
        self.w = objective.null_weights()[0, -1:]
        self.z = self.w @ self.columns + self.offset

    @property
    def weights(self) -> Array:
        """Return the weights in the user's units."""
        weights = np.zeros(self.penalties.shape[1])
        weights[self.chosen] = self.w
        weights[-1] -= self.w @ self.means
        return weights[None]

    def scores(self, block: Block, rows: Array) -> Array:
        used = np.flatnonzero(self.w[1:]) + 1
        z = self.X.dense()[np.ix_(rows, self.chosen[used])] @ self.w[used] + self.weights[0, -1]
        return np.asarray(z if block.offset is None else z + block.offset[rows])[:, None]

    def slopes(self) -> Array:
        """Return the weighted slope of the loss for every row of the block."""
        slopes = np.zeros(self.X.shape[0])
        slopes[self.rows] = self.shares * self.loss.slope(self.z, self.y)
        return slopes

    def admit(self, gradient: Array, alpha: float) -> bool:
        """Add columns that would leave zero at this alpha, and say whether there were any."""
        pulls = np.maximum(-gradient / self.penalties[0, :-1], gradient / self.penalties[1, :-1])
        pulls[self.chosen[1:]] = 0
        new = np.flatnonzero(pulls > alpha)
        new = np.sort(new[np.argsort(-pulls[new])[: max(200, 3 * np.count_nonzero(self.w))]])
        if len(new):
            columns = np.ascontiguousarray(
                self.X.dense().take(new, axis=1)[self.rows].T, np.float64
            )
            means = columns @ self.shares if self.has_intercept else np.zeros(len(new))
            self.chosen, self.means = np.append(self.chosen, new), np.append(self.means, means)
            if len(self.chosen) > len(self.room):
                self.room = np.empty((4 * len(self.chosen), len(self.rows)))
                self.room[: len(self.columns)] = self.columns
            self.columns = self.room[: len(self.chosen)]
            np.subtract(columns, means[:, None], out=self.columns[-len(new) :])
            self.w = np.append(self.w, np.zeros(len(new)))
        return bool(len(new))

    def solve(self, alpha: float) -> None:
        """Run Newton's method on the chosen columns, halving a step until the objective falls."""
        from steepest.kernels.coordinates import sweep_columns

        penalties = np.ascontiguousarray(alpha * self.penalties[:, self.chosen])

        def value(w: Array, z: Array) -> float:
            penalty = penalties[0] @ np.abs(w) + penalties[2] @ w**2 / 2
            return float(self.shares @ self.loss.value(z, self.y) + penalty)

        for _ in range(1 if self.is_quadratic else 50):
            w, before = self.w.copy(), value(self.w, self.z)
            curvatures, slopes = (
                self.shares * derivative(self.z, self.y)
                for derivative in (self.loss.curvature, self.loss.slope)
            )
            curvatures = np.maximum(curvatures, 1e-6 * curvatures.max())
            sweep_columns(
                self.columns, curvatures, slopes, penalties, w, -np.ones(len(w)), _ENOUGH * before
            )
            used = np.flatnonzero(w)
            z = w[used] @ self.columns[used] + self.offset
            for _ in range(30):
                if (after := value(w, z)) <= before:
                    self.w, self.z = w, z
                    break
                w, z = (w + self.w) / 2, (z + self.z) / 2
            if not before - after > 100 * _ENOUGH * before:
                return


def along(fits: Sequence[Screened], alphas: Sequence[float], n_jobs: int | None) -> Iterator[float]:
    """Take all the fits to each alpha in turn. They share each read of X."""
    X, threads = fits[0].X.dense(), thread_count(n_jobs)
    parts = np.array_split(np.arange(X.shape[1]), 8)

    def gradients() -> Array:
        slopes = np.array([fit.slopes() for fit in fits], X.dtype)
        pieces = in_order(lambda part: slopes @ X[:, part[0] : part[-1] + 1], parts, threads)
        return np.hstack(list(pieces))

    def advance(job: tuple[Screened, Array, float, float]) -> bool:
        fit, gradient, alpha, threshold = job
        if is_changed := fit.admit(gradient, threshold) or threshold < alpha:
            fit.solve(alpha)
        return is_changed

    fit_gradients, earlier = gradients(), alphas[0]
    for alpha in alphas:
        threshold = max(2 * alpha - earlier, 0.7 * alpha) * (1 - 1e-9)
        while any(
            list(
                in_order(
                    advance, [(*p, alpha, threshold) for p in zip(fits, fit_gradients)], threads
                )
            )
        ):
            fit_gradients, threshold = gradients(), alpha * 1.001
        earlier = alpha
        yield alpha


def near_minimum(objective: Objective, block: Block) -> Array:
    """Return weights near the minimum.

    They are reached by way of a few stronger penalties, each of which makes the next easy.
    """
    fit = Screened(objective, block, block.weights)
    top = np.abs(block.X.transposed_times(fit.slopes()) / objective.l1[:-1]).max()
    objective.design.require_finite(top)
    steps = np.geomspace(max(top, 1.0), 1, int(np.clip(2 * np.log(max(top, 1.0)), 1, 20)) + 1)
    for _ in along([fit], steps.tolist(), objective.source.n_jobs):
        pass
    return fit.weights
