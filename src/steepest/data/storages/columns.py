"""X as separate columns, which may be the very arrays that a data frame holds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steepest.data.storages.base import DOUBLE_PRECISION, Array, Storage
from steepest.data.storages.coded import Coded
from steepest.data.storages.dense import Dense


class Columns(Dense):
    """Any work on whole rows is done on `array`, which is a copy. So take it a block at a time."""

    is_by_column = True

    def __init__(self, parts: Sequence[Array | Coded], rows: int) -> None:
        self.parts, self.shape = parts, (rows, len(parts))

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        array = np.empty(self.shape, order="F")
        for j in range(self.shape[1]):
            array[:, j] = self.column(j)
        return array

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def precision(self) -> float:
        return DOUBLE_PRECISION

    @property
    def has_floats(self) -> bool:
        return True

    @property
    def can_step_in_place(self) -> bool:
        return False

    def stored_column(self, j: int) -> Array | Coded:
        return self.parts[j]

    def rows(self, chosen: slice | Array) -> Columns:
        if isinstance(chosen, slice):
            count = len(range(self.shape[0])[chosen])
        else:
            chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
            count = len(chosen)
        return Columns([part[chosen] for part in self.parts], count)

    def columns(self, chosen: Array) -> Columns:
        return Columns([self.parts[j] for j in np.arange(self.shape[1])[chosen]], self.shape[0])

    @classmethod
    def stacked(cls, parts: Sequence[Storage]) -> Columns:
        columns: list[Array | Coded] = []
        for j in range(parts[0].shape[1]):
            stored = [part.stored_column(j) for part in parts]
            coded = [column for column in stored if isinstance(column, Coded)]
            if len(coded) == len(parts):
                columns.append(Coded.joined(coded))
            else:
                columns.append(np.concatenate([part.column(j) for part in parts]))
        return Columns(columns, sum(part.shape[0] for part in parts))
