"""`s(x, z)`: what two columns add together, beyond what each does alone.

Its columns of X are the products of two coarse curves, or of the commonest levels of labels.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array
from steepest.formula.terms.penalised import Penalised

_SHAPES = 56


@dataclass(frozen=True)
class Surface:
    first: Penalised
    second: Penalised

    @property
    def title(self) -> str:
        return f"s({self.first.spelt}, {self.second.spelt})"

    @property
    def slots(self) -> int:
        return self.first.slots * self.second.slots

    def mixings(self) -> list[Array]:
        """Return the products of the two sides' shapes that have the most variance."""
        (a, of_a), (b, of_b) = self.first.sorted_contrasts, self.second.sorted_contrasts
        variances = np.outer(of_b, of_a)
        j, i = np.unravel_index(np.argsort(-variances, None, "stable")[:_SHAPES], variances.shape)
        mixing = (b[:, None, j] * a[:, i]).reshape(len(a) * len(b), len(i))
        return [mixing / (np.sqrt(variances[j, i].sum()) or 1.0)]

    def bounds(self) -> None:
        return None

    def shape(self, coefficients: Array) -> str:
        heights = coefficients.reshape(len(self.second.shares), -1)
        if not (self.first.labels or self.second.labels):
            (a, _), (b, _) = self.first.sorted_contrasts, self.second.sorted_contrasts
            shares = np.outer(self.second.shares, self.first.shares)
            twist = np.outer(b[:, 0] * np.sign(b[0, 0]), a[:, 0] * np.sign(a[0, 0]))
            overlap = (shares * twist * heights).sum()
            sizes = (shares * twist**2).sum() * (shares * heights**2).sum()
            if overlap**2 > 0.5 * sizes:
                return f"{'higher' if overlap > 0 else 'lower'} when both are high, or both low"
        return "each one's effect depends on the other"
