"""A reference level that a formula names stays the reference."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from steepest import InputError, fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def panel(units=40):
    rng = np.random.default_rng(0)
    unit, period = np.repeat(np.arange(units), 6), np.tile(np.arange(1, 7), units)
    table = pd.DataFrame({"unit": unit, "period": period, "treated": 1 * (unit < units / 2)})
    table = table.assign(after=1 * (period > 3), x=rng.normal(size=len(table)))
    return table.assign(y=5 * table.treated * table.after + rng.uniform(1, 1.3, len(table)))


def against_period_three(table):
    """The event study by statsmodels, with its dummies made by hand."""
    dummies = {f"p{k}": table.treated * (table.period == k) for k in (1, 2, 4, 5, 6)}
    formula = f"y ~ {' + '.join(dummies)} + C(unit) + C(period)"
    estimates = smf.ols(formula, table.assign(**dummies)).fit().params
    return {f"period={name[1]}:treated": estimates[name] for name in dummies}


@pytest.mark.parametrize(
    ("right", "units"),
    [
        ("C(period, ref=3):treated | unit + period", 40),
        ("relevel(factor(period), ref='3'):treated | unit + period", 40),
        ("C(period, ref=3):treated + C(period) + C(unit)", 40),
        ("C(period, ref=3):treated + C(period) + C(unit)", 260),
        ("C(period, ref=3)*treated | unit", 40),
        ("treated:after + C(period, ref=3):treated | unit + period", 40),
    ],
)
def test_event_study_keeps_the_reference_period_that_was_named(right, units):
    table = panel(units)
    model, expected = fit_table(table, formula=f"y ~ {right}", cv=2), against_period_three(table)
    estimates = {
        f"period={name.split('=')[1][0]}:treated": value
        for name, value in model.coefficients.items()
        if "period=" in name and "treated" in name
    }
    assert estimates == pytest.approx(expected)
    assert model.metrics["cv"]


@pytest.mark.parametrize(
    ("more", "options", "effect"),
    [("", {"alpha": 1e-6}, 5), ("+ s(x)", {}, 5), ("", {"model": "poisson"}, np.log(6.15 / 1.15))],
)
def test_so_do_penalties_curves_and_other_families(more, options, effect):
    formula = f"y ~ C(period, ref=3):treated {more} | unit + period"
    coefficients = fit_table(panel(), formula=formula, cv=0, **options).coefficients
    assert "period=3:treated" not in coefficients
    assert coefficients["period=4:treated"] == pytest.approx(effect, abs=0.15)


def test_a_term_that_the_levels_determine_gives_way_to_them():
    table = panel()
    model = fit_table(table, formula="y ~ after + C(period, ref=3)", cv=0)
    means = table.groupby("period").y.mean()
    expected = {f"period={k}": means[k] - means[3] for k in (1, 2, 4, 5, 6)}
    assert model.coefficients == pytest.approx(expected)
    assert any("Left out 'after'" in note for note in model.notes)


def test_a_slope_for_each_level_is_fitted_as_written():
    assert len(fit_table(panel(), formula="y ~ C(period, ref=3):x", cv=0).coefficients) == 6


def test_cells_are_measured_against_the_reference_cell():
    table = panel()
    model = fit_table(table, formula="y ~ C(period, ref=3):C(treated, ref=1)", cv=0)
    assert model.intercept == pytest.approx(table.query("period == 3 and treated == 1").y.mean())


def test_a_level_that_the_fixed_effects_absorb_is_just_left_out():
    table = panel()
    table["event"] = np.where(table.treated, table.period, -99)
    model = fit_table(table, formula="y ~ C(event, ref=3) | unit + period", cv=0)
    expected = against_period_three(table)["period=4:treated"]
    assert model.coefficients["event=4"] == pytest.approx(expected)


def test_a_reference_that_cannot_be_kept_stops_the_fit():
    with pytest.raises(InputError, match="cannot all be measured against the reference"):
        fit_table(panel(), formula="y ~ C(period, ref=3) | after", cv=0)


@pytest.mark.parametrize("options", [{"where": "name != 'c'"}, {"weight": "kept"}, {}])
def test_so_does_a_reference_with_no_row_to_fit(options):
    table = panel()
    table = table.assign(name=table.period.map(dict(enumerate(" abcdef"))))
    table["kept"] = 1 * (table.name != "c")
    table["x"] = table.x if options else table.x.where(table.name != "c")
    with pytest.raises(InputError, match=r"level 'c'.* to measure against"):
        fit_table(table, formula="y ~ x + C(name, ref='c')", cv=0, **options)
