"""The arrays that a user passes to an estimator, checked and kept side by side."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from numpy.typing import ArrayLike

from steepest.api.estimators import inputs
from steepest.data.block import Array, Block
from steepest.data.source import MemorySource, Source
from steepest.data.storages.base import Storage

Result = TypeVar("Result")


class Given(NamedTuple):
    """This holds what the user gave for each row besides X, as they gave it."""

    y: ArrayLike | None
    sample_weight: ArrayLike | None = None
    offset: ArrayLike | None = None
    cluster: ArrayLike | None = None
    second_cluster: ArrayLike | None = None


class Arrays(NamedTuple):
    X: Storage
    y: Array  # still the user's own labels
    weight: Array | None
    offset: Array | None
    cluster: Array | None

    @classmethod
    def checked(cls, X: Storage, given: Given, owner: str) -> Arrays:
        rows = X.shape[0]
        y = inputs.as_vector(given.y, rows, owner)
        weight = inputs.as_weights(given.sample_weight, rows)
        return cls(
            X,
            y,
            weight,
            inputs.as_offset(given.offset, rows),
            inputs.as_keys([given.cluster, given.second_cluster], rows),
        )


class GivenRows(Protocol):
    def each(self, function: Callable[[Arrays], Result]) -> list[Result]:
        """Return the function's result for each partition."""

    def source(self, encode: Callable[[Arrays], Block]) -> Source: ...


class MemoryRows:
    def __init__(self, arrays: Arrays, n_jobs: int | None) -> None:
        self.arrays, self.n_jobs = arrays, n_jobs

    def each(self, function: Callable[[Arrays], Result]) -> list[Result]:
        return [function(self.arrays)]

    def source(self, encode: Callable[[Arrays], Block]) -> Source:
        return MemorySource(encode(self.arrays), self.n_jobs)
