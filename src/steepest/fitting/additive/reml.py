"""Newton's method for an additive model, with each variance chosen by REML as it goes.

A component's coordinates u have the prior variance θ·φ, where φ is the dispersion. At the maximum
of the restricted likelihood, θ·φ = Σu² / (the component's effective degrees of freedom), which is
used as an update (MacKay's). Outside least squares, it is applied to each step's quadratic model.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np

from steepest.data.block import Array
from steepest.fitting.additive.problem import Problem
from steepest.fitting.additive.system import System
from steepest.fitting.diagnosis import independent_columns
from steepest.fitting.fit import has_settled
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.line_search import halve

TOLERANCE = 1e-8
_FAINT = 0.02  # degrees of freedom. A shape or a component that can take up less is left at zero
_MOST_STEPS = 100
_PROBES = 3
_CHEAP = 150  # factored coordinates, up to which the variances are found to many digits


class Reml:
    """The state of one fit. A text's variance is not chosen here, and starts at zero."""

    def __init__(
        self, problem: Problem, recipe: Recipe, observations: float, earlier: Reml | None = None
    ) -> None:
        self.problem = problem
        self.layout = problem.layout
        self.recipe = recipe
        self.observations = observations
        layout, family, design = self.layout, problem.family, problem.design
        usual = 0.3 / max(1, len(layout.components)) / family.typical_curvature(design.targets)
        self.variances = np.where(layout.is_text, 0.0, usual)
        u = np.zeros((family.n_scores, layout.size))
        u[:, 0] = family.null_intercepts(design) if recipe.fit_intercept else 0
        self.null_loss = family.constant_loss(u[:, 0], design) * design.targets.weight
        if earlier:
            self._inherit(earlier, u)
        elif family.estimates_shape:
            self._reshape(u)
        self.here = problem.at(u)
        self.is_held = self._aliased()
        self.is_overdispersed = family.overdispersion_cure(design) is not None
        self.dispersion, self.gap = 1.0, math.inf
        self.freedoms = np.zeros(len(layout.components))
        self.systems: list[System] = []
        self.precision = np.zeros(layout.size)
        self.spreads = np.zeros_like(u)
        self.step = np.zeros_like(u)

    def _inherit(self, earlier: Reml, u: Array) -> None:
        """Start from an earlier fit of some of the same terms."""
        known = dict(zip(earlier.layout.components, earlier.variances))
        self.variances = np.array(
            [
                known.get(*with_default)
                for with_default in zip(self.layout.components, self.variances)
            ],
            np.float64,
        )
        starts = {
            s.title: start
            for s, start in zip(earlier.layout.spans, earlier.layout.starts)
            if s.sizes
        }
        for span, start in zip(self.layout.spans, self.layout.starts):
            if span.title in starts:
                u[:, start : start + span.size] = earlier.here.u[:, starts[span.title] :][
                    :, : span.size
                ]
        u[:, self.layout.is_free] = earlier.here.u[:, earlier.layout.is_free]
        if np.any(
            shift := self.problem.shift[self.layout.free_columns[1:]]
            - earlier.problem.shift[earlier.layout.free_columns[1:]]
        ):
            u[:, 0] += u[:, self.layout.is_free][:, 1:] @ shift
        self.recipe, self.problem.family = earlier.recipe, earlier.problem.family

    def _aliased(self) -> Array:
        """Mark the unpenalised coordinates that earlier ones determine."""
        free = np.flatnonzero(self.layout.is_free)[not self.recipe.fit_intercept :]
        matrix = self.here.curvatures[0].factored[np.ix_(free, free)]
        is_held = self.layout.is_free.copy()
        is_held[free[independent_columns(matrix, matrix.diagonal())]] = False
        return is_held

    def _reshape(self, u: Array) -> bool:
        """Estimate the family's shape afresh, and return whether it has settled."""
        weights = self.problem.weights(u)
        earlier = self.recipe.shape
        fitted = self.problem.design.scored(lambda block: block.scores(weights))
        self.recipe = replace(self.recipe, shape=self.problem.family.best_shape(fitted))
        self.problem.family = self.recipe.family
        assert self.recipe.shape
        return has_settled(self.recipe.shape, earlier, 1e-6)

    def penalty(self, u: Array) -> float:
        return float((u**2 @ np.where(np.isinf(self.precision), 0.0, self.precision)).sum() / 2)

    @property
    def value(self) -> float:
        return self.here.loss + self.penalty(self.here.u)

    @property
    def freedom(self) -> float:
        """Return the effective number of coefficients."""
        free = np.count_nonzero(self.layout.is_free & ~self.is_held)
        return float(free * max(1, len(self.here.u) - 1) + self.freedoms.sum())

    def by_term(self) -> dict[str, float]:
        """Return the effective degrees of freedom of each penalised term."""
        term_freedoms = dict.fromkeys((title for title, _ in self.layout.components), 0.0)
        for (title, _), freedom in zip(self.layout.components, self.freedoms.tolist()):
            term_freedoms[title] += freedom
        return term_freedoms

    def factorise(self) -> None:
        layout, curvatures = self.layout, self.here.curvatures
        prior = np.append(self.variances, np.inf)[layout.component]
        reach = prior * np.max([curvature.diagonal for curvature in curvatures], axis=0)
        is_out = self.is_held | (prior == 0) | (layout.is_shape & (reach < self._faint))
        self.precision = np.where(is_out, np.inf, 1 / prior)
        self.systems = [System(layout, curvature, self.precision) for curvature in curvatures]

    @property
    def _faint(self) -> float:
        return _FAINT if self.layout.n_factored > _CHEAP else _FAINT / 100

    def _newton(self, accuracy: float) -> tuple[Array, Array]:
        """Return the minimum of the quadratic model about `here`, and its gradient there."""
        here, is_out = self.here, np.isinf(self.precision)
        start = np.where(is_out, 0.0, here.u)
        gradient = here.gradient
        held = np.where(is_out, 0.0, self.precision)
        if (start != here.u).any():
            gradient = gradient + self.problem.times_hessian(here, start - here.u)
        wanted = np.where(is_out, 0.0, -(gradient + held * start))
        aim = start + self.problem.solve(here, self.systems, self.precision, wanted, accuracy)
        return aim, -held * aim

    def _loss_at(self, aim: Array, gradient: Array) -> float:
        """Return the loss at `aim` by the quadratic model.

        The model's gradient is known only where `aim` is free to move.
        """
        here, move = self.here, aim - self.here.u
        if (here.u[:, np.isinf(self.precision)] != 0).any():
            gradient = here.gradient + self.problem.times_hessian(here, move)
        return here.loss + float(np.vdot(here.gradient + gradient, move)) / 2

    def _measure(self, aim: Array, loss: float) -> None:
        """Measure the degrees of freedom and dispersion, at the minimum for these variances."""
        self.spreads = np.array([system.variances() for system in self.systems])
        is_in = np.isfinite(self.precision) & ~self.layout.is_free
        used = np.where(is_in, 1 - self.spreads * np.where(is_in, self.precision, 0), 0.0)
        # The scores of several classes can all move together without changing anything.
        self.freedoms = self.layout.by_component(used) * (1 - 1 / len(aim) if len(aim) > 1 else 1)
        if self.problem.family.estimates_dispersion or self.is_overdispersed:
            misfit = max(
                self.here.pearson * loss / max(self.here.loss, 1e-300), 0.0
            ) + 2 * self.penalty(aim)
            left = max(self.observations - self.freedom + self.freedoms.sum(), 1)
            least = 1.0 if self.is_overdispersed else 1e-12 * self.null_loss / left
            self.dispersion = max(misfit / left, least, 1e-300)

    def _update(self, aim: Array) -> float:
        """Update the variances, and return the largest change, in about its own standard errors."""
        layout, earlier = self.layout, self.variances
        is_live = (self.freedoms > self._faint) | layout.is_text
        wanted = layout.by_component(aim**2) / np.maximum(self.freedoms, 1e-300) / self.dispersion
        most = 1e9 / max(self.here.curvatures[0].diagonal[0], 1e-300)  # which keeps some digits
        wanted = np.where(layout.is_text, earlier, np.minimum(wanted, most))
        is_live |= wanted > earlier
        self.variances = np.where(is_live, wanted, 0.0)
        changes = np.abs(np.log(self.variances[is_live] / earlier[is_live])) * np.sqrt(
            self.freedoms[is_live] / 2
        )
        return float(np.nanmax(changes, initial=0.0))

    def _move(self, aim: Array, is_final: bool = False) -> None:
        """Halve the step until it lowers the objective. Old curvatures serve for a short step."""
        here, problem = self.here, self.problem
        if problem.family.is_quadratic:
            self.here = problem.at(aim, here.curvatures)
            return
        start = np.where(np.isinf(self.precision), 0.0, here.u)
        before = here if (start == here.u).all() else problem.at(start, here.curvatures)
        most = (before.loss + self.penalty(start)) * (1 + 1e-12)
        curvatures = here.curvatures if is_final else ()
        there = halve(
            lambda length: problem.at(start + length * (aim - start), curvatures),
            lambda point: point.loss + self.penalty(point.u) <= most,
        )
        self.here = there or before

    def tune(self, roughly: bool = False) -> None:
        """Choose the variances."""
        problem, family = self.problem, self.problem.family
        is_cheap = self.layout.n_factored <= _CHEAP and not roughly
        enough, steps = (1e-5, _MOST_STEPS) if is_cheap else (0.5 if roughly else 0.25, 25)
        is_direct = family.is_quadratic and problem.is_exact
        for step in range(steps):
            fall = math.inf
            for _ in range(20 * steps if is_direct else 2 if problem.is_exact and step else 1):
                self.factorise()
                aim, gradient = self._newton(1e-3 if not is_cheap else 1e-8)
                loss = self._loss_at(aim, gradient)
                fall = min(fall, self.value - loss - self.penalty(aim))
                self._measure(aim, loss)
                if (change := self._update(aim)) < enough:
                    break
            is_near = abs(fall) < enough * self.dispersion * max(1, self.freedom) / 4
            if family.estimates_shape:
                self._reshape(aim)
                self.here = problem.at(self.here.u, self.here.curvatures)
            self._move(aim, is_near and change < enough)
            if is_direct or (is_near and change < enough):
                return

    def finish(self, tolerance: float = TOLERANCE) -> None:
        """Find the minimum for these variances, and measure the gap."""
        self.factorise()
        earlier, is_fresh = math.inf, self.problem.family.is_quadratic
        for _ in range(_MOST_STEPS):
            is_settled = not self.problem.family.estimates_shape or self._reshape(self.here.u)
            if self.problem.family.estimates_shape:
                self.here = self.problem.at(self.here.u, self.here.curvatures)
            aim, gradient = self._newton(1e-6)
            fall = abs(self.value - self._loss_at(aim, gradient) - self.penalty(aim))
            self.step, self.gap = (
                aim - self.here.u,
                fall / max(self.value, 1e-12 * self.null_loss, 1e-300),
            )
            if (
                self.gap <= tolerance
                and is_settled
                and not self.here.u[:, np.isinf(self.precision)].any()
            ):
                break
            is_stale = fall > earlier / 20 and not is_fresh  # the curvatures are too old to serve
            self._move(aim, not is_stale)
            if is_stale:
                self.systems = [
                    System(self.layout, curvature, self.precision)
                    for curvature in self.here.curvatures
                ]
            earlier = fall

    def conclude(self) -> None:
        """Work out the degrees of freedom and the dispersion, after `finish`."""
        if self.layout.is_free.sum() > 1 and not self.problem.family.is_quadratic:
            self.here = self.problem.at(self.here.u)  # standard errors need the latest curvature
            self.systems = [
                System(self.layout, curvature, self.precision) for curvature in self.here.curvatures
            ]
        self._measure(self.here.u, self.here.loss)
        is_apart = (np.arange(self.layout.size) >= self.layout.n_exact) & np.isfinite(
            self.precision
        )
        if is_apart.any():  # their diagonal overstates it, so random probes measure the trace
            rng = np.random.default_rng(0)
            used = np.zeros_like(self.here.u)
            for _ in range(_PROBES):
                probe = rng.choice([-1.0, 1.0], used.shape) * is_apart
                solved = self.problem.solve(self.here, self.systems, self.precision, probe, 1e-8)
                used += (
                    is_apart - probe * solved * np.where(is_apart, self.precision, 0)
                ) / _PROBES
            probed_freedoms = np.maximum(self.layout.by_component(used), 0)
            self.freedoms = np.where(
                self.layout.by_component(is_apart[None]) > 0, probed_freedoms, self.freedoms
            )

    def for_errors(self, is_sandwich: bool) -> Reml:
        """Return the same fit, with the curvatures that its family's standard errors need."""
        family = self.problem.family.for_errors(is_sandwich)
        if family is self.problem.family:
            return self
        other = copy.copy(self)
        other.problem = copy.copy(self.problem)
        other.problem.family = family
        other.here = other.problem.at(self.here.u)
        other.systems = [
            System(self.layout, curvature, self.precision) for curvature in other.here.curvatures
        ]
        return other

    def evidence(self) -> tuple[float, Array]:
        """Return twice the log likelihood ratio for all the components together, and for each.

        The first is against a model with only the unpenalised terms.
        """
        layout, u = self.layout, self.here.u
        is_in = np.isfinite(self.precision) & ~layout.is_free
        shrink = np.where(is_in, self.spreads * np.where(is_in, self.precision, 0), 1.0)
        by_coordinate = np.where(
            is_in, u**2 / np.maximum(self.spreads, 1e-300) / self.dispersion, 0.0
        ) + np.log(shrink)
        free = np.flatnonzero(layout.is_free & ~self.is_held)
        cost = sum(
            system.log_determinant()
            - np.log(self.precision[is_in]).sum()
            - np.linalg.slogdet(curvature.factored[np.ix_(free, free)])[1]
            for system, curvature in zip(self.systems, self.here.curvatures)
        )
        scale = 1 - 1 / len(u) if len(u) > 1 else 1
        return 2 * (
            self.null_loss - self.value
        ) / self.dispersion - cost * scale, layout.by_component(by_coordinate)
