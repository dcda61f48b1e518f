"""An expression means what it does in R or in Python, or is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steepest import InputError, fit_table
from steepest.reading.expressions import evaluate
from steepest.reading.syntax import parse

pytestmark = pytest.mark.filterwarnings("ignore")
rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"age": np.arange(120), "k": rng.integers(0, 4, 120), "x": rng.normal(size=120)}
)
ROWS["g"] = np.array([None, "a", "b", "c"])[ROWS.k]
ROWS["m"] = np.where(ROWS.x > 0.5, np.nan, ROWS.k)
ROWS["dose"] = np.float32([0.1, 0.2, 0.3, 0.4])[ROWS.k]
ROWS["y"] = ROWS.x + ROWS.k + rng.normal(size=120)


def fit(formula="y ~ x", rows=ROWS, **options):
    return fit_table(rows, formula=formula, cv=0, **options)


@pytest.mark.parametrize(
    ("where", "in_pandas"),
    [
        ("18 <= age < 65", None),
        ("0 < k < 3 < age", None),
        ("2 * k % 4 == 0", None),
        ("age // 7 % 2 == 1", None),
        ("k + 1 in (1, 2)", None),
        ("g not in ('a', 'b')", None),
        ("2 * k %% 2 == 0", "k % 2 == 0"),
        ("age %/% 10 == 3", "30 <= age < 40"),
        ("round(age / 100, 1) == 0.4", "35 <= age <= 45"),
        ("pmin(age, 50, 40 * k) > 45", "age > 45 and k > 1"),
        ("age / 24 > '8:30'", "age > 8"),
        ("k %in% 1:2", "k in (1, 2)"),
        ("!(g %in% c('a'))", "k != 1"),
        ("!(m %in% c(1, -2))", "m != 1"),
        ("dose == 0.1 | dose > 0.3", "k in (0, 3)"),
    ],
)
def test_a_condition_keeps_the_rows_that_pandas_does(where, in_pandas):
    kept = ROWS.query(in_pandas or where)
    model = fit(where=where)
    assert (model.rows, model.intercept) == (len(kept), pytest.approx(fit(rows=kept).intercept))


@pytest.mark.parametrize("where", ["k %in% age", "g < 'b'", "as.numeric(g) > 1", "g == k", "x[1]"])
def test_what_has_another_meaning_there_is_refused(where):
    with pytest.raises(InputError):
        fit(where=where)


SIGNS = ["+", "-", "*", "%", "//", "<", "<=", "==", "!=", ">"]
PYTHON = st.recursive(
    st.sampled_from(["2", "3", "5", "7", "-4"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS), inner)
        | inner.map("({})".format)
    ),
    max_leaves=7,
)


@settings(max_examples=300)
@given(PYTHON)
def test_arithmetic_is_pythons_and_is_saved_with_its_meaning(text):
    try:
        expected = eval(text)
    except ZeroDivisionError:
        return
    tree = parse(text, "it")
    for node in (tree, parse(str(tree), "it")):
        assert evaluate(node, {}.__getitem__) == expected


def test_a_number_is_a_position_in_relevel_and_a_value_elsewhere():
    assert list(fit("y ~ relevel(factor(k), ref = 2)").coefficients) == ["k=0", "k=2", "k=3"]
    assert list(fit("y ~ relevel(factor(k), ref = '2')").coefficients) == ["k=0", "k=1", "k=3"]
    assert list(fit("y ~ C(k, ref = 2)").coefficients) == ["k=0", "k=1", "k=3"]
    with pytest.raises(InputError, match="from 1 to 4"):
        fit("y ~ relevel(factor(k), ref = 0)")


def test_values_outside_levels_are_gaps():
    model = fit("y ~ factor(k, levels = c(3, 1, 2))")
    assert (model.rows, list(model.coefficients)) == ((ROWS.k > 0).sum(), ["k=1", "k=2"])


@pytest.mark.parametrize(
    ("plain", "scaled"), [("y ~ x + m", "y ~ scale(x) + m"), ("m ~ x", "m ~ scale(x)")]
)
def test_a_curve_is_learnt_before_rows_with_gaps_go(plain, scaled):
    slope = fit(plain).coefficients["x"]
    assert fit(scaled).coefficients["scale(x)"] == pytest.approx(slope * ROWS.x.std())


@pytest.mark.parametrize("right", ["{}", "({})^14", "w/({})"])
def test_a_product_of_too_many_terms_is_refused_before_any_row_is_read(right):
    names = [f"v{k}" for k in range(14)]
    empty = pd.DataFrame(columns=[*names, "w", "y"])
    with pytest.raises(InputError, match="over 10,000 terms"):
        fit(f"y ~ {right.format(('+' if '^' in right else '*').join(names))}", empty)
