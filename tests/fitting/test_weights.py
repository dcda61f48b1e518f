"""Each kind of weight gives the standard errors of its usual meaning."""

import numpy as np
import pytest
import statsmodels.api as sm
from support import problem

from steepest import LinearRegression, LogisticRegression

X, Y = problem(n=80, d=2)
WHOLE = np.random.default_rng(0).integers(1, 9, 80).astype(float)


@pytest.mark.parametrize("weights", [WHOLE, WHOLE / WHOLE.mean(), np.tile([0.25, 1.75], 40)])
def test_precision_and_sampling_weights(weights):
    model, peer = LinearRegression().fit(X, Y, weights), sm.WLS(Y, sm.add_constant(X), weights)
    precise = model.summary(X, Y, weights, weight_kind="precision")
    assert precise.standard_errors == pytest.approx(peer.fit().bse)
    assert precise.log_likelihood == pytest.approx(peer.fit().llf)
    sampled = model.summary(X, Y, weights, weight_kind="sampling")
    assert sampled.standard_errors == pytest.approx(peer.fit(cov_type="HC1").bse)
    if (weights % 1).any():
        assert model.summary(X, Y, weights, robust="HC0").standard_errors == pytest.approx(
            peer.fit(cov_type="HC0").bse
        )


@pytest.mark.parametrize("robust", [False, "HC1", "HC3"])
def test_whole_weights_count_as_rows_by_default_and_say_so(robust):
    rows = np.arange(80).repeat(WHOLE.astype(int))
    right = sm.OLS(Y[rows], sm.add_constant(X[rows])).fit(cov_type=robust or "nonrobust")
    summary = LinearRegression().fit(X, Y, WHOLE).summary(X, Y, WHOLE, robust=robust)
    assert summary.standard_errors == pytest.approx(right.bse)
    assert "counts as k rows" in str(summary)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_class_weights_add_no_observations(scale):
    y = (Y + np.random.default_rng(1).logistic(size=80) > 3).astype(int)
    model, weights = LogisticRegression(class_weight={0: scale, 1: 7 * scale}).fit(X, y), 1 + 6 * y
    Z, p = sm.add_constant(X), model.predict_proba(X)[:, 1]
    bread = np.linalg.inv(Z.T @ (Z * (weights * p * (1 - p))[:, None]))
    right = np.linalg.norm((Z * (weights * (y - p))[:, None]) @ bread, axis=0)
    assert model.summary(X, y).standard_errors == pytest.approx(right)


def test_a_term_that_rests_on_one_row_has_no_hc3_error():
    Z = np.column_stack([X, np.arange(80) == 0])
    summary = LinearRegression().fit(Z, Y).summary(Z, Y, robust="HC3")
    assert np.isnan(summary.standard_errors).tolist() == [False, False, False, True]
    assert "leverage 1" in str(summary)
