"""The fields of a model file that sum up the training rows. They hold no row's value."""

from __future__ import annotations

import itertools
from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class ColumnSummary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    rows: Count
    gaps: Count
    # For a number: rounded edges, the outer two beyond every value, and a sample's counts between.
    # For labels: no edges, and the count of each of the term's levels. A fixed effect has neither.
    edges: list[float]
    counts: list[Count]
    lone_levels: Count = 0  # those with one row, which says how often a new level is to be expected

    @property
    def is_complete(self) -> bool:
        is_rising = all(low < high for low, high in itertools.pairwise(self.edges))
        has_bins = is_rising and len(self.edges) == len(self.counts) + 1 > 1 and any(self.counts)
        return 0 <= self.gaps < self.rows >= self.lone_levels and (has_bins or not self.edges)
