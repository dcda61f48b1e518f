"""Learning online from 2²⁰ hashed features: `partial_fit` beside its peers."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse, special
from sklearn import linear_model, metrics

from steepest import LogisticRegression

WIDTH = 2**20
_RATES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_ALPHAS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3)


def clicks(n, fields=30, seed=0):
    """Return rows of labels whose frequencies follow Zipf's law, hashed, and a logistic target."""
    rng = np.random.default_rng(seed)
    levels = rng.zipf(1.3, (n, fields)) % 100_003
    columns = (levels * 2_654_435_761 + np.arange(fields) * 40_503) % WIDTH
    starts = np.arange(n + 1, dtype=np.int32) * fields
    X = sparse.csr_array(
        (np.ones(n * fields), columns.ravel().astype(np.int32), starts), (n, WIDTH)
    )
    X.sum_duplicates()
    scores = X @ rng.normal(0, 0.3, WIDTH)
    return X, (rng.random(n) < special.expit(scores - scores.mean() - 1.5)).astype(int)


def _learnt(make: Callable, chunks):
    model, start = make(), time.perf_counter()
    for X, y in chunks:
        model.partial_fit(X, y, classes=[0, 1])
    return model, time.perf_counter() - start


def _settings():
    yield from ({"alpha": alpha} for alpha in _ALPHAS)
    for rate in _RATES:
        yield {"learning_rate": "constant", "eta0": rate, "alpha": 1e-7}
        yield {"learning_rate": "invscaling", "eta0": rate, "power_t": 0.25, "alpha": 1e-7}


def _peer(setting):
    return lambda: linear_model.SGDClassifier("log_loss", shuffle=False, **setting)


def race(X, y, rows, size):
    """Return our seconds and test loss, then the peer's with its best setting on the test."""

    def chunks_of(size):
        return [
            (X[k : min(k + size, rows)], y[k : min(k + size, rows)]) for k in range(0, rows, size)
        ]

    def loss(model):
        return metrics.log_loss(y[rows:], model.predict_proba(X[rows:]))

    whole, chunks = chunks_of(rows), chunks_of(size)
    best = min(_settings(), key=lambda setting: loss(_learnt(_peer(setting), whole)[0]))
    for make in (LogisticRegression, _peer(best)):
        runs = [_learnt(make, chunks) for _ in range(3)]
        yield min(seconds for _, seconds in runs), loss(runs[0][0])


def _vowpal_wabbit(X, y, rows):
    import vowpalwabbit

    lines = [
        f"{2 * label - 1} | " + " ".join(map(str, X.indices[start:end]))
        for label, start, end in zip(y, X.indptr, X.indptr[1:])
    ]
    model = vowpalwabbit.Workspace("--loss_function logistic --link logistic -b 20 --quiet")
    start = time.perf_counter()
    for line in lines[:rows]:
        model.learn(line)
    seconds = time.perf_counter() - start
    return seconds, metrics.log_loss(y[rows:], [model.predict(line) for line in lines[rows:]])


def online() -> Iterator[tuple[str, str]]:
    for rows, size in ((300_000, 10_000), (100_000, 1000), (1000, 1)):
        X, y = clicks(rows + 20_000)
        ours, theirs = race(X, y, rows, size)
        cells = [
            f"{seconds:.2f} s, {loss:.4f}"
            for seconds, loss in (ours, theirs, _vowpal_wabbit(X, y, rows))
        ]
        yield (
            f"{rows:,} rows, {size:,} at a time",
            " | ".join([*cells, f"{theirs[0] / ours[0]:.1f}×"]),
        )
