"""Finds which of a learner's variables are the weights: those that move in a loop and are kept."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.errors import InputError, counted
from steepest.learning.own_code.tracing import (
    Array,
    Moment,
    Variable,
    as_numbers,
    callers,
    trace,
    variables_in,
)
from steepest.learning.own_code.trainer import Trainer

_SURVEYED_LINES = 5000
# Names only break ties, as between weights and a velocity that a model keeps beside them.
_WEIGHTS = ["w", "weights", "weight", "theta", "coef", "coefficients", "w1", "theta1", "slope", "m"]
_BIASES = ["b", "bias", "intercept", "w0", "theta0", "c"]
_NOT_A_BIAS = re.compile(r"loss|cost|err|mse|rate|eta|lr|alpha|acc|grad|^d|^v|^j$")


@dataclass(frozen=True)
class _Candidate:
    variable: Variable
    final: Array
    depth: int

    @property
    def word(self) -> str:
        return re.findall(r"\w+", self.variable.name)[-1].strip("_").lower()


class _Survey:
    """A survey notes what moves in the first lines of a run, and then only how those end."""

    def __init__(self, most: int) -> None:
        self.most, self.lines = most, 0
        self.latest: dict[Variable, Array] = {}
        self.depths: dict[Variable, int] = {}  # This has an entry for each variable that moved.

    def __call__(self, moment: Moment) -> None:
        self.lines += 1
        is_surveying = self.lines <= _SURVEYED_LINES or not self.depths
        if not (is_surveying or moment.is_return):
            return
        for variable, value in variables_in(moment.frame).items():
            if not (is_surveying or variable in self.depths):
                continue
            numbers = as_numbers(value, self.most)
            if numbers is None:
                continue
            earlier = self.latest.get(variable, numbers)
            self.latest[variable] = numbers
            if variable in self.depths or earlier.size != numbers.size:
                continue
            if not np.array_equal(earlier.ravel(), numbers.ravel(), True) and moment.is_in_loop:
                self.depths[variable] = len(list(callers(moment.frame))) if variable.scope else 0


def _parts(outcome: Any, most: int, depth: int = 0) -> Iterator[Array]:
    """Yield the numbers and the short arrays that a result or a trained object holds."""
    if (numbers := as_numbers(outcome, most)) is not None:
        yield numbers.ravel()
    elif depth < 2 and not (depth and isinstance(outcome, list)):  # An inner list is a history.
        held = getattr(outcome, "__dict__", outcome)
        items = held.values() if isinstance(held, dict) else held
        for item in items if isinstance(held, dict | list | tuple) else ():
            yield from _parts(item, most, depth + 1)


def find_weights(trainer: Trainer, X: Any, y: Any, width: int) -> list[Variable]:
    """Return the variable that holds the weights, and then that of any separate bias."""
    survey = _Survey(width + 1)
    kept = np.concatenate([[], *_parts(trace(trainer, X, y, survey), width + 1)])
    moved = [_Candidate(name, survey.latest[name], depth) for name, depth in survey.depths.items()]

    def is_kept(candidate: _Candidate) -> bool:
        is_there = np.isin(candidate.final, kept) | np.isnan(candidate.final) & np.isnan(kept).any()
        return bool(is_there.all()) and candidate.final.dtype.kind == "f"

    def best(candidates: list[_Candidate], usual: list[str]) -> _Candidate | None:
        def rank(candidate: _Candidate) -> tuple[bool, int, int]:
            place = usual.index(candidate.word) if candidate.word in usual else len(usual)
            return not is_kept(candidate), place, candidate.depth

        likely = [one for one in candidates if is_kept(one) or one.word in usual]
        return min(likely, key=rank, default=None)

    weights = best([one for one in moved if one.final.size in (width, width + 1)], _WEIGHTS)
    if weights is None:
        raise InputError(
            f"No weights were seen to move in {trainer.name}. Its own Python code must update, in "
            f"a loop, one weight for each of X's {counted(width, 'column')} and perhaps a bias, "
            "and then return them or keep them. More than two classes cannot be followed."
        )
    if weights.final.size > width:
        return [weights.variable]
    scalars = [
        one
        for one in moved
        if one.final.size == 1
        and one.variable.scope is weights.variable.scope
        and one is not weights
        and not _NOT_A_BIAS.search(one.word)
    ]
    bias = best(scalars, _BIASES)
    return [weights.variable, bias.variable] if bias else [weights.variable]


def final_weights(trainer: Trainer, X: Any, y: Any, variables: list[Variable]) -> Array:
    """Train to the end, and return the last values of the variables, joined into one array."""
    latest: dict[Variable, Any] = {}

    def observe(moment: Moment) -> None:
        if moment.is_return:
            visible = variables_in(moment.frame)
            latest.update({name: visible[name] for name in variables if name in visible})

    trace(trainer, X, y, observe)
    return np.concatenate([np.ravel(latest[variable]) for variable in variables]).astype(float)
