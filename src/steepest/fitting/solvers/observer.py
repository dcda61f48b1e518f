"""Collects some of the updates of gradient descent as they happen, for `explain` and the plots."""

from __future__ import annotations

from dataclasses import dataclass, field

from steepest.data.block import Array, Block


@dataclass(frozen=True)
class Update:
    epoch: int
    rate: float
    before: Array  # as the solver holds them: see `Objective.to_user`
    after: Array
    rows: Block | None  # None for all of them


@dataclass
class Observer:
    first: int  # the number of the first update that is wanted, counting from 1
    wanted: int
    passed: int = 0  # updates made so far
    updates: list[Update] = field(default_factory=list)

    @property
    def unwanted(self) -> int:
        """Return how many of the next updates the solver may make without reporting each one."""
        return max(0, self.first - 1 - self.passed)

    @property
    def is_satisfied(self) -> bool:
        return len(self.updates) >= self.wanted

    def skip(self, count: int) -> None:
        self.passed += count

    def report(self, update: Update) -> None:
        if not self.unwanted:
            self.updates.append(update)
        self.passed += 1
