import json
import os
import re
import shutil
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from support import FIXTURES, command, late_table, problem

from steepest import ConvergenceWarning, InputError, fit_table, progress


@pytest.mark.parametrize("memory", ["100kB", "700kB"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "y", "alpha": "cv", "l1_ratio": 1, "cv": 0},
        {"target": "y", "test": 0.2, "robust": True},
        {"target": "label", "drop": "y", "cv": 2, "alpha": 1e-3},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
def test_a_streamed_fit_equals_the_one_in_memory(options, suffix, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("steepest.reading.formats.delimited.RUN", 50_000)
    table, path = late_table(), tmp_path / f"t.{suffix}"
    table.to_csv(path, index=False) if suffix == "csv" else table.to_parquet(
        path, row_group_size=999
    )
    held, streamed = fit_table(table, **options), fit_table(path, memory=memory, **options)
    assert any("streamed" in note for note in streamed.notes)
    expected, found = (
        pd.json_normalize(m.to_dict()).select_dtypes("number").iloc[0].drop("gap")
        for m in (held, streamed)
    )
    assert dict(found) == pytest.approx(dict(expected), rel=1e-9, abs=1e-12)


def test_libsvm_streams(tmp_path):
    X, y = problem(n=5000, d=30, classes=2)
    X[np.abs(X) < 1] = 0
    dump_svmlight_file(X, y, str(tmp_path / "d"))
    held, streamed = (fit_table(tmp_path / "d", memory=size) for size in (None, "100kB"))
    assert streamed.coefficients == pytest.approx(held.coefficients, rel=1e-9)


def test_a_sorted_file_does_stochastic_descent_no_harm():
    X, y = problem(n=60_000, classes=2)
    table = pd.DataFrame(X).assign(y=y).sort_values("y")
    best, found = (
        fit_table(table, cv=0, **options)
        for options in ({}, {"solver": "sgd", "memory": "100kB", "epochs": 10})
    )
    assert found.metrics["train"]["log_loss"] <= best.metrics["train"]["log_loss"] * 1.001


@pytest.fixture
def job(tmp_path):
    late_table(120_000).drop(columns="label").to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "spill").mkdir()
    (tmp_path / "m.json").write_text("earlier")
    arguments = ["fit", "t.csv", "--target", "y", "--memory", "16MB", "--cv", "2", "-o", "m.json"]
    return arguments, {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "spill")}}


def test_a_job_killed_at_random_moments_resumes_to_the_same_bits(job, tmp_path):
    arguments, where = job
    arguments += ["--solver", "sgd", "--tol", "0", "--epochs", "20", "--json"]
    unbroken, rng = json.loads(command(*arguments, **where).stdout), np.random.default_rng(0)
    arguments += ["--checkpoint", "saved"]
    for _ in range(3):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("saved/*.npz")}
        process = subprocess.Popen(
            [sys.executable, "-m", "steepest", *arguments], stdout=subprocess.DEVNULL, **where
        )
        while process.poll() is None and before == {
            p: p.stat().st_mtime_ns for p in tmp_path.glob("saved/*.npz")
        }:
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.5))
        process.kill()
        process.wait()
    assert list(tmp_path.glob("saved/*.npz"))
    assert json.loads(command(*arguments, **where).stdout) == unbroken
    assert not list((tmp_path / "spill").iterdir())
    assert "--seed was 0" in command(*arguments, "--seed", 1, **where).stderr
    with (tmp_path / "t.csv").open("a") as file:
        file.write("1,2,3,a,4\n")
    assert "other data" in command(*arguments, **where).stderr


@pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "lbfgs", "model": "logistic", "target": "label"},
        {"solver": "batch"},
        {"solver": "minibatch", "momentum": 0.5, "epochs": 9},
        {"model": "perceptron", "target": "label", "epochs": 9},
    ],
    ids=str,
)
@pytest.mark.parametrize("stop", [2, 7])
def test_every_solver_resumes_to_the_same_bits(options, stop, tmp_path, monkeypatch):
    monkeypatch.setattr("steepest.fitting.solvers.checkpoint._LEAST_SECONDS", 0)
    monkeypatch.setattr("steepest.fitting.solvers.checkpoint._WORK_PER_SAVE", 0)
    table, options, seen = late_table(2000), {"target": "y", "cv": 2, **options}, []

    def interrupt(topic, *_):
        seen.append(topic)
        if seen.count("epoch") > stop:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        fit_table(table, checkpoint=tmp_path, **options)
    assert list(tmp_path.glob("*.npz"))
    assert (
        fit_table(table, checkpoint=tmp_path, **options).to_dict()
        == fit_table(table, **options).to_dict()
    )


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    """The fixture is this fit, stopped after epoch 4."""
    folder = shutil.copytree(FIXTURES / "checkpoint-v1", tmp_path / "saved")
    options = {"solver": "minibatch", "momentum": 0.5, "tol": 0, "epochs": 9, "cv": 0}
    fit, said = partial(fit_table, FIXTURES / "traps/sparse-vs-dense.csv", memory="1GB"), []
    with pytest.warns(ConvergenceWarning), progress.listening(lambda *each: said.append(each[1])):
        resumed = fit(checkpoint=folder, **options)
    assert re.findall(r"minibatch: epoch (\d)", str(said)) == list("56789")
    with pytest.warns(ConvergenceWarning):
        assert resumed.coefficients == pytest.approx(fit(**options).coefficients, rel=1e-9)


def test_a_frame_of_several_chunks_has_the_digest_that_6904f30_stored(tmp_path):
    rows = np.arange(800_000)
    labels = pd.Categorical.from_codes(rows % 3, list("abc"))
    table = pd.DataFrame({"x": rows % 7, "g": labels, "y": rows % 11 / 2})
    with warnings.catch_warnings(action="ignore"):  # its rows repeat, and predict nothing
        fit_table(table, cv=0, checkpoint=tmp_path)
    assert json.loads((tmp_path / "job.json").read_text())["data"] == [800000, 3070938115]


def test_a_full_disk(job, tmp_path):
    resource = pytest.importorskip("resource")
    done = command(
        *job[0],
        **job[1],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert (done.returncode, "Cannot spill" in done.stderr) == (2, True)
    assert (tmp_path / "m.json").read_text() == "earlier"


def test_a_bad_row_deep_in_the_file(job, tmp_path):
    with (tmp_path / "t.csv").open("a") as file:
        file.write("1,oops,3,a,4\n1,2,3,a,4\n")
    done = command(*job[0], **job[1])
    assert (done.returncode, "line 120002, column 'x1'" in done.stderr) == (2, True)
    assert (tmp_path / "m.json").read_text() == "earlier"


def test_a_file_that_changes_during_the_fit(job, tmp_path):
    def append(topic, *_):
        if topic == "epoch":
            with (tmp_path / "t.csv").open("a") as file:
                file.write("1,2,3,a,4\n")

    with progress.listening(append), pytest.raises(InputError, match="changed while"):
        fit_table(tmp_path / "t.csv", memory="1MB")
