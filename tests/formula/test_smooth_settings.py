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
        ("s(id, bs='re')", "re(id)"),
    ],
)
def test_a_basis_that_is_offered(written, meant):
    assert predictions(written) == pytest.approx(predictions(meant))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *((f"s(x, bs='{basis}')", f"'{basis}' is not offered") for basis in ("mpi", "cc", "no")),
        ("s(x, z, bs=c('cr', 'cc'))", "'cc' is not offered"),
        ("s(x, g, bs='fs')", "'fs' is not offered"),
        ("s(x, bs=3)", "not offered"),
        ("s(g, bs='re', by=x)", "for random slopes"),
        ("s(g, x, bs='re')", "for random slopes"),
        ("s(x, bs='re')", "not whole"),
        ("s(g, k=3)", "does not hold numbers"),
        ("s(g, bs='cr')", "does not hold numbers"),
        ("s(x, k=5, k=6)", "twice"),
        ("s(x, 5)", "k=10"),
        *((f"s(x, {setting})", "takes only") for setting in ("by=g", "fx=TRUE", "sp=1", "m=1")),
    ],
)
def test_a_setting_that_is_not_offered(written, said):
    with pytest.raises(InputError, match=said):
        predictions(written)
