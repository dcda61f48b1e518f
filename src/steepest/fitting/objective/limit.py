"""The Hessian in the limit, once separated rows have dropped out, and the way to that limit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from steepest.data.block import Array, Block
from steepest.data.storages.dense import Dense
from steepest.families.base import Family
from steepest.fitting.objective.curvature import in_basis
from steepest.fitting.objective.objective import Objective
from steepest.fitting.objective.products import CentredProducts
from steepest.fitting.objective.separation import effect_of

IsSeparated = Callable[[Block], Array]  # for each row and score


def limit_hessian(objective: Objective, is_separated: IsSeparated) -> Array:
    """Return the Hessian as if separated rows had no curvature and all others the same.

    It is in the geometry's basis, and is flat just in the directions that move no row but the
    separated ones.
    """
    geometry, scores = objective.geometry, objective.shape[0]
    centre, needs_digits = geometry.centre - objective.shift, geometry.is_ill_conditioned
    work = partial(_hessian, objective.family, is_separated, centre, geometry.basis, needs_digits)
    matrix = objective.design.total(work, objective.source) / objective.design.targets.weight
    size = len(matrix) // scores
    # Two kinds of direction would be flat without separating anything: a missing intercept, and
    # adding the same weights to every class.
    if not objective.fit_intercept:
        intercepts = np.arange(size - 1, len(matrix), size)
        matrix[intercepts], matrix[:, intercepts] = 0, 0
        matrix[intercepts, intercepts] = 1
    if scores > 1:
        matrix += np.kron(np.full((scores, scores), 1 / scores), np.eye(size))
    return np.asarray(matrix)


def _hessian(
    family: Family,
    is_separated: IsSeparated,
    centre: Array,
    basis: Array,
    needs_digits: bool,
    block: Block,
) -> Array:
    scores = family.at_limit(is_separated(block), block.y)
    if needs_digits:
        X = Dense(np.vstack([(chunk.X.dense() - centre) @ basis for chunk in block.dense_chunks()]))
        return family.hessian(
            scores, block.y, CentredProducts(X, block.weights, np.zeros(X.shape[1]))
        )
    matrix = family.hessian(scores, block.y, CentredProducts(block.X, block.weights, centre))
    return in_basis(matrix, linalg.block_diag(basis, 1.0))


def escape_within(objective: Objective, weights: Array) -> Array | None:
    """Return the part of nearly final weights that separates some rows, if there is one.

    Rows with next to no slope are taken as separated, and the weights are projected onto the
    directions that move no other row. If that harms some of them, they were merely extreme, and
    the projection is made again without them.
    """
    geometry = objective.geometry
    basis = objective.geometry.with_intercepts()
    scale = np.append(geometry.scale, 1.0)[:, None]
    to_centre = geometry.centre - objective.centre
    at_centre = objective.to_user(weights, -to_centre)
    inside = linalg.lstsq(basis * scale, at_centre.T * scale)[0].T.ravel()
    tried: list[Array] = []
    for _ in range(8):
        test = partial(_is_separated, objective.family, objective.for_blocks(weights), tried)
        flat = _flat_part(limit_hessian(objective, test), inside)
        escape = objective.to_user(flat.reshape(len(weights), -1) @ basis.T, to_centre)
        effect = effect_of(objective, escape)
        if effect.gain < 1:
            return None
        if effect.harm < min(1e-7 * effect.gain, 1e-3):
            return escape
        tried.append(objective.for_blocks(escape))
    return None


def _flat_part(matrix: Array, vector: Array) -> Array:
    """Project the vector onto the matrix's null space, which is quicker than finding that space."""
    for ridge in (1e-11, 1e-9, 1e-7):  # just above the rounding in the matrix
        factor, failed = lapack.dpotrf(matrix + ridge * np.eye(len(matrix)))
        if not failed:
            for _ in range(6):  # each round keeps the flat directions, and shrinks the others
                vector = ridge * lapack.dpotrs(factor, vector)[0]
            return vector
    return np.zeros_like(vector)


def _is_separated(family: Family, weights: Array, tried: list[Array], block: Block) -> Array:
    is_separated = np.abs(family.slopes(block.scores(weights), block.y)) < 1e-6
    for escape in tried:
        is_separated &= family.gains(block.X.scores(escape), block.y) > -1e-7
    return np.asarray(is_separated)
