"""How often the default 95% interval holds the truth, in simulated tables.

Each design returns a table and the options of its fit. The coefficient of x is always `TRUTH`.
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import signal, special

import steepest

TRUTH = 0.3
SAMPLES = 1000


def persistent(rng, shape, likeness):
    """Return series along the last axis, each value `likeness` times the last plus a shock."""
    shocks = rng.normal(size=shape)
    shocks[..., 0] /= np.sqrt(1 - likeness**2) if likeness < 1 else 1
    return signal.lfilter([1], [1, -likeness], shocks)


def line(x, noise, **columns):
    return pd.DataFrame({"x": x, "y": TRUTH * x + noise, **columns})


def clean(rng, rows=200):
    return line(rng.normal(size=rows), rng.normal(size=rows)), {}


def clean_and_small(rng):
    return clean(rng, 20)


def clean_with_many_terms(rng):
    table = line(
        rng.normal(size=300), rng.normal(size=300), kind=rng.choice(list("abcdefghijkl"), 300)
    )
    table = table.assign(a=rng.lognormal(size=300), b=rng.random(300) < 0.1)
    table = table.assign(subject=rng.integers(0, 60, 300), day=np.arange(300))
    return table, {"formula": "y ~ x + a + b + kind"}


def clean_logistic(rng):
    x = rng.normal(size=300)
    return pd.DataFrame({"x": x, "y": rng.binomial(1, special.expit(TRUTH * x))}), {
        "model": "logistic"
    }


def clean_counts(rng):
    x = rng.normal(size=300)
    return pd.DataFrame({"x": x, "y": rng.poisson(np.exp(TRUTH * x))}), {"model": "poisson"}


def clean_panel(rng):
    return panel(rng, 0.0)


def heavy_tails(rng):
    return line(rng.normal(size=200), rng.standard_t(3, 200)), {}


def variance_grows(rng):
    x = rng.lognormal(0, 0.6, 200)
    return line(x, x * rng.normal(size=200)), {}


def small_noisy_group(rng):
    x = (np.arange(200) < 25).astype(float)
    return line(x, (1 + 2 * x) * rng.normal(size=200)).sample(frac=1, random_state=rng), {}


def overdispersed_counts(rng):
    x = rng.normal(size=300)
    y = rng.poisson(10 * np.exp(TRUTH * x) * rng.gamma(2, 1 / 2, 300))
    return pd.DataFrame({"x": x, "y": y}), {"model": "poisson"}


def overdispersed_trials(rng):
    x = rng.normal(size=150)
    mean = special.expit(TRUTH * x)
    wins = rng.binomial(40, rng.beta(4 * mean, 4 * (1 - mean)))
    return pd.DataFrame({"x": x, "y": wins, "n": 40}), {"trials": "n"}


def fractional_survey_weights(rng):
    return clean(rng, 300)[0].assign(w=rng.lognormal(0, 1, 300)), {"weight": "w"}


def whole_survey_weights(rng):
    return clean(rng, 300)[0].assign(w=rng.integers(500, 5000, 300)), {"weight": "w"}


def repeated_subjects(rng, sizes=(8,) * 40, name="subject"):
    who = np.repeat(np.arange(len(sizes)), sizes)
    x, noise = rng.normal(size=(2, len(sizes)))[:, who] + rng.normal(size=(2, len(who))) * [
        [0.3],
        [1],
    ]
    return line(x, noise, **{name: who}).sample(frac=1, random_state=rng), {}


def few_unequal_schools(rng):
    return repeated_subjects(rng, (5, 5, 8, 10, 10, 15, 20, 30, 60, 100), "school")


def slopes_that_differ_by_subject(rng):
    who, x = np.repeat(np.arange(30), 12), rng.normal(size=360)
    return line(x, 0.7 * rng.normal(size=30)[who] * x + rng.normal(size=360), subject=who), {}


def repeated_yes_or_no(rng):
    """The subjects' chances vary about the true one, so that the truth is the mean effect."""
    who, x = np.repeat(np.arange(60), 8), rng.normal(size=60)
    mean = special.expit(TRUTH * x)
    y = rng.binomial(1, rng.beta(1.5 * mean, 1.5 * (1 - mean))[who])
    return pd.DataFrame({"x": x[who], "y": y, "subject": who}), {"model": "logistic"}


