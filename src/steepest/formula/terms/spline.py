"""`bs(x, 5)` and `ns(x, 4)`: R's B-splines and natural cubic splines, with knots at quantiles."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError
from steepest.formula.terms.base import Call
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.curve import Curve
from steepest.reading.symbols import Symbol

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

MAX_TERMS = 200


class Spline(Curve, tag="spline", frozen=True):
    knots: list[float]  # the first and last are the boundaries
    degree: int
    is_natural: bool  # if so, it is straight beyond them

    functions: ClassVar = {
        "bs": ("df", "knots", "degree", "Boundary.knots"),
        "ns": ("df", "knots", "Boundary.knots"),
    }

    @classmethod
    def own_fields(cls, call: Call, values: Array) -> tuple[Any, ...]:
        is_natural = call.function == "ns"
        degree = call.whole("degree", 3, 1, 5)
        try:
            low, high = np.array(
                call.settings.get("Boundary.knots", (values.min(), values.max())), np.float64
            )
            inner = np.sort(np.ravel(call.settings.get("knots", ())).astype(np.float64))
        except (TypeError, ValueError):
            raise InputError(
                f"In {call.written}, give knots as c(1, 2, 3), and two Boundary.knots."
            ) from None
        if "knots" not in call.settings:
            least = 1 if is_natural else degree
            count = call.whole("df", least, least, MAX_TERMS) - least
            inside = values[(values >= low) & (values <= high)]
            inner = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
            # As R does, move a knot that ties have put on a boundary an eighth of the way inwards.
            if len(between := inner[(inner > low) & (inner < high)]):
                inner[inner == low] += (between[0] - low) / 8
                inner[inner == high] -= (high - between[-1]) / 8
        if (
            not low < high
            or (inner <= low).any()
            or (inner >= high).any()
            or len(inner) > MAX_TERMS
        ):
            raise InputError(
                f"{call.written} has knots that are not between {low:g} and {high:g}, as happens "
                "when most values are the same. Lower df, or give knots."
            )
        return [float(low), *inner.tolist(), float(high)], degree, is_natural

    @cached_property
    def _spline(self) -> BSpline:
        from scipy.interpolate import BSpline

        knots = np.pad(self.knots, self.degree, "edge")
        mixing = np.eye(len(knots) - self.degree - 1)[:, 1:]  # the intercept stands for the first
        if self.is_natural:  # keep the combinations that do not bend at the boundaries
            bends = BSpline(knots, mixing, self.degree)(knots[[0, -1]], nu=2)
            mixing = mixing @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
        return BSpline(knots, mixing, self.degree)

    def basis(self, values: Array) -> Array:
        if not self.is_natural:
            return np.asarray(self._spline(values))
        inside = np.clip(values, self.knots[0], self.knots[-1])
        return np.asarray(
            self._spline(inside) + (values - inside)[:, None] * self._spline(inside, nu=1)
        )

    def exported(self, column: Symbol) -> Basis:
        """Export each piece as its Taylor series about the knot that it starts from."""
        knots = np.unique(self.knots)
        orders = range(self.degree + 1)
        starts = np.append(knots[0], knots)
        gap = self.basis(np.array([self.mean]))
        powers = np.stack([self._spline(starts, nu=k) / math.factorial(k) for k in orders], axis=1)
        if self.is_natural:
            powers[[0, -1], 2:] = 0
        powers = np.pad(powers, [(0, 1), (0, 0), (0, int(self.has_missing))])
        powers[-1, 0] = np.append(gap, 1.0)[: len(self.names)]
        return Basis.piecewise(self.name, column.value, knots.tolist(), powers)

    @property
    def is_complete(self) -> bool:
        knots = self.knots
        is_ordered = (
            2 <= len(knots) <= MAX_TERMS + 2 and knots == sorted(knots) and knots[0] < knots[-1]
        )
        return is_ordered and self.degree in ((3,) if self.is_natural else range(1, 6))
