"""A grid with one row for each combination of the labels, and every number at its mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steepest.data.block import Block
from steepest.errors import InputError, listing
from steepest.sums import merged
from steepest.table.scenarios import Scenarios, Variable

_MOST_CELLS = 10_000_000
_AT_ONCE = 50_000


@dataclass(frozen=True)
class Grid:
    scenarios: Scenarios
    example: Block  # one row, whose numbers are at their means
    labels: Sequence[Variable]

    def __post_init__(self) -> None:
        if math.prod(self.shape) > _MOST_CELLS:
            raise InputError(
                f"The levels of {listing(variable.name for variable in self.labels)} make over "
                f"{_MOST_CELLS:,} combinations, which is the limit. Leave out --balanced."
            )

    @property
    def shape(self) -> list[int]:
        return [len(variable.levels) for variable in self.labels] or [1]

    def total(self, work: Callable[[Block], Any]) -> Any:
        return merged(
            work(self._rows(start)) for start in range(0, math.prod(self.shape), _AT_ONCE)
        )

    def _rows(self, start: int) -> Block:
        cells = np.arange(start, min(start + _AT_ONCE, math.prod(self.shape)))
        rows = replace(self.example[np.zeros(len(cells), np.intp)], weight=None, trials=None)
        for variable, places in zip(self.labels, np.unravel_index(cells, self.shape)):
            rows = self.scenarios.changed(rows, variable, variable.codes[places])
        return rows
