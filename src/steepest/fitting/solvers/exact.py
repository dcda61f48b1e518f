"""Least squares and ridge, solved outright:  (C + penalty)·w = cov(X, y).

One pass gives C. If its conditioning could cost digits, the answer is refined: residuals and
their products with X are taken in double-double arithmetic, and the system is solved again
for the correction (Björck's iterative refinement).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.features import Monomials
from steepest.data.precise import Pair, precise_dot, two_sum
from steepest.families.base import Family
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping


class Exact(Solver):
    name = "exact"
    factors_a_matrix = keeps_its_path = True  # it returns the weights of least norm already

    def refusal(self, family: Family, has_l1: bool) -> str | None:
        if family.is_smooth and not family.is_quadratic:
            return "its loss has no closed form"
        return "an L1 penalty has no closed form" if has_l1 else super().refusal(family, has_l1)

    def success(self, usual: str) -> str:
        return "Solved exactly."

    def prepare(self, objective: Objective) -> Objective:
        # It is not centred, since moving the intercept and moving it back would round it.
        return objective.with_moments()

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        geometry = objective.geometry
        moments = objective.design.measure_moments()
        if state.epoch:  # resumed after its only step
            yield state
            return
        yield replace(state, value=objective.measure(state.weights).value)

        level = moments.mean[-1] if objective.fit_intercept else 0.0
        step = moments.mean - np.append(geometry.centre, level)
        with_target = (moments.scatter[-1] + step[-1] * (step * moments.weight)) / moments.weight
        w = geometry.solve(with_target[:-1])
        w = geometry.shortest(w[None], objective.units)[0]
        value = (with_target[-1] - w @ with_target[:-1]) / 2
        weights = np.append(w, level - w @ geometry.centre)
        gap = 0.0
        if _needs_refining(objective, weights, value, with_target[-1]):
            weights, value, gap = _refined(objective, np.append(w, level))
        yield State(weights[None], value, gap, epoch=1)


def _needs_refining(objective: Objective, weights: Array, value: float, squares: float) -> bool:
    """Say whether the solution needs iterative refinement.

    Small data is refined unless 13 digits are sure. Large data is refined unless 10 are, and so
    is a penalised fit, whose alpha is known to far fewer.
    """
    geometry = objective.geometry
    if value <= 1e-6 * squares:
        return True
    varying = geometry.scale > 0
    offsets = np.abs(geometry.centre[varying]) / geometry.scale[varying]
    error = 2e-16 * (geometry.condition + offsets.max(initial=0))
    if objective.penalty.alpha or not objective.source.is_small:
        return bool(error > 1e-10)
    sizes = np.abs(weights[:-1] * geometry.scale)[varying]
    uncertainty = error * max(np.sqrt(squares), sizes.max(initial=0))
    intercept_uncertainty = uncertainty * (1 + offsets.sum()) if objective.fit_intercept else 0.0
    return bool(
        uncertainty > 1e-13 * sizes.min(initial=np.inf)
        or intercept_uncertainty > 1e-13 * abs(weights[-1])
    )


def _refined(objective: Objective, start: Array) -> tuple[Array, float, float]:
    """Improve (w, intercept at the centre). Return the user's weights, their value and gap."""
    design, geometry = objective.design, objective.geometry
    weights: Pair = start, np.zeros_like(start)
    previous = np.inf
    for _ in range(12):
        work = partial(_residual_products, design.features, geometry.centre, weights)
        squares, products = design.total(work, design.inputs)
        mean = products.value / design.measure_moments().weight
        value = squares / design.measure_moments().weight / 2 + objective.penalty_at(
            weights[0][None]
        )
        downhill = mean - objective.l2 * weights[0]
        step = np.append(
            geometry.solve(downhill[:-1]), downhill[-1] if objective.fit_intercept else 0.0
        )
        excess = float(step @ downhill) / 2
        if excess >= previous / 4:
            break
        if not geometry.is_full_rank:
            step[:-1] = geometry.shortest(step[None, :-1], objective.units)[0]
        weights = two_sum(weights[0], weights[1] + step)
        previous = excess
        # What is left is about the step times the relative error of the solve.
        if np.all(np.abs(step) * 1e-9 * geometry.condition**0.25 <= 1e-19 * np.abs(weights[0])):
            value, excess = max(value - excess, 0.0), 0.0
            break
    origin = np.append(-geometry.centre, 1.0)
    intercept = precise_dot(weights, (origin, np.zeros(1)), axis=0)[0]
    return np.append(weights[0][:-1], intercept), value, objective.relative(excess, value)


@dataclass(frozen=True)
class _PreciseSum:
    value: Array
    error: Array

    def __add__(self, other: _PreciseSum) -> _PreciseSum:
        value, error = two_sum(self.value, other.value)
        return _PreciseSum(*two_sum(value, error + self.error + other.error))


def _residual_products(
    features: Monomials, centre: Array, weights: Pair, block: Block
) -> tuple[float, _PreciseSum]:
    """Return Σ s·r² and Σ s·r·(x − centre, 1), for row weights s and residuals r."""
    squares = 0.0
    products = _PreciseSum(np.zeros(len(centre) + 1), np.zeros(len(centre) + 1))
    for chunk in block.dense_chunks(len(centre)):
        terms, errors = features.expand_precisely(chunk.X.dense())
        rows: Pair = np.ones((len(chunk), len(centre) + 1)), np.zeros((len(chunk), len(centre) + 1))
        rows[0][:, :-1], rounding = two_sum(terms, -centre)
        rows[1][:, :-1] = rounding + errors
        scores = precise_dot(rows, weights, axis=1)
        head, tail = two_sum(chunk.y, -scores[0])
        residual = two_sum(head, tail - scores[1])
        squares += chunk.weights @ residual[0] ** 2
        weighted: Pair = residual[0][:, None], residual[1][:, None]
        if chunk.weight is not None:
            weighted = precise_dot(weighted, (chunk.weight[:, None], np.zeros(1)), axis=1)
            weighted = weighted[0][:, None], weighted[1][:, None]
        products += _PreciseSum(*precise_dot(rows, weighted, axis=0))
    return squares, products
