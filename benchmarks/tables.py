"""Whole jobs on tables with many levels and on wide data, beside the best tool for each."""

import subprocess
import sys
import tempfile
from functools import partial

import fereg
import glum
import numpy as np
import pyfixest
from sklearn.linear_model import RidgeCV

from benchmarks import data, outside
from benchmarks.measuring import median_seconds
from steepest import LinearRegression, LogisticRegression, fit_table

FEATURES = [*(f"x{j}" for j in range(6)), *(f"c{j}" for j in range(6))]


def _warm_seconds(work):
    work()
    return median_seconds(work, 1.0)


def _row(target, ours, peers):
    """`peers` has each one's seconds, or None if it is absent."""
    timed = [{"name": name, "seconds": seconds} for name, seconds in peers.items() if seconds]
    return {
        "target": target,
        "ours": {"seconds": ours},
        "peer": min(timed, key=lambda each: each["seconds"], default=None),
        "absent": [name for name, seconds in peers.items() if not seconds],
    }


def _glum(table, family, target, exposure):
    """Its errors are left out for Poisson regression, as they were when the target was set."""
    X = table[FEATURES]
    y = table[target]
    offset = exposure and np.log(table[exposure])
    peer = glum.GeneralizedLinearRegressor(alpha=0, family=family, drop_first=True)
    peer.fit(X, y, offset=offset)
    if not exposure:
        peer.std_errors(X, y, robust=False)


def policies():
    table, single = data.policies(), {}
    ours = partial(fit_table, table, features=FEATURES)
    for title, model, family, target, exposure in (
        ("least squares", "linear", "normal", "cost", None),
        ("logistic", "logistic", "binomial", "lapsed", None),
        ("Poisson", "poisson", "poisson", "claims", "exposure"),
    ):
        single[model] = _warm_seconds(partial(ours, target, model=model, exposure=exposure, cv=0))
        peer = _warm_seconds(partial(_glum, table, family, target, exposure))
        name = "glum, without errors" if exposure else "glum"
        yield f"Policies, {title}", _row(4, single[model], {name: peer})
    folded = _warm_seconds(partial(ours, "cost"))
    yield "Policies, with 5 folds", _row(1, folded, {"twice our own fit": 2 * single["linear"]})
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        words = [
            "fit",
            file.name,
            "--target",
            "cost",
            "--features",
            ",".join(FEATURES),
            "--cv",
            "0",
        ]
        run = partial(
            subprocess.run,
            [sys.executable, "-m", "steepest", *words],
            check=True,
            capture_output=True,
        )
        peer = {"R's fread and fixest": outside.in_r(outside.FIXEST, file.name)}
        yield "Policies, from CSV", _row(1, _warm_seconds(run), peer)


def panel():
    table = data.panel()
    formula = "pay ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year"
    ours = partial(fit_table, table, formula=formula, cluster="firm", cv=0)
    peer = partial(
        pyfixest.feols, formula, table, {"CRV1": "firm"}, demeaner=pyfixest.LsmrDemeaner()
    )
    in_rust = partial(fereg.feols, formula, table, {"CRV1": "firm"})
    peers = {"pyfixest, LSMR": _warm_seconds(peer), "fereg": _warm_seconds(in_rust)}
    yield "Panel, clustered", _row(4, _warm_seconds(ours), peers)


def genes():
    X, real, labels = data.genes()
    for title, target, model, y, family in (
        ("lasso", 2, LinearRegression, real, "gaussian"),
        ("L1 logistic", 3, LogisticRegression, labels, "binomial"),
    ):
        ours = _warm_seconds(partial(model(alpha="cv", l1_ratio=1).fit, X, y))
        with tempfile.NamedTemporaryFile() as file:
            np.vstack([y, X.T]).tofile(file.name)
            given = file.name, family, len(y)
            peers = {
                "adelie": outside.in_adelie(*given),
                "glmnet": outside.in_r(outside.GLMNET, *given),
            }
        yield f"Genes, cross-validated {title}", _row(target, ours, peers)
    ours = _warm_seconds(partial(LinearRegression(alpha="cv").fit, X, real))
    peer = _warm_seconds(partial(RidgeCV(np.geomspace(1e-2, 1e6, 25)).fit, X, real))
    yield "Genes, cross-validated ridge", _row(1, ours, {"scikit-learn RidgeCV": peer})
