"""The many ways in which people write the same thing, right and wrong."""

import json
import textwrap

import pytest
from support import ROOT, command

from steepest import check

LEARNERS = ROOT.parent / "shared" / "learners"
STEP = "w = w - {} * X.T @ (X @ w - y) / len(y)"


def loop(head="X, y, lr=0.1, epochs=9", over="range(epochs)", step="lr", before="", result="w"):
    return f"""
def descend({head}):
    {before or "pass"}
    w = np.zeros(X.shape[1])
    for t in {over}:
        {STEP.format(step)}
    return {result}
"""


def batches(rows):
    return f"""
        def descend(X, y, lr=0.01, epochs=9, batch_size=16):
            w = np.zeros(X.shape[1])
            for _ in range(epochs):
                for k in range(0, len(y), batch_size):
                    j = {rows}
                    w -= lr * X[j].T @ (X[j] @ w - y[j]) / len(y[j])
            return w"""


def logistic(e="np.e", loss="y * np.log(h) + (1 - y) * np.log(1 - h)", predict="return h >= 0.5"):
    return f"""
        class Logistic:
            def __init__(self, lr=0.1, epochs=9):
                self.lr, self.epochs = lr, epochs
            def fit(self, X, y):
                self.w, self.losses = np.zeros(X.shape[1]), []
                for _ in range(self.epochs):
                    h = 1 / (1 + {e} ** -(X @ self.w))
                    self.losses.append(-np.mean({loss}))
                    self.w -= self.lr * X.T @ (h - y) / len(y)
            def predict(self, X):
                h = 1 / (1 + {e} ** -(X @ self.w))
                {predict}"""


def perceptron(bias="self.b +=", fires="x @ self.w + self.b >= 0", start="None", more="", stop=""):
    return f"""
        class Perceptron:
            def __init__(self, lr=0.1, epochs=20{more}):
                self.lr, self.epochs, self.w, self.b = lr, epochs, {start}, 0.0
            def fit(self, X, y):
                self.w = np.zeros(X.shape[1]) if self.w is None else self.w
                for _ in range(self.epochs):
                    total = 0
                    for x, label in zip(X, y):
                        error = label - int({fires})
                        self.w += self.lr * error * x
                        {bias} self.lr * error
                        total += error
                    {stop}"""


def with_bias(weights_step, before="pass"):
    return f"""
        def adaline(X, y, lr=0.1, epochs=9):
            w, b = np.zeros(X.shape[1]), 0.0
            {before}
            for _ in range(epochs):
                errors = X @ w + b - y
                w -= lr * {weights_step}
                b -= lr * errors.mean()
            return w, b"""


