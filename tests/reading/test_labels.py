"""Different values stay different, equal values stay equal, and what was declared is honoured."""

import decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from steepest import (
    AutoClassifier,
    AutoRegressor,
    DataWarning,
    InputError,
    LinearRegression,
    LogisticRegression,
    fit_table,
)
from steepest.reading.formats import delimited
from steepest.reading.order import sorted_levels

pytestmark = pytest.mark.filterwarnings("ignore")


def table(rows_by_cell):
    """Each distinct cell has an effect of its own, which is 10 times its place."""
    rng = np.random.default_rng(0)
    places = rng.permutation(np.repeat(np.arange(len(rows_by_cell)), list(rows_by_cell.values())))
    x = rng.normal(size=len(places)).round(3)
    cells = np.array(list(rows_by_cell), object)[places]
    return pd.DataFrame({"g": cells.tolist(), "x": x, "y": 10 * places + 2 * x})


def evenly(*cells):
    return table(dict.fromkeys(cells, 30))


@pytest.fixture
def csv(tmp_path):
    def save(frame, name="t.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def levels(model):
    return [name.removeprefix("g=") for name in model.coefficients if name.startswith("g=")]


DIFFERENT = [
    {"AA": 200, "Aa": 15, "aa": 2},
    {"AABB": 9, "AaBb": 9, "aabb": 9},
    {"aB3x": 9, "Ab3x": 9, "zz9q": 9},
    {"007": 9, "07": 9, "12": 9},
    {"1.1": 9, "1.10": 9, "X1": 9},
    {str(2**60 + k): 9 for k in range(3)},
]


@pytest.mark.parametrize("cells", DIFFERENT, ids=str)
@pytest.mark.parametrize("formula", [None, "y ~ x + factor(g)", "y ~ x | g", "y ~ x + re(g)"])
def test_different_values_of_a_text_file_stay_different(cells, formula, csv):
    frame = table(cells)
    model = fit_table(csv(frame), formula=formula, cv=0)
    assert model.predict(frame) == pytest.approx(frame.y.to_numpy(), abs=0.05)


@pytest.mark.parametrize("cells", [*DIFFERENT, {"3.1": 9, "3.10": 9}, {"NA": 9, None: 9, "a": 9}])
def test_a_frame_is_taken_at_its_word(cells):
    frame = table(cells)
    for model in (AutoRegressor().fit(frame[["g", "x"]], frame.y), fit_table(frame, cv=0)):
        assert model.predict(frame[["g", "x"]]) == pytest.approx(frame.y.to_numpy(), abs=0.5)


def test_clusters_and_groups_are_told_apart_too(csv):
    frame = evenly("AA", "Aa", "aa", "007", "07", "1.1", "1.10")
    numbered = frame.assign(g=pd.factorize(frame.g)[0])
    expected = fit_table(numbered, cluster="g", cv=0).standard_errors
    for source in (frame, csv(frame)):
        assert fit_table(source, cluster="g", cv=0).standard_errors == pytest.approx(expected)
    model = LinearRegression().fit(frame[["x"]], frame.y)
    for labels in (frame.g, numbered.g + 2**60, list(frame.g), numbered.g.astype("M8[s]")):
        errors = model.summary(frame[["x"]], frame.y, cluster=labels).standard_errors
        assert sorted(errors) == pytest.approx(sorted(expected.values()))


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        ({"Ash": 30, "ash ": 5, "Oak": 30}, ["Oak"]),
        ({"Ash": 20, "ASH": 19, "Oak": 20, "OAK": 19}, ["Oak"]),
        ({"F": 20, "f": 19, "M": 20, "m": 19}, ["M"]),
        ({"CA": 40, "ca": 2, "NY": 20}, ["NY"]),
        ({"0.5": 20, "0.50": 19, "1.5": 20, "1.50": 19}, ["1.5"]),
    ],
)
def test_stray_spellings_in_a_text_file_merge(cells, kept, csv):
    assert levels(fit_table(csv(table(cells)), categorical="g", cv=0)) == kept


@pytest.mark.parametrize(
    ("cells", "apart", "together"),
    [
        (("mW", "MW", "kW"), {"keep_case": True}, {"keep_case": False}),
        (("Polish", "polish", "wax"), {"keep_case": True}, {"keep_case": False}),
        (("1.1", "1.10", "1.2"), {"categorical": "g"}, {"decimal": "."}),
    ],
)
def test_where_the_rows_cannot_tell_it_stops(cells, apart, together, csv):
    path = csv(evenly(*cells))
    with pytest.raises(InputError, match="'g' has"):
        fit_table(path)
    assert len(fit_table(path, cv=0, **apart).coefficients) == 3
    assert len(fit_table(path, cv=0, **together).coefficients) == 2


def test_what_only_a_late_row_shows_about_labels(csv, monkeypatch):
    monkeypatch.setattr(delimited, "RUN", 64)
    frame = table({"7": 3000, "8": 3000, "007": 20}).sort_values("y")
    assert fit_table(csv(frame), formula="y ~ x | g", cv=0).metrics["train"]["rmse"] < 1e-9


