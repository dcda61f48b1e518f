"""Holds the playground's numbers to those of `steepest.textbook` and of the estimators."""

import re

import numpy as np
import pytest

from steepest import (
    GradientDescent,
    LinearRegression,
    LogisticRegression,
    largest_stable_rate,
    textbook,
)

X = np.random.default_rng(0).normal(0.5, 1, (20, 2)).round(3)
LABELS = (X.sum(axis=1) + np.sin(np.arange(20) * 7) > 1) * 1
ONES = np.ones((20, 1))


def own(classifies):
    if classifies:
        return {"inputs": ["a", "b"], "classes": ["0", "1"], "points": np.c_[X, LABELS].tolist()}
    return {"inputs": ["a"], "target": "b", "points": X.tolist()}


def perceptron():
    model = textbook.Perceptron(0.1, 3).fit(X, LABELS)
    return [*model.weights, model.bias]


LINE, PLANE = np.c_[X[:, 0], ONES], np.c_[X, ONES]
POWERS = X[:, :1] ** [1, 2, 3]
SCALED = np.c_[(POWERS - POWERS.mean(axis=0)) / POWERS.std(axis=0), ONES]
CASES = [
    ({"steps": 9}, textbook.batch_gradient_descent(LINE, X[:, 1], 0.1, 9)),
    (
        {"steps": 40, "descent": "stochastic"},
        textbook.stochastic_gradient_descent(LINE, X[:, 1], 0.1, 2),
    ),
    (
        {"steps": 9, "degree": 3, "scale": True},
        textbook.batch_gradient_descent(SCALED, X[:, 1], 0.1, 9),
    ),
    ({"steps": 9, "model": "adaline"}, textbook.batch_gradient_descent(PLANE, LABELS, 0.1, 9)),
    ({"steps": 9, "model": "logistic"}, textbook.logistic_gradient_descent(PLANE, LABELS, 0.1, 9)),
    ({"steps": 60, "model": "perceptron", "descent": "stochastic"}, perceptron()),
    (
        {"steps": 3000, "degree": 3, "scale": True, "penalty": 0.1},
        [*textbook.normal_equation(SCALED[:, :3], X[:, 1], 0.1 * 20), X[:, 1].mean()],
    ),
]


@pytest.mark.parametrize(("state", "wanted"), CASES, ids=[str(case[0]) for case in CASES])
def test_its_weights_are_the_textbooks(opened, state, wanted):
    page = opened(data="own", own=own("model" in state), rate=0.1, **state)
    np.testing.assert_allclose(page.weights(), wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
@pytest.mark.parametrize("rule", [{"momentum": 0.9}, {"rule": "adam"}], ids=str)
@pytest.mark.parametrize(
    ("model", "descent", "batch_size", "steps", "penalty"),
    [
        ("linear", "batch", None, 7, 0),
        ("linear", "stochastic", 1, 7 * 20, 0),
        ("logistic", "batch", None, 7, 0.1),
        ("logistic", "mini", 8, 7 * 3, 0),
    ],
)
def test_momentum_and_adam_are_the_librarys(
    opened, rule, model, descent, batch_size, steps, penalty
):
    solver = GradientDescent(0.02, batch_size=batch_size, shuffle=False, **rule)
    epochs = {"solver": solver, "max_iter": 7, "tol": None}
    if model == "linear":
        fitted = LinearRegression(**epochs).fit(X[:, :1], X[:, 1])
    else:
        fitted = LogisticRegression(**epochs, alpha=penalty).fit(X, LABELS)
    wanted = np.append(fitted.coef_, fitted.intercept_)

    settings = {"model": model, "descent": descent, "steps": steps, "penalty": penalty, **rule}
    page = opened(data="own", own=own(model != "linear"), rate=0.02, **settings)
    np.testing.assert_allclose(page.weights(), wanted, rtol=1e-9)
    # A step back must also take back what the rule remembers.
    page.step(-2)
    page.step(2)
    np.testing.assert_allclose(page.weights(), wanted, rtol=1e-9)


@pytest.mark.parametrize("momentum", [0, 0.5])
def test_the_marked_rate_is_where_descent_blows_up(opened, momentum):
    limit = largest_stable_rate(X[:, :1]) * (1 + momentum)
    page = opened(data="own", own=own(False), momentum=momentum, rate=0.98 * limit, steps=2000)
    assert f"rate {limit:.3g}" in page.inner_text("#limit")
    np.testing.assert_allclose(page.weights(), np.polyfit(*X.T, 1))
    page.fill("#rate-value", str(1.02 * limit))
    assert "blew up" in page.inner_text("#status")


@pytest.mark.parametrize("first_year", [0, 2000])
def test_the_equation_is_in_the_users_units(opened, first_year):
    years = first_year + np.arange(10)
    sales = 50 + 3 * np.arange(10) - 0.7 * (np.arange(10) - 4) ** 2
    table = {"inputs": ["year"], "target": "sales", "points": np.c_[years, sales].tolist()}
    page = opened(data="own", own=table, scale=True, rate=0.3, steps=200)
    equation = page.inner_text("#equation").replace("−", "-").replace("\xa0", "")
    slope, intercept = map(float, re.fullmatch(r"sales = (\S+)·year (\S+)", equation).groups())
    wanted = np.polyval(np.polyfit(years, sales, 1), years)
    np.testing.assert_allclose(slope * years + intercept, wanted, rtol=1e-3)
    assert "scaled year" in page.inner_text("#update")
