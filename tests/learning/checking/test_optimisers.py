"""Momentum and Adam are followed step by step. Each is written here from its paper's formulas."""

import pytest

from steepest import check

MOMENTUM = """
def descend(X, y, lr=0.01, epochs=100, momentum=0.9):
    w = v = np.zeros(X.shape[1])
    for _ in range(epochs):
        g = X.T @ (X @ w - y) / len(y)
        v = momentum * v + g
        w = w - lr * v
    return w
"""
ADAM = """
def descend(X, y, lr=0.01, epochs=100, batch_size=32, beta1=0.9, beta2=0.999, eps=1e-8):
    w = m = v = np.zeros(X.shape[1])
    t = 0
    for epoch in range(epochs):
        order = np.random.permutation(len(y))
        for k in range(0, len(y), batch_size):
            rows = order[k : k + batch_size]
            g = X[rows].T @ (X[rows] @ w - y[rows]) / len(rows)
            t += 1
            m = beta1 * m + (1 - beta1) * g
            v = beta2 * v + (1 - beta2) * g**2
            mean, square = m / (1 - beta1**t), v / (1 - beta2**t)
            w = w - lr * mean / (np.sqrt(square) + eps)
    return w
"""
CORRECTED = "m / (1 - beta1**t), v / (1 - beta2**t)"
RIGHT = [
    (MOMENTUM, "", "", "momentum, keeping 0.9"),
    (MOMENTUM, "momentum=0.9", "momentum=0", "momentum, keeping 0.9"),
    (MOMENTUM, "lr=0.01, epochs=100, momentum=0.9", "lr, epochs, momentum", "momentum"),
    (MOMENTUM, "momentum", "friction", "keeping 0.9"),
    (MOMENTUM, "v + g", "v + (1 - momentum) * g", "running mean"),
    (MOMENTUM, "X @ w - y", "X @ (w - lr * momentum * v) - y", "taken ahead"),
    (MOMENTUM, "lr * v", "lr * (g + momentum * v)", "as in PyTorch"),
    (ADAM, "", "", "Adam, keeping 0.9 and 0.999"),
    (ADAM, "np.sqrt(square) + eps", "(square + eps) ** 0.5", "Adam"),
    (ADAM, CORRECTED, "g, v", "RMSProp"),
]
WRONG = [
    (MOMENTUM, "momentum * v + g", "g - momentum * v", "wrong sign of the momentum"),
    (MOMENTUM, "lr * v", "lr * g", "velocity forgotten"),
    (MOMENTUM, "        g =", "        v = 0\n        g =", "velocity forgotten"),
    (MOMENTUM, "w - lr", "w + lr", "wrong sign"),
    (ADAM, CORRECTED, "m, v", "no bias correction"),
    (ADAM, "t += 1", "t = 1", "wrong step count"),
    (ADAM, "t += 1", "t = epoch + 1", "step count of epochs"),
    (ADAM, "mean, square =", "m, v = mean, square =", "correction stored"),
    (ADAM, CORRECTED, "m / (1 - beta2**t), v / (1 - beta1**t)", "decays swapped"),
    (ADAM, "np.sqrt(square)", "square", "missing square root"),
    (ADAM, "        order =", "        m = v = 0 * w\n        order =", "velocity forgotten"),
]


def reviewed(source, old, new, tmp_path):
    assert old in source
    (tmp_path / "mine.py").write_text("import numpy as np" + source.replace(old, new))
    return check(tmp_path / "mine.py")


@pytest.mark.parametrize(("source", "old", "new", "words"), RIGHT, ids=[c[2] for c in RIGHT])
def test_an_optimiser_passes_under_its_name(source, old, new, words, tmp_path):
    review = reviewed(source, old, new, tmp_path)
    assert review.ok and words in review.conventions[1], review


@pytest.mark.parametrize(("source", "old", "new", "cause"), WRONG, ids=[c[2] for c in WRONG])
def test_a_flaw_gets_its_cause(source, old, new, cause, tmp_path):
    review = reviewed(source, old, new, tmp_path)
    assert (review.verdict, review.findings[0].cause) == ("failed", cause), review
