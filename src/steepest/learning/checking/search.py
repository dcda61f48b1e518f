"""Finds the ways of calling the code that run and give weights, likeliest first."""

from __future__ import annotations

import contextlib
import heapq
import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.errors import InputError, listing
from steepest.learning.checking.call import Call, Pace
from steepest.learning.checking.code import REQUIRED, Code
from steepest.learning.checking.problems import Problem, forms
from steepest.learning.checking.results import readings
from steepest.learning.checking.roles import Roles, guesses, plain
from steepest.learning.checking.sandbox import Crash, Sandbox

STILL = 1e-30  # a rate too small to move anything
_MOST_TRIED = 2500
_GLANCE = 0.005  # This share of the limit on lines is ample for a few epochs.
_KINDS_OF_FUNCTION = (
    "grad|deriv|slope|df",
    "cost|loss|objective|error|mse|^j$|^f$",
    "activ|sigm|hypoth",
)


class Search:
    def __init__(self, code: Code, told: Mapping[str, str], sandbox: Sandbox) -> None:
        self.code, self.told, self.sandbox = code, told, sandbox
        self.crashes: list[tuple[Call, Crash]] = []
        self.tried = self.ran = 0
        self.passed = {
            role: name
            for role, name in told.items()
            if role not in ("weights", "bias") and not code.is_lifted
        }
        if unknown := set(self.passed.values()) - {*code.making, *code.fitting}:
            raise InputError(
                f"{code.name} has no parameter {listing(unknown)}. It has "
                f"{listing(code.making | code.fitting)}."
            )

    def calls(self, admits: Callable[[Call], bool]) -> Iterator[list[Call]]:
        """Yield lists of calls. Those in one list differ only in where they look for weights."""
        seen = set[bytes]()
        for call in filter(admits, itertools.islice(self._every_call(), _MOST_TRIED)):
            self.tried += 1
            try:
                variants = self._paced(call, seen)
            except Crash as crash:
                self.crashes.append((call, crash))
                is_hopeless = len(self.crashes) >= 20 and not self.ran
                if crash.cause == "never ends" or (is_hopeless and self.code.is_to_blame(crash)):
                    return
                continue
            if variants:
                yield variants

    def _every_call(self) -> Iterator[Call]:
        code, runs = self.code, []
        reads_values = code.script and code.read_globals & code.script.values
        for roles in guesses(code.making, code.fitting, self.passed):
            for k, functions in enumerate(itertools.islice(self._functions(roles), 8)):
                # Code that is given no rows, and reads none, can match a rule only by chance.
                if "X" in roles or "table" in roles or functions or reads_values:
                    runs.append(self._in_each_form(roles, functions, k))
        return (call for _, call in heapq.merge(*runs, key=lambda ranked: ranked[0]))

    def _in_each_form(
        self, roles: Roles, functions: dict[str, Any], doubt: int
    ) -> Iterator[tuple[float, Call]]:
        for form in [self.code.form] if self.code.form else forms("weights" in roles):
            yield (
                2 * roles.doubt + doubt + form.oddness,
                Call(self.code, roles, form, self.sandbox, functions),
            )

    def _functions(self, roles: Roles) -> Iterator[dict[str, Any]]:
        """Yield arguments for the parameters that take a function.

        They are the functions beside the code whose names are most like the parameters'.
        """
        code = self.code
        used = {*roles.names.values(), *roles.fixed}
        wanted = [
            name
            for name, default in (code.making | code.fitting).items()
            if default is REQUIRED and name not in used
        ]
        others = {
            name: sibling for name, sibling in code.siblings.items() if sibling is not code.target
        }

        def candidates(name: str) -> list[Any]:
            kind = next(
                (pattern for pattern in _KINDS_OF_FUNCTION if re.search(pattern, plain(name))), "."
            )
            if kind == _KINDS_OF_FUNCTION[0] and not ("X" in roles or "table" in roles):
                # None stands for the gradient of least squares, which the call supplies.
                return [None]
            alike = [
                sibling
                for other, sibling in others.items()
                if re.search(kind, plain(other)) and "descent" not in other
            ]
            return alike or [*others.values(), lambda *_: 0.0]

        return (
            dict(zip(wanted, functions))
            for functions in itertools.product(*map(candidates, wanted))
        )

    def _paced(self, call: Call, seen: set[bytes]) -> list[Call]:
        problem = call.form.problems[0]
        try:
            replace(call, pace=next(iter(self._paces(call)), Pace())).observe(problem, 1, _GLANCE)
        except Crash as crash:
            if crash.cause != "never ends":
                if not self._may_take_a_row(call):
                    raise
                call = replace(call, pace=Pace(loop="row"))
                try:
                    call.observe(problem, 1)
                except Crash:
                    raise crash from None
        call = self._with_epochs(call, problem)
        first = call.observe(problem, 1)[0]
        if call.form.container == "frame" and any(np.isnan(a).any() for a in first.values()):
            return []  # Where arrays would not meet, pandas fills in NaN.
        self.ran += 1
        if not first and inspect.isfunction(self.code.target):
            call = replace(call, reads_locals=True)
            first = call.observe(problem, 1)[0]
        form, roles = call.form, call.roles
        traits = form.widths, form.has_ones, form.is_signed, sorted(roles.names.items())
        key = repr(
            (
                traits,
                [array.round(9).ravel().tolist() for array in first.values() if array.size <= 30],
            )
        ).encode()
        if key in seen:
            return []
        seen.add(key)
        short, long = (call.observe(problem, k)[0] for k in (1, 3))
        other = call.observe(replace(problem, y=problem.y[::-1]), 3)[0]
        candidates = readings(short, long, other, problem.X.shape[1], self.told)
        return [
            _with_settings(replace(call, reading=reading), problem) for reading in candidates[:9]
        ]

    def _may_take_a_row(self, call: Call) -> bool:
        return (
            "epochs" not in call.roles
            and "X" in call.roles
            and not call.pace.loop
            and call.form.oddness <= 2
            and "rate" in call.roles
        )

    def _paces(self, call: Call) -> list[Pace]:
        """List the ways that may set the epochs, if no parameter does."""
        if "epochs" in call.roles:
            return []
        counts = sorted((n for n in call.constants if type(n) is int and n >= 3), reverse=True)
        paces = [Pace(epochs=int(count)) for count in counts[:6]]
        return paces + [Pace(loop="while")] * ("_another_epoch" in self.code.read_globals)

    def _with_epochs(self, call: Call, problem: Problem) -> Call:
        """Return the call with the first way to set the epochs by which more run more lines."""
        if "epochs" in call.roles or call.pace.loop:
            return call
        for pace in self._paces(call):
            with contextlib.suppress(Crash):
                lines = []
                for epochs in (1, 3, 5):
                    replace(call, pace=pace).observe(problem, epochs, _GLANCE)
                    lines.append(self.sandbox.count)
                if lines[0] < lines[1] < lines[2]:
                    return replace(call, pace=pace)
        has_rate = "rate" in call.roles or any(0 < number < 1 for number in self.code.numbers)
        can_go_on = "weights" in call.roles or self.code.is_class
        return replace(call, pace=Pace(loop="epoch")) if has_rate and can_go_on else call


