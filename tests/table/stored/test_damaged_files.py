"""A damaged model file is refused with a reason, or else works in every command."""

import contextlib
import copy
import json

import pytest
from compatibility import release
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXTURES

from steepest import InputError, fit_table, load
from steepest.output import comparison

FOLDER = FIXTURES / "release-6904f30"
NAMES = ["expressions", "curves", "smooths", "auto", "fixed-effects", "exposure", "stata", "text"]
REMOVED = object()
DAMAGE = [REMOVED, None, "", "x", -1, 0, 1e308, [], {}, [None], True]
pytestmark = pytest.mark.filterwarnings("ignore")


def paths_in(value, path=()):
    """Of a long list or table, only the ends are visited."""
    keys = list(value) if isinstance(value, dict) else range(len(value))
    is_repetitive = isinstance(value, list) or path[-1:] in [
        ("coefficients",),
        ("standard_errors",),
    ]
    for key in [*keys[:2], *keys[2:][-1:]] if is_repetitive else keys:
        yield (*path, key)
        if isinstance(value[key], dict | list):
            yield from paths_in(value[key], (*path, key))


def damaged(model, path, damage):
    holder = model = copy.deepcopy(model)
    for key in path[:-1]:
        holder = holder[key]
    if damage is REMOVED:
        del holder[path[-1]]
    else:
        holder[path[-1]] = damage
    return model


def use(file, whole, rows):
    try:
        model = load(file)
    except InputError as error:
        assert str(error)
        return
    for action in (
        lambda: (repr(model), json.dumps(model.to_dict())),
        lambda: comparison.compare({"a": whole._saved, "b": model._saved}, "text"),
        lambda: (model.predict(rows), model.evaluate(rows), model.explain(rows)),
        lambda: model.predict_interval(rows),
        lambda: model.export(to="sql"),
        lambda: model.report(file.with_suffix(".html")),
    ):
        with contextlib.suppress(InputError):
            action()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each model as the last release saved it, and as it is saved today."""
    folder, saved = tmp_path_factory.mktemp("models"), []
    for name in NAMES:
        rows, options = FOLDER / release.MODELS[name][0], release.MODELS[name][1]
        fit_table(rows, **options, cv=0, margins=name == "curves").save(folder / name)
        for file in (FOLDER / f"{name}.json", folder / name):
            saved.append((json.loads(file.read_text()), load(file), rows))
    return saved


@settings(max_examples=400)
@given(data=st.data())
def test_no_damage_gives_a_traceback(data, files, tmp_path):
    model, whole, rows = files[data.draw(st.integers(0, len(files) - 1))]
    path = data.draw(st.sampled_from(list(paths_in(model))))
    damage = data.draw(st.sampled_from(DAMAGE))
    (tmp_path / "m.json").write_text(json.dumps(damaged(model, path, damage)))
    use(tmp_path / "m.json", whole, rows)


@pytest.mark.parametrize("path", [("training", "metrics", "train"), ("features", 0, "mean")])
def test_a_missing_field_is_refused(path, files, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(damaged(files[3][0], path, REMOVED)))
    with pytest.raises(InputError, match="is damaged"):
        load(tmp_path / "m.json")
