"""Answers agree with predictions made by hand, however the model was written."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import special
from support import command

from steepest import DataWarning, InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
FIGURES = ["estimate", "std_error", "low", "high"]


def trial(family="linear", n=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "arm": rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2]),
            "g": rng.choice(list("pqrstuv"), n),
            "x": rng.uniform(1, 4, n),
            "k": rng.integers(1, 4, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    score = 0.3 * table.x * (table.arm == "b") + 0.4 * (table.g < "r") - 0.3 * np.sin(2 * table.x)
    draws = {
        "logistic": rng.binomial(1, special.expit(score)),
        "poisson": rng.poisson(np.exp(score)),
        "negbin": rng.negative_binomial(3, 1 / (1 + np.exp(score))),
    }
    return table.assign(y=draws.get(family, rng.gamma(8, np.exp(score))))


def mean_of(model, rows):
    return (model.predict_proba(rows)[:, 1] if model.classes else model.predict(rows)).mean()


def figures(frame):
    return frame[FIGURES].to_numpy()


@pytest.mark.parametrize(
    "family", ["linear", "logistic", "poisson", "negbin", "gamma", "tweedie", "huber"]
)
@pytest.mark.parametrize(
    "terms",
    [
        "arm*x + g",
        "arm*log(x) + I(x^2) | g",
        "arm + s(x) + re(g)",
        "I(x * (arm == 'b')) + bs(x, 4)",
    ],
)
def test_answers_are_averages_of_predictions(family, terms, tmp_path):
    table = trial(family)
    fresh = fit_table(table, formula=f"y ~ {terms}", model=family, cv=0)
    fresh.save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    by_hand = [mean_of(model, table.assign(arm=arm)) for arm in "abc"]
    means = model.means(table, "arm")
    assert means.arm.tolist() == list("abc")
    assert means.estimate.tolist() == pytest.approx(by_hand)
    assert (means.low < means.estimate).all() and (means.estimate < means.high).all()
    assert figures(fresh.means(table, "arm")) == pytest.approx(figures(means))

    within = table[table.arm == "b"]
    higher, lower = (mean_of(model, within.assign(x=within.x + step)) for step in (1e-5, -1e-5))
    slope = model.effects(table, "x", by="arm").set_index("arm").loc["b"]
    assert slope.estimate == pytest.approx((higher - lower) / 2e-5, rel=2e-3)
    assert slope.std_error > 0


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize(
    "other",
    ["g + x*C(arm, ref='c')", "0 + arm + arm:x + g", "arm*I(x + 1000) + g", "arm*x | g"],
)
def test_answers_do_not_depend_on_how_the_model_is_written(family, other):
    table = trial(family)
    models = [
        fit_table(table, formula=f"y ~ {terms}", model=family, cv=0, classical=True)
        for terms in ("arm*x + g", other)
    ]
    for column in ("arm", "g"):
        first, second = (figures(m.means(table, column).sort_values(column)) for m in models)
        assert second == pytest.approx(first, rel=1e-5)
    first, second = (figures(model.effects(table, "x")) for model in models)
    assert second == pytest.approx(first, rel=1e-5)
    if "|" not in other:
        first, second = (
            {frozenset(k.split(":")): v for k, v in m.importance.items()} for m in models
        )
        assert second == pytest.approx(first, rel=1e-5)


def test_a_degree_gives_the_answers_of_its_formula():
    table = trial()[["x", "k", "y"]].assign(x=lambda rows: rows.x + 2000)
    powers = fit_table(table, degree=2, cv=0, classical=True)
    written = fit_table(
        table, formula="y ~ I(x - 2000)*k + I((x - 2000)^2) + I(k^2)", cv=0, classical=True
    )
    assert figures(powers.effects(table, "x")) == pytest.approx(
        figures(written.effects(table, "x")), rel=1e-5
    )
    assert powers.importance == pytest.approx(written.importance, rel=1e-5)


@pytest.mark.parametrize("options", [{"robust": "HC3"}, {"cluster": "day"}, {"hac": 3}], ids=str)
@pytest.mark.parametrize("rest", ["+ g", "| g", "+ s(x)", "+ re(day)"])
def test_an_effect_has_the_models_own_kind_of_error(rest, options, tmp_path):
    table = trial()
    fit_table(table, formula=f"y ~ arm + k {rest}", cv=0, **options).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    own = model.to_frame()
    assert figures(model.effects(table, "arm")) == pytest.approx(
        figures(own.loc[["arm=b", "arm=c"]])
    )
    assert model.effects(table, "k").p[0] == pytest.approx(own.p["k"], rel=1e-5)


def test_answers_after_a_log_are_averages_of_medians_in_the_targets_units():
    table = trial()
    model = fit_table(table, formula="log(y) ~ arm + x", cv=0)
    means = model.means(table, "arm")
    assert means.estimate[1] == pytest.approx(model.predict(table.assign(arm="b")).mean())
    assert set(means.note) == {"averages of medians"}
    ratio = model.effects(table, "x", ratio=True).iloc[0]
    assert [ratio.low, ratio.high] == pytest.approx(np.exp(model.intervals["x"]))


def test_a_count_weight_counts_as_copies():
    table = trial("logistic")
    copies = table.loc[table.index.repeat(table.k)]
    weighted = fit_table(table, formula="y ~ arm*x", weight="k", cv=0, classical=True)
    copied = fit_table(copies, formula="y ~ arm*x", cv=0, classical=True)
    assert figures(weighted.effects(table, "arm")) == pytest.approx(
        figures(copied.effects(copies, "arm"))
    )


def test_groups_may_be_of_any_column_and_a_number_is_taken_at_its_quartiles():
    table = trial().assign(x=lambda rows: rows.x.round(2))
    table.loc[:9, "g"] = None
    model = fit_table(table, formula="y ~ arm*x", cv=0)
    by_g = model.effects(table, "x", by="g")
    assert by_g.g.tolist() == [*"pqrstuv", "(missing)"]
    assert by_g.estimate.iloc[-1] == pytest.approx(model.effects(table[:10], "x").estimate[0])
    at_x = model.effects(table, "arm", by="x").query("arm == 'b'")
    assert at_x.x.tolist() == pytest.approx(table.x.quantile([0.25, 0.5, 0.75]), abs=0.01)
    terms = model.coefficients
    assert at_x.estimate.to_numpy() == pytest.approx(terms["arm=b"] + terms["arm=b:x"] * at_x.x)


def test_a_step_has_no_slope_and_a_date_has_one_for_each_day():
    table = trial()
    model = fit_table(table, formula="y ~ k + I(2 * (k >= 2)) + day + I(x > 2)", cv=0)
    assert model.effects(table, "k").estimate[0] == pytest.approx(model.coefficients["k"])
    assert model.effects(table, "day").estimate[0] == pytest.approx(model.coefficients["day"])
    assert model.means(table, "day").day[0] == str(table.day.min().date())
    with pytest.raises(InputError, match="only in steps"):
        model.effects(table, "x")


def nested():
    cells = [("a", "none", 0), ("b", "low", 2), ("b", "high", 4), ("c", "low", 1), ("c", "high", 7)]
    rng = np.random.default_rng(1)
    rows = [(arm, dose, mean + 0.3 * rng.normal()) for arm, dose, mean in cells for _ in range(20)]
    return pd.DataFrame(rows, columns=["arm", "dose", "y"]).sample(frac=1, random_state=0)


@pytest.mark.parametrize("formula", ["y ~ arm*dose", "y ~ dose*arm", "y ~ arm:dose"])
def test_what_no_rows_settle_is_marked(formula, tmp_path):
    table = nested()
    model = fit_table(table, formula=formula, margins=True, cv=0)
    assert model.margins["arm=c"] == {"effect": None, "standard_error": None}
    means = model.means(table, "arm", by="dose").set_index(["arm", "dose"])
    cells = table.groupby(["arm", "dose"]).y.mean()
    assert means.estimate.dropna().to_dict() == pytest.approx(cells.to_dict())
    assert means.note.str.startswith("not estimable").sum() == 4

    new = pd.DataFrame({"arm": ["a", "b"], "dose": ["high", "high"]})
    with pytest.warns(DataWarning, match="no prediction for 1 row"):
        assert model.predict(new) == pytest.approx([np.nan, cells["b", "high"]], nan_ok=True)
    assert np.isnan(model.predict_interval(new)).tolist() == [[True, True], [False, False]]


def test_a_column_that_others_or_the_fixed_effects_determine_has_no_effect():
    table = trial().assign(twice=lambda rows: 2 * rows.x, size=lambda rows: rows.g.map(ord) % 3)
    for options in ({"formula": "y ~ x + twice + k"}, {"features": "x,twice,k"}):
        model = fit_table(table, "y", cv=0, **options)
        assert np.isnan(model.effects(table, "x").estimate[0])
        assert model.effects(table, "k").std_error[0] == pytest.approx(model.standard_errors["k"])
    with pytest.raises(InputError, match="fixed effects determine 'size'"):
        fit_table(table, formula="y ~ x + size | g", cv=0).effects(table, "size")


def test_errors_that_were_withheld_or_never_existed_stay_absent():
    table = trial().assign(w=lambda rows: 900 + 700 * rows.k)
    for options, why in (({"weight": "w"}, "withheld"), ({"alpha": 0.1}, "penalised")):
        with pytest.warns(DataWarning, match=why):
            effects = fit_table(table, formula="y ~ arm + x", cv=0, **options).effects(table, "arm")
        assert effects.estimate.notna().all() and effects[["std_error", "p"]].isna().all(axis=None)


def test_many_rows_in_many_chunks_give_the_same_answer(tmp_path):
    table = trial("poisson")
    model = fit_table(table, formula="y ~ arm*x + g", model="poisson", cv=0)
    pd.concat([table] * 300).sort_values("g").to_parquet(
        tmp_path / "t.parquet", row_group_size=9000
    )
    for arguments in ({"of": "arm", "by": "g"}, {"of": "x"}):
        many, few = (
            figures(model.effects(rows, **arguments)) for rows in (tmp_path / "t.parquet", table)
        )
        assert many == pytest.approx(few, rel=1e-6)


def test_the_table_covariance_and_residuals_are_the_peers(tmp_path):
    table = trial()
    table.loc[3, "y"], table.loc[5, "x"] = np.nan, np.nan
    peer = smf.ols("y ~ arm + x", table).fit(cov_type="HC1", use_t=True)
    fit_table(table, formula="y ~ arm + x", robust=True, level=0.9).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    frame = model.to_frame()
    assert frame.index.tolist() == ["intercept", "arm=b", "arm=c", "x"]
    assert figures(frame) == pytest.approx(
        np.column_stack([peer.params, peer.bse, peer.conf_int(0.1)])
    )
    assert model.covariance.to_numpy() == pytest.approx(peer.cov_params().to_numpy())
    expected = peer.resid.reindex(table.index).to_numpy()
    assert model.residuals(table) == pytest.approx(expected, nan_ok=True)
    assert "90% from" in str(model) and "Dropped 2 more rows" in str(model)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("arm=b = arm=c", "arm[T.b] = arm[T.c]"),
        ("`arm=b` = 2 * `arm=c` - 1", "arm[T.b] = 2 * arm[T.c] - 1"),
        ("x = k", "x = k"),
        ("x = k = 0", "x = 0, k = 0"),
        ("(x + I(x ^ 2)) / 2 = 1; arm=b:k", "x + I(x ** 2) = 2, arm[T.b]:k = 0"),
        ("arm = 0", "arm[T.b] = 0, arm[T.c] = 0"),
        ("-intercept + x == 3", "x - Intercept = 3"),
    ],
)
def test_a_hypothesis_is_the_peers(ours, theirs):
    table = trial()
    test = fit_table(table, formula="y ~ arm*k + x + I(x^2)", cv=0, classical=True).test(ours)
    peer = smf.ols("y ~ arm*k + x + I(x**2)", table).fit().f_test(theirs)
    assert (test.statistic, test.df, test.p) == pytest.approx(
        (peer.fvalue, peer.df_num, peer.pvalue)
    )


def test_a_hypothesis_about_odds_or_classes_has_a_chi_squared():
    table = trial("logistic")
    test = fit_table(table, formula="y ~ x + k", cv=0).test("x = 2 * k")
    peer = smf.logit("y ~ x + k", table).fit(disp=0).t_test("x = 2 * k")
    assert (test.statistic, test.p) == pytest.approx(
        (peer.statistic.item() ** 2, peer.pvalue.item())
    )
    assert [test.low, test.high] == pytest.approx(peer.conf_int()[0])
    peer = smf.mnlogit("k ~ x", table).fit(disp=0)
    test = fit_table(table, formula="k ~ x", model="logistic", cv=0).test("2: x = 1: x")
    assert test.std_error == pytest.approx(peer.bse.iloc[1, 0])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, t: m.effects(t, "amr"), "Did you mean 'arm'"),
        (lambda m, t: m.effects(t, "arm", by="arm"), "both name"),
        (lambda m, t: m.effects(t, "x", pairs=True), "has a slope"),
        (lambda m, t: m.means(t, "arm", level=95), "between 0 and 1"),
        (lambda m, t: m.means(t.drop(columns="x"), "arm"), "no column 'x'"),
        (lambda m, t: m.means(t, "arm", plot="a.docx"), "SVG, PDF or PNG"),
        (lambda m, t: m.test("x / k = 1"), "not a sum of multiples"),
        (lambda m, t: m.test("x > 0"), "write = for >"),
        (lambda m, t: m.test("x = 0, x = 1"), "contradict"),
        (lambda m, t: m.test("xx = 0"), "Did you mean 'x'"),
        (lambda m, t: m.test("__import__('os').getcwd()"), "needs|no coefficient|no function"),
    ],
)
def test_refusals(ask, message):
    table = trial()
    with pytest.raises(InputError, match=message):
        ask(fit_table(table, formula="y ~ arm + x + k", cv=0), table)


def test_the_command(tmp_path):
    table = trial()
    table.to_csv(tmp_path / "t.csv", index=False)
    model = fit_table(table, formula="y ~ arm*x", cv=0)
    model.save(tmp_path / "m.json")
    asked = ["effects", "m.json", "t.csv", "--of", "arm", "--pairs"]
    rows = json.loads(command(*asked, "--json", "--plot", "p.svg", cwd=tmp_path).stdout)
    assert figures(pd.DataFrame(rows)) == pytest.approx(
        figures(model.effects(table, "arm", pairs=True))
    )
    assert "<svg" in (tmp_path / "p.svg").read_text()
    printed = command("effects", "m.json", "--hypothesis", "x = 0", cwd=tmp_path).stdout
    assert f"p = {model.p_values['x']:.2g}" in printed
