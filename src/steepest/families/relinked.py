"""Any distribution with another link than its own.

A distribution's loss is written for its own score u: the logit of the mean, its log, or the mean
itself. Another link makes u a function of the model's score z, and the chain rule does the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import InputError, listing
from steepest.families.base import Array, Family, Formulas, Goodness, Loss, Products, Rows
from steepest.families.classifier import ProbabilityClassifier
from steepest.families.links import LINKS, Link
from steepest.families.regression import Regression
from steepest.families.targets import Targets
from steepest.kernels.elementary import callable_in_kernels, where
from steepest.symbolic import Expression


class OwnLogit(NamedTuple):
    link: Link

    def own_score(self, z: Array) -> Array:
        return self.link.log_mean(z) - self.link.log_rest(z)

    def own_slope(self, z: Array) -> Array:
        return self.link.mean_rate(z) + self.link.rest_rate(z)

    def own_bend(self, z: Array) -> Array:
        """Return u″/u′."""
        return self.link.bend(z) - self.link.mean_rate(z) + self.link.rest_rate(z)


class OwnLog(NamedTuple):
    link: Link

    def own_score(self, z: Array) -> Array:
        return self.link.log_mean(z)

    def own_slope(self, z: Array) -> Array:
        return self.link.mean_rate(z)

    def own_bend(self, z: Array) -> Array:
        return self.link.bend(z) - self.link.mean_rate(z)


class OwnIdentity(NamedTuple):
    link: Link

    def own_score(self, z: Array) -> Array:
        return np.exp(self.link.log_mean(z))

    def own_slope(self, z: Array) -> Array:
        return np.exp(self.link.log_mean(z)) * self.link.mean_rate(z)

    def own_bend(self, z: Array) -> Array:
        return self.link.bend(z)


callable_in_kernels(OwnLogit, "own_score", "own_slope")
callable_in_kernels(Link, "log_mean", "log_rest", "mean_rate", "rest_rate")
Change = OwnLogit | OwnLog | OwnIdentity
# By a distribution's own link: the change of score, and the means that another link may give.
_OWN: dict[str, tuple[Callable[[Link], Change], tuple[float, float]]] = {
    "logit": (OwnLogit, (0.0, 1.0)),
    "log": (OwnLog, (0.0, math.inf)),
    "identity": (OwnIdentity, (0.0, math.inf)),
}


class RelinkedLoss(NamedTuple):
    """This loss is infinite where the mean would leave its range, which keeps solvers inside."""

    own: Loss
    change: Change
    low: float
    high: float
    bound: float = math.inf

    def value(self, z: Array, y: Array) -> Array:
        # The ends count as inside, since a row of weight zero is given a score of zero.
        is_outside = (z < self.low) | (z > self.high)
        return where(is_outside, np.inf, self.own.value(self.change.own_score(z), y))

    def slope(self, z: Array, y: Array) -> Array:
        return self.own.slope(self.change.own_score(z), y) * self.change.own_slope(z)

    def curvature(self, z: Array, y: Array) -> Array:
        u, slope = self.change.own_score(z), self.change.own_slope(z)
        bend = self.own.slope(u, y) * self.change.own_bend(z)
        return np.maximum(slope * (self.own.curvature(u, y) * slope + bend), 0.0)


@dataclass(frozen=True)
class _OnOwnScale:
    """These are rows whose fitted scores are given as the distribution's own."""

    rows: Rows
    change: Change

    @property
    def targets(self) -> Targets:
        return self.rows.targets

    def average(self, function: Callable[[Array, Array], Array]) -> float:
        return self.rows.average(lambda z, y: function(self.change.own_score(z), y))

    def median(self, function: Callable[[Array, Array], Array], share: float = 0.5) -> float:
        return self.rows.median(lambda z, y: function(self.change.own_score(z), y), share)

    def sum_with_weights(self, function: Callable[[Array, Array], Array]) -> float:
        return self.rows.sum_with_weights(function)


