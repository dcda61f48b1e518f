"""The verdict must not depend on the width, the solver, the storage or the order of the levels.

Each trap is a disguise of an easy problem, so the optimum can be found without steepest.
"""

import warnings

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from support import minimum, penalty, seeds

from steepest import CollinearityWarning, LinearRegression, LogisticRegression, PoissonRegression

ROWS_EACH = 8
PATHS = [(5, "auto"), (5, "lbfgs"), (5, "batch"), (12, "auto"), (2600, "auto"), (2600, "lbfgs")]
each_path = pytest.mark.parametrize(("levels", "solver"), PATHS)
few = settings(max_examples=2, phases=[Phase.generate])  # a seed has no simpler form to shrink to


def base(seed, levels):
    """Two numbers and a label. Each level has both classes twice, in rows that nothing can part."""
    rng = np.random.default_rng(seed)
    n = 90_000 if levels == 12 else max(400, ROWS_EACH * levels)  # so tall that it is sampled
    level, x = np.arange(n) % levels, rng.normal(size=(n, 2))
    y = 1.0 * (x @ [1, -0.5] + rng.logistic(size=n) > 0)
    y[: 2 * levels], x[levels : 2 * levels] = np.repeat([0, 1], levels), x[:levels]
    return rng, x, level, y


def beside_levels(columns, level):
    dummies = sparse.csr_array((np.ones(len(level)), (np.arange(len(level)), level)))[:, 1:]
    return sparse.hstack([columns, dummies], "csr")


def fitted(model, X, y):
    with warnings.catch_warnings(action="ignore"):
        return model.set_params(max_iter=300).fit(X, y)


def require_right_or_said(model, value, least, solver):
    if solver != "batch" or model.outcome_.status != "max_iter":
        assert model.outcome_.status == "converged"
        assert value <= least * (1 + 2e-8)


@each_path
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (1e-4, 0), (1e-4, 1)])
@few
@given(seed=seeds, size=st.sampled_from([1e8, 1e12, 1e20]))
def test_one_huge_cell_in_a_row_that_is_already_right(levels, solver, alpha, l1_ratio, seed, size):
    _, x, level, y = base(seed, levels)
    row = np.flatnonzero(y)[-1]
    least = minimum("logistic", beside_levels(x, level), y, alpha, l1_ratio, absent=row)
    x[row, 0] = size
    X, model = (
        beside_levels(x, level),
        LogisticRegression(alpha=alpha, l1_ratio=l1_ratio, solver=solver),
    )
    margins = fitted(model, X, y).decision_function(X) * (2 * y - 1)
    value = penalty(model.coef_, alpha, l1_ratio) - special.log_expit(margins).mean()
    require_right_or_said(model, value, least, solver)


@each_path
@pytest.mark.parametrize("kind", ["linear", "logistic"])
@few
@given(seed=seeds, gap=st.sampled_from([1.0, 0.01]))
def test_two_close_timestamps(levels, solver, kind, seed, gap):
    rng, x, level, y = base(seed, levels)
    start = 1.7e9 + 1e7 * x[:, 1]
    end = start + gap * x[:, 0]
    plain = np.column_stack(
        [(end - start) / gap, (start - 1.7e9) / 1e7]
    )  # the subtraction is exact
    y = y if kind == "logistic" else 3 * x[:, 0] + rng.normal(size=len(y))
    model = (LogisticRegression if kind == "logistic" else LinearRegression)(solver=solver)
    first, second, *rest = np.ravel(fitted(model, beside_levels(np.c_[start, end], level), y).coef_)
    X = beside_levels(plain, level)
    z = X @ np.array([second * gap, (first + second) * 1e7, *rest])
    z += model.intercept_ + (first + second) * 1.7e9
    losses = (z - y) ** 2 / 2 if kind == "linear" else -special.log_expit(z * (2 * y - 1))
    require_right_or_said(model, losses.mean(), minimum(kind, X, y), solver)


@each_path
@pytest.mark.parametrize("model", [LogisticRegression, PoissonRegression])
@pytest.mark.parametrize("by", ["the baseline", "a level", "a difference", "nothing"])
@few
@given(seed=seeds)
def test_separation(levels, solver, model, by, seed):
    _, x, level, y = base(seed, levels)
    columns = x
    if by == "a difference":
        y[-5:], columns = 0, np.column_stack([x, x[:, 0] + (np.arange(len(y)) >= len(y) - 5)])
    elif by != "nothing":
        y[level == (0 if by == "the baseline" else 3)] = 0
    status = fitted(model(solver=solver), beside_levels(columns, level), y).outcome_.status
    assert (status == "separated") == (by != "nothing")
    assert status != "max_iter" or solver == "batch"


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_a_duplicate_among_many_columns_is_named(kind):
    _, x, level, y = base(0, 2600)
    with pytest.warns(CollinearityWarning, match="'x0' and 'x2' are linearly dependent"):
        model = kind().fit(beside_levels(np.column_stack([x, 3 - 2 * x[:, 0]]), level), y)
    assert model.outcome_.status == "converged"
