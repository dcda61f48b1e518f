"""Standard errors of a model whose loss is of all its rows together, and a test of its assumption.

The kinds of error, and the choice among them, are those of any other model. What differs is each
row's pull on the weights, and that any thresholds are uncertain beside them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.errors import InputError
from steepest.families.joint import JointFamily
from steepest.families.linear import Linear
from steepest.families.risk_sets import numbered_strata
from steepest.fitting.objective.curvature import inverse_of
from steepest.fitting.objective.joint import JointObjective
from steepest.fitting.outcome import Fit
from steepest.fitting.reml import Reml
from steepest.inference.clusters import Clustered, Grouping
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.gradients import Gradients
from steepest.inference.hypotheses import Test
from steepest.inference.inference import Inference, why_no_errors
from steepest.inference.information import Information, NoErrors, identified
from steepest.inference.residuals import Finding, Residuals
from steepest.inference.sandwich import Meat, Sandwich, Unequal
from steepest.inference.weights import Weighting

ALL_TERMS = "all terms together"


@dataclass(frozen=True)
class JointCovariance(Covariance):
    threshold_root: Array | None = None  # has the same columns as `root`


@dataclass(frozen=True)
class _JointGradients(Gradients):
    """The gradients of the rows of one block, which are worked out beforehand."""

    pulls: Array | None = None
    row_curvatures: Array | None = None

    def curvatures(self, block: Block) -> Array:
        assert self.row_curvatures is not None
        return self.row_curvatures / block.weights

    def sums_rows_first(self, block: Block) -> bool:
        return False

    def chunks(self, block: Block) -> Iterator[tuple[Block, Array, Array]]:
        assert self.pulls is not None
        yield block, np.empty((1, len(block), 0)), self.pulls


class JointInformation(Information):
    """Holds a root of the inverse Hessian, in the weights and then in any thresholds."""

    has_leverages = False

    def __init__(
        self, objective: JointObjective, fit: Fit, weighting: Weighting, reml: Reml | None
    ) -> None:
        self.objective, self.fit, self.weighting = objective, fit, weighting
        self.X, self.point = objective.rows.block.X.dense(), objective.point(fit.weights)
        width = self.X.shape[1]
        if reml:
            self.slope_root, self.rank = _penalised_root(reml), reml.freedom - 1
            self.known = np.isin(np.arange(width + 1), reml.layout.free_columns[:-1])
        else:
            self.slope_root = self._plain_root()
            self.rank, self.known = self.slope_root.shape[1], identified(objective.geometry, False)
        self.reported = np.append(np.flatnonzero(self.known), width)

        moves, own_root = self.point.threshold_moves(self.X)
        self.rank += len(own_root)
        apart = np.zeros((width, len(own_root)))
        self.root = np.block([[self.slope_root, apart], [moves @ self.slope_root, own_root]])

    @cached_property
    def plain_rows(self) -> Block:
        """Return the likelihood's rows with their columns uncentred, so that levels can be read."""
        whole = self.objective.design.source.whole()
        assert whole is not None
        return whole[self.objective.rows.likelihood.order].in_floats()

    def _plain_root(self) -> Array:
        objective, basis = self.objective, self.objective.geometry.basis
        if objective.geometry.is_ill_conditioned:
            matrix = objective.summed_hessian(self.fit.weights, basis=basis)
        else:
            whole = objective.geometry.with_intercepts()
            matrix = whole.T @ objective.summed_hessian(self.fit.weights) @ whole
        # The intercept has nothing to do with the others, so it adds only a column of zeros.
        root = basis @ inverse_of(matrix, objective).basis[:-1]
        return np.asarray(root[:, root.any(axis=0)])

    def _covariance(self, root: Array) -> JointCovariance:
        """Return the covariance with this root. The thresholds are reported at x = 0."""
        width = self.X.shape[1]
        thresholds = root[width:] + self.objective.rows.means[0] @ root[:width]
        weights = np.vstack([root[:width], np.zeros(root.shape[1])])
        centre, rank = self.objective.centre, round(self.rank)
        return JointCovariance(centre, weights, self.known, rank, threshold_root=thresholds)

    @property
    def _scale(self) -> float:
        """Return what turns the rows' weights into observations."""
        return self.weighting.information / self.objective.design.targets.weight

    def classical(self, dispersion: float) -> Covariance:
        return self._covariance(self.root / math.sqrt(self._scale))

    def robust(self, sandwich: Sandwich, dispersion: float) -> tuple[Covariance, Meat]:
        objective, plain = self.objective, self._covariance(self.root)
        gradients = _JointGradients(
            objective.family,
            self.fit.weights,
            objective.design.spread()[0],
            plain.root,
            self.weighting,
            plain.root,
            is_whitened=False,
            pulls=self.point.row_gradients(self.X) @ self.root,
            row_curvatures=self.point.curvatures,
        )
        meat = sandwich.meat(gradients, lambda work: work(self.plain_rows), round(self.rank))
        values, vectors = linalg.eigh(meat.matrix)
        return self._covariance(self.root @ (vectors * np.sqrt(np.maximum(values, 0)))), meat

    def sensitivities(self, places: Array) -> Array:
        root, mean = self.slope_root, self.objective.design.spread()[0]
        moves = np.vstack([root, np.zeros(root.shape[1])])[places]
        return np.asarray(moves @ np.vstack([root, -mean @ root]).T)[:, None]

    def infinite(self) -> Array:
        return np.append(np.isin(self.objective.design.names, self.fit.verdict.columns), False)[
            None
        ]

    def departures(self, groups: Mapping[str, Array]) -> dict[str, Test]:
        """Return the score test of the model's assumption, for each term and for all together."""
        departures = self.point.departures(self.X, self.slope_root @ self.slope_root.T)
        if departures is None:
            return {}
        contrasts, width = departures.gradient.shape
        tests = {}
        for name, columns in {**groups, ALL_TERMS: np.arange(width)}.items():
            places = (np.arange(contrasts)[:, None] * width + columns).ravel()
            information = departures.information[np.ix_(places, places)]
            if not len(places) or not (information.diagonal() > 0).all():
                continue
            scale = np.sqrt(information.diagonal())
            values, vectors = linalg.eigh(information / scale / scale[:, None])
            is_curved = values > 1e-10
            along = (departures.gradient.ravel()[places] / scale) @ vectors[:, is_curved]
            statistic = float(along**2 @ (1 / values[is_curved])) * self._scale
            tests[name] = Test.of(statistic, int(is_curved.sum()), math.inf)
        return tests


