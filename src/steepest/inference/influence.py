"""The rows that move the coefficients most, by Cook's distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.storages.base import Form
from steepest.families.base import Family
from steepest.inference.weights import Weighting

MOST_LISTED = 5
_TRIED = 100  # rows, whose distances show how large one must be to be listed


class Influential(NamedTuple):
    line: int  # in its file; or for arrays, the row's position from 0
    cook: float
    leverage: float


@dataclass(frozen=True)
class Influence:
    """Measures the influence of one observation in each row."""

    family: Family
    weights: Array
    form: Form  # of the inverse of the summed Hessian
    weighting: Weighting
    scale: float  # the dispersion, in the units of the weights, times the number of parameters

    def __call__(self, block: Block) -> tuple[Array, Array]:
        """Return Cook's distance and the leverage.

        A row of leverage 1 has no distance, and gets 0.
        """
        cook, leverage = self._given(block.X.squared_lengths(self.form), block)
        return np.where((leverage < 1 - 1e-8) & np.isfinite(cook), cook, 0.0), leverage

    def _given(self, lengths: Array, block: Block) -> tuple[Array, Array]:
        scores = block.scores(self.weights)
        observation_weights = np.where(
            block.weights > 0, self.weighting.of_one_observation(block), 0.0
        )
        leverage = np.minimum(
            observation_weights * self.family.curvatures(scores, block.y)[:, 0] * lengths, 1.0
        )
        cook = (
            observation_weights
            * self.family.pearson(scores[:, 0], block.y)
            * leverage
            / (1 - leverage) ** 2
            / self.scale
        )
        return cook, leverage

    def _contenders(self, block: Block) -> Array:
        """Return the rows that could be among the most influential."""
        bounds = block.X.bounds_on_lengths(self.form) if len(block) > 20 * _TRIED else None
        if bounds is None:
            return np.arange(len(block))
        most = np.nan_to_num(self._given(bounds, block)[0], nan=np.inf)
        likeliest = np.flatnonzero(most >= np.partition(most, -_TRIED)[-_TRIED])
        return np.flatnonzero(most >= np.sort(self(block[likeliest])[0])[-MOST_LISTED])

    def largest(self, block: Block) -> list[tuple[int, list[Influential]]]:
        """Return the block's most influential rows, paired with a count.

        The count comes first, and is how many rows the positions of later blocks must allow for.
        """
        rows = self._contenders(block)
        cook, leverage = self(block if len(rows) == len(block) else block[rows])
        best = np.sort(np.argpartition(-cook, min(MOST_LISTED, len(cook)) - 1)[:MOST_LISTED])
        rows = rows[best]
        lines, length = (rows, len(block)) if block.line is None else (block.line[rows], 0)
        figures = zip(lines.tolist(), cook[best].tolist(), leverage[best].tolist())
        return [(length, [Influential(*row) for row in figures])]


def most_influential(by_block: list[tuple[int, list[Influential]]]) -> list[Influential]:
    candidates, before = [], 0
    for length, rows in by_block:
        candidates += [row._replace(line=row.line + before) for row in rows if row.cook > 0]
        before += length
    return sorted(candidates, key=lambda row: -row.cook)[:MOST_LISTED]
