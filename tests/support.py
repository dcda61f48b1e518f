"""Data and oracles that the tests share. Nothing here uses the engine."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy import optimize, special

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


def houses(n=60, seed=0):
    """A small table with numbers, a date and labels."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "town": rng.choice(["Ash", "Elm Row", "Oak"], n),
            "area": np.round(rng.uniform(40, 2500, n), 1),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "rooms": rng.integers(1, 7, n),
        }
    )
    noise = 20 * (table.town == "Oak") + rng.normal(0, 9, n)
    return table.assign(price=np.round(2 * table.area + 5 * table.rooms + noise, 2))


def least_squares(table):
    """The coefficients of `houses`, by statsmodels."""
    import statsmodels.api as sm

    terms = pd.get_dummies(table.drop(columns="price"), prefix_sep="=", drop_first=True)
    terms["sold"] = (terms.sold - pd.Timestamp(0)).dt.days
    return dict(sm.OLS(table.price, sm.add_constant(terms.astype(float))).fit().params[1:])


def command(*arguments, **options):
    """Run the command line in a process of its own."""
    line = [sys.executable, "-m", "steepest", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def late_table(n=12_000):
    """With gaps, and with a level and a class that first appear near the end."""
    X, y = problem(n=n, d=3)
    rng = np.random.default_rng(1)
    table = pd.DataFrame(X).add_prefix("x").assign(tag=rng.choice(["b", "c"], n))
    table = table.assign(label=np.where(y + rng.normal(0, 2, n) > 2, "hot", "mild"), y=y)
    table.loc[::17, "x0"] = np.nan
    table.loc[n - 90 :: 2, "tag"], table.loc[n - 90 :: 3, "label"] = "a", "cold"
    return table


def optimum(kind, X, y, alpha=0.0, l1_ratio=0.0, absent=()):
    """The least objective and its weights, by SciPy. The loss of `absent` rows counts as zero.

    With an L1 penalty, each weight is a positive part less a negative one, which makes it smooth.
    """
    n, d = X.shape
    present, l1, l2 = np.ones(n), alpha * l1_ratio, alpha * (1 - l1_ratio)
    present[np.array(absent, int)] = 0
    scale = np.sqrt((X * X).sum(axis=0) / n + l2 + 1e-12)

    def unpacked(parts):
        return (parts[:d] - parts[d:-1] if l1 else parts[:d]) / scale

    def value_and_gradient(parts):
        w = unpacked(parts)
        z = X @ w + parts[-1]
        losses, slopes = (z - y) ** 2 / 2, z - y
        if kind == "logistic":
            losses, slopes = -special.log_expit(z * (2 * y - 1)), special.expit(z) - y
        value, smooth = present @ losses / n + l2 * w @ w / 2, X.T @ (present * slopes) / n + l2 * w
        if not l1:
            return value, np.append(smooth / scale, present @ slopes / n)
        value += l1 * (parts[:d] + parts[d:-1]) @ (1 / scale)
        return value, np.r_[(l1 + smooth) / scale, (l1 - smooth) / scale, present @ slopes / n]

    bounds = [(0, None)] * (2 * d) + [(None, None)] if l1 else None
    start, options = np.zeros((2 if l1 else 1) * d + 1), {"ftol": 1e-16, "gtol": 1e-12}
    found = optimize.minimize(
        value_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return found.fun, unpacked(found.x)


def minimum(*arguments, **options):
    return optimum(*arguments, **options)[0]
