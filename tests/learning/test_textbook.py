import numpy as np
import pytest
from support import XOR, problem, public_json

from steepest import textbook


def test_closed_forms_by_exact_arithmetic():
    assert textbook.fit_line([0, 1, 2], [1, 2, 4]) == pytest.approx((5 / 6, 3 / 2))
    assert textbook.normal_equation([[1], [2]], [1, 3], penalty=2) == pytest.approx([1])


@pytest.mark.parametrize("name", ["adaline_gd_eta0.0001", "adaline_gd_std"])
def test_adaline_reproduces_the_published_runs(name):
    runs = public_json("iris_runs.json")
    run = runs["runs"][name]
    model = textbook.AdalineGD(**run["params"]).fit(**runs["data"][run["data"]])
    assert [*model.w_, model.b_] == pytest.approx([*run["w_"], run["b_"]], rel=1e-10)
    assert model.losses_ == pytest.approx(run["losses_"], rel=1e-10)


def test_a_diverging_rate_warns_with_the_limit_and_still_runs():
    runs = public_json("iris_runs.json")
    run = runs["runs"]["adaline_gd_eta0.1"]
    with pytest.warns(UserWarning, match="0.024691"):
        model = textbook.AdalineGD(**run["params"]).fit(**runs["data"]["ch02_raw"])
    assert model.losses_ == pytest.approx(run["losses_"], rel=1e-10)
    assert model.w_ == pytest.approx(run["w_"], rel=1e-10)


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), ("no", "yes")])
@pytest.mark.parametrize("model", [textbook.AdalineGD(0.2, 200), textbook.Perceptron()])
def test_classifiers_take_any_labels_lists_and_a_column(model, labels):
    y = [labels[k] for k in (0, 0, 0, 1)]
    assert list(model.fit(XOR[0].tolist(), [[label] for label in y]).predict(XOR[0])) == y


def test_every_descent_reaches_the_normal_equation_on_a_perfect_fit():
    X = problem(n=50)[0]
    for descend in (
        textbook.batch_gradient_descent,
        textbook.stochastic_gradient_descent,
        textbook.mini_batch_gradient_descent,
    ):
        assert descend(X, X @ np.arange(4), 0.1, 400) == pytest.approx(np.arange(4), abs=1e-6)
