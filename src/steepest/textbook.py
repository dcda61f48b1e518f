"""Gradient descent as courses teach it, in plain NumPy, under the names that they use.

Every model here scores a row as  z = w·x + b,  and learns by the same four moves:

    1. score the rows               z = X @ w + b
    2. see how wrong they are       error = z - y
    3. find the way uphill          gradient = X.T @ error / n
    4. step the other way           w = w - rate * gradient

Read from the top: the closed forms, the three descents, and then the classifiers. The helpers
at the end only tidy the input. Nothing here uses the rest of steepest, so it is also an
independent check on it.
"""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

Array = np.ndarray

__all__ = [
    "AdalineGD",
    "Perceptron",
    "batch_gradient_descent",
    "fit_line",
    "logistic_gradient_descent",
    "mini_batch_gradient_descent",
    "normal_equation",
    "stochastic_gradient_descent",
]


# The closed forms: set the gradient to zero, and solve.


def fit_line(x: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """Return (w0, w1) of the least-squares line  y = w0 + w1·x:  the intercept, then the slope."""
    column, y = _rows(np.reshape(x, (-1, 1)), y)
    x = column[:, 0]
    if x.min() == x.max():
        raise ValueError("Every x is the same, so no slope can be found.")
    slope = np.sum((x - x.mean()) * (y - y.mean())) / np.sum((x - x.mean()) ** 2)
    return float(y.mean() - slope * x.mean()), float(slope)


def normal_equation(X: ArrayLike, y: ArrayLike, penalty: float = 0) -> Array:
    """Return the w that minimises  Σ (w·x − y)² + penalty·‖w‖².

    Its gradient is zero where  (XᵀX + penalty·I)·w = Xᵀy.  For an intercept, give X a column of
    ones, as with the three descents below.
    """
    X, y = _rows(X, y)
    matrix = X.T @ X + penalty * np.eye(X.shape[1])
    lengths = np.sqrt(matrix.diagonal())
    if not lengths.all() or np.linalg.cond(matrix / lengths / lengths[:, None]) > 1e14:
        raise ValueError("The columns are dependent. Drop one, or give a penalty above 0.")
    return np.linalg.solve(matrix, X.T @ y)


# The three descents differ only in how many rows they look at before each step. The loss is half
# the mean squared error, so the 2 from differentiating is gone. `alpha` is the learning rate.


def batch_gradient_descent(
    X: ArrayLike, y: ArrayLike, alpha: float = 0.01, epochs: int = 1000
) -> Array:
    """One step an epoch, from all the rows. Return w."""
    X, y = _rows(X, y)
    _warn_if_unstable(alpha, _stable_limit(X), "alpha")
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        errors = X @ w - y
        w -= alpha * X.T @ errors / len(y)
    return w


def stochastic_gradient_descent(
    X: ArrayLike, y: ArrayLike, alpha: float = 0.01, epochs: int = 1000
) -> Array:
    """One step for each row, in the order given. Return w."""
    X, y = _rows(X, y)
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        for x, target in zip(X, y):
            error = x @ w - target
            w -= alpha * error * x
    _warn_if_blown_up(X, y, w)
    return w


def mini_batch_gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    alpha: float = 0.01,
    epochs: int = 1000,
    batch_size: int = 32,
    random_state: int | None = None,
) -> Array:
    """One step for each `batch_size` rows, shuffled afresh each epoch. Return w."""
    X, y = _rows(X, y)
    if batch_size < 1:
        raise ValueError("batch_size must be 1 or more.")
    seed = np.random.randint(2**31) if random_state is None else random_state
    w = np.zeros(X.shape[1])
    for epoch in range(epochs):
        # One order for both X and y, so that each row keeps its target.
        order = np.random.default_rng([seed, epoch]).permutation(len(y))
        for start in range(0, len(y), batch_size):
            batch = order[start : start + batch_size]  # the last may be shorter
            errors = X[batch] @ w - y[batch]
            w -= alpha * X[batch].T @ errors / len(batch)
    _warn_if_blown_up(X, y, w)
    return w


# The classifiers. Each codes its two labels as 0 and 1, and answers in the labels it was given.


class Perceptron:
    """Rosenblatt's rule: leave a right answer alone, and nudge the weights after a wrong one.

    If a line separates the classes it finds one. If none does, it never settles.
    """

    def __init__(self, learning_rate: float = 0.01, max_iterations: int = 1000) -> None:
        self.learning_rate = learning_rate
        self.max_iterations = max_iterations

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.classes_, coded = _two_classes(y)
        X, coded = _rows(X, coded)
        self.weights, self.bias = np.zeros(X.shape[1]), 0.0
        self.errors_: list[int] = []  # the mistakes of each epoch
        for _ in range(self.max_iterations):
            mistakes = 0
            for x, target in zip(X, coded):
                error = target - (x @ self.weights + self.bias >= 0)  # −1, 0 or 1
                self.weights += self.learning_rate * error * x
                self.bias += self.learning_rate * error
                mistakes += int(error != 0)
            self.errors_.append(mistakes)
            if mistakes == 0:
                break
        return self

    def predict(self, X: ArrayLike) -> Any:
        """The label of one row, or of each row of a matrix."""
        return self.classes_[np.where(np.asarray(X) @ self.weights + self.bias >= 0, 1, 0)]


