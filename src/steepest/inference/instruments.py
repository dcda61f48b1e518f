"""Tests of a fit with instruments: their strength, their agreement, and a safe interval.

All come from regressing mixtures of the target and the instrumented columns on the instruments,
with the same kind of standard error as the model has.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.errors import listing
from steepest.fitting.effects.absorbed import Absorbed
from steepest.fitting.fit import fit_settled
from steepest.fitting.outcome import Fit
from steepest.fitting.recipe import Recipe
from steepest.fitting.two_stages import TwoStages
from steepest.inference.coefficients import Profiled
from steepest.inference.errors import ErrorOptions
from steepest.inference.hypotheses import Test, wald
from steepest.inference.inference import Inference
from steepest.inference.sandwich import Untrusted
from steepest.notes import Note, Option, decision

# Below this first-stage F, Wald's 5% test can reject a truth over 10% of the time (Stock and Yogo).
_WEAK = 20.0
_WEAK_TOGETHER = 10.0  # the same for Cragg and Donald's F, of several instrumented columns


class _ReducedForm(NamedTuple):
    """The instruments' coefficients in one regression, with a root of their covariance."""

    values: Array
    root: Array
    freedom: float

    def test(self) -> Test:
        chi_squared, rank = wald(self.values, self.root)
        return Test.of(chi_squared if rank == len(self.values) else math.nan, rank, self.freedom)


