import io
import re
import runpy

import pytest
from PIL import Image

from steepest.learning.exercises.catalogue import EXERCISES
from steepest.learning.exercises.marking import mark
from steepest.learning.exercises.running import importable
from steepest.learning.exercises.workbook import Workbook

every_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.file)

# A mistake is an exercise, an edit to its right solution, and words from the cause to be named.
MISTAKES = [
    (1, "w * x + b", "w * x", "bias b is left out"),
    (1, "w * x + b", "b * x + w", "changed places"),
    (1, "w * x + b", "w * (x + b)", "Multiply first"),
    (1, "return w * x + b", "for v in x:\n        return w * v + b", "Only the first row"),
    (2, " / 2", "", "half is missing"),
    (2, "np.mean", "np.sum", "rows are added up"),
    (2, " ** 2", "", "not squared"),
    (2, "((score(x, w, b) - y) ** 2)", "(score(x, w, b) - y) ** 2", "before the square"),
    (2, "np.mean(", "1 * len(y) * np.sum(", "needs brackets"),
    (2, "np.mean", "", "A sum or a mean may be missing"),
    (3, "(2 * nudge)", "nudge", "2 * nudge apart"),
    (3, "(2 * nudge)", "2 * nudge", "needs brackets"),
    (3, " / (2 * nudge)", "", "only the change in the loss"),
    (3, "return dw, db", "return db, dw", "another order"),
    (4, "score(x, w, b) - y", "y - score(x, w, b)", "sign is reversed"),
    (4, "np.mean", "2 * np.mean", "extra factor 2"),
    (4, "np.mean", "np.sum", "rows are added up"),
    (4, "errors * x", "errors", "not multiplied by x"),
    (4, "np.mean(errors * x)", "np.mean(errors) * np.mean(x)", "too soon"),
    (5, "- rate", "+ rate", "goes uphill"),
    (5, "rate * ", "", "rate is not used"),
    (5, "rate * db", "rate * gradient(x, y, w, b)[1]", "computed again"),
    (5, "b = b - rate * db", "", "never updated"),
    (6, "    return", "        return", "Only one epoch"),
    (6, "w, b = update", "update", "weights never move"),
    (6, "range(epochs)", "range(1, epochs)", "one epoch too few"),
    (6, "losses.append(loss(x, y, w, b))", "pass", "No loss is recorded"),
    (7, "abs", "", "not its size"),
    (7, " and ", " or ", "either part"),
    (7, " and abs(db) < tolerance", "", "Only dw"),
    (7, "abs(", "abs(rate * ", "step is tested"),
    (7, "range(most_epochs)", "range(10_000)", "runs past most_epochs"),
    (7, "w, b, epoch\n", "w, b, epoch + 1\n", "one too high"),
    (8, " / len(y)", "", "Divide it by their number"),
    (8, "len(y)", "X.shape[1]", "number of columns"),
    (8, "X @ w + b - y", "X @ w - y", "bias is left out"),
    (8, "X.T @ errors / len(y)", "np.mean(X.T * errors)", "covers the columns too"),
    (8, "-= rate", "+= rate", "goes uphill"),
    (8, "b -= rate * db", "pass", "never updated"),
    (9, "axis=0", "", "whole table"),
    (9, "(X_new - mean) / deviation", "(X_new - X_new.mean(0)) / X_new.std(0)", "their own mean"),
    (9, "X.std", "X.var", "variance"),
    (9, " - mean) / deviation", " - mean / deviation)", "in brackets"),
    (10, "[X, np.ones(len(X))]", "[np.ones(len(X)), X]", "wrong end"),
    (10, "weights[:-1], weights[-1]", "np.linalg.solve(X.T @ X, X.T @ y), 0", "no column of ones"),
    (11, "range(1, degree + 1)", "range(degree)", "start at 0"),
    (11, "range(1, degree + 1)", "range(1, degree)", "last power is missing"),
    (11, "x ** k", "x * k", "two stars"),
    (11, "np.column_stack", "np.array", "Transpose"),
    (12, "rate * db", "rate * (db + penalty * b)", "bias is penalised"),
    (12, "dw + penalty", "dw - penalty", "wrong sign"),
    (12, "(dw + penalty * w)", "dw - penalty * w", "not multiplied by the rate"),
    (12, "penalty * w", "penalty * w / len(y)", "divided by the number of rows"),
    (12, " + penalty * w", "", "no effect"),
    (13, "X_held @ w + b - y_held", "X @ w + b - y", "measured on the training rows"),
    (13, "ridge(X, y,", "ridge(X_held, y_held,", "fitted to the held-out rows"),
    (13, "penalties[np.argmin(losses)]", "np.argmin(losses)", "position of the best"),
    (13, "argmin", "argmax", "highest loss"),
    (13, "** 2) / 2", "** 2) / 2 + penalty * w @ w / 2", "includes the penalty"),
    (14, "X_held[:, columns] @ w + b - y_held", "X[:, columns] @ w + b - y", "training rows"),
    (14, "chosen + [j]", "[j]", "judged alone"),
    (14, "return chosen", "return sorted(chosen)", "sorted"),
    (15, "            w, b = w -", "        w, b = w -", "Only the last row"),
    (15, "- target", "- target; error /= len(y)", "divided by the number of rows"),
    (15, "x @ w + b - target", "target - x @ w - b", "goes uphill"),
    (16, "range(0, len(y), ", "range(0, len(y) - batch_size + 1, ", "last batch is dropped"),
    (16, "y[rows]", "y[start : start + batch_size]", "lose their targets"),
    (16, "rng.permutation", "np.arange", "not shuffled"),
    (16, "rng.permutation", "np.random.default_rng(0).permutation", "only once"),
    (16, "w - rate * dw", "w - rate * dw + np.random.rand()", "other numbers each time"),
    (17, "1 if x @ w + b >= 0 else 0", "x @ w + b", "Adaline's rule"),
    (17, "else 0", "else -1", "Code both in the same way"),
    (17, "prediction - target", "target - prediction", "goes uphill"),
    (17, "b = b - rate * error", "pass", "never updated"),
    (18, "self.net_input(X) - y", "self.predict(X) - y", "perceptron's rule"),
    (18, ">= 0.5", ">= 0", "halfway"),
    (18, "np.mean(errors)", "np.mean(self.net_input(X) - y)", "computed again"),
    (18, "- self.rate", "+ 2 * self.rate", "goes uphill"),
    (19, "exp(-z)", "exp(z)", "mirrored"),
    (19, "(1 + np.exp(-z))", "1 + np.exp(-z)", "Only the 1 is under"),
    (19, "1 / (1 + np.exp(-z))", "np.exp(z) / (1 + np.exp(z))", "overflows"),
    (19, "-np.mean", "np.mean", "minus is missing"),
    (19, "np.log(", "np.log10(", "base 10"),
    (20, "sigmoid(X @ w + b)", "X @ w + b", "sigmoid is missing"),
    (20, "h - y", "(h - y) * h * (1 - h)", "that factor cancels"),
    (20, "sigmoid(X @ w + b)", "sigmoid(X @ w) + b", "outside the sigmoid"),
    (20, "h - y", "(h >= 0.5) - y", "rounded to a class"),
    (21, "        dw, db", "        velocity_w = velocity_b = 0\n        dw, db", "plain descent"),
    (21, "beta * velocity_b ", "", "bias has no velocity"),
    (21, "beta * ", "", "never fades"),
    (21, "+ velocity", "- velocity", "goes uphill"),
    (22, "m / (1 - 0.9 ** t), v / (1 - 0.999 ** t)", "m, v", "not corrected"),
    (22, "range(1, epochs + 1)", "range(epochs)", "Count from 1"),
    (22, "np.sqrt", "", "square root is missing"),
    (22, "fair_", "", "stored back"),
    (23, "sum(axis=1, keepdims=True)", "sum()", "whole table adds up"),
    (23, "axis=1", "axis=0", "Each column adds up"),
    (23, "sum(axis=1, keepdims=True)", "sum(axis=1)", "keepdims=True to the sum"),
    (23, " - Z.max(axis=1, keepdims=True)", "", "overflows"),
    (23, "max(axis=1, keepdims=True)", "max()", "each row's own largest"),
    (23, "mean(axis=0)", "mean()", "biases do not move"),
    (24, "np.tanh", "", "no activation"),
    (24, " * (1 - hidden ** 2)", "", "slope of tanh is missing"),
    (24, "(1 - hidden ** 2)", "hidden * (1 - hidden)", "slope of the sigmoid"),
    (24, "np.outer(errors, w2)", "errors[:, None]", "through w2"),
    (25, "rng.normal(0, 0.5, (inputs, units))", "np.zeros((inputs, units))", "same weights"),
    (25, "(inputs, units))", "(units, inputs))", "other way round"),
    (25, "W1, b1 = W1 - rate * dW1, b1 - rate * db1", "pass", "Only the last layer"),
]


