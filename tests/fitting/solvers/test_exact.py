import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import flat, problem, public, public_json, seeds

from steepest import CollinearityWarning, LinearRegression

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


@pytest.mark.parametrize("name", NIST)
def test_certified_digits(name):
    known = public_json("nist/certified.json")[name]
    table = np.loadtxt(public(f"nist/{name}.csv"), delimiter=",", skiprows=1)
    X, y = table[:, 1:], table[:, 0]
    model = LinearRegression(degree=known["degree"], fit_intercept=known["intercept"]).fit(X, y)
    summary = model.summary(X, y)
    errors = np.array(known["standard_errors"], float)
    assert summary.coefficients == pytest.approx(
        np.array(known["coefficients"], float), rel=1e-13, abs=0
    )
    digits = 1e-7 if name == "Filip" else 1e-9
    assert summary.standard_errors == pytest.approx(
        errors, rel=digits, abs=1e-9 * (not errors.any())
    )


def solved_in_fractions(X, y):
    rows = np.array([[*map(Fraction, row), 1, Fraction(target)] for row, target in zip(X, y)])
    system = rows[:, :-1].T @ rows
    for k in range(len(system)):
        system[k] = system[k] / Fraction(system[k, k])
        for other in set(range(len(system))) - {k}:
            system[other] = system[other] - system[other, k] * system[k]
    return system[:, -1].astype(float)


@given(seed=seeds, closeness=st.integers(0, 9), offset=st.sampled_from([0, 1e3]))
def test_nearly_dependent_columns_against_exact_arithmetic(seed, closeness, offset):
    X, y = problem(seed, n=25, d=3)
    X[:, 2] = X[:, 0] + 10.0**-closeness * X[:, 2]
    X += offset
    assert flat(LinearRegression().fit(X, y)) == pytest.approx(solved_in_fractions(X, y), rel=1e-12)


@given(seed=seeds, n=st.sampled_from([5, 60]))
def test_dependent_columns_give_the_minimum_norm(seed, n):
    X, y = problem(seed, n=n, d=8)
    X[:, 3] = X[:, 0] - 2 * X[:, 1]
    with pytest.warns(CollinearityWarning, match="'x0', 'x1'"):
        model = LinearRegression().fit(X, y)
    assert model.coef_ == pytest.approx(np.linalg.pinv(X - X.mean(0), 1e-10) @ y, abs=1e-9)


@given(seed=seeds, cuts=st.lists(st.integers(1, 199), max_size=6), alpha=st.sampled_from([0, 0.3]))
def test_any_sequence_of_chunks_equals_one_fit(seed, cuts, alpha):
    X, y = problem(seed)
    X, weight = X * [1, 1e6, 1e-6, 1] + [0, 0, 0, 1e4], np.random.default_rng(seed).random(200)
    model = LinearRegression(alpha=alpha, standardize=True)
    for start, stop in itertools.pairwise(sorted({0, 200, *cuts})):
        model.partial_fit(X[start:stop], y[start:stop], weight[start:stop])
    whole = LinearRegression(alpha=alpha, standardize=True).fit(X, y, weight)
    assert flat(model) == pytest.approx(flat(whole), rel=1e-9)


def test_partial_fit_goes_on_from_a_fit():
    X, y = problem()
    model = LinearRegression().fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    assert flat(model) == pytest.approx(solved_in_fractions(X, y), rel=1e-10)
