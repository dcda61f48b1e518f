import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import flat, problem

import steepest
from steepest import Adaline, GradientDescent, LinearRegression, LogisticRegression, Perceptron
from steepest.options import FAMILIES


def excused(model):
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, "its rows are shuffled") if isinstance(model, Perceptron) else {}


# The checks have no way to keep their targets between 0 and 1, as proportions must be.
@pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
@parametrize_with_checks(
    [getattr(steepest, name)() for name in FAMILIES.values() if name != "BinomialRegression"],
    expected_failed_checks=excused,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle():
    X, y = problem(classes=3)
    pipeline = make_pipeline(
        StandardScaler(), Adaline(solver=GradientDescent(), tol=None, max_iter=20)
    )
    search = GridSearchCV(pipeline, {"adaline__solver__batch_size": [1, None]}, n_jobs=2).fit(X, y)
    assert search.best_score_ > np.bincount(y).max() / len(y)
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "batch", "sgd", "minibatch"])
@pytest.mark.parametrize("model", [LinearRegression, LogisticRegression])
def test_storage_never_changes_the_model(model, solver, tmp_path):
    X, y = problem(classes=2)
    X = np.round(X * 3) * (np.abs(X) > [0, 0.3, 1, 1.5]) + [20, 0, 0, 0]
    np.save(tmp_path / "X.npy", X)
    expected = flat(model(solver=solver).fit(X, y))
    for stored in (
        np.asfortranarray(X),
        X.astype(np.float32),
        X.astype(np.int16),
        X.astype(">f8"),
        X.repeat(2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.tolist(),
        pd.DataFrame(X),
        pl.DataFrame(X),
        sparse.csr_matrix(X),
        sparse.csc_array(X),
        sparse.coo_array(X.astype(int)),
    ):
        assert flat(model(solver=solver).fit(stored, y)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("solver", ["auto", "newton", "batch", "sgd"])
@pytest.mark.parametrize("model", [LinearRegression, LogisticRegression])
def test_threads_never_change_the_bits(model, solver):
    X, y = problem(n=300_000, d=12, classes=2)
    one, two = (flat(model(solver=solver, n_jobs=jobs).fit(X, y)) for jobs in (1, 2))
    assert (one == two).all()


@pytest.mark.parametrize("solver", ["auto", "sgd"])
@pytest.mark.parametrize("model", [LinearRegression, LogisticRegression])
def test_x_is_neither_copied_nor_changed(model, solver):
    X, y = problem(n=400_000, d=50, classes=2)
    X = X.astype(np.float32)
    X.flags.writeable = False
    model(solver=solver).fit(X[:60_000], y[:60_000])  # compiling allocates too
    tracemalloc.start()
    model(solver=solver).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def fit_large(_):
    return flat(LogisticRegression().fit(*problem(n=200_000, d=12, classes=2))).tolist()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fits_are_safe_from_threads_and_after_fork():
    expected = fit_large(0)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit_large, range(4))) == [expected] * 4
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fit_large(0)), daemon=True)
    child.start()
    assert results.get(timeout=120) == expected


def test_class_weights_are_sample_weights():
    X, y = problem(classes=2)
    by_class = LogisticRegression(class_weight={1: 3}).fit(X, y)
    assert flat(by_class) == pytest.approx(flat(LogisticRegression().fit(X, y, 1 + 2 * y)))
