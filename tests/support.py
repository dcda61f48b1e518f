"""Data and oracles that the tests share. Nothing here uses the engine."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import special

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
seeds = st.integers(0, 2**31)


def public(name):
    """The path of a public data set, which is kept beside the project."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs the public data set {name} in ../shared/data")
    return path


def public_json(name):
    return json.loads(public(name).read_text())


def problem(seed=0, n=200, d=4, classes=0):
    """Noisy enough that the classes overlap."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) + 0.4 * rng.standard_normal((n, 1))
    if not classes:
        return X, X @ rng.standard_normal(d) + 2 + rng.standard_normal(n)
    scores = X @ rng.standard_normal((d, classes)) / np.sqrt(d)
    return X, (scores + rng.gumbel(size=(n, classes))).argmax(axis=1)


def objective(model, X, y, weight=None):
    """The documented objective, at a fitted model's weights."""
    scores = X @ np.atleast_2d(model.coef_).T + model.intercept_
    if not hasattr(model, "predict_proba"):
        losses = (scores[:, 0] - y) ** 2 / 2
    else:
        scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        losses = -special.log_softmax(scores, axis=1)[np.arange(len(y)), y]
    return np.average(losses, weights=weight)


def penalty(coef, alpha, l1_ratio=0.0):
    return alpha * (l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * (coef**2).sum())


def flat(model):
    return np.append(model.coef_, model.intercept_)
