"""The table of coefficients and their uncertainty, for a terminal or a notebook."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from steepest.arguments import is_flag, is_number, is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.features import Monomials
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.errors import InputError
from steepest.families.base import Goodness
from steepest.inference.coefficients import Coefficients
from steepest.inference.covariance import (
    ROBUST_KINDS,
    Covariance,
    covariance_of,
    observations,
    why_no_errors,
)
from steepest.model.outcome import Fit
from steepest.model.prediction import Predictor, unlabelled
from steepest.objective import Objective
from steepest.text import aligned, html_table, number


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

    @property
    def _table(self) -> Coefficients:
        names = (
            [f"{c}: {t}" for c in self.classes for t in self.terms] if self.classes else self.terms
        )
        return Coefficients(
            names, self.coefficients, self.standard_errors, self.degrees_of_freedom, self.level
        )

    @property
    def statistics(self) -> Array | None:
        """t, or z where no variance had to be estimated."""
        return self._table.statistics

    @property
    def p_values(self) -> Array | None:
        return self._table.p_values

    @property
    def intervals(self) -> Array | None:
        """The lower and upper ends, along the last axis."""
        return self._table.intervals

    def prediction_intervals(self, X: Any, mean: bool = False) -> Array:
        """For each row, the ends of the interval for a new observation, or for its `mean`."""
        if self._regression is None or self.residual_sd is None:
            raise InputError("Prediction intervals need a linear regression with standard errors.")
        predictor, spread = self._regression
        rows = np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)
        if rows.ndim != 2 or Monomials.count(rows.shape[1], predictor.degree) != len(spread.centre):
            raise InputError("X must be two-dimensional, with the columns of the fitted model.")
        terms = predictor.features(rows.shape[1]).expand(Dense(rows)).dense()
        error = spread.of(np.column_stack([terms - spread.centre, np.ones(len(rows))]))
        error = error if mean else np.hypot(error, self.residual_sd)
        reach = self._table.critical_value * error[:, None]
        return predictor.scores(unlabelled(Dense(rows))) + reach * [-1, 1]

    def _cells(self) -> list[list[str]]:
        ratios = {"odds ratio": self.odds_ratios, "rate ratio": self.rate_ratios}
        extra = {name: values for name, values in ratios.items() if values is not None}
        return self._table.cells(interval_digits=5, with_statistics=True, extra=extra)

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
    block = block.counted()
    if not len(block):
        return 0.0
    return float(block.weights @ predictor.family.values(predictor.scores(block), block.y))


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
    design = design.at_degree(fit.features.degree, fit.features.origin)
    inference = _Inference(fit.recipe.objective_on(design), fit, robust)
    family, covariance, has_intercept = (
        inference.family,
        inference.covariance,
        fit.recipe.fit_intercept,
    )

    def intercept_first(values: Array) -> Array:
        values = np.roll(values, 1, axis=1) if has_intercept else values[:, :-1]
        return values[0] if len(values) == 1 else values

    coefficients, names = (
        intercept_first(fit.plain_weights),
        design.at_degree(fit.features.degree).names,
    )
    figures: dict[str, Any] = inference.figures()
    if family.ratio and len(fit.weights) == 1:
        figures[f"{family.ratio}_ratios"] = np.exp(coefficients)
    return Summary(
        family.title,
        ["intercept", *names] if has_intercept else list(names),
        classes if len(fit.weights) > 1 else None,
        coefficients,
        intercept_first(covariance.standard_errors(fit.features)) if covariance else None,
        float(level),
        inference.freedom,
        inference.count,
        notes=inference.notes,
        _regression=(fit.predictor, covariance)
        if covariance and fit.recipe.is_least_squares
        else None,
        **figures,
    )


class _Inference:
    """Works out the covariance, if there is one, and the figures that go with it."""

    def __init__(self, objective: Objective, fit: Fit, robust: bool | str) -> None:
        self.objective, self.family, self.fit = objective, objective.family, fit
        design, reason = objective.design, why_no_errors(fit)
        self.count, self.are_counts = observations(design)
        self.is_one_model = len(fit.weights) == self.family.n_scores
        self.loss = math.nan
        if self.is_one_model:
            summed = design.total(partial(_summed_loss, fit.predictor), design.inputs)
            self.loss = summed / design.targets.weight
        self.notes = (
            [] if fit.outcome.status in ("converged", "separated") else [fit.outcome.message]
        )
        self.freedom = math.nan if self.family.estimates_dispersion else math.inf
        self.covariance: Covariance | None = None
        reason = reason or self._find_covariance(robust)
        if reason:
            self.notes.append(reason)

    def _find_covariance(self, robust: bool | str) -> str | None:
        """Return the reason, if there is none."""
        objective, family = self.objective.with_moments(), self.family
        if family.estimates_dispersion:
            self.freedom = self.count - objective.geometry.basis.shape[1] - objective.fit_intercept
        if self.freedom <= 0:
            return "Standard errors need more observations than coefficients."
        kind = (
            robust if isinstance(robust, str) else "HC1" if family.estimates_dispersion else "HC0"
        )
        self.dispersion = family.dispersion(self.loss, self.count, self.freedom)
        self.covariance = covariance_of(
            objective, self.fit.weights, self.count, self.dispersion, kind if robust else None
        )
        if robust:
            self.notes.append(f"Standard errors are robust to unequal variance ({kind}).")
        if not self.covariance.known[:-1].all():
            self.notes.append("Constant and dependent terms have no standard error of their own.")
        if not self.are_counts:
            self.notes.append("The weights are not whole numbers, so they are taken as relative.")
        return None

    def figures(self) -> dict[str, float]:
        objective, goodness = self.objective, Goodness()
        if self.is_one_model:
            goodness = self.family.goodness(
                self.loss, objective.null_value, self.count, objective.design
            )
        figures = {name: value for name, value in goodness._asdict().items() if value is not None}
        if self.covariance:
            figures["aic"] = 2 * self.covariance.rank - 2 * figures["log_likelihood"]
        if self.covariance and self.family.is_quadratic:
            total_freedom = self.count - objective.fit_intercept
            figures["adjusted_r2"] = 1 - (1 - figures["r2"]) * total_freedom / self.freedom
            figures["residual_sd"] = math.sqrt(self.dispersion)
        return {name: float(value) for name, value in figures.items()}
