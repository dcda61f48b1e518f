"""Poisson regression, against statsmodels and scikit-learn."""

import csv
import io
import json
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model, metrics
from support import command, flat

from steepest import (
    DataWarning,
    DivergenceError,
    GradientDescent,
    InputError,
    PoissonRegression,
    SeparationWarning,
    fit_table,
)
from steepest.data.folds import FoldPlan


def claims(n=400, level=0.0):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(n, 3)), np.log(rng.uniform(0.05, 3, n))
    return X, rng.poisson(np.exp(X @ [0.5, -0.3, 0] + offset + level)), offset


def peer(X, y, offset, covariance="nonrobust", **options):
    model = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset, **options)
    return model.fit(tol=1e-13, tol_criterion="params", cov_type=covariance)


def table(n=400):
    X, y, offset = claims(n)
    town = np.array(["Ash", "Elm", "Oak"])[np.arange(n) % 3]
    return pd.DataFrame({"age": X[:, 0], "town": town, "years": np.exp(offset), "claims": y})


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "batch"])
@pytest.mark.parametrize(("n", "level"), [(400, 0), (400, 20), (100_000, -4)])
def test_coefficients_and_errors(solver, n, level):
    X, y, offset = claims(n, level)
    expected = peer(X, y, offset)
    model = PoissonRegression(solver=solver).fit(X, y, offset=offset)
    summary = model.summary(X, y, offset=offset)
    assert (summary.coefficients - expected.params) / expected.bse == pytest.approx(0, abs=0.02)
    assert summary.standard_errors == pytest.approx(expected.bse, rel=1e-4)
    if solver == "newton" and n == 400:
        assert summary.coefficients == pytest.approx(expected.params, abs=1e-10)
        assert model.predict(X, offset=offset) == pytest.approx(expected.fittedvalues, rel=1e-9)


def test_the_summary_with_weights():
    (X, y, offset), weight = claims(), np.arange(400) % 3 + 1
    expected = peer(X.repeat(weight, 0), y.repeat(weight), offset.repeat(weight))
    model = PoissonRegression().fit(X, y, weight, offset=offset)
    summary = model.summary(X, y, weight, offset=offset)
    assert summary.p_values == pytest.approx(expected.pvalues, rel=1e-6)
    assert summary.rate_ratios == pytest.approx(np.exp(expected.params))
    assert (summary.log_likelihood, summary.aic) == pytest.approx((expected.llf, expected.aic))
    explained = 1 - expected.deviance / expected.null_deviance
    assert (summary.r2, model.score(X, y, weight, offset=offset)) == pytest.approx([explained] * 2)
    robust = peer(X.repeat(weight, 0), y.repeat(weight), offset.repeat(weight), "HC0").bse
    found = model.summary(X, y, weight, offset=offset, robust=True).standard_errors
    assert found == pytest.approx(robust)
    with pytest.warns(DataWarning, match="offset"):
        model.summary(X, y, weight, offset=0)


@pytest.mark.parametrize("solver", ["sgd", "minibatch", GradientDescent(momentum=0.5)], ids=str)
@pytest.mark.parametrize("level", [-2, 6])
def test_descent_with_an_offset(solver, level):
    X, y, offset = claims(2000, level)
    model = PoissonRegression(solver=solver).fit(X * [1e3, 1, 1e-3], y, offset=offset)
    deviance = metrics.mean_poisson_deviance(y, model.predict(X * [1e3, 1, 1e-3], offset=offset))
    assert deviance * 2000 <= peer(X, y, offset).deviance * 1.001


def test_sparse_and_dask_rows():
    X, y, offset = claims()
    X[np.abs(X) < 0.7] = 0
    expected = peer(X, y, offset)
    for rows in (sparse.csr_array(X), da.from_array(X, (150, 3))):
        model = PoissonRegression().fit(rows, y, offset=offset)
        assert np.roll(flat(model), 1) == pytest.approx(expected.params)
        assert model.summary(rows, y, offset=offset).standard_errors == pytest.approx(expected.bse)
        assert np.asarray(model.predict(rows, offset=offset)) == pytest.approx(expected.mu)


