"""Each way that a peer can do each job, set to the same objective as steepest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import glum
import numpy as np
import skglm
import snapml
from scipy import sparse, special
from sklearn import linear_model
from sklearnex import linear_model as intel

MANY = 10_000  # iterations: the tolerance is what stops a peer


@dataclass(frozen=True)
class Contender:
    name: str
    fit: Callable  # (X, y, tol, threads) -> a fitted model
    tunable: bool = True
    compiles: bool = False
    warm: Callable = lambda: None


def objective(model, X, y, alpha, l1_ratio, classifies):
    coef = np.atleast_2d(model.coef_).astype(np.float64)
    scores = X @ coef.T + np.ravel(model.intercept_)
    penalty = alpha * (l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef**2).sum() / 2)
    if not classifies:
        return np.mean((scores[:, 0] - y) ** 2) / 2 + penalty
    if len(coef) == 1:
        return penalty - special.log_expit(scores[:, 0] * (2 * y - 1)).mean()
    return penalty - special.log_softmax(scores, axis=1)[np.arange(len(y)), y].mean()


def _peer(name, make, tunable=True):
    return Contender(name, lambda X, y, tol, threads: make(tol, threads).fit(X, y), tunable)


def _glum(family, alpha, l1_ratio, solver):
    def make(tol, _):
        options = {"alpha": alpha, "l1_ratio": l1_ratio, "solver": solver, "gradient_tol": tol}
        return glum.GeneralizedLinearRegressor(family=family, max_iter=MANY, **options)

    return _peer(f"glum {solver}", make)


def _snap(model, alpha, l1_ratio, rows, dual):
    def make(tol, threads):
        options = {"penalty": "l1" if l1_ratio else "l2", "dual": dual, "n_jobs": threads}
        return model(
            regularizer=alpha * rows, fit_intercept=True, tol=tol, max_iter=MANY, **options
        )

    return _peer(f"Snap ML {'dual' if dual else 'primal'}", make)


def _skglm(model, alpha, X, y):
    """It compiles in every process, so it is warmed before the timed ones are forked."""
    peer = _peer("skglm", lambda tol, _: model(alpha=alpha, tol=tol, max_iter=MANY))
    return replace(
        peer, warm=lambda: model(alpha=alpha, tol=0.01, max_iter=2).fit(X[:500], y[:500])
    )


def logistic(X, y, alpha, l1_ratio):
    def scikit(solver, tol, _):
        options = {"C": 1 / (alpha * len(y)), "l1_ratio": l1_ratio, "solver": solver, "tol": tol}
        # liblinear penalises the intercept, unless its column is made large.
        scaling = 100.0 if l1_ratio else 1.0
        return linear_model.LogisticRegression(max_iter=MANY, intercept_scaling=scaling, **options)

    narrow, binary = X.shape[1] <= 5000, y.max() == 1
    solvers = ["newton-cholesky"] * narrow + ["lbfgs", "newton-cg", "sag"] if not l1_ratio else []
    solvers += ["liblinear"] * bool(binary) + ["saga"]
    found = [_peer(f"scikit-learn {name}", partial(scikit, name)) for name in solvers]
    if not binary:  # the others fit one class against the rest, which is another objective
        return found[::-1]  # the likely winners go first, so that slow ones are stopped early
    found += [
        _snap(snapml.LogisticRegression, alpha, l1_ratio, len(y), dual)
        for dual in (False, True)[: 2 - l1_ratio]
    ]
    by_glum = ["irls-cd"] * narrow if l1_ratio else ["irls-ls"] * narrow + ["lbfgs"]
    others = [_glum("binomial", alpha, l1_ratio, solver) for solver in by_glum]
    if l1_ratio:
        return [*others, _skglm(skglm.SparseLogisticRegression, alpha, X, y), *found]
    return [found[0], *others, *found[1:]]


def regression(X, y, alpha, l1_ratio):
    snap = _snap(snapml.LinearRegression, alpha, l1_ratio, len(y), False)
    if l1_ratio:

        def lasso(gram, tol, _):
            return linear_model.Lasso(alpha, precompute=gram, tol=tol, max_iter=MANY)

        grams = [False] if sparse.issparse(X) else [True, False]
        found = [
            _peer("scikit-learn Lasso" + " with a Gram matrix" * g, partial(lasso, g))
            for g in grams
        ]
        found += [] if sparse.issparse(X) else [_glum("normal", alpha, 1, "irls-cd")]
        return [*found, _skglm(skglm.Lasso, alpha, X, y), snap]

    def ridge(solver, tol, _):
        return linear_model.Ridge(alpha * len(y), solver=solver, tol=tol or 1e-4)

    direct = {
        "cholesky": False,
        "svd": False,
        "lsqr": True,
        "sparse_cg": True,
        "sag": True,
        "saga": True,
    }
    found = [
        _peer(f"scikit-learn Ridge {s}", partial(ridge, s), tunable)
        for s, tunable in direct.items()
        if tunable or not sparse.issparse(X)  # the direct ones fit no intercept to sparse data
    ]
    plain = _peer(
        "scikit-learn LinearRegression", lambda *_: linear_model.LinearRegression(), False
    )

    def by_intel(_, threads):
        if alpha:
            return intel.Ridge(alpha * len(y), n_jobs=threads)
        return intel.LinearRegression(n_jobs=threads)

    first = [] if sparse.issparse(X) else [_peer("Intel's extension", by_intel, False)]
    return [*first, *found, _glum("normal", alpha, 0, "irls-ls"), snap if alpha else plain]


def cross_validated(alphas, rows):
    def make(solver, tol, threads):
        options = {"l1_ratios": [0], "scoring": "neg_log_loss", "use_legacy_attributes": False}
        return linear_model.LogisticRegressionCV(
            Cs=1 / (alphas * rows), cv=5, solver=solver, tol=tol, max_iter=MANY, **options
        )

    return [
        _peer(f"LogisticRegressionCV {s}", partial(make, s)) for s in ("newton-cholesky", "lbfgs")
    ]


def numpy_adaline(X, y, rate, epochs):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        errors = X @ w + b - y
        w -= rate * (errors @ X) / len(y)
        b -= rate * errors.mean()


def numpy_minibatch(X, y, rate, epochs):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        order = np.random.default_rng(0).permutation(len(y))
        for start in range(0, len(y), 32):
            rows = order[start : start + 32]
            batch = X[rows]
            errors = batch @ w + b - y[rows]
            w -= rate * (errors @ batch) / len(rows)
            b -= rate * errors.mean()
