"""An exported model predicts what `predict` does, in each database and in onnxruntime."""

import datetime
import warnings

import duckdb
import numpy as np
import onnx
import pandas as pd
import psycopg
import pytest
from databases import everywhere, queried, run_onnx
from support import FIXTURES, command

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
    "case ignored": {"target": "y", "features": [ODD], "keep_case": False},
    "levels": {"formula": "y ~ factor(rooms, levels=c(3, 1, 5))", "missing": "impute"},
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
    "shaped": {
        "formula": f"y ~ s(x, bs='mpi') + s(firm, bs='cc', period=7.5) + s(order, by={TOWN}) + "
        "s(day, by=x) + s(hour(moment), by=owned, bs='cc')",
        "missing": "impute",
    },
    "indexed": {"formula": f"y ~ i(rooms, owned, ref=c(2, 4)) + i({TOWN}, order) | firm"},
    "learnt": {
        "formula": "y ~ cut(x, c(-1, 0, 1, Inf)) + cut(log(order), 3):I(firm - mean(firm)) + "
        "I(scale(order)^2) + cut(firm, c(3, 9, 40), right=FALSE, include.lowest=TRUE) + "
        "I(day > median(day))",
        "missing": "impute",
    },
    "auto": {"target": "kind", "features": COLUMNS, "auto": True},
    "mean alone": {"formula": "y ~ 1"},
}


@pytest.fixture(autouse=True)
def quietly():
    with warnings.catch_warnings(action="ignore"):
        yield


def assert_agrees(model, frame, databases):
    wanted = model.predict(frame)
    for target, found in everywhere(model, frame, databases):
        if not model.classes:
            assert list(found) == ["prediction"]
            np.testing.assert_allclose(found["prediction"], wanted, 1e-9, 1e-9, err_msg=target)
            continue
        spelt = [str(each).lower() if wanted.dtype == bool else each for each in wanted.tolist()]
        expected = wanted.tolist() if target == "python" else spelt
        assert found["prediction"].tolist() == expected, target
        if model.model == "logistic":
            assert list(found)[1:] == [f"probability_{each}" for each in model.classes]
            chances = found.iloc[:, 1:].to_numpy(float)
            np.testing.assert_allclose(chances, model.predict_proba(frame), 0, 1e-9, err_msg=target)


@pytest.mark.parametrize("name", MODELS)
def test_every_target_agrees_with_predict(name, databases):
    assert_agrees(fit_table(TRAINING, cv=0, **MODELS[name]), NEW, databases)


def test_curves_agree_past_their_rows_and_at_wild_values(databases):
    training = TRAINING.assign(order=[1e9, *TRAINING.order[1:]])
    frame = NEW[:9].assign(
        x=[-1e9, -12, -6, 4, 7, 11, 14, 30, 1e9], order=[5, 1e12, -2, 7, 9, 1e9, 1e5, -1e9, 6]
    )
    frame["day"] = [f"{year}-05-01" for year in range(2013, 2031, 2)]
    assert_agrees(fit_table(training, cv=0, **MODELS["smooth"]), frame, databases)


def test_a_wide_model_and_a_confident_one(databases):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(30, 899)).round()).add_prefix("x").astype(int)
    assert_agrees(fit_table(wide, cv=0, alpha=1.0), wide[:2], databases)
    model = fit_table(TRAINING, "kind", features=["x"], cv=0)
    assert_agrees(model, pd.DataFrame({"x": [-1e6, 1e6]}), databases)


def test_a_row_that_predict_refuses_gets_no_prediction(databases):
    model = fit_table(TRAINING, formula="y ~ log(order) + I(1/rooms)", cv=0)
    frame = pd.DataFrame({"order": [-1.0, 0.0, 2.0, np.nan], "rooms": [1, 1, 0, 1]})
    for target, found in everywhere(model, frame, databases):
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
    with pytest.raises(InputError, match="'bigquery' is not offered"):
        load(path).export(dialect="bigquery")
    assert command("export", path, "-o", tmp_path / "m.onnx").returncode == 0
    assert onnx.load(tmp_path / "m.onnx").graph.output[0].name == "prediction"


@pytest.mark.parametrize("right", ["g", "x | g", "I(g == 'Acme Inc.')", "I(x %% 0.1)"])
@pytest.mark.parametrize("is_typed", [True, False])
def test_every_spelling_that_training_had_is_known(right, is_typed, databases, tmp_path):
    cells = ["Acme Inc", "Acme Inc.", "Acme  Inc", "Acme\xa0Inc", "Acme Inc ", "\tAcme Inc"]
    cells += ["Acme Inc", "iPhone", "IPhone", "İzmir", "ΟΔΟΣ", "other"]
    frame = pd.DataFrame({"g": cells * 5, "x": np.arange(60) / 10, "y": np.arange(60) % 12 + 0.5})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    options = {} if is_typed else {"keep_case": False}
    model = fit_table(frame if is_typed else path, formula=f"y ~ {right}", cv=0, **options)
    assert_agrees(model, frame, databases)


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


