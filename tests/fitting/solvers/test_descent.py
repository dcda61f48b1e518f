import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.linear_model import ElasticNet, Ridge
from support import XOR, flat, objective, penalty, problem, public, public_json, seeds

from steepest import (
    Adaline,
    ConvergenceWarning,
    DivergenceError,
    GradientDescent,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    largest_stable_rate,
    textbook,
)


def run(model, epochs, *rate, options=None, **descent):
    return model(
        solver=GradientDescent(*rate, **descent), max_iter=epochs, tol=None, **options or {}
    )


@pytest.mark.parametrize(
    ("name", "model", "factor", "size"),
    [
        ("perceptron", Perceptron, 1, 1),
        ("adaline_gd_eta0.0001", Adaline, 2, None),
        ("adaline_gd_std", Adaline, 2, None),
        ("logistic_gd", LogisticRegression, 1, None),
    ],
)
def test_the_published_iris_runs(name, model, factor, size):
    runs = public_json("iris_runs.json")
    known, start = runs["runs"][name], runs["initial_w_seed1"]
    rate, epochs = factor * known["params"]["eta"], known["params"]["n_iter"]
    fitted = run(model, epochs, rate, batch_size=size, shuffle=False, init=start)
    fitted.fit(**runs["data"][known["data"]])
    assert flat(fitted) == pytest.approx([*known["w_"], known["b_"]], rel=1e-10)
    if model is Perceptron:
        assert fitted.trace_.mistakes.tolist() == known["errors_"]
    else:
        assert factor * fitted.trace_.loss[:-1] == pytest.approx(known["losses_"], rel=1e-10)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_engine_follows_each_textbook_form_step_by_step(store):
    X, y = problem(n=70)
    labels, plain = y > 2, {"fit_intercept": False}
    forms = [
        (
            LinearRegression,
            None,
            plain,
            y,
            lambda k: textbook.batch_gradient_descent(X, y, 0.05, k),
        ),
        (
            LinearRegression,
            1,
            plain,
            y,
            lambda k: textbook.stochastic_gradient_descent(X, y, 0.05, k),
        ),
        (
            LogisticRegression,
            None,
            plain,
            labels,
            lambda k: textbook.logistic_gradient_descent(X, labels, 0.05, k),
        ),
        (
            LogisticRegression,
            None,
            plain | {"loss": "squared"},
            labels,
            lambda k: textbook.logistic_gradient_descent(X, labels, 0.05, k, "squared"),
        ),
        (Perceptron, 1, {}, labels, lambda k: textbook.Perceptron(0.05, k).fit(X, labels).weights),
    ]
    for model, size, options, target, form in forms:
        fitted = run(model, 5, 0.05, batch_size=size, shuffle=False, options=options)
        expected = np.array([form(k) for k in range(6)])
        assert fitted.fit(store(X), target).trace_.weights == pytest.approx(expected, abs=1e-12)


def test_the_same_seed_shuffles_as_the_textbook_does():
    X, y = problem(n=70)
    options = {"fit_intercept": False, "random_state": 7}
    model = run(LinearRegression, 5, 0.05, batch_size=32, options=options).fit(X, y)
    expected = textbook.mini_batch_gradient_descent(X, y, 0.05, 5, 32, random_state=7)
    assert model.coef_ == pytest.approx(expected, abs=1e-12)


