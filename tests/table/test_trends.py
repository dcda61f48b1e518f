"""Penalised curves at the ends of their rows and past them."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

from steepest import InputError, fit_table, load


def line(rows=300, seed=0):
    """y is x, from 0 to 100, with noise of 5."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 100, rows)
    return pd.DataFrame({"x": x, "y": x + rng.normal(0, 5, rows)})


def curve_of(table):
    return fit_table(table, formula="y ~ s(x)", cv=0, numeric="x")


def coverage(model, future, truth):
    low, high = model.predict_interval(future).T
    return np.mean((low < truth) & (truth < high))


def test_the_band_covers_a_straight_logit_in_a_long_tail():
    covered = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 0.6, 3000)
        model = curve_of({"x": x, "y": rng.binomial(1, special.expit(-2.5 + 0.6 * x))})
        at = np.quantile(x, [0.999])
        covered += coverage(model, {"x": at}, special.expit(-2.5 + 0.6 * at))
    assert covered >= 17


def test_a_curve_that_levels_off_in_a_long_tail_is_followed():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=2000)
    model = curve_of({"x": x, "y": np.log(x) + rng.normal(0, 0.3, 2000)})
    at = np.quantile(x, [0.5, 0.99, 0.999])
    assert model.predict({"x": at}) == pytest.approx(np.log(at), abs=0.3)


def test_a_trend_of_years_goes_on_both_ways():
    year = np.arange(1990.0, 2021).repeat(6)
    y = 2 * (year - 1990) + np.random.default_rng(8).normal(size=len(year))
    model = fit_table({"year": year, "y": y}, "y", auto=True, cv=0)
    assert model.predict({"year": [1975, 2035, 2050]}) == pytest.approx([-30, 90, 120], abs=1.5)


def test_a_forecast_follows_the_trend_and_the_season():
    t = np.arange(180)
    mean = 100 + 3 * t + 20 * np.sin(2 * np.pi * t / 12)
    sales = mean + np.random.default_rng(0).normal(0, 5, 180)
    table = pd.DataFrame({"date": pd.date_range("2010", periods=180, freq="MS"), "sales": sales})
    model = fit_table(table[:120], "sales", auto=True, cv=0)
    assert np.abs(model.predict(table[120:]) - mean[120:]).mean() < 4
    assert coverage(model, table[120:], sales[120:]) >= 0.85


def test_the_season_takes_no_share_of_the_trend_of_a_single_year():
    t = np.arange(450)
    y = t / 5 + np.random.default_rng(0).normal(0, 2, 450)
    table = pd.DataFrame({"day": pd.date_range("2021", periods=450), "y": y})
    model = fit_table(table[:300], "y", auto=True, cv=0)
    assert np.abs(model.predict(table[300:]) - t[300:] / 5).max() < 3


def test_a_season_is_level_past_its_rows():
    table = line(200).assign(day=pd.date_range("2021", periods=200))
    model = fit_table(table, formula="y ~ s(yday(day))", cv=0)
    last, later = model.predict({"day": ["2021-07-19", "2021-12-01"]})
    assert later == last


def test_a_curve_goes_on_as_it_ended_and_its_band_allows_for_another_turn():
    table = line()
    model = curve_of(table.assign(y=table.y - table.x + np.abs(table.x - 50)))
    assert model.predict({"x": [-50, 150]}) == pytest.approx([100, 100], abs=12)
    assert coverage(model, {"x": [150]}, 50) == 1


def test_each_level_of_a_pair_keeps_its_own_trend():
    table = line(600).assign(g=list("abc") * 200)
    table["y"] += table.x * table.g.map({"a": -1, "b": 0, "c": 1})
    model = fit_table(table, "y", auto=True, cv=0)
    future, truth = pd.DataFrame({"x": 150, "g": list("abc")}), np.array([0, 150, 300])
    assert model.predict(future) == pytest.approx(truth, abs=12)
    swapped = fit_table(table, formula="y ~ s(g, x)", cv=0)
    straight = fit_table(table, formula="y ~ s(x, g)", cv=0)
    assert swapped.predict_interval(future) == pytest.approx(
        straight.predict_interval(future), abs=0.1
    )


@pytest.mark.parametrize("levels", [2, 400], ids=["whole covariance", "average uncertainty"])
def test_intervals_widen_with_distance(levels, tmp_path):
    table = line(1600).assign(g=np.arange(1600) % levels)
    fit_table(table, formula="y ~ s(x) + re(g)", cv=0).save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["uncertainty"]["is_exact"] == (levels == 2)
    x = np.array([100, 125, 150, 200])
    future = pd.DataFrame({"x": x, "g": 0})
    widths = np.ptp(load(tmp_path / "m.json").predict_interval(future), axis=1)
    assert (np.diff(widths) > 0).all()
    # They gain at least what those of a least-squares line do.
    variances = 1 + (1 + (x - 50) ** 2 / table.x.var()) / 1600
    assert widths[-1] / widths[0] > np.sqrt(variances[-1] / variances[0]) - 1e-3


@pytest.mark.parametrize("wild", [[170], [300], [1e9], [-999], [-1e9, 1e6, 1e9]], ids=str)
@pytest.mark.parametrize("rows", [60, 1000])
def test_wild_training_values_leave_the_curve_and_its_trend_alone(wild, rows):
    table, at = line(rows), {"x": [-20, 0, 50, 100, 130]}
    if len(wild) > 1:
        table = pd.concat([table] * 3)
    spoilt = curve_of(pd.concat([table, pd.DataFrame({"x": wild, "y": 20})]))
    assert spoilt.predict(at) == pytest.approx(curve_of(table).predict(at), abs=1)


def test_an_absurd_new_value_is_held_and_named():
    model = curve_of(line())
    with pytest.warns(match="far outside its training range, 0 to 100, in 2 rows.*-100 to 200"):
        assert model.predict({"x": [-1e9, 1e9]}) == pytest.approx([-100, 200], abs=6)


def test_a_wild_training_value_does_not_hide_an_absurd_new_one():
    model = curve_of(pd.concat([line(), pd.DataFrame({"x": [1e9], "y": 20})]))
    with pytest.warns(match="0 to 100 but for wild values"):
        model.predict({"x": [1e6]})


def test_far_past_rows_that_thin_out_a_value_gains_nothing_but_doubt():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    model = curve_of({"x": x, "y": x + rng.normal(0, 0.2, 1000)})
    at = {"x": [x.max(), x.max() + 2, 1e9]}
    with warnings.catch_warnings(action="ignore"):
        assert model.predict(at) == pytest.approx([x.max(), x.max() + 2, x.max()], abs=0.15)
        assert (np.diff(np.ptp(model.predict_interval(at), axis=1)) > 0).all()


def test_a_usual_range_that_is_not_among_the_knots_is_damage(tmp_path):
    curve_of(line()).save(path := tmp_path / "m.json")
    model = json.loads(path.read_text())
    model["features"][0]["usual"] = [0, 500]
    path.write_text(json.dumps(model))
    with pytest.raises(InputError, match="damaged"):
        load(path)
