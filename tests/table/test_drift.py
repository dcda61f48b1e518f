"""Drift raises an alarm for a change that matters, and seldom otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from support import command

from steepest import fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def customers(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(40, 10, n),
            "spend": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3, 1, n)),
            "calls": rng.poisson(1.0, n),
            "owns": rng.integers(0, 2, n),
            "plan": rng.choice(["basic", "plus", "gold"], n, p=[0.6, 0.3, 0.1]),
            "town": [f"t{k}" for k in rng.zipf(1.8, n)],
        }
    )
    return table.assign(y=table.age + rng.normal(size=n))


@pytest.fixture(scope="module")
def model():
    return fit_table(customers(2000, 0), cv=0)


def test_fresh_rows_seldom_raise_an_alarm():
    alarms = 0
    for seed in range(20):
        model = fit_table(customers(400, seed), cv=0, alpha=0)
        batches = (customers(size, 1000 * size + seed) for size in (3, 50, 3000))
        alarms += sum(model.drift(batch).has_drifted.any() for batch in batches)
    assert alarms <= 3  # which is 5% of them


def test_a_huge_batch_raises_none_for_a_trivial_shift(model):
    rows = customers(200_000, 1).drop(columns="y")
    assert not model.drift(rows.assign(age=rows.age + 0.3)).has_drifted.any()


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("age", lambda rows: rows.age + 5, "higher"),
        ("age", lambda rows: 40 + 2.5 * (rows.age - 40), "are outside"),
        ("spend", lambda rows: rows.spend / 100, "lower"),
        ("spend", lambda rows: rows.spend.mask(rows.index % 3 == 0), "are gaps"),
        ("calls", lambda rows: np.nan, "100% are gaps"),
        ("owns", lambda rows: 1 * (rows.index % 5 > 0), "higher"),
        ("plan", lambda rows: rows.plan.replace("gold", "platinum"), "such as 'platinum'"),
        ("plan", lambda rows: rows.plan.mask(rows.index % 4 == 0, "gold"), "are 'gold', against"),
    ],
)
def test_a_change_is_named_first(model, column, change, words):
    rows = customers(1000, 2).drop(columns="y")
    frame = model.drift(rows.assign(**{column: change}))
    assert frame.has_drifted.tolist() == [True] + [False] * 5
    assert frame.column[0] == column and words in frame.change[0]


def test_a_formula_is_watched_by_its_columns_and_its_fixed_effects(tmp_path):
    table = customers(2000, 0)
    fit_table(table, formula="y ~ log(spend) | plan", cv=0).save(tmp_path / "m.json")
    model, rows = load(tmp_path / "m.json"), customers(500, 3)
    assert not model.drift(rows).has_drifted.any()
    frame = model.drift(rows.assign(plan="new", spend=3 * rows.spend))
    assert frame.column.tolist() == ["plan", "spend"] and frame.has_drifted.all()
    edges = [
        edge
        for summary in json.loads((tmp_path / "m.json").read_text())["summaries"]
        for edge in summary["edges"]
    ]
    assert edges and not table.spend.isin(edges).any()


def test_evaluate_prints_it_and_needs_no_target(model, tmp_path):
    model.save(tmp_path / "m.json")
    rows = customers(500, 4).eval("age = age + 9")
    text = command("evaluate", "m.json", "-", cwd=tmp_path, input=rows.to_csv(index=False)).stdout
    assert "RMSE" in text and "Drift: 1 of 6 columns" in text
    rows.drop(columns="y").to_csv(tmp_path / "new.csv", index=False)
    result = json.loads(command("evaluate", "m.json", "new.csv", "--json", cwd=tmp_path).stdout)
    assert result["drift"][0]["column"] == "age" and result["drift"][0]["has_drifted"]
