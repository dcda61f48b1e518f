"""No output replaces an input, and a reader that leaves early is no failure."""

import os
import subprocess
import sys

import pytest
from support import command, houses

from steepest import InputError, fit_table, load
from steepest.cli import app


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data" / "year=1").mkdir(parents=True)
    for name in ("a.csv", "b.csv", "data/year=1/c.csv"):
        houses().to_csv(name, index=False)
    os.symlink("a.csv", "soft")
    os.link("a.csv", "hard")
    (tmp_path / "data" / "mine.py").write_text("def descend(X, y): pass")
    fit_table("a.csv", cv=0).save("m.json")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "fit *.csv -o a.csv",
        "fit **/c.csv --report data/year=1/c.csv",
        "fit data -o data/year=1/c.csv",
        "fit soft -o a.csv",
        "fit a.csv -o soft",
        "fit a.csv -o hard",
        "fit b.csv --test a*.csv -o a.csv",
        "predict m.json *.csv -o a.csv",
        "predict m.json a.csv -o m.json",
        "export m.json -o ./m.json",
        "play a*.csv -o a.csv",
        "check data --report data/mine.py",
    ],
)
def test_a_command_refuses_to_write_over_its_input(line, folder):
    with pytest.raises(InputError, match="is an input"):
        app(line.split(), standalone_mode=False)


def test_standard_input_is_an_input_too(folder):
    with open("a.csv") as rows:
        assert "is an input" in command("fit", "-", "-o", "a.csv", stdin=rows).stderr


def test_a_model_refuses_to_write_over_what_it_came_from(folder):
    model = fit_table("*.csv", cv=0)
    for write in (model.save, model.report, model.export):
        with pytest.raises(InputError, match="is an input"):
            write("b.csv")
    with pytest.raises(InputError, match="is an input"):
        load("m.json").report("m.json")
    load("m.json").save("m.json")
    assert load("m.json").rows == 60


def test_a_closed_pipe_ends_a_command_quietly(folder):
    houses(20_000).to_csv("many.csv", index=False)
    line = [sys.executable, "-m", "steepest", "predict", "m.json", "many.csv"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
