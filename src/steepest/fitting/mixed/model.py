"""Chooses the covariances of random effects, with the variances of any curves beside them.

`Reml`'s own updates come close, taking the effects as independent. Newton's method then finds the
minimum of the exact criterion, and the weights are fitted for those covariances as for any ridges.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.errors import InputError
from steepest.fitting.factor import Factor
from steepest.fitting.mixed.covariances import Covariances, Shared
from steepest.fitting.mixed.criteria import Criterion, Expansion, Profiled
from steepest.fitting.mixed.laplace import Laplace
from steepest.fitting.mixed.marginal import Marginal, expansion_of
from steepest.fitting.mixed.search import Minimum, minimise
from steepest.fitting.objective.blocks import TermBlock
from steepest.fitting.objective.turns import Turn
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.reml import Reml

_LEAST_START = 0.05  # of a variance, in the units of θ. Zero is stationary, so no search leaves it


class Mixed(Reml):
    settles_shape = True
    criterion: Criterion
    minimum: Minimum

    def __init__(
        self,
        design: Design,
        blocks: Sequence[TermBlock],
        recipe: Recipe,
        observations: float,
        earlier: Reml | None = None,
    ) -> None:
        super().__init__(design, blocks, recipe, observations, earlier)
        self.is_overdispersed = False  # the likelihood is the family's own
        self.covariances = Covariances(self.layout, self.matrices[0], self.is_aliased)
        self._turn_to(self.covariances.turn())
        for shared in self.random:
            self.variances[shared.components] = max(
                shared.unit, self.variances[shared.components[0]]
            )

    @property
    def random(self) -> list[Shared]:
        """Return the covariances of the random terms, which come before those of the curves."""
        return self.covariances.shared[: self.layout.random_terms]

    @property
    def _faint(self) -> float:
        return 1e-9

    def _turn_to(self, turn: Turn, expansion: Expansion | None = None) -> None:
        expansion, total = expansion or expansion_of(self), self.design.targets.weight
        self.objective = self.objective.turned(turn)
        self.layout, self.matrices = self.objective.layout, [turn.around(expansion.matrix)]
        self.weights = turn.inverse.times(expansion.weights[None])
        gradient = turn.transposed.times(expansion.gradient[None]) / total
        self.loss = replace(self.loss, value=expansion.value / total, gradient=gradient)

    # Choosing the covariances.

    def tune(self, roughly: bool = False) -> None:
        self._require_room_to_vary()
        super().tune(roughly=True)
        self._require_noise()
        covariances, expansion = self.covariances, expansion_of(self)
        start = covariances.parameters(self._rough_covariances(), _LEAST_START)
        if self.family.is_quadratic:
            self.criterion = Profiled(covariances, self.observations, is_restricted=True)
        else:
            self.criterion = laplace = self._laplace()
            start = laplace.start(start, self.recipe.shape)
        self.minimum = minimise(self.criterion, self.criterion.at(start, expansion))
        self._search_from_above()

        point = self.minimum.point
        prior = covariances.prior(point.parameters, has_zeros=True)
        self._turn_to(prior.turn, point.expansion)
        self.weights, self.variances = point.weights[None].copy(), prior.variances
        if shape := self.criterion.shape_at(point.parameters):
            self._use(replace(self.recipe, shape=shape))
        if point.tilt is not None:
            tilt = np.zeros_like(self.weights)
            tilt[0, self.criterion.free] = point.tilt
            self.objective = self.objective.tilted(tilt, self.weights)

    def _search_from_above(self) -> None:
        """Search again from large variances, if one term may have taken over another's part.

        The likelihood can then have a second maximum, as for `(t || g)` with t far from zero.
        """
        covariances, point = self.covariances, self.minimum.point
        variances = covariances.prior(point.parameters, has_zeros=True).variances
        random = [k for shared in self.random for k in shared.components]
        groupings = {block.grouping for block in self.layout.blocks if block.grouping}
        if len(random) == 1 or (variances[random].all() and len(groupings) == len(self.random)):
            return
        largest = max(variances[own.components].max() / own.unit for own in self.random)
        matrices = [np.eye(len(own.places)) * own.unit * 30 * (1 + largest) for own in self.random]
        start = point.parameters.copy()
        raised = covariances.parameters(matrices)
        start[: len(raised)] = raised
        if np.isfinite((above := self.criterion.at(start, point.expansion)).value):
            other = minimise(self.criterion, above)
            if other.is_reached and other.point.value < point.value - 1e-6:
                self.minimum = other

    def _rough_covariances(self) -> list[Array]:
        """Return the variances so far, with the correlations of the groups' own effects."""
        matrices = []
        for shared in self.covariances.shared:
            effects = self.weights[0, shared.places]
            lengths = np.maximum(np.linalg.norm(effects, axis=1), 1e-300)
            effects = effects * (np.sqrt(self.variances[shared.components]) / lengths)[:, None]
            matrices.append(effects @ effects.T)
        return matrices

    def _laplace(self) -> Laplace:
        free = np.flatnonzero(self.layout.is_free & ~self.is_aliased)
        places = (free + 1) % self.layout.size
        inverse = self.hessian.factors[0].dense_inverse()[np.ix_(places, places)]
        axes = np.linalg.cholesky(inverse * self.dispersion)
        plain = self.objective.turned(Turn())
        return Laplace(self.covariances, self.observations, plain, self.weights[0, free], axes)

    def _title(self, shared: Shared) -> str:
        return self.layout.components[shared.components[0]][0]

    def _require_room_to_vary(self) -> None:
        """Refuse groups whose every difference the ordinary terms already fit."""
        if min(shared.places.shape[1] for shared in self.random) > self.layout.is_free.sum():
            return
        prior = self.covariances.prior(
            self.covariances.parameters(
                [s.unit * np.eye(len(s.places)) for s in self.covariances.shared]
            )
        )
        matrix = prior.turn.around(expansion_of(self).matrix)
        spreads = Factor(matrix, prior.precision).inverse_diagonal()
        for shared in self.random:
            places = shared.places
            if (1 - spreads[places] * prior.precision[places]).sum() < 1e-7 * places.size:
                raise InputError(
                    f"The other terms already fit every difference between the groups of "
                    f"{self._title(shared)}, so its variance cannot be estimated. Keep the groups "
                    "either as a term or as a random effect."
                )

    def _require_noise(self) -> None:
        least = max(
            1e-9 * self._penalty(self.weights),
            self.objective.floor * 1e-8 * self.design.targets.weight,
        )
        if self.family.estimates_dispersion and not self.summed_loss > least:
            raise InputError(
                "The terms and the groups' effects fit every row exactly, so no residual variance "
                "is left. If the target is constant within each group, fit one row for each."
            )

    def fit(self) -> Fit:
        """Fit the weights, and let the verdict cover the covariances too."""
        fit, minimum = super().fit(), self.minimum
        self._require_noise()
        if fit.outcome.status != "converged":
            return fit
        if not minimum.is_reached:
            return fit.unfinished("the variances of the random effects had not settled")
        gap = max(fit.outcome.gap, minimum.fall / self.observations)
        return fit.with_verdict("converged", gap, fit.verdict)

    def conclude(self) -> None:
        super().conclude()
        if not self.family.is_quadratic:
            self.dispersion = self.minimum.point.dispersion

    # What follows from the minimum.

    @property
    def marginal(self) -> Marginal:
        return Marginal(self.criterion, self.minimum.point, self.minimum.curvature)

    def random_covariances(self) -> list[Array]:
        """Return the covariance of each random term's effects."""
        prior = self.covariances.prior(self.minimum.point.parameters, has_zeros=True)
        roots = (shared.basis @ root for shared, root in zip(self.random, prior.roots))
        scales = (shared.unit * self.dispersion for shared in self.random)
        return [root @ root.T * scale for root, scale in zip(roots, scales)]