@given(
    seed=seeds,
    size=st.sampled_from([None, 1, 7]),
    momentum=st.sampled_from([0, 0.6]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
    store=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_momentum_penalties_weights_and_schedules_follow_the_plain_rule(
    seed, size, momentum, l1_ratio, store
):
    X, y = problem(seed, n=30, d=9, classes=2)
    rng = np.random.default_rng(seed)
    X, share = X * (rng.random(X.shape) < 0.3), rng.uniform(0.5, 2, 30)
    rows, w, v = np.column_stack([X, np.ones(30)]), np.zeros(10), np.zeros(10)
    alpha = np.append(np.full(9, 0.05), 0)
    for epoch in range(3):
        for start in range(0, 30, size or 30):
            part, rate = slice(start, start + (size or 30)), 0.3 / (1 + epoch)
            slopes = (special.expit(rows[part] @ w) - y[part]) * share[part] / share.mean()
            v = momentum * v - rate * (
                slopes @ rows[part] / len(slopes) + alpha * (1 - l1_ratio) * w
            )
            w = np.sign(w + v) * np.maximum(
                np.abs(w + v) - rate * alpha * l1_ratio / (1 - momentum), 0
            )
    descent = {
        "batch_size": size,
        "momentum": momentum,
        "shuffle": False,
        "schedule": "inverse_time",
    }
    model = run(
        LogisticRegression, 3, 0.3, options={"alpha": 0.05, "l1_ratio": l1_ratio}, **descent
    )
    assert flat(model.fit(store(X), y, share)) == pytest.approx(w, abs=1e-12)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("momentum", [0, 0.8])
@pytest.mark.parametrize("size", [None, 1, 32])
def test_momentum_and_a_short_last_batch_leave_the_optimum_where_it_is(
    size, momentum, l1_ratio, store
):
    X, y = problem(n=100, d=6)
    X[np.abs(X) < 0.9] = 0
    options = {"alpha": 0.5, "l1_ratio": l1_ratio}
    peer = ElasticNet(**options, tol=1e-12) if l1_ratio else Ridge(0.5 * 100)
    ours = LinearRegression(**options, solver=GradientDescent(batch_size=size, momentum=momentum))
    found, least = (
        objective(model, X, y) + penalty(model.coef_, **options)
        for model in (ours.fit(store(X), y), peer.fit(X, y))
    )
    assert found == pytest.approx(least, rel=1e-3 if size else 1e-8)


@given(seed=seeds, size=st.sampled_from([1, 8]))
def test_an_automatic_rate_converges_without_shuffling(seed, size):
    X, y = problem(seed, n=70, d=2)
    weight = np.random.default_rng(seed).lognormal(size=70)
    ours = LinearRegression(solver=GradientDescent(batch_size=size, shuffle=False))
    found, least = (objective(m.fit(X, y, weight), X, y, weight) for m in (ours, Ridge(1e-12)))
    assert found == pytest.approx(least, rel=1e-3)


def test_averaging_reports_the_mean_of_the_steps():
    X, y = problem(n=20)
    w, steps = np.zeros(4), []
    for x, target in [*zip(X, y)] * 2:
        steps.append(w := w - 0.05 * (x @ w - target) * x)
    descent = {"batch_size": 1, "shuffle": False, "average": True}
    model = run(LinearRegression, 2, 0.05, options={"fit_intercept": False}, **descent)
    assert model.fit(X, y).coef_ == pytest.approx(np.mean(steps, axis=0))


@pytest.mark.parametrize("rate", ["auto", 0.02])
@pytest.mark.parametrize("size", [None, 1, 8])
@pytest.mark.parametrize("model", [Adaline, LogisticRegression, Perceptron])
def test_ten_partial_epochs_equal_one_fit_of_ten(model, size, rate):
    X, y = problem(classes=3)
    whole, stepped = (run(model, 10, rate, batch_size=size, shuffle=False) for _ in range(2))
    for _ in range(10):
        stepped.partial_fit(X, y)
    assert flat(stepped) == pytest.approx(flat(whole.fit(X, y)), abs=1e-9)


def test_the_stable_limit_on_iris_is_sharp():
    data = public_json("iris_runs.json")["data"]["ch02_raw"]
    limit = largest_stable_rate(data["X"])
    assert limit == pytest.approx(0.0493828, abs=5e-8)
    below = Adaline(solver=GradientDescent(0.99 * limit), max_iter=100_000).fit(**data)
    assert below.outcome_.status == "converged"
    with pytest.raises(DivergenceError, match=r"0\.049382") as caught:
        Adaline(solver=GradientDescent(1.001 * limit)).fit(**data)
    assert caught.value.trace.loss[-1] > caught.value.trace.loss.min()


def test_a_failed_fit_leaves_the_earlier_model():
    X, y = problem()
    model = LinearRegression().fit(X, y)
    before = model.predict(X)
    with pytest.raises(DivergenceError):
        model.set_params(solver=GradientDescent(50.0, batch_size=1)).fit(X[:, :2], y)
    assert (model.predict(X) == before).all()


def test_early_stopping_keeps_the_best_weights():
    X, y = problem(n=240, d=35)
    model = LinearRegression(solver=GradientDescent(0.05, patience=5))
    model.fit(X[:40], y[:40], validation=(X[40:], y[40:]))
    assert model.outcome_.status == "early_stopped"
    assert objective(model, X[40:], y[40:]) == pytest.approx(model.trace_.validation_loss.min())


def test_running_out_of_epochs_is_said():
    with pytest.warns(ConvergenceWarning, match="Not converged after 3 epochs"):
        model = LinearRegression(solver=GradientDescent(1e-3), max_iter=3).fit(*problem())
    assert model.outcome_.status == "max_iter"


def test_the_perceptron_separates_sonar():
    table = np.loadtxt(public("files/sonar.all-data"), str, delimiter=",")
    X, y = table[:, :-1].astype(float), table[:, -1]
    assert Perceptron().fit(X, y).score(X, y) == 1
    with pytest.warns(ConvergenceWarning, match="are linearly separable"):
        assert Perceptron(max_iter=50).fit(X, y).outcome_.status == "max_iter"


@given(seed=seeds)
def test_the_perceptron_learns_xor_only_with_a_feature_map(seed):
    assert Perceptron(degree=2, random_state=seed).fit(*XOR).score(*XOR) == 1
    with pytest.warns(ConvergenceWarning, match="not linearly separable"):
        assert Perceptron(random_state=seed).fit(*XOR).outcome_.status == "not_separable"
