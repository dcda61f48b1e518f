"""Finds the rule that reproduces what someone's code did."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steepest.learning.checking.problems import Array, Learnt, Problem
from steepest.learning.checking.rules import GIVEN, Rule, epoch, mistakes, orders

OUTPUTS = {
    "regression": ["linear"],
    "adaline": ["linear"],
    "logistic": ["sigmoid", "sigmoid, squared"],
    "perceptron": ["step"],
}
_DRAWS = (
    "drawn with replacement",
    "drawn in whole batches",
    "drawn in full batches that cover the epoch",
    "one random batch for each iteration",
)


@dataclass(frozen=True)
class Course:
    """A course holds what the code had learnt at the start, and after each of a few epochs."""

    problem: Problem
    seen: list[Learnt]
    _weights: dict[str, list[Array]] = field(default_factory=dict)

    def weights(self, bias: str) -> list[Array]:
        """Return the weights at the start and after each epoch, with the bias last."""
        if bias not in self._weights:
            start, *later = (_vector(learnt, bias) for learnt in self.seen)
            self._weights[bias] = [np.where(np.abs(start) < 1e-20, 0, start), *later]
        return self._weights[bias]

    def biases(self) -> list[str]:
        last, width = self.seen[-1], self.problem.X.shape[1]
        if last.weights.size == width + 1:
            return ["first", "last"] if last.bias is None else []
        # A lone number that a function returns may be its final loss.
        if last.bias is None:
            return ["none"]
        may_be_a_loss = not last.is_bias_certain and (self.seen[0].bias or 0) > 1e-9
        return ["apart", "none"] if may_be_a_loss else ["apart"]


def _vector(learnt: Learnt, bias: str) -> Array:
    if bias in ("first", "last"):
        return np.roll(learnt.weights.ravel(), -1 if bias == "first" else 0)
    value = 0.0 if bias == "none" or learnt.bias is None else learnt.bias
    return np.append(learnt.weights, -value if bias == "threshold" else value)


@dataclass(frozen=True)
class Difference:
    step: int
    epoch: int
    place: int  # This is the index of the weight, where the bias comes last.
    yours: float
    expected: float


def _errors(simulated: Array, seen: Array) -> Array:
    return np.asarray(np.abs(simulated - seen).max(axis=-1) / (1e-3 + np.abs(seen).max()))


def visits_of(rule: Rule, course: Course) -> list[Array] | None:
    """Return the order of X's rows and of y's in each epoch, if the rule reproduces them all."""
    every = orders(rule.order, len(course.problem.X), rule.size_in(course.problem))
    memory, visits = None, []
    for before, after in itertools.pairwise(course.weights(rule.bias)):
        path, memory = epoch(rule, course.problem, before, memory)
        errors = _errors(path[-1], after)
        best = int(errors.argmin())
        if not errors[best] < rule.tolerance:
            return None
        memory = memory.after(best)
        visits.append(np.array([every[0][best], every[1][best]]))
    return visits


def fits(rule: Rule, courses: Sequence[Course]) -> bool:
    # The fewer the rows, the fewer the orders to try, and most rules fail on any course.
    ordered = sorted(courses, key=lambda course: len(course.problem.y))
    return all(visits_of(rule, course) is not None for course in ordered)


def conventions(
    kind: str, course: Course, sizes: Sequence[int | None], penalised: bool
) -> Iterator[Rule]:
    """Yield every valid rule, with the rows in order."""
    signed = bool((course.problem.y == -1).any())
    codings = [signed, not signed] if kind == "adaline" else [signed and kind == "regression"]
    ties = ["≥", ">", "wrong", "half"] if kind == "perceptron" else ["≥"]
    decays = (
        list(itertools.product((1.0, 2.0), ("one", "batch", "rows")))
        if penalised
        else [(0.0, "one")]
    )
    biases = course.biases()
    if kind == "perceptron" and "apart" in biases:
        biases.append("threshold")
    for size, output, bias, factor, coding, tie, decay in itertools.product(
        sizes, OUTPUTS[kind], biases, (1, 2), codings, ties, decays
    ):
        for evened, divisor, is_other in itertools.product(
            ("", "up", "down") if size == GIVEN else [""],
            ("batch", "one") if size != 1 else ["batch"],
            (False, True) if penalised and bias in ("none", "first", "last") else [False],
        ):
            rule = Rule(output, size, factor, divisor, bias, coding, tie, decay, evened=evened)
            if bias == "none":
                yield rule._replace(spares_first=is_other)
            else:  # A bias that is one of the weights may be penalised as one of them.
                yield rule._replace(penalises_bias=is_other)


def valid_rule(
    rules: Sequence[tuple[str, Rule]], courses: Sequence[Course], may_shuffle: bool
) -> tuple[str, Rule] | None:
    for order in ("in order", "shuffled", *_DRAWS) if may_shuffle else ("in order", _DRAWS[-1]):
        for kind, rule in rules:
            if order != "in order" and not may_shuffle and rule.size != 1:
                continue  # Only single rows are taken in turn, or picked for being wrong.
            if (order != "in order" and not rule.size) or (order in _DRAWS and rule.evened):
                continue
            # With one row in each step, these are the same as drawing with replacement. They
            # are also too many to try for every optimiser and penalty.
            if order in _DRAWS[1:3] and (rule.size == 1 or rule.optimiser or rule.strength):
                continue
            tried = rule._replace(order=order)
            if fits(tried, courses) and (order not in _DRAWS or _is_really_drawn(tried, courses)):
                return kind, tried
    return None


def _is_really_drawn(rule: Rule, courses: Sequence[Course]) -> bool:
    """Say whether the code really draws its rows at random.

    Random draws can imitate a dropped batch, a single row, and code that stands still.
    """
    drawn = [
        {frozenset(rows.tolist()) for rows, _ in visits_of(rule, course) or ()}
        for course in courses
    ]
    if all(len(draws) == 1 for draws in drawn):
        return False
    if rule.output != "step":
        # NumPy's randint(n - 1) is a common slip, which never draws the last row.
        lasts = (len(course.problem.y) - 1 for course in courses)
        has_last = any(last in rows for last, draws in zip(lasts, drawn) for rows in draws)
        if rule.order != _DRAWS[-1] and not has_last:
            return False
        return not fits(rule._replace(order="shuffled", drops_last=True), courses)
    moved = [np.diff(course.weights(rule.bias), axis=0).any(axis=1) for course in courses]
    return rule.order == _DRAWS[-1] and bool(np.mean(moved) >= 0.5)


def falling_rule(
    rules: Sequence[tuple[str, Rule]], courses: Sequence[Course]
) -> tuple[str, Rule] | None:
    """Find a rule whose every step the code takes, at a rate that falls alike on each problem."""
    for kind, rule in rules:
        first = _shares_of_steps(rule, courses[0])
        others = (_shares_of_steps(rule, course) for course in courses[1:])
        is_falling = first[-1] > 0 and (np.diff(first) < -1e-9 * first[0]).all()
        if is_falling and all(np.allclose(shares, first, rtol=1e-3, atol=0) for shares in others):
            return kind, rule
    return None


def _shares_of_steps(rule: Rule, course: Course) -> Array:
    """Return the share of the rule's step that each epoch takes, or NaN if one goes elsewhere."""
    shares = []
    for before, after in itertools.pairwise(course.weights(rule.bias)):
        step = epoch(rule, course.problem, before)[0][-1][0] - before
        share = step @ (after - before) / (step @ step)
        if not np.allclose(after - before, share * step, rtol=1e-4, atol=1e-9):
            return np.array([np.nan])
        shares.append(share)
    return np.array(shares)


