"""Compares a learner's results with the right ones, and finds the likely cause of a difference."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from steepest.errors import counted
from steepest.learning.exercises.running import Stopped
from steepest.learning.exercises.task import Array, Case, Results, Solution, Task
from steepest.text import number


def as_results(task: Task, returned: Any) -> Results:
    """Return what a function gave as named arrays, whether it used lists, tuples or arrays."""
    names, wanted = task.results, ", ".join(task.results)
    if returned is None:
        raise Stopped(
            f"{task.name} returns nothing. Printing a value does not return it, so end the "
            f"function with a line such as `return {wanted}`."
        )
    if len(names) == 1:
        values = [returned]
    elif isinstance(returned, tuple | list) or np.ndim(returned):
        values = list(returned)
    else:
        values = [returned]
    if len(values) != len(names):
        raise Stopped(
            f"{task.name} returns {counted(len(values), 'value')}, but it should return "
            f"{len(names)}: {wanted}."
        )
    return {name: _as_numbers(name, value) for name, value in zip(names, values)}


def _as_numbers(name: str, value: Any) -> Array:
    try:
        numbers = np.asarray(value)
        if numbers.dtype.kind in "fiub" or (numbers.dtype.kind == "O" and value is not None):
            return numbers.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Stopped(
        f"{name} should be a number or an array of numbers, but it is {repr(value)[:80]}."
    )


def solved(task: Task, solution: Solution, case: Case) -> Results:
    """Return the results of one of our own solutions. The wrong ones may well overflow."""
    with np.errstate(all="ignore"):
        return as_results(task, solution(**copy.deepcopy(case)))


def _agreement(yours: Array, right: Array, tolerance: float) -> Array | None:
    """Return whether each number agrees, or None if the shapes differ by more than a 1."""
    if yours.squeeze().shape != right.squeeze().shape:
        return None
    return np.isclose(yours.reshape(right.shape), right, tolerance, tolerance / 100, equal_nan=True)


def _agree(yours: Array, right: Array, tolerance: float) -> bool:
    agreement = _agreement(yours, right, tolerance)
    return agreement is not None and bool(agreement.all())


def cases_matched(task: Task, solution: Solution, outcomes: Sequence[Results]) -> int:
    """Count the cases, from the first, on which the solution gives the learner's results."""
    for count, (case, yours) in enumerate(zip(task.cases, outcomes)):
        ours = solved(task, solution, case)
        if not all(_agree(yours[name], ours[name], task.tolerance) for name in ours):
            return count
    return len(outcomes)


def _shape_in_words(values: Array) -> str:
    if values.ndim == 0:
        return "is one number"
    if values.ndim == 1:
        return f"has {counted(len(values), 'number')}"
    return f"has the shape {values.shape}"


def _first_wrong(task: Task, yours: Results, right: Results) -> str:
    return next(name for name in right if not _agree(yours[name], right[name], task.tolerance))


def first_difference(task: Task, yours: Results, right: Results) -> str:
    name = _first_wrong(task, yours, right)
    agreement = _agreement(yours[name], right[name], task.tolerance)
    if agreement is None:
        return (
            f"Your {name} {_shape_in_words(yours[name])}, but the right one "
            f"{_shape_in_words(right[name])}."
        )
    place = tuple(np.argwhere(~agreement)[0].tolist())
    value = float(yours[name].reshape(agreement.shape)[place])
    shown = "nan (not a number)" if np.isnan(value) else number(value)
    index = str(list(place)) if place else ""
    return f"Your {name}{index} is {shown}, but it should be {number(float(right[name][place]))}."


def likely_cause(task: Task, outcomes: Sequence[Results], failed: int, right: Results) -> str:
    """Name the usual mistake that gives these numbers, or else say what they have in common."""
    matches = [cases_matched(task, mistake.solution, outcomes) for mistake in task.mistakes]
    if max(matches) > failed:
        return task.mistakes[matches.index(max(matches))].cause
    name = _first_wrong(task, outcomes[failed], right)
    yours, wanted = outcomes[failed][name], right[name]
    for other in right:
        is_swapped = _agree(yours, right[other], task.tolerance)
        if is_swapped and _agree(outcomes[failed][other], wanted, task.tolerance):
            return f"The results are in another order. Return {', '.join(task.results)}."
    if yours.ndim == 2 and _agree(yours.T, wanted, task.tolerance):
        return "The rows and the columns have changed places. Transpose the result with .T."
    if _agreement(yours, wanted, task.tolerance) is None:
        if yours.size < wanted.size:
            return "A sum or a mean may cover too much, or a loop may end early. Print the shapes."
        return (
            "A sum or a mean may be missing, or a column has met a flat array and NumPy has "
            "spread them into a square. Print the shapes."
        )
    if not np.isfinite(yours).all():
        return "Something overflowed, or was divided by zero. Print the values on the way."
    yours = yours.reshape(wanted.shape)
    if _agree(-yours, wanted, task.tolerance):
        return "The sign is reversed. Look at the order of each subtraction."
    ratio = float(np.sum(yours * wanted) / (np.sum(wanted**2) or 1))
    if wanted.size > 1 and ratio and _agree(yours, ratio * wanted, task.tolerance):
        return f"Every number in {name} is {number(ratio, 4)} times the right one."
    return ""
