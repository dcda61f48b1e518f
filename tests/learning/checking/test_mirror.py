"""Checking leaves a learner's files alone, and their code can still read them."""

import runpy

import pytest

from steepest import InputError, check

TRAINER = """
import os, pickle, shutil, sqlite3
from pathlib import Path
import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parent

def descend(X, y, rate, epochs):
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        w -= rate * X.T @ (X @ w - y) / len(y)
    {}
    return w
"""
ACTIONS = [
    "pickle.dump(w, open('model.txt', 'wb'))",
    "np.savetxt('model.txt', w); assert np.loadtxt('model.txt').size == w.size",
    "np.save('new.npy', w)",
    "open('runs/log.txt', 'a').write('more'); assert open('runs/log.txt').read()[:7] == 'oldmore'",
    "(HERE / 'model.txt').write_text('lost')",
    "Path('../outside.txt').write_text('lost')",
    "Path({folder!r}, 'model.txt').write_text('lost')",
    "os.makedirs('out/a', exist_ok=True); pd.Series(w).to_csv('out/a/w.csv')",
    "pd.DataFrame({{'w': w}}).to_parquet('model.txt')",
    "import polars; polars.DataFrame({{'w': w}}).write_csv('model.txt')",
    "os.path.exists('model.txt') and os.remove('model.txt')",
    "shutil.rmtree('runs', ignore_errors=True)",
    "shutil.copy('scale.txt', 'draft'); os.replace('draft', 'runs/log.txt')",
    "sqlite3.connect('runs/log.db').execute('CREATE TABLE IF NOT EXISTS t (a)')",
    "w = w * np.loadtxt('scale.txt') * float((HERE / 'scale.txt').read_text())",
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def work(tmp_path, action):
    folder = tmp_path / "work"
    (folder / "runs").mkdir(parents=True)
    for name in ("model.txt", "runs/log.txt", "../outside.txt"):
        (folder / name).write_text("old")
    (folder / "scale.txt").write_text("1.0")
    (folder / "mine.py").write_text(TRAINER.format(action.format(folder=str(folder))))
    return folder / "mine.py"


@pytest.mark.parametrize("action", ACTIONS)
def test_code_that_uses_files_passes_and_changes_none(action, tmp_path):
    script = work(tmp_path, action)
    before = contents(tmp_path)
    assert check(script).verdict == "passed"
    assert contents(tmp_path) == before


@pytest.mark.parametrize("action", [ACTIONS[1], ACTIONS[4]])
def test_the_same_holds_for_a_function_that_is_already_loaded(action, tmp_path, monkeypatch):
    script = work(tmp_path, action)
    monkeypatch.chdir(script.parent)
    before = contents(tmp_path)
    assert check(runpy.run_path(str(script))["descend"]).verdict == "passed"
    assert contents(tmp_path) == before


def test_the_report_does_not_replace_the_code(tmp_path):
    script = work(tmp_path, "pass")
    with pytest.raises(InputError, match="is an input"):
        check(f"{script}:descend", report=script)