class Relinked(Family):
    loss: RelinkedLoss

    def __init__(self, base: Family, name: str) -> None:
        self.base, self.link_name, self.mean_link = base, name, LINKS[name]
        self.takes_precision = base.takes_precision
        change, self.mean_range = _OWN[base.link_name]
        self.change = change(self.mean_link)
        with np.errstate(divide="ignore"):
            low, high = self.mean_link.score_at(np.array(self.mean_range)).tolist()
        self.loss = RelinkedLoss(base.loss, self.change, low, high)
        activation, inner = self.mean_link.formulas()
        self.formulas = Formulas(activation, base.formulas.loss, base.formulas.outer, inner)
        title = base.title.replace("Logistic", "Binomial")
        self.title = "Probit regression" if name == "probit" else f"{title} with the {name} link"

        self.predicts_probability = base.predicts_probability
        self.takes_exposure = name == "log" and not base.predicts_probability
        self.ratio = None if name != "log" else "risk" if base.predicts_probability else "rate"
        self.can_separate = base.can_separate and math.isinf(low)
        self.has_bounded_slope = False
        self.takes_any_score = math.isinf(low) and math.isinf(high)
        self.accepted, self.default_weight_kind = base.accepted, base.default_weight_kind
        self.shape_name, self.estimates_shape = base.shape_name, base.estimates_shape
        self.fewest_rows_for_shape = base.fewest_rows_for_shape
        self.estimates_dispersion = base.estimates_dispersion
        self.extra_parameters, self.models_counts = base.extra_parameters, base.models_counts

    def link(self, mean: Array) -> Array:
        return self.mean_link.score_at(mean)

    def activation(self, z: Array) -> Array:
        """Return the mean.

        A new row's score may be outside the range, and then predicts the end of it.
        """
        return np.minimum(np.exp(self.mean_link.log_mean(z)), self.mean_range[1])

    def activation_slope(self, z: Array) -> Array:
        return self.activation(z) * self.mean_link.mean_rate(z)

    def exported_activation(self, z: Expression) -> Expression:
        mean: Any = self.mean_link.exported(z)
        low, high = self.mean_range
        mean = np.maximum(mean, low) if self.mean_link.lowest < low else mean
        return np.minimum(mean, high) if self.mean_link.highest > high else mean

    def with_shape(self, shape: float) -> Family:
        return type(self)(self.base.with_shape(shape), self.link_name)

    def best_shape(self, fitted: Rows) -> float:
        return self.base.best_shape(_OnOwnScale(fitted, self.change))

    def information(self, scores: Array, y: Array) -> Array:
        base_information = self.base.information(self.change.own_score(scores), y)
        return base_information * self.change.own_slope(scores) ** 2

    def working_curvatures(self, scores: Array, y: Array) -> Array:
        """Return the weights for a step by least squares.

        A row may have a slope but no curvature, and then borrows from what is expected.
        """
        return np.maximum(self.curvatures(scores, y), 0.1 * self.information(scores, y))

    def hessian(self, scores: Array, y: Array, products: Products) -> Array:
        """A row that curves downwards keeps a trace of curvature, or its slope would be ignored."""
        curvatures = self.curvatures(scores, y)
        if not curvatures.all():
            curvatures = np.where(curvatures > 0, curvatures, 1e-9 * self.information(scores, y))
        return products.weighted_by(curvatures[:, 0])

    def typical_curvature(self, targets: Targets) -> float:
        mean = np.array([[targets.mean]])
        mean = np.clip(mean, 1e-6, 1 - 1e-6) if self.predicts_probability else mean
        return float(self.information(self.link(mean), mean[0])[0, 0])

    def pearson(self, z: Array, y: Array) -> Array:
        return self.base.pearson(self.change.own_score(z), y)

    def accepts(self, y: Array) -> Array | bool:
        return self.base.accepts(y)

    def escape_signs(self, y: Array) -> Array:
        """Return the distribution's signs where a score can run off: where its range has no end."""
        signs = self.base.escape_signs(y)
        return np.where(np.isinf(np.where(signs > 0, self.loss.high, self.loss.low)), signs, 0.0)

    def require_possible(self, fitted: Rows, margin: float = 1e-6) -> None:
        """At an end the slope is not zero, so neither the gap nor standard errors can be found."""
        if self.takes_any_score:
            return
        margin *= 1.0 if self.predicts_probability else fitted.targets.mean

        def is_at_end(z: Array, y: Array) -> Array:
            # Only a row whose target is at that end has nothing in its loss to hold it back.
            signs = self.base.escape_signs(y)
            low, high = self.loss.low + margin * (signs < 0), self.loss.high - margin * (signs > 0)
            return ((z < low) | (z > high)).astype(np.float64)

        if fitted.average(is_at_end) > 0:
            ends = "0 to 1" if self.predicts_probability else "0 or more"
            raise InputError(
                f"With the {self.link_name} link, the fit runs into means that are impossible: "
                f"they must be {ends}. Leave out --link, or let the terms bend, as s(x) does."
            )

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        """An offset alone may leave a row's mean impossible, and that row is then passed over."""
        return rows.average(
            lambda z, y: np.nan_to_num(self.loss.value(z + intercepts[0], y), posinf=0.0)
        )

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        return self.base.describe_separation(columns, complete, is_proved)

    def can_be_overdispersed(self, fitted: Rows) -> bool:
        return self.base.can_be_overdispersed(fitted)

    def count_variance(self, z: Array) -> Array:
        return self.base.count_variance(self.change.own_score(z))

    def why_no_scale(self, fitted: Rows) -> str | None:
        return self.base.why_no_scale(fitted)

    def quantiles(
        self, chance: float, z: Array, error: Array, dispersion: Array, freedom: float
    ) -> Array:
        if self.predicts_probability:
            return super().quantiles(chance, z, error, dispersion, freedom)
        # The delta method fails where the mean is near the end of its range.
        own_error = error * self.change.own_slope(z)
        own_error = np.minimum(own_error, 3.0) if self.base.link_name == "log" else own_error
        return self.base.quantiles(chance, self.change.own_score(z), own_error, dispersion, freedom)

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        return self.base.goodness(loss, null_loss, count, rows)


