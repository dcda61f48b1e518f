"""Eliminating a column of labels gives what a dense factor of the same matrix gives."""

import numpy as np
import pytest
from hypothesis import given
from support import seeds

from steepest.fitting.factor import BlockedMatrix, Factor

LEVELS = 7


def products(seed, with_constant=False):
    """Return the cross-products of some labels and numbers, whole and in blocks."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.eye(LEVELS)[np.arange(60) % LEVELS], rng.normal(size=(60, 3))])
    X = np.column_stack([X, np.ones(60)]) if with_constant else X
    whole, places = X.T @ X, np.arange(LEVELS, X.shape[1])
    dense, across = whole[LEVELS:, LEVELS:], whole[:LEVELS, LEVELS:]
    return whole, BlockedMatrix(whole.diagonal(), places, dense, slice(LEVELS), across), rng


@given(seeds)
def test_a_solution_inverse_and_determinant(seed):
    whole, blocked, rng = products(seed)
    ridge, values = rng.uniform(0, 3, (2, len(whole)))
    factor, inverse = Factor(blocked, ridge), np.linalg.inv(whole + np.diag(ridge))
    assert factor.solve(values) == pytest.approx(inverse @ values)
    assert factor.inverse_diagonal() == pytest.approx(inverse.diagonal())
    loadings = factor.loadings()
    assert np.diag(factor.inverse) + loadings @ loadings.T == pytest.approx(inverse)
    assert factor.log_determinant() == pytest.approx(-np.linalg.slogdet(inverse)[1])


@given(seeds)
def test_a_constant_beside_every_level_is_found_to_be_dependent(seed):
    whole, blocked, _ = products(seed, with_constant=True)
    factor = Factor(blocked, tolerance=1e-10)
    assert factor.rank == len(whole) - 1
    (direction,) = factor.flat_directions().T
    assert direction == pytest.approx([-1] * LEVELS + [0, 0, 0, 1], abs=1e-9)
