import json
import os
import signal
import socket
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from support import command, flat, houses, late_table, objective, problem

from steepest import (
    Adaline,
    InputError,
    LinearRegression,
    LogisticRegression,
    __version__,
    cli,
    fit_table,
    progress,
)
from steepest.data.cluster import require_same_version
from steepest.reading.formats import delimited


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.mark.parametrize("chunks", [(3000,), (1, 0, 1999, 0, 1000)])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LinearRegression(), 0),
        (LinearRegression(alpha=[0, 0.01, 9]), 0),
        (LogisticRegression(), 3),
        (LogisticRegression(solver="lbfgs", alpha=0.01, class_weight="balanced"), 2),
        (Adaline(), 2),
    ],
    ids=str,
)
def test_arrays_give_the_model_that_memory_does(client, model, classes, chunks):
    X, y = problem(n=3000, classes=classes)
    X, y = X[np.argsort(y)], np.sort(y)  # so the last class is only in the last partition
    weight, lazy = np.arange(3000) % 3, da.from_array(X, (chunks, 2))
    expected, predicted = flat(model.fit(X, y, weight)), model.predict(X)
    model.fit(lazy, da.from_array(y, 700), weight)
    assert flat(model) == pytest.approx(expected, rel=1e-9)
    assert isinstance(model.predict(lazy), da.Array)
    assert model.predict(lazy).compute() == pytest.approx(predicted)


def test_frames_with_an_empty_partition(client):
    X, y = problem(n=2000, classes=2)
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.array(["no", "yes"])[y])
    lazy = dd.from_pandas(table, npartitions=4)
    lazy, table = lazy.map_partitions(lambda part: part[part.index >= 500]), table[500:]
    ours, held = (LogisticRegression().fit(t.drop(columns="y"), t["y"]) for t in (lazy, table))
    assert flat(ours) == pytest.approx(flat(held), rel=1e-9)
    assert ours.score(lazy.drop(columns="y"), lazy["y"]) == held.score(
        table.drop(columns="y"), table.y
    )
    assert ours.predict_proba(lazy.drop(columns="y")).compute() == pytest.approx(
        held.predict_proba(table.drop(columns="y"))
    )
    errors = [
        m.summary(t.drop(columns="y"), t["y"]).standard_errors
        for m, t in ((ours, lazy), (held, table))
    ]
    assert errors[0] == pytest.approx(errors[1])


def test_stochastic_descent_and_bad_values(client):
    X, y = problem(n=8000)
    model = LinearRegression(solver="sgd").fit(da.from_array(X, (2000, 4)), y)
    assert objective(model, X, y) <= objective(LinearRegression().fit(X, y), X, y) * 1.001
    X[7000, 1] = np.nan
    with pytest.raises(InputError, match="NaN in column 1"):
        LinearRegression().fit(da.from_array(X, (2000, 4)), y)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_workers_read_the_files(client, suffix, tmp_path):
    table = late_table()
    for k, part in enumerate([table[:5000], table[:0], table[5000:]]):
        getattr(part, f"to_{suffix}")(tmp_path / f"{k}.{suffix}", index=False)
    done = command(
        "fit", tmp_path / f"*.{suffix}", "--scheduler", client.scheduler.address, "--json"
    )
    found, held = json.loads(done.stdout), fit_table(table)
    assert found["coefficients"] == pytest.approx(held.coefficients, rel=1e-9)
    assert found["standard_errors"] == pytest.approx(held.standard_errors, rel=1e-9)
    assert found["metrics"]["cv"] == pytest.approx(held.metrics["cv"], rel=1e-9)


def test_a_dask_frame_is_parsed_where_it_is(client):
    table = late_table()
    found = fit_table(dd.from_pandas(table, npartitions=3), cv=0)
    assert found.coefficients == pytest.approx(fit_table(table, cv=0).coefficients, rel=1e-9)


