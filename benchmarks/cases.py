"""The side-by-side comparisons."""

import os
import re
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
from sklearn import datasets, linear_model

from benchmarks import contenders, data
from benchmarks.contenders import Contender
from benchmarks.measuring import reading_seconds, timed
from steepest import Adaline, GradientDescent, LinearRegression, LogisticRegression, Perceptron

CORES = len(os.sched_getaffinity(0))
EPOCHS = 5
ONLY_PEERS = set()  # if it has any names, no other peer takes part


def _race(ours, peers, X, y, gap_of=None):
    """steepest at its defaults, and the fastest peer at its best settings."""
    mine = timed(
        Contender("steepest", lambda X, y, *_: ours(X, y), False, True), CORES, X, y, gap_of, 120
    )
    best = None
    for peer in [each for each in peers if each.name in ONLY_PEERS] or peers:
        peer.warm()
        for threads in sorted({1, CORES}, reverse=True):
            found = timed(peer, threads, X, y, gap_of, best.seconds if best else 60)
            print(
                f"    {found or f'{peer.name}, {threads}: slower, or never accurate'}", flush=True
            )
            if found and (not best or found.seconds < best.seconds):
                best = found
    return {"ours": asdict(mine), "peer": best and asdict(best), "reading": reading_seconds(X)}


def to_optimum(make_data, classifies=True, alpha=None, l1_ratio=0, layout=lambda X: X, peer=""):
    """`alpha` is 1/n by default, or with L1 a hundredth of the least that zeroes every weight.

    `peer` is a pattern for the names of those that take part.
    """
    X, real, labels = make_data()
    y, model = (labels, LogisticRegression) if classifies else (real, LinearRegression)
    if alpha is None:
        alpha = np.abs(X.T @ (y - y.mean())).max() / len(y) / 100 if l1_ratio else 1 / len(y)
    value = partial(
        contenders.objective, X=X, y=y, alpha=alpha, l1_ratio=l1_ratio, classifies=classifies
    )
    least = value(model(alpha=alpha, l1_ratio=l1_ratio, tol=1e-12).fit(X, y))
    peers = (contenders.logistic if classifies else contenders.regression)(X, y, alpha, l1_ratio)
    peers = [each for each in peers if re.search(peer, each.name)]
    ours = model(alpha=alpha, l1_ratio=l1_ratio).fit
    return _race(ours, peers, layout(X), y, lambda fitted: float(value(fitted) / least - 1))


def _epochs(make_data, ours, name, theirs, labels=True):
    X, real, classes = make_data()
    return _race(
        ours.fit,
        [Contender(name, lambda X, y, *_: theirs(X, y), False)],
        X,
        classes if labels else real,
    )


def _stochastic(make_data):
    ours = LogisticRegression(
        alpha=1e-6, solver=GradientDescent(0.01, batch_size=1), max_iter=EPOCHS, tol=None
    )
    theirs = linear_model.SGDClassifier(
        "log_loss", alpha=1e-6, learning_rate="constant", eta0=0.01, max_iter=EPOCHS, tol=None
    )
    return _epochs(make_data, ours, "SGDClassifier", theirs.fit)


def _perceptron(make_data):
    ours = Perceptron(solver=GradientDescent(1.0, batch_size=1), max_iter=EPOCHS, tol=None)
    return _epochs(
        make_data,
        ours,
        "scikit-learn Perceptron",
        linear_model.Perceptron(max_iter=EPOCHS, tol=None).fit,
    )


def _adaline():
    ours = Adaline(solver=GradientDescent(0.1), max_iter=50, tol=None)
    return _epochs(
        data.dense, ours, "NumPy loop", partial(contenders.numpy_adaline, rate=0.1, epochs=50)
    )


def _minibatch():
    ours = LinearRegression(solver=GradientDescent(0.01, batch_size=32), max_iter=EPOCHS, tol=None)
    theirs = partial(contenders.numpy_minibatch, rate=0.01, epochs=EPOCHS)
    return _epochs(data.dense, ours, "NumPy loop", theirs, labels=False)


def _cross_validation():
    X, _, y = data.dense(200_000)
    alphas = np.geomspace(1e-1, 1e-7, 20)

    def gap_of(fitted):
        alpha = getattr(fitted, "alpha_", None) or 1 / (fitted.C_ * len(y))
        best = LogisticRegression(alpha=alpha, tol=1e-12).fit(X, y)
        found, least = (contenders.objective(m, X, y, alpha, 0, True) for m in (fitted, best))
        return float(found / least - 1)

    return _race(
        LogisticRegression(alpha=alphas).fit,
        contenders.cross_validated(alphas, len(y)),
        X,
        y,
        gap_of,
    )