def test_accents_and_trailing_spaces_tell_labels_apart(databases):
    frame = pd.DataFrame({"g": ["e", "é", "E", "e ", "😀", "😁"] * 4, "y": np.arange(24.0) % 6})
    for target, results in everywhere(fit_table(frame, cv=0), frame, databases):
        assert results["prediction"].tolist() == pytest.approx(frame.y.tolist(), abs=1e-9), target


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "+05:45", "UTC"])
def test_a_zones_own_calendar_in_a_connection_of_another_zone(zone, databases):
    times = pd.date_range("2023-12-25", periods=150, freq="61h", tz=zone)
    frame = pd.DataFrame(
        {"t": times, "y": times.hour + 2 * times.day + 9 * (times >= "2024-06-01")}
    )
    model = fit_table(frame, formula="y ~ hour(t) + mday(t) + I(t >= '2024-06-01')", cv=0)
    for target, results in everywhere(model, frame, databases):
        assert results["prediction"].tolist() == pytest.approx(frame.y.tolist(), abs=1e-9), target


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ 1 | g", "y ~ I(g == '007') + I(g == '010')"])
def test_codes_that_a_database_holds_as_numbers(formula, databases):
    frame = pd.DataFrame({"g": ["007", "010", "120"] * 4, "y": [1.0, 5.0, 3.0] * 4})
    model = fit_table(frame, formula=formula, cv=0)
    for target, results in everywhere(model, frame.astype({"g": int}), databases):
        if target != "onnx":  # which takes labels only as they were spelt
            assert results["prediction"].tolist() == pytest.approx(frame.y.tolist()), target
    assert_agrees(model, pd.DataFrame({"g": ["7", "007", "10"]}), databases)


def test_zeros_and_ones_that_a_database_holds_as_booleans(databases):
    frame = pd.DataFrame({"flag": [0, 1] * 4, "y": [2.0, 5.0, 2.5, 5.5] * 2})
    model = fit_table(frame, cv=0)
    for target, results in everywhere(model, frame.astype({"flag": bool}), databases):
        assert results["prediction"].tolist() == pytest.approx([2.25, 5.25] * 4), target


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "mysql"])
@pytest.mark.parametrize(
    ("values", "odd"),
    [
        ([1.5, 2.5, 4.0], "n/k"),
        ([datetime.date(2020, 1, day) for day in (1, 2, 4)], "01/02/2020"),
        ([datetime.time(hour) for hour in (1, 2, 4)], "2:30 PM"),
    ],
)
def test_a_cell_in_another_spelling_is_never_misread(dialect, values, odd, databases):
    if databases[dialect] is None:
        pytest.skip(f"the server of {dialect} is not installed")
    query = fit_table(pd.DataFrame({"x": values, "y": [1, 2, 5]}), cv=0).export(dialect=dialect)
    try:
        results = queried(databases[dialect], dialect, query, pd.DataFrame({"x": [odd]}))
    except (duckdb.ConversionException, psycopg.DataError):
        return
    assert results["prediction"].isna().all()


@pytest.mark.parametrize("name", ["unit price ", "unit  price", "unit\nprice"])
def test_a_column_is_called_as_its_source_calls_it(name, databases):
    frame = pd.DataFrame({name: np.arange(20.0), "y": np.arange(20.0) % 3})
    # MariaDB allows no name that ends in a space.
    others = {key: own for key, own in databases.items() if key != "mysql" or name[-1] != " "}
    assert_agrees(fit_table(frame, cv=0), frame, others)


def test_what_is_past_a_databases_limits_is_refused():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2002))).add_prefix("c")
    model = fit_table(wide, cv=0, alpha=1)
    for dialect in ("sqlite", "postgres", "mysql"):
        with pytest.raises(InputError, match="past a limit"):
            model.export(dialect=dialect)
    with pytest.raises(InputError, match="takes the columns 'a' and 'A' for one"):
        fit_table(wide.iloc[:, :3].set_axis(["a", "A", "y"], axis=1), cv=0).export()


@pytest.mark.parametrize("name", ["expressions", "fixed-effects", "fixed-codes", "kept-case"])
def test_a_model_of_the_last_release_can_be_exported(name, databases):
    folder = FIXTURES / "release-6904f30"
    rows = pd.read_csv(folder / "table.csv", dtype={"code": str}).drop(columns="review")
    assert_agrees(load(folder / f"{name}.json"), rows, databases)
