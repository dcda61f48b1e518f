"""Correct implementations in varied styles. The tests break each in one place."""

import math
import random

import numpy as np


class BookAdaline:
    def __init__(self, eta=0.01, n_iter=50, random_state=1):
        self.eta, self.n_iter, self.random_state = eta, n_iter, random_state

    def fit(self, X, y):
        self.w_ = np.random.RandomState(self.random_state).normal(0, 0.01, X.shape[1])
        self.b_ = np.float64(0)
        self.losses_ = []
        for _ in range(self.n_iter):
            errors = y - self.net_input(X)
            self.w_ += self.eta * 2 * X.T @ errors / X.shape[0]
            self.b_ += self.eta * 2 * errors.mean()
            self.losses_.append((errors**2).mean())
        return self

    def net_input(self, X):
        return X @ self.w_ + self.b_

    def predict(self, X):
        return np.where(self.net_input(X) >= 0.5, 1, 0)


class SignedNeuron:
    def __init__(self, lr=0.01, epochs=10):
        self.lr, self.epochs = lr, epochs

    def fit(self, X, y):
        self.w = np.random.default_rng().normal(size=1 + X.shape[1])
        self.cost_ = []
        for _ in range(self.epochs):
            errors = y - (X @ self.w[1:] + self.w[0])
            self.w[1:] += self.lr * X.T @ errors
            self.w[0] += self.lr * errors.sum()
            self.cost_.append(((y - X @ self.w[1:] - self.w[0]) ** 2).sum() / 2)

    def predict(self, X):
        return np.where(X @ self.w[1:] + self.w[0] >= 0.0, 1, -1)


class OnlineAdaline:
    def __init__(self, n_features, learning_rate=0.1):
        self.weights, self.bias, self.learning_rate = [0.1] * n_features, 0.0, learning_rate

    def train(self, X, y, max_iterations=10):
        pairs = list(zip(X, y))
        for _ in range(max_iterations):
            random.shuffle(pairs)
            for x, target in pairs:
                error = target - self.output(x)
                self.weights = [w + self.learning_rate * error * v for w, v in zip(self.weights, x)]
                self.bias += self.learning_rate * error

    def output(self, x):
        return sum(w * float(v) for w, v in zip(self.weights, x)) + self.bias

    def predict(self, x):
        return 1 if self.output(x) > 0.5 else 0


def looped(X, y, alpha=0.01, epochs=100):
    n, d = len(X), len(X[0])
    w, b, gradient = [0.0] * d, 0.0, [0.0] * (d + 1)
    for _ in range(epochs):
        gradient = [0.0] * (d + 1)
        for i in range(n):
            error = sum(w[j] * X[i][j] for j in range(d)) + b - y[i]
            for j in range(d):
                gradient[j] += error * X[i][j]
            gradient[d] += error
        w = [w[j] - alpha * gradient[j] / n for j in range(d)]
        b -= alpha * gradient[d] / n
    return w, b


def from_a_start(X, y, theta, alpha, num_iters):
    history = np.zeros(num_iters)
    for k in range(num_iters):
        theta = theta - alpha / len(y) * (X.T @ (X @ theta - y))
        history[k] = np.mean((X @ theta - y) ** 2) / 2
    return theta, history


def straight_line(x, y, lr=0.01, iterations=100):
    m = c = 0.0
    for _ in range(iterations):
        errors = y - (m * x + c)
        m += lr * 2 * np.mean(x * errors)
        c += lr * 2 * np.mean(errors)
    return m, c


def row_by_row(X, y, eta=0.01, n_epochs=5):
    rows, theta = np.c_[np.ones(len(X)), X], np.random.randn(X.shape[1] + 1, 1)
    for _ in range(n_epochs * len(X)):
        i = np.random.randint(len(X))
        theta -= eta * 2 * rows[[i]].T @ (rows[[i]] @ theta - y[i])
    return theta


def in_batches(X, y, learning_rate=0.01, epochs=100, batch_size=32):
    w, b, n = np.zeros(X.shape[1]), 0.0, len(y)
    for _ in range(epochs):
        order = np.random.permutation(n)
        rows, targets = X[order], y[order]
        for start in range(0, n, batch_size):
            part = slice(start, start + batch_size)
            errors = rows[part] @ w + b - targets[part]
            count = len(errors)
            w -= learning_rate * rows[part].T @ errors / count
            b -= learning_rate * errors.sum() / count
    return {"weights": w, "bias": b}


class Ridge:
    def __init__(self, alpha=1.0, lr=0.01, max_iter=100):
        self.alpha, self.lr, self.max_iter = alpha, lr, max_iter

    def fit(self, X, y):
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), 0.0
        for _ in range(self.max_iter):
            errors = self.predict(X) - y
            self.coef_ -= self.lr * (2 * X.T @ errors + 2 * self.alpha * self.coef_) / len(y)
            self.intercept_ -= self.lr * (2 * errors.sum()) / len(y)
        return self

    def predict(self, X):
        return X @ self.coef_ + self.intercept_


