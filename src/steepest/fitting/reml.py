"""Chooses the ridge of each term block by restricted maximum likelihood (REML).

A component's coordinates u have the prior variance θ·φ, where φ is the dispersion. At the maximum
of the restricted likelihood, θ·φ = Σu² / (the component's effective degrees of freedom), which is
used as an update (MacKay's). It needs only the quadratic model of the loss, so the rows are read
again only after a step of the weights.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.families.base import Family
from steepest.fitting.diagnosis import independent_columns
from steepest.fitting.fit import fit_settled
from steepest.fitting.objective import Penalty, term_objective_for
from steepest.fitting.objective.blocks import Layout, Ridges, TermBlock
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.blocked import BlockHessian, BlockNewton
from steepest.fitting.solvers.bounded import Bounded
from steepest.fitting.solvers.line_search import backtrack

_FAINT = 0.02  # degrees of freedom. A shape or a component that can take up less is left at zero
_MOST_STEPS = 100
_PROBES = 3
_CHEAP = 150  # factored coordinates, up to which the variances are found to many digits


class Reml:
    """The variances of a model's blocks, with the weights that go with them.

    A text's variance is not chosen here, and starts at zero.
    """

    hessian: BlockHessian  # for the latest variances
    spreads: Array  # the diagonal of its inverse
    settles_shape = False  # whether `tune` leaves the family's shape as it should stay
    bounded: Bounded | None = None  # how the bounds of any blocks hold back the last `fit`

    def __init__(
        self,
        design: Design,
        blocks: Sequence[TermBlock],
        recipe: Recipe,
        observations: float,
        earlier: Reml | None = None,
    ) -> None:
        self.layout = layout = Layout(blocks)
        self.design, self.recipe, self.observations = design, recipe, observations
        family = recipe.family_for(design.n_classes)
        penalty = Penalty(ridges=Ridges(layout, np.zeros(layout.size)))
        self.objective = term_objective_for(design, family, penalty, recipe.fit_intercept)

        usual = 0.3 / max(1, len(layout.components)) / family.typical_curvature(design.targets)
        self.variances = np.where(layout.is_text, 0.0, usual)
        self.weights = self.objective.null_weights()
        if len(self.weights) > 1:
            self.weights -= self.weights.mean(axis=0)
        self.null_loss = self.objective.null_value * design.targets.weight
        if earlier:
            self._inherit(earlier)
        elif family.estimates_shape:
            self._reshape(self.weights)

        self.loss = self.objective.mean_loss(self.weights)
        self.matrices = self.objective.hessians(self.weights)
        self.is_aliased = self._aliased()
        self.is_overdispersed = family.can_be_overdispersed(design)
        self.dispersion = 1.0
        self.freedoms = np.zeros(len(layout.components))

    def _inherit(self, earlier: Reml) -> None:
        """Start from an earlier fit of some of the same terms."""
        layout = self.layout
        known = dict(zip(earlier.layout.components, earlier.variances))
        for k, component in enumerate(layout.components):
            self.variances[k] = known.get(component, self.variances[k])

        # The two may measure the intercept at different centres.
        plain = earlier.objective.to_user(earlier.weights)[:, earlier.layout.free_columns]
        plain[:, -1] += plain[:, :-1] @ self.objective.centre[layout.free_columns[:-1]]
        self.weights[:, layout.is_free] = plain
        starts = {
            (block.title, block.size): start
            for block, start in zip(earlier.layout.blocks, earlier.layout.starts)
        }
        for block, start in zip(layout.blocks, layout.starts):
            if block.is_penalised and (block.title, block.size) in starts:
                inherited = earlier.weights[:, starts[block.title, block.size] :][:, : block.size]
                self.weights[:, start : start + block.size] = inherited
        self._use(replace(self.recipe, shape=earlier.recipe.shape))

    def _use(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.objective = self.objective.with_family(recipe.family_for(self.design.n_classes))

    def _reshape(self, weights: Array) -> None:
        plain = self.objective.to_user(weights)
        self._use(self.recipe.with_best_shape(self.design, lambda block: block.scores(plain)))

    def _aliased(self) -> Array:
        """Mark the unpenalised coordinates that earlier ones determine."""
        layout = self.layout
        free = np.flatnonzero(layout.is_free[layout.dense])[not self.recipe.fit_intercept :]
        matrix = self.matrices[0].dense[np.ix_(free, free)]
        is_aliased = layout.is_free.copy()
        is_aliased[layout.dense[free[independent_columns(matrix, matrix.diagonal())]]] = False
        return is_aliased

    # What is known of the fit so far.

    @property
    def family(self) -> Family:
        return self.objective.family

    @property
    def summed_loss(self) -> float:
        return self.loss.value * self.design.targets.weight

    def _penalty(self, weights: Array) -> float:
        return self.objective.penalty_at(weights) * self.design.targets.weight

    @property
    def freedom(self) -> float:
        """Return the effective number of coefficients."""
        free = np.count_nonzero(self.layout.is_free & ~self.is_aliased)
        return float(free * max(1, len(self.weights) - 1) + self.freedoms.sum())

    def by_term(self) -> dict[str, float]:
        """Return the effective degrees of freedom of each penalised term."""
        return self._summed_by_term(self.freedoms)

    def _summed_by_term(self, by_component: Array) -> dict[str, float]:
        sums = dict.fromkeys((title for title, _ in self.layout.components), 0.0)
        for (title, _), value in zip(self.layout.components, by_component.tolist()):
            sums[title] += value
        return sums

    def costs_of_bounds(self) -> dict[str, tuple[float, float]]:
        """Return, by term, twice the log likelihood and the freedom that its bounds take away."""
        if not self.bounded:
            return {}
        costs, freedoms = (
            self._summed_by_term(self.layout.by_component(values[None]))
            for values in (self.bounded.costs, self.bounded.held_shares(self.hessian.ridge))
        )
        return {title: (max(costs[title], 0) / self.dispersion, freedoms[title]) for title in costs}

    @property
    def _is_shrunk(self) -> Array:
        """Mark the coordinates that have a ridge, but are not held at zero."""
        return np.asarray(~(self.objective.is_held | self.layout.is_free))

    @property
    def _share_of_scores(self) -> float:
        """The scores of several classes can all move together without changing anything."""
        return 1 - 1 / len(self.weights) if len(self.weights) > 1 else 1.0

    # Choosing the variances.

    def tune(self, roughly: bool = False) -> None:
        """Update the variances on the quadratic model, and step the weights, in turn."""
        is_cheap = len(self.layout.dense) <= _CHEAP and not roughly
        enough, steps = (1e-5, _MOST_STEPS) if is_cheap else (0.5 if roughly else 0.25, 25)
        for step in range(steps):
            fall, updates = math.inf, 0
            misfit_ratio = self._pearson_over_loss()
            while True:
                self._factorise()
                aim, loss = self._minimum(1e-8 if is_cheap else 1e-3)
                value = self.summed_loss + self._penalty(self.weights)
                fall = min(fall, value - loss - self._penalty(aim))
                self._measure(aim, misfit_ratio * loss)
                change, updates = self._update(aim), updates + 1
                # An inexact model is not worth more than an update or two.
                is_direct = self.family.is_quadratic and self.hessian.is_exact
                most = 20 * steps if is_direct else 2 if self.hessian.is_exact and step else 1
                if change < enough or updates >= most:
                    break
            is_near = abs(fall) < enough * self.dispersion * max(1, self.freedom) / 4
            self._step_to(aim)
            if is_direct or (is_near and change < enough):
                return
            if not self.family.is_quadratic:
                self.matrices = self.objective.hessians(self.weights)

    @property
    def _faint(self) -> float:
        return _FAINT if len(self.layout.dense) > _CHEAP else _FAINT / 100

    def _factorise(self) -> None:
        layout = self.layout
        prior = np.append(self.variances, np.inf)[layout.component]
        reach = prior * np.max([matrix.diagonal for matrix in self.matrices], axis=0)
        is_held = self.is_aliased | (prior == 0) | (layout.is_shape & (reach < self._faint))
        self.objective = self.objective.with_precision(np.where(is_held, np.inf, 1 / prior))
        self.hessian = BlockHessian(self.objective, self.weights, self.matrices)

    def _minimum(self, accuracy: float) -> tuple[Array, float]:
        """Return the minimum of the quadratic model, and the summed loss there by that model."""
        hessian, weights = self.hessian, self.weights
        slope = self.loss.gradient * self.design.targets.weight
        start = np.where(self.objective.is_held, 0.0, weights)
        has_jumped = (start != weights).any()
        at_start = slope + hessian.loss_times(start - weights) if has_jumped else slope
        aim = start + hessian.step(at_start + hessian.ridge * start, accuracy)
        # Where a coordinate is free to move, the loss's slope at the minimum offsets its ridge.
        at_aim = slope + hessian.loss_times(aim - weights) if has_jumped else -hessian.ridge * aim
        return aim, self.summed_loss + float(np.vdot(slope + at_aim, aim - weights)) / 2

    @property
    def _has_dispersion(self) -> bool:
        return self.family.estimates_dispersion or self.is_overdispersed

    def _pearson_over_loss(self) -> float:
        if self.family.is_quadratic or not self._has_dispersion:
            return 2.0
        work = partial(_pearson, self.family, self.objective.for_blocks(self.weights))
        return float(self.design.total(work, self.objective.source)) / max(self.summed_loss, 1e-300)

    def _measure(self, weights: Array, pearson: float) -> None:
        """Measure the degrees of freedom and dispersion, at the minimum for these variances."""
        self.spreads = np.array([factor.inverse_diagonal() for factor in self.hessian.factors])
        used = np.where(self._is_shrunk, 1 - self.spreads * self.hessian.ridge, 0.0)
        self.freedoms = self.layout.by_component(used) * self._share_of_scores
        if self._has_dispersion:
            misfit = max(pearson, 0.0) + 2 * self._penalty(weights)
            left = max(self.observations - self.freedom + self.freedoms.sum(), 1)
            least = 1.0 if self.is_overdispersed else 1e-12 * self.null_loss / left
            self.dispersion = max(misfit / left, least, 1e-300)

    def _update(self, aim: Array) -> float:
        """Update the variances, and return the largest change, in about its own standard errors."""
        layout, earlier = self.layout, self.variances
        wanted = layout.by_component(aim**2) / np.maximum(self.freedoms, 1e-300) / self.dispersion
        most = 1e9 / max(self.matrices[0].diagonal[-1], 1e-300)  # which keeps some digits
        wanted = np.where(layout.is_text, earlier, np.minimum(wanted, most))
        is_live = (self.freedoms > self._faint) | layout.is_text | (wanted > earlier)
        self.variances = np.where(is_live, wanted, 0.0)
        ratios = self.variances[is_live] / earlier[is_live]
        changes = np.abs(np.log(ratios)) * np.sqrt(self.freedoms[is_live] / 2)
        return float(np.nanmax(changes, initial=0.0))

    def _step_to(self, aim: Array) -> None:
        if self.family.estimates_shape:
            self._reshape(aim)
        objective = self.objective
        if self.family.is_quadratic:
            self.weights, self.loss = aim, objective.mean_loss(aim)
            return
        start = np.where(objective.is_held, 0.0, self.weights)
        if self.family.estimates_shape or (start != self.weights).any():
            self.weights, self.loss = start, objective.mean_loss(start)
        here = objective.with_penalty(start, self.loss)
        accepted = backtrack(objective, start, here, lambda length: start + length * (aim - start))
        if accepted:
            self.weights, there, _ = accepted
            assert there.loss
            self.loss = there.loss

    # Fitting with them.

    def fit(self) -> Fit:
        """Find the minimum for the variances as they are."""
        self._factorise()
        self.hessian.weights = np.where(self.objective.is_held, 0.0, self.weights)
        solver = BlockNewton(self.hessian)
        fit = fit_settled(self.design, self.recipe, solver=solver, keeps_shape=self.settles_shape)
        self.hessian, self.recipe, self.bounded = solver.hessian, fit.recipe, solver.bounded
        self.objective, self.weights = self.hessian.objective, self.hessian.weights
        self.matrices = list(self.hessian.matrices)
        penalty = self.objective.penalty_at(self.weights)
        self.loss = replace(self.loss, value=fit.trace.loss[-1] - penalty)
        return fit

    def conclude(self) -> None:
        """Work out the degrees of freedom and the dispersion, after `fit`."""
        self._measure(self.weights, self._pearson_over_loss() * self.summed_loss)
        if self.bounded:
            held = self.layout.by_component(self.bounded.held_shares(self.hessian.ridge)[None])
            self.freedoms = np.maximum(self.freedoms - held, 0)
        is_iterated = np.zeros(self.layout.size, bool)
        is_iterated[self.layout.iterated] = ~self.objective.is_held[self.layout.iterated]
        if not is_iterated.any():
            return
        # Their diagonal overstates their freedom, so random probes measure the trace.
        rng = np.random.default_rng(0)
        used = np.zeros_like(self.weights)
        for _ in range(_PROBES):
            probe = rng.choice([-1.0, 1.0], used.shape) * is_iterated
            solved = self.hessian.solve(probe, 1e-8)
            used += (is_iterated - probe * solved * self.hessian.ridge) / _PROBES
        is_probed = self.layout.by_component(is_iterated[None]) > 0
        self.freedoms[is_probed] = np.maximum(self.layout.by_component(used), 0)[is_probed]

    def evidence(self) -> tuple[float, Array]:
        """Return twice the log likelihood ratio for all the components together, and for each.

        The first is against a model with only the unpenalised terms.
        """
        layout, is_shrunk, ridge = self.layout, self._is_shrunk, self.hessian.ridge
        gains = self.weights**2 / np.maximum(self.spreads, 1e-300) / self.dispersion
        costs = -np.log(np.where(is_shrunk, self.spreads * ridge, 1.0))
        by_component = layout.by_component(np.where(is_shrunk, gains, 0.0) - costs)

        free = np.flatnonzero((layout.is_free & ~self.is_aliased)[layout.dense])
        cost = 0.0
        for factor, matrix in zip(self.hessian.factors, self.hessian.matrices):
            cost += factor.log_determinant() - np.log(ridge[is_shrunk]).sum()
            cost -= np.linalg.slogdet(matrix.dense[np.ix_(free, free)])[1]
        fall = self.null_loss - self.summed_loss - self._penalty(self.weights)
        return 2 * fall / self.dispersion - cost * self._share_of_scores, by_component


def _pearson(family: Family, weights: Array, block: Block) -> float:
    block = block.counted()
    return float(block.weights @ family.pearson(block.scores(weights)[:, 0], block.y))
