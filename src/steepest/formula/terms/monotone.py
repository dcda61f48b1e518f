"""`s(x, shape='increasing')`: a curve whose every step from one knot to the next has one sign.

It has the penalty of any other curve, so it is that curve wherever the rows agree with its shape.
A curve that is straight between its knots and level beyond them then keeps the shape everywhere.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from steepest.data.block import Array
from steepest.formula.terms.smooth import Smooth


class Increasing(Smooth, tag="increasing", frozen=True):
    functions: ClassVar = {}
    shape_name: ClassVar = "increasing"
    direction: ClassVar[int] = 1

    def bounds(self) -> Array:
        at_knots = np.eye(len(self.knots), len(self.shares))  # a gap's height is free
        return np.asarray(self.direction * np.diff(at_knots, axis=0))

    def _at_every_knot(self, mixing: Array) -> Array:
        """Stay level past the end of the trend, since a return to the last row would be a turn."""
        whole = super()._at_every_knot(mixing)
        first, last = self._ends
        return whole[np.clip(np.arange(len(whole)), first, last)] if self.usual else whole

    def _own_heights(self, places: Array) -> Array:
        """Let a wild value move all the knots beyond it too, which would otherwise hold it back."""
        knots = np.arange(len(self.shares))[:, None]
        is_beyond = np.where(places < self._inner[0], knots <= places, knots >= places)
        return np.asarray(is_beyond & (knots < len(self.knots)), np.float64)


class Decreasing(Increasing, tag="decreasing", frozen=True):
    shape_name: ClassVar = "decreasing"
    direction: ClassVar[int] = -1
