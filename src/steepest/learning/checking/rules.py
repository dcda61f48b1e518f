"""Every way to write the update that we know of, right and wrong, as one small simulator."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.block import Array
from steepest.kernels.elementary import sigmoid
from steepest.learning.checking.problems import Problem

GIVEN = -1  # As a size, this stands for whatever batch size the problem asks for.


@dataclass(frozen=True)
class Rule:
    """A rule describes one way to write the update.

    The first fields are conventions. The defaults of the others are the correct code.
    """

    output: str  # "linear", "sigmoid", "sigmoid, squared" or "step"
    size: int | None  # rows in a step; None for all
    factor: float  # 2 if the gradient keeps it
    divisor: str  # "batch" for a mean, "one" for a sum
    bias: str  # "apart", "first", "last" or "none"
    signed: bool = False  # whether the targets are ±1
    tie: str = "≥"  # what a score of exactly 0 counts as, for the perceptron
    decay: tuple[float, str] = (0.0, "one")  # the penalty's gradient: this × λ·w, over that
    spares_first: bool = False  # whether the penalty leaves out the first column, as one of ones
    evened: str = ""  # "up" or "down": how the number of batches is rounded, if they share rows out
    order: str = "in order"

    sign: tuple[float, float] = (1.0, 1.0)  # of the weights' step, and of the bias's
    bias_scale: tuple[float, str] | None = None  # its own factor and divisor
    sequence: str = "together"
    carry: str = ""  # how a gradient that is not reset builds up
    blur: str = ""  # which side of a broadcast error is averaged
    drops_last: bool = False
    repeats: str = ""  # "first batch" or "all rows", if every step of an epoch uses those
    penalises_bias: bool = False
    scores_bias: bool = True  # whether the bias is added to the score
    assigns: bool = False  # whether a step replaces the weights
    last_only: bool = False  # whether a line that belongs in the loop over rows comes after it
    overwrites: str = ""  # "weights" or "bias", if only that gradient keeps just the last row

    def size_in(self, problem: Problem) -> int:
        return problem.batch_size if self.size == GIVEN else self.size or len(problem.X)

    def batches(self, problem: Problem, length: int) -> list[Array]:
        size, places = self.size_in(problem), np.arange(length)
        if self.evened:
            count = -(-length // size) if self.evened == "up" else length // size
            return np.array_split(places, count)
        batches = [places[k : k + size] for k in range(0, length, size)]
        if self.repeats:
            return [batches[0] if self.repeats == "first batch" else places] * len(batches)
        batches = batches[: length // size] if self.drops_last else batches
        return batches[-1:] if self.last_only else batches


@functools.cache
def orders(name: str, rows: int, size: int) -> tuple[Array, Array]:
    """Return each sequence in which an epoch might visit the rows of X, and those of y."""
    every = range(rows)
    if name == "apart":
        pairs = np.array(list(itertools.product(itertools.permutations(every), repeat=2)))
        pairs = pairs[: len(pairs) if size < rows else len(orders("shuffled", rows, 1)[0])]
        return pairs[:, 0], pairs[:, 1]
    sequences = {
        "in order": lambda: [tuple(every)],
        "shuffled": lambda: itertools.permutations(every),
        "drawn with replacement": lambda: itertools.product(every, repeat=rows),
        "drawn in whole batches": lambda: itertools.product(every, repeat=rows // size * size),
        "drawn in full batches that cover the epoch": lambda: itertools.product(
            every, repeat=-(-rows // size) * size
        ),
        "one random batch for each iteration": lambda: itertools.product(every, repeat=size),
    }[name]()
    table = np.array(list(sequences))
    return table, table


def _slopes(rule: Rule, X: Array, y: Array, w: Array) -> Array:
    used = slice(None if rule.scores_bias else -1)
    z = np.einsum("oij,oj->oi", X[..., used], w[:, used])
    if rule.output == "step":
        ties = {"≥": 1.0, ">": 0.0, "wrong": 1 - y, "half": 0.5}[rule.tie]
        return np.asarray(np.where(z == 0, ties, z > 0) - y)
    if rule.output == "threshold":  # Adaline's prediction
        return np.asarray(2 * ((z >= 0) - y) if rule.signed else (z >= 0.5) - y)
    h = z if rule.output == "linear" else sigmoid(-z if rule.output == "sigmoid, mirrored" else z)
    h = 1 + np.exp(-z) if rule.output == "sigmoid, unbracketed" else h
    y = 2 * y - 1 if rule.signed else y
    if rule.blur:
        h, y = (h.mean(1, keepdims=True), y) if "z" in rule.blur else (h, y.mean(1, keepdims=True))
        return (h - y) * (X.shape[1] if "sum" in rule.blur else 1)
    return np.asarray((h - y) * (h * (1 - h) if rule.output == "sigmoid, squared" else 1))


def epoch(
    rule: Rule, problem: Problem, w: Array, held: Array, visits: tuple[Array, Array]
) -> tuple[list[Array], Array]:
    """Return the weights after each step, with a row for each order, and the gradient left over."""
    (n, d), size = problem.X.shape, rule.size_in(problem)
    rows = np.column_stack([problem.X, np.full(n, rule.bias != "none")])[visits[0]]
    targets = np.where(problem.y == -1, 0, problem.y)[visits[1]]
    w = np.tile(w, (len(rows), 1))
    held = np.tile(held * ("within an epoch" not in rule.carry), (len(rows), 1))
    penalised = np.r_[not rule.spares_first, np.ones(d - 1), rule.penalises_bias]
    parts = {
        "together": [slice(None)],
        "weights first": [slice(d), slice(d, None)],
        "bias first": [slice(d, None), slice(d)],
        "one by one": [slice(j, j + 1) for j in range(d + 1)],
        "one by one, bias first": [slice(j, j + 1) for j in (d, *range(d))],
    }[rule.sequence]
    path, length = [w], rows.shape[1]
    for batch in rule.batches(problem, length):
        used = batch[-1:] if rule.last_only and not rule.size else batch
        count = len(batch)
        X, y = rows[:, used], targets[:, used]
        over = {
            "batch": count,
            "one": 1,
            "rows": n,
            "columns": d,
            "weights": d + 1,
            "full batch": size,
        }
        over |= {
            "cells": count * d,
            "twice": 2 * count,
            "one fewer": max(1, count - 1),
            "squared": count**2,
            "rate": problem.rate,
        }
        bias_scale = rule.bias_scale or (rule.factor, rule.divisor)
        scale = np.append(
            np.full(d, rule.factor / over[rule.divisor] * rule.sign[0]),
            bias_scale[0] / over[bias_scale[1]] * rule.sign[1],
        )
        w, total = w.copy(), np.zeros_like(w)
        for part in parts:
            total[:, part] = (np.einsum("oi,oij->oj", _slopes(rule, X, y, w), X) + held)[:, part]
            if rule.overwrites:
                lost = slice(d) if rule.overwrites == "weights" else slice(d, None)
                total[:, lost] = (_slopes(rule, X, y, w)[:, -1:] * X[:, -1])[:, lost]
            decay = (
                rule.decay[0] * problem.penalty / over[rule.decay[1]] * penalised * w * rule.sign[0]
            )
            step = -problem.rate * (scale * total + decay)
            w[:, part] = (step if rule.assigns else w + step)[:, part]
        if rule.carry:
            held = total * {"divided": 1 / count, "scaled": np.abs(scale)}.get(
                rule.carry.split(",")[0], 1
            )
            if "weights only" in rule.carry:
                held[:, -1] = 0
            if "bias only" in rule.carry:
                held[:, :-1] = 0
        path.append(w)
    return path, held


def mistakes(rule: Rule, kind: str) -> Iterator[tuple[str, Rule]]:
    """Yield the ways to get `rule` wrong, by cause. Of two alike, the likelier comes first."""
    biased, batched = rule.bias != "none", rule.size not in (None, 1)

    def ways(cause: str, field: str, *values: object) -> Iterator[tuple[str, Rule]]:
        return ((cause, replace(rule, **{field: value})) for value in values)  # type: ignore[arg-type]

    yield from ways("wrong sign", "sign", (-1, -1))
    if biased:
        yield from ways("wrong sign", "sign", (-1, 1), (1, -1))
        yield from ways("bias never updated", "sign", (1, 0))
        yield from ways("bias left out", "scores_bias", False)
        scales = itertools.product((1, 2), ("batch", "one", "rows", "squared", "rate"))
        yield from ways("bias scaled differently", "bias_scale", *scales)
        yield from ways(
            "errors recomputed", "sequence", "weights first", "bias first", "one by one, bias first"
        )
    yield from ways("errors recomputed", "sequence", "one by one")
    divisors = ["columns", "weights", "cells", "rows", "one fewer", "twice", "squared"]
    for divisor in [*divisors, "full batch"] if batched else divisors:
        decays = (
            [rule.decay, (rule.decay[0], divisor)] if rule.decay[1] == "batch" else [rule.decay]
        )
        bias_scales = [None, (rule.factor, rule.divisor)] if biased else [None]
        for decay, bias_scale in itertools.product(decays, bias_scales):
            yield "wrong count", replace(rule, divisor=divisor, decay=decay, bias_scale=bias_scale)
    scopes = ["", ", weights only"]
    if biased:
        scopes.append(", bias only")
    if rule.size:
        scopes.append(", within an epoch")
    carries = [how + scope for how in ("whole", "divided", "scaled") for scope in scopes]
    yield from ways("gradient not reset", "carry", *carries)
    if kind == "adaline":
        yield from ways("thresholded output", "output", "threshold", "step")
    if kind == "logistic":
        yield from ways("missing sigmoid", "output", "linear")
        yield from ways("mirrored sigmoid", "output", "sigmoid, mirrored")
        yield from ways("sigmoid brackets", "output", "sigmoid, unbracketed")
        for tie in ("≥", ">"):
            yield "thresholded output", replace(rule, output="step", tie=tie)
    if kind == "perceptron":
        yield from ways("missing threshold", "output", "linear")
        yield from ways("wrong threshold", "output", "threshold")
    if rule.size != 1:
        yield from ways("broadcast", "blur", "z", "y", "z, sum", "y, sum")
    if batched:
        yield "dropped last batch", replace(rule, drops_last=True)
        yield from ways("same batch", "repeats", "first batch", "all rows")
    if rule.decay[0]:
        if biased:
            yield "penalised bias", replace(rule, penalises_bias=True)
        yield from ways("penalty ignored", "decay", (0.0, "one"))
        yield from ways("wrong sign of the penalty", "decay", (-rule.decay[0], rule.decay[1]))
    yield "weights overwritten", replace(rule, assigns=True)
    yield "last row only", replace(rule, last_only=True)
    if rule.size != 1 and biased:
        yield from ways("last row only", "overwrites", "weights", "bias")


CAUSES = {
    "wrong sign": (
        "A step has the wrong sign, so it goes uphill. With error = output − y, subtract rate × "
        "gradient; with error = y − output, add it."
    ),
    "bias never updated": (
        "The bias is never updated. It is a weight whose x is always 1, so its gradient is the "
        "error itself."
    ),
    "bias left out": "The bias is updated, but left out of the score. The score is w·x + b.",
    "bias scaled differently": (
        "The bias is scaled unlike the weights. Give both the same rate, the same factor 2 and "
        "the same sum or mean."
    ),
    "errors recomputed": (
        "The errors are recomputed between two parts of one update, so the later part sees "
        "weights that have already moved. Compute them once, and then update everything."
    ),
    "wrong count": (
        "The gradient is divided by the wrong count. Divide by the number of rows in this batch, "
        "which may be fewer in the last one."
    ),
    "gradient not reset": (
        "The gradient is not reset, so earlier ones accumulate in it. Set it to zero before each "
        "step."
    ),
    "thresholded output": (
        "The update uses the thresholded output, which is the perceptron's rule. Learn from the "
        "activation, and threshold only in predict."
    ),
    "missing sigmoid": (
        "The sigmoid is missing: the error is taken from the raw score. Use 1/(1 + exp(−z)) − y."
    ),
    "mirrored sigmoid": "The sigmoid has the wrong sign inside. It is 1/(1 + exp(−z)).",
    "sigmoid brackets": (
        "The sigmoid lacks its brackets: 1/1+exp(-z) is 1 + exp(-z). Write 1/(1 + exp(-z))."
    ),
    "missing threshold": (
        "The update uses the raw score, which is Adaline's rule. The perceptron learns from its "
        "thresholded prediction."
    ),
    "broadcast": (
        "A column-shaped y or w was broadcast against a flat array: (n, 1) − (n,) is an n × n "
        "square, not n errors. Keep y, w and the errors flat, with .ravel()."
    ),
    "dropped last batch": (
        "The last batch is dropped when it is short. Loop over range(0, n, batch_size)."
    ),
    "same batch": (
        "Every step of an epoch uses the same rows. Take X[k:k + batch_size] and the same of y, "
        "and use only those in the gradient."
    ),
    "shuffled apart": (
        "X and y are shuffled apart, so rows get other rows' targets. Draw one permutation, and "
        "index both with it."
    ),
    "penalised bias": (
        "The bias is penalised along with the weights. Leave it out of the penalty, or shifting "
        "y would change the slopes."
    ),
    "penalty ignored": (
        "The penalty has no effect. Add its gradient, λ·w, to the weights' gradient."
    ),
    "weights overwritten": "Each step overwrites the weights. Add to them, with += or -=.",
    "last row only": (
        "Only the last row or batch counts. If a gradient is added up row by row, = overwrites it: "
        "use +=. Otherwise, indent the update into the loop over the rows."
    ),
    "one epoch only": (
        "Only the first epoch counts. Look for a return inside the loop over epochs, or for "
        "weights that start again inside it."
    ),
    "wrong sign of the penalty": (
        "The penalty has the wrong sign, so it pushes the weights away from zero. Each step "
        "should subtract rate × λ·w."
    ),
    "wrong threshold": (
        "The threshold is wrong. A perceptron predicts the second class once its score reaches 0."
    ),
    "never updated": (
        "The weights are never updated. Check that the step is stored in them, and that the loop "
        "runs. A perceptron that starts at zero must count a score of exactly 0 as a mistake."
    ),
    "unknown": (
        "The update matches no valid form, and no single mistake that is known here. Compare it "
        "with steepest explain."
    ),
}

# These mistakes in a loss apply whether it is checked alone or as training records it.
SQUARED_SUM = "It squares the sum of the errors. Square each error, and then add."
ONE_CLASS_ONLY = "It leaves out the rows of class 0: add −(1 − y)·log(1 − h)."
