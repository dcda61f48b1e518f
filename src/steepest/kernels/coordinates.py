"""Coordinate descent on a quadratic with an L1 penalty."""

from __future__ import annotations

from steepest.kernels.jit import kernel
from steepest.kernels.rows import Array
from steepest.kernels.steps import shrink


@kernel
def sweep_coordinates(hessian: Array, gradient: Array, l1: Array, w: Array, sweeps: int) -> None:
    """Minimise over each weight in turn, keeping `gradient` equal to the quadratic's at `w`."""
    for _ in range(sweeps):
        for j in range(len(w)):
            curvature = hessian[j, j]
            if curvature > 0:
                best = shrink(w[j] - gradient[j] / curvature, l1[j] / curvature)
                change, w[j] = best - w[j], best
                if change != 0:
                    for other in range(len(w)):
                        gradient[other] += change * hessian[j, other]
