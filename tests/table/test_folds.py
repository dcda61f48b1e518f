"""No fold is predicted from a copy of itself, from its own subject, or from its future."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics, model_selection
from support import problem

from steepest import InputError, LinearRegression, fit_table

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def subjects(count=30, visits=8, width=20):
    rng = np.random.default_rng(0)
    own = np.repeat(rng.normal(size=(count, width + 1)), visits, axis=0)
    table = pd.DataFrame(own + 0.05 * rng.normal(size=own.shape)).add_prefix("c")
    table = table.assign(patient=np.repeat([f"p{k}" for k in range(count)], visits))
    return table.rename(columns={f"c{width}": "y"}).sample(frac=1, random_state=0)


def walks():
    table = pd.DataFrame(np.random.default_rng(4).normal(size=(120, 11)).cumsum(axis=0)).add_prefix(
        "c"
    )
    return table.rename(columns={"c10": "y"}).assign(day=pd.date_range("2020-01-01", periods=120))


def r2_over(splits, table):
    X, y = table.filter(regex=r"c\d"), table.y
    fits = [(linear_model.LinearRegression().fit(X.iloc[a], y.iloc[a]), b) for a, b in splits]
    predicted = np.concatenate([model.predict(X.iloc[b]) for model, b in fits])
    return metrics.r2_score(np.concatenate([y.iloc[b] for _, b in fits]), predicted)


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_groups_are_held_out_whole(memory):
    table = subjects()
    model = fit_table(table, "y", drop="patient", cv_group="patient", cv=30, memory=memory)
    splits = model_selection.LeaveOneGroupOut().split(table, groups=table.patient)
    assert model.metrics["cv"]["r2"] == pytest.approx(r2_over(splits, table))


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_time_goes_forward_whatever_the_order_of_the_file(memory):
    table = walks()
    right = r2_over(model_selection.TimeSeriesSplit(5).split(table), table)
    mixed = table.sample(frac=1, random_state=0)
    for rows, column in ((mixed, "day"), (table, "order")):
        model = fit_table(rows, "y", drop="day", cv_time=column, memory=memory)
        assert model.metrics["cv"]["r2"] == pytest.approx(right)


def test_the_test_rows_are_the_latest_and_searches_obey_too():
    table = walks()
    model = fit_table(table, "y", drop="day", cv_time="day", test=0.25)
    assert model.metrics["test"]["r2"] == pytest.approx(
        r2_over([(np.arange(90), np.arange(90, 120))], table)
    )
    chosen = [
        fit_table(subjects(), "y", drop="patient", alpha="cv", cv=0, **options).to_dict()["alpha"]
        for options in ({"shuffled_folds": True}, {"cv_group": "patient"}, {})
    ]
    assert chosen[2] == chosen[1]
    assert chosen[1] > 100 * chosen[0]
    assert fit_table(table, "y", cv_time="day", alpha="cv", test=0.2).metrics["cv"]["r2"] < 0.6


@pytest.mark.parametrize("options", [{}, {"drop": "patient"}], ids=str)
def test_rows_of_one_subject_are_held_out_together_unasked(options):
    model = fit_table(subjects(), "y", **options)
    told = fit_table(subjects(), "y", cv_group="patient")
    assert model.metrics["cv"] == pytest.approx(told.metrics["cv"])
    assert "--shuffled-folds" in str(model)
    assert fit_table(subjects(), "y", shuffled_folds=True, **options).metrics["cv"]["r2"] > 0.5


def test_rows_that_follow_in_time_are_predicted_forward_unasked():
    table = walks()
    right = r2_over(model_selection.TimeSeriesSplit(5).split(table), table)
    for rows in (table.sample(frac=1, random_state=0), table.drop(columns="day")):
        model = fit_table(rows, "y", features=[f"c{k}" for k in range(10)])
        assert model.metrics["cv"]["r2"] == pytest.approx(right)


def test_a_file_that_is_sorted_by_its_target_is_no_series():
    X, y = problem(n=300)
    model = fit_table(pd.DataFrame(X).assign(y=y).sort_values("y"))
    assert "Chosen" not in str(model)


def test_a_weight_of_k_is_k_copies():
    X, y = problem(n=40, d=15)
    counts = np.random.default_rng(0).integers(1, 6, 40)
    table = pd.DataFrame(X).assign(k=counts, y=y)
    weighted = fit_table(table, weight="k", alpha="cv")
    copied = fit_table(table.loc[table.index.repeat(counts)], drop="k", alpha="cv")
    assert copied.metrics["cv"] == pytest.approx(weighted.metrics["cv"])
    assert "duplicates" in " ".join(copied.cautions)
    copies = LinearRegression(alpha="cv").fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert copies.coef_ == pytest.approx(LinearRegression(alpha="cv").fit(X, y, counts).coef_)


def test_a_table_of_counts_is_judged_like_its_rows():
    table = pd.DataFrame({"g": list("aabbcc"), "k": [300, 100, 80, 320, 210, 190], "y": [0, 1] * 3})
    counted = fit_table(table, weight="k", test=0.2).metrics
    rows = fit_table(table.loc[table.index.repeat(table.k)], drop="k", test=0.2).metrics
    for part in ("cv", "test"):
        for name in ("accuracy", "log_loss", "auc"):
            assert counted[part][name] == pytest.approx(rows[part][name], abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv_group": "one"}, "too few values"),
        ({"cv_time": "patient"}, "numbers or dates"),
        ({"cv_time": "c0", "cv_group": "patient"}, "only one"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        fit_table(subjects().assign(one=1), "y", **options)
