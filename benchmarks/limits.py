"""steepest against the machine: memory's speed, growth with the rows, and starting up."""

import tempfile
import timeit
import tracemalloc
from functools import partial

import numba
import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.measuring import python_command, side_by_side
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


_medians = partial(side_by_side, runs=15)


def passes():
    X, real, labels = data.dense()

    def one_pass(kind, y):
        objective = objective_for(Design(MemorySource(Block(Dense(X), y))), family_named(kind))
        return partial(objective.evaluate, np.full((1, 51), 0.1))

    read, squared, log = _medians(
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
    product, fit = _medians(
        partial(np.matmul, square, square + 1), partial(LinearRegression().fit, X, real)
    )
    best, ours = 2 * 3000**3 / product / 1e9, X.size * X.shape[1] / fit / 1e9
    yield "A large product of matrices by BLAS, as the processor's peak", f"{best:.0f} GFLOP/s"
    yield "Least squares, 100,000 × 500", f"{ours / best:.0%} of that"


def growth():
    X, real, labels = data.dense(4_000_000)
    for model, y in ((LinearRegression(), real), (LogisticRegression(), labels)):
        name = type(model).__name__
        small, usual, large, single = _medians(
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

        def command(*words):
            return python_command(*words, NUMBA_CACHE_DIR=folder)

        fit = partial(command, "-m", "steepest", "fit")
        real, labels = f"{folder}/real.csv", f"{folder}/labels.csv"
        works = {
            "`steepest fit`, least squares, 1,599 × 11": fit(real),
            "The same, logistic": fit(labels),
            "A pandas and scikit-learn script for least squares": command("-c", _SCRIPT, real),
        }
        for title, seconds in zip(works, side_by_side(*works.values())):
            yield title, f"{seconds:.2f} s"
        first, second = (timeit.timeit(fit(real, "--solver", "sgd"), number=1) for _ in range(2))
        yield "`--solver sgd`: first ever, compiling; and later", f"{first:.2f} s; {second:.2f} s"
