"""What `mean`, `scale` and `cut` learn comes from the training rows, and goes with the model."""

import numpy as np
import pandas as pd
import pytest

from steepest import InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"x": RNG.normal(-1, 9, 200), "w": RNG.integers(1, 5, 200), "g": ["a", "b"] * 100}
)
TABLE["y"] = TABLE.x  # so the intercept of y ~ I(x - c) is c
TABLE["day"] = np.datetime64("2020-01-01") + np.arange(200)


def learnt(summary, table=TABLE, **options):
    return fit_table(table, formula=f"y ~ I(x - {summary})", cv=0, **options).intercept


SUMMARIES = {
    "mean(x)": np.mean,
    "median(x, na.rm=TRUE)": np.median,
    "quantile(x, 0.13)": lambda x: np.quantile(x, 0.13),
    "sd(x)": lambda x: np.std(x, ddof=1),
    "max(abs(x - mean(x)))": lambda x: np.abs(x - np.mean(x)).max(),
}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_a_summary_is_of_the_chosen_rows_and_their_counts(summary, tmp_path):
    function = SUMMARIES[summary]
    gappy = TABLE.assign(x=TABLE.x.where(TABLE.w > 1))
    assert learnt(summary, gappy) == pytest.approx(function(gappy.x.dropna()))
    assert learnt(summary, where="w > mean(w)") == pytest.approx(
        function(TABLE.x[TABLE.w > TABLE.w.mean()])
    )
    assert learnt(summary, weight="w") == pytest.approx(function(TABLE.x.repeat(TABLE.w)))
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    assert learnt(summary, tmp_path / "t.csv", memory="1KB") == pytest.approx(function(TABLE.x))


def test_test_rows_teach_nothing():
    centred = fit_table(TABLE, formula="y ~ I(x - mean(x))", test=0.3)
    training_mean = fit_table(TABLE, formula="y ~ 1", test=0.3).intercept
    assert centred.intercept == pytest.approx(training_mean)
    assert training_mean != pytest.approx(TABLE.x.mean())


def test_new_rows_use_what_was_saved(tmp_path):
    table = TABLE.assign(y=TABLE.x**2 + 5 * (TABLE.x > TABLE.x.min() / 2 + TABLE.x.max() / 2))
    formula = "y ~ x + I(scale(x)^2/mean(w)) + cut(x, 2)"
    fit_table(table, formula=formula, cv=0).save(tmp_path / "m.json")
    model, new = load(tmp_path / "m.json"), pd.DataFrame({"x": [-100.0, 20.0, 100.0]})
    assert model.predict(new) == pytest.approx([1e4, 405, 1e4 + 5])
    assert model.effects(new, "x")["estimate"][0] == pytest.approx(2 * new.x.mean())
    assert model.effects(new, "cut(x, 2)")["estimate"][0] == pytest.approx(5)


def test_rows_outside_the_bands_are_counted():
    model = fit_table(TABLE, formula="y ~ cut(w, c(1, 2, 4))", cv=0)
    outside = (TABLE.w == 1).sum()
    assert f"Dropped {outside} rows outside the bands of cut(w, c(1, 2, 4))." in model.notes


@pytest.mark.parametrize(
    ("right", "said"),
    [
        ("cut(x)", "needs its breaks"),
        ("cut(x, 1)", "number of bands"),
        ("cut(x, 1e9)", "number of bands"),
        ("cut(x, seq(0, 1e9))", "at most 200"),
        ("cut(x, c(0, 0, 1))", "all differ"),
        ("cut(x, c(0, w))", "Give a number"),
        ("cut(x, 3, labels=c('a', 'b'))", "has 3 bands"),
        ("cut(x, 3, right='no')", "TRUE or FALSE"),
        ("cut(x, 3, bins=2)", "takes only"),
        ("cut(g, 3)", "is labels"),
        ("cut(day, 3)", "is dates"),
        ("cut(log(x), c(0, 1, 2))", "no finite value"),
        ("I(max(x, 0))", "pmax"),
        ("I(x - mean())", "needs a column"),
        ("I(x - mean(lg(x)))", "no function 'lg'"),
        ("I(x - quantile(x))", "several numbers"),
        ("I(scale(0*x))", "no scale"),
    ],
)
def test_bad_input(right, said):
    with pytest.raises(InputError, match=said):
        fit_table(TABLE, formula=f"y ~ {right}", cv=0)
