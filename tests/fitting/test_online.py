"""`partial_fit` of wide, sparse rows, and of rows that come one at a time."""

import pickle

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import linear_model, metrics

from steepest import (
    GammaRegression,
    InputError,
    LinearRegression,
    LogisticRegression,
    PoissonRegression,
    TweedieRegression,
)

WIDTH, ROWS = 5000, 6000


def hashed(seed=0):
    rng = np.random.default_rng(seed)
    columns = (rng.zipf(1.5, (2 * ROWS, 8)) * 7919 + np.arange(8) * 104729) % WIDTH
    places = np.repeat(np.arange(2 * ROWS), 8), columns.ravel()
    X = sparse.csr_array((np.ones(columns.size), places), (2 * ROWS, WIDTH))
    scores = X @ rng.normal(0, 0.7, WIDTH)
    scores -= scores.mean() + 1
    classes = (rng.random(2 * ROWS) < special.expit(scores)).astype(int)
    return X, classes, 1e6 + 50 * (scores + rng.normal(size=2 * ROWS))


def learnt(model, X, y, size=1000, rows=ROWS, **more):
    for start in range(0, rows, size):
        model.partial_fit(X[start : start + size], y[start : start + size], **more)
    return model


def test_one_pass_is_near_the_best_ridge():
    X, classes, amounts = hashed()
    ours = learnt(LogisticRegression(), X, classes, classes=[0, 1])
    peers = [linear_model.LogisticRegression(C=C, max_iter=500) for C in (0.1, 0.5, 2)]
    losses = [
        metrics.log_loss(classes[ROWS:], model.predict_proba(X[ROWS:]))
        for model in (ours, *(peer.fit(X[:ROWS], classes[:ROWS]) for peer in peers))
    ]
    assert ours.outcome_.solver == "online" and losses[0] < 1.02 * min(losses[1:])
    best = linear_model.Ridge(2.0).fit(X[:ROWS], amounts[:ROWS]).score(X[ROWS:], amounts[ROWS:])
    assert learnt(LinearRegression(), X, amounts).score(X[ROWS:], amounts[ROWS:]) > best - 0.02


def test_neither_units_nor_chunks_nor_a_pickle_change_the_model():
    X, y, _ = hashed()
    whole = learnt(LogisticRegression(), X, y, 200, 200).predict_proba(X)
    units = sparse.diags_array(10.0 ** np.random.default_rng(0).integers(-9, 9, WIDTH))
    model = learnt(LogisticRegression(), X @ units, y, 1, 100, classes=[0, 1])
    model = pickle.loads(pickle.dumps(model)).partial_fit((X @ units)[100:200], y[100:200])
    assert model.predict_proba(X @ units) == pytest.approx(whole, abs=1e-9)
    assert len(pickle.dumps(model)) < 4.2 * 8 * WIDTH


def test_a_penalty_leads_near_its_own_optimum():
    X, y, _ = hashed()
    best = linear_model.LogisticRegression(C=1 / (0.01 * ROWS)).fit(X[:ROWS], y[:ROWS])
    ours, least = (
        metrics.log_loss(y[:ROWS], model.predict_proba(X[:ROWS])) + 0.005 * (model.coef_**2).sum()
        for model in (learnt(LogisticRegression(alpha=0.01), X, y), best)
    )
    assert ours < 1.02 * least


def test_several_classes_come_near_the_best_softmax():
    X, rng = hashed()[0], np.random.default_rng(1)
    y = (X @ rng.normal(0, 0.6, (WIDTH, 5)) + rng.gumbel(size=(2 * ROWS, 5))).argmax(axis=1)
    ours = learnt(LogisticRegression(), X, y, classes=range(5))
    best = linear_model.LogisticRegression(C=0.36, max_iter=500).fit(X[:ROWS], y[:ROWS])
    losses = [metrics.log_loss(y[ROWS:], model.predict_proba(X[ROWS:])) for model in (ours, best)]
    assert ours.outcome_.solver == "online" and losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize("scale", [0.2, 1000])