def solved(X, y, lam=1.0):
    rows, penalty = np.c_[np.ones(len(X)), X], lam * np.eye(X.shape[1] + 1)
    penalty[0, 0] = 0
    return np.linalg.solve(rows.T @ rows + penalty, rows.T @ y)


class Logistic:
    def __init__(self, learning_rate=0.1, n_iters=100):
        self.learning_rate, self.n_iters = learning_rate, n_iters

    def fit(self, X, y):
        rows = np.c_[X, np.ones(len(X))].astype(np.float32)
        self.theta = np.zeros(rows.shape[1], np.float32)
        for _ in range(self.n_iters):
            h = 1 / (1 + np.exp(-(rows @ self.theta)))
            self.theta -= self.learning_rate * rows.T @ (h - y) / len(y)
        return self

    def predict(self, X):
        return (X @ self.theta[:-1] + self.theta[-1] >= 0).astype(int)


def squashed(X, y, alpha=0.1, epochs=10):
    w = np.zeros(X.shape[1])
    for _ in range(epochs):
        for x, target in zip(X, y):
            h = 1 / (1 + math.exp(-x @ w))
            w += alpha * (target - h) * h * (1 - h) * x
    return w


class Perceptron:
    def __init__(self, learning_rate=0.1, max_iterations=100):
        self.learning_rate, self.max_iterations = learning_rate, max_iterations

    def fit(self, X, y):
        self.weights, self.bias = np.zeros(X.shape[1]), 0.0
        for _ in range(self.max_iterations):
            for x, target in zip(X, y):
                update = self.learning_rate * (target - self.predict(x))
                self.weights += update * x
                self.bias += update

    def predict(self, x):
        return 1 if x @ self.weights + self.bias >= 0 else 0


def on_margins(X, y, rate=1.0, epochs=10):
    w, b = np.zeros(X.shape[1]), 0.0
    for _ in range(epochs):
        for i in np.random.permutation(len(y)):
            if y[i] * (X[i] @ w + b) <= 0:
                w, b = w + rate * y[i] * X[i], b + rate * y[i]
    return w, b


def split_evenly(X, y, lr=0.01, epochs=100, batch_size=32):
    w, b, history = np.zeros(X.shape[1]), 0, []
    for epoch in range(epochs):
        for part in np.array_split(np.random.permutation(len(y)), len(y) // batch_size):
            errors = X[part] @ w + b - y[part]
            w, b = w - lr * X[part].T @ errors / len(part), b - lr * errors.mean()
        history.append(np.mean(errors**2))
        if epoch % (epochs // 10) == 0:
            print(history[-1])
    return history, w, b


def one_batch_a_time(X, y, lr=0.01, iterations=100, batch_size=32):
    w = np.zeros(X.shape[1])
    for _ in range(iterations):
        part = np.random.permutation(len(y))[:batch_size]
        w -= lr * X[part].T @ (X[part] @ w - y[part]) / batch_size
    return w


class HoldsItsData:
    def __init__(self, X, y, lr=0.01, C=1.0):
        self.X, self.y, self.lr, self.C = X, y, lr, C
        self.params = {"W": np.zeros(X.shape[1]), "b": 0.0}

    def train(self, epochs=10):
        for _ in range(epochs):
            errors = self.X @ self.params["W"] + self.params["b"] - self.y
            gradient = (self.X.T @ errors + self.params["W"] / self.C) / len(errors)
            self.params["W"] -= self.lr * gradient
            self.params["b"] -= self.lr * errors.mean()


class Scaling:
    def __init__(self, lr=0.01, epochs=10):
        self.lr, self.epochs = lr, epochs

    def fit(self, X, y):
        self.mean, self.sd, self.w, self.b = X.mean(0), X.std(0), np.zeros(X.shape[1]), 0.0
        for _ in range(self.epochs):
            errors = self.predict(X) - y
            self.w -= self.lr * ((X - self.mean) / self.sd).T @ errors
            self.b -= self.lr * errors.sum()

    def predict(self, X):
        return (X - self.mean) / self.sd @ self.w + self.b


def without_a_rate(X, y, epochs=10):
    w, b = np.zeros(X.shape[1]), 0
    for _ in range(epochs):
        for x, target in zip(X, y):
            if target * (x @ w + b) <= 0:
                w, b = w + target * x, b + target
    return w, b


def from_one_table(table, l_rate, n_epoch):
    coefficients = [0.0] * len(table[0])
    for _ in range(n_epoch):
        for *inputs, target in table:
            inputs = [1.0, *inputs]
            miss = sum(c * x for c, x in zip(coefficients, inputs)) - target
            coefficients = [c - l_rate * miss * x for c, x in zip(coefficients, inputs)]
    return coefficients


def in_a_dict(X, y, lr=0.1, steps=10):
    found = {"w": np.zeros(X.shape[1]), "b": 0.0}
    for _ in range(steps):
        miss = X @ found["w"] + found["b"] - y
        found = {"w": found["w"] - lr * miss @ X, "b": found["b"] - lr * miss.sum()}
    return found, []
