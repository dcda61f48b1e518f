"""The cases that pin a release, and the script that records them.

To record a release, install it and run this file with an empty folder as its argument.
`test_release.py` then holds every later version to what was recorded.
"""

import contextlib
import decimal
import inspect
import io
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import typer
from sklearn.datasets import dump_svmlight_file

import steepest
from steepest import (
    Adaline,
    AutoClassifier,
    AutoRegressor,
    GradientDescent,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    fit_table,
    progress,
)
from steepest.cli import app

FIRST, REST = slice(0, 60), slice(60, None)

# For each pickle: the estimator, its target, and the method that trained it on the FIRST rows.
ESTIMATORS = {
    "linear": (LinearRegression(), "price", "fit"),
    "linear-searched": (LinearRegression(alpha=[0, 0.1, 9], degree=[1, 2]), "price", "fit"),
    "linear-half-way": (LinearRegression(degree=2), "price", "partial_fit"),
    "linear-batch": (LinearRegression(solver="batch"), "price", "fit"),
    "logistic": (LogisticRegression(class_weight={"no": 2}), "sold", "fit"),
    "softmax": (LogisticRegression(alpha=0.01), "grade", "fit"),
    "logistic-squared": (LogisticRegression(loss="squared", alpha=0.01), "grade", "fit"),
    "logistic-half-way": (LogisticRegression(), "grade", "partial_fit"),
    "adaline": (Adaline(), "sold", "fit"),
    "adaline-half-way": (
        Adaline(solver=GradientDescent(batch_size=8, momentum=0.5)),
        "grade",
        "partial_fit",
    ),
    "perceptron": (Perceptron(max_iter=5), "grade", "fit"),
    "firth": (LogisticRegression(firth=True, alpha=0), "sold", "fit"),
    "poisson": (steepest.PoissonRegression(), "visits", "fit"),
    "poisson-half-way": (steepest.PoissonRegression(), "visits", "partial_fit"),
    "negbin": (steepest.NegativeBinomialRegression(), "visits", "fit"),
    "gamma": (steepest.GammaRegression(), "price", "fit"),
    "tweedie": (steepest.TweedieRegression(power=1.3), "visits", "fit"),
    "huber": (steepest.HuberRegression(), "price", "fit"),
    "binomial": (steepest.BinomialRegression(), "share", "fit"),
}
# Pickles of estimators that take a frame with labels: each with its columns and its target.
ON_FRAMES = {
    "categories": (LinearRegression(), ["area", "town", "dose", "moment", "owned"], "price"),
    "two-targets": (LinearRegression(), ["area", "year"], ["price", "visits"]),
    "auto-regressor": (AutoRegressor(), ["area", "town", "rooms", "owned"], "price"),
    "auto-classifier": (AutoClassifier(), ["area", "town", "year"], "grade"),
}
MODELS = {
    "regression": ("table.csv", {"target": "price", "weight": "weight", "drop": "grade"}),
    "classes": ("table.csv", {"target": "grade", "features": "area,town"}),
    "adaline": ("table.csv", {"target": "sold", "features": "area,town", "model": "adaline"}),
    "dates": ("table.csv", {"target": "price", "features": "day,area", "degree": 4}),
    "libsvm": ("table.libsvm", {"alpha": 0.01}),
    "formula": ("table.csv", {"formula": "log(price) ~ area * town + C(rooms, ref=3) + C(code)"}),
    "expressions": (
        "table.csv",
        {
            "formula": "price ~ I(town %in% c('Ash', 'elm')) + I(0 < area < 1) + I(2 * year % 7) + "
            "is.na(rooms) + I(year + 1 in (1, 2)) + factor(weekday(day)) + I(town != 'Oak'):area",
            "missing": "impute",
        },
    ),
    "curves": ("table.csv", {"formula": "price ~ poly(area, 3) + ns(year, 3) + bs(day, 4)"}),
    "smooths": ("table.csv", {"formula": "price ~ s(area) + re(town) + s(area, year)"}),
    "auto": ("table.csv", {"target": "sold", "features": "area,year,town,day", "auto": True}),
    "text": ("table.csv", {"formula": "price ~ area + text(review)"}),
    "fixed-effects": ("table.csv", {"formula": "price ~ area | town + weight", "cluster": "year"}),
    "fixed-codes": ("table.csv", {"formula": "visits ~ area | code", "model": "poisson"}),
    "fixed-pairs": ("table.csv", {"formula": "sold ~ area | town^weight"}),
    "exposure": (
        "table.csv",
        {"target": "visits", "features": "area,town", "model": "negbin", "exposure": "weight"},
    ),
    "trials": ("table.csv", {"formula": "cbind(visits, weight) ~ area + offset(year / 1e4)"}),
    "kept-case": ("table.csv", {"formula": "price ~ gene | town", "keep_case": True}),
    "merged-case": ("table.parquet", {"formula": "price ~ area + gene + region"}),
    "typed-levels": (
        "table.parquet",
        {
            "formula": "price ~ owned + factor(moment) + factor(fee) + dose + factor(stay) + "
            "hour(zoned) + I(owned & area > 0)"
        },
    ),
    "typed-effects": ("table.parquet", {"formula": "price ~ area | moment + owned + dose + fee"}),
    "stata": ("table.dta", {"formula": "left ~ area + district + month + factor(quarter)"}),
    "stata-effects": ("table.dta", {"formula": "area ~ I(left == 'Left') | district"}),
}
PICKLED_MODELS = {
    "classes": "table-model.pickle",
    **{
        name: f"{name}-model.pickle" for name in ("expressions", "fixed-effects", "smooths", "text")
    },
}
# For each checkpoint: the options, and the number of epochs after which the job was killed.
CHECKPOINTS = {
    "in-a-fold": ({"target": "price", "solver": "sgd", "tol": 0, "epochs": 4}, 12),
    "in-a-search": ({"target": "sold", "solver": "batch", "epochs": 2, "alpha": [1, 0.1]}, 14),
    "typed": (
        {
            "target": "sold",
            "features": "area,town,gene,owned,dose,band",
            "cv_group": "code",
            "solver": "sgd",
            "tol": 0,
            "epochs": 4,
            "file": "table.parquet",
        },
        6,
    ),
}
JOB = {"features": "area,town", "cv": 2, "memory": "1GB"}


