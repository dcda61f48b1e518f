"""The one table of coefficients, with their tests and intervals."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.text import as_ratio, number, p_value, with_error

Array = np.ndarray


class Profiled(NamedTuple):
    """A coefficient's test and interval where Wald's would mislead."""

    p: float
    low: float | None  # None if it has no bound
    high: float | None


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

    @classmethod
    def of_thresholds(
        cls,
        classes: Sequence[str],
        values: Sequence[float],
        root: Array | None,
        freedom: float,
        level: float,
    ) -> Coefficients:
        """Name each threshold after the two classes that it divides."""
        names = [f"{low}|{high}" for low, high in itertools.pairwise(classes)]
        errors = None if root is None else np.linalg.norm(root, axis=1)
        return cls(names, np.array(values), errors, freedom, level)

    def threshold_cells(self) -> list[list[str]]:
        """Return the table without its tests, since nothing makes zero special for a threshold."""
        head, *rows = (row[:3] for row in self.cells())
        return [["threshold", "estimate", *head[2:]], *rows]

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
                p, low, high = self.profiled[name]
                rows[k] = (p, -np.inf if low is None else low, np.inf if high is None else high)[
                    part
                ]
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
        ratio: str | None = None,
        with_statistics: bool = False,
        digits: int = 7,
        titles: Mapping[str, str] | None = None,
    ) -> list[list[str]]:
        """Return the table as text, with a row of headings first.

        Each figure is rounded as its standard error allows, and otherwise has `digits`. With the
        name of a `ratio`, the interval is that of the ratio.
        """
        values, intervals = self.values.ravel(), self.intervals
        if self.errors is None or intervals is None:
            columns = {"coefficient": [number(value, digits) for value in values]}
        else:
            errors, ends = self.errors.ravel(), intervals.reshape(-1, 2).T
            columns = {
                "coefficient": list(map(with_error, values, errors)),
                "std. error": list(map(with_error, errors, errors)),
            }
            if with_statistics:
                name = "z" if math.isinf(self.degrees_of_freedom) else "t"
                columns[name] = [
                    number(value, 3) for value in np.ravel(np.asarray(self.statistics))
                ]
            columns["p"] = list(map(p_value, np.ravel(np.asarray(self.p_values))))
            written = as_ratio if ratio else with_error
            if ratio:
                columns[f"{ratio} ratio"] = list(map(as_ratio, values, errors))
            for heading, end in zip((f"{self.level * 100:g}% from", "to"), ends):
                columns[heading] = list(map(written, end, errors))

        rows = []
        for name, *figures in zip(self.names, *columns.values()):
            if name in self.infinite:
                figures = ["not finite", *["-"] * (len(figures) - 1)]
            rows.append([(titles or {}).get(name, name), *figures])
        return [["term", *columns], *rows]