def test_penalties():
    X, y, offset = claims()
    ridge = linear_model.PoissonRegressor(alpha=0.3, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert flat(PoissonRegression(alpha=0.3).fit(X, y)) == pytest.approx(flat(ridge))
    lasso = PoissonRegression(alpha=0.1, l1_ratio=1).fit(X, y, offset=offset)
    slopes = np.column_stack([X, np.ones(400)]).T @ (lasso.predict(X, offset=offset) - y) / 400
    assert lasso.coef_[2] == 0 and abs(slopes[2]) < 0.1  # the conditions for an optimum
    assert slopes[[0, 1, 3]] == pytest.approx([-0.1, 0.1, 0], abs=1e-9)


@pytest.mark.filterwarnings("ignore::steepest.SelectionWarning")
def test_cross_validation_compares_deviance():
    X, y, offset = claims()
    folds, predicted = FoldPlan(0, False).assign(y, None, Counter())["fold"], np.zeros(400)
    for held in folds == np.arange(5)[:, None]:
        fitted = peer(X[~held], y[~held], offset[~held])
        predicted[held] = fitted.predict(sm.add_constant(X[held]), offset=offset[held])
    curve = PoissonRegression(alpha=[1, 0]).fit(X, y, offset=offset).cv_curves_["alpha"]
    assert curve.loss[1] == pytest.approx(metrics.mean_poisson_deviance(y, predicted), rel=1e-5)


@pytest.mark.parametrize("level", ["Ash", "Oak"])  # the baseline, and one with a term of its own
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "batch"])
@pytest.mark.parametrize("n", [400, 120_000])
def test_a_level_whose_counts_are_all_zero_is_separated(level, solver, n):
    rows = table(n)
    rows.loc[rows.town == level, "claims"] = 0
    with pytest.warns(SeparationWarning, match="counts are all zero.*town="):
        model = fit_table(rows, model="poisson", exposure="years", solver=solver, cv=0, alpha=0)
    assert model.status == "separated"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.full(400, -1)}, "y is -1 in row 0.*cannot be negative"),
        ({"y": np.zeros(400)}, "0 in every row"),
        ({"offset": np.full(400, -np.inf)}, "exposure is 0"),
        ({"offset": np.full(400, 5e3)}, "give its logarithm"),
        ({"offset": np.zeros(3)}, "one for each of 400 rows"),
        ({"validation": (np.zeros((1, 3)), [1])}, r"\(X, y, offset\)"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        PoissonRegression().fit(**dict(zip(["X", "y", "offset"], claims())) | change)


def test_a_rate_that_is_too_large_diverges():
    X, y, _ = claims(level=5)
    with pytest.raises(DivergenceError, match="stable rate on this data is about") as caught:
        PoissonRegression(solver=GradientDescent(10.0)).fit(X, y)
    rate = caught.value.largest_stable_rate / 4
    assert PoissonRegression(solver=GradientDescent(rate)).fit(X, y).outcome_.status == "converged"


def test_from_a_file_to_predictions(tmp_path):
    rows, file, model = table(), tmp_path / "t.csv", tmp_path / "m.json"
    terms = pd.get_dummies(rows[["age", "town"]], prefix_sep="=", drop_first=True, dtype=float)
    expected = peer(terms, rows.claims, np.log(rows.years))
    rows.loc[400] = [0.0, "Ash", 0.0, 0]
    rows.to_csv(file, index=False)
    done = command("fit", file, "--model", "poisson", "--exposure", "years", "-o", model, "--json")
    found = json.loads(done.stdout)
    assert "Dropped 1 row with an exposure of 0" in done.stderr
    assert list(found["standard_errors"].values()) == pytest.approx(list(expected.bse))
    deviances = [400 * found["metrics"][name]["deviance"] for name in ("train", "baseline")]
    assert deviances == pytest.approx([expected.deviance, expected.null_deviance])
    lines = csv.DictReader(io.StringIO(command("predict", model, file).stdout))
    assert [float(line["prediction"]) for line in lines] == pytest.approx([*expected.mu, 0])


def test_faults_in_a_table_are_placed():
    rows, options = table(), {"model": "poisson", "exposure": "years"}
    rates = fit_table(rows, **options).predict(rows.assign(years=1))
    assert rates * rows.years.to_numpy() == pytest.approx(fit_table(rows, **options).predict(rows))
    with pytest.raises(InputError, match='Add model="poisson"'):
        fit_table(rows, exposure="years")
    with pytest.raises(InputError, match="row 1: for Poisson regression, the target 'claims' must"):
        fit_table(rows.assign(claims=-1), **options)
    with pytest.raises(InputError, match="row 1: the exposure 'years' is 0, but the target is not"):
        fit_table(rows.assign(claims=1, years=0), **options)


@pytest.mark.parametrize(
    ("options", "method", "said"),
    [
        ({"exposure": "years"}, "predict", "exposure.*For rates, give it the value 1"),
        ({"exposure": "years"}, "predict_interval", "exposure"),
        ({"exposure": "years"}, "explain", "exposure"),
        ({"formula": "claims ~ age + offset(log(years))"}, "predict", "offset"),
        ({"formula": "cbind(claims, years) ~ age", "model": None}, "evaluate", "trials"),
    ],
)
def test_a_misnamed_exposure_does_not_turn_counts_into_rates(options, method, said):
    model = fit_table(table(), cv=0, **{"model": "poisson"} | options)
    with pytest.raises(InputError, match=f"no column 'years'.*{said}"):
        getattr(model, method)(table().rename(columns={"years": "yrs"}))


def test_counts_with_an_offset_need_a_model():
    rows, formula = table(), "claims ~ age + offset(log(years))"
    with pytest.raises(InputError, match=r'model="poisson".*model="linear"'):
        fit_table(rows, formula=formula)
    assert fit_table(rows, formula=formula, model="linear", cv=0).model == "linear"
    assert fit_table(rows.assign(claims=rows.claims + 0.5), formula=formula).model == "linear"
