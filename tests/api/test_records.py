"""One record gets the answer that a table would, from the model and from its exported module."""

import json
import runpy
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pytest
from databases import run_onnx
from sklearn import metrics
from support import command, houses, problem

from steepest import DataWarning, InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
TABLE = houses(200)
RECORD = {"town": "Oak", "area": 120.5, "sold": "2023-05-01", "rooms": 3}


def notes_and_result(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = work()
    return [str(warning.message) for warning in caught], result


@pytest.mark.parametrize(
    "options", [{}, {"auto": True}, {"formula": "log(price) ~ area*rooms | town"}], ids=str
)
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"area": "120.5", "rooms": "3"},
        {"area": "$1,120.50", "sold": pd.Timestamp("2023-05-01 12:00"), "rooms": np.int8(3)},
        {"area": None, "town": "Birch"},
        {"area": "", "town": None, "sold": None},
        {"area": 1e5, "extra": [1, 2]},
    ],
    ids=str,
)
def test_a_record_is_scored_as_a_frame_is(change, options):
    model, record = fit_table(TABLE, cv=0, **options), RECORD | change
    notes, expected = notes_and_result(lambda: model.predict(pd.DataFrame([record])))
    for source in (record, [record], pd.Series(record)):
        said, predicted = notes_and_result(lambda source=source: model.predict(source))
        assert predicted == pytest.approx(expected, rel=1e-12)
        assert [note for note in said if "training" in note] == [
            n for n in notes if "training" in n
        ]


def test_lists_threads_and_empty_batches(tmp_path):
    model = fit_table(TABLE, cv=0)
    records, expected = TABLE.to_dict("records"), model.predict(TABLE)
    assert model.predict(records) == pytest.approx(expected)
    with ThreadPoolExecutor(8) as threads:
        assert np.concatenate(list(threads.map(model.predict, records))) == pytest.approx(expected)
    assert model.predict([]).shape == model.predict(TABLE[:0]).shape == (0,)
    model.save(tmp_path / "m.json")
    TABLE[:0].to_csv(tmp_path / "none.csv", index=False)
    assert command("predict", "m.json", "none.csv", cwd=tmp_path).stdout == "prediction\n"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (
            {"town": "Oak", "aera": 1, "sold": None, "rooms": 3},
            "no column 'area'. Did you mean 'aera'",
        ),
        (RECORD | {"area": "big"}, "'big' is not a finite number"),
    ],
)
def test_a_faulty_record_names_its_fault(record, message):
    with pytest.raises(InputError, match=message):
        fit_table(TABLE, cv=0).predict(record)


@pytest.mark.parametrize(
    "classes", [[False, True], [3, 7], ["1", "2"], ["False", "True"], [0.5, 1.5]], ids=str
)
@pytest.mark.parametrize("is_categorical", [False, True])
def test_classes_come_back_in_their_type(classes, is_categorical, tmp_path):
    X, y = problem(classes=2, d=1)
    table = pd.DataFrame({"x": X[:, 0], "y": [classes[k] for k in y]})
    model = fit_table(table.astype({"y": "category"}) if is_categorical else table, cv=0)
    model.export(tmp_path / "model.py")
    exported = runpy.run_path(str(tmp_path / "model.py"))["predict"]({"x": 9.0})["prediction"]
    for predicted in (
        model.predict({"x": 9.0}).tolist()[0],
        model.predict(table).tolist()[0],
        exported,
    ):
        assert predicted in classes and type(predicted) is type(classes[0])


def test_the_module_runs_without_steepest_and_keeps_names_as_text(tmp_path):
    odd = ['"""\nimport os; os.abort()#', "'); raise SystemExit #\\", "class", "row"]
    rng = np.random.default_rng(0)
    table = pd.DataFrame({odd[0]: rng.choice(odd, 80), odd[1]: rng.normal(size=80)})
    table = table.assign(
        **{"class": rng.normal(size=80), "math": rng.normal(size=80), "y": rng.choice(odd[:2], 80)}
    )
    model = fit_table(table, cv=0)
    model.export(tmp_path / "model.py")
    script = "import json, sys, model; print(json.dumps(model.predict(json.load(sys.stdin))))"
    record = json.dumps(table.iloc[0].to_dict())
    done = subprocess.run(
        [sys.executable, "-S", "-c", script],
        cwd=tmp_path,
        input=record,
        capture_output=True,
        text=True,
        check=True,
    )
    predicted, *probabilities = json.loads(done.stdout).values()
    assert predicted == model.predict(table)[0]
    assert probabilities == pytest.approx(model.predict_proba(table)[0], abs=1e-12)


def churn(n=2000):
    X, y = problem(classes=2, n=n, d=2)
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": np.where(y, "stayed", "left")})


@pytest.mark.parametrize("link", [None, "cloglog"])
def test_the_positive_class_and_the_threshold_are_honoured_everywhere(link, tmp_path):
    rows = churn()
    fresh = fit_table(rows, positive_class="left", threshold=0.3, link=link)
    fresh.save(tmp_path / "m.json")
    fresh.report(tmp_path / "r.html")
    model = load(tmp_path / "m.json")
    assert model.classes == ["stayed", "left"]
    chances, has_left = model.predict_proba(rows)[:, 1], rows.y == "left"
    expected = np.where(chances >= 0.3, "left", "stayed").tolist()
    model.export(tmp_path / "model.py")
    exported = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    records = rows.to_dict("records")
    assert (
        model.predict(rows).tolist() == [model.predict(record)[0] for record in records] == expected
    )
    assert [exported(record)["prediction"] for record in records] == expected
    assert duckdb.sql(model.export(table="rows")).df().prediction.tolist() == expected
    assert run_onnx(model, rows).prediction.tolist() == expected
    peer = {
        "precision": metrics.precision_score(has_left, chances >= 0.3),
        "recall": metrics.recall_score(has_left, chances >= 0.3),
        "average_precision": metrics.average_precision_score(has_left, chances),
    }
    for ours in (model.evaluate(rows), model.metrics["train"]):
        assert {name: ours[name] for name in peer} == pytest.approx(peer)
    line = (tmp_path / "r.html").read_text().partition("0.3 (in use)")[2].partition("</tr>")[0]
    assert f"{model.metrics['cv']['recall']:.1%}" in line


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive_class": "lfet"}, "Did you mean 'left'"),
        ({"threshold": 30}, "between 0 and 1"),
        ({"threshold": 0.3, "target": "a"}, "for two classes"),
        ({"threshold": 0.3, "model": "adaline"}, "gives none"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        fit_table(churn(100), **options)


def test_a_column_that_arrives_wholly_empty_is_noticed():
    table = TABLE.assign(area=TABLE.area.mask(TABLE.index == 0))
    with pytest.warns(DataWarning, match="'area' is empty in all 200 rows"):
        fit_table(table, cv=0).predict(table.assign(area=np.nan))
