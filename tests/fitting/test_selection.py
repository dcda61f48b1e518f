import warnings
from collections import Counter

import numpy as np
import pytest
from sklearn import linear_model, metrics
from support import problem

from steepest import LinearRegression, LogisticRegression, SelectionWarning
from steepest.data.folds import FoldPlan


@pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
@pytest.mark.parametrize(
    ("classes", "n", "alphas"),
    [
        (0, 60, [100, 0.1, 1e-4]),
        (2, 60, [100, 0.1, 1e-4]),
        (2, 20_000, [1, 0.1, 0.1 - 1e-9, 0.1 - 2e-9, 1e-4]),  # near-equal fits share a Hessian
    ],
)
def test_the_curve_equals_refitting_each_fold_with_a_peer(classes, n, alphas):
    X, y = problem(n=n, d=20, classes=classes)
    folds = FoldPlan(0, bool(classes)).assign(y, None, Counter())["fold"]
    expected = np.zeros(len(alphas))
    for k in range(5):
        held = folds == k
        for i, alpha in enumerate(np.array(alphas) * (~held).sum()):
            if classes:
                peer = linear_model.LogisticRegression(C=1 / alpha, solver="newton-cg", tol=1e-10)
                chances = peer.fit(X[~held], y[~held]).predict_proba(X[held])
                expected[i] += metrics.log_loss(y[held], chances, normalize=False) / n
            else:
                errors = (
                    linear_model.Ridge(alpha).fit(X[~held], y[~held]).predict(X[held]) - y[held]
                )
                expected[i] += errors @ errors / n
    model = (LogisticRegression if classes else LinearRegression)(alpha=alphas).fit(X, y)
    assert model.cv_curves_["alpha"].loss == pytest.approx(expected, rel=1e-3 if classes else 1e-9)
    assert model.alpha_ == alphas[expected.argmin()]


def test_folds_are_stratified_however_the_rows_arrive():
    classes = np.random.default_rng(0).integers(0, 3, 101)
    plan = FoldPlan(3, stratified=True)
    folds = plan.assign(classes, None, Counter())["fold"]
    later = plan.assign(classes[40:], None, Counter(classes[:40].tolist()))["fold"]
    assert (folds[40:] == later).all()
    assert all(np.ptp(np.bincount(folds[classes == k], minlength=5)) <= 1 for k in range(3))


def test_the_lasso_finds_the_true_columns():
    X = problem(n=150, d=40)[0]
    y = 3 * X[:, 0] - 2 * X[:, 7] + np.random.default_rng(1).standard_normal(150)
    coef = LinearRegression(alpha="cv", l1_ratio=1).fit(X, y).coef_
    assert coef[[0, 7]] == pytest.approx([3, -2], abs=0.4)
    assert np.count_nonzero(coef) < 20


def test_the_degree_is_chosen_and_an_edge_is_said():
    x = np.linspace(-2, 2, 300)[:, None]
    y = x[:, 0] ** 3 + np.random.default_rng(0).standard_normal(300)
    assert LinearRegression(degree=[1, 2, 3, 15]).fit(x, y).degree_ == 3
    with pytest.warns(SelectionWarning, match="smallest"):
        LinearRegression(alpha=[10, 100]).fit(x, y)


@pytest.mark.parametrize("unit", [1e-3, 1e-6])
def test_the_ridge_grid_reaches_a_column_in_small_units(unit):
    X, y = problem(n=2000)
    X[:, np.argmax(np.abs(np.linalg.lstsq(X, y)[0]))] *= unit
    best = LinearRegression().fit(X, y).score(X, y)
    with warnings.catch_warnings(action="ignore"):
        assert LinearRegression(alpha="cv").fit(X, y).score(X, y) > best - 1e-3


@pytest.mark.parametrize("unit", [1e3, 1e5])
def test_the_elastic_nets_grid_reaches_far_enough_for_a_large_target(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 20))
    y = unit * (X[:, :3] @ [30, 20, 10] + 30 * rng.normal(size=300))
    found = LinearRegression(alpha="cv", l1_ratio=0.5).fit(X, y)
    assert found.coef_[:3] / unit == pytest.approx([30, 20, 10], abs=6)