def made_up_table(n=100):
    rng = np.random.default_rng(0)
    area, year = rng.normal(0, 1, n).round(3), rng.integers(1990, 2020, n)
    town = rng.choice(["Ash", "Elm", "Oak"], n)
    score = area + (year - 2005) / 10 + (town == "Oak") + rng.normal(0, 1, n)
    return pd.DataFrame(
        {
            "area": area,
            "year": year,
            "town": np.where(np.arange(n) % 11 == 3, None, town),
            "rooms": np.where(np.arange(n) % 13 == 5, np.nan, rng.integers(1, 6, n)),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
            "weight": rng.integers(1, 4, n),
            "sold": np.where(score + rng.logistic(size=n) > 0, "yes", "no"),
            "grade": np.array(["a", "b", "c"])[np.digitize(score + rng.normal(0, 1, n), [0, 1])],
            "price": (100 + 10 * score).round(2),
            "visits": rng.negative_binomial(3, 3 / (3 + np.exp(1 + score / 3))),
            "share": rng.beta(2, 3, n).round(2),
            "code": rng.choice(["007", "1.10", "X1", "x2", "Y3"], n),
            "gene": rng.choice(["AA", "Aa", "aa", "BB"], n),
            "review": [
                f"{'fine' if each > 0 else 'poor'} house on street{k % 7}"
                for k, each in enumerate(score)
            ],
        }
    )


