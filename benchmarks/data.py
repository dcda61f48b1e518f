"""The seeded data that everything is timed on. Most give X, a real target and 0/1 labels."""

import numpy as np
import pandas as pd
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


def classes(n=200_000, count=10, d=50):
    """`dense`, with labels drawn from a softmax."""
    X, rng = dense(n, d)[0], np.random.default_rng(1)
    scores = X @ rng.standard_normal((X.shape[1], count))
    return X, None, (2 * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(axis=1)


def rare():
    """`dense`, with about one positive row in a thousand."""
    X, real, _ = dense()
    return X, None, _targets(np.random.default_rng(1), real - 8.8)[1]


def one_hot(n=500_000, columns=10, levels=20):
    """Dense dummies of skewed categories, without their first levels."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, levels + 1) ** 1.5
    drawn = rng.choice(levels, (n, columns), p=shares / shares.sum())
    X = (drawn[..., None] == np.arange(1, levels)).reshape(n, -1).astype(np.float64)
    return X, *_targets(rng, X @ rng.standard_normal(X.shape[1]) / 2)


def levels(n, columns, count):
    """Sparse dummies of skewed categories."""
    rng = np.random.default_rng(0)
    places = (count * rng.random((n, columns)) ** 1.5).astype(np.int32) + count * np.arange(columns)
    X = sparse.csr_matrix((np.ones(places.size), places.ravel(), np.arange(n + 1) * columns))
    return X, *_targets(rng, X @ rng.standard_normal(X.shape[1]) / 2)


def policies(n=1_000_000):
    """An insurer's frame: 6 numbers, 6 columns with 1,201 levels in all, and three targets."""
    rng = np.random.default_rng(0)
    columns = {}
    score = np.zeros(n)
    for j in range(6):
        x = rng.standard_normal(n)
        columns[f"x{j}"] = np.round(20 * j + x * 10 ** (j % 3), 3)
        score += 0.15 * rng.standard_normal() * x
    for j, count in enumerate([3, 6, 12, 30, 150, 1000]):
        level = (count * rng.random(n) ** 1.5).astype(int)
        columns[f"c{j}"] = pd.Categorical.from_codes(level, [f"v{k:04}" for k in range(count)])
        score += 0.2 * rng.standard_normal(count)[level]
    exposure = np.round(rng.uniform(0.1, 1, n), 3)
    return pd.DataFrame(columns).assign(
        exposure=exposure,
        claims=rng.poisson(exposure * np.exp(score - 1)),
        lapsed=(rng.random(n) < special.expit(score - 0.5)).astype(int),
        cost=np.round(score + rng.standard_normal(n), 4),
    )


def adult(path):
    """The census file of Kohavi and Becker, with its categories as dummies."""
    table = pd.read_csv(path, header=None, skipinitialspace=True)
    labels = (table.pop(14) == ">50K").to_numpy(np.int64)
    return np.ascontiguousarray(pd.get_dummies(table, drop_first=True), np.float64), None, labels


def panel(n=2_000_000):
    """Ten years of pay for n/10 workers at n/200 firms. Each year a tenth move to a firm nearby."""
    rng = np.random.default_rng(0)
    workers = n // 10
    firms = n // 200
    moves = rng.integers(-50, 51, (workers, 10)) * (rng.random((workers, 10)) < 0.1)
    moves[:, 0] = rng.integers(firms, size=workers)
    worker = np.arange(n) // 10
    firm = moves.cumsum(axis=1).ravel() % firms
    effect = rng.standard_normal(workers)[worker] + rng.standard_normal(firms)[firm]
    X = rng.standard_normal((n, 5)) + effect[:, None] / 2
    pay = X @ np.arange(1, 6) / 10 + effect + rng.standard_normal(n)
    keys = {"worker": worker, "firm": firm, "year": 2010 + np.arange(n) % 10}
    count = rng.poisson(np.exp(0.15 * pay.clip(-10, 10)))
    return pd.DataFrame(X).add_prefix("x").assign(**keys, pay=pay, count=count)


def visits(n=200_000):
    """Visits by n/40 patients, each with an intercept and a slope of their own, to 200 clinics."""
    rng = np.random.default_rng(0)
    patient, clinic = rng.integers(n // 40, size=n), rng.integers(200, size=n)
    X = rng.standard_normal((n, 5))
    level = rng.standard_normal(n // 40)
    slope = 0.3 * level + 0.4 * rng.standard_normal(n // 40)
    score = X @ np.arange(1, 6) / 10 + level[patient]
    noise = rng.standard_normal(n)
    return (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(
            patient=patient,
            clinic=clinic,
            pressure=score + slope[patient] * X[:, 0] + noise,
            wait=score + 0.5 * rng.standard_normal(200)[clinic] + noise,
            relapsed=(score + rng.logistic(size=n) > 0) * 1,
        )
    )


def genes(n=1000, d=20_000):
    """Far more columns than rows, in correlated groups of 20. Thirty of them matter."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    X += np.repeat(rng.standard_normal((n, d // 20 + 1)), 20, axis=1)[:, :d]
    score = X[:, rng.choice(d, 30, replace=False)] @ rng.standard_normal(30)
    return X, *_targets(rng, 2 * score / score.std())


def overlapping_classes(n=30_000, k=90, seed=0):
    """Return six columns, and k classes that overlap."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 6))
    return X, None, (0.3 * X @ rng.standard_normal((6, k)) + rng.gumbel(size=(n, k))).argmax(1)
