"""Surfaces of three columns, and finer grids."""

import runpy

import numpy as np
import pandas as pd
import pytest

from steepest import InputError, fit_table, load


def twisted(n, seed=0):
    """In one group the product of a and b raises the target, and in the other it lowers it."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(-1, 1, (n, 4)), columns=list("abcd"))
    rows["g"] = rng.choice(["north", "south", "west"], n)
    truth = rows.a * rows.b * rows.g.map({"north": 4, "south": -2, "west": 1}) + rows.c
    return rows.assign(y=truth + 0.3 * rng.standard_normal(n)), truth


def error(model, rows, truth):
    return np.sqrt(np.mean((model.predict(rows) - truth) ** 2))


def test_auto_finds_a_term_of_three_columns_and_its_formula_fits_the_same(tmp_path):
    rows, new = twisted(3000)[0], twisted(1000, 1)
    model = fit_table(rows, "y", auto=True, cv=0)
    assert [term for term in model.penalised_terms if term.count(",") == 2] == ["s(a, b, g)"]
    assert error(model, *new) < 0.15 < 0.7 < error(fit_table(rows, formula="y ~ s(a, b) + c"), *new)
    pasted = fit_table(rows, formula=model.formula, cv=0)
    np.testing.assert_allclose(pasted.predict(new[0]), model.predict(new[0]), atol=0.03)
    model.report(tmp_path / "report.html")
    assert "What a and b add together, for each g." in (tmp_path / "report.html").read_text()


def test_three_columns_are_saved_and_exported_and_level_past_the_rows(tmp_path):
    model = fit_table(twisted(1000)[0], formula="y ~ s(a, b, g)", cv=0)
    new = twisted(30, 1)[0]
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").predict(new), model.predict(new))
    model.export(tmp_path / "scorer.py")
    predict = runpy.run_path(str(tmp_path / "scorer.py"))["predict"]
    exported = [predict(row)["prediction"] for row in new.to_dict("records")]
    np.testing.assert_allclose(exported, model.predict(new), rtol=1e-9)
    parts = model.explain(pd.DataFrame({"a": [1.1, 1.6], "b": 0.5, "g": "north"}))["s(a, b, g)"]
    assert parts[0] == parts[1] != 0


def test_a_pair_that_uses_up_its_grid_gets_a_finer_one():
    def towns(seed):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame({"town": rng.integers(40, size=4000), "x": rng.uniform(-1, 1, 4000)})
        truth = np.random.default_rng(9).standard_normal(40)[rows.town] * rows.x
        rows = rows.assign(town="t" + rows.town.astype(str))
        return rows.assign(y=truth + 0.2 * rng.standard_normal(4000)), truth

    model = fit_table(towns(0)[0], "y", auto=True, cv=0)
    usual = fit_table(towns(0)[0], formula="y ~ s(town, x)", cv=0)
    assert "s(town, x, k=24)" in model.formula
    assert error(model, *towns(1)) < 0.1 < 0.3 < error(usual, *towns(1))


@pytest.mark.parametrize("seed", range(5))
def test_pairs_alone_bring_no_third_column(seed):
    rows = twisted(3000, seed)[0]
    rows["y"] = rows.a * rows.b + rows.c * rows.d + np.random.default_rng(seed).normal(0, 0.3, 3000)
    terms = fit_table(rows, "y", auto=True, cv=0).penalised_terms
    assert {"s(a, b)", "s(c, d)"} <= set(terms)
    assert max(term.count(",") for term in terms) == 1


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("s(a, b, c, d)", "two or three different"),
        ("s(a, b, c, k=17)", "from 2 to 16"),
        ("s(a, b):s(a, c)", "cannot be crossed"),
    ],
)
def test_refusals(term, said):
    with pytest.raises(InputError, match=said):
        fit_table(twisted(100)[0], formula=f"y ~ {term}")
