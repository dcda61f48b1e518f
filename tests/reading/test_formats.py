"""The same rows give the same model from every format and every kind of object."""

import json
import sqlite3
import warnings
import zipfile
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from support import command

from steepest import InputError, fit_table
from steepest.reading.formats import delimited, json_tables, json_text
from steepest.reading.formats.part import ReadOptions
from steepest.reading.table import Table

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"town": rng.choice(["Ash", "Oak/Elm", "Yew"], 90)})
ROWS["area"] = np.where(np.arange(90) % 20, rng.normal(80, 9, 90).round(2), np.nan)
ROWS["price"] = (ROWS["town"].str.len() + rng.normal(size=90)).round(3)
WANTED = fit_table(ROWS, cv=0).coefficients


def zstd(path):
    with pa.CompressedOutputStream(str(path), "zstd") as stream:
        stream.write(ROWS.to_csv(index=False).encode())


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Houses")
        archive.writestr("__MACOSX/._a.csv", "")
        archive.writestr("data/a.parquet", ROWS.to_parquet())


def streamed(path):
    with pa.ipc.new_stream(path, pa.table(ROWS).schema) as writer:
        writer.write_table(pa.table(ROWS), 7)


def coded(write, gap):
    numbers = {1: "Ash", 2: "Oak/Elm", 3: "Yew"}
    frame = ROWS.assign(town=ROWS["town"].map({v: k for k, v in numbers.items()}))
    frame["area"] = (
        frame["area"].astype(object).fillna(gap) if gap == "a" else frame["area"].fillna(gap)
    )
    codes = {"missing_user_values" if gap == "a" else "missing_ranges": {"area": [gap]}}
    return lambda path: write(frame, path, variable_value_labels={"town": numbers}, **codes)


def as_json(shape):
    records = json.loads(ROWS.to_json(orient="records"))
    return lambda path: Path(path).write_text(json.dumps(shape(records)))


def arff(path, row):
    head = "% Houses\n@RELATION h\n@attribute town {Ash, 'Oak/Elm',Yew}\n@attribute 'area' REAL\n"
    rows = (row.format(*cells).replace("nan", "?") for cells in ROWS.to_numpy())
    Path(path).write_text(f"{head}@ATTRIBUTE price numeric\n\n@data\n%\n" + "\n".join(rows))