class InstrumentedInference(Inference):
    def __init__(
        self,
        stages: TwoStages,
        design: Design,
        fit: Fit,
        options: ErrorOptions,
        absorbed: Absorbed | None,
    ) -> None:
        self.stages = stages
        self.names = [stages.whole.names[j] for j in stages.instrumented]
        super().__init__(design, fit, None, options, absorbed)

    def _reduced(self, *mixture: float) -> _ReducedForm:
        design, count = self.stages.reduced_form(np.array(mixture)), len(self.stages.instruments)
        fit = fit_settled(design, Recipe("linear", fit_intercept=self.stages.has_intercept))
        options = replace(self.options, settled=self.sandwich, classical=not self.sandwich)
        absorbed = self.absorbed and replace(self.absorbed, design=design, fit=fit)
        inference = Inference(design, fit, None, options, absorbed)
        own = slice(-count - 1, -1)
        root = inference.covariance.root[own] if inference.covariance else np.zeros((count, 1))
        freedoms = [
            v for j, v in inference.own_freedoms.items() if design.width - count <= j < design.width
        ]
        return _ReducedForm(fit.weights[0, own], root, min(freedoms, default=inference.freedom))

    @cached_property
    def _first_stages(self) -> list[_ReducedForm]:
        return [self._reduced(*mixture) for mixture in np.eye(len(self.names) + 1)[:-1]]

    @cached_property
    def _of_residuals(self) -> _ReducedForm:
        return self._reduced(*-self.stages.effects, 1.0)

    def first_stage(self) -> dict[str, dict[str, float]]:
        """Return, for each instrumented column, the test that no instrument predicts it."""
        if not self.covariance:
            return {}
        stages = self.stages
        shares = stages.explained.diagonal() / stages.left_by(stages.others).diagonal()
        tests = (form.test() for form in self._first_stages)
        return {
            name: {"f": test.statistic, "df": test.df, "p": test.p, "partial_r2": float(share)}
            for name, test, share in zip(self.names, tests, shares)
        }

    def overidentification(self) -> Test | None:
        """Test whether the instruments agree: by Sargan's test or, with a sandwich, by Hansen's."""
        stages = self.stages
        spare = len(stages.instruments) - len(stages.instrumented)
        if not (spare and self.covariance):
            return None
        if not self.sandwich:
            mixture = np.append(-stages.effects, 1.0)
            explained, whole = (
                mixture @ m @ mixture for m in (stages.explained, stages.left_by(stages.others))
            )
            return Test.of(self.weighting.observations * explained / whole, spare, math.inf)
        values, root, _ = self._of_residuals
        if wald(values, root)[1] < len(values):  # there are fewer clusters than instruments
            return Test.of(math.nan, spare, math.inf)
        slopes = np.column_stack([form.values for form in self._first_stages])
        lengths = np.linalg.norm(root, axis=1, keepdims=True)
        lower = np.linalg.cholesky((root / lengths) @ (root / lengths).T)
        white = np.linalg.solve(lower, np.column_stack([slopes, values]) / lengths)
        basis = np.linalg.qr(white[:, :-1])[0]
        left = white[:, -1] - basis @ (white[:, -1] @ basis)
        return Test.of(float(left @ left), spare, math.inf)

    @cached_property
    def _strength(self) -> float:
        """Return the first stage's F or, for several columns, that of their weakest mixture."""
        weakest = min(form.test().statistic for form in self._first_stages)
        if len(self.names) == 1:
            return weakest
        share, count = self.stages.least_share, len(self.stages.instruments)
        return min(weakest, share / max(1 - share, 1e-300) * self.residual_df / count)

    @property
    def _is_weak(self) -> bool:
        if not self.covariance or self.options.classical:
            return False
        return self._strength < (_WEAK if len(self.names) == 1 else _WEAK_TOGETHER)

    def _finish_errors(self) -> None:
        if len(self.names) > 1 and self._is_weak:
            note = Note(
                f"the instruments are too weak to tell {listing(self.names)} apart (F = "
                f"{self._strength:.2g}).",
                "Instrument one term at a time, or find stronger instruments. {} gives Wald's.",
                (Option("classical"),),
            )
            self.untrusted.append(Untrusted(np.ones(self.fit.weights.size, bool), note))
        super()._finish_errors()

    @property
    def _needs_safe_interval(self) -> bool:
        return len(self.names) == 1 and self._is_weak and not self.is_untrusted[0, -2]

    @property
    def is_beyond_wald(self) -> Array:
        marks = super().is_beyond_wald
        marks[0, -2] |= self._needs_safe_interval
        return marks

    @cached_property
    def _anderson_rubin(self) -> Callable[[float], float]:
        """Return the p-value of each effect, by whether the instruments predict what it leaves.

        The effect is given as an angle, whose tangent is its distance from the estimate in some
        unit, so that the infinite ones are tried too.
        """
        first, left, unit = self._first_stages[0], self._of_residuals, self._unit
        moved = self._reduced(-self.stages.effects[0] - unit, 1.0)
        at_estimate, of_first = left.root @ left.root.T, unit**2 * first.root @ first.root.T
        across = moved.root @ moved.root.T - at_estimate - of_first

        def p_value(angle: float) -> float:
            cosine, sine = math.cos(angle), math.sin(angle)
            values = cosine * left.values - sine * unit * first.values
            covariance = cosine**2 * at_estimate + cosine * sine * across + sine**2 * of_first
            return Test.of(
                values @ np.linalg.solve(covariance, values), len(values), left.freedom
            ).p

        return p_value

    @property
    def _unit(self) -> float:
        return float(
            np.linalg.norm(self._of_residuals.root) / np.linalg.norm(self._first_stages[0].root)
        )

    def profiled(self, level: float = 0.95) -> dict[int, Profiled]:
        """Return Anderson and Rubin's test and interval, if the instruments are weak."""
        if not self._needs_safe_interval:
            return {}
        from scipy.optimize import brentq

        estimate, unit, p_value = float(self.stages.effects[0]), self._unit, self._anderson_rubin
        place, of_none = self.design.width - 1, p_value(math.atan(-estimate / unit))
        angles = np.linspace(-math.pi / 2, math.pi / 2, 801)
        inside = np.flatnonzero([p_value(angle) > 1 - level for angle in angles])
        if not len(inside) or inside[0] == 0:  # no effect fits, or infinite ones do
            return {place: Profiled(of_none, None, None)}
        low, high = (
            estimate + unit * math.tan(brentq(lambda a: p_value(a) - 1 + level, *angles[k : k + 2]))
            for k in (inside[0] - 1, inside[-1])
        )
        return {place: Profiled(of_none, low, high)}

    def tests(
        self, groups: Mapping[str, Array], members: Mapping[str, frozenset[str]]
    ) -> dict[str, Test]:
        """A term with weak instruments has only the test that stands beside its coefficient."""
        unsafe = np.flatnonzero(self.is_beyond_wald[0])
        tests = super().tests(groups, members).items()
        return {name: test for name, test in tests if not np.isin(groups[name], unsafe).any()}

    def figures(self) -> dict[str, float]:
        """Leave out the likelihood and its kin, since two stages maximise none."""
        kept = ("residual_df", "dispersion")
        return {name: value for name, value in super().figures().items() if name in kept}

    def notes(self, place: Callable[[Sequence[int]], str]) -> Iterator[Note]:
        yield from super().notes(place)
        if self._needs_safe_interval:
            yield decision(
                f"The p-value and interval of {self.names[0]!r} are Anderson and Rubin's, which "
                f"hold though its instruments are weak (F = {self._strength:.3g}).",
                "{} gives Wald's.",
                Option("classical"),
            )
        if (test := self.overidentification()) and test.p < 0.01:
            yield Note(
                f"The instruments disagree about the effect (p = {test.p:.2g}), so at least one "
                "of them may act on the target in some other way.",
                "Fit with each instrument alone, to see which.",
                topic="withheld",
            )
