"""Options drawn at random must be refused, or else agree with another route to the same model."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from steepest import InputError, fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
FAMILIES = [
    {"model": "linear"},
    {"model": "linear", "link": "log"},
    {"model": "huber"},
    {"model": "logistic"},
    {"model": "logistic", "link": "probit"},
    {"model": "logistic", "link": "cloglog"},
    {"model": "logistic", "firth": True},
    {"model": "poisson"},
    {"model": "poisson", "exposure": "years"},
    {"model": "poisson", "link": "identity"},
    {"model": "negbin"},
    {"model": "gamma"},
    {"model": "tweedie", "power": 1.3},
]
TERMS = ["z", "ns(z, 3)", "poly(z, 2)", "s(z)", "z + re(h)", "z*h", "z + offset(years / 9)"]
EFFECTS = ["", " + g", " | g", " | g + k", " | g^k"]
PENALTIES = [{}, {}, {}, {"alpha": 0.02}, {"alpha": 0.01, "l1_ratio": 1.0}]
ERRORS = [{}, {}, {"robust": "HC1"}, {"robust": "HC3"}, {"cluster": "site"}]
SOLVERS = [{}, {}, {}, {"solver": "newton"}, {"solver": "lbfgs"}]


def crossing(seed):
    rng, n = np.random.default_rng(seed), 500
    options = {}
    for choices in (FAMILIES, PENALTIES, ERRORS, SOLVERS):
        options |= choices[rng.integers(len(choices))]
    options["formula"] = f"y ~ x + {rng.choice(TERMS)}{rng.choice(EFFECTS)}"
    table = pd.DataFrame(rng.uniform(-1, 1, (n, 2)), columns=["x", "z"])
    for name, levels in (("g", "abcde"), ("h", "pqr"), ("k", "uv")):
        table[name] = rng.choice(list(levels), n)
    score = (
        0.5 * table.x + 0.5 * np.sin(3 * table.z) + 0.4 * (table.g < "c") - 0.3 * (table.h > "p")
    )
    draws = {
        "logistic": rng.binomial(1, special.expit(score)),
        "poisson": rng.poisson(20 * np.exp(score)),  # which keeps the identity link off zero
        "negbin": rng.negative_binomial(3, 1 / (1 + np.exp(score))),
    }
    return options, table.assign(
        y=draws.get(options["model"], rng.gamma(5, np.exp(score))),
        years=rng.uniform(1, 2, n),
        site=rng.integers(0, 40, n),
        copies=rng.integers(1, 4, n),
    )


def means(model, table):
    return model.predict_proba(table)[:, 1] if model.classes else model.predict(table)


def reason_to_refuse(options):
    """These are all the refusals that the docs list."""
    is_additive = "s(z)" in options["formula"].replace("ns(", "") or "re(" in options["formula"]
    is_own = "alpha" in options or options.get("solver") == "lbfgs"
    if "firth" in options and (is_additive or "|" in options["formula"] or "alpha" in options):
        return "(?i)firth"
    if "firth" in options and options.get("solver") == "lbfgs":
        return "firth"
    if is_additive and is_own:
        return "their own penalties"
    return None


@pytest.mark.parametrize(
    "seed",
    range(100),
)
def test_weighted_rows_in_memory_equal_their_copies_streamed(seed, tmp_path):
    options, table = crossing(seed)
    if reason := reason_to_refuse(options):
        with pytest.raises(InputError, match=reason):
            fit_table(table, **options)
        return
    weighted = fit_table(table, weight="copies", cv=2, **options)
    table.loc[table.index.repeat(table.copies)].to_csv(tmp_path / "rows.csv", index=False)
    fit_table(tmp_path / "rows.csv", memory="40kB", cv=0, **options).save(tmp_path / "model.json")
    copies = load(tmp_path / "model.json")
    assert weighted.status == copies.status == "converged"
    assert weighted.metrics["cv"]
    assert means(weighted, table) == pytest.approx(means(copies, table), rel=2e-3, abs=1e-4)
    if "alpha" not in options:
        assert weighted.standard_errors["x"] == pytest.approx(copies.standard_errors["x"], rel=1e-3)
