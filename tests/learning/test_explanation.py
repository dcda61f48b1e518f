import numpy as np
import pytest
from sklearn.datasets import load_iris
from support import command, problem

from steepest import (
    Adaline,
    GradientDescent,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    explain,
)


def test_one_update_by_exact_arithmetic():
    found = explain(LinearRegression(solver=GradientDescent(0.1)), [[1], [2]], [2, 5])
    assert found.errors.tolist() == [-2, -5]
    assert found.gradient == pytest.approx([-6, -3.5])
    assert found.new_weights == pytest.approx([0.6, 0.35])
    assert (found.loss, found.new_loss) == pytest.approx((7.25, (1.05**2 + 3.45**2) / 4))
    assert "finite difference" in str(found)


@pytest.mark.parametrize("rate", ["auto", 0.01])
@pytest.mark.parametrize(("size", "step"), [(None, 3), (1, 60), (8, 9)])
@pytest.mark.parametrize(
    ("model", "classes"),
    [(Adaline, 2), (LogisticRegression, 2), (LogisticRegression, 3), (Perceptron, 2)],
)
def test_the_numbers_are_the_engines(model, classes, size, step, rate):
    X, y = problem(n=20, classes=classes)
    descent = GradientDescent(rate, batch_size=size, average=False)
    fitted = model(solver=descent, alpha=0.1, max_iter=3, tol=None).fit(X + 3, y)
    found = explain(fitted, X + 3, y, step)  # the last update of the third epoch
    assert found.new_weights == pytest.approx(np.append(fitted.coef_[0], fitted.intercept_[0]))
    assert found.finite_difference == pytest.approx(found.gradient, abs=1e-6)
    if rate != "auto":
        assert found.change == pytest.approx(-rate * found.gradient)


def test_the_command():
    done = command(
        "explain", "sample:xor", "--model", "adaline", "--learning-rate", 0.5, "--step", 2
    )
    assert "update 2, in epoch 2, on 40 rows" in done.stdout


def test_it_follows_a_learners_own_conventions():
    X, y, w = np.array([[1.0], [2], [4]]), np.array([1.0, 3, 2]), np.zeros(2)
    rows, model = np.c_[X, np.ones(3)], LinearRegression(solver=GradientDescent(0.01), alpha=0.5)
    for step in (1, 2, 3):
        found = explain(model, X, y, step, factor=2, reduction="sum")
        gradient = 2 * rows.T @ (rows @ w - y) + [0.5 * w[0], 0]
        assert found.loss == pytest.approx(np.sum((rows @ w - y) ** 2) + w[0] ** 2 / 4)
        assert found.gradient == pytest.approx(gradient)
        assert found.finite_difference == pytest.approx(gradient)
        w = w - 0.01 * gradient
        assert found.new_weights == pytest.approx(w)


def test_on_iris_the_rows_shown_are_those_that_move_the_weights():
    # From zero every score is 0, which is just right for the first 50 rows and wrong for the rest.
    iris = load_iris()
    model = Adaline(solver=GradientDescent(0.01))
    explanation = explain(model, iris.data[:100], iris.target[:100])
    assert explanation.rows.tolist() == [50, 51, 52, 53, 54, 55]
    assert explanation.errors.tolist() == [-1] * 6
    assert "\n  51 " in str(explanation)


def test_rows_keep_their_numbers_in_a_table_of_many_blocks():
    X, y = problem(n=600_000, d=2)
    y[[7, 300_000, 599_999]] = 1000
    explanation = explain(LinearRegression(solver=GradientDescent(0.1)), X, y)
    assert explanation.rows.tolist() == sorted(np.argsort(-np.abs(y))[:6])
