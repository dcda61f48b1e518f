"""Without a formula, columns are what they plainly are, and the model predicts."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from support import houses

from steepest import InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
CODES = [99999, -200, -9999, 99999999]


def chosen(model):
    return [line for line in str(model).splitlines() if line.startswith("Chosen:")]


def line(rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, rows).round(1)
    return pd.DataFrame({"x": x, "y": 2 * x + rng.normal(size=rows)}), rng


@pytest.mark.parametrize("seed", range(5))
def test_a_sound_table_needs_no_decision(seed):
    assert chosen(fit_table(houses(200, seed))) == []


@pytest.mark.parametrize("memory", [None, "4kB"])
@pytest.mark.parametrize("code", CODES)
def test_a_code_for_missing_is_a_gap(code, memory):
    table = houses(200)
    table.loc[:6, "rooms"] = code
    model = fit_table(table, memory=memory)
    assert model.coefficients == pytest.approx(fit_table(table.replace(code, np.nan)).coefficients)
    assert f"'rooms' is {code} in 7 rows" in chosen(model)[0]
    assert "rooms=(missing)" not in fit_table(table, numeric="rooms").coefficients


def test_the_code_is_a_gap_in_new_rows_and_in_an_exported_query(tmp_path):
    table, _ = line()
    table.loc[:9, "x"] = -999
    fit_table(table, cv=0).save(tmp_path / "m.json")
    model, rows = load(tmp_path / "m.json"), pd.DataFrame({"x": [-999.0, np.nan, 50.0]})
    coded, blank, usual = model.predict(rows)
    assert coded == blank == pytest.approx(table.y[:10].mean())
    answer = duckdb.sql(model.export(dialect="duckdb", table="rows")).df()
    assert answer.iloc[:, 0].tolist() == pytest.approx([coded, blank, usual])


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize(
    ("column", "formula"), [("price", None), ("rooms", "price ~ area + rooms")]
)
def test_a_likely_code_in_the_target_or_a_formula_stops_the_fit(column, formula, code):
    table = houses(200)
    table.loc[:6, column] = code
    with pytest.raises(InputError, match=f"'{column}' is {code} in 7 rows.*na_values={code}"):
        fit_table(table, formula=formula)
    assert fit_table(table, formula=formula, na_values=[code]).rows == 193
    assert fit_table(table, formula=formula, numeric=column).rows == 200


def test_a_real_value_that_is_spelt_like_a_code_stays():
    table, rng = line()
    table.loc[:9, ["x", "y"]] = 999, 1998
    assert fit_table(table, cv=0).coefficients == {"x": pytest.approx(2, abs=0.01)}
    table = line()[0].assign(age=np.resize(np.arange(18, 100), 300), yy=rng.integers(95, 98, 300))
    assert chosen(fit_table(table, "y")) == []


@pytest.mark.parametrize(("top", "codes"), [(5, [8, 9]), (79, [99]), (120, [-999.25])])
def test_the_codes_of_surveys_and_instruments(top, codes):
    rng = np.random.default_rng(0)
    x = rng.integers(1, top + 1, 600).astype(float)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(size=600)})
    table.loc[:39, "x"] = np.resize(codes, 40)
    assert fit_table(table, cv=0).coefficients["x"] == pytest.approx(1, abs=0.06)


def test_a_row_number_is_left_out_unless_it_is_a_time_or_the_only_column():
    table = line()[0].assign(obs=np.arange(1, 301))
    assert list(fit_table(table, "y").coefficients) == ["x"]
    assert "obs" in fit_table(table, "y", numeric="obs").coefficients
    assert "obs" in fit_table(table[["obs", "y"]], "y").coefficients
    assert "day" in fit_table(table.rename(columns={"obs": "day"}), "y").coefficients


@pytest.mark.parametrize("name", ["region", "v"])
def test_codes_are_labels_by_their_name_or_by_their_effect(name):
    table, rng = line()
    codes = rng.integers(1, 7, 300)
    table = table.assign(**{name: codes}, y=table.y + np.array([0, 15, -9, 12, -18, 6, 0])[codes])
    labelled = fit_table(table, "y", categorical=name)
    assert fit_table(table, "y").coefficients == pytest.approx(labelled.coefficients)
    assert name in fit_table(table, "y", numeric=name).coefficients
    assert name in fit_table(table, formula=f"y ~ x + {name}").coefficients


def test_amounts_stay_amounts():
    table, rng = line(600)
    table = table.assign(
        v=rng.integers(1, 7, 600),
        school=np.where(rng.random(600) < 0.4, 12, rng.integers(0, 19, 600)),  # years of it
        ratio_child=rng.integers(20, 90, 600),
        days_in_hospital=rng.integers(1, 14, 600),
        pressure=rng.permutation(600) + 1,
    )
    model = fit_table(table.assign(y=table.y + table.v**2), "y")
    assert list(model.coefficients) == [
        "x",
        "v",
        "school",
        "ratio_child",
        "days_in_hospital",
        "pressure",
    ]


def test_a_subject_with_a_letter_after_its_number_is_a_label(tmp_path):
    table, rng = line()
    table["family"] = [*map(str, rng.integers(1, 40, 298)), "36A", "36A"]
    table.to_csv(tmp_path / "t.csv", index=False)
    assert "family=36A" in fit_table(tmp_path / "t.csv", "y", cv=0).coefficients


def test_names_that_nearly_identify_the_rows_are_left_out():
    table = line(16)[0].assign(runner=list("AABCDEFGHHIJKLMN"))
    assert list(fit_table(table, "y").coefficients) == ["x"]


def test_many_levels_are_shrunk_so_that_the_model_beats_the_base_rate():
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=4000), [f"s{k}" for k in rng.integers(0, 300, 4000)]
    table = pd.DataFrame({"shop": shop, "x": x, "y": 1 * (x - 2.5 + rng.logistic(size=4000) > 0)})
    known, new = table[:2000], table[2000:]
    model = fit_table(known, cv=0)
    base = log_loss(new.y, np.full(2000, known.y.mean()))
    assert log_loss(new.y, model.predict_proba(new)) < 0.92 * base
    assert "'shop' are shrunk" in chosen(model)[0] and model.standard_errors["x"] > 0
    assert "--alpha 0" in chosen(model)[0]
    assert fit_table(known, cv=0, alpha=0).status == "separated"
    assert fit_table(known, formula="y ~ x + shop", cv=0).status == "separated"


@pytest.mark.parametrize("columns", [40, 90])
def test_too_many_columns_get_a_ridge(columns):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, columns + 1))).add_prefix("c")
    model = fit_table(noise)
    assert model.alpha > 0 and "--alpha 0" in chosen(model)[0]
    assert model.metrics["cv"]["r2"] > -0.3
