"""Runs the real solver, and watches its updates one at a time."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.model.fitting import binary_problems, for_class
from steepest.model.plan import descent_solver
from steepest.model.recipe import Recipe
from steepest.objective import Objective
from steepest.objective.stability import stable_rate
from steepest.solvers.batch import Batch
from steepest.solvers.descent import GradientDescent


@dataclass(frozen=True)
class Update:
    epoch: int
    rate: float
    before: Array  # as the solver holds them: see `Objective.to_user`
    after: Array
    rows: Block | None  # None for all of them


def round_rate(design: Design, recipe: Recipe, batch_size: int | None = None) -> float:
    """About half of the largest stable rate, with one digit."""
    objective = recipe.objective_on(binary_problems(design, recipe)[0])
    return float(f"{min(stable_rate(objective, batch_size), 1e12) / 2.2:.0e}")


def set_up(design: Design, recipe: Recipe, k: int = 0) -> tuple[Objective, Batch]:
    """For class `k`, where each is fitted against the rest."""
    options = for_class(recipe, k).descent or GradientDescent(round_rate(design, recipe))
    solver = descent_solver(options, recipe.seed)
    design.require_clean()
    return solver.prepare(recipe.objective_on(binary_problems(design, recipe)[k])), solver


def updates(objective: Objective, solver: Batch, first: int = 1, most: int = 1) -> Iterator[Update]:
    """`most` of them, from the one numbered `first`."""
    watcher = _Watcher(first, first + most)
    if solver.options.batch_size is not None:
        objective = copy.copy(objective)
        source = objective.source = copy.copy(objective.source)
        source.fold = partial(watcher.fold, source.fold)  # type: ignore[method-assign]
    for earlier, state in itertools.pairwise(solver.steps(objective, solver.start(objective))):
        if solver.options.batch_size is None:
            ends = (each.memory.get("iterate", each.weights) for each in (earlier, state))
            watcher.saw(*ends, None)  # type: ignore[call-arg]
        yield from (replace(each, epoch=state.epoch, rate=state.rate) for each in watcher.seen)
        watcher.seen.clear()
        if watcher.next >= watcher.stop:
            return


class _Watcher:
    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop, self.next = start, stop, 1
        self.seen: list[Update] = []

    def saw(self, before: Array, after: Array, rows: Block | None) -> None:
        if self.next >= self.start:
            self.seen.append(Update(0, 0.0, before, after, rows))
        self.next += 1

    def fold(self, fold: Any, step: Any, carried: Any, rng: Any, size: int) -> Any:
        def singly(block: Block, order: Array, carried: Any) -> Any:
            while len(order) and self.next < self.stop:
                batches = max(1, min(self.start - self.next, -(-len(order) // size)))
                rows, order = order[: batches * size], order[batches * size :]
                before, carried = carried[0], step(block, rows, carried)
                self.next += batches - 1
                self.saw(before, carried[0], block[rows[-size:]])
            return carried

        return fold(singly, carried, rng, size)
