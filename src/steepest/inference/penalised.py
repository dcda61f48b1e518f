"""Standard errors beside terms that have penalties of their own."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Array
from steepest.data.design import NARROW, Design
from steepest.errors import InputError, listing
from steepest.fitting.absorbed import Absorbed
from steepest.fitting.additive.reml import Reml
from steepest.fitting.outcome import Fit
from steepest.inference.covariance import Covariance, square_root
from steepest.inference.hypotheses import Test
from steepest.inference.inference import ErrorOptions, Inference
from steepest.inference.sandwich import Gradients
from steepest.notes import Note

_MOST_SOLVED = 200  # unpenalised coefficients, whose errors may each need conjugate gradients
_MOST_EXACT = 300  # coefficients, up to which a model file holds their whole covariance


@dataclass(frozen=True)
class Posterior(Covariance):
    """The posterior covariance of an additive model.

    `root` covers only the unpenalised coefficients, but `of` serves for all of them.
    """

    state: Reml | None = None

    def _solved(self, rows: Array) -> tuple[Array, Array]:
        assert self.state
        along = self.state.layout.from_gradient(self._shifted(rows))
        return along, np.array([self.state.systems[0].solve(row) for row in along])

    def _shifted(self, rows: Array) -> Array:
        assert self.state
        return np.column_stack(
            [rows[:, :-1] - rows[:, -1:] * self.state.problem.shift, rows[:, -1]]
        )

    def of(self, rows: Array) -> Array:
        assert self.state
        along, solved = self._solved(np.atleast_2d(rows))
        return np.asarray(
            np.sqrt((along * solved).sum(axis=1) * self.state.dispersion).reshape(rows.shape[:-1])
        )

    def for_intervals(self) -> tuple[Covariance, bool]:
        assert self.state
        state, size = self.state, len(self.centre) + 1
        if size <= _MOST_EXACT and state.problem.is_exact:
            along, solved = self._solved(np.eye(size))
            return replace(self, root=square_root(along @ solved.T * state.dispersion)), True
        # The leverages add up to the degrees of freedom, which gives a score's mean variance.
        root = np.zeros((size, 1))
        root[-1] = math.sqrt(
            state.dispersion * state.freedom / state.here.curvatures[0].diagonal[0]
        )
        return replace(self, root=root), False


class AdditiveInference(Inference):
    """Only the unpenalised terms get standard errors. They allow for the penalised ones."""

    def __init__(
        self,
        design: Design,
        fit: Fit,
        classes: list[str] | None,
        options: ErrorOptions,
        state: Reml,
        absorbed: Absorbed | None,
    ) -> None:
        self.state = state
        super().__init__(design, fit, classes, options, absorbed)

    def _find_covariance(self) -> str | None:
        state = self.state = copy.copy(self.state.for_errors(self.sandwich is not None))
        layout, shape = state.layout, self.fit.weights.shape
        self.rank = state.freedom + (self.absorbed.rank if self.absorbed else 0)
        self.residual_df = max(self.weighting.observations - self.rank, 1.0)
        if self.fitted and self.family.estimates_dispersion and not self.family.is_quadratic:
            count = self.weighting.information
            state.dispersion = self.family.dispersion(self.fitted, count, self.residual_df)
        self.dispersion = state.dispersion
        self.freedom = self.residual_df if self.family.estimates_dispersion else math.inf
        if not self.family.estimates_dispersion:
            self.dispersion = 1.0 if self.sandwich else self.dispersion
        is_known = ~state.is_held[layout.is_free]
        free = np.flatnonzero(layout.is_free)[is_known]
        columns = layout.free_columns[is_known]
        if len(free) * shape[0] > _MOST_SOLVED and not state.problem.is_exact:
            return (
                f"Standard errors are not worked out for over {_MOST_SOLVED} unpenalised "
                "coefficients beside these terms."
            )
        places = (np.arange(shape[0])[:, None] * shape[1] + columns).ravel()
        inverse = np.zeros((math.prod(shape), len(places)))
        for k, (score, coordinate) in enumerate(
            np.ndindex(shape[0], len(free)) if len(free) > 1 or shape[0] == 1 else ()
        ):
            wanted = np.zeros_like(state.here.u)
            wanted[score, free[coordinate]] = 1
            wanted -= wanted.mean(axis=0) * (shape[0] > 1)
            solved = layout.to_weights(
                state.problem.solve(state.here, state.systems, state.precision, wanted, 1e-10)
            )
            inverse[:, k] = (solved - solved.mean(axis=0) * (shape[0] > 1)).ravel()
        free_covariance = (
            self._meat(inverse) if self.sandwich else inverse[places] * self.dispersion
        )
        free_root = square_root(free_covariance) if free_covariance.any() else free_covariance
        root = np.zeros((len(inverse), free_root.shape[1]))
        known = np.isin(np.arange(shape[1]), columns)
        root[places] = free_root
        by_score = root.reshape(*shape, -1)
        by_score[:, -1] -= state.problem.shift @ by_score[:, :-1]
        self.covariance = Posterior(
            np.zeros(shape[1] - 1),
            root,
            known & free_covariance.any(),
            round(self.rank),
            state=state,
        )
        self.is_infinite = np.tile(
            np.append(np.isin(self.design.names, self.fit.verdict.columns), False), (shape[0], 1)
        )
        self.errors = np.where(
            self.is_infinite, np.nan, self.covariance.standard_errors(self.fit.features)
        )
        return None

    def _hessian_root(self) -> Array:
        """Return a root of the inverse of the penalised Hessian, which gives the leverages."""
        layout = self.state.layout
        if not self.state.problem.is_exact or layout.width > NARROW:
            raise InputError(
                "HC2 and HC3 need each row's leverage, which is worked out for one score and at "
                f"most {NARROW:,} knots, levels and other terms. Use HC1."
            )
        along = layout.from_gradient(np.eye(layout.width + 1))
        return square_root(along @ np.array([self.state.systems[0].solve(row) for row in along]).T)

    def _meat(self, inverse: Array) -> Array:
        assert self.sandwich
        problem, layout = self.state.problem, self.state.layout
        gradients = Gradients(
            self.family,
            layout.to_weights(self.state.here.u),
            np.zeros(layout.width),
            inverse,
            self.weighting,
            self._hessian_root() if self.uses_leverage else None,
        )
        meat = self.sandwich.meat(gradients, problem.rows.total, round(self.state.freedom))[0]
        self.freedom = self.sandwich.freedom(self.freedom)
        return meat

    def tests(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, Test]:
        free = {span.title for span in self.state.layout.spans if not span.sizes}
        return (
            super().tests(
                {name: columns for name, columns in groups.items() if name in free}, members
            )
            if free
            else {}
        )

    def notes(self, place: Callable[[Sequence[int]], str]) -> Iterator[Note]:
        if self.why_no_errors:
            yield Note(self.why_no_errors)
        elif self.sandwich:
            yield from self.sandwich.notes()
        elif self.state.is_overdispersed and self.dispersion > 1.25:
            yield Note(
                f"The counts vary {self.dispersion:.3g} times as much as this family allows. The "
                "penalties and standard errors allow for that."
            )
        if self.state.layout.is_free.sum() > 1:
            yield from self.weighting.notes()
        if aliased := [
            self.design.names[j]
            for j in self.state.layout.free_columns[1:][
                self.state.is_held[self.state.layout.is_free][1:]
            ]
        ]:
            cause = (
                f"Earlier terms determine {listing(aliased)}, which therefore get a coefficient "
                "of 0."
            )
            yield Note(cause, columns=tuple(aliased), topic="dependence")
