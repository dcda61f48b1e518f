import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image
from scipy import sparse
from sklearn import datasets, linear_model
from support import XOR, problem

from steepest import (
    Adaline,
    GradientDescent,
    InputError,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    plot,
    textbook,
)

FROM_A_MODEL = [
    plot.loss_surface,
    plot.rate_sweep,
    plot.error_by_degree,
    plot.error_by_alpha,
    plot.error_by_epoch,
    plot.coefficient_path,
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label))


@pytest.mark.parametrize("draw", [*FROM_A_MODEL, plot.decision_regions])
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LogisticRegression(alpha=0.01), datasets.load_iris(return_X_y=True)),
        (Adaline(degree=2, alpha=1e-3), (np.tile(XOR[0], (5, 1)), np.tile(XOR[1], 5))),
        (Adaline(), problem(n=300, d=60, classes=2)),
    ],
    ids=["iris", "xor", "wide"],
)
def test_a_picture_is_one_call_with_labelled_axes(draw, model, data):
    ax = pyplot.subplots()[1]
    assert draw(model, *data, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() and ax.get_ylabel() and ax.has_data()
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("draw", [*FROM_A_MODEL, plot.fitted_curve])
def test_names_are_not_read_as_formulas(draw):
    X, y = problem(d=1)
    ax = draw(LinearRegression(), pd.DataFrame({"$x^$": X[:, 0]}), pd.Series(y, name=r"$\no$"))
    ax.figure.draw_without_rendering()  # a bad formula raises here
    assert "$x^$" not in ax.get_xlabel()


def test_loss_curves_show_training_and_validation_loss():
    X, y = problem()
    model = LinearRegression(solver=GradientDescent(0.1), fit_intercept=False, max_iter=5, tol=None)
    ax = plot.loss_curves(model.fit(X[:150], y[:150], validation=(X[150:], y[150:])))
    path = np.array([textbook.batch_gradient_descent(X[:150], y[:150], 0.1, k) for k in range(6)])
    losses = (path @ X.T - y) ** 2 / 2
    assert line(ax, "training").get_ydata() == pytest.approx(losses[:, :150].mean(axis=1))
    assert line(ax, "validation").get_ydata() == pytest.approx(losses[:, 150:].mean(axis=1))


def test_the_path_on_the_surface_is_the_textbook_s():
    X, y = problem(d=2)
    model = LinearRegression(solver=GradientDescent(0.05), fit_intercept=False)
    drawn = line(plot.loss_surface(model, X, y, steps=8), "batch").get_xydata()
    path = [textbook.batch_gradient_descent(X, y, 0.05, k) for k in range(9)]
    assert drawn == pytest.approx(np.array(path))


def test_rates_diverge_just_past_the_marked_limit():
    X, y = problem()
    rows = np.column_stack([X, np.ones(len(X))])
    limit = 2 / np.linalg.eigvalsh(rows.T @ rows / len(X))[-1]
    ax = plot.rate_sweep(LinearRegression(), X, y, rates=[0.5 * limit, 0.99 * limit, 1.01 * limit])
    assert line(ax, "stable limit").get_xdata()[0] == pytest.approx(limit)
    assert line(ax, "diverged").get_xdata() == pytest.approx([1.01 * limit])


def test_the_fitted_curve_is_the_polynomial():
    X, y = problem(d=1)
    x, drawn = line(plot.fitted_curve(LinearRegression(degree=3), X, y), "model").get_data()
    assert drawn == pytest.approx(np.polyval(np.polyfit(X[:, 0], y, 3), np.ravel(x)))


def test_regions_through_a_feature_map_hold_their_own_corners():
    image = plot.decision_regions(Perceptron(degree=2), *XOR).images[0]
    (left, right, *_), regions = image.get_extent(), image.get_array()
    across, up = ((XOR[0] - left) / (right - left) * (len(regions) - 1)).round().astype(int).T
    assert regions[up, across].tolist() == XOR[1].tolist()


def test_held_out_error_finds_the_true_degree():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 40)
    y = 4 * x**3 - 2 * x + rng.normal(0, 0.05, 40)
    ax = plot.error_by_degree(LinearRegression(), x[:, None], y, degrees=[1, 2, 3, 12])
    assert line(ax, "best").get_xdata()[0] == 3
    assert (np.diff(line(ax, "training").get_ydata()) < 0).all()


def test_the_coefficient_path_is_the_lasso_s():
    (X, y), alphas = problem(), [1.0, 0.3, 0.01]
    model = LinearRegression(l1_ratio=1)
    ax = plot.coefficient_path(model, sparse.csr_array(X), y, alphas=alphas)
    known = [linear_model.Lasso(a, tol=1e-12).fit(X, y).coef_[2] * X[:, 2].std() for a in alphas]
    assert line(ax, "x2").get_ydata() == pytest.approx(known, abs=1e-7)


@pytest.mark.parametrize(("model", "classes"), [(LinearRegression(), 0), (Adaline(), 3)])
def test_an_animation_is_a_gif_and_plays_in_a_notebook(model, classes, tmp_path):
    animation = plot.animate(model, *problem(d=2, classes=classes), tmp_path / "a.gif", frames=3)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3
    assert animation._repr_html_().count("data:image/png") == 3


def test_many_rows_are_sampled():
    ax = plot.fitted_curve(LinearRegression(), *problem(n=1_000_000, d=1))
    assert len(ax.collections[0].get_offsets()) <= 3000


def test_the_wrong_picture_names_the_right_one():
    X, y = problem()
    with pytest.raises(InputError, match="Use fitted_curve"):
        plot.decision_regions(LinearRegression(), X, y)
    with pytest.raises(InputError, match="no rate to tune"):
        plot.rate_sweep(Perceptron(), *XOR)
    with pytest.raises(InputError, match="Call fit first"):
        plot.loss_curves(LinearRegression())


def test_logistic_regression_s_curve_is_the_sigmoid():
    X, y = problem(d=1, classes=2)
    ax = plot.fitted_curve(LogisticRegression(), X, np.array(["no", "yes"])[y])
    x, drawn = line(ax, "model").get_data()
    peer = linear_model.LogisticRegression(C=np.inf, tol=1e-10).fit(X, y)
    assert drawn == pytest.approx(peer.predict_proba(np.reshape(x, (-1, 1)))[:, 1], abs=1e-5)
    assert ax.get_ylabel() == "probability of yes"
