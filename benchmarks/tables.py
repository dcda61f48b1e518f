"""A table with many levels, from the data frame to standard errors."""

import glum
import numpy as np

from benchmarks import data
from benchmarks.measuring import median_seconds
from steepest import fit_table

FEATURES = [*(f"x{j}" for j in range(6)), *(f"c{j}" for j in range(6))]


def policies():
    table = data.policies()
    X = table[FEATURES]
    for title, model, family, target in (
        ("Least squares", "linear", "normal", "cost"),
        ("Logistic", "logistic", "binomial", "lapsed"),
        ("Poisson", "poisson", "poisson", "claims"),
    ):
        exposure = "exposure" if model == "poisson" else None
        offset = exposure and np.log(table[exposure])
        peer = glum.GeneralizedLinearRegressor(alpha=0, family=family, drop_first=True)

        def ours(model=model, target=target, exposure=exposure):
            fit_table(table, target, model=model, features=FEATURES, exposure=exposure, cv=0)

        def fit(peer=peer, y=table[target], offset=offset):
            peer.fit(X, y, offset=offset)

        def errors(peer=peer, y=table[target], offset=offset):
            peer.std_errors(X, y, offset=offset, robust=False)

        ours(), fit()  # to warm up
        mine, fitted, extra = (median_seconds(work, 1.0) for work in (ours, fit, errors))
        yield (
            title,
            f"{mine:.2f} s | {fitted:.2f} s | {fitted + extra:.2f} s | "
            f"**{(fitted + extra) / mine:.1f}×**",
        )
