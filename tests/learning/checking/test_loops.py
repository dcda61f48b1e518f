"""Loops that no call can reach are checked by running their script up to them."""

import socket
import textwrap

import pytest

from steepest import check

LINE = """
x = np.array([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
y = np.array([2.0, 4.0, 5.0, 4.0, 5.0, 7.0])
w = b = 0.0
for epoch in range(2000):
    errors = w * x + b - y
    w -= 0.05 * np.mean(errors * x)
    b -= 0.05 * np.mean(errors)
"""
TABLE = """
rng = np.random.default_rng(0)
X = rng.normal(size=(100, 3))
y = X @ [1, -2, 3] + rng.normal(size=100)
"""
BATCHES = f"""{TABLE}
w, b, n, size = np.zeros(3), 0.0, len(y), 16
count = -(-n // size)
order = np.arange(n)
for epoch in range(100):
    rng.shuffle(order)
    for k in range(count):
        rows = order[k * size : (k + 1) * size]
        errors = X[rows] @ w + b - y[rows]
        w -= 0.05 * X[rows].T @ errors / len(rows)
        b -= 0.05 * errors.mean()
"""
GATE = """
cases = [([0, 0], 0), ([0, 1], 1), ([1, 0], 1), ([1, 1], 1)]
w, b, rate = [0.0, 0.0], 0.0, 0.2
for _ in range(10):
    for inputs, label in cases:
        fired = 1 if w[0] * inputs[0] + w[1] * inputs[1] + b >= 0 else 0
        for j in range(2):
            w[j] += rate * (label - fired) * inputs[j]
        b += rate * (label - fired)
"""
MARGINS = f"""{TABLE}
y = np.where(y > 0, 1, -1)
w = np.zeros(3)
for _ in range(20):
    for i in range(100):
        if y[i] * (X[i] @ w) <= 0:
            w += y[i] * X[i]
"""
VELOCITY = f"""{TABLE}
w, velocity = np.zeros(3), np.zeros(3)
for _ in range(50):
    gradient = X.T @ (X @ w - y) / len(y)
    w = w - 0.1 * (0.8 * velocity + gradient)
    velocity = 0.8 * velocity + gradient
"""
BY_COLUMN = f"""{TABLE}
w = np.zeros(3)
for _ in range(50):
    errors = X @ w - y
    for j in range(3):
        w[j] -= 0.1 * sum(errors[i] * X[i, j] for i in range(len(y))) / len(y)
"""
RIGHT = {
    "momentum": (VELOCITY, "momentum, keeping 0.8"),
    "column by column": (BY_COLUMN, "batch descent"),
    "one row a turn": (
        f"""{TABLE}
w = np.zeros(3)
for step in range(5000):
    i = rng.integers(len(X))
    w -= 0.05 * (X[i] @ w - y[i]) * X[i]""",
        "one row for each iteration",
    ),
    "a rate that decays": (
        LINE.replace("0.05", "lr").replace("w = b", "lr = 0.05\nw = b") + "    lr *= 0.99",
        "the rate falls",
    ),
    "objects": (
        f"""{TABLE}
class Settings:
    def __init__(self):
        self.lr, self.epochs = 0.1, 30
class Layer:
    def __init__(self):
        self.W = np.zeros(3)
def train(model, X, y, settings):
    for _ in range(settings.epochs):
        model.W -= settings.lr * X.T @ (X @ model.W - y) / len(y)
train(Layer(), X, y, Settings())""",
        "in train",
    ),
    "a line": (LINE, "batch descent"),
    "batches": (BATCHES, "mini-batch"),
    "pairs in a list": (GATE, "the perceptron"),
    "no rate": (MARGINS, "±1"),
    "a count written out": (
        f"""{TABLE}
A, theta = np.c_[X, np.ones(100)], np.zeros(4)
for _ in range(100):
    theta = theta - 0.1 * A.T @ (A @ theta - y) / 100""",
        "the last weight",
    ),
    "one pass": (
        f"""{TABLE}
w = np.zeros(3)
for row, target in zip(X, y):
    w += 0.01 * (target - row @ w) * row""",
        "stochastic",
    ),
    "new values kept apart": (
        """
x1, x2, price = [1, 2, 3, 5, 4, 6], [3, 1, 4, 1, 5, 9], [2.5, 7, 1, 8, 2, 8]
t0 = t1 = t2 = 0
step = 0
while step < 500:
    misses = [t0 + t1 * a + t2 * b - p for a, b, p in zip(x1, x2, price)]
    new0 = t0 - 0.001 * sum(misses)
    new1 = t1 - 0.001 * sum(m * a for m, a in zip(misses, x1))
    new2 = t2 - 0.001 * sum(m * b for m, b in zip(misses, x2))
    t0, t1, t2 = new0, new1, new2
    step += 1""",
        "a sum over",
    ),
    "several rates": (
        f"""{TABLE}
for rate in [0.1, 0.01]:
    w = np.zeros(3)
    for _ in range(50):
        w -= rate * X.T @ (X @ w - y) / len(y)""",
        "batch descent",
    ),
    "held-out rows": (
        f"""{TABLE}
a, c, p, q = X[:70], X[70:], y[:70], y[70:]
w, scores = np.zeros(3), np.zeros(50)
for k in range(50):
    w -= 0.1 * a.T @ (a @ w - p) / len(p)
    scores[k] = np.mean((c @ w - q) ** 2)""",
        "batch descent",
    ),
    "examples in columns": (
        f"""{TABLE}
X, Y, W, b = X.T, (y > 0).astype(int)[None], np.zeros((1, 3)), 0
m = X.shape[1]
for _ in range(50):
    dZ = 1 / (1 + np.exp(-(W @ X + b))) - Y
    W, b = W - 0.3 * dZ @ X.T / m, b - 0.3 * dZ.sum() / m""",
        "logistic",
    ),
    "an absent file": (
        """
import pandas as pd
houses = pd.read_csv("houses.csv")
X = houses[["area", "rooms"]].values
y = houses["price"].values
theta = np.zeros(2)
for _ in range(50):
    theta -= 0.1 * X.T @ (X @ theta - y) / len(y)""",
        "stood in for houses.csv",
    ),
    "an absent file of a fixed width": (
        """
table = np.loadtxt("marks.txt", delimiter=",")
X, y, theta, m = table[:, :-1], table[:, -1], np.zeros(3), len(table)
for _ in range(50):
    theta -= 0.1 * X.T @ (X @ theta - y) / m""",
        "stood in for marks.txt",
    ),
    "inside main": (
        f"def main():{textwrap.indent(LINE, '    ')}\nif __name__ == '__main__':\n    main()",
        "in main",
    ),
    "a penalty equal to the rate": (
        f"""{TABLE}
w, rate, lam = np.zeros(3), 0.1, 0.1
for _ in range(50):
    w -= rate * (X.T @ (X @ w - y) / len(y) + lam * w)""",
        "λ·w",
    ),
    "a rate too large": (LINE.replace("0.05", "0.5"), "blow up"),
}
WRONG = [
    (LINE, "w * x + b - y", "y - w * x - b", "wrong sign"),
    (LINE, "    b -=", "    c =", "bias never updated"),
    (LINE, "np.mean(errors)", "np.sum(errors)", "bias scaled differently"),
    (LINE, "errors * x", "errors", "input forgotten"),
    (LINE, "* x)", "* x[1:])", "crash"),
    (LINE, "w * x + b", "w * x[:, None] + b", "broadcast"),
    (BATCHES, "np.zeros(3)", "np.array([0, 0, 0])", "crash"),
    (VELOCITY, "velocity = 0.8", "new = 0.8", "velocity forgotten"),
    (BY_COLUMN, "np.zeros(3)", "np.array([0, 0, 0])", "integer weights"),
    (BY_COLUMN, "range(len(y))", "range(1, len(y))", "row skipped"),
    (BATCHES, "-(-n // size)", "n // size", "dropped last batch"),
    (BATCHES, "/ len(rows)", "/ n", "wrong count"),
    (GATE, "(label - fired) * inputs", "(fired - label) * inputs", "wrong sign"),
    (MARGINS, "1, -1", "1, 0", "wrong labels"),
]


