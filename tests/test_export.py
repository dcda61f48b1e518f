"""An exported model predicts what `predict` does, in each database and in onnxruntime."""

import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
import warnings

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot
from support import command

from steepest import InputError, fit_table, load

ODD = 'it\'s "odd"; DROP TABLE data --\\'
LEVELS = ["O'Neil", 'say "hi"', "back\\slash\\", "semi;colon", "select", "École", "50%", "{0}"]


def table(count, seed, stretch=1.0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(0, stretch, count), rng.uniform(0.1, 4 * stretch, count)
    town = rng.choice(LEVELS, count)
    day = np.datetime64("2019-06-01") + rng.integers(0, int(900 * stretch), count)
    score = np.sin(2 * x) + 0.4 * x * z + np.char.str_len(town) / 5 + rng.normal(0, 0.3, count)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(count) < 0.05, np.nan, x),
            "order": z,
            ODD: np.where(rng.random(count) < 0.05, None, town),
            "day": np.where(rng.random(count) < 0.05, None, day.astype(str)),
            "moment": (day + rng.integers(0, 86400, count).astype("m8[s]")).astype(str),
            "rooms": rng.integers(1, int(5 * stretch), count),
            "firm": rng.integers(0, int(70 * stretch), count),
            "owned": rng.random(count) < 0.5,
        }
    )
    kinds = np.array(LEVELS)[np.digitize(score + rng.normal(0, 1, count), [0.5, 2])]
    return frame.assign(y=score, count=rng.poisson(np.exp(score / 3)), kind=kinds, high=score > 1)


TRAINING, NEW = table(700, 0), table(150, 1, 1.5)
NEW.loc[:3, ODD] = ["unseen", "SELECT", "ÉCOLE", "NA"]
NEW.loc[4:7, "day"] = ["2020-02-29", "2020-03-01", "2000-12-31", "2100-03-01"]
COLUMNS = list(TRAINING.columns[:8])
TOWN = f"`{ODD}`"
MODELS = {
    "plain": {"target": "y", "features": COLUMNS, "categorical": ["rooms"], "na_values": ["3"]},
    "case kept": {"target": "y", "features": [ODD], "keep_case": True},
    "degree": {"target": "y", "features": ["x", "day", ODD], "degree": 2, "alpha": 0.01},
    "lasso": {"target": "y", "features": COLUMNS, "alpha": 0.1, "l1_ratio": 1},
    "two classes": {"target": "high", "features": COLUMNS},
    "numbered classes": {"target": "rooms", "features": ["x"], "model": "logistic"},
    "three classes": {"target": "kind", "features": COLUMNS},
    "against the rest": {"target": "kind", "features": ["x", ODD], "loss": "squared"},
    "adaline": {"target": "high", "features": ["x", "order"], "model": "adaline"},
    "exposure": {"target": "count", "features": ["x"], "model": "negbin", "exposure": "order"},
    "offset": {"formula": "count ~ x + offset(log(order))", "model": "poisson"},
    "crossed": {"formula": f"y ~ x*{TOWN}*owned + factor(rooms):order", "missing": "impute"},
    "curves": {"formula": f"y ~ poly(x, 4) + ns(order, 4)*{TOWN} + bs(firm, 6) + ns(day, 3)"},
    "gappy curves": {"formula": "y ~ bs(x, 5):owned + poly(day, 2)", "missing": "impute"},
    "logged": {"formula": "log(count + 1) ~ sqrt(order) + I(x^2/order) + abs(x) + round(firm/2)"},
    "tests": {
        "formula": f"y ~ I(x > 0 & rooms != 2) + I({TOWN} == 'select' | !owned) + is.na(day) + "
        "ifelse(rooms %in% c(1, 3), order, 0) + I(day >= '2020-01-01') + pmax(order, 2)",
        "missing": "impute",
    },
    "calendar": {
        "formula": "y ~ year(day) + factor(month(day)) + mday(day) + yday(day) + weekday(day) + "
        "hour(moment) + cos(order) + I(firm %% 7)"
    },
    "absorbed": {"formula": f"y ~ x | firm + {TOWN}"},
    "smooth": {"formula": f"y ~ s(x) + s(x, order) + re({TOWN}) + s(x, {TOWN}) + s(day)"},
    "auto": {"target": "kind", "features": COLUMNS, "auto": True},
    "mean alone": {"formula": "y ~ 1"},
}


