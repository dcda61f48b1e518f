"""What must hold of any family. A new one is tested here as soon as it is listed."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, sparse
from support import flat, problem

import steepest
from steepest import fit_table, load
from steepest.data.storages.dense import Dense
from steepest.families import family_named
from steepest.kernels import passes
from steepest.options import FAMILIES

VARIANTS = {name: family_named(name) for name in FAMILIES}
VARIANTS["logistic, squared"] = family_named("logistic", "squared")
SMOOTH = [name for name in FAMILIES if VARIANTS[name].is_smooth]
each_variant = pytest.mark.parametrize("family", VARIANTS.values(), ids=VARIANTS)


def rows_for(family, n=300):
    X, labels = problem(n=n, d=3, classes=2)
    if family.classifies:
        return X, labels.astype(float)
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0] / 2 + 1)).astype(float)
    return X, np.where(family.accepts(y), y, 0.5)


def estimator(name, **options):
    return getattr(steepest, FAMILIES[name])(**options)


@each_variant
@given(z=st.floats(-8, 8), k=st.integers(0, 299))
def test_slope_and_curvature_are_the_derivatives(family, z, k):
    assume(family.is_smooth or abs(z - round(z)) > 1e-4)  # corners are at zero, or at a count
    loss, y, around = family.loss, rows_for(family)[1][[k] * 3], z + np.array([-1e-5, 0, 1e-5])
    values, slopes = loss.value(around, y), loss.slope(around, y)
    assert values[1] >= 0
    assert slopes[1] == pytest.approx((values[2] - values[0]) / 2e-5, rel=1e-8, abs=1e-8)
    curvature = (slopes[2] - slopes[0]) / 2e-5
    assert curvature <= loss.bound + 1e-8
    if family.has_bounded_slope:
        far = np.abs(loss.slope(np.array([-60.0, -30, 30, 60]), y[0]))
        assert max(far[[0, 3]]) <= 1.1 * max(far[[1, 2]]) + 1e-9
    if family.is_convex:
        assert loss.curvature(around, y)[1] == pytest.approx(curvature, rel=1e-7, abs=1e-8)
    if family.is_smooth:
        low, middle, high = family.activation(around)
        assert family.activation_slope(around)[1] == pytest.approx((high - low) / 2e-5, abs=1e-6)
        assert abs(z) > 3 or family.link(np.array([middle])) == pytest.approx(z, abs=1e-9)


@each_variant
@pytest.mark.parametrize("size", [0.3, 15])
def test_the_compiled_loss_equals_the_one_in_numpy(family, size):
    X, y = rows_for(family)
    rng = np.random.default_rng(0)
    w, weight, offset = size * rng.normal(size=(1, 4)), rng.random(300), rng.normal(size=300)
    value, _, gradient = passes.evaluate(
        family.loss, Dense(X).for_passes(), y, weight, offset, w, True
    )
    z = X @ w[0, :-1] + w[0, -1] + offset
    slopes = weight * family.loss.slope(z, y)
    assert np.isfinite(value) and value == pytest.approx(
        weight @ family.loss.value(z, y), rel=1e-10
    )
    assert gradient[0] == pytest.approx(np.append(X.T @ slopes, slopes.sum()), rel=1e-9)


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "batch", "sgd", "minibatch"])
@pytest.mark.parametrize("name", SMOOTH)
def test_every_solver_finds_the_minimum_that_scipy_does(name, solver):
    family = VARIANTS[name]
    X, y = rows_for(family)

    def objective(w):
        return family.loss.value(X @ w[:-1] + w[-1], y).mean() + 0.01 * w[:-1] @ w[:-1] / 2

    model = estimator(name, solver=solver, alpha=0.01).fit(sparse.csr_array(X), y)
    if family.estimates_shape:
        family = family.with_shape(getattr(model, f"{family.shape_name}_"))
    best = optimize.minimize(objective, np.zeros(4), method="Powell", tol=1e-12).fun
    assert model.outcome_.status == "converged"
    assert objective(flat(model)) <= best * (1 + (1e-3 if solver in ("sgd", "minibatch") else 1e-8))


@pytest.mark.filterwarnings("ignore::steepest.ConvergenceWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_a_table_is_fitted_streamed_saved_reported_and_explained(name, tmp_path):
    X, y = rows_for(VARIANTS[name])
    table, options = pd.DataFrame(X).assign(y=y), {"model": name, "epochs": 50, "cv": 2}
    model, plain = fit_table(table, **options), estimator(name, max_iter=50).fit(X, y)
    assert [*model.coefficients.values(), model.intercept] == pytest.approx(flat(plain))
    if VARIANTS[name].is_smooth:
        streamed = fit_table(table, memory="10kB", **options)
        assert streamed.standard_errors == pytest.approx(model.standard_errors)
        assert streamed.metrics["cv"] == pytest.approx(model.metrics["cv"])
        found = steepest.explain(plain, X, y, step=2)
        assert found.gradient == pytest.approx(found.finite_difference, rel=1e-5, abs=1e-8)
    model.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").predict(table) == pytest.approx(plain.predict(X))
    model.report(tmp_path / "r.html")
    assert VARIANTS[name].title in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("name", [n for n in FAMILIES if not VARIANTS[n].is_piecewise_linear])
def test_a_pickle_names_nothing_private_and_goes_on_alike(name):
    X, y = rows_for(VARIANTS[name])
    model = estimator(name, solver=steepest.GradientDescent(batch_size=8)).partial_fit(
        X[:99], y[:99]
    )
    data = pickle.dumps(model, protocol=2)  # this protocol spells out each class beside its module
    named = {text for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    ours = {text for text in named if text.startswith("steepest")}
    assert ours == {f"steepest {FAMILIES[name]}", "steepest GradientDescent"}
    copy = pickle.loads(data)
    assert (flat(copy.partial_fit(X[99:], y[99:])) == flat(model.partial_fit(X[99:], y[99:]))).all()
