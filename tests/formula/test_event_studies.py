"""`i()` keeps the columns that were written, and its periods get a test and a picture."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import command

from steepest import InputError, fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
FIRM, YEAR = (values.ravel() for values in np.meshgrid(range(40), range(6)))
PANEL = pd.DataFrame({"firm": FIRM, "year": YEAR, "treated": (FIRM < 20) * 1})
PANEL["y"] = 2 * PANEL.treated * (YEAR > 3) + FIRM % 7 + np.random.default_rng(0).normal(size=240)
PANEL["is_treated"], PANEL["arm"] = FIRM < 20, np.where(FIRM < 20, "new", "control")


def fitted(right, table=PANEL, **options):
    return fit_table(table, formula=f"y ~ {right} | firm + year", **{"cv": 0} | options)


def test_the_test_is_that_of_the_smaller_model():
    table = PANEL.assign(**{f"d{k}": PANEL.treated * (k == YEAR) for k in range(6)})
    small = smf.ols("y ~ C(firm) + C(year) + d4 + d5", table).fit()
    large = smf.ols("y ~ C(firm) + C(year) + d4 + d5 + d0 + d1 + d2", table).fit()
    test = fitted("i(year, treated, ref=3)", classical=True).event_studies["year:treated"]
    assert (test["statistic"], test["p"], test["df"]) == pytest.approx(large.compare_f_test(small))
    assert test["before"] == [f"year={k}:treated" for k in range(3)]


@pytest.mark.parametrize(
    "right",
    [
        "i(year, treated, 3)",
        "i(year, is_treated, ref=3)",
        "i(year, arm == 'new', ref=3)",
        "i(year, arm, ref=3, ref2='control')",
        "i(ref='3', var=treated, factor_var=year)",
    ],
)
def test_other_ways_to_write_it(right):
    model, wanted = fitted(right, cv=3), fitted("C(year, ref=3):treated")
    assert list(model.coefficients.values()) == pytest.approx(list(wanted.coefficients.values()))
    assert len(model.event_studies) == 1 and model.metrics["cv"]


def test_text_is_periods_only_if_its_order_is_known():
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
    table = PANEL.assign(month=np.array(months)[YEAR], quarter=[f"201{k}Q1" for k in YEAR])
    assert not fitted("i(month, treated, ref='Apr')", table).event_studies
    declared = table.assign(month=pd.Categorical(table.month, months))
    for right, rows in {
        "i(month, treated, ref='Apr')": declared,
        f"i(month, treated, ref='Apr', levels={months})": table,
        "i(quarter, treated, ref='2013Q1')": table,
    }.items():
        (test,) = fitted(right, rows).event_studies.values()
        assert test["p"] == fitted("i(year, treated, ref=3)").event_studies["year:treated"]["p"]


def test_a_test_that_cannot_be_made_says_why():
    for model, reason in (
        (fitted("i(year, treated, ref=0)"), "there are none"),
        (fitted("i(year, treated, ref=3)", alpha=0.1), "no standard error"),
    ):
        assert model.event_studies["year:treated"]["p"] is None
        assert reason in str(model)


@pytest.mark.parametrize(
    ("right", "said"),
    [
        ("i(year, treated, ref=9)", "no level 9"),
        ("i(year, treated, ref=c(3, 9))", "no level 9"),
        ("i(year, treated, ref=0:5)", "Every level"),
        ("i(year, treated, keep=1:2)", "takes only"),
        ("i(year, ref2=1)", "lacks a column"),
        ("i()", "lacks a column"),
        ("C(year, ref=c(1, 2))", "one reference"),
        ("i(year, s(treated))", "cannot be inside i"),
        ("i(year, arm, ref=3)", "cannot all be measured"),
    ],
)
def test_bad_input(right, said):
    with pytest.raises(InputError, match=said):
        fitted(right)


def test_the_command_prints_the_test_and_draws_the_periods(tmp_path):
    PANEL.to_csv(path := tmp_path / "panel.csv", index=False)
    formula = "y ~ i(year, treated, ref=3) | firm + year"
    options = ("--cluster", "firm", "--cv", 0, "--figures", tmp_path)
    assert (
        "no effect before 3: F(3, 39)"
        in command("fit", path, "--formula", formula, *options).stdout
    )
    assert (tmp_path / "event-study-of-year-treated.svg").exists()


def test_periods_that_are_also_the_clusters_get_no_errors():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"unit": np.arange(480) // 12, "t": np.arange(480) % 12})
    rows = rows.assign(treated=(rows.unit < 20) * 1, x=rng.normal(size=480), y=rng.normal(size=480))
    model = fit_table(rows, formula="y ~ i(t, treated, ref=5) + x | unit + t", cluster="t", cv=0)
    given = [term for term, error in model.to_dict()["standard_errors"].items() if error]
    assert given == ["x"]
