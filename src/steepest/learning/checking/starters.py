"""Skeletons for a learner to fill in."""

from __future__ import annotations

import re

from steepest.errors import InputError, listing

_ROWS = "            for x, target in zip(X, y):\n"
_BATCHES = (
    "            order = rng.permutation(len(y))\n            for start in range(0, len(y), "
    "self.batch_size):\n"
)
_SCORE = "Return the score X @ w + b."
_DESCEND = [
    "errors = scores - targets, where a score is w·x + b",
    "the gradient for w is the mean of error·x, and for b the mean error",
    "take rate × gradient off each, using the same errors for both",
]
# Each starter has a name, one more parameter, the inner loop, the update and the prediction.
_STARTERS = {
    "batch": ("MyRegression", "", "", _DESCEND, _SCORE),
    "stochastic": (
        "MyStochasticRegression",
        "",
        _ROWS,
        ["error = w·x + b - target", "take rate × error × x off w, and rate × error off b"],
        _SCORE,
    ),
    "minibatch": (
        "MyMiniBatchRegression",
        "batch_size=32",
        _BATCHES,
        ["take the rows order[start : start + self.batch_size] of X and of y", *_DESCEND],
        _SCORE,
    ),
    "ridge": (
        "MyRidge",
        "penalty=0.1",
        "",
        [*_DESCEND[:2], "add penalty × w to the gradient for w, but nothing to b's", _DESCEND[2]],
        _SCORE,
    ),
    "adaline": (
        "MyAdaline",
        "",
        "",
        _DESCEND,
        "Return 1 where the score is at least 0.5, and 0 elsewhere.",
    ),
    "logistic": (
        "MyLogisticRegression",
        "",
        "",
        ["errors = h - targets, where h = 1 / (1 + exp(-(w·x + b)))", *_DESCEND[1:]],
        "Return 1 where h is at least 0.5, and 0 elsewhere.",
    ),
    "perceptron": (
        "MyPerceptron",
        "",
        _ROWS,
        [
            "error = target - (1 if w·x + b >= 0 else 0)",
            "add rate × error × x to w, and rate × error to b",
        ],
        "Return 1 where the score is at least 0, and 0 elsewhere.",
    ),
}
_ALIASES = {"sgd": "stochastic", "linear": "regression", "gd": "batch"}


def kind_named(given: object) -> str:
    kind = re.sub(r"[\s_-]", "", str(given).lower())
    if (kind := _ALIASES.get(kind, kind)) not in (*_STARTERS, "regression"):
        raise InputError(f"There is no kind {given!r}. Use {listing([*_STARTERS, 'regression'])}.")
    return kind


def starter(kind: str) -> str:
    name, extra, loop, steps, predicts = _STARTERS.get(kind_named(kind), _STARTERS["batch"])
    option = extra.partition("=")[0]
    indent = " " * (16 if loop else 12)
    kept = f"        self.{option} = {option}\n" if extra else ""
    rng = "        rng = np.random.default_rng()\n" if loop == _BATCHES else ""
    todo = "".join(f"{indent}# {k}. {step}\n" for k, step in enumerate(steps, 1))
    text = f'''"""Fill in the two gaps, and then run: steepest check THIS_FILE.py:{name}"""

import numpy as np


class {name}:
    def __init__(self, rate=0.01, epochs=100{f", {extra}" if extra else ""}):
        self.rate = rate
        self.epochs = epochs
{kept}
    def fit(self, X, y):
        """X has a row for each example, and y is flat, with a target for each."""
        self.w_ = np.zeros(X.shape[1])
        self.b_ = 0.0
{rng}        for _ in range(self.epochs):
{loop}{todo}{indent}raise NotImplementedError("the update")
        return self

    def predict(self, X):
        # {predicts}
        raise NotImplementedError("predict")
'''
    # Plain ASCII survives any shell's redirection to a file.
    return text.replace("·", " * ").replace("×", "*")