def with_types(table):
    """The same rows, with columns of the types that a text file does not have."""
    rng, n = np.random.default_rng(1), len(table)
    return table.assign(
        town=pd.Categorical(table.town, ["Oak", "Ash", "Elm"]),
        owned=rng.random(n) < 0.5,
        moment=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3, n) * 12, "h"),
        zoned=pd.date_range("2024-03-01", periods=n, freq="7h", tz="America/New_York"),
        fee=rng.choice([decimal.Decimal(text) for text in ("1.50", "2.00", "0.10")], n),
        dose=pd.Categorical(rng.choice(np.float32([0.1, 0.2, 0.5]), n)),
        stay=pd.to_timedelta(rng.integers(1, 4, n) * 20, "h"),
        region=rng.choice(["NA", "EU", "SA"], n),
        band=rng.choice(["5-9", "10-14", "15+"], n),
    )


def write_stata(table, path):
    rng, n = np.random.default_rng(2), len(table)
    coded = table[["area"]].assign(
        left=(table.sold == "yes") * 1,
        district=rng.integers(1, 5, n),
        month=rng.integers(700, 760, n),
        quarter=rng.integers(240, 243, n),
    )
    labels = {
        "left": {0: "Stayed", 1: "Left"},
        "district": {1: "South", 2: "North", 3: "Other", 4: "Other"},
    }
    formats = {"month": "%tm", "quarter": "%tq"}
    pyreadstat.write_dta(coded, str(path), variable_value_labels=labels, variable_format=formats)


def frame_for(folder, name):
    _, columns, target = ON_FRAMES[name]
    table = pd.read_parquet(folder / "table.parquet")
    labels = [column for column in ("dose", "moment", "owned") if column in columns]
    return table[columns].astype(dict.fromkeys(labels, "category")), table[target]


def rows(folder, target):
    table = pd.read_csv(folder / "table.csv")
    return table[["area", "year"]], table[target]


def behaviour(model, X, y):
    """What a fitted estimator shows and predicts, and where another chunk of rows takes it."""
    found = {
        "predictions": model.predict(X),
        "coef": model.coef_,
        "outcome": [model.outcome_.status, model.outcome_.solver, model.outcome_.message],
        "losses": model.trace_.loss,
        "chosen": [model.alpha_, model.degree_, model.n_iter_],
        "curves": [loss for curve in model.cv_curves_.values() for loss in curve.loss],
    }
    if hasattr(model, "predict_proba"):
        found["probabilities"] = model.predict_proba(X)
    if hasattr(model, "summary"):
        has_choice = "classical" in inspect.signature(model.summary).parameters
        options = {"classical": True} if has_choice and not model.class_weight else {}
        found["errors"] = model.summary(X[FIRST], y[FIRST], **options).standard_errors
    if not (model.cv_curves_ or getattr(model, "firth", False)):
        found["continued"] = model.partial_fit(X[REST], y[REST]).coef_
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def epochs_of(options, data_folder, folder, most=None):
    """Run a job with checkpoints, killing it after `most` epochs. List the epochs that ran."""
    seen, options = [], JOB | options
    table = Path(data_folder, options.pop("file", "table.csv"))

    def count(topic, text, _):
        if topic == "epoch":
            if len(seen) == most:
                raise KeyboardInterrupt
            seen.append(text.partition(",")[0])

    with progress.listening(count), contextlib.suppress(KeyboardInterrupt):
        return seen, fit_table(table, checkpoint=folder, **options)
    return seen, None


def _parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def _members(value):
    """Public attributes, with the parameters of those that steepest's own methods take."""
    found = {}
    for name in dir(value):
        member = getattr(type(value), name, None)
        own = inspect.isfunction(member) and member.__module__.startswith("steepest")
        if not name.startswith(("_", "set_")) and (own or not callable(member)):
            found[name] = _parameters(member) if own else []
    return found


def _keys(value, prefix=""):
    for key, inner in value.items():
        yield prefix + key
        if key == "metrics" or (prefix and isinstance(inner, dict)):
            yield from _keys(inner, f"{prefix}{key}.")


