import pickle

import numpy as np
import pytest
from support import problem

from steepest import (
    Adaline,
    DivergenceError,
    GammaRegression,
    GradientDescent,
    HuberRegression,
    LinearRegression,
    LogisticRegression,
    NegativeBinomialRegression,
    PoissonRegression,
    TweedieRegression,
)

MODELS = [
    Adaline(),
    Adaline(solver="sgd"),
    Adaline(solver=GradientDescent(0.01, batch_size=1)),
    LogisticRegression(),
    LogisticRegression(solver="batch"),
    LinearRegression(solver="sgd"),
]


def rows_for(model):
    """With the score of the best model, and a start that has no loss at all."""
    X, y = problem(n=1500)
    labels = not isinstance(model, LinearRegression)
    y = (y > 2) * 1 if labels else y
    y[:20] = 0
    best = (LogisticRegression() if labels else LinearRegression()).fit(X, y)
    return X, y, best.score(X, y), {"classes": [0, 1]} if labels else {}


@pytest.mark.parametrize("size", [1, 16])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_small_chunks_learn_without_a_false_alarm(model, size):
    model = type(model)(**model.get_params(deep=False))
    X, y, best, options = rows_for(model)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], **options)
    assert model.score(X, y) > best - 0.03


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_few_more_rows_do_not_undo_a_fit(model):
    model = type(model)(**model.get_params(deep=False) | {"max_iter": 30, "tol": None})
    X, y, best, _ = rows_for(model)
    model.fit(X, y)
    for k in range(20, 40):
        assert model.partial_fit(X[[k]], y[[k]]).score(X, y) > best - 0.03


def test_a_rate_that_blows_up_across_chunks_is_caught():
    X, y = problem()
    model = LinearRegression(solver=GradientDescent(5.0, batch_size=1))
    with pytest.raises(DivergenceError) as caught:
        for row, target in zip(X, y):
            model.partial_fit(row[None], np.array([target]))
    assert len(repr(caught.value)) < 400


STREAMS = {
    "gamma": (GammaRegression, lambda rng, z: rng.gamma(4, np.exp(z)), 1),
    "counts with zeros": (PoissonRegression, lambda rng, z: rng.poisson(np.exp(z)), 1),
    "negbin": (NegativeBinomialRegression, lambda rng, z: rng.poisson(rng.gamma(3, np.exp(z))), 1),
    "tweedie": (TweedieRegression, lambda rng, z: 100 * rng.gamma(rng.poisson(2 * np.exp(z))), 1),
    "huber, small units": (HuberRegression, lambda rng, z: z + rng.standard_t(2, len(z)) / 3, 1e-4),
    "huber, large units": (HuberRegression, lambda rng, z: z + rng.standard_t(2, len(z)) / 3, 1e4),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_regression_learns_the_true_weights_a_row_at_a_time(name):
    kind, draw, unit = STREAMS[name]
    rng, truth = np.random.default_rng(6), np.array([0.5, -0.4, 0.3, 0, 0])
    X = rng.normal(size=(400, 5))
    y, model = unit * draw(rng, X @ truth), kind()
    for i in range(len(y)):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert model.coef_ / unit == pytest.approx(truth, abs=0.15)


def test_the_first_rows_are_copied_and_pickled():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.poisson(2, 30).astype(float)
    buffers = X[:10].copy(), y[:10].copy()
    model = PoissonRegression(random_state=0).partial_fit(*buffers)
    for each in buffers:
        each[:] = 0
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[10:], y[10:])
    at_once = PoissonRegression(random_state=0).partial_fit(X, y)
    assert model.coef_ == pytest.approx(at_once.coef_)
