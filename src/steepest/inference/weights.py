"""What the rows' weights mean, which decides how many observations there are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from steepest.arguments import is_word, require
from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.notes import Note, Option

WEIGHT_KINDS = ("count", "precision", "sampling")
_CHOICE = (Option("weight_kind", "sampling"), Option("weight_kind", "precision"))


@dataclass(frozen=True)
class Weighting:
    """What the rows' weights mean, and how many observations they make.

    A row's weight in a block is its own weight times its class's.
    """

    kind: str  # one of WEIGHT_KINDS; or by default "count" for whole numbers, and else "relative"
    is_default: bool
    is_uniform: bool  # whether every row's own weight is 1
    observations: float
    total: float  # of the rows' own weights
    log_sum: float  # of the same, each over their mean
    class_weights: Array | None

    @classmethod
    def of(cls, design: Design, kind: str | None, class_weights: Array | None) -> Weighting:
        usable = kind is None or is_word(kind, *WEIGHT_KINDS)
        require(usable, "weight_kind", kind, f"one of {list(WEIGHT_KINDS)}")
        if class_weights is not None and np.ptp(class_weights) == 0 and class_weights[0] == 1:
            class_weights = None
        total, logs, fractional, other = design.inputs.total(partial(_sums, class_weights))
        chosen = kind or ("relative" if fractional else "count")
        rows = design.targets.rows
        count = total if chosen == "count" else rows
        logs = logs - rows * np.log(total / rows)
        return cls(chosen, kind is None, not other, count, total, logs, class_weights)

    @property
    def information(self) -> float:
        """Return what the mean Hessian is multiplied by.

        Precisions count in the units they came in.
        """
        return self.total if self.kind == "precision" else self.observations

    @property
    def needs_sandwich(self) -> bool:
        """Say whether the weights call for sandwich errors.

        Sampling weights and class weights are no part of the likelihood, so its curvature gives
        wrong errors.
        """
        return self.kind == "sampling" or self.class_weights is not None

    def of_one_observation(self, block: Block) -> Array:
        """Return the weight that a single observation in each row has in the fit."""
        return _of_class(self.class_weights, block) if self.kind == "count" else block.weights

    def notes(self) -> Iterator[Note]:
        if self.class_weights is not None:
            yield Note("Class weights add no observations, and the standard errors allow for them.")
        if self.is_uniform or not self.is_default:
            return
        cause = "The weights are not whole numbers, so they are taken as relative precisions."
        cure = "For survey weights, use {}."
        if self.kind == "count":
            cause = (
                "A weight of k counts as k rows, so the standard errors are those of "
                f"{self.observations:,.0f} observations."
            )
            cure = "For survey weights, use {}; for inverse variances, {}."
        yield Note(cause, cure, _CHOICE, topic="weights")


def _of_class(class_weights: Array | None, block: Block) -> Array:
    return np.ones(len(block)) if class_weights is None else class_weights[block.y.astype(np.intp)]


def _sums(class_weights: Array | None, block: Block) -> tuple[float, float, int, int]:
    """Sum the rows' own weights and their logs, and count those not whole and those not 1."""
    if block.weight is None:
        return len(block), 0.0, 0, 0
    used = block.weight > 0
    row_weights = block.weight[used] / _of_class(class_weights, block)[used]
    whole = np.round(row_weights)
    row_weights = np.where(
        np.abs(row_weights - whole) < 1e-15 * row_weights, whole, row_weights
    )  # undo the division's rounding
    return (
        row_weights.sum(),
        np.log(row_weights).sum(),
        int((row_weights != whole).sum()),
        int((row_weights != 1).sum()),
    )
