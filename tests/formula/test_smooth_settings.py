"""Each setting of `s()` is honoured or refused."""

import numpy as np
import pandas as pd
import pytest

from steepest import InputError, fit_table

X = np.linspace(0, 10, 120)
TABLE = pd.DataFrame({"x": X, "z": np.cos(7 * X), "g": list("abcd") * 30, "id": [1, 2, 3] * 40})
TABLE["y"] = np.sin(X) + (TABLE.g == "a") + TABLE.id + np.random.default_rng(0).normal(0, 0.3, 120)


def predictions(right):
    return fit_table(TABLE, formula=f"y ~ {right}", cv=0).predict(TABLE)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((f"s(x, bs='{basis}')", "s(x)") for basis in ("tp", "ts", "cr", "cs", "ps", "bs")),
        ("te(x, z, bs=c('cr', 'ps'))", "s(x, z)"),
        ("s(g, bs='re')", "re(g)"),
        ("s(x, bs='mpi')", "s(x, shape='increasing')"),
        ("s(x, bs='mpd')", "s(x, shape='decreasing')"),
        *((f"s(x, bs='{basis}')", "s(x, shape='cyclic')") for basis in ("cc", "cp")),
        ("s(x, by=g)", "g + s(x, by=g)"),
        ("s(id, bs='re')", "re(id)"),
    ],
)
def test_a_basis_that_is_offered(written, meant):
    assert predictions(written) == pytest.approx(predictions(meant))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *((f"s(x, bs='{basis}')", f"'{basis}' is not offered") for basis in ("cx", "ad", "no")),
        ("s(x, z, bs=c('cr', 'cc'))", "only a curve of one column"),
        ("s(x, z, by=g)", "only a curve of one column"),
        ("s(x, shape='convex')", "shape must be"),
        ("s(x, shape=increasing)", "in quotes"),
        ("s(x, shape='increasing', bs='mpd')", "two shapes"),
        ("s(x, period=3)", "needs shape='cyclic'"),
        ("s(x, bs='cc', period=0)", "above zero"),
        ("s(id, bs='cc', period=1)", "same value at each turn"),
        ("s(g, shape='increasing')", "does not hold numbers"),
        ("s(g, by=x)", "does not hold numbers"),
        ("s(x, by=x)", "another column"),
        ("s(x, by=2)", "another column"),
        ("s(x, by=factor(z))", "the limit is 50"),
        ("s(x, by=g):z", "cannot be crossed"),
        ("s(x, g, bs='fs')", "'fs' is not offered"),
        ("s(x, bs=3)", "not offered"),
        ("s(g, bs='re', by=x)", "no random slopes"),
        ("s(g, x, bs='re')", "no random slopes"),
        ("s(x, bs='re')", "not whole"),
        ("s(g, k=3)", "does not hold numbers"),
        ("s(g, bs='cr')", "does not hold numbers"),
        ("s(x, k=5, k=6)", "twice"),
        ("s(x, 5)", "k=10"),
        *((f"s(x, {setting})", "takes only") for setting in ("fx=TRUE", "sp=1", "m=1")),
    ],
)
def test_a_setting_that_is_not_offered(written, said):
    with pytest.raises(InputError, match=said):
        predictions(written)
