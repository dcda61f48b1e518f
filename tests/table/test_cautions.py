"""True numbers that would mislead are pointed out, and sound tables raise no alarm."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import command, houses, problem

from steepest import fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def said(model):
    return " ".join(model.cautions)


def groups(names=("a", "b", "c"), sizes=(10, 20, 30)):
    codes = np.repeat([0, 1, 2], sizes)
    y = np.array([2.0, 10.0, 5.0])[codes] + np.resize([-0.1, 0.1], len(codes))
    return pd.DataFrame({"g": np.array(names)[codes], "y": y})


@pytest.mark.parametrize("seed", range(5))
def test_a_sound_table_gets_no_caution(seed):
    assert fit_table(houses(200, seed)).cautions == []


def test_a_model_worse_than_its_baseline_says_why():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(60, 41))).add_prefix("c")
    cautions = said(fit_table(noise, alpha=0))
    assert all(words in cautions for words in ("worse than", "overfits", "--alpha cv"))
    X, y = problem(n=300)
    X[17, 0] = 5e4
    assert "1 extreme row (row 18)" in said(fit_table(pd.DataFrame(X).assign(y=y)))


def test_separation_keeps_the_finite_terms_and_names_the_lines(tmp_path):
    rng, rare = np.random.default_rng(0), np.isin(np.arange(300), [4, 9])
    x = rng.normal(size=300)
    y = (x + rng.logistic(size=300) > 0) | rare
    pd.DataFrame({"x": x, "port": np.where(rare, "", "main"), "y": y}).to_csv(
        tmp_path / "t.csv", index=False
    )
    model, right = (
        fit_table(tmp_path / "t.csv", alpha=0),
        sm.Logit(y[~rare], sm.add_constant(x[~rare])).fit(disp=0),
    )
    errors = model.standard_errors
    assert [errors["intercept"], errors["x"]] == pytest.approx(right.bse, rel=1e-5)
    assert (errors["port=(missing)"], model.infinite_terms) == (None, ["port=(missing)"])
    assert "lines 6, 11" in said(model)
    assert "not finite" in str(model)


def test_many_classes_in_a_small_table_end_as_separated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=150), "z": rng.normal(size=150)})
    table = table.assign(
        g=rng.choice(list("abcdefghijklmnop"), 150), y=rng.choice(list("ABCDEFGHIJKL"), 150)
    )
    assert fit_table(table, cv=0, alpha=0).status == "separated"


def test_separable_classes_are_no_leak():
    X = np.random.default_rng(0).integers(0, 2, (200, 3))
    X[:, 1] *= 1 - X[:, 0]
    assert "leak" not in said(fit_table(pd.DataFrame(X).assign(y=X[:, 0] + X[:, 1])))
    assert "leak" in said(fit_table(pd.DataFrame(X).assign(y=1 - X[:, 2])))


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("names", ["abc", "zbc"])
def test_an_unseen_or_blank_level_gets_the_average_effect(names, options, tmp_path):
    table = groups(list(names))
    fit_table(table, cv=0, **options).save(tmp_path / "m.json")
    found = load(tmp_path / "m.json").predict(pd.DataFrame({"g": ["new", None, *names]}))
    assert found == pytest.approx([table.y.mean()] * 2 + [2, 10, 5])


def test_an_unseen_level_among_many_with_weights():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"g": [f"s{k}" for k in rng.integers(0, 400, 4000)], "w": rng.random(4000)}
    )
    table["y"] = rng.normal(size=4000)
    model = fit_table(table, weight="w", cv=0, alpha=0)
    assert model.predict(pd.DataFrame({"g": ["new"]})) == pytest.approx(
        np.average(table.y, weights=table.w)
    )


def test_a_rare_level_is_pointed_out():
    assert any(
        "'a' has fewer than 5 rows" in note for note in fit_table(groups(sizes=(2, 20, 30))).notes
    )


def test_a_degree_leaves_out_products_that_add_nothing():
    table = houses(200).drop(columns=["sold", "rooms"]).assign(lift=np.resize([1, 2], 200))
    model = fit_table(table, "price", degree=2, cv=0)
    X = pd.get_dummies(table.drop(columns="price"), drop_first=True).astype(float)
    area, lift, elm, oak = X.to_numpy().T
    terms = [
        elm,
        oak,
        area,
        lift,
        elm * area,
        elm * lift,
        oak * area,
        oak * lift,
        area**2,
        area * lift,
    ]
    right = sm.OLS(table.price.to_numpy(), sm.add_constant(np.column_stack(terms))).fit()
    assert list(model.coefficients.values()) == pytest.approx(right.params[1:], rel=1e-6)
    assert list(model.standard_errors.values()) == pytest.approx(right.bse, rel=1e-6)


def test_the_output_folds_routine_notes_and_ends_with_the_worst(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"g{k}": rng.choice(["a", "b"], 400) for k in range(20)})
    table = table.assign(x=rng.normal(size=400))
    table["y"] = 2 * table.x
    pd.concat([table, table]).to_csv(tmp_path / "t.csv", index=False)
    lines = command("fit", tmp_path / "t.csv", "--target", "y").stderr.splitlines()
    lines = [line for line in lines if "Compiling" not in line]
    assert [line.split(":")[0] for line in lines] == ["Note", "Warning", "Warning"]
    assert "leak" in lines[1]
    assert len(fit_table(tmp_path / "t.csv").notes) > 20