def test_a_region_called_na(csv):
    frame, formula = evenly("NA", "EU", "APAC"), "y ~ x + g"
    assert levels(fit_table(csv(frame), cv=0)) == ["EU", "NA"]
    with pytest.raises(InputError, match=r"'NA' could be a label or a gap.*keep_na=True"):
        fit_table(csv(frame), formula=formula)
    assert fit_table(csv(frame), formula=formula, keep_na=True, cv=0).rows == 90
    assert fit_table(csv(frame), formula=formula, na_values="NA", cv=0).rows == 60
    for gap, rows in (("", 89), ("NA", 59)):  # how the numbers write their gaps settles it
        gappy = frame.astype(object)
        gappy.loc[(frame.g == "EU").idxmax(), "x"] = gap
        assert fit_table(csv(gappy), formula=formula, cv=0).rows == rows
    assert fit_table(csv(evenly("NA", "Ash", "Oak")), formula=formula, cv=0).rows == 60


@pytest.mark.parametrize(
    ("trained", "scored"),
    [
        ([False, True], [0, 1]),
        ([0, 1], [False, True]),
        ([0, 1], ["FALSE", "TRUE"]),
        ([1, 2], [decimal.Decimal("1.00"), decimal.Decimal("2.00")]),
        ([0.1, 0.7], np.float32([0.1, 0.7]).astype(float)),
        (["007", "012"], [7, 12]),
        (["no", "yes"], [False, True]),
        (["13/01/2024", "14/01/2024"], pd.to_datetime(["2024-01-13", "2024-01-14"])),
        (
            pd.to_datetime(["2024-01-13", "2024-01-14"], utc=True),
            pd.to_datetime(["2024-01-13", "2024-01-14"], utc=True).tz_convert("Asia/Tokyo"),
        ),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ factor(g)", "y ~ 1 | g"])
def test_equal_values_of_another_type_are_the_same_level(trained, scored, formula):
    model = fit_table(
        pd.DataFrame({"g": list(trained) * 3, "y": [1, 5, 2, 6, 3, 7]}), formula=formula
    )
    assert model.predict(pd.DataFrame({"g": scored})) == pytest.approx([2, 6])


def test_new_rows_are_forgiven_only_in_a_text_file(csv):
    model, new = fit_table(evenly("Ash", "Oak"), cv=0), pd.DataFrame({"g": ["ash"], "x": [0]})
    assert model.predict(csv(new)) == pytest.approx([0])
    with pytest.warns(DataWarning, match="unseen"):
        assert model.predict(new) == pytest.approx([5])
    with pytest.raises(InputError, match="could be any of the levels '007' and '07'"):
        fit_table(evenly("007", "07"), cv=0).predict(new.assign(g=7))


@pytest.mark.parametrize(
    "bands",
    [
        ["0-39", "40-79", "80-119", "120+", "unknown"],
        ["<5", "5 to 9", "10 to 64", ">64"],
        ["Under $5,000", "$5,000-$19,999", "$20k-$100k", "$100,000 or more"],
        ["(-5, 0]", "(0, 5]", "(5, 10]", "(10, 100]"],
        ["0", "1-2", "3-9", "10+"],
        ["item10", "item2"],
    ],
)
def test_bands_are_in_the_order_of_their_numbers(bands):
    assert sorted_levels(bands[::-1]) == bands
    for kind in (str, "category"):
        assert levels(fit_table(evenly(*bands).astype({"g": kind}), cv=0)) == bands[1:]


@pytest.fixture(params=[pyreadstat.write_sav, pyreadstat.write_dta])
def labelled(request, tmp_path):
    def save(frame, labels, name="t"):
        request.param(frame, str(tmp_path / name), variable_value_labels=labels)
        return tmp_path / name

    return save


def test_a_labelled_outcome_keeps_one_as_its_event(labelled):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6], "quit": [0, 0, 1, 0, 1, 1]})
    model = fit_table(labelled(frame, {"quit": {0: "Stayed", 1: "Left"}}), cv=0)
    assert model.classes == ["Stayed", "Left"]
    assert model.coefficients == pytest.approx(fit_table(frame, cv=0).coefficients)


def test_labelled_codes_keep_their_order_their_identity_and_their_numbers(labelled, csv):
    frame = evenly(1, 2, 3, 4)
    path = labelled(frame, {"g": {1: "South", 2: "North", 3: "Other", 4: "Other"}})
    model = fit_table(path, cv=0)
    assert levels(model) == ["North", "Other (3)", "Other (4)"]
    named = csv(pd.DataFrame({"g": ["north", "4"], "x": 0}))
    assert model.predict(named) == pytest.approx([10, 30])
    as_number = fit_table(path, formula="y ~ x + as.numeric(g)", cv=0)
    assert as_number.coefficients["as.numeric(g)"] == pytest.approx(10)
    assert fit_table(path, "g", model="linear", cv=0).coefficients["y"] == pytest.approx(0.1)
    for where in ("g != 'North'", "g != 2", "g in (1, 3, 4)", "g > 2 | g == 'South'"):
        assert fit_table(path, where=where, cv=0).rows == 90


