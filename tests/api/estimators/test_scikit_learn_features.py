"""What people bring from scikit-learn, held to its answers and to SciPy's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn import config_context
from sklearn import linear_model as peer
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel

from steepest import (
    AutoClassifier,
    AutoRegressor,
    DataWarning,
    GradientDescent,
    InputError,
    LinearRegression,
    LogisticRegression,
    PoissonRegression,
)
from steepest.fitting.validation import search

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 6)) + rng.normal(size=(120, 1))
Y = X @ rng.normal(size=(6, 3)) + 2 * rng.normal(size=(120, 3))
y, ALPHAS = Y[:, 0], [1, 0.3, 0.1, 0.03, 0.01]


def test_several_targets():
    ours, theirs = LinearRegression(alpha=0.1).fit(X, Y), peer.Ridge(12).fit(X, Y)
    assert ours.coef_ == pytest.approx(theirs.coef_)
    assert pickle.loads(pickle.dumps(ours)).predict(X) == pytest.approx(theirs.predict(X))
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    chunked = clone(ours).partial_fit(X[:50], Y[:50]).partial_fit(X[50:], Y[50:])
    assert chunked.intercept_ == pytest.approx(theirs.intercept_)
    with pytest.raises(InputError, match="estimators_"):
        ours.summary(X, Y)
    assert ours.fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize("shape", [(120, 6), (400, 150), (30, 700)])
def test_positive_is_non_negative_least_squares(shape):
    A, b = rng.normal(size=shape) * rng.lognormal(0, 2, shape[1]), rng.normal(size=shape[0])
    model = LinearRegression(positive=True, fit_intercept=False).fit(A, b)
    assert model.coef_.min() == 0
    assert np.linalg.norm(A @ model.coef_ - b) == pytest.approx(optimize.nnls(A, b)[1], abs=1e-6)


def test_positive_with_a_penalty_and_another_family():
    theirs = peer.ElasticNet(0.1, positive=True, tol=1e-14).fit(X, y)
    ours = LinearRegression(alpha=0.1, l1_ratio=0.5, positive=True).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_)
    counts = rng.poisson(np.exp(y / 9))
    model = PoissonRegression(positive=True).fit(X, counts)
    slopes = X.T @ (model.predict(X) - counts)  # the conditions of Karush, Kuhn and Tucker
    assert model.coef_.min() == 0
    assert slopes.min() > -1e-6
    assert slopes @ model.coef_ == pytest.approx(0, abs=1e-6)


def test_a_warm_start_goes_on_from_the_last_fit():
    model = LinearRegression(solver=GradientDescent(0.01), max_iter=5, tol=None, warm_start=True)
    longer = clone(model).set_params(max_iter=10).fit(X, y)
    assert model.fit(X, y).fit(X, y).coef_ == pytest.approx(longer.coef_)
    model = LogisticRegression(warm_start=True)
    assert model.fit(X, y > 0).n_iter_ > 3 > model.fit(X, y > 0).n_iter_
    assert model.fit(X[:, :2], y > 0).coef_.shape == (1, 2)


@pytest.mark.parametrize(
    "cv", [3, selection.TimeSeriesSplit(4), selection.ShuffleSplit(1, random_state=0), "groups"]
)
def test_a_splitter_and_a_list_of_ratios(cv):
    groups = np.arange(120) % 7 if cv == "groups" else None
    splits = list(selection.GroupKFold(5).split(X, y, groups)) if cv == "groups" else cv
    theirs = peer.ElasticNetCV(l1_ratio=[0.2, 1], alphas=ALPHAS, cv=splits, tol=1e-12).fit(X, y)
    ours = LinearRegression(alpha=ALPHAS, l1_ratio=[0.2, 1], cv=None if cv == "groups" else cv)
    ours.fit(X, y, groups=groups)
    assert (ours.alpha_, ours.l1_ratio_) == (theirs.alpha_, theirs.l1_ratio_)
    least = theirs.mse_path_.reshape(2, 5, -1).mean(axis=2).min(axis=1)
    assert ours.cv_curves_["l1_ratio"].loss == pytest.approx(least, rel=1e-5)


def test_scoring_agrees_with_a_grid_search():
    labels, options = np.where(y > 1, "yes", "no"), {"cv": 4, "scoring": "roc_auc"}
    grid = selection.GridSearchCV(LogisticRegression(), {"alpha": ALPHAS}, **options).fit(X, labels)
    ours = LogisticRegression(alpha=ALPHAS, **options).fit(X, labels)
    assert -ours.cv_curves_["alpha"].loss == pytest.approx(grid.cv_results_["mean_test_score"])


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegression(fit_intercept=False),
        LinearRegression(l1_ratio=1),
        LinearRegression(l1_ratio=0.5, positive=True),
        LogisticRegression(l1_ratio=1),
    ],
    ids=str,
)
def test_the_quick_path_for_wide_data_agrees_with_a_fit_for_each_alpha(
    model, standardize, monkeypatch
):
    rng = np.random.default_rng(1)
    A, weight = rng.normal(50, 1, (60, 520)), rng.uniform(0, 2, 60)
    b = A[:, :3].sum(axis=1) + rng.normal(size=60)
    b = b > 150 if isinstance(model, LogisticRegression) else b
    model = clone(model).set_params(alpha=[0.5, 0.1, 0.05], standardize=standardize)
    quick = clone(model).fit(A, b, weight)
    monkeypatch.setattr(search, "quick_path", lambda *_, **__: None)
    plain = model.set_params(tol=1e-10).fit(A, b, weight)
    assert quick.cv_curves_["alpha"].loss == pytest.approx(plain.cv_curves_["alpha"].loss, rel=5e-3)
    assert quick.coef_ == pytest.approx(plain.coef_, abs=1e-4)


@pytest.mark.parametrize("levels", [4, 300])
def test_categorical_columns_are_dummies(levels):
    frame = pd.DataFrame(
        {"g": pd.Categorical(rng.integers(0, levels, 4000)), "x": rng.random(4000)}
    )
    target, dummies = rng.normal(size=4000), pd.get_dummies(frame, drop_first=True)
    model = pickle.loads(pickle.dumps(LinearRegression().fit(frame, target)))
    theirs = peer.LinearRegression().fit(dummies, target)
    assert model.predict(frame.astype({"g": int})) == pytest.approx(theirs.predict(dummies))
    assert model.term_names_[0] == model.summary(frame, target).to_frame().index[1] == "g=1"
    assert len(SelectFromModel(model, prefit=True).get_support()) == 2
    with pytest.warns(DataWarning, match="unseen"):
        assert model.predict(frame.assign(g=-1)).mean() == pytest.approx(target.mean())


@pytest.mark.filterwarnings("ignore::steepest.DataWarning")
def test_the_automatic_estimators_take_raw_frames():
    frame = pd.DataFrame({"y": rng.uniform(-3, 3, 600), "town": rng.choice(["a", "b", None], 600)})
    target = np.sin(2 * frame["y"]) + (frame["town"] == "a") + rng.normal(0, 0.1, 600)
    assert selection.cross_val_score(AutoRegressor(), frame, target, cv=2).min() > 0.95
    labels = np.array(["NA", "b", "B"])[np.digitize(target + rng.normal(0, 0.2, 600), [0, 1])]
    model = pickle.loads(pickle.dumps(AutoClassifier().fit(frame, labels)))
    assert model.score(frame, labels) > 0.8
    assert AutoClassifier().fit(X, y > 0).predict(X).dtype == bool


def test_several_targets_predict_from_the_coefficients_that_they_show():
    model = LinearRegression().fit(X, Y)
    assert model.term_names_ == [f"x{j}" for j in range(6)]
    model.coef_, model.intercept_ = 2 * model.coef_, 1.0
    np.testing.assert_allclose(model.predict(X), X @ model.coef_.T + 1)
    np.testing.assert_allclose(model.feature_importances_, np.linalg.norm(model.coef_, axis=0))


def test_weights_on_a_frame_with_categories_count_as_repeats():
    frame = pd.DataFrame({"x": X[:, 0], "g": pd.Categorical(list("abcd") * 30)})
    weights, new = np.tile([0, 1, 5, 2], 30), pd.DataFrame({"x": [0.0], "g": ["z"]})
    rows = np.repeat(np.arange(120), weights)
    models = (
        LinearRegression().fit(frame, y, weights),
        LinearRegression().fit(frame.iloc[rows], y[rows]),
    )
    assert models[0].term_names_ == models[1].term_names_ == ["x", "g=c", "g=d"]
    with pytest.warns(DataWarning, match="unseen"):
        assert models[0].predict(new) == pytest.approx(models[1].predict(new))


def test_groups_are_kept_whole_when_cv_is_a_numpy_integer():
    who = np.arange(len(y)) % 12
    curves = [
        LinearRegression(alpha="cv", cv=cv).fit(X, y, groups=who).cv_curves_["alpha"].loss
        for cv in (np.int64(3), selection.GroupKFold(3))
    ]
    assert curves[0] == pytest.approx(curves[1])


@pytest.mark.parametrize("kind", [LinearRegression, PoissonRegression])
def test_groups_go_to_the_splitter_when_metadata_is_routed(kind):
    X, y, groups = np.arange(60.0)[:, None] % 7, np.arange(60) % 5, np.arange(60) % 9
    plain = selection.cross_val_score(kind(), X, y, groups=groups, cv=selection.GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        routed = selection.cross_val_score(
            kind(), X, y, cv=selection.GroupKFold(3), params={"groups": groups}
        )
    assert routed == pytest.approx(plain)


def test_a_scorer_that_takes_no_weights_sees_each_row_once():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X[:, 0] + np.cos(np.arange(60))
    options = {"alpha": [0.01, 1.0], "scoring": "neg_max_error", "cv": 3}
    plain, weighted = (LinearRegression(**options).fit(X, y, w) for w in (None, np.full(60, 2)))
    assert weighted.cv_curves_["alpha"].loss == pytest.approx(plain.cv_curves_["alpha"].loss)
