"""Records each update that a learner's code makes, with the numbers that it held at the time."""

from __future__ import annotations

from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from steepest.learning.own_code.tracing import (
    Array,
    Enough,
    Moment,
    Variable,
    as_numbers,
    callers,
    trace,
    variables_in,
)
from steepest.learning.own_code.trainer import Trainer

FIRST_UPDATES = 5  # This many are kept in full, which is enough to tell the rules apart.
_BLOWN_UP = 1e100


@dataclass
class Update:
    """The weights are in the code's own order. `held` has its other variables, by name."""

    before: Array
    after: Array
    held: dict[str, Array] = field(default_factory=dict)


class _Recorder:
    """Changes on several lines are one update, until a weight moves again or the loop repeats."""

    def __init__(self, variables: list[Variable], last: int) -> None:
        self.variables, self.last = variables, last
        self.values: dict[Variable, Array] = {}
        self.updates: list[Update] = []
        self.place: tuple[CodeType, int] | None = None
        self.from_helpers: dict[Variable, Any] = {}
        self.has_blown_up = False

    def __call__(self, moment: Moment) -> None:
        visible = variables_in(moment.frame)
        if moment.is_return and moment.is_in_loop:
            self._remember_helper(moment.frame.f_code, visible)
        before = self._weights()
        for variable in self.variables:
            if (numbers := as_numbers(visible.get(variable))) is not None:
                self.values[variable] = numbers.ravel().astype(float)
        after = self._weights()
        if before is None or after is None or before.shape != after.shape:
            return
        if not np.array_equal(before, after) and moment.is_in_loop:
            self._record(moment, before, after)

    def _weights(self) -> Array | None:
        if len(self.values) < len(self.variables):
            return None
        return np.concatenate([self.values[variable] for variable in self.variables])

    def _remember_helper(self, code: CodeType, visible: dict[Variable, Any]) -> None:
        """A helper's arguments are mostly old copies of the weights, but a table may be a batch."""
        arguments = code.co_varnames[: code.co_argcount]
        for variable, value in visible.items():
            is_table = getattr(value, "ndim", 0) == 2
            if variable.scope and (variable.name not in arguments or is_table):
                self.from_helpers[variable] = value

    def _continues(self, moment: Moment, moved: Array) -> bool:
        if self.place is None:
            return False
        code, offset = self.place
        has_gone_round = moment.frame.f_code is code and moment.offset < offset
        update = self.updates[-1]
        return not has_gone_round and not (moved & (update.after != update.before)).any()

    def _record(self, moment: Moment, before: Array, after: Array) -> None:
        if not self._continues(moment, before != after):
            if len(self.updates) >= max(self.last, FIRST_UPDATES):
                raise Enough
            self.updates.append(Update(before, after))
        if not (np.abs(after) < _BLOWN_UP).all():
            self.has_blown_up = True
            self.updates.pop()
            raise Enough
        self.updates[-1].after = after
        self.place = moment.frame.f_code, moment.offset
        if len(self.updates) <= FIRST_UPDATES or len(self.updates) == self.last:
            self.updates[-1].held = self._held(moment)

    def _held(self, moment: Moment) -> dict[str, Array]:
        variables = dict(self.from_helpers)
        for frame in reversed(list(callers(moment.frame))):
            variables |= variables_in(frame)
        weights = {variable.name for variable in self.variables}
        held = {variable.name: as_numbers(value) for variable, value in variables.items()}
        return {
            name: numbers
            for name, numbers in held.items()
            if numbers is not None and name not in weights and name != "_"
        }


def record_updates(
    trainer: Trainer, X: Any, y: Any, variables: list[Variable], last: int
) -> tuple[list[Update], bool]:
    """Return the updates up to number `last` if there are so many, and whether they blew up."""
    recorder = _Recorder(variables, last)
    trace(trainer, X, y, recorder)
    return recorder.updates, recorder.has_blown_up
