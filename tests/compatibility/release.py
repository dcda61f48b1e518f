"""The cases that pin a release, and the script that records them.

To record a release, install it and run this file with an empty folder as its argument.
`test_release.py` then holds every later version to what was recorded.
"""

import contextlib
import inspect
import io
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.datasets import dump_svmlight_file

import steepest
from steepest import (
    Adaline,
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
}
MODELS = {
    "regression": ("table.csv", {"target": "price", "weight": "weight", "drop": "grade"}),
    "classes": ("table.csv", {"target": "grade", "features": "area,town"}),
    "adaline": ("table.csv", {"target": "sold", "features": "area,town", "model": "adaline"}),
    "dates": ("table.csv", {"target": "price", "features": "day,area", "degree": 4}),
    "libsvm": ("table.libsvm", {"alpha": 0.01}),
}
# For each checkpoint: the options, and the number of epochs after which the job was killed.
CHECKPOINTS = {
    "in-a-fold": ({"target": "price", "solver": "sgd", "tol": 0, "epochs": 4}, 12),
    "in-a-search": ({"target": "sold", "solver": "batch", "epochs": 2, "alpha": [1, 0.1]}, 14),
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
        }
    )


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
        found["errors"] = model.summary(X[FIRST], y[FIRST]).standard_errors
    if not model.cv_curves_:
        found["continued"] = model.partial_fit(X[REST], y[REST]).coef_
    return {name: np.ravel(values).tolist() for name, values in found.items()}


def epochs_of(options, table, folder, most=None):
    """Run a job with checkpoints, killing it after `most` epochs. List the epochs that ran."""
    seen = []

    def count(topic, text, _):
        if topic == "epoch":
            if len(seen) == most:
                raise KeyboardInterrupt
            seen.append(text.partition(",")[0])

    with progress.listening(count), contextlib.suppress(KeyboardInterrupt):
        return seen, fit_table(table, checkpoint=folder, **options, **JOB)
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
    from steepest.solvers import checkpoint

    table = made_up_table()
    table.to_csv(folder / "table.csv", index=False)
    columns = table[["area", "rooms", "weight"]].fillna(0)
    dump_svmlight_file(columns, table.sold == "yes", str(folder / "table.libsvm"))
    expected = {"estimators": {}, "models": {}, "checkpoints": {}}
    for name, (model, target, method) in ESTIMATORS.items():
        X, y = rows(folder, target)
        getattr(model, method)(X[FIRST], y[FIRST])
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        if name == "linear":
            (folder / "summary.pickle").write_bytes(pickle.dumps(model.summary(X[FIRST], y[FIRST])))
        expected["estimators"][name] = behaviour(model, X, y)
    with contextlib.chdir(folder):  # so that no file records where it was made
        for name, (file, options) in MODELS.items():
            model = fit_table(file, **options)
            model.save(f"{name}.json")
            predictions = model.predict(file).tolist()
            expected["models"][name] = model.to_dict() | {"predictions": predictions}
            if name == "classes":
                Path("table-model.pickle").write_bytes(pickle.dumps(model))
        checkpoint._LEAST_SECONDS = checkpoint._WORK_PER_SAVE = 0
        for name, (options, most) in CHECKPOINTS.items():
            epochs_of(options, "table.csv", name, most)
            every, model = epochs_of(options, "table.csv", None)
            expected["checkpoints"][name] = {"epochs": every[most:], "metrics": model.metrics}
    expected["surface"] = surface(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(Path(sys.argv[1]).resolve())
