import json
import signal
import subprocess
import sys

from support import command

from steepest.learning.exercises.catalogue import EXERCISES

RIGHT = "def score(x, w, b):\n    return w * x + b\n"


def test_the_first_run_writes_the_exercises_and_points_at_the_first(tmp_path):
    done = command("learn", cwd=tmp_path)
    assert done.returncode == 0
    assert "0 of 25 done" in done.stdout and "exercises/e01_score.py" in done.stdout
    assert len(list((tmp_path / "exercises").glob("*.py"))) == 25


def test_work_is_kept_and_only_a_missing_file_is_written(tmp_path):
    (tmp_path / "e01_score.py").write_text(RIGHT)
    (tmp_path / "e02_loss.py").write_text("")
    listed = json.loads(command("learn", "--json", cwd=tmp_path).stdout)
    assert [(entry["file"], entry["done"]) for entry in listed[:2]] == [
        ("e01_score.py", True),
        ("e02_loss.py", False),
    ]
    assert listed[0]["title"] == "The score of a line"
    assert (tmp_path / "e01_score.py").read_text() == RIGHT
    assert (tmp_path / "e02_loss.py").read_text() == ""
    assert (tmp_path / "e03_nudge.py").exists() and not (tmp_path / "exercises").exists()


def test_hints_go_from_a_nudge_to_the_formula(tmp_path):
    shown = [command("learn", tmp_path, "--hint").stdout for _ in range(3)]
    assert [text.count("Hint ") for text in shown] == [1, 2, 3]
    assert ["z = w * x + b" in text for text in shown] == [False, False, True]


def test_a_wrong_answer_has_a_picture_and_its_text_stays_text(tmp_path):
    (tmp_path / "e01_score.py").write_text(
        "def score(x, w, b):\n    print('\\x1b[2J')\n    return x\n"
    )
    done = command("learn", tmp_path)
    assert "\x1b" not in done.stdout and r"\x1b[2J" in done.stdout
    picture = tmp_path / "steepest-feedback" / "picture.png"
    assert str(picture) in done.stdout and picture.exists()
    (tmp_path / "e01_score.py").write_text(RIGHT)
    command("learn", tmp_path)
    assert not picture.exists()


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    done = command("learn", tmp_path / "notes")
    assert done.returncode == 2 and "Name a folder" in done.stderr
    assert (tmp_path / "notes").read_text() == "mine"


def test_watching_checks_again_after_a_save(tmp_path):
    line = [sys.executable, "-m", "steepest", "learn", str(tmp_path), "--watch", "--json"]
    with subprocess.Popen(
        line,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A job in the background inherits a setting that ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watch:
        try:
            before = json.loads(watch.stdout.readline())
            (tmp_path / EXERCISES[0].file).write_text(RIGHT)
            after = json.loads(watch.stdout.readline())
        finally:
            watch.send_signal(signal.SIGINT)
        assert "Traceback" not in watch.communicate()[1]
    assert (before[0]["done"], after[0]["done"], watch.returncode) == (False, True, 0)