def time_series(rng, rows=300, likeness=0.7):
    return line(*persistent(rng, (2, rows), likeness)), {}


def short_time_series(rng):
    return time_series(rng, 80, 0.5)


def shuffled_time_series(rng):
    table = time_series(rng)[0].assign(date=pd.date_range("2020-01-01", periods=300))
    return table.sample(frac=1, random_state=rng), {}


def random_walks(rng):
    return time_series(rng, 300, 1.0)


def panel(rng, likeness=0.8):
    firm, year = np.divmod(np.arange(500), 10)
    x, noise = persistent(rng, (2, 50, 10), likeness).reshape(2, -1)
    table = line(x, noise + rng.normal(size=50)[firm], firm=firm, year=year)
    return table, {"formula": "y ~ x | firm + year"}


def one_treated_cluster(rng):
    table, options = panel(rng, 0.0)
    x = ((table.firm == 0) & (table.year >= 5)).astype(float)
    table = table.assign(x=x, y=table.y + TRUTH * (x - table.x))
    return table, options | {"cluster": "firm"}


DESIGNS = {
    "Clean": clean,
    "Clean, 20 rows": clean_and_small,
    "Clean, 14 terms, with subjects and days": clean_with_many_terms,
    "Clean, logistic": clean_logistic,
    "Clean counts": clean_counts,
    "A clean panel": clean_panel,
    "Heavy tails": heavy_tails,
    "Variance that grows with x": variance_grows,
    "A small, noisy group": small_noisy_group,
    "Overdispersed counts": overdispersed_counts,
    "Overdispersed trials": overdispersed_trials,
    "Fractional survey weights": fractional_survey_weights,
    "Whole survey weights": whole_survey_weights,
    "Repeated subjects": repeated_subjects,
    "Ten schools of 5 to 100 rows": few_unequal_schools,
    "Slopes that differ by subject": slopes_that_differ_by_subject,
    "Repeated yes or no": repeated_yes_or_no,
    "A time series": time_series,
    "A time series of 80 rows": short_time_series,
    "A shuffled time series, with dates": shuffled_time_series,
    "Two random walks": random_walks,
    "A panel with lasting shocks": panel,
    "One treated cluster": one_treated_cluster,
}


def by_statsmodels(table, options):
    """Return the interval from the call that a user of statsmodels would make."""
    formula = options["formula"].replace("| firm + year", "+ C(firm) + C(year)")
    if "trials" in options:
        model = smf.glm("y + I(n - y) ~ x", table, family=sm.families.Binomial())
    elif "model" in options:
        family = sm.families.Poisson if options["model"] == "poisson" else sm.families.Binomial
        model = smf.glm(formula, table, family=family())
    else:
        model = smf.wls(formula, table, weights=table.get("w", 1.0))
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": table.get("firm")}}
    return model.fit(**(clusters if "cluster" in options else {})).conf_int().loc["x"]


def holds_truth(interval):
    low, high = interval
    return bool(low <= TRUTH <= high)


def measure(design, samples, with_peer=True):
    """Return the shares of samples with an interval, covered, classical, and the peer's covered."""
    counts = np.zeros(4)
    for seed in range(samples):
        table, options = design(np.random.default_rng([seed, *design.__name__.encode()]))
        options = {"formula": "y ~ x"} | options
        model = steepest.fit_table(table, cv=0, **options)
        interval = model.intervals["x"]
        counts += (
            interval is not None,
            interval is not None and holds_truth(interval),
            model.errors["kind"] == "classical",
            with_peer and holds_truth(by_statsmodels(table, options)),
        )
    return dict(zip(("given", "covered", "classical", "peer"), (counts / samples).tolist()))


def coverage():
    for title, design in DESIGNS.items():
        shares = measure(design, SAMPLES)
        given = shares["given"]
        covered = f"{shares['covered'] / given:.1%}" if given else "–"
        yield title, f"{given:.1%} | {covered} | {shares['classical']:.1%} | {shares['peer']:.1%}"