@pytest.fixture(scope="module")
def postgres():
    found = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default="")
    if not found:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        shutil.chown(folder, user or os.geteuid())

        def control(*words):
            words = [found, *words, "-D", f"{folder}/data"]
            subprocess.run(words, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "-U tester -E UTF8 --no-locale --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -c jit=off")
        try:
            with psycopg.connect(host=folder, user="tester", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            control("stop", "-m", "immediate")


def queried(connection, dialect, model, frame):
    kinds = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "O": "TEXT"}
    types = {name: kinds[each.dtype.kind] for name, each in frame.items()}
    types |= {"day": "DATE"} if dialect != "sqlite" and "day" in types else {}
    columns = ", ".join('"' + name.replace('"', '""') + f'" {t}' for name, t in types.items())
    cursor, marks = (
        connection.cursor(),
        ", ".join(["%s" if dialect == "postgres" else "?"] * len(types)),
    )
    cursor.execute("DROP TABLE IF EXISTS data")
    cursor.execute(f"CREATE TABLE data ({columns})")
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    cursor.executemany(f"INSERT INTO data VALUES ({marks})", rows)
    cursor.execute(model.export(to="sql", dialect=dialect))
    return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


def run_onnx(model, frame):
    data = model.export(to="onnx")
    onnx.checker.check_model(data, full_check=True)
    session, given = onnxruntime.InferenceSession(data), {}
    for each in session.get_inputs():
        column = frame[each.name]
        texts = column.astype(object).fillna("").astype(str).to_numpy(object)
        given[each.name] = (texts if "string" in each.type else column.to_numpy(float))[:, None]
    names = [each.name for each in session.get_outputs()]
    values = (np.resize(each, len(frame)) for each in session.run(None, given))
    return pd.DataFrame(dict(zip(names, values)))


def everywhere(model, frame, postgres):
    yield "onnx", run_onnx(model, frame)
    yield "sqlite", queried(sqlite3.connect(":memory:"), "sqlite", model, frame)
    yield "duckdb", queried(duckdb.connect(), "duckdb", model, frame)
    if postgres is None:
        pytest.skip("the other targets agree, but PostgreSQL's pg_ctl is not installed")
    yield "postgres", queried(postgres, "postgres", model, frame)


@pytest.fixture(autouse=True)
def quietly():
    with warnings.catch_warnings(action="ignore"):
        yield


def assert_agrees(model, frame, postgres):
    wanted = model.predict(frame)
    for target, found in everywhere(model, frame, postgres):
        if not model.classes:
            assert list(found) == ["prediction"]
            np.testing.assert_allclose(found["prediction"], wanted, 1e-9, 1e-9, err_msg=target)
            continue
        spelt = [str(each).lower() if wanted.dtype == bool else each for each in wanted.tolist()]
        assert found["prediction"].tolist() == spelt, target
        if model.model == "logistic":
            assert list(found)[1:] == [f"probability_{each}" for each in model.classes]
            chances = found.iloc[:, 1:].to_numpy(float)
            np.testing.assert_allclose(chances, model.predict_proba(frame), 0, 1e-9, err_msg=target)


@pytest.mark.parametrize("name", MODELS)
def test_every_target_agrees_with_predict(name, postgres):
    assert_agrees(fit_table(TRAINING, cv=0, **MODELS[name]), NEW, postgres)


