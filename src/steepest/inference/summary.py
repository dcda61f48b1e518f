"""The table of coefficients and their uncertainty, for a terminal or a notebook."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.data.features import Monomials
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, listing
from steepest.families.base import Family
from steepest.fitting.prediction import Predictor, unlabelled
from steepest.inference.coefficients import Coefficients, Profiled
from steepest.inference.covariance import (
    Covariance,
)
from steepest.inference.hypotheses import Test, contrasts, wald
from steepest.inference.influence import Influential
from steepest.text import aligned, for_terminal, html_table, number


class Margin(NamedTuple):
    effect: float
    standard_error: float


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or read its arrays. Each has an entry for each of `terms`, the intercept first.

    With more than two classes, each array has a row for each of `classes`. Where standard
    errors do not apply, they and all that comes from them are None, and `notes` says why.
    """

    title: str
    terms: list[str]
    classes: list[str] | None
    coefficients: Array
    standard_errors: Array | None
    level: float
    degrees_of_freedom: float  # of the t statistics; infinite for z
    observations: float
    r2: float | None = (
        None  # for a model other than least squares, the share of the deviance explained
    )
    adjusted_r2: float | None = None
    residual_sd: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    odds_ratios: Array | None = None
    notes: list[str] = field(default_factory=list)
    _regression: tuple[Predictor, Covariance] | None = None
    rate_ratios: Array | None = None
    infinite_terms: tuple[str, ...] = ()  # those that separation leaves without a finite optimum
    separated_rows: tuple[int, ...] = ()  # the first few, counting from 0
    _is_about_zero: bool = False  # whether R² is measured from zero, as without an intercept
    _columns: tuple[str, ...] = ()  # of the fitted frame
    bic: float | None = None
    deviance: float | None = None
    dispersion: float | None = None
    residual_df: float | None = None
    influence: tuple[Influential, ...] = ()  # the most influential rows, largest first
    margins: dict[str, Margin] | None = None  # by column, if they were asked for
    _root: Array | None = None  # of `covariance`
    risk_ratios: Array | None = None
    errors: dict[str, str | None] | None = None  # their `kind`, and the `reason` for it
    _own_freedoms: dict[str, float] | None = None
    _profiled: dict[str, Profiled] | None = None
    _has_precisions: bool = False  # whether each row's weight was the inverse of its variance
    thresholds: Coefficients | None = None  # of ordered classes: `names`, `values` and `errors`

    @property
    def _table(self) -> Coefficients:
        names = (
            [f"{c}: {t}" for c in self.classes for t in self.terms] if self.classes else self.terms
        )
        return Coefficients(
            names,
            self.coefficients,
            self.standard_errors,
            self.degrees_of_freedom,
            self.level,
            self.infinite_terms,
            self._own_freedoms or {},
            self._profiled or {},
        )

    @property
    def statistics(self) -> Array | None:
        """The t statistics, or z where no variance had to be estimated."""
        return self._table.statistics

    @property
    def p_values(self) -> Array | None:
        return self._table.p_values

    @property
    def intervals(self) -> Array | None:
        """The confidence intervals, with their lower and upper ends along the last axis."""
        return self._table.intervals

    @property
    def covariance(self) -> Array | None:
        """The covariance of the coefficients, in the order of the rows of `to_frame()`."""
        if self._root is None or self.standard_errors is None:
            return None
        unknown = 0 * self.standard_errors.ravel()
        return np.asarray(self._root @ self._root.T + unknown + unknown[:, None])

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each term."""
        import pandas as pd

        intervals = self.intervals
        columns = {
            "coefficient": self.coefficients,
            "standard_error": self.standard_errors,
            "statistic": self.statistics,
            "p": self.p_values,
            "low": None if intervals is None else intervals[..., 0],
            "high": None if intervals is None else intervals[..., 1],
            "odds_ratio": self.odds_ratios,
            "rate_ratio": self.rate_ratios,
            "risk_ratio": self.risk_ratios,
        }
        flat = {name: values.ravel() for name, values in columns.items() if values is not None}
        return pd.DataFrame(flat, pd.Index(self._table.names, name="term"))

    def test(self, hypothesis: Any, value: Any = 0.0) -> Test:
        """Wald's test that `hypothesis @ coefficients` equals `value`.

        `hypothesis` is a row of numbers or several; a dict of them by term, or a list of such; or a
        list of the names of terms, to test them all together.
        """
        if self._root is None or self.standard_errors is None:
            raise InputError(
                "A test needs the whole covariance, and this summary has none. See its notes, or "
                "fit at most 2,500 coefficients."
            )
        rows = contrasts(hypothesis, self._table.names)
        if np.isnan(self.standard_errors.ravel()[rows.any(axis=0)]).any():
            raise InputError(
                "The hypothesis involves a term that has no standard error. Leave it out."
            )
        return Test.of(
            *wald(rows @ self.coefficients.ravel() - value, rows @ self._root),
            self.degrees_of_freedom,
        )

    def prediction_intervals(self, X: Any, mean: bool = False, sample_weight: Any = None) -> Array:
        """Return each row's interval for a new observation, or for its `mean`.

        If the weights were precisions, a new observation needs its own, as `sample_weight`.
        """
        if self._has_precisions and not mean and sample_weight is None:
            raise InputError(
                "The weights were precisions, so how far a new observation strays depends on its "
                "own. Pass sample_weight, or mean=True."
            )
        if self._regression is None or self.residual_sd is None:
            raise InputError("Prediction intervals need a linear regression with standard errors.")
        predictor, spread = self._regression
        if self._columns and hasattr(X, "columns"):
            if set(self._columns) != set(X.columns):
                raise InputError(
                    f"X must have the column names that were fitted: {listing(self._columns)}."
                )
            X = X[list(self._columns)]
        rows = np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)
        if rows.ndim != 2 or Monomials.count(rows.shape[1], predictor.degree) != len(spread.centre):
            raise InputError("X must be two-dimensional, with the columns of the fitted model.")
        terms = predictor.features(rows.shape[1]).expand(Dense(rows)).dense()
        error = spread.of(np.column_stack([terms - spread.centre, np.ones(len(rows))]))
        if not mean:
            precisions = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
            if precisions.shape not in ((), error.shape) or not (precisions > 0).all():
                raise InputError("sample_weight must be above zero, with one for each row of X.")
            error = np.hypot(error, self.residual_sd / np.sqrt(precisions))
        reach = self._table.critical_value * error[:, None]
        return predictor.scores(unlabelled(Dense(rows))) + reach * [-1, 1]

    def _cells(self) -> list[list[str]]:
        ratios = {"odds": self.odds_ratios, "rate": self.rate_ratios, "risk": self.risk_ratios}
        ratio = next((name for name, values in ratios.items() if values is not None), None)
        return self._table.cells(ratio, with_statistics=True)

    def _tables(self) -> list[list[list[str]]]:
        return [self._cells(), *([self.thresholds.threshold_cells()] if self.thresholds else [])]

    def _figures(self) -> str:
        about = " (about zero, as there is no intercept)" if self._is_about_zero else ""
        figures = {
            "observations": self.observations,
            ("pseudo-R²" if math.isinf(self.degrees_of_freedom) else "R²") + about: self.r2,
            "adjusted R²": self.adjusted_r2,
            "residual s.d.": self.residual_sd,
            "log-likelihood": self.log_likelihood,
            "AIC": self.aic,
            "BIC": self.bic,
        }
        return ", ".join(
            f"{k} {number(v, 4 if 'R²' in k or 's.d.' in k else 7)}"
            for k, v in figures.items()
            if v is not None
        )

    def __repr__(self) -> str:
        tables = "\n\n".join(map(aligned, self._tables()))
        lines = [self.title, "", tables, "", self._figures(), *self.notes]
        return for_terminal("\n".join(lines))

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in [self._figures(), *self.notes])
        title = html.escape(self.title)
        table = "".join(map(html_table, self._tables()))
        return f'<div class="tex2jax_ignore"><b>{title}</b>{table}{notes}</div>'


def describe_classes(classes: Sequence[str], family: Family) -> str:
    """Say what the sign of a coefficient means."""
    if len(classes) == 2:
        return f"A positive coefficient favours {classes[1]!r} over {classes[0]!r}."
    if family.is_ordered:
        order = " < ".join(map(repr, classes if len(classes) <= 12 else [classes[0], classes[-1]]))
        return f"A positive coefficient favours the higher classes, in the order {order}."
    if family.n_scores == 1:
        return f"Each of {listing(classes)} has its own model, against the rest."
    return (
        f"A term's coefficients sum to zero over {listing(classes)}, so each compares its class "
        "with the average one, and not with a baseline."
    )
