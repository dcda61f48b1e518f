"""A model with a coefficient for each row has a least loss of zero, and must still converge."""

import numpy as np
import pandas as pd
import pytest

from steepest import fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
COUNTS = [[200, 260], [200, 200], [5000, 5001], [1, 9999], [3, 70, 1234, 17]]


def arms(won):
    return pd.DataFrame({"arm": list("abcd")[: len(won)], "won": won, "n": 10_000})


@pytest.mark.parametrize("won", COUNTS)
@pytest.mark.parametrize("link", [None, "probit", "cloglog", "log", "identity"])
def test_two_row_ab_table_converges(won, link):
    model = fit_table(arms(won), formula="cbind(won, n - won) ~ arm", link=link, cv=0)
    assert model.status == "converged" and 0 <= model.fit["deviance"] < 1e-12
    assert model.predict(arms(won)) == pytest.approx(np.array(won) / 10_000, rel=1e-9)


@pytest.mark.parametrize("won", COUNTS)
@pytest.mark.parametrize(
    ("family", "link"),
    [
        *(
            (family, None)
            for family in ("linear", "poisson", "negbin", "gamma", "tweedie", "huber")
        ),
        *(("linear", "log"), ("poisson", "identity"), ("gamma", "identity")),
    ],
)
def test_so_does_a_saturated_fit_in_any_family(won, family, link):
    model = fit_table(arms(won), formula="won ~ arm", model=family, link=link, cv=0)
    assert model.status == "converged" and (model.fit["deviance"] or 0) >= 0
    assert model.predict(arms(won)) == pytest.approx(won, rel=1e-9)
