"""Rows stay matched whatever holds them, and the code around a fit is left as it was."""

import os
import subprocess
import sys
import threading

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_selection import RFE, SelectFromModel
from support import command
from threadpoolctl import threadpool_info, threadpool_limits

from steepest import InputError, LinearRegression
from steepest.data.threads import serial_blas

X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 5))).add_prefix("c")


def test_dask_frames_after_a_merge_or_from_parquet(tmp_path):
    left, right = X.assign(k=range(120)), pd.DataFrame({"k": range(120), "y": 3 * X.c0})
    merged = dd.from_pandas(left, 4).merge(
        dd.from_pandas(right.sample(frac=1, random_state=0), 4), on="k"
    )
    merged.to_parquet(tmp_path / "t")
    for frame in (merged, merged, merged.shuffle("k"), dd.read_parquet(tmp_path / "t")):
        assert LinearRegression().fit(frame[["c0"]], frame["y"]).coef_ == pytest.approx([3])


def test_masked_values_and_nat_are_refused():
    y = X.c0.to_numpy()
    spans = pd.Series(pd.to_timedelta([None, *range(119)], unit="D"))
    for rows, target in (
        (np.ma.masked_greater(X, 2), y),
        (X, np.ma.masked_greater(y, 1)),
        (X, spans),
    ):
        with pytest.raises(InputError, match=r"NaN|masked|NaT"):
            LinearRegression().fit(rows, target)


def test_arrow_tables_and_sparse_frames():
    for rows in (pa.table(X), X.astype(pd.SparseDtype(float, 0))):
        model = LinearRegression().fit(rows, 3 * X.c1)
        assert model.predict(rows) == pytest.approx(3 * X.c1)
        assert list(model.feature_names_in_) == list(X)
    empty = LinearRegression(alpha=0.1, l1_ratio=1).fit(sparse.csr_array((8, 3)), np.arange(8.0))
    assert empty.intercept_ == pytest.approx(3.5)


def test_selectors():
    lasso = SelectFromModel(LinearRegression(alpha=0.1, l1_ratio=1)).fit(X, X @ [10, 1, 1, 0, 0])
    assert list(lasso.get_feature_names_out()) == ["c0", "c1", "c2"]
    curved = RFE(LinearRegression(degree=2), n_features_to_select=2).fit(X, 5 * X.c3**2 + 2 * X.c4)
    assert list(curved.get_feature_names_out()) == ["c3", "c4"]


def test_blas_gets_its_threads_back_when_limits_overlap():
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    with threadpool_limits(2, "blas"):
        before, theirs = counts(), threadpool_limits(1, "blas")
        with serial_blas():
            theirs.restore_original_limits()
        assert counts() == before
        # The first fit to begin is not the last to end.
        began, may_end = threading.Event(), threading.Event()

        def other_fit():
            with serial_blas():
                began.set()
                may_end.wait()

        other = threading.Thread(target=other_fit)
        with serial_blas():
            other.start()
            began.wait()
        assert set(counts()) == {1}
        may_end.set()
        other.join()
        assert counts() == before


def test_a_windows_terminal_and_a_disabled_jit():
    code = (
        "import steepest as s; model = s.LogisticRegression();"
        "print(s.explain(model, [[1], [2], [3], [4]], [0, 1, 0, 1]));"
        "print(model.fit([[1], [2], [3], [4]], [0, 1, 0, 1]).outcome_.status)"
    )
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=environment, check=True
    )
    assert b"dloss/dw" in done.stdout
    assert b"\\u" not in done.stdout
    assert done.stdout.split()[-1] == b"converged"


def test_a_starter_can_be_written_and_read_back_as_utf_16(tmp_path):
    path = tmp_path / "mine.py"
    command("check", "--starter", "adaline", "-o", path)
    first = command("check", f"{path}:MyAdaline").stdout
    assert "already exists" in command("check", "--starter", "adaline", "-o", path).stderr
    path.write_text(path.read_text("utf-8"), "utf-16")
    assert command("check", f"{path}:MyAdaline").stdout == first != ""
