import numpy as np
import pytest
from scipy import sparse
from support import problem

from steepest import (
    Adaline,
    GradientDescent,
    InputError,
    LinearRegression,
    LogisticRegression,
    Perceptron,
)

X, y = problem(classes=2)


@pytest.mark.parametrize("n", [50, 100_000])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LogisticRegression(),
        LogisticRegression(alpha=10, l1_ratio=1),
        Perceptron(),
        Perceptron(solver=GradientDescent(1, batch_size=1), max_iter=1, tol=None),
        Adaline(solver=GradientDescent(0.01), max_iter=1, tol=None),
    ],
)
def test_a_bad_value_is_named_by_column(model, store, value, word, n):
    X, y = problem(n=n, classes=2)
    X[n - 7, 2] = value
    with pytest.raises(InputError, match=f"{word} in column 2"):
        model.fit(store(X), y)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X[:0], y[:0]), "no rows"),
        ((X, 0 * y), "only one class"),
        ((X, y[1:]), "200 rows but y has 199"),
        ((X, y, -1.0 * y), "not negative"),
        ((X, y, 0 * y), "weight zero"),
        ((X * 1e200, y), "too large"),
    ],
)
def test_bad_data(arguments, cause):
    with pytest.raises(InputError, match=cause):
        LogisticRegression().fit(*arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"degree": 90}, "exhaust memory"),
        ({"solver": "exact"}, "no closed form"),
        ({"solver": "adam"}, "solver must be"),
        ({"solver": GradientDescent(0)}, "learning_rate must be"),
        ({"solver": GradientDescent(init=[1, 2])}, "init has shape"),
        ({"solver": GradientDescent(patience=2)}, "validation="),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        LogisticRegression(**options).fit(X, y)


@pytest.mark.parametrize(
    ("part", "place", "value"),
    [("indices", 5, 4), ("indices", 5, -1), ("indptr", 3, 10**6), ("indptr", -1, 10**6)],
)
def test_a_malformed_sparse_matrix_is_refused(part, place, value):
    broken = sparse.csr_array(X)
    getattr(broken, part)[place] = value
    with pytest.raises(InputError, match="malformed"):
        LogisticRegression().fit(broken, y)
