"""Standard errors for rows that follow each other in time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import mixed
from steepest.data.keys import KeyedSums
from steepest.errors import counted
from steepest.inference.dependence import cosine_transforms, likeness_to_last
from steepest.inference.gradients import Gradients, Total
from steepest.inference.sandwich import Meat, Sandwich
from steepest.sums import merged

MAX_LAGS = 10_000
_MOST_MOMENTS = 20_000  # past this, neighbouring moments are taken together
_FEWEST_COSINES = 4


def _order_of(time: str | None) -> str:
    return "the order of the rows" if time is None else f"the order of {time}"


@dataclass(frozen=True)
class NeweyWest(Sandwich):
    """Newey and West's errors. Rows that share a time are summed first (Driscoll and Kraay)."""

    lags: int
    time: str | None = None  # the name of `Block.time`; or None for the order of the rows
    absorbed: int = 0

    kind = "serial"

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        if self.time is None:
            run = total(lambda block: _Run.of(self.lags, gradients.weighted(block)))
        else:
            run = _Run.of(self.lags, total(partial(_by_time, gradients, None)).sums)
        count = gradients.weighting.observations
        title = f"Newey and West's, with {counted(self.lags, 'lag')} in {_order_of(self.time)}"
        return Meat(run.meat * count / max(count - rank - self.absorbed, 1), title)


@dataclass(frozen=True)
class Cosines(Sandwich):
    """The mean square of the scores' first ν cosine transforms, with t on ν degrees of freedom.

    For T moments, ν is 0.4·T^⅔ (Lazarus, Lewis, Stock and Watson, 2018). It is lowered where the
    scores are so persistent that the later transforms would understate their sum.
    """

    time: str | None = None

    kind = "serial"

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        scores = self._scores(gradients, total)
        moments = len(scores)
        pulls = scores @ gradients.to_coefficients.T
        is_slope = np.arange(pulls.shape[1]) % gradients.weights.shape[1] < len(gradients.centre)
        pulls = pulls[:, is_slope] if pulls[:, is_slope].any() else pulls
        persistence = float(np.clip(likeness_to_last(pulls).max(), 0.01, 0.99))
        # By this frequency, such a series' spectrum has fallen by about a twelfth on average.
        flat = 0.16 * moments * (1 - persistence) / math.sqrt(persistence)
        count = max(_FEWEST_COSINES, int(min(0.4 * moments ** (2 / 3), flat)))
        transforms = cosine_transforms(scores, count)
        rows = gradients.weighting.observations
        matrix = transforms.T @ transforms * moments / count * rows / max(rows - rank, 1)
        title = f"robust to serial correlation, from {count} cosines in {_order_of(self.time)}"
        return Meat(matrix, title, count)

    def _scores(self, gradients: Gradients, total: Total) -> Array:
        """Return the summed gradient of each moment in turn."""
        share = _MOST_MOMENTS / gradients.weighting.rows
        if self.time is None:
            return np.concatenate(total(partial(_in_runs, gradients, math.ceil(1 / share))))
        edges = np.unique(np.concatenate(total(partial(_some_times, share))))
        return np.asarray(total(partial(_by_time, gradients, edges)).sums)


def _in_runs(gradients: Gradients, length: int, block: Block) -> list[Array]:
    block = block.counted()
    return [gradients.summed_by(np.arange(len(block)) // length, block).sums]


def _some_times(share: float, block: Block) -> list[Array]:
    block = block.counted()
    assert block.time is not None and block.line is not None
    is_drawn = (mixed(block.line.view(np.uint64)) >> np.uint64(11)) < share * 2.0**53
    return [np.unique(block.time[is_drawn])]


def _by_time(gradients: Gradients, edges: Array | None, block: Block) -> KeyedSums:
    block = block.counted()
    assert block.time is not None
    keys = block.time if edges is None else np.searchsorted(edges, block.time)
    return gradients.summed_by(keys, block)


@dataclass(frozen=True)
class _Run:
    """A run of consecutive rows. The first and last few are kept, to pair with the neighbours'."""

    lags: int
    meat: Array
    head: Array
    tail: Array

    @classmethod
    def of(cls, lags: int, rows: Array) -> _Run:
        # Bartlett's weights are the overlaps of windows of lags + 1 rows.
        sums = np.pad(rows, [(lags + 1, lags), (0, 0)]).cumsum(axis=0)
        windows = sums[lags + 1 :] - sums[: -lags - 1]
        return cls(
            lags,
            windows.T @ windows / (lags + 1),
            rows[:lags].copy(),
            rows[len(rows) - min(lags, len(rows)) :].copy(),
        )

    def __add__(self, later: _Run) -> _Run:
        parts = np.vstack([self.tail, later.head]), self.tail, later.head
        both, before, after = (_Run.of(self.lags, rows).meat for rows in parts)
        head = np.vstack([self.head, later.head])
        tail = np.vstack([self.tail, later.tail])
        meat = merged([self.meat, later.meat, both - before - after])
        return _Run(
            self.lags, meat, head[: self.lags], tail[len(tail) - min(self.lags, len(tail)) :]
        )
