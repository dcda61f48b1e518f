"""Intervals on predictions, where rows have weights."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import command

from steepest import InputError, fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
PRECISE = {"weight": "w", "weight_kind": "precision", "cv": 0}


def measurements(n=600):
    rng = np.random.default_rng(3)
    w, x = np.where(np.arange(n) % 2, 25.5, 0.5), rng.normal(size=n)
    table = pd.DataFrame({"x": x, "w": w, "g": rng.integers(0, 5, n)})
    amount = rng.gamma(4 * w, np.exp(x / 2) / (4 * w))
    return table.assign(y=x + rng.normal(size=n) / np.sqrt(w), amount=amount)


@pytest.mark.parametrize("kind", ["precision", None])
@pytest.mark.parametrize(("ours", "theirs"), [("y ~ x", "y ~ x"), ("y ~ x | g", "y ~ x + C(g)")])
def test_a_prediction_interval_uses_the_rows_precision_weight(ours, theirs, kind):
    table = measurements()
    model = fit_table(table, formula=ours, classical=True, **PRECISE | {"weight_kind": kind})
    peer = smf.wls(theirs, table, weights=table.w).fit()
    expected = peer.get_prediction(table[:4], weights=table.w[:4]).conf_int(obs=True)
    assert model.predict_interval(table[:4]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("amount ~ x", {"model": "gamma"}), ("y ~ s(x)", {}), ("y ~ s(x)", {"weight_kind": None})],
)
def test_the_intervals_cover_rows_of_each_weight(formula, options):
    table = measurements(3000)
    low, high = fit_table(table, formula=formula, **PRECISE | options).predict_interval(table).T
    is_covered = table[formula.split()[0]].between(low, high)
    assert is_covered.groupby(table.w).mean().tolist() == pytest.approx([0.95, 0.95], abs=0.02)


def test_new_rows_need_the_weight_only_for_an_interval(tmp_path):
    table = measurements()
    model = fit_table(table, formula="y ~ x", **PRECISE)
    assert len(model.predict(table[["x"]])) == len(table)
    with pytest.raises(InputError, match="no column 'w'"):
        model.predict_interval(table[["x"]])
    assert model.predict_interval(table[:1].assign(w=0)).tolist() == [[-np.inf, np.inf]]
    model.save(tmp_path / "m.json")
    table[:2].to_csv(tmp_path / "new.csv", index=False)
    done = command("predict", tmp_path / "m.json", tmp_path / "new.csv", "--interval", 0.95)
    highs = [float(row["high"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    assert highs == pytest.approx(model.predict_interval(table[:2])[:, 1])


@pytest.mark.parametrize("model", ["huber", "poisson"])
def test_a_family_that_cannot_use_the_precision_refuses(model):
    table = measurements()
    with pytest.raises(InputError, match="given precision"):
        fit_table(table, formula="amount ~ x", model=model, **PRECISE).predict_interval(table)