WRITERS = {
    **{
        kind: lambda path, kind=kind: ROWS.to_csv(path, index=False, compression=kind)
        for kind in ("bz2", "xz", "zip")
    },
    "zstd": zstd,
    "zip of several": zipped,
    "feather": ROWS.to_feather,
    "arrow stream": streamed,
    "json lines": lambda path: ROWS.to_json(path, orient="records", lines=True, compression="gzip"),
    "json list": lambda path: ROWS.to_json(path, orient="records", indent=2),
    **{
        f"json {orient}": lambda path, orient=orient: ROWS.to_json(path, orient=orient, indent=1)
        for orient in ("columns", "index", "split", "table")
    },
    "json under keys": as_json(
        lambda rows: {"links": [{"a": 1}], "result": {"n": 9, "rows": rows}}
    ),
    "json after its description": as_json(lambda rows: [{"page": 1}, rows]),
    "json lists by column": as_json(lambda rows: {key: [r[key] for r in rows] for key in rows[0]}),
    "json lists by row": as_json(lambda rows: [list(rows[0]), *(list(r.values()) for r in rows)]),
    "json rows by name": as_json(lambda rows: {f"h{k}": row for k, row in enumerate(rows)}),
    "polars feather": pl.from_pandas(ROWS).write_ipc,
    "a stored index": ROWS.rename_axis("place")
    .iloc[::-1]
    .sample(frac=1, random_state=0)
    .to_parquet,
    "dask's parquet": lambda path: dd.from_pandas(ROWS, 3).to_parquet(path),
    "arff": lambda path: arff(path, "'{}', {},{}"),
    "sparse arff": lambda path: arff(path, '{{0 "{}", 1 {}, 2 {}}}'),
    "stata": coded(pyreadstat.write_dta, "a"),
    "spss": coded(pyreadstat.write_sav, -99.0),
    "sas": lambda path: pyreadstat.write_xport(ROWS, path),
    "partitions": lambda path: ROWS.to_parquet(path, partition_cols=["town"]),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_format(kind, tmp_path):
    WRITERS[kind](str(tmp_path / "rows"))
    assert fit_table(tmp_path / "rows", cv=0).coefficients == pytest.approx(WANTED)


@pytest.mark.parametrize(
    "kind", sorted(WRITERS.keys() - {"partitions", "dask's parquet", "arff", "sparse arff"})
)
def test_a_file_cut_short_is_refused(kind, tmp_path):
    WRITERS[kind](str(path := tmp_path / "rows"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    with pytest.raises(InputError):
        fit_table(path, cv=0)


def test_lazy_sources():
    batches = pa.RecordBatchReader.from_batches(pa.table(ROWS).schema, pa.table(ROWS).to_batches(8))
    shuffled = dd.from_pandas(ROWS, npartitions=4).shuffle("town")
    for source in (duckdb.from_df(ROWS), batches, shuffled, pl.from_pandas(ROWS).lazy()):
        assert fit_table(source, cv=0).coefficients == pytest.approx(WANTED)


def test_a_database_drivers_stream(tmp_path):
    from adbc_driver_sqlite import dbapi

    ROWS.to_sql("houses", sqlite3.connect(tmp_path / "db"), index=False)
    with dbapi.connect(str(tmp_path / "db")) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM houses")
        assert fit_table(cursor.fetch_record_batch(), cv=0).coefficients == pytest.approx(WANTED)


def test_json_with_late_keys_nesting_and_mixed_types(tmp_path):
    lines = [f'{{"y": {k}, "home": {{"size": {k % 4}}}}}' for k in range(9)]
    lines += ["", '{"home": {"size": "7"}, "y": 2, "late": 1}']
    (tmp_path / "t").write_text("\n".join(lines))
    model = fit_table(tmp_path / "t", "y", cv=0)
    assert (model.rows, list(model.coefficients)) == (10, ["late=(missing)", "home.size"])


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if "json" in kind])
def test_json_does_not_depend_on_where_its_text_is_cut(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(json_text, "_PIECE", 7)
    monkeypatch.setattr(json_tables, "_VALUES_HELD", 1)
    WRITERS[kind](str(tmp_path / "rows"))
    assert fit_table(tmp_path / "rows", cv=0).coefficients == pytest.approx(WANTED)


def test_sheet_chooses_among_the_tables_of_a_json_file(tmp_path):
    as_json(lambda rows: {"test": rows[:30], "train": rows[30:]})(tmp_path / "t")
    assert fit_table(tmp_path / "t", cv=0).rows == 60
    assert fit_table(tmp_path / "t", cv=0, sheet="test").rows == 30


def test_json_whose_keys_vary_without_end(tmp_path):
    def write(row):
        lines = (json.dumps(row(k) | {"x": k % 7, "y": k % 7 * 2 + k % 2}) for k in range(14_000))
        (tmp_path / "t").write_text("\n".join(lines))
        return tmp_path / "t"

    model = fit_table(write(lambda k: {"seen": {f"user{k}": 1}}), cv=0)
    assert model.coefficients == {"x": pytest.approx(2)}
    with pytest.raises(InputError, match="different keys"):
        fit_table(write(lambda k: {f"user{k}": 1}))


def test_a_faulty_line_of_arff_is_named(tmp_path):
    for last, message in ("Elm,1,2", "line 99: 'Elm' is not among"), ("Ash,1", "line 99 has 2"):
        arff(path := tmp_path / "t", "'{}',{},{}")
        path.write_text(f"{path.read_text()}\n{last}")
        with pytest.raises(InputError, match=message):
            fit_table(path)


def test_stray_quotes(tmp_path):
    texts = ['"Go now', 'she said "no"', '"Yes" he said', "fine"] * 3
    rows = "".join(f"{text}\t{k}\n" for k, text in enumerate(texts))
    (tmp_path / "t").write_text(f"text\ty\n{rows}")
    assert 'text="Yes" he said' in fit_table(tmp_path / "t", cv=0).coefficients
    (tmp_path / "t").write_text(f"text\ty\n{rows}".replace("\t", ","))
    with pytest.raises(InputError, match='quote="none"'):
        fit_table(tmp_path / "t")
    assert fit_table(tmp_path / "t", cv=0, quote="none").rows == 12


def test_a_lone_name_with_a_comma(tmp_path):
    model = fit_table(pd.DataFrame({"Size, m2": [1, 2, 3], "y": [2, 4, 6]}), cv=0)
    (tmp_path / "t").write_text("Size, m2\n2\n2.5\n")
    assert model.predict(tmp_path / "t") == pytest.approx([4, 5])


def test_the_rule_for_gaps_in_new_rows(tmp_path):
    fit_table(ROWS, cv=0).save(model := tmp_path / "m.json")
    ROWS.to_csv(rows := tmp_path / "t.csv", index=False)
    done = command("predict", model, rows, "--missing", "drop", "--keep", "price")
    assert [float(line.split(",")[1]) for line in done.stdout.split()[1:]] == list(
        ROWS.dropna()["price"]
    )
    assert "5 rows with a missing value" in done.stderr
    assert "line 2, column 'area'" in command("evaluate", model, rows, "--missing", "error").stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_pieces_of_a_text_file_have_its_rows_and_lines(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE", 200)
    frame = ROWS.assign(town=ROWS["town"].str.replace("/", ending))
    frame.to_csv(tmp_path / "t", index=False, lineterminator=ending)
    (whole,) = Table(tmp_path / "t", ReadOptions()).parts

    def rows_of(parts):
        cells = [chunk({0: False}) for part in parts for chunk in part.chunks()]
        return [pair for each in cells for pair in zip(each.lines, each.columns[0].to_pylist())]

    assert rows_of(whole.pieces()) == rows_of([whole])
    assert len(whole.pieces()) > 5 or ending == "\r"


def test_value_labels_are_used_in_new_rows_just_as_they_were_in_training(tmp_path):
    labels = {"town": {1: "Ash", 2: "Yew"}, "scale": {1: "low", 3: "high"}}
    for name, town, scale in ("old", [1, 2] * 6, [1, 2, 3] * 4), ("new", [1, 2, 7], [1, 3, 3]):
        frame = pd.DataFrame({"town": town, "scale": scale}).eval("y = 10 * town + scale")
        pyreadstat.write_dta(frame, str(tmp_path / name), variable_value_labels=labels)
    with warnings.catch_warnings(action="ignore"):
        found = fit_table(tmp_path / "old", cv=0).predict(tmp_path / "new")
    assert found == pytest.approx([11, 23, 18])  # an unseen town gets the average effect


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_a_key_that_comes_late_is_not_the_default_target(form, tmp_path):
    rows = [f'{{"x": {k}, "y": {k * k / 2}' + (', "extra": 1}' if k > 6 else "}") for k in range(9)]
    (tmp_path / "rows").write_text(form.format(("\n" if form == "{}" else ",").join(rows)))
    with warnings.catch_warnings(action="ignore"):
        assert fit_table(tmp_path / "rows", cv=0).target == "y"


def test_a_formula_keeps_the_declared_order_of_the_classes():
    fate = pd.Categorical(["lived", "died", "lived", "died", "died"], ["lived", "died"])
    with warnings.catch_warnings(action="ignore"):
        model = fit_table(pd.DataFrame({"x": range(5), "y": fate}), formula="y ~ x", cv=0)
    assert model.classes == ["lived", "died"] and model.coefficients["x"] > 0


@pytest.mark.parametrize("name", ["iris", "diabetes", "cancer"])
def test_a_sample_is_what_scikit_learn_loads(name):
    from sklearn import datasets

    from steepest.reading.formats.samples import sample

    loaded = {
        "iris": datasets.load_iris(),
        "diabetes": datasets.load_diabetes(scaled=False),
        "cancer": datasets.load_breast_cancer(),
    }[name]
    table = sample(f"sample:{name}").table.to_pandas()
    names = [column.removesuffix(" (cm)").replace(" ", "_") for column in loaded.feature_names]
    target = loaded.target if name == "diabetes" else loaded.target_names[loaded.target]
    assert list(table)[:-1] == names and (table[names].to_numpy() == loaded.data).all()
    assert list(table.iloc[:, -1]) == list(target)