def _printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        app([*map(str, arguments), "--json"], standalone_mode=False)
    return {key: [] for key in _keys(json.loads(out.getvalue()))}


def surface(folder):
    """Every public name, with its parameters if it has any."""
    found = {}
    for module in (steepest, steepest.plot, steepest.textbook):
        named = {name: getattr(module, name) for name in module.__all__}
        found[module.__name__] = {
            name: _parameters(each) if callable(each) and not _is_exception(each) else []
            for name, each in named.items()
        }
    (X, y), labels = rows(folder, "price"), rows(folder, "sold")[1]
    linear = LinearRegression(alpha=[0, 1]).fit(X, y)
    results = [
        linear,
        *(kind(max_iter=3).fit(X, labels) for kind in (LogisticRegression, Adaline, Perceptron)),
        linear.outcome_,
        linear.trace_,
        linear.cv_curves_["alpha"],
        linear.summary(X, y),
        GradientDescent(),
        steepest.separability(X, labels),
        steepest.explain(linear, X, y),
        steepest.check(steepest.textbook.AdalineGD),
        steepest.load(folder / "regression.json"),
    ]
    found |= {type(each).__name__: _members(each) for each in results}
    for name, command in typer.main.get_command(app).commands.items():
        flags = (flag for each in command.params for flag in each.opts + each.secondary_opts)
        found[f"steepest {name}"] = {flag: [] for flag in flags if flag.startswith("-")}
    for name in ("regression", "classes"):
        table, target = folder / "table.csv", MODELS[name][1]["target"]
        found[f"fit JSON, {name}"] = _printed("fit", table, "--target", target, "--test", "0.2")
        found[f"evaluate JSON, {name}"] = _printed("evaluate", folder / f"{name}.json", table)
    return found


def _is_exception(value):
    return isinstance(value, type) and issubclass(value, Exception)


def record(folder):
    from steepest.fitting.solvers import checkpoint

    table = made_up_table()
    table.to_csv(folder / "table.csv", index=False)
    with_types(table).to_parquet(folder / "table.parquet")
    write_stata(table, folder / "table.dta")
    columns = table[["area", "rooms", "weight"]].fillna(0)
    dump_svmlight_file(columns, table.sold == "yes", str(folder / "table.libsvm"))
    expected = {"estimators": {}, "on frames": {}, "models": {}, "checkpoints": {}}
    for name, (model, target, method) in ESTIMATORS.items():
        X, y = rows(folder, target)
        getattr(model, method)(X[FIRST], y[FIRST])
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        if name == "linear":
            (folder / "summary.pickle").write_bytes(pickle.dumps(model.summary(X[FIRST], y[FIRST])))
        expected["estimators"][name] = behaviour(model, X, y)
    for name, (model, *_) in ON_FRAMES.items():
        X, y = frame_for(folder, name)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model.fit(X, y)))
        expected["on frames"][name] = np.ravel(model.predict(X)).tolist()
    with contextlib.chdir(folder):  # so that no file records where it was made
        for name, (file, options) in MODELS.items():
            model = fit_table(file, **options)
            model.save(f"{name}.json")
            predictions = model.predict(file).tolist()
            expected["models"][name] = model.to_dict() | {"predictions": predictions}
            if model.model == "logistic":
                expected["models"][name]["probabilities"] = model.predict_proba(file)[
                    :, -1
                ].tolist()
            if name == "formula":
                expected["models"][name]["ends"] = model.predict_interval(file).ravel().tolist()
            if name in PICKLED_MODELS:
                Path(PICKLED_MODELS[name]).write_bytes(pickle.dumps(model))
        checkpoint._LEAST_SECONDS = checkpoint._WORK_PER_SAVE = 0
        for name, (options, most) in CHECKPOINTS.items():
            epochs_of(options, ".", name, most)
            every, model = epochs_of(options, ".", None)
            expected["checkpoints"][name] = {"epochs": every[most:], "metrics": model.metrics}
    expected["surface"] = surface(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(Path(sys.argv[1]).resolve())
