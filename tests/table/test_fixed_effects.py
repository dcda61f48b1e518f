"""`| g` must give what `+ g` gives, whatever the family, term, weight, error or source."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.linear_model import ElasticNet

from steepest import ConvergenceWarning, DataWarning, InputError, fit_table, load

FAMILIES = ["linear", "logistic", "poisson", "gamma", "tweedie", "negbin", "huber"]
WEIGHTS = {
    "none": {},
    "count": {"weight": "copies"},
    "precision": {"weight": "precision", "weight_kind": "precision"},
}


def panel(family="linear", n=600):
    rng = np.random.default_rng(3)
    g, h = rng.integers(0, 12, n), rng.integers(0, 4, n)
    x, z = rng.normal(size=n) + g / 8, rng.uniform(-2, 2, n)
    score = 0.4 * x + 0.6 * np.sin(2 * z) - g / 10 + h / 5
    draws = {
        "linear": score + rng.normal(size=n) * (1 + np.abs(x)) / 2,
        "huber": score + rng.standard_t(2, n),
        "logistic": rng.binomial(1, special.expit(score)),
        "poisson": rng.poisson(np.exp(score)),
        "gamma": rng.gamma(3, np.exp(score)),
    }
    return pd.DataFrame(
        {
            "y": draws.get(family, rng.negative_binomial(2, 1 / (1 + np.exp(score)))),
            "x": x,
            "z": z,
            "g": [f"g{k}" for k in g],
            "h": [f"h{k}" for k in h],
            "copies": rng.integers(1, 4, n),
            "precision": rng.uniform(0.5, 5, n),
        }
    )


def both(table, terms, effects, absorbed_options=(), **options):
    return (
        fit_table(table, formula=f"y ~ {terms} | {effects}", **dict(absorbed_options), **options),
        fit_table(table, formula=f"y ~ {terms} + {effects}", **options),
    )


def means(model, table):
    return model.predict_proba(table)[:, 1] if model.classes else model.predict(table)


def assert_alike(absorbed, listed, table, tolerance):
    assert absorbed.status == listed.status == "converged"
    error = listed.standard_errors["x"]
    assert absorbed.coefficients["x"] == pytest.approx(
        listed.coefficients["x"], abs=tolerance * error
    )
    assert absorbed.standard_errors["x"] == pytest.approx(error, rel=tolerance)
    assert absorbed.fit["residual_df"] == pytest.approx(listed.fit["residual_df"], rel=tolerance)
    assert means(absorbed, table) == pytest.approx(means(listed, table), tolerance, tolerance)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weight", WEIGHTS)
@pytest.mark.parametrize("effects", ["g", "g + h"])
def test_coefficients_errors_and_intervals(family, weight, effects, tmp_path):
    table = panel(family)
    options = {"model": family, "cv": 0, "classical": True, **WEIGHTS[weight]}
    absorbed, listed = both(table, "x + z", effects, **options)
    assert_alike(absorbed, listed, table, 1e-5)
    if weight == "precision" and family in ("poisson", "negbin", "huber"):
        with pytest.raises(InputError, match="given precision"):
            absorbed.predict_interval(table[:20])
        return
    absorbed.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").predict_interval(table[:20]) == pytest.approx(
        listed.predict_interval(table[:20]), rel=1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("robust", "memory"), [("HC1", None), ("HC2", "20kB"), ("HC3", None)])
def test_robust_errors(family, robust, memory):
    table = panel(family)
    options = {"model": family, "robust": robust, "weight": "copies", "cv": 0}
    absorbed, listed = both(table, "x + z", "g + h", {"memory": memory}, **options)
    assert_alike(absorbed, listed, table, 1e-5)
    assert absorbed.predict_interval(table[:20]) == pytest.approx(
        listed.predict_interval(table[:20]), rel=1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_errors_that_the_rows_call_for(family):
    table = panel(family)
    absorbed, listed = both(table, "x + z", "g", model=family, cv=0, weight="precision")
    assert absorbed.errors["kind"] == listed.errors["kind"] == "robust"
    assert_alike(absorbed, listed, table, 1e-5)


def test_hc3_is_the_peers_with_three_effects_and_separate_groups():
    table = panel()
    table["h"] += np.where(table.g < "g4", "a", "b")  # which no row links
    table["k"] = np.random.default_rng(0).choice(list("pqr"), len(table))
    peer = sm.formula.ols("y ~ x + z + g + h + k", table).fit(cov_type="HC3")
    model = fit_table(table, formula="y ~ x + z | g + h + k", robust="HC3", cv=0)
    assert model.standard_errors["x"] == pytest.approx(peer.bse["x"], rel=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + s(z)", {"classical": True}),
        ("x + s(z) + re(h)", {"weight": "copies", "robust": "HC3"}),
    ],
)
def test_curves_and_shrunk_labels(family, terms, options):
    table = panel(family)
    absorbed, listed = both(table, terms, "g", model=family, cv=0, **options)
    assert_alike(absorbed, listed, table, 5e-3)
    if family == "linear" and "classical" in options:
        assert absorbed.predict_interval(table[:20]) == pytest.approx(
            listed.predict_interval(table[:20]), abs=1e-3
        )


def test_a_curved_model_is_validated_reported_and_names_what_the_effects_determine(tmp_path):
    table = panel("poisson").assign(size=lambda rows: rows.g.str[1:].astype(float) ** 0.5)
    model = fit_table(table, formula="y ~ x + size + s(z) | g", model="poisson")
    assert model.coefficients["size"] == 0
    assert any("Left out 'size', which the fixed effects" in note for note in model.notes)
    straight = fit_table(table, formula="y ~ x + z | g", model="poisson")
    assert model.metrics["cv"]["deviance"] < 0.9 * straight.metrics["cv"]["deviance"]
    model.report(tmp_path / "r.html")
    assert "s(z)" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_a_penalty_is_the_peers_on_the_demeaned_columns(l1_ratio):
    table = panel()
    within = table[["y", "x", "z"]] - table.groupby("g")[["y", "x", "z"]].transform("mean")
    spread = within[["x", "z"]].std(ddof=0)
    peer = ElasticNet(0.1, l1_ratio=max(l1_ratio, 1e-12), fit_intercept=False, tol=1e-12)
    expected = peer.fit(within[["x", "z"]] / spread, within.y).coef_ / spread
    model = fit_table(table, formula="y ~ x + z | g", alpha=0.1, l1_ratio=l1_ratio)
    assert model.coefficients == pytest.approx(expected.to_dict(), rel=1e-6)


@pytest.mark.parametrize("family", ["poisson", "logistic"])
@pytest.mark.parametrize("alpha", [0.05, "cv"])
def test_a_penalty_shrinks_the_terms_and_leaves_the_effects_free(family, alpha):
    table = panel(family)
    plain = fit_table(table, formula="y ~ x + z | g + h", model=family, cv=0)
    model = fit_table(table, formula="y ~ x + z | g + h", model=family, alpha=alpha, cv=0)
    assert model.status == "converged"
    assert 0 < model.coefficients["x"] < plain.coefficients["x"]
    # With the family's own link, a free effect makes its level's residuals sum to zero.
    residuals = table.y - means(model, table)
    assert max(residuals.groupby(table[name]).sum().abs().max() for name in "gh") < 1e-4


@pytest.mark.parametrize("family", ["linear", "poisson"])
@pytest.mark.parametrize("solver", ["lbfgs", "batch", "minibatch"])
def test_any_solver_reaches_the_minimum(family, solver):
    table = panel(family)
    model, listed = both(table, "x + z", "g", {"solver": solver}, model=family, cv=0)
    assert (model.solver, model.status) == (solver, "converged")
    error = listed.standard_errors["x"]
    assert model.coefficients["x"] == pytest.approx(listed.coefficients["x"], abs=0.1 * error)


@pytest.mark.parametrize("solver", ["auto", "batch"])
def test_a_limit_on_the_epochs_acts(solver):
    with pytest.warns(ConvergenceWarning):
        model = fit_table(
            panel("poisson"), formula="y ~ x + z | g", model="poisson", solver=solver, epochs=1
        )
    assert model.status == "max_iter"


@pytest.mark.parametrize(("family", "value"), [("poisson", 0), ("logistic", 0), ("logistic", 1)])
def test_a_level_whose_target_never_varies_predicts_that_value(family, value, tmp_path):
    table = panel(family)
    is_constant = table.g == "g3"
    table.loc[is_constant, "y"] = value
    fit_table(table, formula="y ~ x | g + h", model=family).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert means(model, table[is_constant]) == pytest.approx(value, abs=1e-9)
    others = fit_table(table[~is_constant], formula="y ~ x | g + h", model=family)
    assert means(model, table[~is_constant]) == pytest.approx(means(others, table[~is_constant]))


def test_an_unseen_level_has_a_wider_interval():
    table = panel()
    table["y"] += 5 * table.g.str[1:].astype(int)
    model = fit_table(table, formula="y ~ x | g", cv=0)
    with pytest.warns(DataWarning, match="no estimate"):
        low, high = model.predict_interval(table.assign(g="new")).T
    assert ((low < table.y) & (table.y < high)).mean() > 0.95


def test_the_rule_for_gaps_covers_a_fixed_effect():
    table = panel()
    model = fit_table(table, formula="y ~ x | g", cv=0)
    table.loc[4, "g"] = None
    with pytest.raises(InputError, match="column 'g' has no value"):
        model.predict(table, missing="error")
    with pytest.warns(DataWarning, match="1 row without a level"):
        assert model.predict(table, missing="drop") == pytest.approx(model.predict(table.drop(4)))


@pytest.mark.parametrize("family", ["linear", "poisson"])
def test_a_leak_is_named(family):
    table = panel(family).assign(doubled=lambda rows: 2 * rows.y)
    with pytest.warns(DataWarning, match="exactly determined by 'doubled'"):
        fit_table(table, formula="y ~ x + doubled | g", model=family, cv=0)


def test_the_warning_of_overfitting_counts_the_effects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(240, 2)), columns=["x", "y"])
    model = fit_table(table.assign(g=np.arange(240) // 3), formula="y ~ x | g")
    assert "with 81 coefficients for 240 rows" in " ".join(model.notes)


@pytest.mark.parametrize("term", ["s(size)", "re(size)"])
def test_a_curve_that_the_effects_absorb_is_not_said_to_have_no_effect(term):
    table = panel().assign(size=lambda rows: rows.g.str[1:].astype(int) // 2)
    model = fit_table(table, formula=f"y ~ x + {term} | g", cv=0)
    assert model.penalised_terms[term]["shape"] == "cannot be told from the fixed effects"
    assert any(f"Left out '{term}'" in note for note in model.cautions)


def test_the_interval_of_a_level_that_never_counted_anything_is_not_empty():
    table = panel("poisson")
    table["y"] = np.where(table.g == "g3", 0, table.y + 5)
    model = fit_table(table, formula="y ~ x | g", model="poisson", cv=0)
    low, high = model.predict_interval(table[table.g == "g3"]).T
    assert (low == 0).all()
    assert (high >= 1).all()


def test_effects_that_determine_every_term_still_fit_beside_lasting_shocks():
    rng, firm = np.random.default_rng(0), np.repeat(np.arange(60), 12)
    table = pd.DataFrame({"firm": firm, "year": np.tile(np.arange(2000, 2012), 60)})
    table["size"], table["y"] = (
        rng.normal(size=60)[firm],
        rng.normal(size=(60, 12)).cumsum(1).ravel(),
    )
    with warnings.catch_warnings(action="ignore"):
        model = fit_table(table, formula="y ~ size | firm + year", cv=0)
    by_firm, by_year = (table.groupby(key)["y"].transform("mean") for key in ("firm", "year"))
    assert model.coefficients == {}
    assert model.predict(table) == pytest.approx((by_firm + by_year - table["y"].mean()).to_numpy())
