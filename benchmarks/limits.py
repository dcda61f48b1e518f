"""steepest against the machine: memory's speed, growth with the rows, and starting up."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial

import numba
import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.measuring import median_seconds
from steepest import LinearRegression, LogisticRegression
from steepest.data.block import Block
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.families import family_named
from steepest.fitting.objective import objective_for

_SCRIPT = """
import sys, pandas, sklearn.linear_model as models, sklearn.model_selection as selection
X = pandas.read_csv(sys.argv[1]); y = X.pop(X.columns[-1])
print(models.LinearRegression().fit(X, y).coef_)
print(selection.cross_val_score(models.LinearRegression(), X, y))
"""


@numba.njit(nogil=True, fastmath=True)
def _read(values):
    return values.sum()


def _in_turn(*works):
    """Each one's median. They take turns, so that a drift in the machine's speed touches all."""
    rounds = [[timeit.timeit(work, number=1) for work in works] for _ in range(16)]
    return np.median(rounds[1:], axis=0)


def passes():
    X, real, labels = data.dense()

    def one_pass(kind, y):
        objective = objective_for(Design(MemorySource(Block(Dense(X), y))), family_named(kind))
        return partial(objective.evaluate, np.full((1, 51), 0.1))

    read, squared, log = _in_turn(
        partial(
            MemorySource(Block(Dense(X), real)).total, lambda block: _read(block.X.values.ravel())
        ),
        one_pass("linear", real),
        one_pass("logistic", labels * 1.0),
    )
    yield "Merely reading dense, on the same threads", f"{read * 1000:.1f} ms"
    yield "One pass for squared loss and its gradient", f"{squared / read:.2f} × that"
    yield "One pass for log loss and its gradient", f"{log / read:.2f} × that"


def peak():
    X, real, _ = data.dense(100_000, 500)
    square = np.ones((3000, 3000))
    product, fit = _in_turn(
        partial(np.matmul, square, square + 1), partial(LinearRegression().fit, X, real)
    )
    best, ours = 2 * 3000**3 / product / 1e9, X.size * X.shape[1] / fit / 1e9
    yield "A large product of matrices by BLAS, as the processor's peak", f"{best:.0f} GFLOP/s"
    yield "Least squares, 100,000 × 500", f"{ours / best:.0%} of that"


def growth():
    X, real, labels = data.dense(4_000_000)
    for model, y in ((LinearRegression(), real), (LogisticRegression(), labels)):
        name = type(model).__name__
        small, usual, large, single = _in_turn(
            *(partial(model.fit, X[:n], y[:n]) for n in (400_000, 10**6, 4 * 10**6)),
            partial(model.fit, X[: 10**6].astype(np.float32), y[: 10**6]),
        )
        yield f"{name}: 4,000,000 rows against 400,000", f"{large / small:.1f} × the time"
        yield f"{name}: float32 against float64, dense", f"{single / usual:.2f} × the time"
        tracemalloc.start()
        model.fit(X[: 10**6], y[: 10**6])
        yield (
            f"{name}: peak allocation, dense",
            f"{tracemalloc.get_traced_memory()[1] / X[: 10**6].nbytes:.1%} of X",
        )
        tracemalloc.stop()


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        X, real, labels = data.dense(1599, 11)
        for name, y in (("real", real), ("labels", labels)):
            pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{folder}/{name}.csv", index=False)

        def run(*arguments):
            where = os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run([sys.executable, *arguments], env=where, capture_output=True, check=True)

        fit = partial(run, "-m", "steepest", "fit")
        start = time.perf_counter()
        fit(f"{folder}/labels.csv")
        yield (
            "`steepest fit`, logistic, 1,599 × 11: first ever, compiling",
            f"{time.perf_counter() - start:.2f} s",
        )
        for title, work in {
            "The same, cached": partial(fit, f"{folder}/labels.csv"),
            "`steepest fit`, least squares, 1,599 × 11": partial(fit, f"{folder}/real.csv"),
            "A pandas and scikit-learn script for that": partial(
                run, "-c", _SCRIPT, f"{folder}/real.csv"
            ),
        }.items():
            yield title, f"{median_seconds(work, 1):.2f} s"
