"""A verdict says what it covers, and no part of a file is passed over in silence."""

import json
import time

import pytest
from support import command

from steepest import check

MODEL = """
class Model:
    def __init__(self, lr=0.01, epochs=100, method="plain", momentum=0.9, tol=1e-4):
        self.lr, self.epochs, self.method = lr, epochs, method
        self.momentum, self.tol = momentum, tol
    def fit(self, X, y):
        self.w = velocity = np.zeros(X.shape[1])
        for _ in range(self.epochs):
            step = X.T @ (X @ self.w - y) / len(y)
            if self.method == "momentum":
                step = velocity = step - self.momentum * velocity
            self.w = self.w - self.lr * step
    def predict(self, X):
        return X @ self.w
    def score(self, X, y):
        return np.var(self.predict(X) - y)
"""
DESCEND = """
def descend(X, y, lr=0.1, epochs=9):
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        w -= lr * X.T @ (X @ w - y) / len(y)
    return w
"""
COST = "def cost(X, y, w):\n    return np.mean((X @ w - y) ** 2)\n"


def written(source, tmp_path):
    (tmp_path / "mine.py").write_text("import numpy as np" + source)
    return tmp_path / "mine.py"


def test_a_pass_lists_what_was_switched_off_or_never_run(tmp_path):
    (review,) = json.loads(command("check", written(MODEL, tmp_path), "--json").stdout)
    assert review["verdict"] == "passed"
    assert [entry.split(",")[0] for entry in review["checked"]] == [
        "every step of 4 epochs",
        "predict",
    ]
    assert review["not_checked"] == [
        "tol, which was set to 0",
        "score, which was not called",
        "line 11, which never ran",
        "momentum, which had no effect",
    ]


def test_a_cost_that_is_only_printed_is_checked_too(tmp_path):
    source = DESCEND.replace("    return", "        print(cost(X, y, w))\n    return")
    assert check(written(source + COST, tmp_path)).ok
    review = check(written(source + COST.replace(" ** 2", ""), tmp_path))
    assert (review.name, review.verdict) == ("cost", "failed")


@pytest.mark.parametrize(
    "other",
    [
        "def gradient(X, y, w):\n    return X.T @ (X @ w - y) ** 3\n",
        DESCEND.replace("(X @ w - y)", "np.sign(X @ w - y)"),
    ],
    ids=["a gradient", "a trainer"],
)
def test_a_right_cost_does_not_speak_for_what_could_not_be_checked(other, tmp_path):
    assert check(written("\n" + COST + other, tmp_path)).verdict == "not checked"


def test_a_piece_that_could_not_be_matched_is_named(tmp_path):
    review = check(written(DESCEND + COST.replace("** 2", "** 4"), tmp_path))
    assert (review.verdict, review.not_checked) == ("passed", ("cost, which could not be matched",))


def test_a_loop_that_the_script_never_reaches_is_named(tmp_path):
    main = DESCEND.replace("descend(X, y, lr=0.1, epochs=9)", "main()")
    review = check(written(DESCEND + main, tmp_path))
    assert review.not_checked == ("the loop at line 10 in main, which could not be matched",)


def test_a_slow_machine_changes_no_verdict(tmp_path):
    pause = time.sleep

    def descend(X, y, lr=0.1, epochs=9):
        w = 0 * X[0]
        pause(0.004)  # This is twice the timeout, as if the process had been set aside.
        for _ in range(epochs):
            w = w - lr * X.T @ (X @ w - y)
        return w

    assert check(descend, timeout=0.002).ok


def test_an_endless_loop_is_stopped_at_a_count_of_lines_even_if_it_catches_everything(tmp_path):
    endless = "    while True:\n        try:\n            float(input())\n        except:\n"
    source = DESCEND.replace("    for", endless + "            pass\n    for")
    (finding,) = check(written(source, tmp_path), timeout=0.05).findings
    assert finding.cause == "never ends" and "after 10,000 lines" in finding.message
