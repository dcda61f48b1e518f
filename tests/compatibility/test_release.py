"""What was written against release 319286c, or stored with it, keeps working."""

import json
import pickle
import shutil

import pytest
from compatibility import release
from support import FIXTURES

from steepest import load

FOLDER = FIXTURES / "release-319286c"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def near(values, tolerance):
    numeric = all(isinstance(each, int | float) for each in values)
    return pytest.approx(values, rel=tolerance) if numeric else values


def test_every_public_name_parameter_flag_and_key_remains():
    today = release.surface(FOLDER)
    for owner, members in EXPECTED["surface"].items():
        assert members.keys() <= today[owner].keys(), owner
        for name, released in members.items():
            current = today[owner][name]
            by_position = [each for each in released if each[1] == "POSITIONAL_OR_KEYWORD"]
            assert current[: len(by_position)] == by_position, (owner, name)
            assert all(each in current for each in released), (owner, name)
            added = [each for each in current if each not in released]
            assert all(default is not None for _, _, default in added), (owner, name)


@pytest.mark.parametrize("name", release.ESTIMATORS)
def test_a_pickled_estimator_predicts_and_goes_on_training(name):
    X, y = release.rows(FOLDER, release.ESTIMATORS[name][1])
    for model in (unpickled(name), pickle.loads(pickle.dumps(unpickled(name)))):
        found = release.behaviour(model, X, y)
        for key, values in EXPECTED["estimators"][name].items():
            if key == "errors" and model.class_weight:
                continue  # the release counted class weights as observations, which was wrong
            assert found[key] == near(values, 1e-9), key


def test_a_pickled_summary_and_table_model():
    X, _ = release.rows(FOLDER, "price")
    summary, expected = unpickled("summary"), EXPECTED["estimators"]["linear"]
    assert summary.standard_errors == pytest.approx(expected["errors"])
    assert summary.prediction_intervals(X).mean(axis=1) == pytest.approx(expected["predictions"])
    assert "std. error" in str(summary)
    predictions = unpickled("table-model").predict(FOLDER / "table.csv")
    assert predictions.tolist() == EXPECTED["models"]["classes"]["predictions"]


@pytest.mark.parametrize("name", release.MODELS)
def test_a_model_file_opens_whole_and_can_be_saved_again(name, tmp_path):
    expected = dict(EXPECTED["models"][name])
    predictions = expected.pop("predictions")
    load(FOLDER / f"{name}.json").save(tmp_path / "again.json")
    for model in (load(FOLDER / f"{name}.json"), load(tmp_path / "again.json")):
        assert {key: model.to_dict()[key] for key in expected} == expected
        found = model.predict(FOLDER / release.MODELS[name][0]).tolist()
        assert found == near(predictions, 1e-12)


@pytest.mark.parametrize("name", release.CHECKPOINTS)
def test_a_checkpoint_resumes_where_it_stopped(name, tmp_path):
    folder, expected = (
        shutil.copytree(FOLDER / name, tmp_path / name),
        EXPECTED["checkpoints"][name],
    )
    epochs, model = release.epochs_of(release.CHECKPOINTS[name][0], FOLDER / "table.csv", folder)
    descents = [each for each in epochs if each.startswith(("sgd", "batch"))]
    assert descents == [each for each in expected["epochs"] if each.startswith(("sgd", "batch"))]
    assert model.metrics["train"] == pytest.approx(expected["metrics"]["train"], rel=1e-9)


def test_a_file_of_each_later_version_keeps_its_predictions():
    expected = json.loads((FIXTURES / "expected-v2.json").read_text())
    table = FOLDER / "table.csv"
    assert load(FIXTURES / "model-v2.json").predict(table).tolist() == near(
        expected["model"], 1e-12
    )
    estimator = pickle.loads((FIXTURES / "estimator-v1.pickle").read_bytes())
    X, _ = release.rows(FOLDER, "price")
    assert estimator.predict(X).tolist() == near(expected["estimator"], 1e-12)
