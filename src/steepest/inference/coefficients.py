"""The one table of coefficients, with their tests and intervals."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.text import number

Array = np.ndarray


class Profiled(NamedTuple):
    """A coefficient's test and interval by the likelihood ratio."""

    p: float
    low: float
    high: float


@dataclass(frozen=True)
class Coefficients:
    """Coefficients with their standard errors.

    `values` and `errors` may have any shape. Flattened, they are in the order of `names`.
    """

    names: Sequence[str]
    values: Array
    errors: Array | None  # NaN for a term that has none
    degrees_of_freedom: float  # of the t statistics; infinite for z
    level: float = 0.95
    infinite: Collection[str] = ()  # the names of those that separation leaves without an optimum
    own_freedoms: Mapping[str, float] = field(default_factory=dict)  # of those that differ
    profiled: Mapping[str, Profiled] = field(default_factory=dict)  # where Wald's test fails

    @property
    def _freedoms(self) -> Array | float:
        if not self.own_freedoms:
            return self.degrees_of_freedom
        freedoms = [self.own_freedoms.get(name, self.degrees_of_freedom) for name in self.names]
        return np.reshape(freedoms, self.values.shape)

    def _with_profiled(self, values: Array, part: slice) -> Array:
        rows = values.reshape(len(self.names), -1) if self.profiled else values
        for k, name in enumerate(self.names if self.profiled else ()):
            if name in self.profiled:
                rows[k] = self.profiled[name][part]
        return rows.reshape(values.shape)

    @property
    def statistics(self) -> Array | None:
        """Return each coefficient over its standard error.

        It is NaN where the error is 0, as in a perfect fit, which leaves nothing to test.
        """
        if self.errors is None:
            return None
        with np.errstate(all="ignore"):
            return np.where(self.errors == 0, np.nan, self.values / self.errors)

    @property
    def p_values(self) -> Array | None:
        if (statistics := self.statistics) is None:
            return None
        return self._with_profiled(2 * special.stdtr(self._freedoms, -np.abs(statistics)), slice(1))

    @property
    def critical_value(self) -> float:
        return float(special.stdtrit(self.degrees_of_freedom, (1 + self.level) / 2))

    @property
    def intervals(self) -> Array | None:
        """Return the intervals, with their lower and upper ends along the last axis."""
        if self.errors is None:
            return None
        reach = special.stdtrit(self._freedoms, (1 + self.level) / 2) * self.errors
        ends = np.stack([self.values - reach, self.values + reach], axis=-1)
        return self._with_profiled(ends, slice(1, 3))

    def only(self, places: Array) -> Coefficients:
        errors = None if self.errors is None else self.errors.ravel()[places]
        names = [self.names[k] for k in places]
        return replace(self, names=names, values=self.values.ravel()[places], errors=errors)

    def cells(
        self,
        digits: int = 7,
        interval_digits: int = 4,
        with_statistics: bool = False,
        extra: Mapping[str, Array] | None = None,
    ) -> list[list[str]]:
        """Return the table as text, with a row of headings first."""
        columns: dict[str, tuple[Array | None, int]] = {"coefficient": (self.values, digits)}
        if (intervals := self.intervals) is not None:
            columns["std. error"] = self.errors, digits
            if with_statistics:
                columns["z" if math.isinf(self.degrees_of_freedom) else "t"] = self.statistics, 4
            columns["p"] = self.p_values, 2
            columns[f"{self.level * 100:g}% from"] = intervals[..., 0], interval_digits
            columns["to"] = intervals[..., 1], interval_digits
        columns |= {name: (values, interval_digits) for name, values in (extra or {}).items()}
        texts = (
            [number(value, shown) for value in np.ravel(np.asarray(values))]
            for values, shown in columns.values()
        )
        rows = [list(row) for row in zip(self.names, *texts)]
        for row in rows:
            if "p" in columns and row[at := 1 + list(columns).index("p")] == "0":
                row[at] = "<1e-300"  # it has underflowed
            if row[0] in self.infinite:
                row[1:] = ["not finite", *["-"] * (len(row) - 2)]
        return [["term", *columns], *rows]
