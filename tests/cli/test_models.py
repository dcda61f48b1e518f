import csv
import io
import json
import subprocess
import sys

import pytest
from support import command, houses, least_squares


def test_from_standard_input_to_predictions(tmp_path):
    table, model = houses(), tmp_path / "m.json"
    done = command("fit", "-", "-o", model, "--json", input=table.to_csv(index=False))
    fitted = json.loads(done.stdout)
    assert fitted["coefficients"] == pytest.approx(least_squares(table))
    assert "last column, 'price'" in done.stderr
    table.assign(ref="007").to_csv(tmp_path / "new.csv", index=False)
    rows = list(
        csv.DictReader(
            io.StringIO(command("predict", model, tmp_path / "new.csv", "--keep", "ref").stdout)
        )
    )
    assert (list(rows[0]), rows[0]["ref"]) == (["prediction", "ref"], "007")
    errors = [float(row["prediction"]) for row in rows] - table.price
    assert errors.abs().mean() == pytest.approx(fitted["metrics"]["train"]["mae"])
    judged = json.loads(command("evaluate", model, tmp_path / "new.csv", "--json").stdout)
    assert judged["metrics"]["test"] == pytest.approx(fitted["metrics"]["train"])


def test_users_text_stays_text(tmp_path):
    table = houses().rename(columns={"area": "[bold]", "rooms": "a\"b'c\x1b[2J"})
    table["price"] = ["=1+1", "<script>"] * 30
    table.to_csv(tmp_path / "t.csv", index=False)
    shown = command("fit", tmp_path / "t.csv", "-o", tmp_path / "m.json").stdout
    assert ("[bold]" in shown, "a\"b'c\\x1b[2J" in shown, "\x1b" in shown) == (True, True, False)
    rows = list(
        csv.reader(io.StringIO(command("predict", tmp_path / "m.json", tmp_path / "t.csv").stdout))
    )
    assert {row[0] for row in rows} == {"prediction", "'=1+1", "<script>"}


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("fit sample:xor --model perceptron", 0, "not linearly separable"),
        ("fit sample:diabetes --learning-rate 0.1", 1, "largest stable rate"),
        ("fit absent.csv", 2, "Cannot read absent.csv"),
        ("fit sample:xor --target z", 2, "Its columns are 'a', 'b' and 'xor'"),
        ("fit sample:xor --alpha lots", 2, "alpha must be"),
        ("fit sample:xor --solver newton --batch-size 4", 2, "no use for --batch-size"),
        ("fit sample:xor -o no/m.json", 2, "folder does not exist"),
        ("predict m.json sample:xor -o out.XLSX", 2, "predict writes CSV"),
        ("fit sample:xor --unknown", 2, "No such option"),
    ],
)
def test_exit_status(arguments, status, said, tmp_path):
    done = command(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["fit", "--help"], {"numpy", "pyarrow"}),
        (["fit", "t.csv"], {"numba", "sklearn", "matplotlib"}),
    ],
)
def test_little_is_imported(arguments, unwanted, tmp_path):
    houses().to_csv(tmp_path / "t.csv", index=False)
    line = [sys.executable, "-X", "importtime", "-m", "steepest", *arguments]
    log = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert not unwanted & {row.split("|")[-1].strip() for row in log.splitlines()}
