import json

import numpy as np
import pandas as pd
import pytest
from sklearn import impute, linear_model, metrics, pipeline
from sklearn.preprocessing import StandardScaler
from support import FIXTURES, houses, problem, public

from steepest import ConvergenceWarning, DataWarning, InputError, LinearRegression, fit_table, load
from steepest.data.folds import TEST
from steepest.reading.formats.part import ReadOptions
from steepest.table.options import FitOptions
from steepest.table.pipeline import open_dataset

quietly = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def frame(**options):
    X, y = problem(**options)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def test_published_answers():
    wine = fit_table(public("files/winequality-red.csv"), "quality", classical=True)
    found = (
        wine.metrics["train"]["r2"],
        wine.coefficients["alcohol"],
        wine.standard_errors["alcohol"],
    )
    assert found == pytest.approx((0.3605517, 0.2761977, 0.02648359), rel=2e-7)
    notes = fit_table(public("files/banknote_authentication.csv"), classical=True)
    found = notes.intercept, notes.coefficients["column1"], notes.standard_errors["intercept"]
    assert found == pytest.approx((7.321805, -7.859330, 1.558970), abs=5e-7)
    birds = fit_table(public("files/penguins.csv"), "body_mass_g", missing="drop")
    found = (
        birds.metrics["train"]["r2"],
        birds.coefficients["sex=male"],
        birds.standard_errors["sex=male"],
    )
    assert (birds.rows, *found) == pytest.approx((333, 0.8768138, 378.97704, 48.07430), rel=2e-7)


@pytest.mark.parametrize("solver", ["batch", "sgd", "minibatch"])
def test_descent_on_wine_needs_no_other_flag(solver):
    model = fit_table(public("files/winequality-red.csv"), solver=solver, cv=0)
    assert 1 - model.metrics["train"]["r2"] <= (1 - 0.3605517) * 1.001
    assert solver != "batch" or model.coefficients["alcohol"] == pytest.approx(0.2761977, rel=1e-5)


@quietly
def test_public_files_fit_with_at_most_a_target():
    adult = fit_table(public("files/adult.data"))
    assert (adult.rows, adult.metrics["cv"]["accuracy"] >= 0.845) == (32_561, True)
    assert fit_table(public("files/auto-mpg.data"), 1).rows == 398
    assert "determined by 'casual' and 'registered'" in fit_table(public("files/day.csv")).notes[-1]
    assert fit_table(public("libsvm/a1a")).evaluate(public("libsvm/a1a.t"))["accuracy"] > 0.8
    assert not any("99999" in note for note in adult.notes)  # that gain is a ceiling, and no gap
    assert fit_table(public("files/sonar.all-data"), alpha=0).status == "separated"
    assert fit_table(public("files/sonar.all-data")).metrics["cv"]["log_loss"] < 0.55


@quietly
@pytest.mark.parametrize("kind", ["logistic", "adaline", "perceptron"])
def test_a_saved_model_predicts_what_the_fitted_one_did(kind, tmp_path):
    model = fit_table("sample:iris", model=kind)
    model.save(tmp_path / "m.json")
    again = load(tmp_path / "m.json")
    assert again.to_dict() == model.to_dict()
    assert (again.predict("sample:iris") == model.predict("sample:iris")).all()
    assert again.evaluate("sample:iris") == pytest.approx(model.metrics["train"])


