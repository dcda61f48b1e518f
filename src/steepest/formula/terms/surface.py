"""`s(x, z)` and `s(x, z, w)`: what some columns add together, beyond what fewer of them do.

Its columns of X are the products of coarse curves, or of the commonest levels of labels.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array
from steepest.formula.terms.grids import GRIDS
from steepest.formula.terms.penalised import Penalised


@dataclass(frozen=True)
class Surface:
    sides: Sequence[Penalised]  # the first varies fastest along the columns of X

    @property
    def title(self) -> str:
        return f"s({', '.join(side.spelt for side in self.sides)})"

    @property
    def written(self) -> str:
        """Return the call that asks for this very surface."""
        k = self.sides[0].k
        return f"{self.title.removesuffix(')')}, k={k})" if k else self.title

    @property
    def slots(self) -> int:
        return math.prod(side.slots for side in self.sides)

    def mixings(self) -> list[Array]:
        """Return the products of the sides' shapes that have the most variance."""
        shapes, variances = zip(*(side.sorted_contrasts for side in reversed(self.sides)))
        products = functools.reduce(np.multiply.outer, variances)
        count = GRIDS[len(self.sides)].given(self.sides[0].k).shapes
        kept = np.argsort(-products, None, "stable")[:count]
        mixing = np.ones((1, len(kept)))
        for own, chosen in zip(shapes, np.unravel_index(kept, products.shape)):
            mixing = (mixing[:, None] * own[:, chosen]).reshape(len(mixing) * len(own), len(kept))
        return [mixing / (np.sqrt(products.flat[kept].sum()) or 1.0)]

    def bounds(self) -> None:
        return None

    def shape(self, coefficients: Array) -> str:
        if len(self.sides) > 2:
            return "what any two do together depends on the third"
        first, second = self.sides
        heights = coefficients.reshape(len(second.shares), -1)
        if not (first.labels or second.labels):
            (a, _), (b, _) = first.sorted_contrasts, second.sorted_contrasts
            shares = np.outer(second.shares, first.shares)
            twist = np.outer(b[:, 0] * np.sign(b[0, 0]), a[:, 0] * np.sign(a[0, 0]))
            overlap = (shares * twist * heights).sum()
            sizes = (shares * twist**2).sum() * (shares * heights**2).sum()
            if overlap**2 > 0.5 * sizes:
                return f"{'higher' if overlap > 0 else 'lower'} when both are high, or both low"
        return "each one's effect depends on the other"