def test_counts_and_amounts_come_near_the_best_ridge(scale):
    X, rng = hashed()[0], np.random.default_rng(1)
    exposure = rng.uniform(0.1, 2, 2 * ROWS)
    mean = scale * np.exp(X @ rng.normal(0, 0.3, WIDTH))
    counts, amounts = rng.poisson(mean * exposure), rng.gamma(2, mean / 2)
    ours = PoissonRegression()
    for part in np.split(np.arange(ROWS), 6):
        ours.partial_fit(X[part], counts[part], offset=np.log(exposure[part]))
    best = PoissonRegression(alpha=11 / ROWS).fit(
        X[:ROWS], counts[:ROWS], offset=np.log(exposure[:ROWS])
    )
    gamma = linear_model.GammaRegressor(alpha=5 / ROWS).fit(X[:ROWS], amounts[:ROWS])
    for online, batch in [(ours, best), (learnt(GammaRegression(), X, amounts), gamma)]:
        scores = [X[ROWS:] @ model.coef_ + model.intercept_ for model in (online, batch)]
        errors = np.mean((scores - np.log(mean[ROWS:])) ** 2, axis=1) ** 0.5
        assert online.outcome_.solver == "online" and errors[0] < 1.25 * errors[1]


@pytest.mark.parametrize("model", [PoissonRegression, TweedieRegression])
@pytest.mark.parametrize("size", [10, 1000])
def test_rare_claims_beat_a_constant_in_any_units_and_after_a_run_of_zeros(model, size):
    X, rng = hashed()[0], np.random.default_rng(1)
    mean = 0.1 * np.exp(X @ rng.normal(0, 0.4, WIDTH))
    claims = rng.poisson(mean) * rng.gamma(2, 1000, 2 * ROWS)
    claims[:100] = 0
    ours, in_thousands = (learnt(model(), X, y, size) for y in (claims, claims / 1000))
    assert ours.outcome_.solver == "online" and ours.score(X[ROWS:], claims[ROWS:]) > 0.02
    assert ours.coef_ == pytest.approx(in_thousands.coef_, abs=0.01)


def test_the_lasso_leaves_most_weights_at_zero_and_comes_near_its_optimum():
    X, y, _ = hashed()
    models = [LogisticRegression(alpha=0.002, l1_ratio=1) for _ in range(2)]
    ours, best = learnt(models[0], X, y, 100), models[1].fit(X[:ROWS], y[:ROWS])
    values = [
        metrics.log_loss(y[:ROWS], model.predict_proba(X[:ROWS])) + 0.002 * abs(model.coef_).sum()
        for model in (ours, best)
    ]
    assert values[0] < 1.03 * values[1]
    assert np.count_nonzero(ours.coef_) < 3 * np.count_nonzero(best.coef_)


def test_another_link_is_learnt_online():
    X, y, _ = hashed()
    models = [learnt(LogisticRegression(link=link), X, y) for link in ("probit", None)]
    losses = [metrics.log_loss(y[ROWS:], model.predict_proba(X[ROWS:])) for model in models]
    assert models[0].outcome_.solver == "online" and losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_refused_chunk_changes_nothing(value):
    X, y, _ = hashed()
    model, bad = learnt(LogisticRegression(), X, y), X[:10].copy()
    before, bad.data[-1] = model.coef_.copy(), value
    with pytest.raises(InputError):
        model.partial_fit(bad, y[:10])
    assert np.array_equal(model.coef_, before)


def test_a_row_of_weight_zero_is_absent_and_the_intercept_can_be_left_out():
    X, y, _ = hashed()
    weights = np.arange(400) % 2
    weighted = LogisticRegression(fit_intercept=False).partial_fit(X[:400], y[:400], None, weights)
    chosen = LogisticRegression(fit_intercept=False).partial_fit(X[1:400:2], y[1:400:2])
    assert weighted.coef_ == pytest.approx(chosen.coef_) and weighted.intercept_ == 0


def test_dense_rows_one_at_a_time_come_near_the_optimum():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3000, 3))
    y = (X[:, 0] - X[:, 1] - 1.5 + rng.logistic(size=3000) > 0).astype(int)
    X = X * [1, 100, 0.01] + [0, 5000, 0]
    ours = learnt(LogisticRegression(), X, y, 1, 500, classes=[0, 1])
    losses = [
        metrics.log_loss(y[500:], model.predict_proba(X[500:]))
        for model in (ours, LogisticRegression().fit(X[:500], y[:500]))
    ]
    assert losses[0] < 1.1 * losses[1]


def test_it_goes_on_with_the_penalty_that_was_chosen():
    X = np.random.default_rng(0).normal(size=(90, 3))
    y = X[:, 0] + np.cos(np.arange(90)) * 3
    model = LinearRegression(alpha="cv").fit(X[:60], y[:60])
    whole = linear_model.Ridge(model.alpha_ * 90).fit(X, y)
    assert model.partial_fit(X[60:], y[60:]).coef_ == pytest.approx(whole.coef_)
