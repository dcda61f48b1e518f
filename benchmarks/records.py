"""Scoring one raw record, beside a scikit-learn pipeline with a one-hot encoder and a scaler."""

import timeit

import pandas as pd
from sklearn import compose, linear_model, pipeline, preprocessing

from steepest import fit_table

_NAMES = [*(f"column {k}" for k in range(1, 15)), "income"]


def _seconds_each(score, records):
    return min(timeit.repeat(lambda: list(map(score, records)), number=1, repeat=5)) / len(records)


def one_record(adult):
    table = pd.read_csv(adult, names=_NAMES, skipinitialspace=True)
    X, y = table.drop(columns="income"), table.income
    numbers = list(X.select_dtypes("number"))
    encoder = compose.make_column_transformer(
        (preprocessing.StandardScaler(), numbers),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore"),
    )
    peer = pipeline.make_pipeline(encoder, linear_model.LogisticRegression(max_iter=500)).fit(X, y)
    records = X[:200].to_dict("records")
    theirs = _seconds_each(lambda record: peer.predict_proba(pd.DataFrame([record])), records)
    yield "scikit-learn's pipeline", f"{theirs * 1e6:,.0f} µs | 1×"
    for name, auto in (("Plain model", False), ("`--auto` model", True)):
        model, module = fit_table(table, auto=auto, cv=0), {}
        exec(model.export(to="python"), module)
        for way, score in (("`predict_proba`", model.predict_proba), ("module", module["predict"])):
            ours = _seconds_each(score, records)
            yield f"{name}, {way}", f"{ours * 1e6:,.0f} µs | {theirs / ours:.0f}×"
