"""Rows that fixed effects separate together leave the other rows' fit as it is."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

from steepest import DataWarning, SeparationWarning, fit_table
from steepest.fitting.effects import normal


def sparse_panel(seed, model, workers=70, firms=30):
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(workers), 7)
    firm = (rng.integers(firms, size=workers)[worker] + (rng.random(len(worker)) < 0.12)) % firms
    x = rng.normal(size=len(worker))
    y = rng.poisson(np.exp(x / 3 - 0.4))
    return pd.DataFrame({"worker": worker, "firm": firm, "x": x, "y": y}).assign(
        y=y if model == "poisson" else (y > 0) * 1
    )


def indicators(rows):
    return pd.get_dummies(rows[["worker", "firm"]].astype(str)).to_numpy(float)


def separated_by_linear_programming(rows, model):
    """Find the step that harms no row, and gains at least 1 on as many as it can."""
    signs = np.where(rows.y == 0, -1, 1 if model == "logistic" else 0)
    levels, n = indicators(rows), len(rows)
    count = levels.shape[1]
    found = optimize.linprog(
        np.append(np.zeros(count), -np.ones(n)),
        A_ub=np.hstack([-signs[:, None] * levels, np.eye(n)]),
        b_ub=np.zeros(n),
        A_eq=np.hstack([(signs == 0)[:, None] * levels, np.zeros((n, n))]),
        b_eq=np.zeros(n),
        bounds=[(None, None)] * count + [(0, 1)] * n,
    )
    return found.x[count:] > 0.5


def without_singletons(rows):
    while True:
        sizes = [rows.groupby(name).x.transform("size") for name in ("worker", "firm")]
        if (is_kept := np.minimum(*sizes) > 1).all():
            return rows
        rows = rows[is_kept]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", ["poisson", "logistic"])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_fit_is_that_of_the_other_rows(seed, model, is_compiled, monkeypatch):
    if is_compiled:
        monkeypatch.setattr(normal, "_FEWEST_COMPILED", 0)
        monkeypatch.setattr(normal, "_MOST_FEW", 0)
    rows = sparse_panel(seed, model)
    fitted = fit_table(rows, formula="y ~ x | worker + firm", model=model, classical=True, cv=0)
    assert fitted.status == "converged"
    assert any("separated by two effects" in str(note) for note in fitted.notes)

    rest = without_singletons(rows[~separated_by_linear_programming(rows, model)])
    left, values, _ = np.linalg.svd(indicators(rest), full_matrices=False)
    X = np.column_stack([rest.x, left[:, values > 1e-8]])
    family = sm.families.Poisson() if model == "poisson" else sm.families.Binomial()
    peer = sm.GLM(rest.y.to_numpy(), X, family).fit(tol=1e-12)
    assert fitted.fit["residual_df"] == peer.df_resid
    assert fitted.coefficients["x"] == pytest.approx(peer.params[0], rel=1e-7)
    assert fitted.standard_errors["x"] == pytest.approx(peer.bse[0], rel=1e-5)


def test_a_worker_at_another_firm_gets_an_ordinary_prediction():
    rows = sparse_panel(0, "poisson")
    fitted = fit_table(rows, formula="y ~ x | worker + firm", model="poisson", cv=0)
    moved = rows.assign(firm=rows.firm[::-1].to_numpy())
    with pytest.warns(DataWarning, match="a level with no estimate"):
        assert fitted.predict(moved).max() < 100 * rows.y.max()


@pytest.mark.parametrize("model", ["poisson", "logistic"])
def test_no_penalty_is_advised_where_only_three_effects_together_separate(model):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(np.repeat([list("aaa"), list("bab"), list("abb"), list("aab")], 60, axis=0))
    rows = rows.set_axis(["a", "b", "c"], axis=1).assign(x=rng.normal(size=240))
    counts = rng.poisson(np.exp(rows.x / 2)) * (rows.index < 180)
    rows["y"] = counts if model == "poisson" else (counts > 0) * 1
    with pytest.warns(SeparationWarning, match="fewer fixed effects") as caught:
        fitted = fit_table(rows, formula="y ~ x | a + b + c", model=model, classical=True, cv=0)
    assert not any("alpha" in str(warning.message) for warning in caught)

    family = sm.families.Poisson() if model == "poisson" else sm.families.Binomial()
    peer = sm.GLM.from_formula("y ~ x + a + b", rows[:180], family=family).fit(tol=1e-12)
    assert fitted.coefficients["x"] == pytest.approx(peer.params["x"], rel=1e-7)
    assert fitted.standard_errors["x"] == pytest.approx(peer.bse["x"], rel=1e-5)