def reviewed(source, tmp_path):
    (tmp_path / "mine.py").write_text(f"import numpy as np\n{source}\n")
    return check(tmp_path / "mine.py")


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loop_passes(name, tmp_path):
    source, words = RIGHT[name]
    review = reviewed(source, tmp_path)
    said = " ".join(str(review).split())
    assert review.ok and words in said, review
    assert ("blow up" in said) == (name == "a rate too large")
    assert "before the loop or after it" in review.not_checked[-1]


@pytest.mark.parametrize(("source", "old", "new", "cause"), WRONG, ids=[case[2] for case in WRONG])
def test_a_wrong_loop_gets_its_cause(source, old, new, cause, tmp_path):
    assert old in source
    review = reviewed(source.replace(old, new), tmp_path)
    assert (review.verdict, review.findings[0].cause) == ("failed", cause), review


@pytest.mark.parametrize(
    "source",
    [
        "x = 5.0\nfor _ in range(50):\n    x -= 0.1 * 2 * x",
        f"{TABLE}top = 0\nfor a, b in zip(X[:, 0], y):\n    top += a * b",
        LINE.replace("w * x + b - y", "np.clip(w * x + b - y, -1, 1)"),
        LINE + "    if np.mean(errors**2) < 9:\n        break",
    ],
    ids=["no data", "a sum", "Huber's loss", "a stop that suits only its own rows"],
)
def test_a_loop_that_does_something_else_is_not_judged(source, tmp_path):
    assert reviewed(source, tmp_path).verdict == "not checked"


def test_a_right_function_does_not_hide_a_wrong_loop(tmp_path):
    function = """
def descend(X, y, lr=0.1, epochs=9):
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        w -= lr * X.T @ (X @ w - y)
    return w"""
    review = reviewed(function + LINE.replace("w -=", "w +="), tmp_path)
    assert (review.name, review.verdict) == ("The loop at line 11", "failed")


def test_a_script_that_is_watched_changes_no_file_and_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        before = f"import socket\nsocket.socket().connect({server.getsockname()})\n"
        assert reviewed(before + "open('log.txt', 'w').write('lost')" + LINE, tmp_path).ok
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]
