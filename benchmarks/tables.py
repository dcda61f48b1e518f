"""Whole jobs on tables with many levels and on wide data, beside the best tool for each."""

import tempfile
from functools import partial
from pathlib import Path

import fereg
import glum
import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks import data, outside
from benchmarks.measuring import once, python_command, reading_seconds, side_by_side
from steepest import LinearRegression, LogisticRegression, fit_table

FEATURES = [*(f"x{j}" for j in range(6)), *(f"c{j}" for j in range(6))]


def _warm_seconds(work):
    return side_by_side(work)[0]


def _row(target, ours, peers, reading=None):
    """`peers` has each one's seconds, or None if it is absent."""
    timed = [{"name": name, "seconds": seconds} for name, seconds in peers.items() if seconds]
    return {
        "target": target,
        "ours": {"seconds": ours},
        "peer": min(timed, key=lambda each: each["seconds"], default=None),
        "absent": [name for name, seconds in peers.items() if not seconds],
        "reading": reading,
    }


def _race(target, ours, name, peer, table):
    own, theirs = side_by_side(ours, peer)
    return _row(target, own, {name: theirs}, reading_seconds(table))


def _with_folds(fits, ours, table):
    folded, single = side_by_side(partial(ours, cv=5), ours)
    return _row(1, folded, {f"{fits} of our own fits": fits * single}, reading_seconds(table))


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
    table = data.policies()
    for title, model, family, target, exposure in (
        ("least squares", "linear", "normal", "cost", None),
        ("logistic", "logistic", "binomial", "lapsed", None),
        ("Poisson", "poisson", "poisson", "claims", "exposure"),
    ):
        options = {"features": FEATURES, "model": model, "exposure": exposure, "cv": 0}
        ours = partial(fit_table, table, target, **options)
        peer = partial(_glum, table, family, target, exposure)
        name = "glum, without errors" if exposure else "glum"
        yield f"Policies, {title}", _race(8, ours, name, peer, table[[*FEATURES, target]])
    ours = partial(fit_table, table, "cost", features=FEATURES, cv=0)
    yield "Policies, with 5 folds", _with_folds(2, ours, table[[*FEATURES, "cost"]])

    terms = f"{' + '.join(FEATURES[:6])} | {' + '.join(FEATURES[6:])}"
    for title, goal, target, peer in (
        ("least squares", 1.5, "cost", fereg.feols),
        ("logistic", 2, "lapsed", partial(fereg.feglm, family="logit")),
    ):
        formula, used = f"{target} ~ {terms}", table[[*FEATURES, target]]
        ours = partial(fit_table, table, formula=formula, cv=0)
        theirs = partial(peer, formula, table, vcov="iid")
        yield f"Policies absorbed, {title}", _race(goal, ours, "fereg", theirs, used)

    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        flags = ["--target", "cost", "--features", ",".join(FEATURES), "--cv", "0"]
        ours = _warm_seconds(python_command("-m", "steepest", "fit", file.name, *flags))
        peer = {"R's fread and fixest": outside.in_r(outside.FIXEST, file.name)}
        reading = _warm_seconds(Path(file.name).read_bytes)
        yield "Policies, from CSV", _row(1.5, ours, peer, reading)


def _on_panel(table, target="pay", model="linear"):
    formula = f"{target} ~ x0 + x1 + x2 + x3 + x4 | worker + firm + year"
    peer = fereg.feols if model == "linear" else fereg.fepois
    return (
        partial(fit_table, table, formula=formula, model=model, cluster="firm", cv=0),
        partial(peer, formula, table, {"CRV1": "firm"}),
    )


def _shuffled(table):
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def panel():
    table = data.panel()
    for title, goal, rows, options in (
        ("clustered", 2, table, ()),
        ("rows shuffled", 1.3, _shuffled(table), ()),
        ("Poisson", 3, table, ("count", "poisson")),
    ):
        ours, peer = _on_panel(rows, *options)
        yield f"Panel, {title}", _race(goal, ours, "fereg", peer, rows.drop(columns="count"))
    yield "Panel, with 5 folds", _with_folds(3, _on_panel(table)[0], table.drop(columns="count"))


def small_file():
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.policies(1000)[[*FEATURES[:8], "cost"]].to_csv(file.name, index=False)
        ours, peer = side_by_side(
            python_command("-m", "steepest", "fit", file.name),
            python_command("-c", "import pandas, numba"),
        )
        reading = _warm_seconds(Path(file.name).read_bytes)
    yield (
        "A file of 1,000 rows, with 5 folds",
        _row(1, ours, {"importing pandas and Numba": peer}, reading),
    )


def growth():
    """Yield the time and the extra memory of a fit, at one size and at ten times that."""
    for title, make, rows, fit in (
        (
            "Policies",
            data.policies,
            1_000_000,
            partial(fit_table, target="cost", features=FEATURES, cv=0),
        ),
        ("Panel", data.panel, 2_000_000, lambda table: _on_panel(table)[0]()),
        (
            "Panel, shuffled",
            lambda n: _shuffled(data.panel(n)),
            2_000_000,
            lambda table: _on_panel(table)[0](),
        ),
    ):
        cells = []
        for count in (rows, 10 * rows):
            table = make(count)
            runs = [once(partial(fit, table)) for _ in range(2)]
            seconds, megabytes = min(run[0] for run in runs), runs[-1][2]
            size = table.memory_usage().sum() / 2**20
            cells.append(f"{seconds:.2f} s, {megabytes:,.0f} MB beside a frame of {size:,.0f}")
            del table, runs
        yield f"{title}, {rows:,} rows", " | ".join(cells)


def genes():
    X, real, labels = data.genes()
    reading = reading_seconds(X)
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
        yield f"Genes, cross-validated {title}", _row(target, ours, peers, reading)
    ours = _warm_seconds(partial(LinearRegression(alpha="cv").fit, X, real))
    peer = _warm_seconds(partial(RidgeCV(np.geomspace(1e-2, 1e6, 25)).fit, X, real))
    yield "Genes, cross-validated ridge", _row(1, ours, {"scikit-learn RidgeCV": peer}, reading)