CAUSES = [
    ("input forgotten", with_bias("errors.mean()")),
    ("target forgotten", loop().replace("(X @ w - y)", "(X @ w)").replace("zeros", "ones")),
    ("broadcast", with_bias("(X.T @ errors).mean(axis=1)", "y = y.reshape(-1, 1)")),
    ("broadcast", with_bias("np.mean(errors * X)")),
    ("crash", loop(before="np.float_(0)")),
    ("crash", loop(before="X.shape()")),
    ("crash", loop(before="np.zerps(3)")),
    ("stops too soon", perceptron(stop="if total == 0: break")),
    ("wrong value", "def gradient(X, y, w, b):\n    return (X @ w + b) @ X, sum(X @ w + b - y)"),
    (
        "wrong value",
        "def gradient(X, y, w, b):\n    return sum(X @ w + b) - y @ X, sum(X @ w + b - y)",
    ),
]
RIGHT = {
    "batches drawn afresh": batches("np.random.randint(0, len(y), batch_size)"),
    "a rounded e": logistic(e="2.718"),
    "classes by name": logistic(predict="return ['yes' if p >= 0.5 else 'no' for p in h]"),
    "a predict that prints": logistic(predict="print(h >= 0.5)"),
    "other order": loop("epochs, lr, y, X"),
    "fixed settings": loop("X, y", "range(5000)", "0.01"),
    "global settings": "RATE, EPOCHS = 0.01, 900" + loop("X, y", "range(EPOCHS)", "RATE"),
    "one epoch fewer": loop(over="range(1, epochs)"),
    "a count first": loop(result="t + 1, w"),
    "only printed": loop(result="print(w)"),
    "rounded": loop(result="w.round(2)"),
    "a falling rate": loop(step="lr / (1 + 0.1 * t)"),
    "a frame": loop(before="X, y = X.values, y.values"),
    "min-max scaling": loop(before="X = (X - X.min(0)) / (X.max(0) - X.min(0))"),
    "a global count": "X = np.loadtxt('absent')\nm = len(X)" + loop().replace("len(y)", "m"),
    "Python 2": loop(before="print 'starting'", over="xrange(epochs)"),
    "a progress bar": "from tqdm import tqdm" + loop(over="tqdm(range(epochs))"),
    "until it settles": """
        def fit(X, y, lr=0.1):
            w, old = np.zeros(X.shape[1]), 1
            while np.abs(w - old).max() > 1e-9:
                old, w = w, w - lr * X.T @ (X @ w - y)
            return w""",
    "one step": f"def step(w, X, y, lr):\n    {STEP.format('lr')}\n    return w",
    "one row": "def update(w, x, y, lr):\n    return w - lr * (x @ w - y) * x",
    "a slot for the bias": """
        def train(X, y, theta, alpha, n_iter):
            for _ in range(n_iter):
                errors = X @ theta[1:] + theta[0] - y
                theta[0] -= alpha * errors.sum()
                theta[1:] -= alpha * errors @ X""",
    "three columns": """
        def train(X, y, lr, epochs):
            w1 = w2 = w3 = b = 0.0
            for _ in range(epochs):
                for (a, c, d), t in zip(X, y):
                    e = lr * (t - w1 * a - w2 * c - w3 * d - b)
                    w1, w2, w3, b = w1 + e * a, w2 + e * c, w3 + e * d, b + e
            return w1, w2, w3, b""",
    "any gradient": """
        def minimise(gradient, start, rate, steps):
            for _ in range(steps):
                start = start - rate * gradient(start)
            return start""",
    "a setting of zero": """
        class Line:
            def __init__(self, lr=0.1, epochs=9):
                self.lr, self.epochs, self.verbosity = lr, epochs, 0
            def fit(self, X, y):
                self.w = np.zeros(X.shape[1])
                for _ in range(self.epochs):
                    self.w -= self.lr * X.T @ (X @ self.w - y)""",
    "momentum": loop()
    .replace("w = w -", "v = 0.5 * (v if t else 0) -")
    .replace("\n    return", "; w = w + v\n    return"),
    "a threshold for a bias": perceptron("self.b -=", "x @ self.w >= self.b"),
    "a width with a default": perceptron(start="np.zeros(n_inputs)", more=", n_inputs=2"),
    "two names for the epochs": loop(
        "X, y, lr=0.1, epochs=9, max_iter=5000", "range(min(epochs, max_iter))"
    ),
    "a start as small as the rate": loop("X, y", "range(900)", "0.01").replace(
        "np.zeros(", "0.01 * np.random.randn("
    ),
    "a fixed batch size": batches("slice(k, k + 32)")
    .replace(", batch_size=16", "")
    .replace("batch_size", "32"),
    "a penalty on every coefficient": loop(
        "X, y, lr=0.1, epochs=9, lam=1.0", before="X = np.c_[np.ones(len(X)), X]"
    ).replace("len(y)", "len(y) - lr * lam * w"),
    "the count of rows as an argument": """
        def update(x, y, w, b, learning_rate, N):
            misses = [w * x[k] + b - y[k] for k in range(len(x))]
            slope = sum(miss * value for miss, value in zip(misses, x))
            return w - learning_rate * slope / N, b - learning_rate * sum(misses) / N""",
    "a line that is only printed": """
        def gradient_descent(x, y):
            slope = level = 0
            for k in range(5000):
                gap = y - (slope * x + level)
                slope, level = slope + 0.004 * np.mean(x * gap), level + 0.004 * np.mean(gap)
                print(k, slope, level)""",
    "a line written into its argument": """
        def gradient_descent(X, Y, theta, alpha, num_iters):
            level = slope = 0.0
            for _ in range(num_iters):
                gap = level + slope * X - Y
                level, slope = level - alpha * gap.mean(), slope - alpha * (gap * X).mean()
            theta[0], theta[1] = level, slope""",
    "a while loop in an oddly named method": """
        class Model:
            def __init__(self, X, y, rate=0.1, epochs=100):
                self.X, self.y, self.rate, self.epochs = X, y, rate, epochs
                self.w = np.zeros(X.shape[1])
            def go(self):
                done = 0
                while done < self.epochs:
                    self.w -= self.rate * self.X.T @ (self.X @ self.w - self.y)
                    done += 1""",
    "an activation called step": loop() + "def step(val):\n    return 1 if val > 0 else 0",
    "a sigmoid": "sigmoid = lambda z: 1 / (1 + np.exp(-z))",
    "a cost": "def cost(theta, X, y):\n    return ((X @ theta - y) ** 2).mean() / 2",
    "a log loss": "def loss(y, p):\n    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))",
    "a gradient": "def grad(X, y, w, b):\n    e = X @ w + b - y\n    return e.sum(), e @ X",
    "a prediction": "def predict(X, w, b):\n    return X @ w + b >= 0",
}
WRONG = {
    "the first batch only": batches("slice(batch_size)"),
    "no batch used": batches("slice(None)"),
    "an empty batch": batches("slice(k, batch_size)"),
    "no return in predict": logistic(predict="h >= 0.5"),
    "half of the log loss": logistic(loss="y * np.log(h)"),
    "fixed settings": loop("X, y", "range(5000)", "-0.01"),
    "one step": "def step(w, X, y, lr):\n    return w - lr * X.T @ (X @ w - y) / X.shape[1]",
    "a falling rate": loop(step="-lr / (1 + t)"),
    "a predict beside it": loop() + "def predict(X, w, b):\n    return X @ w",
    "a sigmoid": "def sigmoid(z):\n    return 1 / 1 + np.exp(-z)",
    "a cost": "def cost(theta, X, y):\n    return 1 / 2 * len(y) * ((X @ theta - y) ** 2).sum()",
    "a gradient": "def gradient(X, y, w):\n    return (X @ w - y) @ X / X.shape[1]",
    "a slip of the pen": "def fit(X, y)\n    pass",
}
UNKNOWN = {
    "the last row never drawn": """
        def sgd(X, y, lr=0.01, epochs=9):
            w = np.zeros(X.shape[1])
            for _ in range(epochs * len(y)):
                i = np.random.randint(len(y) - 1)
                w = w - lr * (X[i] @ w - y[i]) * X[i]
            return w""",
    "a nameless perceptron with a threshold of a half": """
        def train(X, y, lr=0.1, epochs=9):
            w, b = np.zeros(X.shape[1]), 0.0
            for _ in range(epochs):
                for x, t in zip(X, y):
                    error = t - (x @ w + b > 0.5)
                    w, b = w + lr * error * x, b + lr * error
            return w, b""",
    "a clipped gradient": loop().replace("(X @ w - y)", "np.clip(X @ w - y, -1, 1)"),
    "its own data": "DATA = np.loadtxt('absent')\ndef train(lr, epochs):\n    return DATA[0] * lr",
    "an absent package": "import absent_package" + loop(before="absent_package.seed(1)"),
    "no function": "w = 0\nfor _ in range(9):\n    w += 1",
    "nonsense": "def fit(X, y, lr, epochs):\n    return object()",
}


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        pytest.param(source, verdict, id=f"{name}: {verdict}")
        for verdict, sources in {"passed": RIGHT, "failed": WRONG, "not checked": UNKNOWN}.items()
        for name, source in sources.items()
    ],
)
def test_a_style_gets_its_verdict(source, verdict, tmp_path):
    (tmp_path / "mine.py").write_text(f"import numpy as np\n{textwrap.dedent(source)}\n")
    review = check(tmp_path / "mine.py")
    assert review.verdict == verdict, review


