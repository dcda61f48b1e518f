"""An estimator that was fitted with an offset is never used without one."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from support import problem

from steepest import InputError, PoissonRegression, fit_table

rng = np.random.default_rng(13)
years, X = rng.uniform(1, 100, 600), rng.normal(size=(600, 2))
y, offset = rng.poisson(years * np.exp(X @ [0.5, -0.3])), np.log(years)


@pytest.mark.parametrize("scoring", [None, "neg_mean_poisson_deviance"])
def test_cross_val_score_does_not_score_without_the_offset(scoring):
    options = {"params": {"offset": offset}, "scoring": scoring, "error_score": "raise"}
    with pytest.raises(InputError, match="fitted with an offset"):
        cross_val_score(PoissonRegression(), X, y, **options)


def test_cross_val_predict_does_not_predict_without_it():
    with pytest.raises(InputError, match="fitted with an offset"):
        cross_val_predict(PoissonRegression(), X, y, params={"offset": offset})


def test_metadata_routing_takes_the_offset_to_score():
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(PoissonRegression(), X, y, params={"offset": offset}, cv=3)
    expected = [
        PoissonRegression()
        .fit(X[learnt], y[learnt], offset=offset[learnt])
        .score(X[held], y[held], offset=offset[held])
        for learnt, held in KFold(3).split(X)
    ]
    assert scores == pytest.approx(expected) and scores.min() > 0.5


@pytest.mark.parametrize("method", ["score", "summary", "partial_fit"])
def test_every_method_needs_it_even_after_pickling(method):
    model = pickle.loads(pickle.dumps(PoissonRegression().fit(X, y, offset=offset)))
    with pytest.raises(InputError, match="pass offset=0"):
        getattr(model, method)(X, y)


def test_an_offset_of_zero_gives_rates_and_a_new_fit_forgets_it():
    model = PoissonRegression().fit(X, y, offset=offset)
    assert model.predict(X, offset=0) == pytest.approx(np.exp(X @ model.coef_ + model.intercept_))
    model.fit(X, y)
    assert model.score(X, y) == pytest.approx(d2_tweedie_score(y, model.predict(X), power=1))


@pytest.mark.parametrize("options", [{}, {"link": "probit"}, {"model": "binomial"}], ids=str)
@pytest.mark.parametrize("shift", [-300, 80])
def test_a_constant_in_the_offset_of_a_probability_only_moves_the_intercept(shift, options):
    X, y = problem(classes=2, d=2)
    table = pd.DataFrame({"x": X[:, 0], "known": X[:, 1], "y": y})
    near, far = (
        fit_table(rows, formula="y ~ x + offset(known)", cv=0, **options)
        for rows in (table, table.assign(known=table.known + shift))
    )
    assert far.status == "converged"
    assert far.coefficients == pytest.approx(near.coefficients)
    assert far.intercept == pytest.approx(near.intercept - shift)
