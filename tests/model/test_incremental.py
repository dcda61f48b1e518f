import numpy as np
import pytest
from support import problem

from steepest import (
    Adaline,
    DivergenceError,
    GradientDescent,
    LinearRegression,
    LogisticRegression,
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
