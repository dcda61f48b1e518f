"""Mixed, survival, ordinal, quantile and instrumented models, with errors, beside their peers."""

import tempfile
from functools import partial

import fereg
import numpy as np
import pandas as pd

from benchmarks import data, outside
from benchmarks.tables import _race, _row, _warm_seconds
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
            peer = outside.in_r(outside.MODEL, file.name, ",".join(table), call)
            yield f"{title}, 500,000 × 20", _row(10, ours, {f"R's {function}": peer})
        formula = f"time ~ {TERMS}"
        ours = _warm_seconds(partial(fit_table, table, formula=formula, quantile=0.5, cv=0))
        call = f"quantreg::rq({formula}, 0.5, rows, method = 'pfn')"
        peer = outside.in_r(outside.MODEL, file.name, ",".join(table), call)
        yield "Median, 500,000 × 20", _row(2, ours, {"R's rq by pfn, without errors": peer})


def visits():
    table, terms = data.visits(), "x0 + x1 + x2 + x3 + x4"
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        for title, formula, function in (
            ("random slopes", f"pressure ~ {terms} + (1 + x0 | patient)", "lmer"),
            ("crossed groups", f"wait ~ {terms} + (1 | patient) + (1 | clinic)", "lmer"),
            ("mixed logistic", f"relapsed ~ {terms} + (1 | patient)", "glmer"),
        ):
            ours = _warm_seconds(partial(fit_table, table, formula=formula, cv=0))
            peer = outside.in_r(outside.LME4, file.name, formula, function)
            yield f"Visits, {title}", _row(10, ours, {f"lme4's {function}": peer})


def instruments():
    table, rng = data.panel(), np.random.default_rng(1)
    table["z"] = table.x0 + rng.normal(size=len(table))
    formula = "pay ~ x1 + x2 + x3 + x4 | worker + firm + year | x0 ~ z"
    ours = partial(fit_table, table, formula=formula, cluster="firm", cv=0)
    peer = partial(fereg.feols, formula, table, {"CRV1": "firm"})
    yield "Panel, with an instrument", _race(1.5, ours, "fereg", peer, table.drop(columns="count"))
