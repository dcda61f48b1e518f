"""What was written against a release, or stored with it, keeps working."""

import json
import pickle
import shutil

import numpy as np
import pytest
from compatibility import release
from support import FIXTURES

from steepest import load

RELEASES = {
    folder.name.removeprefix("release-"): json.loads((folder / "expected.json").read_text())
    for folder in sorted(FIXTURES.glob("release-*"))
}
# CHANGELOG.md says why each of these has gone.
REMOVED = {"steepest predict": {"--memory"}, "steepest evaluate": {"--memory"}}
pytestmark = pytest.mark.filterwarnings("ignore::steepest.SteepestWarning")


def folder_of(commit):
    return FIXTURES / f"release-{commit}"


def recorded(kind):
    cases = [(commit, name) for commit in RELEASES for name in RELEASES[commit].get(kind, ())]
    return pytest.mark.parametrize(("commit", "name"), cases)


def unpickled(commit, name):
    return pickle.loads((folder_of(commit) / f"{name}.pickle").read_bytes())


def near(values, tolerance):
    numeric = all(isinstance(each, int | float) for each in values)
    return pytest.approx(values, rel=tolerance) if numeric else values


@pytest.mark.parametrize("commit", RELEASES)
def test_every_public_name_parameter_flag_and_key_remains(commit):
    today = release.surface(folder_of(commit))
    for owner, members in RELEASES[commit]["surface"].items():
        assert members.keys() - today[owner].keys() == REMOVED.get(owner, set()), owner
        for name in members.keys() & today[owner].keys():
            released, current = members[name], today[owner][name]
            by_position = [each for each in released if each[1] == "POSITIONAL_OR_KEYWORD"]
            assert current[: len(by_position)] == by_position, (owner, name)
            assert all(each in current for each in released), (owner, name)
            added = [each for each in current if each not in released]
            assert all(default is not None for _, _, default in added), (owner, name)


@recorded("estimators")
def test_a_pickled_estimator_predicts_and_goes_on_training(commit, name):
    X, y = release.rows(folder_of(commit), release.ESTIMATORS[name][1])
    for model in (unpickled(commit, name), pickle.loads(pickle.dumps(unpickled(commit, name)))):
        found = release.behaviour(model, X, y)
        for key, values in RELEASES[commit]["estimators"][name].items():
            if key == "errors" and model.class_weight and commit == "319286c":
                continue  # that release counted class weights as observations, which was wrong
            assert found[key] == near(values, 1e-9), key


@recorded("on frames")
def test_a_pickled_estimator_of_a_frame_predicts(commit, name):
    X, _ = release.frame_for(folder_of(commit), name)
    predictions = np.ravel(unpickled(commit, name).predict(X)).tolist()
    assert predictions == near(RELEASES[commit]["on frames"][name], 1e-12)


@pytest.mark.parametrize("commit", RELEASES)
def test_a_pickled_summary(commit):
    X, _ = release.rows(folder_of(commit), "price")
    summary, expected = unpickled(commit, "summary"), RELEASES[commit]["estimators"]["linear"]
    assert summary.standard_errors == pytest.approx(expected["errors"])
    assert summary.prediction_intervals(X).mean(axis=1) == pytest.approx(expected["predictions"])
    assert "std. error" in str(summary)


@recorded("models")
def test_a_model_opens_whole_and_can_be_saved_again(commit, name, tmp_path):
    folder, expected = folder_of(commit), dict(RELEASES[commit]["models"][name])
    rows = folder / release.MODELS[name][0]
    predictions = expected.pop("predictions")
    probabilities, ends = expected.pop("probabilities", None), expected.pop("ends", None)
    load(folder / f"{name}.json").save(tmp_path / "again.json")
    models = [load(folder / f"{name}.json"), load(tmp_path / "again.json")]
    if name in release.PICKLED_MODELS:
        models.append(pickle.loads((folder / release.PICKLED_MODELS[name]).read_bytes()))
    for model in models:
        assert {key: model.to_dict()[key] for key in expected} == expected
        assert model.predict(rows).tolist() == near(predictions, 1e-12)
        if probabilities:
            assert model.predict_proba(rows)[:, -1].tolist() == near(probabilities, 1e-12)
        if ends:
            assert model.predict_interval(rows).ravel().tolist() == near(ends, 1e-9)


@recorded("checkpoints")
def test_a_checkpoint_resumes_where_it_stopped(commit, name, tmp_path):
    folder = shutil.copytree(folder_of(commit) / name, tmp_path / name)
    expected = RELEASES[commit]["checkpoints"][name]
    epochs, model = release.epochs_of(release.CHECKPOINTS[name][0], folder_of(commit), folder)
    descents = [each for each in epochs if each.startswith(("sgd", "batch"))]
    assert descents == [each for each in expected["epochs"] if each.startswith(("sgd", "batch"))]
    for rows in ("train", "cv"):
        figures = expected["metrics"][rows]
        found = {name: model.metrics[rows][name] for name in figures}
        assert found == pytest.approx(figures, rel=1e-9)


def test_a_file_of_each_later_version_keeps_its_predictions():
    expected = json.loads((FIXTURES / "expected-v2.json").read_text())
    table = folder_of("319286c") / "table.csv"
    for name in ("model-v2.json", "model-v3.json"):
        assert load(FIXTURES / name).predict(table).tolist() == near(expected["model"], 1e-12)
    estimator = pickle.loads((FIXTURES / "estimator-v1.pickle").read_bytes())
    X, _ = release.rows(folder_of("319286c"), "price")
    assert estimator.predict(X).tolist() == near(expected["estimator"], 1e-12)