class RelinkedRegression(Relinked, Regression):
    def null_intercepts(self, rows: Rows) -> Array:
        if rows.targets.mean < 0:
            raise InputError(
                f"The {self.link_name} link predicts values above zero, but the target's mean is "
                f"{rows.targets.mean:g}. Leave out --link."
            )
        return super().null_intercepts(rows)

    def errors(self, scores: Array, y: Array) -> Array:
        """Return each row's error.

        A held-out row may be outside the range, and is then judged at the end of it.
        """
        return self.base.errors(self.change.own_score(scores), y)


class RelinkedClassifier(Relinked, ProbabilityClassifier):
    def __init__(self, base: Family, name: str) -> None:
        super().__init__(base, name)
        self.threshold = float(self.link(np.asarray(0.5)))

    def log_probability(self, z: Array, y: Array) -> Array:
        logs = np.where(y > 0, self.mean_link.log_mean(z), self.mean_link.log_rest(z))
        return np.minimum(logs, 0.0)


def with_link(family: Family, name: str) -> Family:
    if name == family.link_name or (name, family.ratio) == ("logit", "odds"):
        return family
    if family.n_scores > 1:
        raise InputError(f"The {name} link is for two classes. With more, leave out --link.")
    if not family.link_name:
        raise InputError(f"{family.title} with this loss has no other link. Leave out --link.")
    allowed = [key for key, link in LINKS.items() if link.highest >= _OWN[family.link_name][1][1]]
    if name not in allowed:
        raise InputError(
            f"{family.title} has no {name!r} link. Give --link one of "
            f"{listing(dict.fromkeys([family.link_name, *allowed]))}."
        )
    return (RelinkedClassifier if family.classifies else RelinkedRegression)(family, name)