def test_a_wide_model_and_a_confident_one(postgres):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(30, 1200)).round()).add_prefix("x").astype(int)
    assert_agrees(fit_table(wide, cv=0, alpha=1.0), wide[:2], postgres)
    model = fit_table(TRAINING, "kind", features=["x"], cv=0)
    assert_agrees(model, pd.DataFrame({"x": [-1e6, 1e6]}), postgres)


def test_a_row_that_predict_refuses_gets_no_prediction(postgres):
    model = fit_table(TRAINING, formula="y ~ log(order) + I(1/rooms)", cv=0)
    frame = pd.DataFrame({"order": [-1.0, 0.0, 2.0, np.nan], "rooms": [1, 1, 0, 1]})
    for target, found in everywhere(model, frame, postgres):
        assert found["prediction"].isna().tolist() == [True, True, True, False], target


def test_a_date_in_another_spelling_is_never_misread_by_onnx():
    model = fit_table(TRAINING, "y", features=["day"], cv=0)
    with pytest.raises(Exception, match="Cast"):
        run_onnx(model, pd.DataFrame({"day": ["01-02-2020"]}))


def test_what_cannot_be_exported_is_named():
    worded = TRAINING.assign(review=[f"very good {k % 9} thing{k % 5}" for k in range(700)])
    for formula, name in {
        "y ~ text(review)": r"text\(review\)",
        "y ~ x | firm^rooms": "firm",
    }.items():
        with pytest.raises(InputError, match=name):
            fit_table(worded, formula=formula, cv=0).export()


def test_the_command(tmp_path):
    fit_table(TRAINING, "kind", features=COLUMNS, cv=0).save(path := tmp_path / "m.json")
    done = command("export", path, "--to", "sql", "--table", "main.my rows", "--keep", "firm")
    connection = duckdb.connect()
    connection.from_df(NEW).create('"my rows"')
    assert connection.sql(done.stdout).df()["firm"].tolist() == NEW["firm"].tolist()
    assert "no cleaning" in done.stderr
    for dialect in ("mysql", "bigquery", "snowflake", "tsql", "spark"):
        (query,) = sqlglot.parse(load(path).export(dialect=dialect), read=dialect)
        assert set(LEVELS[:3]) <= {each.name for each in query.find_all(sqlglot.exp.Literal)}
    assert command("export", path, "-o", tmp_path / "m.onnx").returncode == 0
    assert onnx.load(tmp_path / "m.onnx").graph.output[0].name == "prediction"


@pytest.mark.parametrize("right", ["g", "x | g", "I(g == 'acme inc.')", "I(x %% 0.1)"])
def test_every_spelling_that_training_had_is_known(right, postgres):
    cells = ["Acme Inc", "Acme Inc.", "Acme  Inc", "Acme\xa0Inc", "Acme Inc ", "\tAcme Inc"]
    cells += ["Acme Inc", "iPhone", "IPhone", "İzmir", "ΟΔΟΣ", "other"]
    frame = pd.DataFrame({"g": cells * 5, "x": np.arange(60) / 10, "y": np.arange(60) % 12 + 0.5})
    assert_agrees(fit_table(frame, formula=f"y ~ {right}", cv=0), frame, postgres)


@pytest.mark.parametrize("words", [("yes", "no"), ("Yes", "No"), ("T", "F")])
@pytest.mark.parametrize("formula", ["y ~ flag", "y ~ I(flag == '{}')", "y ~ x | flag"])
def test_words_that_duckdb_loads_as_booleans(tmp_path, words, formula):
    path = tmp_path / "rows.csv"
    TRAINING[["y", "order"]].assign(x=TRAINING.firm, flag=np.where(TRAINING.high, *words)).to_csv(
        path
    )
    model = fit_table(path, formula=formula.format(words[0]), cv=0)
    rows = duckdb.read_csv(str(path))
    assert rows.types[-1] == "BOOLEAN"
    found = rows.query("data", model.export(to="sql")).df()["prediction"]
    assert found.to_numpy() == pytest.approx(model.predict(path), abs=1e-9)
