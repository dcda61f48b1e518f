"""Ordinal regression: the order of its classes, proportional odds, and its estimator."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy import special

from steepest import InputError, OrdinalRegression, fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
WORDS = ["poor", "fair", "good", "excellent"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 400))
    grade = np.searchsorted([-1, 0.3, 1.5], x - z / 2 + rng.logistic(size=400))
    return pd.DataFrame({"x": x, "z": z + 50, "grade": grade})


@pytest.fixture(scope="module")
def model(rows):
    return fit_table(rows, model="ordinal")


def worded(rows, words=WORDS):
    return rows.assign(grade=np.array(words)[rows.grade])


def test_the_order_comes_from_the_file_or_the_formula(rows, model, tmp_path):
    declared = worded(rows).astype({"grade": pd.CategoricalDtype(WORDS, ordered=True)})
    declared.to_stata(tmp_path / "rows.dta", write_index=False)
    for source, options in (
        (declared, {"model": "ordinal"}),
        (tmp_path / "rows.dta", {"model": "ordinal"}),
        (worded(rows), {"formula": f"ordered(grade, levels=c{tuple(WORDS)}) ~ ."}),
    ):
        other = fit_table(source, cv=0, **options)
        assert list(other.thresholds) == ["poor|fair", "fair|good", "good|excellent"]
        assert other.coefficients == pytest.approx(model.coefficients)
    banded = fit_table(worded(rows, ["<5", "5-9", "10-19", "20+"]), model="ordinal", cv=0)
    assert banded.coefficients == pytest.approx(model.coefficients)
    backwards = fit_table(rows, formula="ordered(grade, levels=c(3, 2, 1, 0)) ~ .", cv=0)
    assert backwards.coefficients["x"] == pytest.approx(-model.coefficients["x"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "ordinal"}, "nothing says what their order is"),
        ({"formula": "ordered(grade) ~ x"}, "nothing says what their order is"),
        ({"formula": "ordered(grade, levels=c('poor', 'fair', 'good')) ~ x"}, "has 'excellent'"),
        ({"formula": "ordered(grade, labels=c('a', 'b')) ~ x"}, "not understood"),
        ({"model": "ordinal", "link": "log"}, "no 'log' link"),
        ({"model": "ordinal", "degree": 2}, "poly"),
    ],
)
def test_what_cannot_be_known_is_refused(rows, options, message):
    for kind in (str, "category"):
        with pytest.raises(InputError, match=message):
            fit_table(worded(rows).astype({"grade": kind}), **options)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_two_classes_are_logistic_regression(rows, link):
    rows = rows.assign(grade=rows.grade // 2)
    ordinal, plain = (fit_table(rows, model=m, link=link, cv=0) for m in ("ordinal", "logistic"))
    assert ordinal.coefficients == pytest.approx(plain.coefficients)
    assert ordinal.thresholds["0|1"] == pytest.approx(-plain.intercept)
    assert ordinal.predict_proba(rows) == pytest.approx(plain.predict_proba(rows))


def test_proportional_odds_has_the_score_test(rows, model):
    """The derivatives here are differences, in a model where x has a slope at each threshold."""
    x, z, grade = rows.x.to_numpy(), rows.z.to_numpy() - 50, rows.grade.to_numpy()

    def chances(values):
        cuts = values[:3] - np.outer(x, values[3:6]) - values[6] * z[:, None]
        return np.diff(special.expit(cuts), prepend=0, append=1)

    slopes = model.coefficients
    thresholds = np.array(list(model.thresholds.values())) - 50 * slopes["z"]
    fitted, steps = np.array([*thresholds, *[slopes["x"]] * 3, slopes["z"]]), 1e-5 * np.eye(7)
    changes = np.array([chances(fitted + step) - chances(fitted - step) for step in steps]) / 2e-5
    pulls = changes / chances(fitted)
    gradient = pulls[:, np.arange(len(x)), grade].sum(axis=1)
    expected = gradient @ np.linalg.solve(np.einsum("aik,bik->ab", pulls, changes), gradient)
    assert model.proportionality["x"]["statistic"] == pytest.approx(expected, rel=1e-4)
    assert model.proportionality["x"]["df"] == 2


def test_odds_that_are_not_proportional_are_a_caution(rows, model):
    assert not model.cautions
    rng = np.random.default_rng(1)
    group = np.arange(400) % 2
    spread = np.searchsorted([-1, 0, 1], rng.logistic(size=400) * (1 + 2 * group))
    other = fit_table(rows.assign(group=group, grade=spread), "grade", model="ordinal", cv=0)
    assert any("proportional odds for 'group'" in caution for caution in other.cautions)


def test_many_small_classes_are_tested_for_a_trend():
    rng = np.random.default_rng(0)
    group = np.arange(600) % 5 == 0
    rows = pd.DataFrame({"group": group, "y": np.round(4 * (group + rng.logistic(size=600)))})
    test = fit_table(rows, model="ordinal", cv=0).proportionality["group"]
    assert test["df"] == 1
    assert test["p"] > 0.01


def test_separation_is_named(rows):
    top = ((rows.grade == 3) & (rows.index % 2 == 0)).astype(int)
    model = fit_table(rows.assign(top=top), formula="ordered(grade) ~ x + top", cv=0)
    rest = fit_table(rows[top == 0], formula="ordered(grade) ~ x", cv=0)
    assert (model.status, model.infinite_terms) == ("separated", ["top"])
    assert model.coefficients["x"] == pytest.approx(rest.coefficients["x"], rel=1e-5)
    complete = rows.assign(grade=np.searchsorted([-1, 0, 1], rows.x))
    assert fit_table(complete, formula="ordered(grade) ~ x", cv=0).status == "separated"
    assert fit_table(complete, model="ordinal", cv=0).status == "converged"


def test_a_curve_that_is_straight_has_the_errors_of_a_line(rows, model):
    curved = fit_table(rows, formula="ordered(grade) ~ s(x) + z", cv=0)
    assert curved.standard_errors["z"] == pytest.approx(model.standard_errors["z"], rel=0.02)
    errors = [fit.means(rows, "z").std_error.to_numpy() for fit in (curved, model)]
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_the_export_and_the_report(rows, link, tmp_path):
    model = fit_table(rows, model="ordinal", link=link, cv=0)
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("rows", database)
        exported = pd.read_sql(model.export(dialect="sqlite", table="rows"), database)
    assert exported.iloc[:, 1:].to_numpy() == pytest.approx(model.predict_proba(rows), abs=1e-7)
    assert exported.prediction.tolist() == model.predict(rows).tolist()
    if link == "logit":
        model.report(tmp_path / "report.html")
        assert "test of proportional odds" in (tmp_path / "report.html").read_text()


def test_the_estimator_is_the_same_model(rows, model):
    X, y = rows[["x", "z"]], pd.Series(pd.Categorical(worded(rows).grade, WORDS, ordered=True))
    fitted = pickle.loads(pickle.dumps(OrdinalRegression().fit(X, y)))
    assert fitted.classes_.tolist() == WORDS
    assert fitted.thresholds_ == pytest.approx(list(model.thresholds.values()))
    assert fitted.predict_proba(X) == pytest.approx(model.predict_proba(rows))
    assert fitted.score(X, y) == pytest.approx(model.metrics["train"]["accuracy"])
    summary = fitted.summary(X, y)
    assert summary.standard_errors == pytest.approx([model.standard_errors[n] for n in X])
    assert summary.thresholds.errors == pytest.approx(list(model.threshold_errors.values()))
    assert "poor|fair" in repr(summary)
    with pytest.raises(InputError, match="nothing says what their order is"):
        OrdinalRegression().fit(X, y.astype(str))
