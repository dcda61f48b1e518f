"""Completely separated classes get weights with a wide margin."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.feature_extraction.text import TfidfTransformer

from steepest import GradientDescent, LogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def documents(classes, words, count):
    rng = np.random.default_rng(0)
    chances = np.exp(rng.normal(size=(classes, words)) * 0.6) / np.arange(1, words + 1)
    chances /= chances.sum(axis=1, keepdims=True)
    y = rng.integers(0, classes, count)
    counts = sparse.vstack([sparse.csr_matrix(rng.multinomial(40, chances[k])) for k in y])
    return TfidfTransformer().fit_transform(counts), y


def clouds(rows=100, width=90):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    return rng.normal(size=(rows, width)) + 4 * y[:, None] / np.sqrt(width), y


@pytest.mark.parametrize(
    ("classes", "words", "rows", "is_dense"),
    [(10, 8000, 2000, False), (2, 1000, 500, False), (3, 1500, 400, True)],
)
def test_text_is_classified_as_well_as_by_other_unpenalised_fits(classes, words, rows, is_dense):
    X, y = documents(classes, words, rows + 500)
    X = X.toarray() if is_dense else X
    theirs = linear_model.LogisticRegression(C=np.inf).fit(X[:rows], y[:rows])
    ours = LogisticRegression().fit(X[:rows], y[:rows])
    assert ours.outcome_.status == "separated" and ours.score(X[:rows], y[:rows]) == 1
    assert ours.score(X[rows:], y[rows:]) > theirs.score(X[rows:], y[rows:]) - 0.03
    assert ours.outcome_.passes < 40


def test_the_margin_is_near_the_widest():
    X, y = clouds()
    X /= X.std(axis=0)
    model = LogisticRegression().fit(X, y)
    margin = ((2 * y - 1) * model.decision_function(X)).min() / np.linalg.norm(model.coef_)
    assert margin > 0.8 / np.linalg.norm(svm.SVC(kernel="linear", C=1e6).fit(X, y).coef_)


@pytest.mark.parametrize("width", [90, 300])
def test_units_and_storage_do_not_matter(width):
    X, y = clouds(200, width)
    units = np.logspace(-4, 4, width)
    expected = LogisticRegression().fit(X[:100], y[:100]).decision_function(X[100:])
    for stored in (X * units, sparse.csr_array(X * units)):
        model = LogisticRegression().fit(stored[:100], y[:100])
        assert model.decision_function(stored[100:]) == pytest.approx(expected, abs=1e-6)


def test_gradient_descent_keeps_its_own_path():
    X, y = clouds()
    model = LogisticRegression(solver=GradientDescent(0.5)).fit(X, y)
    rows, weights = np.column_stack([X, np.ones(len(y))]), np.zeros(X.shape[1] + 1)
    for _ in range(model.n_iter_):
        weights -= 0.5 * rows.T @ (1 / (1 + np.exp(-rows @ weights)) - y) / len(y)
    assert model.outcome_.status == "separated"
    assert model.coef_[0] == pytest.approx(weights[:-1])