def test_every_fold_learns_only_from_its_own_rows():
    table = frame(n=80)
    table.loc[::3, "x0"] = np.nan
    with open_dataset(table, None, FitOptions(test=0.25), ReadOptions()) as dataset:
        folds = dataset.folds.source.block.fold
    X, y, predicted = table.drop(columns="y"), table.y, np.zeros(80)
    # The penalty makes the imputed value matter.
    for k in [*range(5), TEST]:
        rows = (folds != k) & (folds != TEST)
        steps = (
            impute.SimpleImputer(add_indicator=True),
            StandardScaler(),
            linear_model.Ridge(rows.sum()),
        )
        predicted[folds == k] = (
            pipeline.make_pipeline(*steps).fit(X[rows], y[rows]).predict(X[folds == k])
        )
    found = fit_table(table, alpha=1, test=0.25).metrics
    for name, rows in {"cv": folds != TEST, "test": folds == TEST}.items():
        assert found[name]["r2"] == pytest.approx(metrics.r2_score(y[rows], predicted[rows]))
        assert found[name]["mae"] == pytest.approx(
            metrics.mean_absolute_error(y[rows], predicted[rows])
        )
    assert np.count_nonzero(folds == TEST) == pytest.approx(20, abs=2)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("binned", [False, True])
def test_classification_metrics_agree_with_scikit_learn(classes, binned, monkeypatch):
    table = frame(n=3000, classes=classes).assign(w=np.arange(3000) % 3 + 0.5)
    if binned:
        monkeypatch.setattr("steepest.families.metrics._EXACT_SCORES", 10)
    model = fit_table(table, "y", model="logistic", weight="w", memory="10kB")
    chances, weights = model.predict_proba(table), {"sample_weight": table.w}
    of_two = {}
    if classes == 2:
        is_second, flagged = table.y == model.predict(table).max(), chances[:, 1] >= 0.5
        average = metrics.average_precision_score(is_second, chances[:, 1], **weights)
        of_two = {
            "precision": pytest.approx(metrics.precision_score(is_second, flagged, **weights)),
            "recall": pytest.approx(metrics.recall_score(is_second, flagged, **weights)),
            "average_precision": pytest.approx(average, abs=1e-3 * binned + 1e-12),
        }
    assert model.metrics["train"] == of_two | {
        "accuracy": pytest.approx(metrics.accuracy_score(table.y, model.predict(table), **weights)),
        "log_loss": pytest.approx(metrics.log_loss(table.y, chances, **weights)),
        "auc": pytest.approx(
            metrics.roc_auc_score(
                table.y, chances[:, 1] if classes == 2 else chances, multi_class="ovr", **weights
            ),
            abs=1e-4 * binned + 1e-12,
        ),
    }


@pytest.mark.parametrize("method", ["forward", "lasso"])
@pytest.mark.parametrize("labels", [False, True])
def test_selection_keeps_the_columns_that_matter(method, labels):
    table = frame(n=600, d=8)
    table["y"] = table.x1 - table.x5 + np.random.default_rng(3).normal(0, 0.7, 600)
    model = fit_table(table.assign(y=table.y > 0) if labels else table, select=method, cv=2)
    assert list(model.coefficients) == ["x1", "x5"]


def test_many_levels_stay_codes_and_equal_dummies():
    table = frame(n=3000).assign(shop=[f"s{k % 300:03}" for k in range(3000)])
    dummies = pd.get_dummies(table.drop(columns="y"), prefix_sep="=", drop_first=True)
    model = fit_table(table, "y", cv=0)
    assert model._saved.encoder.uses_codes
    assert model.coefficients == pytest.approx(
        dict(zip(dummies, LinearRegression().fit(dummies, table.y).coef_))
    )


def test_each_decision_is_listed_with_its_count():
    table = houses().assign(empty=None, same=1, name=[f"n{k}" for k in range(60)])
    table.loc[:2, "area"] = table.loc[3:6, "town"] = table.loc[7:8, "price"] = None
    notes = " ".join(fit_table(table, "price").notes)
    for said in (
        "2 rows without a target",
        "3 missing values became the mean",
        "4 missing values are a level",
        "'empty': it is empty",
        "'same': constant",
        "'name': it has 58 different",
        "'sold' is dates",
    ):
        assert said in notes
    with pytest.raises(InputError, match="row 4, column 'town' has no value"):
        fit_table(table, "price", missing="error")


