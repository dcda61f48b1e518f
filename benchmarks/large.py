"""A CSV file far larger than the memory budget, and a Dask cluster."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks import contenders, data
from steepest import LogisticRegression

COLUMNS, PART = 30, 150_000  # a part is about 43 MB of text
_PEAK = (
    "\nimport atexit; atexit.register(lambda: print(open('/proc/self/status').read(), "
    "file=sys.stderr))\n"
)
_STEEPEST = "from steepest.cli import main; main()"
_CHUNKED = """
import json, pandas, sklearn.linear_model
model = sklearn.linear_model.SGDRegressor(penalty=None)
for chunk in pandas.read_csv(sys.argv[1], chunksize=200_000):
    model.partial_fit(chunk.drop(columns="y").to_numpy(), chunk["y"])
print(json.dumps([*model.coef_, *model.intercept_]))
"""
_WABBIT = """
import json, vowpalwabbit
model = vowpalwabbit.Workspace(f"--quiet --csv --csv_header {sys.argv[2]} -d {sys.argv[1]}")
model.run_parser()
def score(text): return model.predict("|f " + text)
zero = score("")
print(json.dumps([score(f"x{j}:1") - zero for j in range(30)] + [zero]))
"""


def _write(path, parts):
    """Return the rows' cross-products, from which any model's error is known exactly."""
    rng, products = np.random.default_rng(0), 0
    blend = np.eye(COLUMNS) + rng.normal(0, 0.15, (COLUMNS, COLUMNS))
    w = rng.normal(0, 0.3, COLUMNS)
    names = [*(f"x{j}" for j in range(COLUMNS)), "y"]
    with csv.CSVWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for _ in range(parts):
            X = rng.standard_normal((PART, COLUMNS)) @ blend
            rows = np.column_stack([X, np.ones(PART), X @ w + rng.standard_normal(PART)]).round(6)
            products += rows.T @ rows
            writer.write(pa.table(list(np.delete(rows, -2, axis=1).T), names))
    return products


def _run(code, *arguments):
    start = time.perf_counter()
    line = [sys.executable, "-c", "import sys" + _PEAK + code, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    peak = int(re.search(r"VmHWM:\s+(\d+)", done.stderr)[1]) / 1024
    return time.perf_counter() - start, peak, json.loads(done.stdout)


def _gap(weights, products):
    if isinstance(weights, dict):
        weights = [*weights["coefficients"].values(), weights["intercept"]]
    best = np.linalg.solve(products[:-1, :-1], products[:-1, -1])
    miss = weights - best
    return miss @ products[:-1, :-1] @ miss / (products[-1, -1] - best @ products[:-1, -1])


def streaming():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        ours = (_STEEPEST, "fit", path, "--memory", "512MB", "--json")
        header = ",".join([*(f"f|x{j}" for j in range(COLUMNS)), "_label"])
        for parts in (10, 100):
            products = _write(path, parts)
            size = f"{path.stat().st_size / 1e9:.2f} GB"
            jobs = {
                "steepest, with 5-fold cross-validation": ours,
                "steepest, `--cv 0`": (*ours, "--cv", 0),
            }
            if parts == 10:
                for job in jobs.values():
                    _run(*job)  # so that nothing is left to compile
            else:
                start = time.perf_counter()
                duckdb.execute("select sum(columns(*)) from read_csv(?)", [str(path)]).fetchall()
                yield (
                    f"{size}: DuckDB scanning every column",
                    f"{time.perf_counter() - start:.1f} s",
                )
                jobs["scikit-learn `partial_fit`, one pass"] = _CHUNKED, path
                jobs["Vowpal Wabbit, one pass"] = _WABBIT, path, header
            for name, job in jobs.items():
                seconds, peak, weights = _run(*job)
                yield (
                    f"{size}: {name}",
                    f"{seconds:.1f} s, peak {peak:.0f} MB, gap {_gap(weights, products):.0e}",
                )


def cluster():
    import dask.array as da
    from dask.distributed import Client, LocalCluster, wait
    from dask_ml import linear_model

    X, _, y = data.dense()
    alpha = 1 / len(y)
    least = contenders.objective(
        LogisticRegression(alpha=alpha, tol=1e-12).fit(X, y), X, y, alpha, 0, True
    )
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as workers, Client(workers) as client:
        lazy = client.persist([da.from_array(X, (len(y) // 8, -1)), da.from_array(y, len(y) // 8)])
        wait(lazy)
        models = {
            f"dask-ml {name}": linear_model.LogisticRegression(solver=name, max_iter=100)
            for name in ("lbfgs", "newton")
        }
        for (name, model), run in itertools.product(
            {"steepest": LogisticRegression(alpha=alpha), **models}.items(), range(2)
        ):
            start = time.perf_counter()
            model.fit(*lazy)
            seconds = time.perf_counter() - start
            gap = contenders.objective(model, X, y, alpha, 0, True) / least - 1
            if run:  # the first was a warm-up
                yield (
                    f"Logistic, dense in 8 partitions on 2 workers: {name}",
                    f"{seconds:.2f} s, gap {abs(gap):.0e}",
                )
