"""The kind of standard error follows the rows, and each kind equals an independent answer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import linalg, signal, special, stats

from steepest import InputError, LinearRegression, PoissonRegression, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def fitted(table, formula="y ~ x", **options):
    return fit_table(table, formula=formula, cv=0, **options)


def line(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=rows)}), rng


def series(likeness, seed=0, rows=300):
    shocks = np.random.default_rng(seed).normal(size=(2, rows))
    x, y = signal.lfilter([1], [1, -likeness], shocks)
    return pd.DataFrame({"day": pd.date_range("2021-01-01", periods=rows), "x": x, "y": y})


def schools():
    rng = np.random.default_rng(1)
    school = np.repeat(np.arange(10), [4, 5, 8, 10, 10, 12, 15, 20, 25, 30])
    x, y = rng.normal(size=(2, 10))[:, school] + 0.5 * rng.normal(size=(2, len(school)))
    return pd.DataFrame({"school": school, "x": x, "y": y}).sample(frac=1, random_state=0)


@pytest.mark.parametrize("seed", range(10))
def test_clean_rows_keep_the_classical_errors(seed):
    table, rng = line(seed)
    model = fitted(table.assign(subject=rng.integers(0, 40, 300), day=range(300)))
    assert model.errors["kind"] == "classical"
    assert model.standard_errors["x"] == pytest.approx(smf.ols("y ~ x", table).fit().bse["x"])


@pytest.mark.parametrize("memory", [None, "4kB"])
def test_unequal_variances_get_hc3_unless_classical_errors_are_asked_for(memory):
    table, rng = line()
    table["y"] = table.x + table.x**2 * rng.normal(size=300)
    peer, model = smf.ols("y ~ x", table), fitted(table, memory=memory)
    assert model.standard_errors["x"] == pytest.approx(peer.fit(cov_type="HC3").bse["x"])
    assert model.errors["kind"] == "robust" and "--classical" in str(model)
    classical = fitted(table, classical=True, memory=memory)
    assert classical.standard_errors["x"] == pytest.approx(peer.fit().bse["x"])

    X = table[["x"]]
    estimator = LinearRegression().fit(X, table.y)
    assert estimator.summary(X, table.y).standard_errors == pytest.approx(
        peer.fit(cov_type="HC3").bse.to_numpy()
    )
    assert estimator.summary(X, table.y, classical=True).standard_errors == pytest.approx(
        peer.fit().bse.to_numpy()
    )


def test_overdispersed_counts_get_robust_errors():
    table, rng = line(rows=2000)
    table["y"] = rng.negative_binomial(0.5, 0.5 / 20.5, 2000)
    right = smf.glm("y ~ x", table, family=sm.families.Poisson()).fit(cov_type="HC0").bse["x"]
    model = fitted(table, model="poisson")
    assert "overdispersed" in model.errors["reason"]
    assert model.standard_errors["x"] == pytest.approx(right, rel=0.02)  # HC3 is a little larger
    summary = PoissonRegression().fit(table[["x"]], table.y).summary(table[["x"]], table.y)
    assert summary.standard_errors[1] == pytest.approx(model.standard_errors["x"])


def test_a_risk_ratio_from_a_poisson_fit_has_the_textbooks_error():
    table = pd.DataFrame(
        {"x": np.repeat([0, 1], 100), "y": np.repeat([1, 0] * 2, [50, 50, 70, 30])}
    )
    right = np.sqrt(1 / 50 - 1 / 100 + 1 / 70 - 1 / 100)
    assert fitted(table, model="poisson").standard_errors["x"] == pytest.approx(right, rel=0.02)


def test_clusters_that_we_choose_get_bell_and_mccaffreys_errors(tmp_path):
    """The answer is worked out from the whole hat matrix, as Imbens and Kolesár (2016) give it."""
    table = schools()
    X, y = sm.add_constant(table.x).to_numpy(), table.y.to_numpy()
    lever = np.linalg.pinv(X)[1]
    to_residuals = np.eye(len(X)) - X @ np.linalg.pinv(X)
    parts = []
    for school in range(10):
        own = np.flatnonzero(table.school == school)
        stretch = linalg.inv(linalg.sqrtm(to_residuals[np.ix_(own, own)]).real)
        parts.append(to_residuals[:, own] @ stretch @ lever[own])
    error = np.linalg.norm(np.array(parts) @ y)
    values = linalg.eigvalsh(np.array(parts) @ np.array(parts).T)
    freedom = values.sum() ** 2 / (values**2).sum()

    fitted(table).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert model.errors["kind"] == "clustered"
    assert model.standard_errors["x"] == pytest.approx(error)
    assert model.intervals["x"] == pytest.approx(stats.t.interval(0.95, freedom, lever @ y, error))


def test_slopes_that_differ_by_subject_are_clustered_beside_their_effects():
    rng = np.random.default_rng(0)
    who, x = np.repeat(np.arange(30), 12), rng.normal(size=360)
    table = pd.DataFrame(
        {"who": who, "x": x, "y": rng.normal(size=30)[who] * x + rng.normal(size=360)}
    )
    absorbed, listed = fitted(table, "y ~ x | who"), fitted(table, "y ~ x + factor(who)")
    assert absorbed.errors["kind"] == listed.errors["kind"] == "clustered"
    assert absorbed.intervals["x"] == pytest.approx(listed.intervals["x"])


def test_a_series_gets_errors_from_its_cosines_whatever_the_order_of_the_file():
    table = series(0.5)
    peer = smf.ols("y ~ x", table).fit()
    pulls = np.linalg.pinv(peer.model.exog)[1] * peer.resid.to_numpy()
    count = int(0.4 * 300 ** (2 / 3))
    waves = np.sqrt(2) * np.cos(np.pi * np.outer(1 + np.arange(count), np.arange(300) + 0.5) / 300)
    error = np.sqrt(np.mean((waves @ pulls) ** 2) * 300 / 298)
    for rows in (table.drop(columns="day"), table.sample(frac=1, random_state=0)):
        model = fitted(rows)
        assert model.errors["kind"] == "serial"
        assert model.intervals["x"] == pytest.approx(
            stats.t.interval(0.95, count, peer.params["x"], error)
        )


@pytest.mark.parametrize("options", [{}, {"cv_time": "day"}], ids=str)
def test_newey_and_west_follow_the_time_column(options):
    table = series(0.8)
    peer = smf.ols("y ~ x", table).fit(
        cov_type="HAC", cov_kwds={"maxlags": 8, "use_correction": True}
    )
    model = fitted(table.sample(frac=1, random_state=0), hac=8, **options)
    assert model.standard_errors["x"] == pytest.approx(peer.bse["x"])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_two_way_errors_do_not_depend_on_units(unit):
    table, rng = line(rows=1500)
    table = table.assign(shop=rng.integers(0, 40, 1500), week=rng.integers(0, 35, 1500))
    plain, scaled = (
        fitted(rows, "y ~ x + factor(week)", cluster="shop,week")
        for rows in (table, table.assign(x=table.x * unit))
    )
    assert scaled.standard_errors["x"] * unit == pytest.approx(plain.standard_errors["x"])


def test_fractional_weights_get_robust_errors_and_large_whole_ones_need_their_kind():
    table, rng = line()
    table["w"] = rng.integers(800, 5000, 300)
    unknown = fitted(table, weight="w")
    assert unknown.standard_errors["x"] is unknown.p_values["x"] is unknown.intervals["x"] is None
    assert "--weight-kind sampling" in unknown.cautions[0]
    peer = smf.wls("y ~ x", table, weights=table.w).fit(cov_type="HC3")
    relative = fitted(table.assign(w=table.w / 777), weight="w")
    assert relative.standard_errors["x"] == pytest.approx(peer.bse["x"])


def test_a_rate_that_is_weighted_by_its_exposure_has_the_errors_of_its_count():
    table, rng = line()
    table["years"] = rng.uniform(40, 800, 300)
    table["y"] = rng.poisson(table.years * 0.01 * np.exp(0.3 * table.x))
    peer = smf.glm("y ~ x", table, family=sm.families.Poisson(), exposure=table.years).fit()
    rates = fitted(table.assign(y=table.y / table.years), model="poisson", weight="years")
    assert rates.standard_errors["x"] == pytest.approx(peer.bse["x"], rel=1e-6)


@pytest.mark.parametrize("origin", [0, 75])
def test_a_very_strong_effect_is_tested_by_the_likelihood_ratio(origin):
    rng = np.random.default_rng(2)
    x = rng.normal(size=40)
    y = (rng.random(40) < special.expit(7 * x)).astype(int)
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=0)
    model = fitted(pd.DataFrame({"x": x + origin, "y": y}))
    assert model.p_values["x"] == pytest.approx(peer.llr_pvalue, rel=1e-4)
    low = model.intervals["x"][0]
    held = sm.GLM(y, np.ones(40), sm.families.Binomial(), offset=low * x).fit()
    assert 2 * (peer.llf - held.llf) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_random_walks_get_no_error_unless_one_is_asked_for():
    table = series(1.0)
    model = fitted(table)
    assert model.p_values["x"] is None and "random walk" in str(model.cautions)
    assert fitted(table, hac=5).standard_errors["x"] > 0


def test_a_term_that_one_row_or_one_cluster_settles_has_no_robust_error():
    table = line(rows=30)[0].assign(g=["a"] * 15 + ["b"] * 14 + ["c"])
    errors = fitted(table, "y ~ x + g", robust=True).standard_errors
    assert errors["g=c"] is None and errors["g=b"] > 0

    firm, year = np.divmod(np.arange(300), 10)
    table = line()[0].assign(firm=firm, year=year, treated=1 * ((firm == 0) & (year >= 5)))
    errors = fitted(table, "y ~ x + treated | firm + year", cluster="firm").standard_errors
    assert errors["treated"] is None and errors["x"] > 0


def test_selected_terms_get_no_errors():
    table, rng = line()
    model = fit_table(table.assign(z=rng.normal(size=300)), "y", select=True, cv=0)
    assert model.p_values["x"] is None and model.errors["kind"] is None


def test_a_huber_scale_of_zero_is_no_result():
    table, rng = line()
    table["y"] = np.where(rng.random(300) < 0.2, rng.gamma(4, 25, 300), 0)
    with pytest.raises(InputError, match="scale"):
        fitted(table, model="huber")


def test_classical_errors_cannot_also_be_robust():
    with pytest.raises(InputError, match="Leave one of them out"):
        fitted(line()[0], classical=True, robust=True)


def test_a_trend_is_not_mistaken_for_a_sorted_file():
    walks = series(1.0).drop(columns="day")
    drifting = walks.assign(x=np.abs(walks.x.diff().fillna(0)).cumsum())
    assert fitted(drifting).p_values["x"] is None
    table, rng = line()
    curved = table.assign(y=np.tanh(3 * table.x) + 0.3 * rng.normal(size=300)).sort_values("x")
    assert fitted(curved).errors["kind"] != "serial" and fitted(curved).p_values["x"] is not None


@pytest.mark.parametrize("change", ["months", "a gap", "birth dates"])
def test_other_columns_of_time_do_not_hide_a_random_walk(change):
    table = series(1.0)
    year, month = np.divmod(np.arange(300), 12)
    shuffled = table.day.sample(frac=1, random_state=0).to_numpy()
    tables = {
        "months": table.drop(columns="day").assign(year=1990 + year, month=month + 1),
        "a gap": table.assign(day=table.day.mask(table.index == 7)).sample(frac=1, random_state=0),
        "birth dates": table.drop(columns="day").assign(birth_date=shuffled),
    }
    assert fitted(tables[change]).p_values["x"] is None


@pytest.mark.parametrize("effects", ["| state + year", "+ factor(state) + factor(year)"])
def test_one_treated_state_with_lasting_shocks_has_no_error(effects):
    state, year = np.divmod(np.arange(360), 12)
    y = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(30, 12))).ravel()
    table = pd.DataFrame(
        {"state": state, "year": year, "x": 1 * ((state == 0) & (year > 5)), "y": y}
    )
    assert fitted(table, f"y ~ x {effects}").p_values["x"] is None


def test_every_likely_group_is_tried_and_the_outer_one_is_used():
    rng = np.random.default_rng(0)
    pupil = np.repeat(np.arange(200), 3)
    school, shocks = pupil // 10, rng.normal(size=(3, 200))
    y = shocks[0, school] + shocks[1, pupil] + rng.normal(size=600)
    table = pd.DataFrame({"region": rng.integers(1, 9, 600), "pupil": pupil, "school": school})
    table = table.assign(x=shocks[2, school], y=y).sample(frac=1, random_state=0)
    only_schools = fitted(table[["school", "x", "y"]])
    assert fitted(table).intervals["x"] == pytest.approx(only_schools.intervals["x"])
    assert "clustered by school" in str(only_schools)


def test_four_patients_are_not_two_hundred_observations():
    rng, patient = np.random.default_rng(0), np.arange(200) % 4
    y = np.array([0, 1, 3, -1])[patient] + rng.normal(size=200)
    model = fitted(pd.DataFrame({"patient": patient, "x": patient % 2, "y": y}))
    assert model.p_values["x"] is None or model.p_values["x"] > 0.1


def test_a_weights_name_can_say_what_it_is():
    table, rng = line()
    table = table.assign(survey_weight=rng.integers(1, 10, 300), n=rng.integers(50, 900, 300))
    peer = smf.wls("y ~ x", table, weights=table.survey_weight).fit(cov_type="HC1")
    assert fitted(table, weight="survey_weight").standard_errors["x"] == pytest.approx(
        peer.bse["x"]
    )
    assert fitted(table, weight="n").standard_errors["x"] is None  # these could be means of groups


@pytest.mark.parametrize("first", [0, 1, 6])
def test_schools_of_very_unequal_size_are_not_taken_for_years_of_school(first):
    rng = np.random.default_rng(0)
    school = np.repeat(np.arange(10), [5, 5, 8, 10, 10, 15, 20, 30, 60, 100])
    x, y = rng.normal(size=(2, 10))[:, school] + 0.5 * rng.normal(size=(2, len(school)))
    table = pd.DataFrame({"school": school + first, "x": x, "y": y}).sample(frac=1, random_state=0)
    assert fit_table(table, formula="y ~ x", cv=0).to_dict()["errors"]["kind"] == "clustered"
