"""The code under test records its own path, which is what `explain` must then show."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from support import problem

from steepest import InputError, explain, textbook
from steepest.learning.own_code import tracing

X, y = problem(n=20, d=3)
IRIS = load_iris().data[:100, [0, 2]], load_iris().target[:100]
LABELS = (y > np.median(y)) * 1


def words(explanation):
    return " ".join(str(explanation).split())


def batch(X, y, rate=0.05, epochs=6, path=None, sign=1, beta=0.0):
    w, b, velocity = np.zeros(X.shape[1]), 0.0, 0.0
    for _ in range(epochs):
        misses = y - X @ w - b
        velocity = beta * velocity + sign * rate * X.T @ misses / len(y)
        w += velocity
        b += sign * rate * misses.mean()
        if path is not None:
            path.append([*w, b])
    return w, b


def bias_first(X, y, path):
    theta = np.zeros((X.shape[1] + 1, 1))
    for _ in range(6):
        errors = np.c_[np.ones(len(X)), X] @ theta - y[:, None]
        theta[1:] -= 0.01 * X.T @ errors
        theta[0] -= 0.01 * errors.sum()
        path.append([*theta[1:, 0], theta[0, 0]])
    print(theta)


def plain_loops(X, y, path):
    learnt = {"synapses": [0.0] * X.shape[1], "lift": 0.0}
    for row, target in zip(X.tolist(), y.tolist()):
        miss = target - learnt["lift"] - sum(a * b for a, b in zip(row, learnt["synapses"]))
        learnt["lift"] += 0.02 * miss
        for j, value in enumerate(row):
            learnt["synapses"][j] += 0.02 * miss * value
        path.append([*learnt["synapses"], learnt["lift"]])
    return learnt


def with_helpers(X, y, path):
    def stepped(rows, targets, w, b):
        errors = rows @ w + b - targets
        return w - 0.1 * rows.T @ errors / len(rows), b - 0.1 * errors.mean()

    w = np.random.default_rng(0).normal(size=X.shape[1])
    w *= 0.01
    b, losses = 0.0, []
    for epoch in range(3):
        order = np.random.default_rng(epoch).permutation(len(y))
        for start in range(0, len(y), 8):
            w, b = stepped(X[order[start : start + 8]], y[order[start : start + 8]], w, b)
            loss = np.mean((X @ w + b - y) ** 2)
            losses.append(loss)
            path.append([*w, b])
    return w, loss, b, losses


@pytest.mark.parametrize("step", [1, 3, 6])
@pytest.mark.parametrize("code", [batch, bias_first, plain_loops, with_helpers])
def test_the_weights_are_the_codes_own(code, step, capsys):
    explanation = explain(lambda X, y: code(X, y, path=[]), X, y, step)
    assert capsys.readouterr().out == ""
    code(X, y, path=(path := []))
    assert explanation.new_weights.tolist() == path[step - 1]
    assert explanation.change == pytest.approx(-explanation.rate * explanation.gradient)
    assert explanation.finite_difference == pytest.approx(explanation.gradient, abs=1e-6)
    assert "linear regression" in words(explanation)


def test_the_textbooks_adaline_keeps_its_factor_two_and_is_not_changed():
    model = textbook.AdalineGD(eta=0.01, n_iter=3)
    explanation = explain(model, *IRIS, step=3)
    assert not hasattr(model, "w_")
    model.fit(*IRIS)
    assert explanation.new_weights.tolist() == [*model.w_, model.b_]
    assert (explanation.loss, explanation.rate) == pytest.approx((model.losses_[2], 0.01))
    assert explain(model, *IRIS, step=3).new_weights.tolist() == [*model.w_, model.b_]


def test_a_perceptrons_updates_are_its_mistakes():
    # From zero it calls the first row 1, wrongly, and is then right until the second species.
    first, second = (explain(textbook.Perceptron, *IRIS, step) for step in (1, 2))
    assert (first.rows.tolist(), second.rows.tolist()) == ([0], [50])
    assert second.change == pytest.approx(0.01 * np.append(IRIS[0][50], 1))
    assert "the perceptron" in words(second)
    mistakes = sum(textbook.Perceptron().fit(*IRIS).errors_)
    with pytest.raises(InputError, match=f"only {mistakes} updates"):
        explain(textbook.Perceptron, *IRIS, step=99)


@pytest.mark.parametrize(
    ("code", "targets", "rule", "rows"),
    [
        (textbook.batch_gradient_descent, y, "linear regression", "20 rows"),
        (textbook.stochastic_gradient_descent, y, "linear regression", "1 row"),
        (textbook.stochastic_gradient_descent, 2 * LABELS - 1, "Adaline", "1 row"),
        (partial(textbook.mini_batch_gradient_descent, batch_size=8), y, "linear", "8 rows"),
        (textbook.logistic_gradient_descent, LABELS, "logistic regression with log", "20 rows"),
        (partial(textbook.logistic_gradient_descent, loss="squared"), LABELS, "squared loss", "20"),
    ],
)
def test_the_textbooks_functions_are_followed(code, targets, rule, rows):
    explanation = explain(partial(code, epochs=5), X, targets, step=2)
    assert rule in words(explanation) and f"on {rows}" in explanation.title
    assert explanation.rate == pytest.approx(0.01)


def test_its_own_variables_are_shown_under_their_names():
    text = str(explain(batch, X, y))
    worst = np.abs(y).argmax()
    assert "misses" in text and f"{y[worst]:.6g}" in text.split("1. Forwards")[0]


def test_a_step_uphill_is_shown_as_it_is():
    explanation = explain(partial(batch, sign=-1), X, y)
    assert explanation.change == pytest.approx(-0.05 * np.append(X.T @ y / 20, y.mean()))
    assert "goes uphill" in words(explanation)


def test_a_step_that_is_not_plain_is_not_passed_off_as_one():
    batch(X, y, beta=0.9, path=(path := []))
    explanation = explain(partial(batch, beta=0.9), X, y, step=3)
    assert explanation.new_weights.tolist() == path[2]
    assert "no multiple of this gradient" in words(explanation)
    assert "plain step" in words(explanation)


def test_a_class_is_told_from_its_velocity_and_may_take_a_frame():
    class Heavy:
        def fit(self, X, y):
            self.velocity = self.coefficients = pd.Series(0.0, X.columns)
            for _ in range(3):
                self.velocity = 0.5 * self.velocity - 0.1 * X.T @ (X @ self.coefficients - y) / 20
                self.coefficients = self.coefficients + self.velocity

    frame, model = pd.DataFrame(X, columns=["age", "\x1b[2J", "dose"]), Heavy()
    model.fit(frame, y)
    explanation = explain(Heavy, frame, y, step=3)
    assert explanation.new_weights.tolist() == [*model.coefficients, 0]
    assert "dose" in str(explanation) and "\x1b" not in str(explanation)


def test_a_line_may_have_a_slope_and_an_intercept_by_any_names():
    def line(x, y):
        p = q = 0.0
        for _ in range(4):
            errors = p + q * x - y
            p, q = p - 0.1 * errors.mean(), q - 0.1 * (errors * x).mean()
        return p, q

    assert explain(line, X[:, 0], y, 4).new_weights.tolist() == list(line(X[:, 0], y))[::-1]


def endless(X, y):
    w = np.zeros(X.shape[1])
    while True:
        w = w + 1


@pytest.mark.parametrize(
    ("code", "step", "message"),
    [
        ("adaline", 1, "a function of X and y"),
        (lambda X, y, rate: None, 1, "also needs 'rate'"),
        (lambda X, y: 1 / 0, 1, "stopped with ZeroDivisionError"),
        (textbook.normal_equation, 1, "No weights were seen to move"),
        (partial(batch, rate=1e30, epochs=50), 20, "weights blow up"),
        (partial(batch, rate=np.nan), 1, "no usable weights"),
        (batch, 0, "whole number from 1"),
        (endless, 1, "never ends"),
    ],
)
def test_code_that_cannot_be_followed_is_refused(code, step, message, monkeypatch):
    monkeypatch.setattr(tracing, "MOST_LINES", 3000)
    trace = sys.gettrace()
    with pytest.raises(InputError, match=message):
        explain(code, X, y, step)
    assert sys.gettrace() is trace


def test_a_batch_that_is_summed_row_by_row_stays_a_batch_under_a_penalty():
    def ridge(X, y):
        w = np.zeros(X.shape[1])
        for _ in range(3):
            slopes = 5 * w
            for x, target in zip(X, y):
                error = x @ w - target
                slopes += error * x / len(y)
            w -= 0.1 * slopes
        return w

    assert explain(ridge, X, y, step=2).title == "ridge: update 2, on 20 rows"
