import re
from pathlib import Path

import pytest
from support import command

from steepest import check, textbook
from steepest.learning.checking.starters import starter

CORPUS = Path(__file__).with_name("corpus.py")
CORRECT = {
    "BookAdaline": ("adaline", "2 is kept", "mean over", "0/1", "recorded before"),
    "SignedNeuron": ("adaline", "folded", "sum over", "±1", "first weight", "recorded after"),
    "OnlineAdaline": ("adaline", "stochastic", "shuffled"),
    "looped": ("regression", "batch descent", "separate bias"),
    "from_a_start": ("regression", "no bias", "recorded after"),
    "straight_line": ("regression", "2 is kept"),
    "row_by_row": ("regression", "with replacement"),
    "in_batches": ("regression", "mini-batch", "shuffled"),
    "Ridge": ("regression", "2λ·w"),
    "solved": ("regression", "closed form"),
    "Logistic": ("logistic", "log loss", "last weight"),
    "squashed": ("logistic", "squared error", "in order"),
    "Perceptron": ("perceptron", "0/1"),
    "on_margins": ("perceptron", "±1", "shuffled"),
    "split_evenly": ("regression", "even size", "separate bias"),
    "one_batch_a_time": ("regression", "one random batch"),
    "HoldsItsData": ("regression", "λ·w, over"),
    "Scaling": ("regression", "standardises"),
    "from_one_table": ("regression", "stochastic", "first weight"),
    "in_a_dict": ("regression", "sum over", "separate bias"),
    "without_a_rate": ("perceptron", "±1", "separate bias"),
}
MISTAKES = [
    ("BookAdaline", "y - self.net_input(X)", "self.net_input(X) - y", "wrong sign"),
    ("BookAdaline", "self.b_ += self.eta * 2 * errors.mean()", "pass", "bias never updated"),
    ("BookAdaline", "2 * errors.mean()", "errors.mean()", "bias scaled differently"),
    ("BookAdaline", "2 * errors.mean()", "2 * errors.sum()", "bias scaled differently"),
    ("BookAdaline", "2 * errors.mean()", "2 * (y - self.net_input(X)).mean()", "errors recomputed"),
    ("BookAdaline", "/ X.shape[0]", "/ X.shape[1]", "wrong count"),
    ("BookAdaline", "y - self.net_input(X)", "y - self.predict(X)", "thresholded output"),
    ("BookAdaline", "X) >= 0.5", "X) >= 0", "wrong threshold"),
    ("BookAdaline", "y - self.net_input(X)", "y[:, None] - self.net_input(X)", "broadcast"),
    (
        "BookAdaline",
        "y - self.net_input(X)",
        "(y[:, None] - self.net_input(X)).mean(1)",
        "broadcast",
    ),
    ("BookAdaline", "X.T @ errors / X", "X.T @ errors**3 / X", "unknown"),
    ("BookAdaline", "np.float64(0)", "zero", "crash"),
    ("SignedNeuron", "[0] >= 0.0", "[0] >= 0.5", "wrong threshold"),
    ("SignedNeuron", "self.w[0] +=", "self.w[0] -=", "wrong sign"),
    ("OnlineAdaline", "target - self.output(x)", "target - self.predict(x)", "thresholded output"),
    ("OnlineAdaline", "rate * error\n", "rate * (target - self.output(x))\n", "errors recomputed"),
    ("looped", "        gradient = [0.0] * (d + 1)\n", "", "gradient not reset"),
    ("looped", "gradient[j] / n", "gradient[j] / d", "wrong count"),
    ("looped", "w = [w[j] -", "v = [w[j] -", "never updated"),
    ("straight_line", "c += lr * 2", "c += 0 * 2", "bias never updated"),
    (
        "in_batches",
        "range(0, n, batch_size)",
        "range(0, n - batch_size + 1, batch_size)",
        "dropped last batch",
    ),
    ("in_batches", "y[order]", "y[np.random.permutation(n)]", "shuffled apart"),
    ("in_batches", "y[order]", "y", "shuffled apart"),
    ("in_batches", "count = len(errors)", "count = n", "wrong count"),
    ("in_batches", "count = len(errors)", "count = batch_size", "wrong count"),
    (
        "Ridge",
        "(2 * errors.sum())",
        "(2 * errors.sum() + 2 * self.alpha * self.intercept_)",
        "penalised bias",
    ),
    ("Ridge", " + 2 * self.alpha * self.coef_", "", "penalty ignored"),
    (
        "solved",
        "penalty[0, 0] = 0\n    return np",
        "w = np.linalg.solve(rows.T @ rows + penalty, rows.T @ y)\n    return w[1:], w[0]\n    np",
        "penalised bias",
    ),
    ("Logistic", "1 / (1 + np.exp(-(rows @ self.theta)))", "rows @ self.theta", "missing sigmoid"),
    ("Logistic", "[-1] >= 0)", "[-1] >= 0.5)", "wrong threshold"),
    ("Logistic", "np.exp(-(rows", "np.exp((rows", "mirrored sigmoid"),
    ("Perceptron", "self.bias += update", "pass", "bias never updated"),
    ("Perceptron", "(target - self.predict(x))", "(self.predict(x) - target)", "wrong sign"),
    ("Perceptron", "for _ in range(self.max_iterations):", "while True:", "never ends"),
    ("on_margins", "b + rate * y[i]", "b", "bias never updated"),
    ("split_evenly", "b - lr * errors.mean()", "b", "bias never updated"),
    ("squashed", "            w += alpha", "        w += alpha", "last row only"),
    ("squashed", "w += alpha", "v = alpha", "never updated"),
    ("squashed", "    return w", "        return w", "one epoch only"),
    ("looped", "gradient[j] / n", "gradient[j] / (n * d)", "wrong count"),
    (
        "looped",
        "        gradient = [0.0] * (d + 1)",
        "        gradient[:d] = [0.0] * d",
        "gradient not reset",
    ),
    ("HoldsItsData", "/ len(errors)", "/ self.X.shape[1]", "wrong count"),
    ("Ridge", "errors + 2 * self.alpha", "errors - 2 * self.alpha", "wrong sign of the penalty"),
    (
        "Perceptron",
        "bias += update",
        "bias += update / self.learning_rate",
        "bias scaled differently",
    ),
    ("Perceptron", "self.bias >= 0", "self.bias >= 0.5", "wrong threshold"),
    ("from_one_table", "l_rate * miss", "0.01 * miss", "rate ignored"),
    ("without_a_rate", "x @ w + b", "x @ w", "bias left out"),
    ("on_margins", "b + rate * y[i]", "b + rate", "unknown"),
    ("in_a_dict", ' + found["b"] - y', " - y", "bias left out"),
    ("Perceptron", " + self.bias >= 0", " >= 0", "bias left out"),
]


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_passes_with_its_conventions_named(name):
    review, (kind, *conventions) = check(f"{CORPUS}:{name}"), CORRECT[name]
    assert (review.ok, review.kind) == (True, kind), review
    assert [each for each in conventions if each not in str(review)] == []


