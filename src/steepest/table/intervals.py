"""Intervals on a saved model's predictions."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.arguments import require_level
from steepest.data.block import Array, Block
from steepest.data.storages.base import Form, Storage
from steepest.errors import InputError
from steepest.families.base import Family
from steepest.table.estimability import in_empty_cells
from steepest.table.extrapolation import slope_variances, straying_variances
from steepest.table.groups import GroupVariances, group_variances
from steepest.table.stored.schema import Saved


class Intervals:
    def __init__(self, saved: Saved, level: float) -> None:
        require_level(level, "--interval")
        if not saved.uncertainty or saved.thresholds:
            raise InputError(f"This model gives no intervals, because {_why_not(saved)}.")
        self.saved, self.level, self.dispersion = saved, level, saved.uncertainty.dispersion
        self.unit_weight = saved.uncertainty.unit_weight
        self.uses_weights = self.unit_weight is not None
        if self.uses_weights and not (family := saved.predictor.family).takes_precision:
            raise InputError(
                f"{family.title} has no interval for an observation of a given precision. Fit "
                "without --weight-kind 'precision'. For rates, fit the counts with --exposure."
            )
        covariance = saved.uncertainty.covariance()
        self.form = Form(covariance.centre, covariance.root)

    def of(self, parsed: Block, scores: Array) -> Array:
        """Return the low and the high end of each row's interval."""
        saved, family = self.saved, self.saved.predictor.family
        if not len(parsed):
            return np.empty((0, 2))
        rows = saved.encoder.for_prediction(replace(parsed, offset=None))
        terms = saved.predictor.features(rows.X.shape[1]).expand(rows.X)
        groups = group_variances(saved, parsed)
        variances = np.maximum(self._variances(parsed, terms) + groups.total, 0)
        error = np.sqrt(variances + straying_variances(saved, parsed) + self._of_slopes(parsed))
        chances = ((1 - self.level) / 2, (1 + self.level) / 2)
        with np.errstate(all="ignore"):
            dispersion = self.dispersion * (self.unit_weight or 1.0) / parsed.weights
            freedom = self._freedom(groups, error**2 + dispersion * family.is_quadratic)
            ends = np.column_stack(
                [family.quantiles(p, scores[:, 0], error, dispersion, freedom) for p in chances]
            )
            # An observation with no precision at all could be anything.
            ends[parsed.weights == 0] = family.activation(np.array([-np.inf, np.inf]))
            ends[in_empty_cells(saved, parsed)] = np.nan
            return saved.in_own_units(ends)[1]

    def _freedom(self, groups: GroupVariances, variances: Array) -> Any:
        """Return the degrees of freedom. Only the groups settle the variance between them."""
        usual = self.saved.training.degrees_of_freedom or math.inf
        if not groups.wobble.any():
            return usual
        return np.fmin(usual, variances**2 / groups.wobble)

    def _of_slopes(self, parsed: Block) -> Array | float:
        uncertainty = self.saved.uncertainty
        if not uncertainty or uncertainty.is_exact:
            return 0.0
        mean_variance = float((uncertainty.covariance().root[-1] ** 2).sum())
        return slope_variances(self.saved, parsed, mean_variance)

    def _variances(self, parsed: Block, terms: Storage) -> Array:
        effects, uncertainty = self.saved.effects, self.saved.uncertainty
        if not (effects and uncertainty):
            return terms.squared_lengths(self.form)
        covariance = uncertainty.covariance()
        common = (terms.dense() - covariance.centre) @ covariance.root[:-1] + covariance.root[-1]
        return uncertainty.level_variances(self.saved.effect_sizes).of(
            effects.numbers(parsed), common
        )

    @property
    def notes(self) -> list[str]:
        rough = (
            "The intervals start from the average uncertainty of the fit, so they may be too "
            "narrow for unusual rows."
        )
        assert self.saved.uncertainty
        return self._meaning() + ([] if self.saved.uncertainty.is_exact else [rough])

    def _meaning(self) -> list[str]:
        saved = self.saved
        if saved.predictor.family.predicts_probability:
            whose = f" of {saved.target.classes[1]!r}" if saved.target.classes else ""
            return [f"low and high bound the probability{whose}, and not a single outcome."]
        if name := saved.predictor.family.prediction_name:
            return [f"low and high bound the {name}."]
        if type(saved.predictor.family).quantiles is Family.quantiles:
            what = saved.predictor.family.baseline_name
            return [f"low and high bound {what}, and not a single observation."]
        if saved.weight and not self.uses_weights:
            return [f"Each interval is for a single observation, whatever its {saved.weight!r}."]
        return []


def _why_not(saved: Saved) -> str:
    if saved.thresholds:
        return "it predicts a probability for each ordered class. `effects --means` bounds those"
    if len(saved.scores) > 1:
        return "it has more than two classes"
    if saved.scores[0].standard_errors is None:
        return "it has no standard errors, as after a penalty"
    if saved.absorbed:
        return (
            "its fixed effects have too many levels to keep their uncertainty, or it was saved by "
            "an earlier steepest. If so, fit it again"
        )
    return (
        "it has over 1,500 coefficients, or was saved by an earlier steepest. If so, fit it again"
    )
