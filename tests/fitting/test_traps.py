"""Small inputs on which established libraries go wrong. The answers are from exact arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import FIXTURES, flat

import steepest
from steepest import Adaline, GradientDescent, LinearRegression, LogisticRegression, Perceptron

CASES = {
    case["file"][:-4]: case for case in json.loads((FIXTURES / "traps/expected.json").read_text())
}


def trap(name):
    case = CASES[name]
    table = pd.read_csv(FIXTURES / "traps" / case["file"])
    return case, table[case["features"]], table["y"], table.get("weight")


def answer(values, tolerance=1e-9):
    return pytest.approx([*values["coef"], values["intercept"]], rel=tolerance)


@pytest.mark.parametrize(
    "name",
    [
        "unscaled-diverges",
        "timestamp-drops-other-feature",
        "timestamp-logistic",
        "weights-vs-repeats",
        "sparse-vs-dense",
        "saturated-log-loss",
        "column-order",
    ],
)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "batch", "sgd", "minibatch"])
def test_the_optimum_is_reached(name, store, solver):
    case, X, y, weight = trap(name)
    model = {"linear": LinearRegression, "logistic": LogisticRegression}[case["model"]](
        solver=solver
    )
    model.fit(store(X.to_numpy()), y, weight)
    assert model.outcome_.status == "converged"
    if solver in ("auto", "lbfgs"):
        assert flat(model) == answer(case["values"], case["rtol"])
    elif "rtol_iterative" in case:
        assert flat(model) == answer(case["values"], case["rtol_iterative"])


def test_an_unstable_rate_is_an_error_that_names_a_stable_one():
    case, X, y, _ = trap("unscaled-diverges")
    with pytest.raises(steepest.DivergenceError) as caught:
        LinearRegression(solver=GradientDescent(0.01)).fit(X, y)
    assert caught.value.largest_stable_rate == pytest.approx(case["largest_stable_batch_rate"])


def test_the_perceptron_goes_on_to_a_clean_epoch():
    case, X, y, _ = trap("perceptron-stops-early")
    assert Perceptron().fit(X, y).score(X, y) == 1
    model = Perceptron(solver=GradientDescent(1, batch_size=1, shuffle=False)).fit(X, y)
    assert flat(model) == answer(case["textbook_rule"])
    assert model.n_iter_ == case["textbook_rule"]["epochs_including_clean_one"]


def test_separation():
    case, X, y, _ = trap("complete-separation")
    with pytest.warns(steepest.SeparationWarning, match="'dose'.*alpha"):
        assert LogisticRegression().fit(X, y).outcome_.status == "separated"
    penalised = LogisticRegression(alpha=1 / len(y)).fit(X, y)
    assert flat(penalised) == answer(case["with_penalty_sum_logloss_plus_half_w2"])


def test_collinearity():
    case, X, y, _ = trap("collinear")
    with pytest.warns(steepest.CollinearityWarning, match="'celsius' and 'kelvin'"):
        assert flat(LinearRegression().fit(X, y)) == answer(case["minimum_norm"], 1e-8)


def test_ridge_with_weights_and_on_sparse_rows():
    case, X, y, weight = trap("weights-vs-repeats")
    model = LinearRegression(alpha=1 / weight.sum()).fit(X, y, weight)
    assert flat(model) == answer(case["ridge_sum_weighted_squares_plus_w2"])
    case, X, y, _ = trap("sparse-vs-dense")
    model = LinearRegression(alpha=1 / len(y)).fit(sparse.csr_array(X), y)
    assert flat(model) == answer(case["ridge_sum_squares_plus_w2"])


def test_chunks_and_resuming():
    case, X, y, _ = trap("chunks-and-resume")
    model = LinearRegression()
    for start in range(0, 24, 6):
        model.partial_fit(X[start : start + 6], y[start : start + 6])
    assert flat(model) == answer(case["values"])
    step = LinearRegression(solver=GradientDescent(0.1), max_iter=1, tol=None).fit(X, y)
    assert flat(step) == answer(case["one_batch_step_from_zero_step_0p1_half_mse"])
    whole, stepped = (LinearRegression(solver="sgd", max_iter=10, tol=None) for _ in range(2))
    for _ in range(10):
        stepped.partial_fit(X, y)
    assert flat(stepped) == pytest.approx(flat(whole.fit(X, y)), rel=1e-12)


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("labels", [(-1, 1), (0, 1), (0.5, 2.5), ("no", "yes")])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_adaline_takes_any_labels(labels, shape):
    case, X, y, _ = trap("adaline-labels-and-shapes")
    model = Adaline().fit(X, np.where(y > 0, labels[1], labels[0]).reshape(shape))
    assert model.predict(X).tolist() == [labels[k > 0] for k in case["values"]["predictions"]]
    assert flat(model) == answer(case["values"]["targets_0_1_threshold_0p5"], 1e-4)


def test_saturated_log_loss_is_finite():
    case, X, y, _ = trap("saturated-log-loss")
    model = LogisticRegression(solver=GradientDescent(1e-9, init=[20]), max_iter=1, tol=None)
    assert model.fit(X, y).trace_.loss[0] == pytest.approx(
        case["mean_log_loss_at_coef_20_intercept_0"]
    )


def test_column_order():
    case, X, y, _ = trap("column-order")
    swapped = X[["area", "rooms"]]
    with pytest.raises(ValueError, match="same order"):
        LinearRegression().fit(X, y).predict(swapped)
    model = steepest.fit_table(X.assign(y=y))
    assert model.predict(swapped)[0] == pytest.approx(case["values"]["prediction"], rel=1e-9)
