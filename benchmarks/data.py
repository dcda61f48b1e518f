"""The seeded data that everything is timed on. Each gives X, a real target and 0/1 labels."""

import numpy as np
from scipy import sparse, special


def _targets(rng, score):
    real = score + rng.standard_normal(len(score))
    return real, (rng.random(len(score)) < special.expit(score)).astype(np.int64)


def dense(n=1_000_000, d=50, raw=False):
    """Correlated columns of unit variance. `raw` gives them offsets, and scales of 0.01 to 1000."""
    rng = np.random.default_rng(0)
    rotation, _ = np.linalg.qr(rng.standard_normal((d, d)))
    blend = rotation * np.geomspace(1, 0.03, d)[:, None]
    X = rng.standard_normal((n, d)) @ (blend / np.linalg.norm(blend, axis=0))
    signal = X @ rng.standard_normal(d)
    targets = _targets(rng, 2 * signal / signal.std() - 0.5)
    if raw:
        X += rng.uniform(-5, 5, d)
        X *= 10 ** rng.uniform(-2, 3, d)
    return X, *targets


def text(n=300_000, d=100_000, words=60):
    """TF-IDF rows of unit length, with words drawn by Zipf's law."""
    rng = np.random.default_rng(0)
    ranks = (d ** rng.random(n * words)).astype(np.int64) - 1
    places = (
        np.repeat(np.arange(n, dtype=np.int32), words),
        rng.permutation(d).astype(np.int32)[ranks],
    )
    X = sparse.csr_matrix((np.ones(n * words), places), (n, d))
    X.data *= (1 + np.log(n / (1 + X.getnnz(axis=0))))[X.indices]
    X.data /= sparse.linalg.norm(X, axis=1).repeat(X.getnnz(axis=1))
    signal = X @ rng.standard_normal(d)
    return X, *_targets(rng, 4 * (signal - signal.mean()) / signal.std())


def classes(n=200_000, count=10):
    """`dense`, with labels drawn from a softmax."""
    X, rng = dense(n)[0], np.random.default_rng(1)
    scores = X @ rng.standard_normal((X.shape[1], count))
    return X, None, (2 * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(axis=1)


def rare():
    """`dense`, with about one positive row in a thousand."""
    X, real, _ = dense()
    return X, None, _targets(np.random.default_rng(1), real - 8.8)[1]


def one_hot(n=500_000, columns=10, levels=20):
    """Dense dummies of skewed categories, without their first levels."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, levels + 1) ** 1.5
    drawn = rng.choice(levels, (n, columns), p=shares / shares.sum())
    X = (drawn[..., None] == np.arange(1, levels)).reshape(n, -1).astype(np.float64)
    return X, *_targets(rng, X @ rng.standard_normal(X.shape[1]) / 2)


def adult(path):
    """The census file of Kohavi and Becker, with its categories as dummies."""
    import pandas as pd

    table = pd.read_csv(path, header=None, skipinitialspace=True)
    labels = (table.pop(14) == ">50K").to_numpy(np.int64)
    return np.ascontiguousarray(pd.get_dummies(table, drop_first=True), np.float64), None, labels
