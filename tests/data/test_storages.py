"""Every storage must behave as the dense matrix that it stands for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import flat, seeds

import steepest
from steepest.data.block import Block
from steepest.data.moments import moments_of
from steepest.data.storages.coded import Coded
from steepest.data.storages.codes import Codes
from steepest.data.storages.columns import Columns
from steepest.data.storages.csr import Csr
from steepest.data.storages.dense import Dense
from steepest.families.linear import SquaredError
from steepest.kernels import passes
from steepest.options import FAMILIES


def stored(kind, seed, n):
    """Two numbers among three columns of labels, one of which nearly always has one level."""
    rng = np.random.default_rng(seed)
    numbers, X = rng.normal([0, 1e3], size=(n, 2)), np.zeros((n, 10))
    common = np.where(rng.random(n) < (0.5, 0.999)[seed % 2], 9, -1)
    codes = np.column_stack([rng.choice([-1, 1, 2, 3], n), rng.choice([-1, 5, 6, 7, 8], n), common])
    X[:, [0, 4]] = numbers
    X += (codes[..., None] == np.arange(10)).sum(axis=1)
    coded = Codes(numbers, np.array([0, 4]), codes.astype(np.int32), 10)
    parts = [*X.T[:9].copy(), Coded(X[:, 9].astype(np.int8), np.array([0.0, 1.0, np.nan]))]
    others = {"dense": Dense(X), "csr": Csr(sparse.csr_array(X)), "columns": Columns(parts, n)}
    return rng, X, (others | {"codes": coded})[kind]


each_storage = pytest.mark.parametrize("kind", ["dense", "csr", "codes", "columns"])


@each_storage
@given(seed=seeds, n=st.integers(2, 200))
def test_views(kind, seed, n):
    rng, X, storage = stored(kind, seed, n)
    rows, columns = rng.random(n) < 0.5, np.flatnonzero(rng.random(10) < 0.6)
    assert (storage.dense() == X).all() and (storage.csr().toarray() == X).all()
    for chosen in (slice(1, n), rows, np.flatnonzero(rows)):
        assert (storage.rows(chosen).dense() == X[chosen]).all()
    assert (storage.columns(columns).dense() == X[:, columns]).all()
    assert (storage.magnitudes().dense() == np.abs(X)).all()
    assert (storage.stacked([storage, storage]).dense() == np.vstack([X, X])).all()
    assert (storage.ranges() == [X.min(axis=0), X.max(axis=0)]).all()
    for shift in np.eye(10)[[4, 5]]:
        assert (storage.shifted(shift).dense() == X - shift).all()


@each_storage
@given(seed=seeds, n=st.sampled_from([3, 100, 60_000]))
def test_products(kind, seed, n):
    rng, X, storage = stored(kind, seed, n)
    y, weight, w = rng.normal(size=n), rng.random(n), rng.normal(size=(3, 11))
    assert np.allclose(storage.scores(w), X @ w[:, :-1].T + w[:, -1], rtol=1e-12, atol=1e-10)
    assert storage.transposed_times(y) == pytest.approx(X.T @ y)
    sums = np.array([weight @ X, weight @ X**2, weight @ (X != 0)])
    assert storage.column_sums(weight) == pytest.approx(sums)
    moments, rows = moments_of(Block(storage, y, weight)), np.column_stack([X, y])
    covariance = np.cov(rows.T, aweights=weight, ddof=0)
    assert moments.mean == pytest.approx(np.average(rows, 0, weight))
    assert moments.scatter / moments.weight == pytest.approx(covariance, abs=1e-12)
    gradient = passes.evaluate(SquaredError(), storage.for_passes(), y, weight, None, w[:1], True)[
        2
    ]
    errors = weight * (X @ w[0, :-1] + w[0, -1] - y)
    assert gradient[0] == pytest.approx(np.append(X.T @ errors, errors.sum()))


def shops(n=20_000):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 220, n), rng.normal(size=n)
    table = pd.DataFrame(
        {"day": rng.choice(list("abc"), n), "x": x, "shop": [f"s{k:03}" for k in shop]}
    )
    score = x / 2 + rng.normal(0, 0.3, 220)[shop]
    targets = {"linear": score + rng.normal(size=n), "poisson": rng.poisson(np.exp(score))}
    return table, targets | {"logistic": 1 * (score + rng.logistic(size=n) > 0)}


@pytest.mark.parametrize("memory", [None, "500kB"])
def test_codes_give_the_errors_that_statsmodels_does(memory):
    table, targets = shops()
    dummies = pd.get_dummies(table, prefix_sep="=", drop_first=True, dtype=float)
    expected = sm.OLS(targets["linear"], sm.add_constant(dummies)).fit()
    model = steepest.fit_table(table.assign(y=targets["linear"]), cv=2, memory=memory)
    assert model._saved.encoder.uses_codes
    assert model.coefficients == pytest.approx(dict(expected.params[1:]), rel=1e-8)
    assert model.standard_errors == pytest.approx(dict(expected.bse.rename({"const": "intercept"})))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 1e-3, "l1_ratio": 1},
        {"solver": "sgd", "tol": None},
        {"solver": "batch", "tol": None},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["linear", "logistic", "poisson"])
def test_codes_give_the_model_that_dummies_do(kind, options):
    table, targets = shops()
    dummies = pd.get_dummies(table, prefix_sep="=", drop_first=True, dtype=float)
    steps = 3 if "solver" in options else None
    model = steepest.fit_table(
        table.assign(y=targets[kind]), model=kind, cv=0, epochs=steps, **options
    )
    plain = getattr(steepest, FAMILIES[kind])(standardize=True, max_iter=steps, **options)
    expected = flat(plain.fit(sparse.csr_array(dummies.to_numpy()), targets[kind]))
    found = [*(model.coefficients[name] for name in dummies), model.intercept]
    assert found == pytest.approx(expected, abs=1e-6 if steps else 2e-3)
