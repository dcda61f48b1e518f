"""`poly(x, 3)`: R's orthogonal polynomials. `scale(x)` is like the first of them."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from steepest import symbolic
from steepest.data.block import Array
from steepest.formula.terms.base import Call, Term
from steepest.formula.terms.curve import Curve, require_distinct

MAX_DEGREE = 25


class Polynomial(Curve, tag="polynomial", frozen=True):
    """Polynomials of a column, which are worked out by a recurrence.

    p₀ = 1, and pₖ₊₁ = ((x − centres[k])·pₖ − backs[k]·pₖ₋₁) / sizes[k].
    """

    centres: list[float]
    backs: list[float]
    sizes: list[float]

    functions: ClassVar = {
        "poly": ("degree", "raw", "df"),
        "scale": (),
        "standardize": (),
        "center": (),
    }

    @classmethod
    def own_fields(cls, call: Call, values: Array) -> tuple[Any, ...]:
        if call.function != "poly":
            sizes = {"scale": values.std(ddof=1), "standardize": values.std(), "center": 1}
            return [float(values.mean())], [0.0], [float(sizes[call.function])]
        degree = call.whole("degree", call.settings.get("df", 1), 1, MAX_DEGREE)
        require_distinct(call, values, degree)
        if call.settings.get("raw"):
            return [0.0] * degree, [0.0] * degree, [1.0] * degree
        steps: list[tuple[float, float, float]] = []
        earlier = np.zeros(len(values))
        last = np.ones(len(values))
        for _ in range(degree):
            centre = (values * last) @ last / (last @ last)
            later = (values - centre) * last
            back = later @ earlier / (earlier @ earlier) if steps else 0.0
            later -= back * earlier
            steps.append((float(centre), float(back), float(np.linalg.norm(later))))
            earlier, last = last, later / steps[-1][2]
        return tuple(map(list, zip(*steps)))

    def basis(self, values: Array) -> Array:
        return np.array(self._polynomials(values)).T

    def own_expressions(self, x: symbolic.Expression) -> list[symbolic.Expression]:
        return [
            polynomial.named(name) for polynomial, name in zip(self._polynomials(x), self.own_names)
        ]

    def _polynomials(self, x: Any) -> list[Any]:
        columns: list[Any] = [0.0, 1.0]
        for centre, back, size in zip(self.centres, self.backs, self.sizes):
            later = (x - centre) * columns[-1]
            columns.append((later - back * columns[-2] if back else later) / size)
        return columns[2:]

    def spans(self, other: Term) -> bool:
        if isinstance(other, Polynomial):
            return other.name == self.name and len(other.sizes) <= len(self.sizes)
        powers = (f"I({self.name}^{k + 1})" for k in range(len(self.sizes)))
        return super().spans(other) or other.name.replace(" ", "").replace("**", "^") in powers

    @property
    def is_complete(self) -> bool:
        return len(self.centres) == len(self.backs) == len(self.sizes) > 0 and all(self.sizes)
