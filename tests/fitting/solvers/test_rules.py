"""AdaGrad and Adam take the steps of their papers, and reach the minimum with no tuning."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from support import flat, minimum, objective, penalty, problem

from steepest import (
    GradientDescent,
    InputError,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    explain,
    fit_table,
)

each_rule = pytest.mark.parametrize("rule", ["adagrad", "adam"])


def by_the_paper(rule, X, y, rate, size, epochs, alpha):
    A = np.column_stack([X, np.ones(len(X))])
    w = m = v = np.zeros(A.shape[1])
    starts = list(range(0, len(y), size)) * epochs
    for t, start in enumerate(starts, 1):
        rows, labels = A[start : start + size], y[start : start + size]
        g = rows.T @ (special.expit(rows @ w) - labels) / len(labels) + alpha * np.append(w[:-1], 0)
        if rule == "adagrad":
            v = v + g * g
            w = w - rate * g / (np.sqrt(v) + 1e-10)
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            w = w - rate * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return w


@each_rule
@pytest.mark.parametrize("size", [None, 1, 32])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_numeric_rate_takes_the_steps_of_the_paper(rule, size, storage):
    X, y = problem(classes=2)
    solver = GradientDescent(0.05, batch_size=size, shuffle=False, rule=rule)
    model = LogisticRegression(solver=solver, alpha=0.01, max_iter=4, tol=None).fit(storage(X), y)
    assert flat(model) == pytest.approx(by_the_paper(rule, X, y, 0.05, size or 200, 4, 0.01), 1e-9)


@each_rule
def test_partial_fit_goes_on_with_the_rules_memory(rule):
    X, y = problem(classes=2)
    model = LogisticRegression(
        solver=GradientDescent(0.05, batch_size=20, shuffle=False, rule=rule)
    )
    model = pickle.loads(pickle.dumps(model.partial_fit(X[:80], y[:80]))).partial_fit(
        X[80:], y[80:]
    )
    assert flat(model) == pytest.approx(by_the_paper(rule, X, y, 0.05, 20, 1, 0), 1e-9)


@each_rule
@pytest.mark.parametrize("size", [None, 16])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("kind", "units"), [("linear", 1e-9), ("linear", 1e9), ("logistic", 1)])
def test_an_automatic_rate_converges_in_any_units(rule, size, l1_ratio, kind, units):
    X, y = problem(classes=2 * (kind == "logistic"))
    X, y = X * [1, 1e4, 1e-3, 1] + [0, 0, 0, 2000], y * units
    estimator = LogisticRegression if kind == "logistic" else LinearRegression
    options = {"alpha": 0.02 * units * l1_ratio, "l1_ratio": l1_ratio, "standardize": True}
    model = estimator(solver=GradientDescent(batch_size=size, rule=rule), **options).fit(X, y)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    best = minimum(kind, scaled, y / units, 0.02 * l1_ratio, l1_ratio) * units**2
    reached = objective(model, X, y) + penalty(model.coef_ * X.std(axis=0), options["alpha"], 1)
    assert model.outcome_.status == "converged"
    assert reached <= best * (1 + (1e-3 if size else 1e-7))


@each_rule
def test_it_serves_tables_classes_the_perceptron_and_explain(rule, tmp_path):
    X, y = problem(classes=3)
    table = pd.DataFrame(X).assign(y=np.array(list("abc"))[y])
    options = {"rule": rule, "batch_size": 50, "cv": 2, "memory": "10kB", "checkpoint": tmp_path}
    model, exact = fit_table(table, **options), fit_table(table, cv=0)
    assert (model.solver, model.status) == (rule, "converged")
    assert model.metrics["train"]["log_loss"] <= 1.001 * exact.metrics["train"]["log_loss"]
    assert fit_table(table, **options).coefficients == model.coefficients
    model.report(tmp_path / "r.html")
    is_high = X[:, 0] > 0
    wide = X + np.sign(X[:, :1])
    for rate in (0.1, "auto"):
        solver = GradientDescent(rate, batch_size=1, rule=rule)
        assert Perceptron(solver=solver).fit(wide, is_high).score(wide, is_high) == 1
    step = explain(LinearRegression(solver=GradientDescent(0.1, rule=rule)), X, y)
    assert step.change == pytest.approx(-0.1 * np.sign(step.gradient), 1e-5)
    assert f"By {rule}" in str(step)


def test_momentum_is_refused_beside_a_rule():
    with pytest.raises(InputError, match="`momentum` is for the plain rule"):
        LinearRegression(solver=GradientDescent(rule="adam", momentum=0.5)).fit(*problem())