def _tiny(ours, theirs):
    X, y = datasets.load_iris(return_X_y=True)
    peer = Contender(
        f"scikit-learn {type(theirs).__name__}", lambda X, y, *_: theirs.fit(X, y).predict(X), False
    )
    return _race(lambda X, y: ours.fit(X, y).predict(X), [peer], X, y)


def _in_float32():
    X, real, labels = data.dense()
    return X.astype(np.float32), real.astype(np.float32), labels


def all_cases(adult):
    """Each title's target ratio, if it has one, and its work."""
    raw = partial(data.dense, raw=True)
    wide = partial(data.dense, 100_000, 500)
    small = partial(data.dense, 1000, 10)
    cases = {
        "Logistic, dense": (20, partial(to_optimum, data.dense)),
        "Logistic, dense in raw units": (10, partial(to_optimum, raw)),
        "Logistic, 100,000 × 500": (6, partial(to_optimum, wide)),
        "Logistic, text": (5, partial(to_optimum, data.text)),
        "Least squares, dense": (2, partial(to_optimum, data.dense, False, 0.0)),
        "Least squares, dense in float32": (1.2, partial(to_optimum, _in_float32, False, 0.0)),
        "Least squares, 100,000 × 500": (1.5, partial(to_optimum, wide, False, 0.0)),
        "Ridge, dense": (3, partial(to_optimum, data.dense, False)),
        "50 epochs of batch Adaline, dense": (15, _adaline),
        "5 SGD epochs, dense": (3, partial(_stochastic, data.dense)),
        "5 SGD epochs, text": (2.5, partial(_stochastic, data.text)),
        "5 perceptron epochs, dense": (3, partial(_perceptron, data.dense)),
        "5 perceptron epochs, text": (2.5, partial(_perceptron, data.text)),
        "5 epochs in batches of 32, dense": (3, _minibatch),
        "Softmax, 200,000 × 50, 10 classes": (3, partial(to_optimum, data.classes)),
        "Softmax, 30,000 × 6, 90 classes": (3, partial(to_optimum, data.overlapping_classes)),
        "Ridge, 1,000 × 10": (1.5, partial(to_optimum, small, False, peer="scikit-learn")),
        "Logistic, 1,000 × 10": (1.5, partial(to_optimum, small, peer="scikit-learn")),
        "Lasso, dense": (1.5, partial(to_optimum, data.dense, False, l1_ratio=1)),
        "Lasso, text": (1.5, partial(to_optimum, data.text, False, l1_ratio=1)),
        "L1 logistic, dense": (1.5, partial(to_optimum, data.dense, l1_ratio=1)),
        "L1 logistic, text": (1.5, partial(to_optimum, data.text, l1_ratio=1)),
        "Logistic, 5 folds × 20 alphas, 200,000 × 50": (5, _cross_validation),
        "Least squares and predict, 150 × 4": (
            1,
            partial(_tiny, LinearRegression(), linear_model.LinearRegression()),
        ),
        "Softmax and predict, 150 × 4": (
            1,
            partial(
                _tiny,
                LogisticRegression(alpha=1 / 150),
                linear_model.LogisticRegression(solver="newton-cholesky"),
            ),
        ),
        "Logistic, dense in Fortran order": (
            None,
            partial(to_optimum, data.dense, layout=np.asfortranarray),
        ),
        "Logistic, dense as a pandas frame": (
            None,
            partial(to_optimum, data.dense, layout=pd.DataFrame),
        ),
        "Logistic, 2,000,000 × 5": (None, partial(to_optimum, partial(data.dense, 2_000_000, 5))),
        "Logistic, 30,000 × 2,000": (5, partial(to_optimum, partial(data.dense, 30_000, 2000))),
        "Logistic, dense, 1 positive in 1,000": (None, partial(to_optimum, data.rare)),
        "Logistic, 500,000 × 190 one-hot": (None, partial(to_optimum, data.one_hot)),
    }
    if adult.exists():
        cases["Logistic, the Adult census file"] = (
            5,
            partial(to_optimum, partial(data.adult, adult)),
        )
    return cases
