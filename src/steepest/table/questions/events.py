"""Event studies: the effect in each period of an `i()`, and a joint test of the periods before."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.errors import InputError
from steepest.families.metrics import finite_or_none
from steepest.formula.interactions import FormulaEncoder
from steepest.formula.terms.indexed import Indexed
from steepest.inference.hypotheses import Test, wald
from steepest.table.questions.coefficients import Reported
from steepest.table.stored.schema import Saved


@dataclass(frozen=True)
class EventStudy:
    title: str
    periods: Indexed
    columns: list[str]  # the periods' own, and any that multiply them
    terms: dict[str, str]  # the name of each period's coefficient, unless it was left out
    reported: Reported

    @property
    def reference(self) -> str:
        return self.periods.levels[0]

    @property
    def timeline(self) -> list[str]:
        """Return the periods in order, with the reference among them."""
        others, before = self.periods.levels[self.periods.references :], self.periods.before
        return [*others[:before], self.reference, *others[before:]]

    @property
    def before(self) -> list[str]:
        """Return the names of the coefficients of the periods before the reference."""
        earlier = self.timeline[: self.periods.before]
        return [self.terms[period] for period in earlier if period in self.terms]

    @property
    def freedom(self) -> float:
        return min(map(self.reported.freedom_of, self.before), default=math.inf)

    def test(self) -> tuple[Test, str]:
        """Test that every period before the reference has no effect, or say why not."""
        reported, names = self.reported, self.before
        untested = Test(math.nan, len(names), math.nan)
        if not names:
            return untested, "there are none"
        if not set(names) <= reported.with_errors.keys():
            return untested, "some have no standard error"
        try:
            root = reported.root(names)
        except InputError:
            return untested, "the model is too large to keep their covariance"
        values = reported.values[[reported.with_errors[name] for name in names]]
        chi_squared, df = wald(values, root)
        if df < len(names):
            return untested, "there are too few clusters to test so many at once"
        return Test.of(chi_squared, df, self.freedom), ""

    def to_dict(self) -> dict[str, Any]:
        test, reason = self.test()
        return {
            "reference": self.reference,
            "before": self.before,
            "statistic": finite_or_none(test.statistic),
            "df": test.df,
            "residual_df": finite_or_none(self.freedom),
            "p": finite_or_none(test.p),
            "reason": reason or None,
        }


def event_studies(saved: Saved) -> Iterator[EventStudy]:
    """Yield one for each column that multiplies the periods of an `i()` with a reference.

    Periods by themselves make one only beside fixed effects, where they count from each unit's
    own event.
    """
    encoder = saved.encoder
    has_periods = any(_are_periods(term) for term in encoder.terms)
    if not (has_periods and isinstance(encoder, FormulaEncoder)) or len(saved.scores) > 1:
        return
    reported = Reported(saved)
    for factors, places in zip(encoder.products, encoder.places_by_product()):
        terms = list(map(encoder.term_of, factors))
        axes = [axis for axis, term in enumerate(terms) if _are_periods(term)]
        if len(axes) != 1 or not (len(terms) > 1 or saved.absorbed):
            continue
        periods = terms.pop(axes[0])
        assert isinstance(periods, Indexed)
        by_period = np.moveaxis(places, axes[0], -1)
        for columns in np.ndindex(by_period.shape[:-1]):
            title = ":".join([periods.name, *(term.names[j] for term, j in zip(terms, columns))])
            own = zip(periods.levels[periods.references :], by_period[columns])
            if names := {period: encoder.names[j] for period, j in own if j >= 0}:
                yield EventStudy(
                    title, periods, [periods.name, *(term.name for term in terms)], names, reported
                )


def _are_periods(term: object) -> bool:
    return isinstance(term, Indexed) and term.before is not None
