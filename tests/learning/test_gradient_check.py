import math

import numpy as np
import pytest
from scipy import optimize, special
from support import problem

from steepest import InputError, check_gradient

X, y = problem(n=30, d=3)
W = np.array([0.5, -1.0, 2.0])


def loss(w):
    return np.mean((X @ w - y) ** 2) / 2


def gradient(w):
    return X.T @ (X @ w - y) / len(y)


def test_the_slopes_are_those_of_calculus():
    result = check_gradient(optimize.rosen, optimize.rosen_der, [1.3, 0.7, -0.8])
    assert result.ok is True
    assert result.finite_difference == pytest.approx(optimize.rosen_der(np.array([1.3, 0.7, -0.8])))
    assert "w[2]" in str(result) and "<table>" in result._repr_html_()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda w: -gradient(w), "sign is reversed"),
        (lambda w: 2 * gradient(w), "twice the right size"),
        (lambda w: gradient(w) / 2, "half the right size"),
        (lambda w: 30 * gradient(w), "30 times the right size"),
        (lambda w: -gradient(w) / 30, "1/30 times the right size"),
        (lambda w: gradient(w) * [1, 1, 0], "1 of 3 weights"),
        (lambda w: gradient(w) + 1e-3 * w, "3 of 3 weights"),
        (lambda w: gradient(w) * np.nan, "not finite"),
    ],
)
def test_a_wrong_gradient_is_described(wrong, words):
    result = check_gradient(loss, wrong, W)
    assert not result.ok and not result
    assert words in result.message


@pytest.mark.parametrize("column", [1e-4, 1, 1e4, 1e8])
@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_units_change_no_verdict(column, size):
    rows, labels = X * [column, 1, 1], y > 2

    def log_loss(w):
        return size * np.mean(np.logaddexp(0, rows @ w) - labels * (rows @ w))

    def slopes(w):
        return size * rows.T @ (special.expit(rows @ w) - labels) / len(y)

    w = W / [column, 1, 1]
    assert check_gradient(log_loss, slopes, w).ok
    assert not check_gradient(log_loss, lambda w: slopes(w) * [1.001, 1, 1], w).ok


def test_weights_may_be_a_number_a_matrix_or_whole():
    assert check_gradient(math.log, lambda w: 1 / w, 1e-4).ok
    matrix = np.array([[2, 1], [0, 3]])
    assert check_gradient(np.linalg.det, lambda m: 6 * np.linalg.inv(m).T, matrix).ok
    result = check_gradient(np.linalg.det, lambda m: 6 * np.linalg.inv(m), matrix)
    assert result.agrees.tolist() == [[True, False], [False, True]]


def test_single_precision_is_allowed_for():
    def single(w):
        return np.float32(loss(w.astype(np.float32)))

    assert check_gradient(single, gradient, W).ok
    assert not check_gradient(single, lambda w: 1.05 * gradient(w), W).ok


def test_a_corner_admits_only_the_slopes_between_its_sides():
    for slope, is_between in (0, True), (1, True), (-1, True), (1.1, False):
        assert check_gradient(abs, lambda w, slope=slope: slope, 0).ok == is_between
    assert "corner" in check_gradient(abs, np.sign, 0).message


def test_a_check_at_the_minimum_says_that_it_proves_little():
    result = check_gradient(loss, gradient, np.linalg.lstsq(X, y)[0])
    assert result.ok and "proves little" in result.message


def test_code_that_changes_its_argument_changes_nothing():
    def square(w):
        w **= 2
        return w.sum()

    w = W.copy()
    assert check_gradient(square, lambda w: 2 * w, w).ok
    assert w.tolist() == W.tolist()


def test_a_long_table_keeps_the_wrong_weights():
    result = check_gradient(lambda w: w @ w, lambda w: 2 * w * (w < 99), np.arange(100))
    assert "w[99]" in str(result) and "and 80 more" in str(result)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((loss(W), gradient, W), "must be a function"),
        ((lambda w: X @ w, gradient, W), "must be one number"),
        ((lambda w: None, gradient, W), "without a return"),
        ((loss, lambda w: X @ w, W), r"shape \(30,\)"),
        ((loss, lambda w: (w, 0.0), W), "np.append"),
        ((loss, gradient, [1, np.nan, 2]), "finite numbers"),
        ((lambda w: np.inf, gradient, W), "no slope there"),
        ((lambda w: np.random.rand(), gradient, W), "another number each time"),
        ((math.sqrt, math.sqrt, 0), "not finite beside"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(arguments, words):
    with pytest.raises(InputError, match=words):
        check_gradient(*arguments)
