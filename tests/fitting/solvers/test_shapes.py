"""Away from tall dense data, "auto" takes other ways to the minimum that Newton's method finds."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from steepest import LinearRegression, LogisticRegression, PoissonRegression


def short(rng):
    return rng.standard_normal((40, 520))


def repeated(rng):
    return short(rng)[rng.integers(20, size=40)]


def raw(rng):
    return (short(rng) + rng.uniform(-1000, 1000, 520)) * 10 ** rng.uniform(-3, 3, 520)


def levels(rng):
    places = (np.arange(2600), (520 * rng.random(2600) ** 2).astype(int))
    ages = rng.normal(40, 10, (2600, 1))
    return sparse.hstack([sparse.csr_array((np.ones(2600), places)), ages, ages**2], "csr")


def _case(make, model, count):
    rng = np.random.default_rng(0)
    X = make(rng)
    y = rng.integers(count, size=X.shape[0])
    return X, y + 0.5 if model is LinearRegression else y, rng.integers(4, size=len(y))


@pytest.mark.parametrize("make", [short, repeated, raw, levels])
@pytest.mark.parametrize(
    ("model", "count", "options"),
    [
        (LinearRegression, 9, {}),
        (LinearRegression, 9, {"alpha": 1e-7}),
        (LinearRegression, 9, {"fit_intercept": False, "standardize": True}),
        (LinearRegression, 9, {"l1_ratio": 0.5}),
        (LogisticRegression, 2, {}),
        (LogisticRegression, 3, {"standardize": True}),
        (PoissonRegression, 5, {}),
    ],
)
def test_auto_reaches_newtons_minimum(make, model, count, options):
    X, y, weights = _case(make, model, count)
    auto, newton = (
        model(**{"alpha": 0.01} | options, solver=solver).fit(X, y, sample_weight=weights)
        for solver in ("auto", "newton")
    )
    assert auto.outcome_.status == "converged"
    assert auto.trace_.loss[-1] == pytest.approx(newton.trace_.loss[-1], rel=1e-8, abs=1e-14)


@pytest.mark.parametrize("make", [short, repeated, levels])
def test_ridge_has_scikit_learns_weights(make):
    X, y, _ = _case(make, LinearRegression, 9)
    theirs = Ridge(0.01 * len(y), solver="svd").fit(sparse.csr_array(X).toarray(), y)
    ours = LinearRegression(alpha=0.01).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6 * np.abs(theirs.coef_).max())
