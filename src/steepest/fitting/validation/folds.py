"""The one cross-validation. It chooses options, and it judges a finished fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from steepest.data.block import Block
from steepest.data.moments import Moments, moments_of
from steepest.data.source import Source
from steepest.data.splits import Split
from steepest.data.threads import in_order
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS, Checkpoints
from steepest.progress import announce

Model = TypeVar("Model")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Fold:
    """This holds what a model may learn from, while one fold is held out."""

    number: int
    training: Source
    moments_by_fold: Sequence[Moments | None]  # of the training rows' terms, if they are known
    checkpoints: Checkpoints

    @cached_property
    def moments(self) -> Moments | None:
        return Moments.joined(self.moments_by_fold)


@dataclass(frozen=True)
class Folds:
    source: Source  # whose rows have been assigned to folds
    numbers: Sequence[int]  # of the folds to hold out, one at a time
    excluded: tuple[int, ...] = ()  # folds that no model may learn from, such as the test rows
    moments: Sequence[Moments | None] = ()  # of each fold's own rows, if they are known

    def training(self, *held: int) -> Source:
        split, held = self.source.split, (*self.excluded, *held)
        return self.source.map(partial(split.training, held)).with_split(split.within(held))

    def with_moments(self, terms: Source) -> Folds:
        """Return the folds with their moments, for least squares.

        One pass over `terms`, which are the same rows as the model sees them, gives each fold's
        moments. Those add up to the moments of every training set.
        """
        split = self.source.split
        if not split.is_partition:
            return self
        work = partial(
            _held_out, split, lambda _, block: moments_of(block), dict.fromkeys(self.numbers)
        )
        terms = terms.coarser() if terms.n_columns > 400 else terms
        return replace(self, moments=terms.total(work))

    def fit(
        self,
        learn: Callable[[Fold], Model],
        topic: str = "folds",
        checkpoints: Checkpoints = NO_CHECKPOINTS,
        threads: int = 1,
    ) -> list[Model]:
        """Learn without each fold. More `threads` serve if a fit cannot keep them busy itself."""
        count = len(self.numbers)

        def without(place: int) -> Model:
            announce(topic, f"Cross-validating: fold {place + 1} of {count}", place / count)
            number, moments = (
                self.numbers[place],
                [*self.moments[:place], *self.moments[place + 1 :]],
            )
            place_in_job = checkpoints.within(f"fold{number}")
            return learn(Fold(number, self.training(number), moments, place_in_job))

        return list(in_order(without, range(count), threads))

    def measure(
        self, models: Sequence[Model], measure: Callable[[Model, Block], Result | None]
    ) -> list[Result | None]:
        """Return, for each fold's model, the sum of `measure` over the rows that it never saw."""
        by_fold = dict(zip(self.numbers, models))
        return list(self.source.total(partial(_held_out, self.source.split, measure, by_fold)))


def _held_out(
    split: Split, measure: Callable[[Model, Block], Result], models: dict[int, Model], block: Block
) -> tuple[Result | None, ...]:
    parts = ((model, split.held_out(number, block)) for number, model in models.items())
    return tuple(measure(model, part) if len(part) else None for model, part in parts)
