"""A task is one function that a learner writes, with its right and its wrong solutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray
Case = dict[str, Any]  # These are the arguments of one call, in the order of the parameters.
Solution = Callable[..., Any]  # Our own solutions are given a case as keywords.
Results = dict[str, Array]
Run = Callable[[Case], Results]
Picture = Callable[[Any, Case, Run, Run], None]  # It takes axes, a case, their run and ours.


def call_in_order(function: Solution, case: Case) -> Any:
    """Pass the arguments by position, so that a learner may rename the parameters."""
    return function(*case.values())


@dataclass(frozen=True)
class Mistake:
    """A cause is named when its solution gives the learner's numbers, whatever their style."""

    cause: str
    solution: Solution


@dataclass(frozen=True)
class Task:
    """The cases go from the simplest, so the first that fails can be followed with a pencil.

    `results` names what the function returns. `also_right` holds other conventions that books
    use. `use` gets results from the learner's object, and `usage` says how, if not by a call.
    """

    name: str
    results: tuple[str, ...]
    cases: Sequence[Case]
    right: Solution
    mistakes: Sequence[Mistake]
    also_right: Sequence[Solution] = ()
    picture: Picture | None = None
    tolerance: float = 1e-6
    use: Callable[[Any, Case], Any] = call_in_order
    usage: str = ""


def varied(case: Case, name: str, *values: Any) -> list[Case]:
    """Return a copy of the case for each value of one argument."""
    return [case | {name: value} for value in values]


def with_changed(solution: Solution, name: str, change: Callable[[Case], Any]) -> Solution:
    """Return the solution with one argument changed, which is what many mistakes amount to."""
    return lambda **case: solution(**case | {name: change(case)})