def _is_still(call: Call, problem: Problem, *epochs: int) -> bool:
    first, second = (call.run(problem, k).weights for k in epochs)
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=1e-12)


def _with_settings(call: Call, problem: Problem) -> Call:
    """Return the call with any fixed rate and batch size identified, and its lag in epochs.

    A fixed rate is the number in the code without which nothing moves.
    """
    if call.pace.loop == "epoch" and "weights" not in call.roles and _is_still(call, problem, 1, 3):
        return replace(call, pace=Pace())  # Each call starts afresh.
    if not call.has_epochs:
        return call
    call, still = _with_batch_size(call, problem), replace(problem, rate=STILL)
    numbers = sorted(
        constant
        for constant in call.code.numbers
        if isinstance(constant, float) and 1e-9 < constant <= 10 and constant not in (1, 2)
    )
    for number in [] if call.has_rate else numbers[:8]:
        with contextlib.suppress(Crash):
            tried = replace(call, pace=replace(call.pace, rate=number))
            if _is_still(tried, still, 1, 3) and not _is_still(tried, problem, 1, 3):
                call = tried
                break
    return replace(call, pace=replace(call.pace, lag=_lag(call, problem, still)))


def _with_batch_size(call: Call, problem: Problem) -> Call:
    """Return the call with the number that changes the steps as 3, and ruins them as 0."""
    sizes = [n for n in call.constants if type(n) is int and n > 4 and n != call.pace.epochs]
    for size in [] if call.has_batches else sizes[:6]:
        tried = replace(call, pace=replace(call.pace, batch_size=int(size)))
        with contextlib.suppress(Crash, ValueError):
            if np.allclose(
                tried.run(problem, 1).weights, call.run(problem, 1).weights, equal_nan=True
            ):
                continue
            with contextlib.suppress(Crash):
                if np.isfinite(tried.run(replace(problem, batch_size=0), 1).weights).all():
                    continue
            return tried
    return call


def _lag(call: Call, problem: Problem, still: Problem) -> int:
    """Return what to add to the epochs so that the code runs as many as were meant.

    A loop that runs once too often or too seldom does no harm, and is allowed for.
    """
    if call.pace.loop in ("epoch", "row") or not call.has_rate or not _is_still(call, still, 1, 3):
        return 0
    start = call.run(still, 1).weights
    # A first step on one row can be zero for one target, but not for both.
    firsts = (
        call.run(replace(problem, y=y), 1) for y in (problem.y, 1 + problem.y.min() - problem.y)
    )
    if all(np.allclose(first.weights, start, rtol=0, atol=1e-12) for first in firsts):
        return int(not _is_still(call, problem, 1, 2))
    with contextlib.suppress(Crash):
        # What it has after no epochs depends on y only if it has taken a step.
        ours, other = (call.run(replace(problem, y=y), 0) for y in (problem.y, problem.y[::-1]))
        return -int(not np.allclose(ours.weights, other.weights, rtol=0, atol=1e-12))
    return 0