@every_exercise
@pytest.mark.parametrize("style", ["with_arrays", "with_loops"])
def test_a_right_solution_passes_in_any_style(exercise, style, solve):
    result = mark(exercise, solve(style))
    assert result.status == "done", result.message


@pytest.mark.parametrize(("number", "old", "new", "cause"), MISTAKES)
def test_a_usual_mistake_is_named(number, old, new, cause, mark_edited):
    result = mark_edited(number, old, new)
    assert result.status == "wrong"
    assert cause in result.message


def test_every_exercise_has_its_mistakes_tested():
    assert {mistake[0] for mistake in MISTAKES} == {exercise.number for exercise in EXERCISES}


def test_the_first_number_that_differs_is_given_with_its_call(mark_edited):
    # The errors are -1, -1, 0 and 7, at x of 1, 2, 3 and 6, so dw is 39 / 4.
    message = mark_edited(4, "np.mean", "np.sum").message
    assert "Your dw is 39, but it should be 9.75" in message
    assert "x = np.array([1.0, 2.0, 3.0, 6.0])" in message


def test_a_mistake_that_is_not_usual_is_given_no_cause(mark_edited):
    message = mark_edited(1, "w * x + b", "w * x ** 2 + b").message
    assert "Your z[1] is 7, but it should be 3" in message
    assert "Likely cause" not in message


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 6, 8, 9, 12, 15, 16, 17, 19, 20, 21, 22])
def test_a_wrong_answer_is_drawn_beside_the_right_one(number, mark_edited):
    edits = [mistake[1:3] for mistake in MISTAKES if mistake[0] == number]
    old, new = edits[-1] if number == 8 else edits[0]
    with Image.open(io.BytesIO(mark_edited(number, old, new, with_picture=True).picture)) as image:
        colours = {colour for _, colour in image.convert("RGB").getcolors(1 << 20)}
    assert (0x00, 0x72, 0xB2) in colours or number == 9  # The dots of scaling are translucent.
    assert any(red > green + 50 > blue + 50 for red, green, blue in colours)


@every_exercise
def test_a_starter_asks_to_be_written(exercise, solve):
    folder = solve(count=exercise.number - 1)
    Workbook(folder).write_missing()
    result = mark(exercise, folder)
    assert result.status == "not written"
    assert re.search(rf"{exercise.file}, line \d+: raise NotImplementedError", result.message)
    assert len(exercise.hints) == 3


@every_exercise
def test_a_starters_own_trial_runs_once_it_is_solved(exercise, solve, capsys):
    path = solve() / exercise.file
    top, trial = exercise.starter.split("if __name__")
    path.write_text(f"{top}{path.read_text('utf-8')}if __name__{trial}", "utf-8")
    with importable(path.parent):
        runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed) and "nan" not in printed
    if exercise.file == "e25_xor.py":
        assert printed.endswith("[0. 1. 1. 0.]\n")
