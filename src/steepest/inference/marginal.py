"""The tests and the likelihood of a model whose groups' effects are integrated out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.errors import listing
from steepest.families.base import Family
from steepest.fitting.mixed.marginal import Marginal
from steepest.fitting.mixed.model import Mixed
from steepest.fitting.outcome import Fit
from steepest.fitting.reml import Reml
from steepest.inference.clusters import Grouping
from steepest.inference.errors import ErrorOptions
from steepest.inference.hypotheses import Test
from steepest.inference.inference import Inference
from steepest.inference.information import Information
from steepest.inference.random_effects import MixedInformation, groups_in
from steepest.inference.satterthwaite import UNLIMITED, Satterthwaite
from steepest.notes import Note, Option, decision

_FEW = 13  # degrees of freedom, below which t gives an interval over 10% wider than z does


class MarginalInference(Inference):
    """This serves least squares with `re()`, and is the base of that for random effects."""

    reml: Reml

    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        options: ErrorOptions,
        reml: Reml,
        marginal: Marginal,
    ) -> None:
        self.marginal = marginal
        super().__init__(design, fit, classes, options, None, reml)

    @cached_property
    def _of_variances(self) -> Satterthwaite | None:
        """A sandwich cannot know more of the variance between groups than the groups show."""
        if self.errors is None:
            return None
        places, shift = self.information.reported, np.append(self.reml.objective.shift, 0.0)
        to_zero = np.eye(len(places)) - np.outer(places == len(shift) - 1, shift[places])
        covariance = to_zero @ self.marginal.point.covariance @ to_zero.T
        wobbles = to_zero @ self.marginal.wobbles() @ to_zero.T
        most = min(self.meat.freedom or UNLIMITED, UNLIMITED) if self.meat else UNLIMITED
        return Satterthwaite(places, covariance, wobbles, float(most))

    @property
    def satterthwaite(self) -> Satterthwaite | None:
        return self._of_variances if self.marginal.is_restricted else None

    @property
    def own_freedoms(self) -> dict[int, float]:
        return self.satterthwaite.of_weights() if self.satterthwaite else super().own_freedoms

    def test_freedoms(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, float]:
        freedoms = {}
        for name, columns in groups.items() if self.satterthwaite else ():
            assert self.satterthwaite
            if len(columns) and np.isin(columns, self.satterthwaite.places).all():
                above = [groups[other] for other in groups if members[name] < members[other]]
                freedoms[name] = self.satterthwaite.of_term(columns, np.concatenate([[], *above]))
        return freedoms

    def tests(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, Test]:
        tests = super().tests(groups, members)
        for name, freedom in self.test_freedoms(groups, members).items():
            statistic, df, _ = tests[name]
            tests[name] = Test.of(statistic * df, df, freedom)
        return tests

    def figures(self) -> dict[str, float]:
        """Beside curves alone the likelihood is of the fitted rows, and `re()` keeps to that."""
        layout = self.reml.layout
        has_curves = any(own.is_penalised and not own.is_shrunk_label for own in layout.blocks)
        figures = super().figures()
        return figures if has_curves else figures | self._likelihood(figures)

    @property
    def _parameters(self) -> int:
        return len(self.marginal.criterion.free) + self.marginal.covariances.size

    def _likelihood(self, usual: Mapping[str, float]) -> dict[str, float]:
        """Return the figures of maximum likelihood, since REML cannot compare unlike terms."""
        if "log_likelihood" not in usual:
            return {}
        point, weighting = self.marginal.most_likely, self.weighting
        loss = point.penalised_loss / self.design.targets.weight
        count = (
            weighting.observations if self.family.estimates_dispersion else weighting.information
        )
        of_rows = self.family.goodness(loss, loss, count, self.design).log_likelihood
        assert of_rows is not None
        if weighting.kind == "precision" and self.family.is_quadratic:
            of_rows += weighting.log_sum / 2
        deviance = point.log_determinant - 2 * float(of_rows)
        size = self._parameters + self.family.extra_parameters
        return {
            "log_likelihood": -deviance / 2,
            "aic": deviance + 2 * size,
            "bic": deviance + math.log(weighting.observations) * size,
        }


class MixedInference(MarginalInference):
    reml: Mixed
    information: MixedInformation

    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        options: ErrorOptions,
        reml: Mixed,
    ) -> None:
        # The groups have effects already, so only what those leave can call for clustering.
        groupings = {grouping.name: grouping for grouping in options.groupings}
        for block in (block for block in reml.layout.blocks if block.grouping):
            groupings[block.grouping] = Grouping(block.grouping, partial(groups_in, block), True)
        options = replace(options, groupings=list(groupings.values()))
        super().__init__(design, fit, classes, options, reml, reml.marginal)

    def _block_information(self, reml: Reml, family: Family) -> Information:
        return MixedInformation(reml, self.design, family, self.fit, self.weighting)

    @property
    def random_effects(self) -> list[tuple[Array, Array | None]]:
        covariances = self.reml.random_covariances()
        if not self.covariance:
            return [(covariance, None) for covariance in covariances]
        return list(zip(covariances, self.information.conditional_covariances()))

    @cached_property
    def _resting_on_few_groups(self) -> dict[int, float]:
        """Return the degrees of freedom of the slopes for which glmer's z would mislead.

        Maximum likelihood does not allow for the weights that are fitted to those same groups, so
        each of them costs one more.
        """
        if self.marginal.is_restricted or self.options.classical or not self._of_variances:
            return {}
        freedoms = replace(self._of_variances, most=UNLIMITED).of_weights()
        left = {
            place: max(1.0, freedom - sum(other <= 2 * freedom for other in freedoms.values()))
            for place, freedom in freedoms.items()
            if freedom < 3 * _FEW and place < self.design.width
        }
        return {
            place: freedom for place, freedom in left.items() if freedom < min(_FEW, self.freedom)
        }

    @property
    def own_freedoms(self) -> dict[int, float]:
        return self._resting_on_few_groups or super().own_freedoms

    def _notes_on_kind(self) -> Iterator[Note]:
        yield from super()._notes_on_kind()
        if names := [self.design.names[j] for j in self._resting_on_few_groups]:
            yield decision(
                f"The tests and intervals of {listing(names)} use t, because few groups settle "
                "them.",
                "{} gives glmer's z.",
                Option("classical"),
            )

    def figures(self) -> dict[str, float]:
        figures = Inference.figures(self)
        figures |= self._likelihood(figures)
        figures.pop("adjusted_r2", None)
        figures["residual_df"] = self.weighting.observations - self._parameters
        if "log_likelihood" in figures:
            figures["deviance"] = -2 * figures["log_likelihood"]
        if self.marginal.is_restricted:
            weighting = self.weighting
            # Each row's weight is its precision, unless it counts copies.
            logs = weighting.log_sum + weighting.rows * math.log(
                weighting.information / weighting.rows
            )
            figures["reml_criterion"] = self.marginal.point.value - logs * (
                weighting.kind != "count"
            )
        return figures