def test_files_that_number_their_labels_differently(labelled):
    first = labelled(evenly(1, 2), {"g": {1: "Ash", 2: "Oak"}}, "first")
    second = labelled(evenly(2, 1, 3), {"g": {1: "Oak", 2: "Ash", 3: "Yew"}}, "second")
    expected = {"g=Oak": 10, "g=Yew": 20, "x": 2}
    assert fit_table([first, second], cv=0).coefficients == pytest.approx(expected)


@pytest.mark.parametrize(
    ("write", "form", "number", "day"),
    [
        (pyreadstat.write_dta, "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM", 21915 * 864e5, "2020-01-01"),
        (pyreadstat.write_dta, "%tm", 722, "2020-03-01"),
        (pyreadstat.write_dta, "%tq", 241, "2020-04-01"),
        (pyreadstat.write_dta, "%th", 121, "2020-07-01"),
        (pyreadstat.write_dta, "%tw", 3121, "2020-01-08"),
        (pyreadstat.write_sav, "MOYR8", 13_797_216_000, "2020-01-01"),
        (pyreadstat.write_xport, "MONYY7.", 21915, "2020-01-01"),
    ],
)
def test_a_date_in_any_display_format(write, form, number, day, tmp_path):
    frame = pd.DataFrame({"d": [0.0, number] * 2, "y": [1, 2, 3, 8]})
    write(frame, str(tmp_path / "t"), variable_format={"d": form})
    model = fit_table(tmp_path / "t", formula=f"y ~ I(d == '{day}')", cv=0)
    assert list(model.coefficients.values()) == pytest.approx([3])


def test_a_duration_over_a_day_does_not_wrap(tmp_path):
    frame = pd.DataFrame({"stay": [3600.0, 90_000, 250_000]}).eval("y = stay / 3600")
    pyreadstat.write_sav(frame, str(tmp_path / "a"), variable_format={"stay": "DTIME11"})
    pyreadstat.write_xport(frame, str(tmp_path / "b"), variable_format={"stay": "TIME8."})
    query = duckdb.from_df(frame).query("t", "SELECT to_seconds(stay) AS stay, y FROM t")
    for source in (tmp_path / "a", tmp_path / "b", query):
        assert fit_table(source, cv=0).coefficients == {"stay": pytest.approx(24)}


def test_a_time_has_the_hour_and_day_of_its_own_zone(csv):
    times = pd.date_range("2024-03-01", periods=99, freq="7h", tz="America/New_York")
    frame = pd.DataFrame({"t": times, "y": times.hour + 3 * times.day})
    for source in (frame, csv(frame)):
        model = fit_table(source, formula="y ~ hour(t) + mday(t)", where="t < '2024-03-20'", cv=0)
        assert model.rows == (times < "2024-03-20").sum()
        assert model.predict(frame) == pytest.approx(frame.y.to_numpy())
    with pytest.raises(InputError, match="offset from UTC"):
        model.export()


def test_an_integer_names_a_column_that_is_labelled_by_it(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)))
    frame.to_parquet(tmp_path / "t")
    for source in (frame, tmp_path / "t", dd.from_pandas(frame, 2)):
        model = fit_table(source, 2, drop=[0], cv=0)
        assert (model.target, list(model.coefficients)) == ("2", ["1", "3"])
        with pytest.raises(InputError, match="no such column"):
            fit_table(source, 4)
    assert fit_table(frame.add_prefix("c"), 2, cv=0).target == "c1"


def test_polars_text_survives_a_dropped_row(tmp_path):
    frame = evenly("a", "b")
    pl.from_pandas(frame).write_ipc(tmp_path / "t")
    assert fit_table(tmp_path / "t", where="x > 0", cv=0).rows == (frame.x > 0).sum()


@pytest.mark.parametrize("are_known", [True, False])
def test_dasks_categoricals_are_encoded_as_pandas_are(are_known):
    frame = evenly(30, 10, 20).sort_values("y", ignore_index=True)
    X = frame[["g", "x"]].astype({"g": "category"})
    lazy = dd.from_pandas(X if are_known else frame[["g", "x"]], 4).astype(
        {"g": X.g.dtype if are_known else "category"}
    )
    model = LinearRegression().fit(lazy, dd.from_pandas(frame.y, 4))
    assert model.term_names_ == ["g=20", "g=30", "x"]
    assert model.coef_ == pytest.approx([10, -10, 2])
    assert model.predict(lazy).compute() == pytest.approx(frame.y.to_numpy())


@pytest.mark.parametrize("kind", [LogisticRegression, AutoClassifier])
@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("a", "A")])
def test_labels_that_are_stored_as_objects_can_be_scored(kind, classes):
    X = pd.DataFrame({"x": np.arange(40.0)})
    y = np.array(classes, object)[(np.arange(40) + [0, 6, -6, 0] * 10 > 20) * 1]
    model = kind().fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.8