class AdalineGD:
    """Widrow and Hoff's neuron: learn from the score itself, and threshold only to predict.

    The loss is the mean squared error with no half in front, so its gradient keeps the factor 2.
    `eta` is therefore half of the rate used elsewhere in steepest.
    """

    def __init__(self, eta: float = 0.01, n_iter: int = 50, random_state: int | None = 1) -> None:
        self.eta = eta
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.classes_, coded = _two_classes(y)
        X, coded = _rows(X, coded)
        _warn_if_unstable(self.eta, _stable_limit(np.column_stack([X, np.ones(len(X))])) / 2, "eta")
        self.w_ = np.random.RandomState(self.random_state).normal(0, 0.01, X.shape[1])
        self.b_ = 0.0
        self.losses_: list[float] = []  # before each update
        for _ in range(self.n_iter):
            errors = self.activation(self.net_input(X)) - coded
            self.losses_.append(float(np.mean(errors**2)))
            # Both updates use the same errors: they are two parts of one step.
            self.w_ -= self.eta * 2 * X.T @ errors / len(X)
            self.b_ -= self.eta * 2 * errors.mean()
        return self

    def net_input(self, X: ArrayLike) -> Any:
        return np.asarray(X) @ self.w_ + self.b_

    def activation(self, z: Any) -> Any:
        """The identity. Put a sigmoid here, and this becomes logistic regression."""
        return z

    def predict(self, X: ArrayLike) -> Any:
        return self.classes_[np.where(self.activation(self.net_input(X)) >= 0.5, 1, 0)]


def logistic_gradient_descent(
    X: ArrayLike, y: ArrayLike, alpha: float = 0.01, epochs: int = 1000, loss: str = "log"
) -> Array:
    """Batch descent on the probability h = σ(w·x) of the second class. Return w.

    By the chain rule, squared loss (h − y)²/2 has slope (h − y)·h·(1 − h). With log loss, the
    factor h·(1 − h) cancels, so a row that is confidently wrong still teaches.
    """
    if loss not in ("log", "squared"):
        raise ValueError(f'loss must be "log" or "squared", not {loss!r}.')
    X, coded = _rows(X, _two_classes(y)[1])
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        h = np.exp(-np.logaddexp(0, -X @ w))  # 1 / (1 + e⁻ᶻ), in a form that cannot overflow
        slopes = h - coded if loss == "log" else (h - coded) * h * (1 - h)
        w -= alpha * X.T @ slopes / len(X)
    return w


# Tidying the input.


def _rows(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """y is flattened: were it left a column, X @ w − y would broadcast into a square."""
    X = np.asarray(X, dtype=float)
    y = np.asarray(y, dtype=float).ravel()
    if X.ndim != 2 or len(X) != len(y) or not X.size:
        raise ValueError(f"X must be a matrix with a row for each of {len(y)} targets: {X.shape}.")
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("X or y has NaN or infinity. Drop or fill in those values.")
    return X, y


def _two_classes(y: ArrayLike) -> tuple[Array, Array]:
    classes, coded = np.unique(np.ravel(y), return_inverse=True)
    if len(classes) != 2 or np.any(classes != classes):
        raise ValueError(f"y must have exactly two labels, but it has {classes[:5].tolist()}.")
    return classes, coded


def _stable_limit(X: Array) -> float:
    """Each step multiplies the error by 1 − rate·λ, for each eigenvalue λ of XᵀX/n."""
    steepest = np.linalg.norm(X, 2) ** 2 / len(X)
    return float(2 / steepest) if steepest else np.inf


def _warn_if_unstable(rate: float, limit: float, name: str) -> None:
    if rate > limit:
        advice = f"the largest stable {name} on this data is {limit:.6g}"
        warnings.warn(f"{name}={rate} diverges: {advice}.", stacklevel=3)


def _warn_if_blown_up(X: Array, y: Array, w: Array) -> None:
    if not np.abs(X @ w - y).max() <= 100 * np.abs(y).max():
        limit = 2 / np.sum(X**2, axis=1).max()
        warnings.warn(f"The descent diverged. Any alpha below {limit:.6g} is stable.", stacklevel=3)
