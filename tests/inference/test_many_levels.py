"""Labels kept as codes give statsmodels' errors, whether or not one column is eliminated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from steepest import fit_table
from steepest.inference import inference

rng, ROWS = np.random.default_rng(0), 17_000
TABLE = pd.DataFrame({"x": rng.normal(1e3, 2, ROWS), "z": rng.random(ROWS)})
TABLE["many"] = pd.Categorical(rng.integers(0, 210, ROWS))
TABLE["few"] = pd.Categorical(rng.integers(0, 4, ROWS))
FIRMS, Y = (
    rng.integers(0, 60, ROWS),
    rng.poisson(np.exp(TABLE["z"] + TABLE["many"].cat.codes / 200)),
)
DUMMIES = sm.add_constant(pd.get_dummies(TABLE, drop_first=True, dtype=float))


def fitted(y=Y, table=TABLE, **options):
    model = fit_table(table.assign(y=y), "y", cv=0, **options)
    return model, np.array(list(model.standard_errors.values()), float)


@pytest.mark.parametrize("limit", [2500, 100])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("model", ["linear", "poisson"])
def test_errors(model, robust, limit, monkeypatch):
    monkeypatch.setattr(inference, "NARROW", limit)
    peer = sm.OLS(Y, DUMMIES) if model == "linear" else sm.GLM(Y, DUMMIES, sm.families.Poisson())
    peer = peer.fit(cov_type=("HC1" if model == "linear" else "HC0") if robust else "nonrobust")
    ours, errors = fitted(model=model, robust=robust, classical=not robust)
    assert errors == pytest.approx(peer.bse, rel=1e-4)
    for name in ("few",) if robust else ("few", "many"):
        rows = np.eye(DUMMIES.shape[1])[DUMMIES.columns.str.startswith(name)]
        test = peer.wald_test(rows, use_f=model == "linear", scalar=True)
        assert ours.tests[name]["statistic"] == pytest.approx(test.statistic, rel=1e-3)


def test_unequal_variances_are_noticed_beside_an_eliminated_column(monkeypatch):
    monkeypatch.setattr(inference, "NARROW", 100)
    y = np.random.default_rng(1).normal(size=ROWS) * TABLE["z"] ** 3
    peer = sm.OLS(y, DUMMIES).fit(cov_type="HC1")
    assert fitted(y, alpha=0)[1] == pytest.approx(peer.bse, rel=1e-4)


def test_clusters_leverage_and_influence():
    peer = sm.OLS(Y, DUMMIES)
    clustered = peer.fit(cov_type="cluster", cov_kwds={"groups": FIRMS})
    assert fitted(table=TABLE.assign(firm=FIRMS), cluster="firm")[1] == pytest.approx(clustered.bse)
    model, errors = fitted(robust="HC3")
    assert errors == pytest.approx(peer.fit(cov_type="HC3").bse)
    assert model.influence[0]["cook"] == pytest.approx(
        peer.fit().get_influence().cooks_distance[0].max()
    )


@pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
def test_an_eliminated_column_that_separates_or_determines_another(monkeypatch):
    y, table = np.where(TABLE["many"] == 7, 0, Y), TABLE.assign(w=(TABLE["many"] == 9) * 3.0)
    usual = fitted(y, table, model="poisson", alpha=0)
    monkeypatch.setattr(inference, "NARROW", 100)
    model, errors = fitted(y, table, model="poisson", alpha=0)
    assert model.infinite_terms == usual[0].infinite_terms == ["many=7"]
    assert errors == pytest.approx(usual[1], rel=1e-4, nan_ok=True)
