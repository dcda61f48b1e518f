"""`i()`, `cut` and its kin give R's answers on public tables, and shaped curves are near R's."""

import json

import numpy as np
import pytest
from record_terms import CASES, table
from support import FIXTURES

from steepest import fit_table, load

pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")
ANSWERS = json.loads((FIXTURES / "r_terms.json").read_text())


def cases(kind):
    ids = [case[1] for case in CASES[kind]]
    return pytest.mark.parametrize(
        ("name", "formula", "options"), [case[:3] for case in CASES[kind]], ids=ids
    )


def assert_same_table(model, answer):
    frame = model.to_frame()
    assert frame["estimate"].tolist() == pytest.approx(answer["estimates"], rel=1e-5)
    assert frame["std_error"].tolist() == pytest.approx(answer["errors"], rel=1e-4)


@cases("events")
def test_an_event_study_is_fixests(name, formula, options, tmp_path):
    fit_table(table(name), formula=formula, cv=0, **options).save(tmp_path / "m.json")
    model, answer = load(tmp_path / "m.json"), ANSWERS[formula]
    assert_same_table(model, answer)
    (test,) = model.to_dict()["event_studies"].values()
    assert test["df"] == len(test["before"]) == answer["df1"]
    # fixest divides a chi-squared by its degrees of freedom too.
    statistic = test["statistic"] / (1 if test["residual_df"] else test["df"])
    assert statistic == pytest.approx(answer["stat"], rel=1e-4)
    assert test["residual_df"] in (None, answer["df2"])


@cases("linear")
def test_the_coefficients_and_bands_are_rs(name, formula, options):
    model, answer = fit_table(table(name), formula=formula, cv=0, **options), ANSWERS[formula]
    assert_same_table(model, answer)
    for ours, theirs in zip(model.coefficients, answer["names"][1:]):
        if ours.startswith("cut") and ")=" in ours:
            assert theirs.endswith(ours.rpartition(")=")[2])


@cases("curves")
def test_a_curve_is_like_rs_and_predicts_as_well(name, formula, options):
    """The bases and penalties differ, so the curves can agree only as two estimates do."""
    rows, answer = table(name), ANSWERS[formula]

    def predictions(training, asked):
        model = fit_table(training, formula=formula, cv=0, classical=True, **options)
        assert model.status == "converged"
        return model.predict_proba(asked)[:, 1] if model.classes else model.predict(asked)

    asked = rows.iloc[np.rint(np.linspace(1, len(rows), 40)).astype(int) - 1]
    assert np.corrcoef(predictions(rows, asked), answer["predictions"])[0, 1] > 0.97
    y, folds = rows[formula.split()[0]], np.arange(len(rows)) % 5
    y = np.asarray(y == "Yes" if formula.startswith("type") else y, float)
    errors = [predictions(rows[folds != k], rows[folds == k]) - y[folds == k] for k in range(5)]
    assert np.sqrt(np.mean(np.concatenate(errors) ** 2)) < 1.05 * answer["held_out_rmse"]
