"""The ways in which many rows and many levels of fixed effects are summed and solved."""

import numpy as np
import pandas as pd
import pyfixest
import pytest
from scipy import special

from steepest import fit_table
from steepest.data.source import LocalSource
from steepest.fitting.effects import equations, normal, preconditioners


def careers(moves=0.2, workers=1500, firms=120, columns=2):
    """Six years of each worker, who sometimes moves to a firm nearby."""
    rng = np.random.default_rng(0)
    steps = rng.integers(-3, 4, (workers, 6)) * (rng.random((workers, 6)) < moves)
    firm = ((rng.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1)) % firms).ravel()
    worker, year = np.divmod(np.arange(6 * workers), 6)
    effect = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]
    X = rng.normal(size=(len(firm), columns)) + effect[:, None] / 2
    score = X[:, 0] / 3 + effect / 3
    return (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(
            worker=worker,
            firm=[f"f{k}" for k in firm],
            year=year,
            office=(firm + rng.integers(2, size=len(firm))) % 97,
            linear=score + rng.normal(size=len(firm)),
            poisson=rng.poisson(np.exp(score)),
            logistic=rng.binomial(1, special.expit(score)),
        )
    )


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(LocalSource, "block_rows", 1000)
    monkeypatch.setattr(normal, "_FEWEST_COMPILED", 0)
    monkeypatch.setattr(preconditioners, "_MOST_DENSE", 20)
    monkeypatch.setattr(preconditioners, "_FEW_LINKS", 0)


def assert_as_the_peer(rows, effects="worker + firm + year", family="linear", **options):
    formula = f"{family} ~ {' + '.join(rows.filter(like='x'))} | {effects}"
    model = fit_table(rows, formula=formula, model=family, cluster="firm", cv=0, **options)
    exactly = pyfixest.LsmrDemeaner(fixef_atol=1e-12, fixef_btol=1e-12, fixef_maxiter=20_000)
    settings = {"vcov": {"CRV1": "firm"}, "demeaner": exactly}
    if family == "linear":
        peer = pyfixest.feols(formula, rows, **settings)
    else:
        peer = pyfixest.fepois(formula, rows, iwls_tol=1e-13, **settings)
    assert model.status == "converged"
    assert model.coefficients == pytest.approx(peer.coef().to_dict(), abs=1e-8)
    assert model.standard_errors["x0"] == pytest.approx(peer.se()["x0"], rel=1e-6)


@pytest.mark.parametrize("family", ["linear", "poisson"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_three_effects(family, is_shuffled):
    rows = careers()
    assert_as_the_peer(rows.sample(frac=1, random_state=0) if is_shuffled else rows, family=family)


@pytest.mark.parametrize("columns", [1, 6, 7, 8, 9, 17])
def test_any_number_of_columns(columns):
    assert_as_the_peer(careers(columns=columns))


@pytest.mark.parametrize("effects", ["firm", "year + firm", "office + year + firm + worker"])
def test_any_effects_in_any_order(effects):
    assert_as_the_peer(careers(), effects)


def test_rows_on_disk():
    assert_as_the_peer(careers(), memory="200kB")


@pytest.mark.parametrize("few_links", [0, 16])
def test_firms_that_few_workers_link(few_links, monkeypatch):
    monkeypatch.setattr(preconditioners, "_FEW_LINKS", few_links)
    assert_as_the_peer(careers(moves=0.02))


@pytest.mark.parametrize("limit", ["_PATIENCE", "_MOST_FILLED"])
def test_the_other_ways_of_solving(limit, monkeypatch):
    monkeypatch.setattr(equations, limit, 2)
    assert_as_the_peer(careers())


@pytest.mark.parametrize("patience", [2, 80])
def test_years_that_are_too_many_for_a_table_of_the_workers(patience, monkeypatch):
    monkeypatch.setattr(equations, "_PATIENCE", patience)
    rows = careers(firms=600)
    rows["year"] += rows.worker % 20
    assert_as_the_peer(rows)


def test_ten_times_the_firms_take_hardly_more_iterations(monkeypatch):
    counts, iterates = [], equations.iterates

    def counted(*given, **options):
        counts.append(0)
        for latest in iterates(*given, **options):
            counts[-1] += 1
            yield latest

    monkeypatch.setattr(equations, "iterates", counted)
    monkeypatch.setattr(equations, "_PATIENCE", 5000)
    monkeypatch.setattr(preconditioners, "_MOST_DENSE", 60)
    for firms in (600, 6000):
        rows = careers(workers=10 * firms, firms=firms)
        assert fit_table(rows, formula="linear ~ x0 | worker + firm", cv=0).status == "converged"
    few, many = counts
    assert many < 2 * few


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
def test_folds_and_predictions_are_those_of_few_rows(family, monkeypatch):
    rows = careers(workers=500)
    options = {"formula": f"{family} ~ x0 + x1 | year + firm", "model": family}
    large = fit_table(rows, **options)
    monkeypatch.undo()
    small = fit_table(rows, **options)
    assert large.metrics["cv"] == pytest.approx(small.metrics["cv"], rel=1e-6)
    assert large.standard_errors["x0"] == pytest.approx(small.standard_errors["x0"], rel=1e-7)
    assert large.fit["residual_df"] == small.fit["residual_df"]
    np.testing.assert_allclose(large.predict(rows), small.predict(rows), atol=1e-6)


def test_levels_that_no_row_links_are_compared_by_their_averages(monkeypatch):
    monkeypatch.undo()
    rows = pd.DataFrame({"worker": list("aaaabbbb"), "firm": list("ppqqrrss")})
    rows["y"] = np.repeat([1.0, 3, 10, 16], 2) + np.tile([-0.1, 0.1], 4)
    model = fit_table(rows, formula="y ~ 1 | firm + worker", cv=0)
    crossed = pd.DataFrame({"worker": ["b", "a"], "firm": ["p", "s"]})
    # The workers' effects are as small as can be, which is zero, so each firm keeps its own mean.
    assert model.predict(crossed) == pytest.approx([1, 16])
