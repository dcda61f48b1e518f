from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from scipy import sparse
from support import flat, problem, seeds

from steepest import (
    Adaline,
    CollinearityWarning,
    InputError,
    LinearRegression,
    LogisticRegression,
    fit_table,
    load,
)

YEARS = np.arange(2000.0, 2025)[:, None]
WAVE = np.sin((YEARS[:, 0] - 2000) / 2.5)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (LinearRegression(degree=3), 1e-6),
        (LinearRegression(degree=2, solver="lbfgs"), 1e-6),
        (LinearRegression(degree=2, solver="sgd"), 0.05),
        (LogisticRegression(degree=2), 1e-6),
        (Adaline(degree=2), 1e-5),
    ],
    ids=repr,
)
@given(seed=seeds, power=st.integers(0, 10), storage=st.sampled_from([np.array, sparse.csr_array]))
def test_an_offset_changes_no_polynomial(model, tolerance, seed, power, storage):
    X, y = problem(seed, d=2, classes=0 if isinstance(model, LinearRegression) else 2)
    X = np.round(X * 1024) / 1024  # so that the offset rounds nothing
    scores = getattr(model, "decision_function", model.predict)
    model.fit(X, y)
    expected, far = scores(X), storage(X + np.array([10**power, 0]))
    assert model.fit(far, y).outcome_.status == "converged"
    assert np.abs(scores(far) - expected).mean() < tolerance


@pytest.mark.parametrize("degree", [4, 6, 8])
def test_coefficients_are_of_the_column_s_own_powers(degree):
    model, peer = LinearRegression(degree=degree), Polynomial.fit(YEARS[:, 0], WAVE, degree)
    assert model.fit(YEARS, WAVE).predict(YEARS) == pytest.approx(peer(YEARS[:, 0]), abs=1e-11)
    assert np.roll(flat(model), 1) == pytest.approx(peer.convert().coef, rel=1e-8)
    assert model.trace_.weights[-1] == pytest.approx(model.coef_)
    model.intercept_, model.coef_ = 1.0, np.eye(degree)[0]
    assert model.predict([[5]]) == 6


def test_standard_errors_match_exact_arithmetic():
    summary = LinearRegression(degree=5).fit(YEARS, WAVE).summary(YEARS, WAVE)
    powers = np.array([[Fraction(int(year)) ** k for k in range(6)] for year in YEARS[:, 0]])
    system = np.hstack([powers.T @ powers, np.eye(6, dtype=int)])
    for k in range(6):
        system[k] /= system[k, k]
        system -= np.outer(system[:, k] * (np.arange(6) != k), system[k])
    peer = sm.OLS(WAVE, np.vander(YEARS[:, 0] - 2012, 6)).fit()
    expected = np.sqrt(peer.scale * system[:, 6:].diagonal().astype(float))
    assert summary.standard_errors == pytest.approx(expected, rel=1e-8)
    assert summary.terms[1:3] == ["x0", "x0^2"]
    assert summary.prediction_intervals(YEARS) == pytest.approx(
        peer.get_prediction().conf_int(obs=True)
    )


@pytest.mark.parametrize("first", [1, 10])
def test_chunks_equal_one_fit(first):
    model = LinearRegression(degree=6)
    for rows in (slice(first), slice(0), slice(first, 25)):
        model.partial_fit(YEARS[rows], WAVE[rows])
    assert model.predict(YEARS) == pytest.approx(Polynomial.fit(range(25), WAVE, 6)(range(25)))
    with pytest.raises(InputError, match="has changed"):
        model.set_params(alpha=1.0).partial_fit(YEARS, WAVE)


def test_dependent_far_columns_are_still_named():
    X, y = problem(d=1)
    with pytest.warns(CollinearityWarning):
        LinearRegression(degree=2).fit((X + 1e6) * [1, 1.1], y)


@pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
@pytest.mark.parametrize("degree", [6, [1, 6]])
def test_a_saved_model_keeps_the_digits(degree, tmp_path):
    table = pd.DataFrame({"year": YEARS[:, 0], "y": WAVE})
    model = fit_table(table, degree=degree)
    model.save(tmp_path / "m.json")
    model.report(tmp_path / "r.html")
    peer = Polynomial.fit(table.year, WAVE, 6)
    assert load(tmp_path / "m.json").predict(table) == pytest.approx(peer(table.year), abs=1e-11)
    assert model.coefficients["year^2"] == pytest.approx(peer.convert().coef[2])
    assert model.metrics["cv"]["r2"] > 0.9
