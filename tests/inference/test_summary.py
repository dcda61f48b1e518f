import numpy as np
import pytest
import statsmodels.api as sm
from support import problem

from steepest import DataWarning, LinearRegression, LogisticRegression


@pytest.mark.parametrize("robust", [False, "HC0", "HC1", "HC2", "HC3"])
def test_regression_agrees_with_statsmodels(robust):
    X, y = problem()
    ours = LinearRegression().fit(X, y).summary(X, y, robust=robust, level=0.9)
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type=robust or "nonrobust", use_t=True)
    assert ours.standard_errors == pytest.approx(peer.bse, rel=1e-9)
    assert ours.p_values == pytest.approx(peer.pvalues, rel=1e-6)
    assert ours.intervals == pytest.approx(peer.conf_int(0.1))
    figures = [ours.r2, ours.adjusted_r2, ours.log_likelihood, ours.aic]
    assert figures == pytest.approx([peer.rsquared, peer.rsquared_adj, peer.llf, peer.aic])
    band = peer.get_prediction(sm.add_constant(X)).conf_int(obs=True, alpha=0.1)
    assert ours.prediction_intervals(X) == pytest.approx(band)


@pytest.mark.parametrize("robust", [False, True])
def test_logistic_regression_agrees_with_statsmodels(robust):
    X, y = problem(classes=2)
    ours = LogisticRegression().fit(X, y).summary(X, y, robust=robust)
    peer = sm.Logit(y, sm.add_constant(X)).fit(disp=0, cov_type="HC0" if robust else "nonrobust")
    assert ours.standard_errors == pytest.approx(peer.bse, rel=1e-7)
    assert ours.p_values == pytest.approx(peer.pvalues, rel=1e-6)
    assert ours.odds_ratios == pytest.approx(np.exp(peer.params))
    assert [ours.r2, ours.aic] == pytest.approx([peer.prsquared, peer.aic])


def test_whole_weights_are_copies_and_others_are_relative():
    X, y = problem()
    counts = np.arange(200) % 4
    for weight, peer in [
        (counts, sm.OLS(y.repeat(counts), sm.add_constant(X.repeat(counts, 0)))),
        (counts + 0.5, sm.WLS(y, sm.add_constant(X), counts + 0.5)),
    ]:
        ours = LinearRegression().fit(X, y, weight).summary(X, y, weight, classical=True)
        assert ours.standard_errors == pytest.approx(peer.fit().bse)


def test_a_penalty_withholds_classical_errors():
    X, y = problem()
    summary = LinearRegression(alpha=0.1).fit(X, y).summary(X, y)
    assert summary.standard_errors is None
    assert "do not apply" in str(summary)


def test_names_stay_text_in_a_notebook():
    import pandas as pd

    X, y = problem(d=1)
    frame = pd.DataFrame(X, columns=["<script>"])
    assert "&lt;script&gt;" in LinearRegression().fit(frame, y).summary(frame, y)._repr_html_()


def test_other_rows_than_those_fitted_get_a_warning():
    (X, y), weight = problem(), np.arange(200) % 3 + 1
    model = LinearRegression().fit(X, y, weight)
    assert not model.summary(X[::-1], y[::-1], weight[::-1], weight_kind="count").notes
    for rows in ((X, y), (X[:100], y[:100], weight[:100]), (X, y + 3, weight)):
        with pytest.warns(DataWarning, match="not those that were fitted"):
            model.summary(*rows)
