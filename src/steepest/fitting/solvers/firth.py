"""Firth's logistic regression, which is finite even when the classes are separated.

It adds half the log-determinant of the information to the log-likelihood. In the gradient, that
gives each row half a success and half a failure, times its leverage (Heinze and Schemper).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from steepest.data.block import Array, Block
from steepest.families.base import Family
from steepest.fitting.objective import Objective
from steepest.fitting.objective.curvature import hessian
from steepest.fitting.solvers.base import Solver
from steepest.fitting.solvers.line_search import halve
from steepest.fitting.solvers.state import State
from steepest.fitting.solvers.stopping import Stopping


class _Point(NamedTuple):
    weights: Array
    loss: float
    value: float  # with the penalty
    gradient: Array  # of the loss alone
    root: Array  # root·rootᵀ is the inverse of its Hessian


class Firth(Solver):
    name = "firth"
    max_iter = 500
    factors_a_matrix = True

    def prepare(self, objective: Objective) -> Objective:
        return objective.with_moments().centred_on_mean()

    def steps(self, objective: Objective, state: State, stopping: Stopping) -> Iterator[State]:
        here, epoch = _at(objective, state.weights), state.epoch
        while here:
            centre, total = objective.centre - objective.shift, objective.design.targets.weight
            work = partial(
                _adjustment,
                objective.family,
                objective.for_blocks(here.weights),
                centre,
                here.root / total**0.5,
            )
            pull, bend = objective.design.total(work, objective.source)
            slope = here.gradient @ here.root + pull / total**0.5
            # The added half-rows have a curvature too, without which steps overshoot at high
            # leverage.
            step = -linalg.solve(np.eye(len(slope)) + bend, slope, assume_a="pos")
            yield State(
                here.weights, here.loss, objective.relative(slope @ slope / 2, here.loss), epoch
            )
            here, epoch = _moved(objective, here, here.root @ step), epoch + 1


def _moved(objective: Objective, here: _Point, step: Array) -> _Point | None:
    most = here.value + 1e-13 * abs(here.value)
    return halve(
        lambda length: _at(objective, here.weights + length * step),
        lambda there: there is not None and there.value <= most,
    )


def _at(objective: Objective, weights: Array) -> _Point | None:
    """Evaluate the penalised loss, or return None if the information has rounded to nothing."""
    geometry = objective.geometry
    evaluation = objective.evaluate(weights)
    basis = geometry.with_intercepts()
    matrix = hessian(objective, weights, basis=geometry.basis)
    if not objective.fit_intercept:
        basis, matrix = basis[:, :-1], matrix[:-1, :-1]
    values, vectors = linalg.eigh(matrix)
    if values[0] <= 0:
        return None
    penalty = -np.log(values).sum() / 2 / objective.design.targets.weight
    return _Point(
        weights,
        evaluation.value,
        evaluation.value + penalty,
        evaluation.gradient[0],
        basis @ vectors / np.sqrt(values),
    )


def _adjustment(
    family: Family, weights: Array, centre: Array, root: Array, block: Block
) -> tuple[Array, Array]:
    pull = np.zeros(root.shape[1])
    bend = np.zeros((root.shape[1], root.shape[1]))
    for chunk in block.counted().dense_chunks():
        z = chunk.scores(weights)[:, 0]
        along = (chunk.X.dense() - centre) @ root[:-1] + root[-1]
        curvature = family.activation_slope(z)
        leverage = chunk.weights * curvature * (along**2).sum(axis=1)
        pull += (leverage * (family.activation(z) - 0.5)) @ along
        bend += along.T @ (along * (leverage * curvature)[:, None])
    return pull, bend
