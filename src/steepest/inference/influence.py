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
        scores = block.scores(self.weights)
        observation_weights = np.where(
            block.weights > 0, self.weighting.of_one_observation(block), 0.0
        )
        lengths = block.X.squared_lengths(self.form)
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
        return np.where((leverage < 1 - 1e-8) & np.isfinite(cook), cook, 0.0), leverage

    def largest(self, block: Block) -> list[tuple[int, list[Influential]]]:
        """Return the block's most influential rows, paired with a count.

        The count comes first, and is how many rows the positions of later blocks must allow for.
        """
        cook, leverage = self(block)
        rows = np.sort(np.argpartition(-cook, min(MOST_LISTED, len(cook)) - 1)[:MOST_LISTED])
        lines, length = (rows, len(block)) if block.line is None else (block.line[rows], 0)
        return [
            (
                length,
                [
                    Influential(*figures)
                    for figures in zip(lines.tolist(), cook[rows].tolist(), leverage[rows].tolist())
                ],
            )
        ]


def most_influential(by_block: list[tuple[int, list[Influential]]]) -> list[Influential]:
    candidates, before = [], 0
    for length, rows in by_block:
        candidates += [row._replace(line=row.line + before) for row in rows if row.cook > 0]
        before += length
    return sorted(candidates, key=lambda row: -row.cook)[:MOST_LISTED]