@pytest.mark.parametrize("name", [name for name in textbook.__all__ if name != "fit_line"])
def test_the_textbook_passes(name):
    assert check(getattr(textbook, name)).ok


@pytest.mark.parametrize(("name", "old", "new", "cause"), MISTAKES)
def test_a_mistake_gets_its_cause(name, old, new, cause, tmp_path):
    before, after = re.split(rf"(?m)^(?=(?:class|def) {name}\b)", CORPUS.read_text())
    assert old in after
    (tmp_path / "mine.py").write_text(before + after.replace(old, new, 1))
    review = check(f"{tmp_path / 'mine.py'}:{name}", timeout=2)
    assert [finding.cause for finding in review.findings] == [cause], review
    # Steps that match no known mistake may be those of another loss, which is not evidence.
    assert review.verdict == "failed" or (cause, review.verdict) == ("unknown", "not checked")


def test_the_first_difference_has_both_numbers():
    def uphill(X, y, rate=0.1, epochs=1):
        w = 0 * X[0]
        for _ in range(epochs):
            w = w + rate * X.T @ (X @ w - y) / len(y)
        return w

    (finding,) = check(uphill).findings
    assert (finding.step, finding.quantity) == (1, "weight 0")
    assert finding.yours == pytest.approx(-finding.expected) != 0


@pytest.mark.parametrize(
    "kind", ["batch", "stochastic", "minibatch", "ridge", "adaline", "logistic", "perceptron"]
)
def test_a_starter_runs_up_to_its_gap(kind, tmp_path):
    (tmp_path / "mine.py").write_text(starter(kind), "ascii")
    (finding,) = check(tmp_path / "mine.py").findings
    assert "the update" in starter(kind).splitlines()[finding.line - 1]


def test_the_command(tmp_path):
    assert command("check", f"{CORPUS}:Ridge").returncode == 0
    (tmp_path / "mine.py").write_text(CORPUS.read_text().replace("np.float64", "np.float_"))
    done = command("check", f"{tmp_path / 'mine.py'}:BookAdaline")
    assert (done.returncode, "line 15" in done.stdout, "np.float64" in done.stdout) == (
        1,
        True,
        True,
    )
    (tmp_path / "odd.py").write_text(CORPUS.read_text().replace("eta", "pace"))
    odd = f"{tmp_path / 'odd.py'}:BookAdaline"
    assert check(odd).ok and command("check", odd, "--rate", "pace").returncode == 0
    assert command("check", odd, "--rate", "speed").returncode == 2
    (tmp_path / "odd.py").write_text(CORPUS.read_text().replace("n_iter", "laps"))
    assert check(odd).ok  # the one count that is left must be the epochs


def test_predict_must_scale_as_fit_does():
    class Forgetful:
        def fit(self, X, y, rate=0.1, epochs=5):
            X, self.w = (X - X.mean(0)) / X.std(0), 0 * X[0]
            for _ in range(epochs):
                self.w -= rate * (X @ self.w - y) @ X

        def predict(self, X):
            return X @ self.w

    assert [finding.cause for finding in check(Forgetful).findings] == ["unscaled prediction"]


def test_an_unknown_mistake_is_held_to_the_conventions_that_the_rest_follows():
    def skips_the_last(X, y, rate=0.1, epochs=5):
        w = 0 * X[0]
        for _ in range(epochs):
            w[:-1] -= 2 * rate * ((X @ w - y) @ X)[:-1]
        return w

    review = check(skips_the_last)
    (finding,) = review.findings
    assert (review.kind, finding.quantity, finding.yours) == ("regression", "weight 2", 0)
    assert "factor 2 is kept in the gradient; the gradient is a sum" in review.remarks[0]