@pytest.mark.parametrize(("cause", "source"), CAUSES, ids=[cause for cause, _ in CAUSES])
def test_a_wrong_style_gets_its_cause(cause, source, tmp_path):
    (tmp_path / "mine.py").write_text(f"import numpy as np\n{textwrap.dedent(source)}\n")
    review = check(tmp_path / "mine.py")
    assert (review.verdict, review.findings[0].cause) == ("failed", cause), review


@pytest.mark.skipif(not LEARNERS.exists(), reason="needs ../shared/learners")
def test_the_shared_learners():
    for line in (LEARNERS / "index.tsv").read_text().splitlines()[1:]:
        file, name, truth, _ = line.split("\t")
        review = check(LEARNERS / file)
        assert (review.name, review.verdict) == (name, "passed" if truth == "right" else "failed")


def test_a_folder_survives_a_file_that_ends_its_process(tmp_path):
    sources = {"a": loop(), "b": loop(step="-lr"), "c": loop(before="import os; os._exit(3)")}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(f"import numpy as np{source}")
    done = command("check", tmp_path, "--json")
    verdicts = [each["verdict"] for each in json.loads(done.stdout)]
    assert (done.returncode, verdicts) == (1, ["passed", "failed", "not checked"])
    check(tmp_path / "b.py", report=tmp_path / "r.html")
    assert "The paths part in epoch 1" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["descend", "linear_regression"])
@pytest.mark.parametrize(
    "error",
    ["X @ w - y.astype(int)", "X @ w - abs(y)", "np.maximum(X @ w, 0) - y"],
)
def test_a_regression_that_is_right_only_for_some_targets_does_not_pass(name, error):
    space = {}
    exec("import numpy as np" + loop().replace("X @ w - y", error).replace("descend", name), space)
    assert not check(space[name]).ok


def test_code_for_a_single_x_is_shown_a_single_column_and_is_not_reassured():
    def descend(xs, ys, lr=0.01, epochs=9):
        m = b = 0
        for _ in range(epochs):
            slope = sum(x * (m * x + b - y) for x, y in zip(xs, ys)) / len(xs)
            m, b = m - lr * slope, b - lr * slope
        return m, b

    review = check(descend)
    said = " ".join(repr(review).split())
    assert not review.ok and "X = [[1.0], [0.5]" in said and "does reach" not in said
