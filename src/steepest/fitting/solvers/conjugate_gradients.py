"""Preconditioned conjugate gradients (Hestenes and Stiefel). The caller says when to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array

Operator = Callable[[Array], Array]


class Iterate(NamedTuple):
    solution: Array
    residual: Array
    size: Array  # the residual's squared length, as the preconditioner measures it
    fall: Array  # of xᵀAx/2 − xᵀb, from x = 0


def iterates(
    times: Operator,
    precondition: Operator,
    wanted: Array,
    by_column: bool = False,
    flattest: float = 0.0,
) -> Iterator[Iterate]:
    """Yield ever better solutions of times(x) = wanted, from zero, until no step is left.

    With `by_column`, each column is a system of its own. A direction whose preconditioned
    curvature is at most `flattest` is taken to be singular, and gets no step.
    """

    def dot(left: Array, right: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", left, right) if by_column else np.vdot(left, right))

    solution, residual = np.zeros_like(wanted), wanted
    direction = precondition(residual)
    size = dot(residual, direction)
    fall = np.zeros_like(size)
    while True:
        yield Iterate(solution, residual, size, fall)
        product = times(direction)
        curvature = dot(direction, product)
        is_curved = curvature > flattest * size
        if not is_curved.any():
            return
        length = np.divide(size, curvature, out=np.zeros_like(size), where=is_curved)
        solution, residual = _plus(solution, length, direction), _plus(residual, -length, product)
        fall = fall + length * size / 2
        preconditioned, earlier = precondition(residual), size
        size = dot(residual, preconditioned)
        kept = np.divide(size, earlier, out=np.zeros_like(size), where=earlier > 0)
        direction = _plus(preconditioned, kept, direction)


def _plus(start: Array, lengths: Array, directions: Array) -> Array:
    """Return start + lengths·directions, with a length for each column or one for all."""
    is_narrow = lengths.ndim and len(lengths) <= 16  # NumPy is slow to go along short rows
    moved: Array = directions @ np.diag(lengths) if is_narrow else lengths * directions
    moved += start
    return moved
