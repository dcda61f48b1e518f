"""Cox, conditional logistic and ordinal regression, with their errors, beside R's own."""

import tempfile
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import outside
from benchmarks.tables import _row, _warm_seconds
from steepest import fit_table

TERMS = " + ".join(f"x{j}" for j in range(20))
RACES = {
    "Cox": (f"Surv(time, event) ~ {TERMS}", "coxph", ""),
    "Conditional logistic, sets of 5": (f"case ~ {TERMS} + strata(set)", "clogit", ""),
    "Ordinal, 5 classes": (f"ordered(grade) ~ {TERMS}", "polr", ", Hess = TRUE"),
}


def outcomes(rows=500_000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 20)), columns=TERMS.split(" + "))
    scores = table.to_numpy() @ rng.normal(0, 0.15, 20)
    failure, censoring = rng.exponential(np.exp(-scores)), rng.exponential(2, rows)
    utilities = (scores + rng.gumbel(size=rows)).reshape(-1, 5)
    return table.assign(
        time=np.minimum(failure, censoring),
        event=(failure < censoring).astype(int),
        set=np.arange(rows) // 5,
        case=(utilities == utilities.max(axis=1, keepdims=True)).ravel().astype(int),
        grade=np.searchsorted([-1.5, -0.5, 0.5, 1.5], scores + rng.logistic(size=rows)),
    )


def races():
    table = outcomes()
    with tempfile.NamedTemporaryFile() as file:
        table.to_numpy(float).T.tofile(file.name)
        for title, (formula, function, options) in RACES.items():
            ours = _warm_seconds(partial(fit_table, table, formula=formula, cv=0))
            call = f"{function}({formula}, rows{options})"
            peer = outside.in_r(outside.JOINT, file.name, ",".join(table), call)
            yield f"{title}, 500,000 × 20", _row(10, ours, {f"R's {function}": peer})
