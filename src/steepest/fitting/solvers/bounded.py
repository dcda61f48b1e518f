"""Moves the minimum of a quadratic model to the nearest point that keeps within some bounds.

The bounds are C·w ≥ 0. With the Hessian H, that point is the free minimum plus H⁻¹Cᵀλ, where the
multipliers λ ≥ 0 solve a least-squares problem with one unknown for each bound (the dual). So the
factor of H serves as it is, and only a bound that is ever broken costs a solve with it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from steepest.data.block import Array

_ROUNDING = 1e-12


class Bounded(NamedTuple):
    point: Array
    pull: Array  # Cᵀλ, which is the model's gradient there
    costs: Array  # twice the rise in the model that the bounds cause, shared out by coordinate
    rows: Array  # of C, for the bounds that hold the point back
    responses: Array  # H⁻¹ times each of those

    def held_shares(self, ridge: Array) -> Array:
        """Return the degrees of freedom that the bounds take from each coordinate."""
        if not len(self.rows):
            return np.zeros(len(ridge))
        through = linalg.pinvh(self.rows @ self.responses.T, rtol=1e-10) @ self.responses
        return np.asarray((through * (self.rows - self.responses * ridge)).sum(axis=0))


def within_bounds(free: Array, bounds: Array, solve: Callable[[Array], Array]) -> Bounded:
    """Return the best point with `bounds`·point ≥ 0. `solve` multiplies a vector by H⁻¹."""
    slack = _ROUNDING * (np.abs(bounds) @ np.abs(free))
    is_tried = np.zeros(len(bounds), bool)
    rows = responses = np.empty((0, len(free)))
    point, multipliers = free, np.empty(0)
    while (is_broken := (bounds @ point < -slack) & ~is_tried).any():
        is_tried |= is_broken
        solved = np.array([solve(row) for row in bounds[is_broken]])
        lengths = np.sqrt((solved * bounds[is_broken]).sum(axis=1))[:, None]
        rows = np.vstack([rows, bounds[is_broken] / lengths])
        responses = np.vstack([responses, solved / lengths])
        multipliers = _multipliers(rows @ responses.T, rows @ free)
        point = free + multipliers @ responses
    pull, is_active = multipliers @ rows, multipliers > 0
    return Bounded(point, pull, pull * (point - free), rows[is_active], responses[is_active])


def _multipliers(matrix: Array, values: Array) -> Array:
    """Minimise λᵀ·matrix·λ / 2 + valuesᵀλ for λ ≥ 0. Bounds may repeat, so it may be singular."""
    from scipy.optimize import nnls  # which is slow to import, and seldom needed

    sizes, vectors = linalg.eigh((matrix + matrix.T) / 2)
    is_kept = sizes > 1e-14 * sizes[-1]
    roots, vectors = np.sqrt(sizes[is_kept]), vectors[:, is_kept]
    unit = np.abs(values).max()
    wanted = -(values / unit) @ vectors / roots
    return np.asarray(unit * nnls((vectors * roots).T, wanted, maxiter=100 * len(values))[0])