def mistaken_rule(
    rules: Sequence[tuple[str, Rule]], courses: Sequence[Course], may_shuffle: bool
) -> tuple[str, Rule, str, Rule] | None:
    """Return the kind, the rule that was meant, the cause, and the rule that was written."""
    meant: dict[Rule, tuple[str, Rule, str]] = {}
    for kind, rule in rules:
        for cause, wrong in mistakes(rule, kind):
            meant.setdefault(wrong, (kind, rule, cause))
    tries = [(*diagnosis, wrong) for wrong, diagnosis in meant.items()]
    causes = list(dict.fromkeys(cause for _, _, cause, _ in tries))
    tries.sort(key=lambda attempt: causes.index(attempt[2]))
    for order in ("in order", "shuffled") if may_shuffle else ["in order"]:
        for kind, rule, cause, wrong in tries:
            if (order == "in order" or rule.size) and fits(wrong._replace(order=order), courses):
                return kind, rule, cause, wrong._replace(order=order)
    for kind, rule in rules if may_shuffle else ():
        if not (rule.optimiser or rule.strength) and fits(rule._replace(order="apart"), courses):
            return kind, rule, "shuffled apart", rule._replace(order="apart")
    return None


def first_difference(right: Rule, wrong: Rule, course: Course) -> Difference | None:
    """Find the first step at which the two rules part.

    `wrong` reproduces the code, so it also shows the steps inside an epoch.
    """
    weights, steps = course.weights(wrong.bias), 0
    memory = right_memory = None
    for k, visit in enumerate(visits_of(wrong, course) or ()):
        theirs, memory = epoch(wrong, course.problem, weights[k], memory, visit)
        ours, right_memory = epoch(right, course.problem, weights[k], right_memory, visit[[0, 0]])
        if wrong.last_only:
            theirs = theirs[:1] * (len(ours) - len(theirs)) + theirs
        for step, expected in enumerate(ours):
            yours = theirs[min(step, len(theirs) - 1)][0]
            if _errors(yours, expected[0]) > right.tolerance:
                j = int(
                    np.argmax(
                        np.abs(yours - expected[0]) > 0.01 * np.abs(yours - expected[0]).max()
                    )
                )
                return Difference(steps + step, k + 1, j, yours[j], expected[0, j])
        steps += len(ours) - 1
    return None


def nearest(
    rules: Sequence[tuple[str, Rule]], courses: Sequence[Course]
) -> tuple[str, Rule, Course, Difference]:
    """Return the valid rule that follows the code furthest, and where they part.

    Being less far off is no evidence unless it is close, so otherwise the first rule wins.
    """

    def parting(kind: str, rule: Rule) -> tuple[Any, str, Rule, Course, Difference]:
        followed = 0
        for course in courses:
            weights = course.weights(rule.bias)
            in_any_order = rule._replace(order="shuffled" if rule.size else "in order")
            for k, (before, after) in enumerate(itertools.pairwise(weights), 1):
                path = epoch(in_any_order, course.problem, before)[0]
                errors = np.nan_to_num(_errors(path[-1], after), nan=np.inf)
                if errors.min() >= rule.tolerance:
                    expected = path[-1][0]
                    j = int(np.argmax(np.nan_to_num(np.abs(after - expected), nan=np.inf)))
                    difference = Difference(k * (len(path) - 1), k, j, after[j], expected[j])
                    agreed = np.isclose(after, expected, 1e-5, 0) & (after != before)
                    return (
                        (-followed, -agreed.sum(), min(errors[0], 0.03)),
                        kind,
                        rule,
                        course,
                        difference,
                    )
                followed += 1
        raise AssertionError("a rule that fits is valid")

    return min((parting(*candidate) for candidate in rules), key=lambda ranked: ranked[0])[1:]