def _penalised_root(reml: Reml) -> Array:
    """Return a root of the posterior covariance of the slopes."""
    along = reml.layout.from_gradient(np.eye(reml.layout.width + 1))[:-1]
    return square_root(along @ np.array([reml.hessian.factors[0].solve(row) for row in along]).T)


class _Clusters(Residuals):
    """The rows are sorted by their outcomes, so their order shows nothing."""

    def _serial(self, time: str | None) -> Iterator[Finding]:
        return iter(())

    def _is_sorted_within(self, keys: Array) -> bool:
        return True


class JointInference(Inference):
    objective: JointObjective
    family: JointFamily
    information: JointInformation

    def _measure_loss(self) -> None:
        self.fitted = None
        self.loss = self.objective.point(self.fit.weights).value / self.design.targets.weight

    def _measure_information(self, is_sandwich: bool) -> None:
        if self.options.hac is not None:
            raise InputError(
                f"{self.family.title} has no errors for rows that follow each other in time. "
                "Cluster by a period instead."
            )
        if why := why_no_errors(self.fit):
            raise NoErrors(why)
        if self.fit.outcome.status == "separated" and self.loss < 0.1 * self.objective.null_value:
            raise NoErrors("Standard errors do not exist, because nearly every row is separated.")
        self.measured = self.objective.design
        self.information = JointInformation(self.objective, self.fit, self.weighting, self.reml)
        self.rank, self.dispersion = self.information.rank, 1.0
        self.residual_df = self.weighting.observations - self.rank

    @property
    def _has_slopes(self) -> bool:
        return len(self.information.reported) > 1

    def _residuals(self) -> Residuals | None:
        """Least squares with no weights has these same slopes, if its target is their negative."""
        if not self.options.groupings:
            return None
        rows = self.information.plain_rows
        rows = replace(
            rows, y=-self.information.point.slopes / rows.weights, offset=None, time=None
        )
        design = Design(MemorySource(rows), names=self.design.names)
        nothing = np.zeros_like(self.fit.weights)
        return _Clusters(design, nothing, Linear(), self.weighting, self.information)

    def _use(self, sandwich: Sandwich, reason: str) -> None:
        family = self.family
        if sandwich.uses_leverage:
            raise InputError(
                f"HC2 and HC3 need each row's leverage, and {family.title} has none. Use --robust."
            )
        if sandwich.kind == "robust" and family.independent_unit:
            sandwich = Clustered([Grouping(family.independent_unit, _set_of)])
        elif sandwich.kind == "robust" and not isinstance(self.options.robust, str):
            sandwich = sandwich if family.scales_sandwiches else Unequal("HC0")
        super()._use(sandwich, reason)

    @cached_property
    def _where_wald_fails(self) -> list[int]:
        is_plain = self.kind == "classical" and not (self.reml or self.options.classical)
        if not (is_plain and self.fit.outcome.status == "converged"):
            return []
        assert self.errors is not None
        return self._likelihood_ratios.where_wald_fails(self.errors[0])

    @property
    def threshold_root(self) -> Array | None:
        covariance = self.covariance
        return covariance.threshold_root if isinstance(covariance, JointCovariance) else None

    def assumption_tests(self, groups: Mapping[str, Array]) -> dict[str, Test]:
        if not self.covariance or self.reml or self.fit.outcome.status != "converged":
            return {}
        return self.information.departures(groups)

    def figures(self) -> dict[str, float]:
        if not self.covariance:
            return {}
        likelihood, weighting = self.objective.rows.likelihood, self.weighting
        figures = {"deviance": 2 * self.loss * weighting.information}
        figures["residual_df"] = self.residual_df
        if weighting.kind != "sampling":  # there is no likelihood of a weighted sample
            scale = weighting.information / self.design.targets.weight
            lost = figures["deviance"] + 2 * likelihood.constant * scale
            count = likelihood.observations(weighting.kind == "count")
            figures |= {"log_likelihood": -lost / 2, "aic": lost + 2 * self.rank}
            figures["bic"] = lost + math.log(count) * self.rank
        return {name: float(value) for name, value in figures.items()}


def _set_of(block: Block) -> Array:
    return numbered_strata(block).astype(np.float64)


def inference_class(fit: Fit) -> type[Inference]:
    return JointInference if fit.recipe.family.is_joint else Inference
