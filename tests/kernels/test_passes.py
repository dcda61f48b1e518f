import decimal
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from support import seeds

from steepest.data.source import shuffled
from steepest.data.storages.csr import Csr
from steepest.data.storages.dense import Dense
from steepest.families.gamma import HalfGammaDeviance
from steepest.families.logistic import CrossEntropy
from steepest.families.poisson import HalfPoissonDeviance
from steepest.families.softmax import SoftmaxCrossEntropy
from steepest.kernels import passes, products

STORAGES = {
    "rows": lambda X: Dense(np.ascontiguousarray(X)),
    "columns": lambda X: Dense(np.asfortranarray(X)),
    "float32": lambda X: Dense(X.astype(np.float32)),
    "sparse": lambda X: Csr(sparse.csr_array(X)),
}


def rows(seed, n, d):
    rng = np.random.default_rng(seed)
    X = rng.integers(-8, 9, (n, d)) / 4 * (rng.random((n, d)) < 0.6)  # exact in float32 too
    return rng, X, rng.random(n)


@pytest.mark.parametrize("storage", STORAGES)
@given(seed=seeds, n=st.integers(1, 600), d=st.integers(1, 35), size=st.sampled_from([0.1, 300]))
def test_a_pass_agrees_with_scipy_at_any_shape(storage, seed, n, d, size):
    rng, X, weight = rows(seed, n, d)
    y, w = rng.integers(0, 2, n).astype(float), size * rng.standard_normal((1, d + 1))
    value, _, gradient = passes.evaluate(
        CrossEntropy(), STORAGES[storage](X).for_passes(), y, weight, None, w, True
    )
    z = X @ w[0, :-1] + w[0, -1]
    slopes = weight * (special.expit(z) - y)
    assert value == pytest.approx(-weight @ special.log_expit(z * (2 * y - 1)), rel=1e-11)
    assert gradient[0] == pytest.approx(np.append(X.T @ slopes, slopes.sum()), abs=1e-9)


@pytest.mark.parametrize("storage", STORAGES)
@given(seed=seeds, n=st.integers(1, 100), d=st.integers(1, 20), classes=st.integers(3, 11))
def test_a_softmax_pass_agrees_with_scipy(storage, seed, n, d, classes):
    rng, X, weight = rows(seed, n, d)
    y, w = rng.integers(0, classes, n), rng.standard_normal((classes, d + 1))
    value, _, gradient = passes.evaluate(
        SoftmaxCrossEntropy(),
        STORAGES[storage](X).for_passes(),
        y.astype(float),
        weight,
        None,
        w,
        True,
    )
    logs = special.log_softmax(X @ w[:, :-1].T + w[:, -1], axis=1)
    slopes = weight[:, None] * (np.exp(logs) - np.eye(classes)[y])
    assert value == pytest.approx(-weight @ logs[np.arange(n), y], rel=1e-11)
    assert gradient == pytest.approx(slopes.T @ np.column_stack([X, np.ones(n)]), abs=1e-10)


@pytest.mark.parametrize("storage", STORAGES)
@given(seed=seeds, n=st.integers(1, 100), d=st.integers(1, 20))
def test_column_sums(storage, seed, n, d):
    _, X, weight = rows(seed, n, d)
    expected = np.array([weight @ X, weight @ X**2, weight @ (X != 0)])
    assert STORAGES[storage](X).column_sums(weight) == pytest.approx(expected)


@pytest.mark.parametrize("storage", ["rows", "columns", "float32"])
@given(seed=seeds, n=st.integers(1, 700), d=st.integers(1, 40))
def test_cross_products(storage, seed, n, d):
    rng, X, roots = rows(seed, n, d)
    y, shift = rng.standard_normal(n), rng.standard_normal(d + 1)
    lined = np.column_stack([np.column_stack([X, y]) - shift, np.ones(n)]) * roots[:, None]
    found = products.cross_products(STORAGES[storage](X).dense(), y, roots, shift)
    assert found == pytest.approx(lined.T @ lined, abs=1e-9)


@given(seed=seeds, count=st.integers(60_000, 200_000))
def test_a_shuffle_takes_every_row_once_and_mixes_sorted_ones(seed, count):
    order = shuffled(count, np.random.default_rng(seed))
    assert (np.sort(order) == np.arange(count)).all()
    early = (order < count / 2)[: count // 1000 * 1000].reshape(-1, 1000).mean(axis=1)
    assert early.min() > 0.3 and early.max() < 0.7


@pytest.mark.parametrize("y", [5e-320, 1e-9, 0.999999, 1.0, 3.0, 1e12, 1e300])
@pytest.mark.parametrize("ratio", [-800, -30, -0.36, -0.34, -1e-3, 0.36, 600, 1600])
def test_the_compiled_exponential_losses_agree_with_exact_arithmetic(y, ratio):
    z = math.log(y) + ratio
    with decimal.localcontext(prec=60):
        exact = decimal.Decimal(z) - decimal.Decimal(y).ln()
        wanted = [
            (HalfPoissonDeviance(), decimal.Decimal(y) * (exact.exp() - 1 - exact)),
            (HalfGammaDeviance(), (-exact).exp() - 1 + exact),
        ]
    rows = Dense(np.zeros((1, 1))).for_passes()
    for loss, value in wanted:
        found = passes.evaluate(
            loss, rows, np.array([y]), np.ones(1), None, np.array([[0.0, z]]), False
        )
        assert found[0] == pytest.approx(float(value), rel=1e-9, abs=1e-300)