def test_new_rows_that_differ_are_counted():
    table, model = houses(), fit_table(houses())
    new = table.drop(columns="price").iloc[:, ::-1].assign(extra="x")
    assert model.predict(new).tolist() == model.predict(table).tolist()
    new.loc[:1, "town"], new.loc[2, "area"], new.loc[3, "rooms"] = "Yew", 1e6, None
    with pytest.warns(DataWarning) as said:
        assert len(model.predict(new)) == 60
    text = " ".join(str(each.message) for each in said)
    assert all(
        part in text for part in ("'Yew') in 2 rows", "'area' is far outside", "missing in 1 row")
    )
    with pytest.raises(InputError, match="no column 'rooms'"):
        model.predict(new.drop(columns="rooms"))


def test_a_file_without_a_header_may_lack_the_target(tmp_path):
    table = houses().iloc[:, ::-1]
    table.to_csv(tmp_path / "train", header=False, index=False)
    table.drop(columns="price")[:1].to_csv(tmp_path / "new", header=False, index=False)
    model = fit_table(tmp_path / "train", 1)
    assert model.predict(tmp_path / "new") == pytest.approx(model.predict(tmp_path / "train")[:1])


def test_format_version_1_opens_whole():
    model, table = load(FIXTURES / "model-v1.json"), houses()[:5]
    weights = json.loads((FIXTURES / "model-v1.json").read_text())["scores"][0]
    terms = table.assign(sold=(table.sold - pd.Timestamp(0)).dt.days)
    terms["town=Oak"], terms["town=Elm Row"], terms["area=(missing)"] = (
        table.town == "Oak",
        table.town == "Elm Row",
        0,
    )
    expected = weights["intercept"] + sum(
        terms[name] * value for name, value in weights["coefficients"].items()
    )
    assert model.predict(table) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 99', "later steepest"),
        ('"scores"', '"scor', "damaged"),
        ('"rooms": ', '"other": ', "do not match"),
        ('"degree": 1', '"degree": "1"', "degree"),
    ],
)
def test_a_damaged_or_later_model_file(old, new, cause, tmp_path):
    (tmp_path / "m.json").write_text((FIXTURES / "model-v1.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "m.json")


def test_the_test_rows_have_a_baseline_of_their_own(tmp_path):
    X, y = problem(classes=2)
    table = pd.DataFrame(X).assign(y=np.where(y, "Yes", "no"))
    commonest = table.y.mode()[0]
    test = pd.concat([table[table.y == commonest][:47], table[table.y != commonest][:3]])
    model = fit_table(table, test=test)
    assert model.classes == ["no", "Yes"]
    assert model.metrics["test_baseline"]["accuracy"] == pytest.approx(0.94)
    model.report(tmp_path / "r.html")
    assert "commonest, which is right in 94.0%" in (tmp_path / "r.html").read_text("utf-8")


@quietly
def test_a_stray_class_is_named_and_does_not_choose_alpha():
    X, y = problem(n=100, d=2, classes=2)
    table = pd.DataFrame(X).assign(y=np.where(X[:, 0] + y > 0.5, "a", "b"))
    clean = fit_table(table, alpha=0.01, cv=0)
    table.loc[7, "y"] = "typo"
    model = fit_table(table, alpha=[1e-2, 50], cv=0)
    assert model.metrics["train"]["accuracy"] > clean.metrics["train"]["accuracy"] - 0.05
    assert "'typo' has only 1 row (the data frame, row 8)" in " ".join(model.notes)
    lone = fit_table(table.assign(y=table.y == "typo"), alpha=1.0)
    assert lone.metrics["cv"] is None and "all of one class" in " ".join(lone.notes)


def test_selection_says_when_nothing_helps():
    table = pd.DataFrame({"x": [1, 1, 2, 2] * 10, "y": [0.5, 2.5, 2.5, 0.5] * 10})
    notes = fit_table(table, model="linear", select=True).notes
    assert "No column beats the baseline" in " ".join(notes)


def test_advice_names_keywords():
    with pytest.warns(ConvergenceWarning, match='Raise epochs, or use solver="newton"'):
        fit_table("sample:diabetes", solver="batch", epochs=2, cv=0)
