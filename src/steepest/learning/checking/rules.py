"""Every way to write the update that we know of, right and wrong, as one small simulator."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from steepest.learning.checking.optimisers import Memory, Optimiser
from steepest.learning.checking.problems import Array, Problem, sigmoid

AS_RATE = -1.0  # As a strength, this stands for a λ that is the same number as the rate.
GIVEN = -1  # As a size, this stands for whatever batch size the problem asks for.


class Rule(NamedTuple):
    """A rule describes one way to write the update.

    The first fields are conventions. The defaults of the others are the correct code.
    """

    output: str  # "linear", "sigmoid", "sigmoid, squared" or "step"
    size: int | None  # rows in a step; None for all
    factor: float  # 2 if the gradient keeps it
    divisor: str  # "batch" for a mean, "one" for a sum
    bias: str  # "apart", "threshold" if it is subtracted, "first", "last" or "none"
    signed: bool = False  # whether the targets are ±1
    tie: str = "≥"  # what a score of exactly 0 counts as, for the perceptron
    decay: tuple[float, str] = (0.0, "one")  # the penalty's gradient: this × λ·w, over that
    spares_first: bool = False  # whether the penalty leaves out the first column, as one of ones
    evened: str = ""  # "up" or "down": how the number of batches is rounded, if they share rows out
    order: str = "in order"
    strength: float | None = None  # λ, if the code fixes it
    optimiser: Optimiser | None = None

    sign: tuple[float, float] = (1.0, 1.0)  # of the weights' step, and of the bias's
    bias_scale: tuple[float, str] | None = None  # its own factor and divisor
    sequence: str = "together"
    carry: str = ""  # how a gradient that is not reset builds up
    blur: str = ""  # which side of a broadcast error is averaged
    forgets: str = ""  # "input" or "target", if the gradient leaves that out
    skips: int | None = None  # the place of a row that every epoch misses
    drops_last: bool = False
    repeats: str = ""  # "first batch" or "all rows", if every step of an epoch uses those
    penalises_bias: bool = False
    scores_bias: bool = True  # whether the bias is added to the score
    assigns: bool = False  # whether a step replaces the weights
    last_only: bool = False  # whether a line that belongs in the loop over rows comes after it
    overwrites: str = ""  # "weights" or "bias", if only that gradient keeps just the last row

    @property
    def tolerance(self) -> float:
        """Leave room for float32, and for an epsilon in a logarithm or an adaptive step."""
        return 5e-5 if self.optimiser and self.optimiser.is_adaptive else 2e-6

    def size_in(self, problem: Problem) -> int:
        return problem.batch_size if self.size == GIVEN else self.size or len(problem.X)

    def batches(self, problem: Problem, length: int) -> list[slice]:
        size = self.size_in(problem)
        if self.evened:
            count = -(-length // size) if self.evened == "up" else length // size
            return [slice(part[0], part[-1] + 1) for part in np.array_split(range(length), count)]
        batches = [slice(k, k + size) for k in range(0, length, size)]
        if self.repeats:
            return [batches[0] if self.repeats == "first batch" else slice(None)] * len(batches)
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
    if not rule.scores_bias:
        X, w = X[..., :-1], w[:, :-1]
    z = (X @ w[:, :, None])[..., 0]
    if rule.output == "step":
        ties = {"≥": 1.0, ">": 0.0, "wrong": 1 - y, "half": 0.5}[rule.tie]
        return np.asarray(np.where(z == 0, ties, z > 0) - y)
    if rule.output == "threshold":  # Adaline's prediction
        return np.asarray(2 * ((z >= 0) - y) if rule.signed else (z >= 0.5) - y)
    h = z if rule.output == "linear" else sigmoid(-z if rule.output == "sigmoid, mirrored" else z)
    h = 1 + np.exp(-z) if rule.output == "sigmoid, unbracketed" else h
    y = 0 * y if rule.forgets == "target" else 2 * y - 1 if rule.signed else y
    if rule.blur:
        h, y = (h.mean(1, keepdims=True), y) if "z" in rule.blur else (h, y.mean(1, keepdims=True))
        return (h - y) * (X.shape[1] if "sum" in rule.blur else 1)
    return np.asarray((h - y) * (h * (1 - h) if rule.output == "sigmoid, squared" else 1))


@functools.lru_cache(64)
def _visited(problem: Problem, has_bias: bool, order: str, size: int) -> tuple[Array, Array]:
    """Return the rows and their targets, in each order."""
    visits = orders(order, len(problem.X), size)
    rows = np.column_stack([problem.X, np.full(len(problem.X), has_bias)])
    return rows[visits[0]], np.where(problem.y == -1, 0.0, problem.y)[visits[1]]


def _divisor(name: str, problem: Problem, count: int, size: int) -> float:
    """Return what a gradient is divided by, in a batch of `count` rows out of a full `size`."""
    n, d = problem.X.shape
    divisors = {"batch": count, "one": 1, "rows": n, "columns": d, "weights": d + 1}
    if name in divisors:
        return divisors[name]
    return {
        "full batch": size,
        "cells": count * d,
        "twice": 2 * count,
        "one fewer": max(1, count - 1),
        "squared": count**2,
        "rate": problem.rate,
    }[name]


def _parts(sequence: str, d: int) -> list[slice]:
    """Return the runs of weights that are updated together, in turn."""
    if sequence.startswith("one by one"):
        places = (d, *range(d)) if "bias first" in sequence else range(d + 1)
        return [slice(j, j + 1) for j in places]
    return [slice(d), slice(d, None)][:: -1 if sequence == "bias first" else 1]


def _sums(rule: Rule, X: Array, y: Array, w: Array) -> Array:
    """Return the gradient of the loss, summed over a batch."""
    slopes = _slopes(rule, X, y, w)
    sums = (slopes[:, None] @ X)[:, 0]
    if rule.forgets == "input":
        sums[:, :-1] = slopes.sum(axis=1, keepdims=True)
    if rule.overwrites:
        lost = slice(-1) if rule.overwrites == "weights" else slice(-1, None)
        sums[:, lost] = (slopes[:, -1:] * X[:, -1])[:, lost]
    return np.asarray(sums)


def _step(
    rule: Rule, problem: Problem, X: Array, y: Array, w: Array, memory: Memory
) -> tuple[Array, Memory]:
    """Return the weights after one batch, and the memory."""
    d, counts = X.shape[2] - 1, (problem, X.shape[1], rule.size_in(problem))
    if rule.last_only and not rule.size:
        X, y = X[:, -1:], y[:, -1:]
    bias_factor, bias_divisor = rule.bias_scale or (rule.factor, rule.divisor)
    scale = np.array(
        [rule.sign[0] * rule.factor / _divisor(rule.divisor, *counts)] * d
        + [rule.sign[1] * bias_factor / _divisor(bias_divisor, *counts)]
    )
    at = w - problem.rate * rule.optimiser.lookahead(memory) if rule.optimiser else w
    sums = _sums(rule, X, y, at)
    if rule.carry:
        sums = sums + memory.held
        shares = {"whole": 1, "divided": 1 / counts[1], "scaled": np.abs(scale)}
        kept = ["bias only" not in rule.carry] * d + ["weights only" not in rule.carry]
        memory = memory._replace(held=sums * shares[rule.carry.split(",")[0]] * kept)
    direction = scale * sums
    if rule.decay[0]:
        penalty = problem.rate if rule.strength == AS_RATE else rule.strength or problem.penalty
        strength = rule.decay[0] * penalty * rule.sign[0]
        penalised = np.array([not rule.spares_first, *[True] * (d - 1), rule.penalises_bias])
        direction += strength / _divisor(rule.decay[1], *counts) * penalised * at
    if rule.optimiser:
        direction, memory = rule.optimiser.direction(direction, memory)
        memory = memory._replace(steps=memory.steps + 1)
    return (0 if rule.assigns else w) - problem.rate * direction, memory


def epoch(
    rule: Rule, problem: Problem, w: Array, memory: Memory | None = None, visit: Array | None = None
) -> tuple[list[Array], Memory]:
    """Return the weights after each step, with a row for each order, and the memory.

    `visit` is the one sequence of rows to try, in place of all that the rule allows.
    """
    order = rule.order if visit is None else "in order"
    rows, targets = _visited(problem, rule.bias != "none", order, rule.size_in(problem))
    if visit is not None:
        rows, targets = rows[:, visit[0]], targets[:, visit[1]]
    if rule.skips is not None:
        rows = rows.copy()
        rows[:, rule.skips] = 0
    memory = memory or Memory.empty(len(w))
    forgets = rule.optimiser and rule.optimiser.flaw == "velocity forgotten"
    if forgets or "within an epoch" in rule.carry:
        memory = Memory.empty(len(w))._replace(steps=memory.steps)
    path = [w[None].repeat(len(rows), axis=0)]
    for batch in rule.batches(problem, rows.shape[1]):
        X, y, w = rows[:, batch], targets[:, batch], path[-1]
        if rule.sequence == "together":
            w, memory = _step(rule, problem, X, y, w, memory)
        else:
            w = w.copy()
            for part in _parts(rule.sequence, len(w[0]) - 1):
                w[:, part] = _step(rule, problem, X, y, w, memory)[0][:, part]
        path.append(w)
    return path, memory._replace(epochs=memory.epochs + 1)


def mistakes(rule: Rule, kind: str) -> Iterator[tuple[str, Rule]]:
    """Yield the ways to get `rule` wrong, by cause. Of two alike, the likelier comes first."""
    biased, batched = rule.bias != "none", rule.size not in (None, 1)

    def ways(cause: str, field: str, *values: Any) -> Iterator[tuple[str, Rule]]:
        return ((cause, rule._replace(**{field: value})) for value in values)

    if rule.strength in (1.0, AS_RATE):
        return  # Most code has these numbers for other reasons.
    for flawed in rule.optimiser.flawed() if rule.optimiser else ():
        yield from ways(flawed.flaw, "optimiser", flawed)
    yield from ways("wrong sign", "sign", (-1, -1))
    if rule.decay[0]:
        if biased:
            yield "penalised bias", rule._replace(penalises_bias=True)
        yield from ways("wrong sign of the penalty", "decay", (-rule.decay[0], rule.decay[1]))
    if biased:
        yield from ways("wrong sign", "sign", (-1, 1), (1, -1))
        yield from ways("bias never updated", "sign", (1, 0))
    if rule.optimiser or rule.strength:
        return  # These rules are many, so only their likeliest mistakes are tried.
    if biased:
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
            yield "wrong count", rule._replace(divisor=divisor, decay=decay, bias_scale=bias_scale)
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
            yield "thresholded output", rule._replace(output="step", tie=tie)
    if kind == "perceptron":
        yield from ways("missing threshold", "output", "linear")
        yield from ways("wrong threshold", "output", "threshold")
    if rule.size != 1:
        yield from ways("broadcast", "blur", "z", "y", "z, sum", "y, sum")
        for blur in ("z", "y"):
            scale = (rule.factor, "batch")
            yield "broadcast", rule._replace(blur=blur, divisor="one", bias_scale=scale)
    if batched:
        yield "dropped last batch", rule._replace(drops_last=True)
        yield from ways("same batch", "repeats", "first batch", "all rows")
    if rule.decay[0]:
        yield from ways("penalty ignored", "decay", (0.0, "one"))
    yield from ways("input forgotten", "forgets", "input")
    if kind != "perceptron":
        yield from ways("target forgotten", "forgets", "target")
    if not batched and kind != "perceptron":
        yield from ways("row skipped", "skips", 0, -1)
    yield "weights overwritten", rule._replace(assigns=True)
    yield "last row only", rule._replace(last_only=True)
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
        "Only the first epoch counts. Look for a return inside the loop over epochs, weights "
        "that start again inside it, or a test for stopping that is true at once."
    ),
    "wrong sign of the penalty": (
        "The penalty has the wrong sign, so it pushes the weights away from zero. Each step "
        "should subtract rate × λ·w."
    ),
    "wrong threshold": (
        "The threshold is wrong. A perceptron predicts the second class once its score reaches 0."
    ),
    "never updated": (
        "The weights are never updated. Check that the step is stored in them, that the loop "
        "runs, and that they are floats. A perceptron that starts at zero must count a score of "
        "exactly 0 as a mistake."
    ),
    "row skipped": "The first or the last row is never used. Loop over range(n), from 0 to n − 1.",
    "weight frozen": "That weight never moves, though others do. Update one for each column.",
    "stops too soon": (
        "It stops while there is still more to learn. Test the size of a change, with abs and <. "
        "Count a perceptron's mistakes, since errors with signs cancel."
    ),
    "input forgotten": (
        "The weights' gradient leaves out x. Each weight's is the error times its own input, and "
        "only the bias's is the error alone."
    ),
    "target forgotten": "The gradient leaves out y. The error is the output less the target.",
    "wrong sign of the momentum": (
        "The old velocity has the wrong sign, so it brakes where it should push. Use velocity = "
        "momentum × velocity + gradient, and subtract rate × velocity."
    ),
    "velocity forgotten": (
        "The velocity does not carry over. Start it once, before the loop over epochs; store each "
        "new one; and step by it, not by the gradient."
    ),
    "no bias correction": (
        "Adam's averages start at zero, and are not corrected for that. Step by m / (1 − β₁ᵗ) and "
        "v / (1 − β₂ᵗ)."
    ),
    "wrong step count": (
        "Adam's correction stays as at the first step. Divide by 1 − βᵗ, and add 1 to t at every "
        "step."
    ),
    "step count of epochs": "Adam's t counts the epochs. Add 1 to it at every step.",
    "correction stored": (
        "The corrected averages overwrite m and v, so they are corrected again at every step. "
        "Keep them in names of their own."
    ),
    "decays swapped": "Each correction has the other's decay. Use β₁ for m, and β₂ for v.",
    "missing square root": "The step is divided by the squares. Divide by their square root.",
    "missing square": "The gradient is not squared before it is averaged. Use gradient ** 2.",
    "unknown": (
        "The update matches no valid form, and no single mistake that is known here. Compare it "
        "with steepest explain."
    ),
}

PENALISED_BIAS = (
    "The bias is penalised as one of the weights. Most libraries leave it out, so that adding a "
    "constant to y does not change the slopes."
)
# These mistakes in a loss apply whether it is checked alone or as training records it.
SQUARED_SUM = "It squares the sum of the errors. Square each error, and then add."
ONE_CLASS_ONLY = "It leaves out the rows of class 0: add −(1 − y)·log(1 − h)."
