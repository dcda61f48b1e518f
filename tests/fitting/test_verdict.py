"""`converged` is checked against optima that other libraries find."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from sklearn import linear_model
from support import XOR, flat, objective, optimum, penalty, problem, seeds

from steepest import (
    CollinearityWarning,
    ConvergenceWarning,
    GradientDescent,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    SeparationWarning,
    separability,
)

DESCENTS = ["batch", "sgd", "minibatch"]


def hard(kind, n=60_000):
    rng = np.random.default_rng(1)
    X = rng.standard_t(1.5, (n, 8)) if kind == "heavy tails" else rng.standard_normal((n, 8))
    if kind == "rare dummies":
        X[:, 4:] = 0
        X[rng.choice(n, 32, replace=False), np.repeat(np.arange(4, 8), 8)] = 1
    score = X @ np.linspace(-0.6, 0.6, 8) - 9.5 * (kind == "rare class")
    y = (rng.random(n) < special.expit(score)).astype(int)
    for column in X.T[4:] if kind == "rare dummies" else ():
        y[column == 1] = [0, 1, 1, 1, 1, 1, 1, 1]
    order = np.argsort(y, kind="stable") if kind == "sorted" else np.arange(n)
    return X[order], y[order]


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", *DESCENTS])
@pytest.mark.parametrize("kind", ["rare class", "rare dummies", "heavy tails", "sorted"])
def test_the_claim_is_true_on_hard_data(kind, solver):
    X, y = hard(kind)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = LogisticRegression(solver=solver, max_iter=150).fit(X, y)
    peer = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(X, y)
    gap = objective(model, X, y) / objective(peer, X, y) - 1
    if solver in DESCENTS and model.outcome_.status == "max_iter":
        assert said
        assert model.outcome_.gap == pytest.approx(gap, rel=1e-3)
    else:
        assert (model.outcome_.status, said) == ("converged", [])
        assert gap <= (1e-3 if solver in ("sgd", "minibatch") else 1e-8)


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", *DESCENTS])
def test_a_perfect_fit_converges(solver):
    X = problem()[0]
    model = LinearRegression(solver=solver).fit(X, X @ [1, 2, 3, 4] + 5)
    assert flat(model) == pytest.approx([1, 2, 3, 4, 5], rel=1e-6)


def best_intercept(scores, y):
    return optimize.brentq(lambda b: (special.expit(scores + b) - y).sum(), -20, 20)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("n", "d", "density"), [(200, 12, 1), (40, 150, 1), (3000, 4000, 0.004)])
def test_penalised_fits_agree_with_scikit_learn(n, d, density, l1_ratio):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, format="csr", rng=rng)
    y = X @ rng.standard_normal(d) + rng.standard_normal(n) / 2
    labels, alpha = (y > np.median(y)).astype(int), 2e-4 if density < 1 else 0.02
    X = X if density < 1 else X.toarray()
    precise = {"tol": 1e-8 if density < 1 else 1e-11, "max_iter": 100_000}
    regression = linear_model.ElasticNet(alpha, l1_ratio=l1_ratio, **precise)
    pairs = [
        (LinearRegression, regression if l1_ratio else linear_model.Ridge(alpha * n, **precise), y),
        (
            LogisticRegression,
            linear_model.LogisticRegression(
                C=1 / (alpha * n),
                l1_ratio=l1_ratio,
                solver="saga" if l1_ratio else "newton-cg",
                random_state=0,
                **precise,
            ),
            labels,
        ),
    ]
    for model, peer, target in pairs:
        if model is LogisticRegression and l1_ratio and density < 1:
            # saga would take half a minute here, so SciPy finds the peer's weights.
            best = optimum("logistic", X, target, alpha, l1_ratio)[1]
            peer.coef_, peer.intercept_ = best[None], np.array([best_intercept(X @ best, target)])
        else:
            peer.fit(X, target)
        both = model(alpha=alpha, l1_ratio=l1_ratio).fit(X, target), peer
        ours, theirs = (objective(m, X, target) + penalty(m.coef_, alpha, l1_ratio) for m in both)
        assert ours <= theirs * (1 + 1e-8)
        assert both[0].coef_ == pytest.approx(peer.coef_, abs=1e-2 if density < 1 else 1e-5)
        assert np.mean((both[0].coef_ == 0) == (peer.coef_ == 0)) > 0.999


@pytest.mark.parametrize("n", [300, 80_000])
@pytest.mark.parametrize("l1_ratio", [0, 0.7])
def test_softmax_agrees_with_scikit_learn(n, l1_ratio):
    X, y = problem(n=n, d=5, classes=4)
    model = LogisticRegression(alpha=0.01, l1_ratio=l1_ratio).fit(X, y)
    peer = linear_model.LogisticRegression(
        C=100 / n, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=5000, random_state=0
    )
    assert flat(model) == pytest.approx(flat(peer.fit(X, y)), abs=1e-6 if n < 1000 else 1e-3)


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", *DESCENTS])
@given(seed=seeds, classes=st.sampled_from([0, 2, 3]))
def test_units_never_matter(solver, seed, classes):
    X, y = problem(seed, n=120, d=3, classes=classes)
    rng = np.random.default_rng(seed)
    moved = (X + [1e6, 0, -30]) * 10 ** rng.uniform(-9, 9, 3)  # noqa: RUF005
    if classes:
        before, after = (
            LogisticRegression(solver=solver).fit(rows, y).predict_proba(rows)
            for rows in (X, moved)
        )
    else:
        scale = 10 ** rng.uniform(-9, 9)
        before = LinearRegression(solver=solver).fit(X, y).predict(X)
        after = LinearRegression(solver=solver).fit(moved, (y + 1e5) * scale).predict(moved)
        after = after / scale - 1e5
    assert after == pytest.approx(before, abs=2e-6)


@given(seed=seeds, classes=st.sampled_from([0, 2, 3]), l1_ratio=st.sampled_from([0, 1]))
def test_a_weight_is_that_many_copies(seed, classes, l1_ratio):
    X, y = problem(seed, n=90, classes=classes)
    weight = np.random.default_rng(seed).integers(0, 4, 90)
    model = (LogisticRegression if classes else LinearRegression)(
        alpha=0.02, l1_ratio=l1_ratio, standardize=True
    )
    weighted = flat(model.fit(X, y, weight))
    assert weighted == pytest.approx(
        flat(model.fit(X.repeat(weight, 0), y.repeat(weight))), abs=1e-9
    )


@pytest.mark.parametrize("n", [200, 90_000])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "batch", "sgd"])
def test_separation_is_named(solver, n):
    X, y = problem(n=n, classes=2)
    with pytest.warns(SeparationWarning, match="completely separated by 'x1'"):
        model = LogisticRegression(solver=solver).fit(X, X[:, 1] > 0)
    assert model.outcome_.status == "separated"
    assert model.score(X, X[:, 1] > 0) > 0.99
    X[:, 2] = y * (np.arange(n) < 20)
    with pytest.warns(SeparationWarning, match="partly separated by 'x2'"):
        assert LogisticRegression(solver=solver).fit(X, y).outcome_.status == "separated"


@pytest.mark.parametrize("n", [200, 90_000])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "batch"])
@pytest.mark.parametrize("model", [LinearRegression, LogisticRegression])
def test_dependent_and_constant_columns_are_named(model, solver, n):
    X, y = problem(n=n, classes=2)
    X[:, 1], X[:, 3] = X[:, 0], 7.1
    with pytest.warns(CollinearityWarning, match="'x0' and 'x1' are .*'x3' is constant"):
        coef = np.ravel(model(solver=solver).fit(X, y).coef_)
    assert coef[0] == pytest.approx(coef[1])
    assert coef[3] == 0


def test_separability_gives_its_proof():
    found = separability([[0, 0], [1, 0], [3, 0], [4, 0]], list("aabb"))
    assert (found.separable, found.margin) == (True, pytest.approx(1))
    assert -found.intercept / found.coef[0] == pytest.approx(2)
    found = separability(*XOR)
    assert (found.separable, found.point) == (False, pytest.approx([0.5, 0.5]))


@pytest.mark.parametrize("solver", ["newton", "lbfgs", *DESCENTS])
def test_every_solver_leaves_exact_zeros(solver):
    X = problem(n=400, d=12)[0]
    y = 2 * X[:, 0] + np.random.default_rng(1).standard_normal(400)
    peer = linear_model.Lasso(0.5).fit(X, y)
    model = LinearRegression(alpha=0.5, l1_ratio=1, solver=solver).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == np.flatnonzero(peer.coef_).tolist()


def test_a_perceptron_never_keeps_its_zero_start():
    with pytest.warns(ConvergenceWarning):
        model = Perceptron(solver=GradientDescent(1.0, batch_size=1), max_iter=1).fit(*XOR)
    assert flat(model).any()


def test_a_missing_intercept_is_blamed():
    with pytest.warns(ConvergenceWarning, match="through the origin.*Fit an intercept"):
        Perceptron(fit_intercept=False).fit([[1.0], [2.0]], [0, 1])


@pytest.mark.parametrize(("rate", "remedy"), [(0.001, "Raise max_iter"), (1.999, "Lower the rate")])
def test_the_remedy_suits_the_rate(rate, remedy):
    with pytest.warns(ConvergenceWarning, match=remedy):  # the Hessian is I, so the limit is 2
        LinearRegression(solver=GradientDescent(rate), max_iter=9).fit([[-1], [1]], [0, 3])


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("n", [3000, 90_000])
@pytest.mark.parametrize("is_baseline", [False, True])
def test_a_level_that_always_means_a_rare_class_is_separation(solver, classes, n, is_baseline):
    X, y = problem(n=n, d=3, classes=2)
    y *= classes - 2
    y[-30:], X[:, 1] = classes - 1, np.arange(n) >= n - 20
    X[:, 2] = (np.arange(n) % 2) * (1 - X[:, 1])
    if is_baseline:  # then no one column marks the level
        X[:, 1] = 1 - X[:, 1] - X[:, 2]
    with pytest.warns(SeparationWarning, match="partly separated by .*'x1'"):
        model = LogisticRegression(solver=solver).fit(X, y)
    assert model.outcome_.passes < 200
    y[-1] = 0
    if classes == 2:
        assert LogisticRegression(solver=solver).fit(X, y).outcome_.status == "converged"
