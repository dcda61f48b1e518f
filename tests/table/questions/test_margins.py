"""Average marginal effects of a table's columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from steepest import fit_table


def test_margin_of_a_zero_one_column_is_the_change_from_zero_to_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"exposed": 1 * (rng.random(900) < 0.1), "age": rng.normal(size=900)})
    table["ill"] = 1 * (3 * table.exposed + table.age - 3 + rng.logistic(size=900) > 0)
    margins = fit_table(table, formula="ill ~ exposed + age", margins=True, cv=0).margins
    expected = smf.logit("ill ~ exposed + age", table).fit(disp=0).get_margeff(dummy=True)
    effects, errors = np.array([list(margin.values()) for margin in margins.values()]).T
    assert effects == pytest.approx(expected.margeff, rel=1e-5)
    assert errors == pytest.approx(expected.margeff_se, rel=1e-5)
