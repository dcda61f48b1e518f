"""`s(x, by=g)`: a curve for each level of some labels, or a curve that multiplies a number.

As in mgcv, each curve is centred and has variances of its own. The other column's own term gives
each level its height, or the number its mean slope.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.formula.terms.base import Term
from steepest.formula.terms.smooth import Smooth

MAX_CURVES = 50
_MOST_DESCRIBED = 4


@dataclass(frozen=True)
class Varying:
    curve: Smooth
    by: Term

    @property
    def title(self) -> str:
        return f"{self.curve.title.removesuffix(')')}, by={self.curve.by})"

    @property
    def slots(self) -> int:
        return self.curve.slots

    def mixings(self) -> list[Array]:
        if (count := len(self.by.names)) > MAX_CURVES:
            raise InputError(
                f"{self.title} would be {count:,} curves, and the limit is {MAX_CURVES}. Write "
                f"s({self.curve.spelt}, {self.curve.by}), which shrinks them towards one."
            )
        mixings = self.curve.mixings()
        return [
            np.kron(column[:, None], mixing) / self.by.magnitude
            for column in np.eye(count)
            for mixing in mixings
        ]

    def bounds(self) -> Array | None:
        bounds = self.curve.bounds()
        return None if bounds is None else np.kron(np.eye(len(self.by.names)), bounds)

    def shape(self, coefficients: Array) -> str:
        if not self.by.labels:
            return f"the slope in {self.by.name} {self.curve.shape(coefficients)}"
        curves = coefficients.reshape(len(self.by.names), -1)
        names = [*self.by.labels, "missing"]
        strongest = np.sort(np.argsort(-np.ptp(curves, axis=1), kind="stable")[:_MOST_DESCRIBED])
        words = [f"{names[k]!r} {self.curve.shape(curves[k])}" for k in strongest]
        if others := len(curves) - len(words):
            words.append(f"and {others} lesser")
        return "; ".join(words)
