"""The moments and exact quantiles of one column, without holding its values all at once."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source

_DIGIT = 16  # bits of a value that one pass settles
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Distribution:
    """Gaps are left out, and a row counts as many times as its weight."""

    rows: Source
    place: int

    def _sum_of_powers(self, centre: float, power: int) -> float:
        return float(self.rows.total(partial(_powers, self.place, centre, power)))

    @cached_property
    def count(self) -> float:
        return self._sum_of_powers(0.0, 0)

    @cached_property
    def mean(self) -> float:
        rough = self._sum_of_powers(0.0, 1) / self.count
        return rough + self._sum_of_powers(rough, 1) / self.count

    @cached_property
    def variance(self) -> float:
        return self._sum_of_powers(self.mean, 2) / (self.count - 1) if self.count > 1 else 0.0

    @cached_property
    def ends(self) -> tuple[float, float]:
        extremes = self.rows.total(partial(_extremes, self.place))
        return min(extremes), max(extremes)

    def quantile(self, share: float) -> float:
        """Return R's default quantile, which is straight between neighbouring values."""
        if share in (0, 1):
            return self.ends[int(share)]
        position = max(self.count - 1, 0) * share
        rank = math.floor(position)
        below = self._ranked(rank)
        if position == rank:
            return below
        return below + (position - rank) * (self._ranked(rank + 1) - below)

    def _ranked(self, rank: float) -> float:
        """Return the value that so many rows come before, by finding its bits from the top."""
        prefix = 0
        for shift in range(64 - _DIGIT, -1, -_DIGIT):
            counts = self.rows.total(partial(_digit_counts, self.place, prefix, shift))
            reached = counts.cumsum()
            digit = int(min(np.searchsorted(reached, rank, "right"), np.flatnonzero(counts)[-1]))
            rank -= reached[digit] - counts[digit]
            prefix = prefix << _DIGIT | digit
        bits = np.uint64(prefix)
        return float((bits ^ _SIGN if bits & _SIGN else ~bits).view(np.float64))


def _present(place: int, block: Block) -> tuple[Array, Array]:
    values = block.X.dense()[:, place]
    is_used = ~np.isnan(values) & (block.weights > 0)
    return values[is_used], block.weights[is_used]


def _powers(place: int, centre: float, power: int, block: Block) -> float:
    values, weights = _present(place, block)
    return float(weights @ (values - centre) ** power)


def _extremes(place: int, block: Block) -> list[float]:
    values, _ = _present(place, block)
    return [float(values.min()), float(values.max())] if len(values) else []


def _digit_counts(place: int, prefix: int, shift: int, block: Block) -> Array:
    """Count the next digit of the values that start with `prefix`, in bits that sort as they do."""
    values, weights = _present(place, block)
    bits = values.view(np.uint64)
    leading = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
    is_inside = leading >> np.uint64(_DIGIT) == prefix
    digits = (leading[is_inside] & np.uint64((1 << _DIGIT) - 1)).astype(np.intp)
    return np.bincount(digits, weights[is_inside], 1 << _DIGIT).astype(np.float64)
