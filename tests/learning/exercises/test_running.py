import sys

import pytest

from steepest.learning.exercises import marker, running
from steepest.learning.exercises.catalogue import EXERCISES
from steepest.learning.exercises.marking import mark
from steepest.learning.exercises.workbook import Workbook

BODY = "return w * x + b"
CAUGHT_LOOP = (
    "while True:\n        try:\n            w += 1\n        except Exception:\n            pass"
)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (BODY, "while True:\n        w += 1", "never ends"),
        (BODY, "while True:\n        print('again')", "never ends"),
        (BODY, "while True: pass", "never ends"),
        (BODY, CAUGHT_LOOP, "never ends"),
        ("def score", "while True:\n    pass\ndef score", "never ends"),
        (BODY, "return float(input('w? '))", "nobody can type"),
        ("def score", "name = input()\ndef score", "line 2: name = input()"),
        (BODY, "return (w * x + b", "Python cannot read your code"),
        ("def score(x, w, b):", "def score(x, w, b)", "line 2: def score(x, w, b)"),
        (f"    {BODY}", BODY, "same number of spaces"),
        (BODY, "return weight * x + b", "line 3: return weight * x + b"),
        (BODY, "return x + np.ones(9)", "shapes that do not fit"),
        (BODY, "return x ^ 2", "a power is written **"),
        (BODY, "return score(x, w, b)", "calls itself"),
        (BODY, "raise SystemExit", "ends the whole program"),
        (BODY, "print(w * x + b)", "returns nothing"),
        (BODY, "return 'z'", "should be a number"),
        (BODY, "return [1, [2, 3]]", "should be a number"),
        (BODY, "x *= w\n    return x + b", "changes the x"),
        (BODY, "print('here w is', w)\n    return x", "here w is 2.0"),
        ("def score", "def predict", "nothing called score"),
        ("x, w, b", "x, w", "parameters in the function's def line"),
        ("def score", "\0def score", "null bytes"),
    ],
)
def test_code_that_gives_no_answer_gets_a_message(old, new, words, mark_edited, monkeypatch):
    monkeypatch.setattr(running, "MOST_LINES", 5000)
    trace, path = sys.gettrace(), list(sys.path)
    result = mark_edited(1, old, new)
    assert result.status == "wrong"
    assert words in result.message
    assert len(result.message) < 1500
    assert (sys.gettrace(), sys.path) == (trace, path)


def test_the_wrong_number_of_results_is_named(mark_edited):
    assert "should return 2: w, b" in mark_edited(5, "return w, b", "return w").message


def test_a_crash_in_an_earlier_file_is_placed_there(solve):
    folder = solve()
    (folder / "e01_score.py").write_text("def score(x, w, b):\n    return 1 / 0\n")
    assert "e01_score.py, line 2" in mark(EXERCISES[1], folder).message


def test_an_edit_to_an_earlier_file_is_seen(solve):
    folder = solve()
    assert mark(EXERCISES[1], folder).status == "done"
    (folder / "e01_score.py").write_text("def score(x, w, b):\n    return x\n")
    assert mark(EXERCISES[1], folder).status == "wrong"


def test_marking_goes_on_after_code_that_ends_python(solve):
    folder = solve()
    (folder / "e08_features.py").write_text("import os\nos._exit(3)\n")
    marks = marker.mark_all(folder)
    assert "ended Python itself" in marks[7].message
    statuses = [marks[number - 1].status for number in (7, 9, 12, 13, 25)]
    assert statuses == ["done", "done", "waiting", "waiting", "done"]


def test_code_that_waits_for_ever_is_stopped(tmp_path, monkeypatch):
    Workbook(tmp_path).write_missing()
    (tmp_path / "e01_score.py").write_text("import threading\nthreading.Event().wait()\n")
    monkeypatch.setattr(marker, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(marker, "EXERCISES", EXERCISES[:2])
    first, second = marker.mark_all(tmp_path)
    assert "gave no answer" in first.message
    assert second.status == "waiting"
