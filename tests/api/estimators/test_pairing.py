"""Rows are not paired against their pandas index."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score, train_test_split

from steepest import (
    AutoRegressor,
    InputError,
    LinearRegression,
    PoissonRegression,
    separability,
)

rng = np.random.default_rng(9)
X = pd.DataFrame({"x": rng.uniform(1, 2, 120)})
y, ones, who = 2 * X.x + rng.normal(0, 0.01, 120), X.x * 0 + 1, pd.Series(np.arange(120) // 10)


def shuffled(values):
    return values.sample(frac=1, random_state=0)


def fitted():
    return LinearRegression().fit(X, y)


CALLS = {
    "fit": lambda: LinearRegression().fit(X, shuffled(y)),
    "several targets": lambda: LinearRegression().fit(X, shuffled(pd.concat([y, y], axis=1))),
    "partial_fit": lambda: LinearRegression().partial_fit(shuffled(X), y),
    "score": lambda: fitted().score(X, shuffled(y)),
    "summary": lambda: fitted().summary(X, shuffled(y)),
    "validation": lambda: LinearRegression().fit(X, y, validation=(X, shuffled(y))),
    "weight": lambda: LinearRegression().fit(X, y, shuffled(ones)),
    "weight beside an array": lambda: LinearRegression().fit(X.to_numpy(), y, shuffled(ones)),
    "offset": lambda: PoissonRegression().fit(X, y, offset=shuffled(ones)),
    "offset in predict": lambda: PoissonRegression().fit(X, y).predict(X, offset=shuffled(ones)),
    "groups": lambda: LinearRegression(alpha="cv").fit(X, y, groups=shuffled(who)),
    "cluster": lambda: fitted().summary(X, y, cluster=shuffled(who)),
    "auto": lambda: AutoRegressor().fit(X, y, shuffled(ones)),
    "separability": lambda: separability(X, shuffled(y > 3)),
    "repeated labels": lambda: LinearRegression().fit(X.set_axis(who), shuffled(y.set_axis(who))),
    "folds of named rows": lambda: cross_val_score(
        LinearRegression(), X.rename(index=str), shuffled(y.rename(index=str)), error_score="raise"
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_rows_are_not_paired_against_their_index(name):
    with pytest.raises(InputError, match="index labels in different orders"):
        CALLS[name]()


def test_a_reset_index_on_one_side_goes_by_position():
    rows, _, target, _ = train_test_split(X, y, random_state=0)
    rows = rows.reset_index(drop=True)
    assert LinearRegression().fit(rows, target).coef_ == pytest.approx([2], abs=0.02)
    assert cross_val_score(LinearRegression(), rows, target, error_score="raise").min() > 0.99


def test_a_target_that_leads_by_a_day_goes_by_position():
    days = pd.date_range("2024-01-01", periods=121)
    model = LinearRegression().fit(X.set_axis(days[:-1]), y.set_axis(days[1:]))
    assert model.coef_ == pytest.approx([2], abs=0.02)