def test_one_text_file_is_shared_out_and_its_total_is_still_found(client, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE", 4000)
    table, address = pd.DataFrame(problem(n=200)[0] ** 2).add_prefix("x"), client.scheduler.address
    table.to_csv(path := tmp_path / "t.csv", index=False)
    found = fit_table(path, scheduler=address, cv=0)
    assert found.coefficients == pytest.approx(fit_table(table, cv=0).coefficients, rel=1e-9)
    pd.concat([table, table.sum().to_frame().T]).to_csv(path, index=False)
    with pytest.raises(InputError, match="line 202 looks like a row of totals"):
        fit_table(path, scheduler=address, cv=0)


def test_a_killed_worker_changes_nothing(client):
    X, y = problem(n=8000, classes=2)
    lazy, victims = da.from_array(X, (1000, 4)), list(client.run(os.getpid).values())[:1]
    expected = flat(LogisticRegression().fit(lazy, y))

    def kill(topic, text, _):
        if victims and "epoch 2" in text:
            os.kill(victims.pop(), signal.SIGKILL)

    with progress.listening(kill):
        assert (flat(LogisticRegression().fit(lazy, y)) == expected).all()
    assert not victims


def test_an_unreachable_scheduler(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("steepest.table.loading.cluster._TIMEOUT", 0.2)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "m.json").write_text("earlier")
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        line = [
            "steepest",
            "fit",
            "sample:xor",
            "--scheduler",
            address,
            "-o",
            str(tmp_path / "m.json"),
        ]
        monkeypatch.setattr("sys.argv", line)
        with pytest.raises(SystemExit) as done:
            cli.main()
    assert (done.value.code, "Cannot reach" in capsys.readouterr().err) == (2, True)
    assert (tmp_path / "m.json").read_text() == "earlier"


def test_a_frame_keeps_its_names():
    X, y = problem(d=2)
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=2)
    for rows in (frame, frame.compute()):
        model = LinearRegression().fit(rows, y)
        assert list(model.feature_names_in_) == ["a", "b"]
        with pytest.raises(ValueError, match="same order"):
            model.predict(frame[["b", "a"]])
    y[107] = np.nan
    with pytest.raises(InputError, match="partition 1: y has NaN in row 7"):
        model.fit(frame, y)


@pytest.mark.parametrize(("found", "message"), [(None, "no steepest"), ("0.0.1", "steepest 0.0.1")])
def test_a_worker_without_this_version_is_named(found, message):
    client = mock.Mock(**{"run.return_value": {"first": __version__, "second": found}})
    with pytest.raises(InputError, match=f"second has {message}"):
        require_same_version(client)


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "log(price) ~ ns(area, 3) + town*rooms", "hac": 3, "margins": True},
        {"formula": "price ~ area | town + rooms", "model": "gamma", "cluster": "sold"},
        {"formula": "price ~ area + town", "model": "huber", "where": "rooms > 1"},
        {"formula": "price ~ rooms + .", "auto": True},
    ],
    ids=lambda options: options["formula"],
)
def test_formulas_give_the_answers_that_memory_does(client, options, tmp_path):
    table = houses(300)
    for k in range(3):
        table[100 * k : 100 * k + 100].to_csv(tmp_path / f"{k}.csv", index=False)
    here, there = (
        fit_table(tmp_path, cv=2, scheduler=address, **options)
        for address in (None, client.scheduler.address)
    )
    assert there.coefficients == pytest.approx(here.coefficients)
    assert there.standard_errors == pytest.approx(here.standard_errors)
    assert there.metrics["cv"] == pytest.approx(here.metrics["cv"])


def test_a_categorical_column_of_a_dask_frame_is_fitted_as_in_pandas():
    frame = pd.DataFrame({"x": np.arange(6.0), "town": pd.Categorical(list("aabbcc"))})
    lazy = dd.from_pandas(frame.assign(y=frame.x**2), npartitions=2)
    model = LinearRegression().fit(lazy[["x", "town"]], lazy.y)
    assert model.coef_ == pytest.approx(LinearRegression().fit(frame, frame.x**2).coef_)
    assert model.predict(frame) == pytest.approx([-2, 3, 4, 9, 18, 23])
