"""First guesses at the Hessian for L-BFGS, each with the bound on the gap that it can give."""

from __future__ import annotations

import math

import numpy as np

from steepest.data.block import Array
from steepest.kernels.losses import Softmax
from steepest.objective import Objective
from steepest.objective.curvature import inverse_of, loss_hessian, penalised, scores_of

_FLATTEST = 1e-8  # the least curvature assumed of a direction, as a share of the diagonal's


class Diagonal:
    """Each weight's own curvature. It costs one pass, however wide the data."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        mean, variance = objective.design.spread()
        squares = variance if objective.fit_intercept else variance + mean**2
        targets = objective.design.targets
        shares = targets.class_weights / targets.weight
        typical = 1.0 if objective.is_quadratic else (shares * (1 - shares)).mean()
        diagonal = max(typical, 1e-6) * np.append(squares, 1.0) + objective.l2
        live = np.append(squares > 0, objective.fit_intercept)
        self.inverse = np.divide(1, diagonal, out=np.zeros(len(live)), where=live)
        # An L2 penalty is a floor under the curvature. The intercept's is its column of ones.
        flattest = objective.l2 + _FLATTEST * diagonal
        flattest[-1] = 1e-3 * diagonal[-1]
        self.worst = np.divide(1, flattest, out=np.zeros(len(live)), where=live)

    def solve(self, gradient: Array) -> Array:
        return gradient * self.inverse

    def gap(self, weights: Array, slope: Array, value: float) -> float:
        return self.objective.relative(float((slope**2 @ self.worst).sum()) / 2, value)


class Sampled:
    """The Hessian of a sample of the rows, at the weights `anchor`.

    The sample's rows are among the real ones, so the real Hessian is at least the sample's over
    its stride. A Newton step that moves only the sample's slopes therefore proves a bound on
    the gap (see `reach`), and the full Hessian is never needed. The proof reads the sample, so a
    gap above `tol`, which stops no fit, is left as an estimate.
    """

    def __init__(self, objective: Objective, sample: Objective, anchor: Array, tol: float) -> None:
        self.objective, self.sample, self.tol = objective, sample, tol
        # Along a path of alphas, a fit that took no step leaves the next one the same anchor.
        key, design = (type(sample.loss), sample.centre.tobytes(), anchor.tobytes()), sample.design
        if not design.last_curved or design.last_curved[0] != key:
            curvatures = self._curvatures(self._scores(anchor))
            design.last_curved = key, loss_hessian(sample, anchor), curvatures
        _, matrix, self.then = design.last_curved
        self.inverse = inverse_of(penalised(matrix, sample), sample)
        shares = sample.design.targets.weight / objective.design.targets.weight
        self.stride = sample.design.stride / min(1.0, shares)

    def _scores(self, weights: Array) -> Array:
        """Laid out by column, along which NumPy compares classes far faster."""
        plain = self.sample.for_blocks(weights)
        parts = self.sample.source.total(lambda block: [scores_of(block.X, plain)])
        return np.asfortranarray(np.concatenate(parts))

    def _curvatures(self, scores: Array) -> Array:
        loss = self.objective.loss
        found = loss.probabilities(scores) if isinstance(loss, Softmax) else loss.curvature(scores)
        return np.maximum(found, 1e-300)

    def solve(self, gradient: Array) -> Array:
        return self.inverse.solve(gradient)

    def gap(self, weights: Array, slope: Array, value: float) -> float:
        step = self.solve(slope) * self.stride
        gap = self.objective.relative(float(np.vdot(slope, step)) / 2, value)
        if gap > 1e-4:
            return math.inf
        if gap > self.tol:
            return gap
        # Rows that have flattened since the anchor make the real Hessian smaller than it was.
        scores, moves = np.hsplit(self._scores(np.vstack([weights, step])), 2)
        flattened = (self.then / self._curvatures(scores)).max(axis=1)
        if len(weights) > 1:
            moves = np.ptp(moves, axis=1)
        if not self.objective.is_quadratic and (np.abs(moves).ravel() * flattened).max() > 0.25:
            return math.inf
        return gap * max(1.0, float(flattened.max()))
