"""What a solver is, and what it carries from one step to the next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from steepest.data.block import Array
from steepest.objective import Objective

TOLERANCE = 1e-8
FULL_PRECISION = 1e-26  # a gap at which the weights have about 13 digits


@dataclass(frozen=True)
class State:
    """Everything that depends on the path so far. A run resumed from it gives the same bits."""

    weights: Array
    value: float = math.nan
    gap: float = math.inf  # the solver's own bound, if it has one
    epoch: int = 0
    mistakes: float = -1  # the weight of the rows that these weights get wrong
    updates: int = -1  # rows that were wrong when their turn came, during the epoch
    rate: float = math.nan
    escape: Array | None = None  # a direction in which the loss falls for ever
    memory: dict[str, Any] = field(default_factory=dict)  # numbers and arrays, by name


class Solver(Protocol):
    @property
    def name(self) -> str: ...

    def prepare(self, objective: Objective) -> Objective:
        """Centre the objective as this solver needs."""

    def steps(self, objective: Objective, state: State) -> Iterator[State]:
        """Yield `state` evaluated, and then each later one. Return when no step can help."""
