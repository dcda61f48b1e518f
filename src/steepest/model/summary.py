"""The table of coefficients and their uncertainty, for a terminal or a notebook."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from steepest.data.block import Array, Block, densified
from steepest.data.design import Design
from steepest.data.features import Monomials
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.model.inference import (
    ROBUST_KINDS,
    Uncertainty,
    observations,
    uncertainty,
    why_no_errors,
)
from steepest.model.outcome import Fit
from steepest.model.prediction import Predictor
from steepest.solvers.descent import is_flag, is_number, is_word, require
from steepest.text import aligned, html_table, number

TITLES = {
    "linear": "Linear regression",
    "logistic": "Logistic regression",
    "adaline": "Adaline",
    "perceptron": "Perceptron",
}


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
    r2: float | None = None  # McFadden's, for logistic regression
    adjusted_r2: float | None = None
    residual_sd: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    odds_ratios: Array | None = None
    notes: list[str] = field(default_factory=list)
    _regression: tuple[Predictor, Uncertainty] | None = None

    @property
    def statistics(self) -> Array | None:
        """t, or z for logistic regression."""
        with np.errstate(all="ignore"):
            return (
                None if self.standard_errors is None else self.coefficients / self.standard_errors
            )

    @property
    def p_values(self) -> Array | None:
        statistics = self.statistics
        if statistics is None:
            return None
        return np.asarray(2 * special.stdtr(self.degrees_of_freedom, -np.abs(statistics)))

    @property
    def _critical(self) -> float:
        return float(special.stdtrit(self.degrees_of_freedom, (1 + self.level) / 2))

    @property
    def intervals(self) -> Array | None:
        """The lower and upper ends, along the last axis."""
        if self.standard_errors is None:
            return None
        reach = self._critical * self.standard_errors
        return np.stack([self.coefficients - reach, self.coefficients + reach], axis=-1)

    def prediction_intervals(self, X: Any, mean: bool = False) -> Array:
        """For each row, the ends of the interval for a new observation, or for its `mean`."""
        if self._regression is None or self.residual_sd is None:
            raise InputError("Prediction intervals need a linear regression with standard errors.")
        predictor, spread = self._regression
        rows = np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)
        if rows.ndim != 2 or Monomials.count(rows.shape[1], predictor.degree) != len(spread.centre):
            raise InputError("X must be two-dimensional, with the columns of the fitted model.")
        terms = densified(predictor.features(rows.shape[1]).expand(rows))
        error = spread.of(np.column_stack([terms - spread.centre, np.ones(len(rows))]))
        error = error if mean else np.hypot(error, self.residual_sd)
        return predictor.scores(rows) + self._critical * error[:, None] * [-1, 1]

    def _cells(self) -> list[list[str]]:
        columns: dict[str, Any] = {"coefficient": self.coefficients}
        if (intervals := self.intervals) is not None:
            columns |= {
                "std. error": self.standard_errors,
                "z" if math.isinf(self.degrees_of_freedom) else "t": self.statistics,
                "p": self.p_values,
                f"{self.level * 100:g}% from": intervals[..., 0],
                "to": intervals[..., 1],
            }
        if self.odds_ratios is not None:
            columns["odds ratio"] = self.odds_ratios
        names = (
            [f"{c}: {t}" for c in self.classes for t in self.terms] if self.classes else self.terms
        )
        digits = {"coefficient": 7, "std. error": 7, "t": 4, "z": 4, "p": 2}
        texts = [
            [number(v, digits.get(k, 5)) for v in values.ravel()] for k, values in columns.items()
        ]
        return [["term", *columns], *map(list, zip(names, *texts))]

    def _figures(self) -> str:
        figures = {
            "observations": self.observations,
            "pseudo-R²" if math.isinf(self.degrees_of_freedom) else "R²": self.r2,
            "adjusted R²": self.adjusted_r2,
            "residual s.d.": self.residual_sd,
            "log-likelihood": self.log_likelihood,
            "AIC": self.aic,
        }
        return ", ".join(f"{k} {number(v, 7)}" for k, v in figures.items() if v is not None)

    def __repr__(self) -> str:
        return "\n".join([self.title, "", aligned(self._cells()), "", self._figures(), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in [self._figures(), *self.notes])
        title, table = html.escape(self.title), html_table(self._cells())
        return f'<div class="tex2jax_ignore"><b>{title}</b>{table}{notes}</div>'


def _summed_loss(predictor: Predictor, block: Block) -> float:
    return float(block.weights @ predictor.row_losses(predictor.scores(block.X), block.y))


@computing()
def summarize(
    design: Design,
    fit: Fit,
    classes: list[str] | None = None,
    robust: bool | str = False,
    level: float = 0.95,
) -> Summary:
    known = is_flag(robust) or is_word(robust, *ROBUST_KINDS)
    require(known, "robust", robust, f"True, False or one of {list(ROBUST_KINDS)}")
    require(is_number(level, 0, 1) and 0 < level < 1, "level", level, "between 0 and 1")
    recipe, weights = fit.recipe, fit.weights
    design = design.at_degree(fit.features.degree, fit.features.origin)
    objective, reason = recipe.objective_on(design), why_no_errors(fit)
    count, are_counts = observations(design)
    loss = design.total(partial(_summed_loss, fit.predictor), design.inputs) / design.targets.weight
    notes = [] if fit.outcome.status in ("converged", "separated") else [fit.outcome.message]
    logistic, figures, spread = recipe.kind == "logistic", {}, None
    rank = (objective.geometry.basis.shape[1] + recipe.fit_intercept) if not reason else math.nan
    freedom = math.inf if logistic else count - rank
    if not reason and freedom <= 0:
        reason = "Standard errors need more observations than coefficients."
    if not reason:
        kind = robust if isinstance(robust, str) else ("HC0" if logistic else "HC1")
        variance = 1.0 if logistic else loss * count / freedom
        spread = uncertainty(objective, weights, count, variance, kind if robust else None)
        notes += [f"Standard errors are robust to unequal variance ({kind})."] * bool(robust)
        if not spread.known[:-1].all():
            notes.append("Constant and dependent terms have no standard error of their own.")
        if not are_counts:
            notes.append("The weights are not whole numbers, so they are taken as relative.")
    if logistic and recipe.loss == "log":
        figures = {"r2": 1 - loss / objective.baseline()[1], "log_likelihood": -loss * count}
    elif objective.is_quadratic and len(weights) == 1:
        total = 2 * objective.baseline()[1]  # about zero when there is no intercept
        figures = {"r2": 1 - loss / total if total else math.nan}
        figures["log_likelihood"] = -count / 2 * (np.log(2 * np.pi * loss) + 1)
        if spread:
            figures["adjusted_r2"] = (
                1 - (1 - figures["r2"]) * (count - recipe.fit_intercept) / freedom
            )
            figures["residual_sd"] = math.sqrt(variance)
    if spread:
        figures["aic"] = 2 * spread.rank - 2 * figures["log_likelihood"]

    def ordered(values: Array) -> Array:
        values = np.roll(values, 1, axis=1) if recipe.fit_intercept else values[:, :-1]
        return values[0] if len(values) == 1 else values

    return Summary(
        TITLES[recipe.kind],
        ["intercept"] * bool(recipe.fit_intercept) + design.at_degree(fit.features.degree).names,
        classes if len(weights) > 1 else None,
        ordered(fit.plain_weights),
        ordered(spread.standard_errors(fit.features)) if spread else None,
        float(level),
        freedom,
        count,
        odds_ratios=np.exp(ordered(fit.plain_weights)) if logistic and len(weights) == 1 else None,
        notes=notes + ([reason] if reason else []),
        _regression=(fit.predictor, spread) if spread and recipe.kind == "linear" else None,
        **{name: float(value) for name, value in figures.items()},
    )
