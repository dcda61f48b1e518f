from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image
from sklearn import linear_model
from support import problem

from steepest import Adaline, InputError, plot, textbook

X, y = problem(n=40, d=2)
LABELS = np.array(["no", "yes"])[(y > np.median(y)) * 1]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def line(ax, label):
    return next(drawn for drawn in ax.lines if drawn.get_label().startswith(label))


def ridge(X, y, lr=0.1, n_iter=200, lam=0.0, sign=1):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(n_iter):
        errors = X @ w + b - y
        w = w - sign * lr * (2 * X.T @ errors / len(y) + 2 * lam * w)
        b = b - sign * lr * 2 * errors.mean()
    return w, b


@pytest.mark.parametrize("sign", [1, -1])
def test_the_path_on_the_surface_is_the_codes_own_even_if_it_is_wrong(sign):
    ax = plot.loss_surface(partial(ridge, sign=sign), X[:, :1], y, steps=5)
    path = [np.append(*ridge(X[:, :1], y, n_iter=count, sign=sign)) for count in range(6)]
    assert line(ax, "ridge").get_xydata() == pytest.approx(np.array(path))
    assert ax.get_title("left") == "The loss of linear regression"


def test_several_descents_share_a_surface():
    descents = {"all": textbook.batch_gradient_descent, "one": textbook.stochastic_gradient_descent}
    ax = plot.loss_surface({k: partial(f, epochs=1) for k, f in descents.items()}, X, y)
    assert line(ax, "one").get_xydata()[-1] == pytest.approx(descents["one"](X, y, epochs=1))
    assert len(line(ax, "all").get_xdata()) == 2
    with pytest.raises(InputError, match="only your own code"):
        plot.loss_surface([Adaline(), textbook.AdalineGD()], X, LABELS)


def test_the_stable_limit_is_in_the_units_of_the_codes_rate():
    rows = np.column_stack([X, np.ones(len(X))])
    limit = 1 / np.linalg.eigvalsh(rows.T @ rows / len(X))[-1]  # Its gradient keeps the factor 2.
    ax = plot.rate_sweep(ridge, X, y, rates=[0.01, 2 * limit], epochs=20)
    w, b = ridge(X, y, 0.01, 20)
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.mean((X @ w + b - y) ** 2) / 2)
    assert line(ax, "stable limit").get_xdata()[0] == pytest.approx(limit)
    assert line(ax, "diverged").get_xdata() == pytest.approx([2 * limit])


def test_a_functions_line_comes_from_its_last_weights():
    w, b = ridge(X[:, :1], y, n_iter=3)
    x, drawn = line(plot.fitted_curve(partial(ridge, n_iter=3), X[:, :1], y), "model").get_data()
    assert drawn == pytest.approx(w[0] * np.ravel(x) + b)


class OneRowAtATime(textbook.Perceptron):
    def predict(self, x):
        return self.classes_[1 if np.dot(x, self.weights) + self.bias >= 0 else 0]


@pytest.mark.parametrize(
    "model",
    [
        textbook.AdalineGD,
        textbook.AdalineGD(0.1),
        OneRowAtATime(0.1, 5),
        partial(textbook.logistic_gradient_descent, epochs=9),
    ],
)
def test_regions_are_drawn_without_fitting_first(model):
    points = np.array([[-2.0, -2], [-1, -2], [2, 2], [2, 1]])
    regions = plot.decision_regions(model, points, ["a", "a", "b", "b"]).images[0].get_array()
    assert (regions[0, 0], regions[-1, -1]) == (0, 1)
    assert not hasattr(model, "classes_")


def test_the_coefficient_path_is_that_of_ridge():
    ax = plot.coefficient_path(ridge, X, y, alphas=[0.1, 1, 50])
    known = [linear_model.Ridge(alpha * len(y)).fit(X, y).coef_[1] for alpha in (0.1, 1)]
    assert line(ax, "x1").get_ydata() == pytest.approx(np.multiply(known, X[:, 1].std()))
    assert ax.get_title("right") == "diverged from 50"


def test_held_out_error_finds_the_degree_the_penalty_and_the_epochs():
    x = np.linspace(-1, 1, 30)[:, None]
    ax = plot.error_by_degree(ridge, x, x[:, 0] ** 2, degrees=[1, 2])
    assert line(ax, "best").get_xdata()[0] == 2
    assert line(plot.error_by_alpha(ridge, X, y, alphas=[0.01, 5]), "best").get_xdata()[0] == 0.01
    training = line(plot.error_by_epoch(ridge, X, y, epochs=20), "training").get_ydata()
    assert (np.diff(training) < 0).all()


def test_a_setting_that_is_not_there_is_asked_for():
    with pytest.raises(InputError, match="changes the penalty of batch_gradient_descent"):
        plot.error_by_alpha(textbook.batch_gradient_descent, X, y)


@pytest.mark.parametrize(("model", "targets"), [(textbook.AdalineGD(0.1), LABELS), (ridge, y)])
def test_an_animation_follows_the_code(model, targets, tmp_path):
    plot.animate(model, X, targets, tmp_path / "a.gif", frames=3)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3


def test_losses_may_be_a_list_or_have_another_name():
    class Old:
        cost_ = (3.0, 2.0)

        def loss(self): ...

    assert plot.loss_curves([4.0, 2.0, 1.0]).lines[0].get_ydata().tolist() == [4, 2, 1]
    ax = plot.loss_curves({"mine": np.array([5.0, 1.0]), "old": Old()})
    assert [line(ax, name).get_ydata().tolist() for name in ("mine", "old")] == [[5, 1], [3, 2]]


@pytest.mark.parametrize("draw", [plot.rate_sweep, plot.decision_regions])
def test_an_estimators_class_will_do_as_a_learners_does(draw):
    assert draw(Adaline, X, LABELS).has_data()
