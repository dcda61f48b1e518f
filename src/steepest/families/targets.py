"""Sums over the target, which are all that most families need to know of their rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Targets:
    rows: int  # those with a weight above zero
    weight: float
    mean: float
    variance: float
    class_rows: np.ndarray  # these two are empty for a regression
    class_weights: np.ndarray
    mean_offset: float | None = None  # None if the rows have no offsets

    @property
    def shares(self) -> np.ndarray:
        return self.class_weights / self.weight

    @property
    def has_offset(self) -> bool:
        return self.mean_offset is not None

    def resembles(self, other: Targets) -> bool:
        mine, theirs = (
            (targets.weight, targets.variance, targets.mean, targets.mean_offset or 0.0)
            for targets in (self, other)
        )
        alike = np.allclose(mine, theirs, 1e-6, (0, 0, 1e-6 * self.variance**0.5, 1e-9))
        return alike and self.has_offset == other.has_offset
