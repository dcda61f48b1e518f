"""A curve with a shape keeps it everywhere, and is the best curve that does."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from steepest import InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
RISING = "s(x, shape='increasing')"


def rows(count=500, seed=0):
    """The truth mostly rises, with dips. One value is wild, and its target is low."""
    rng = np.random.default_rng(seed)
    x, hour = rng.normal(size=count), rng.integers(0, 24, count)
    score = np.tanh(2 * x) + 0.4 * np.sin(4 * x) + 0.5 * np.sin(hour * np.pi / 12)
    x[0], score[0] = 40, -1
    frame = pd.DataFrame({"x": x, "hour": hour, "g": rng.choice(list("abc"), count)})
    return frame.assign(
        firm=rng.integers(0, 20, count),
        y=score + rng.normal(0, 0.4, count),
        count=rng.poisson(np.exp(score)),
        amount=np.exp(score / 2) * rng.gamma(5, 0.2, count),
        high=score + rng.logistic(size=count) > 0,
    )


ROWS = rows()
ALONG = pd.DataFrame({"x": np.r_[-1e9, np.linspace(-60, 60, 4001), 1e9], "hour": 3, "g": "b"})
ALONG["firm"] = 1


def fitted(formula, table=ROWS, **options):
    return fit_table(table, formula=formula, cv=0, **options)


def means(model, table):
    return model.predict_proba(table)[:, 1] if model.classes else model.predict(table)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"y ~ {RISING} + s(hour) + re(firm)", {}),
        (f"y ~ {RISING} | firm", {}),
        (f"y ~ {RISING} + . - count - amount - high", {"auto": True}),
        ("y ~ s(x, shape='increasing', by=g)", {}),
        (f"y ~ {RISING}", {"model": "huber"}),
        (f"high ~ {RISING}", {}),
        (f"count ~ {RISING} | firm", {"model": "poisson"}),
        (f"count ~ {RISING}", {"model": "negbin"}),
        (f"count ~ {RISING}", {"model": "tweedie"}),
        (f"amount ~ {RISING}", {"model": "gamma"}),
    ],
)
def test_a_saved_curve_never_falls(formula, options, tmp_path):
    fitted(formula, **options).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    predictions = means(model, ALONG)
    assert model.status == "converged"
    assert np.diff(predictions).min() > -1e-11 and np.ptp(predictions) > 0.3


@pytest.mark.parametrize("model", ["linear", "poisson", "binomial"])
def test_with_little_noise_it_is_isotonic_regression(model):
    """The pooled means maximise each of these likelihoods among the falling sequences."""
    truth = np.array([0.9, 0.7, 0.8, 0.5, 0.3, 0.35, 0.45, 0.1])
    table = pd.DataFrame({"x": np.arange(8), "y": truth, "w": 1e6 * np.arange(1, 9)})
    fit = fitted("y ~ s(x, bs='mpd')", table, model=model, weight="w", weight_kind="count")
    wanted = optimize.isotonic_regression(truth, weights=table.w, increasing=False).x
    assert fit.predict(table) == pytest.approx(wanted, abs=1e-4)
    assert fit.penalised_terms["s(x, shape='decreasing')"]["df"] == pytest.approx(4, abs=0.01)


def test_a_shape_that_the_rows_have_changes_nothing():
    x = np.linspace(0, 3, 400)
    table = pd.DataFrame({"x": x, "y": np.exp(x) + np.random.default_rng(0).normal(0, 0.1, 400)})
    shaped, free = fitted(f"y ~ {RISING}", table), fitted("y ~ s(x)", table)
    assert shaped.predict_interval(table) == pytest.approx(free.predict_interval(table))
    assert not shaped.cautions


def test_the_wrong_direction_is_level_and_is_said_to_be():
    table = ROWS[1:].assign(y=ROWS.x + ROWS.hour / 24)
    model = fitted("y ~ s(x, shape='decreasing')", table)
    assert model.predict(ALONG) == pytest.approx(table.y.mean())
    assert [term["shape"] for term in model.penalised_terms.values()] == ["no effect"]
    assert "go against the shape" in model.cautions[0]


def test_streaming_units_and_order_change_nothing(tmp_path):
    formula = f"y ~ {RISING} + s(hour, bs='cc', by=g) + s(hour, by=x)"
    wanted = fitted(formula).predict(ROWS)
    other = ROWS.assign(x=ROWS.x * 1e6, y=ROWS.y * 1e-5)
    other[::-1].to_csv(tmp_path / "t.csv", index=False)
    model = fitted(formula, tmp_path / "t.csv", memory="10KB")
    assert model.predict(other) * 1e5 == pytest.approx(wanted, abs=1e-4)


def test_several_classes_cannot_all_rise():
    with pytest.raises(InputError, match="two classes"):
        fitted(f"g ~ {RISING}")


@pytest.mark.parametrize(
    ("values", "setting", "period"),
    [
        (np.arange(24), "", 24),
        (np.arange(25), "", 24),
        (np.arange(1, 13), "", 12),
        (np.arange(48) / 2, "", 24),
        (np.r_[0.5, 9.25, np.random.default_rng(0).uniform(1, 9, 99)], "", 8.75),
        (np.arange(100), ", period=7", 7),
    ],
)
def test_a_cycle_repeats_without_a_jump(values, setting, period):
    x = np.tile(values, 10)
    wave = np.sin(2 * np.pi * x / period)
    table = pd.DataFrame({"x": x, "y": wave + np.random.default_rng(0).normal(0, 0.05, len(x))})
    model = fitted(f"y ~ s(x, shape='cyclic'{setting})", table)
    assert model.predict(table) == pytest.approx(wave, abs=0.1)
    for turns in (-3, 1):
        later = table.assign(x=x + turns * period - 1e-9)
        assert model.predict(later) == pytest.approx(model.predict(table), abs=1e-6)


def test_dates_need_a_period_or_a_season():
    days = np.arange(0, 1100, 3)
    table = pd.DataFrame({"day": np.datetime64("2020-01-01") + days, "y": np.cos(days / 58.13)})
    with pytest.raises(InputError, match="needs a period"):
        fitted("y ~ s(day, bs='cc')", table)
    for right in ("s(day, bs='cc', period=365.25)", "s(yday(day), bs='cc')"):
        assert fitted(f"y ~ {right}", table).predict(table) == pytest.approx(table.y, abs=0.03)


def test_each_level_has_its_curve_and_a_new_one_their_average():
    truth = np.select([ROWS.g == "a", ROWS.g == "b"], [np.sin(ROWS.hour / 4), ROWS.hour / 10], 5)
    table = ROWS.assign(y=truth + np.random.default_rng(0).normal(0, 0.05, len(ROWS)))
    model = fitted("y ~ s(hour, by=g)", table)
    assert model.predict(table) == pytest.approx(truth, abs=0.1)
    slopes = model.effects(table, "hour", by="g")
    assert slopes["estimate"][1:].tolist() == pytest.approx([0.1, 0], abs=0.01)
    shares = table.g.value_counts(normalize=True)
    average = sum(share * model.predict(table.assign(g=g)) for g, share in shares.items())
    assert model.predict(table.assign(g="new")) == pytest.approx(average)
    low, high = model.predict_interval(table.assign(hour=30)).T
    assert (high - low > 0.19).all()


def test_a_file_that_crosses_a_plain_curve_is_refused(tmp_path):
    fitted("y ~ s(x, by=g)").save(path := tmp_path / "m.json")
    saved = json.loads(path.read_text())
    saved["features"][0]["by"] = ""
    path.write_text(json.dumps(saved))
    with pytest.raises(InputError, match="cross a penalised term"):
        load(path)


def test_a_number_that_is_named_like_a_time_is_not_shown_as_dates():
    table = ROWS.rename(columns={"hour": "month"})
    months = fitted("y ~ s(month, bs='cc')", table).means(table, "month")["month"]
    assert (months.min(), months.max()) == (0, 23)


def test_times_of_day_come_round_in_a_day():
    table = ROWS.assign(clock=[f"{6 + hour // 2:02}:17" for hour in ROWS.hour])
    (term,) = fitted("y ~ s(clock, bs='cc')", table).penalised_terms.values()
    assert term["shape"].startswith("repeats every 1 day:")
