"""The middle of a sandwich covariance, and the kind for rows that vary unequally."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.fitting.effects.projection import LevelVariances
from steepest.fitting.objective.products import CentredProducts
from steepest.inference.gradients import Gradients, Total
from steepest.notes import Note, Option

ROBUST_KINDS = ("HC0", "HC1", "HC2", "HC3")


class Untrusted(NamedTuple):
    """Marks the coefficients whose errors cannot be trusted, and says why and what would help."""

    marks: Array
    note: Note  # whose cause follows the names of those coefficients


class Meat(NamedTuple):
    matrix: Array  # the covariance of the summed gradient, in the basis of the gradients
    title: str  # completes "Standard errors are ..."
    freedom: float | None = None  # of the t statistics, if it is not the usual
    freedoms: Array | None = None  # the same for each coefficient, if they differ
    untrusted: Untrusted | None = None
    notes: Sequence[Note] = ()


class Sandwich(ABC):
    kind: ClassVar[str]  # "robust", "clustered" or "serial"
    uses_leverage = False

    @abstractmethod
    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        """Sum the rows' gradients. `rank` counts the coefficients, but no fixed effects."""


@dataclass(frozen=True)
class Unequal(Sandwich):
    method: str  # one of ROBUST_KINDS
    absorbed: int = 0  # parameters
    levels: LevelVariances | None = None  # for the part of the leverage that fixed effects have

    kind = "robust"

    @property
    def title(self) -> str:
        return f"robust to unequal variance ({self.method})"

    @property
    def uses_leverage(self) -> bool:  # type: ignore[override]
        return self.method in ("HC2", "HC3")

    def meat(self, gradients: Gradients, total: Total, rank: int) -> Meat:
        matrix, alone = total(partial(_squares, self, gradients))
        matrix = matrix * self.correction(gradients.weighting.observations, rank + self.absorbed)
        if not alone:
            return Meat(matrix, self.title)
        moves = np.linalg.norm(gradients.to_coefficients @ np.array(alone).T, axis=1)
        marks = moves > 1e-5 * np.linalg.norm(gradients.to_coefficients, axis=1)
        return Meat(matrix, self.title, untrusted=Untrusted(marks, ONE_ROW))

    def correction(self, count: float, rank: int) -> float:
        return count / (count - rank) if self.method == "HC1" and count > rank else 1.0

    def row_factors(
        self, gradients: Gradients, block: Block, variance: Array
    ) -> tuple[Array, Array]:
        """Return what each row's squared gradient is multiplied by, and the row's leverage.

        `variance` is xᵀH⁻¹x for each row of a model with one score, and otherwise zero.
        """
        leverage = copies = gradients.weighting.of_one_observation(block)
        if self.levels and block.absorbed is not None:
            variance = variance + self.levels.of(block.absorbed)
        if len(gradients.weights) == 1:
            leverage = copies * gradients.curvatures(block)
        leverage = leverage * variance
        power = {"HC2": 1, "HC3": 2}.get(self.method, 0)
        return copies / np.maximum(1 - leverage, 1e-8) ** power, leverage


ONE_ROW = Note(
    "a single row with leverage 1 settles it, and that row's residual is always 0.",
    "More such rows would give one. {} assumes that the row varies as the others do.",
    (Option("classical"),),
)


def _squares(sandwich: Unequal, gradients: Gradients, block: Block) -> tuple[Array, list[Array]]:
    """Return the block's share of the meat, and those of its rows whose leverage is 1."""
    if block.X.is_sparse and gradients.sums_rows_first(block):
        return _sparse_squares(sandwich, gradients, block.counted())
    meat = np.zeros((gradients.root.shape[1],) * 2)
    alone = list[Array]()
    for chunk, along, row_gradients in gradients.chunks(block):
        factors, leverage = sandwich.row_factors(gradients, chunk, gradients.variance(chunk, along))
        alone += list(along[0][leverage > 1 - 1e-8])
        meat += row_gradients.T @ (row_gradients * (chunk.weights * factors)[:, None])
    return meat, alone


def _sparse_squares(
    sandwich: Unequal, gradients: Gradients, block: Block
) -> tuple[Array, list[Array]]:
    root, variance = gradients.root, np.zeros(len(block))
    if gradients.is_whitened or sandwich.uses_leverage:
        variance = block.X.squared_lengths(gradients.form)
    factors, leverage = sandwich.row_factors(gradients, block, variance)
    squares = factors * gradients.slopes(block) ** 2
    products = CentredProducts(block.X, block.weights, gradients.centre).weighted_by(squares)
    alone = block.X.rows(np.flatnonzero(leverage > 1 - 1e-8)).dense() - gradients.centre
    return root.T @ products @ root, list(alone @ root[:-1] + root[-1])
