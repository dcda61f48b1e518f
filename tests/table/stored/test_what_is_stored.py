"""A model file and a report hold only what they need."""

import pickle

import pyreadstat
import pytest
from support import houses

from steepest import fit_table

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = houses().assign(
    email=[f"secret{k}@example.org" if k % 7 else None for k in range(60)],
    phone=[f"0555{k:03}" if k % 5 else None for k in range(60)],
    ward=["open", "secret a", "secret b"] * 20,
)


def stored(model, folder):
    model.save(folder / "m.json")
    model.report(folder / "r.html")
    texts = (folder / "m.json").read_text() + (folder / "r.html").read_text()
    return texts + pickle.dumps(model).decode(errors="replace")


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "price ~ area", "where": "not is.na(email) and ward != 'opne'"},
        {"formula": "price ~ is.na(email) + is.na(phone) + I(ward == 'open')"},
        {"formula": "price ~ area", "cluster": "ward", "cv_group": "email"},
    ],
)
def test_a_column_that_was_only_tested_is_not_listed(options, tmp_path):
    ROWS.to_csv(tmp_path / "t.csv", index=False)
    text = stored(fit_table(tmp_path / "t.csv", **options), tmp_path)
    assert "secret" not in text and "'0555" not in text


def test_nor_are_its_value_labels(tmp_path):
    labels = {"ward": {1: "open", 2: "secret a", 3: "secret b"}}
    rows = ROWS.assign(ward=[1, 2, 3] * 20)
    pyreadstat.write_dta(rows, str(tmp_path / "t"), variable_value_labels=labels)
    model = fit_table(tmp_path / "t", formula="price ~ I(ward == 'open')")
    assert "secret" not in stored(model, tmp_path)
    assert model.predict(tmp_path / "t")[0] == pytest.approx(ROWS.price[::3].mean())


def test_the_folder_of_the_data_is_not_named(tmp_path):
    (folder := tmp_path / "acquisition").mkdir()
    for name in ("a.csv", "b.csv", "test.csv"):
        text = houses().to_csv(index=False).replace("Oak", "oak", 1)
        (folder / name).write_text(f"A title\n{text}")
    for source in (folder / "a.csv", folder / "[ab].csv"):
        text = stored(fit_table(source, test=folder / "test.csv"), tmp_path)
        assert "a.csv" in text and "acquisition" not in text
