"""What the rows' weights mean, which decides how many observations there are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.naming import names_count, names_survey_weight
from steepest.data.source import Source
from steepest.families.base import Family
from steepest.fitting.validation.plans import is_table_of_counts
from steepest.notes import Note, Option, decision

WEIGHT_KINDS = ("count", "precision", "sampling")
_LARGEST_USUAL = 10  # mean whole weight. Past it, the two readings differ over threefold

_KINDS = tuple(Option("weight_kind", kind) for kind in ("count", "sampling", "precision"))
UNKNOWN_WEIGHTS = Note(
    "the weights are large whole numbers, which could be counts of rows or survey weights, and "
    "the two give very different errors.",
    "Pass {}, {} or, for inverse variances, {}.",
    _KINDS,
)


def plain_kind(rows: Source, family: Family, name: str = "", is_classical: bool = False) -> str:
    """Return what the weights plainly are, when nobody has said. `name` is their column's.

    Besides `WEIGHT_KINDS`, they may be "relative" to their mean, or "unknown".
    """
    if family.default_weight_kind:
        return family.default_weight_kind
    count, total, fractional, fractional_targets, fractional_totals = rows.total(_whole_numbers)
    if family.models_counts and fractional_targets and not fractional_totals:
        return "precision"  # the target is a rate, and its weight the exposure
    if names_survey_weight(name) and not is_classical:
        return "sampling"
    # Beside fractions, a large count is as likely the size of the group whose mean that is.
    is_named = names_count(name) and not fractional_targets
    if not fractional and (total <= _LARGEST_USUAL * count or is_named or is_table_of_counts(rows)):
        return "count"
    if is_classical:
        return "precision"
    return "relative" if fractional else "unknown"


def _whole_numbers(block: Block) -> Array:
    """Count the rows and their weight, and the weights, targets and products that are not whole."""
    if block.weight is None:
        return np.array([len(block), len(block), 0, 0, 0.0])
    used = block.weight > 0
    weights, y = block.weight[used], block.y[used]
    totals = weights * y
    # A rate is often rounded, to three digits or more.
    is_off = np.abs(totals - np.round(totals)) > np.minimum(0.2, 5e-3 * totals)
    fractions = map(np.count_nonzero, (weights % 1, y % 1, is_off))
    return np.array([len(y), weights.sum(), *fractions])


@dataclass(frozen=True)
class Weighting:
    """What the rows' weights mean, and how many observations they make.

    A row's weight in a block is its own weight times its class's, and times its trials.
    """

    kind: str  # one of those that `plain_kind` gives
    is_uniform: bool  # whether every row's weight is 1, but for its class's
    rows: int
    observations: float
    total: float  # of the weights, but for the classes'
    log_sum: float  # of the same, each over their mean
    class_weights: Array | None

    @classmethod
    def of(cls, design: Design, kind: str, class_weights: Array | None = None) -> Weighting:
        if class_weights is not None and np.ptp(class_weights) == 0 and class_weights[0] == 1:
            class_weights = None
        total, copies, logs, other = design.inputs.total(partial(_sums, class_weights))
        rows = design.targets.rows
        logs = logs - rows * np.log(total / rows)
        count = copies if kind == "count" else rows
        return cls(kind, not other, rows, count, total, logs, class_weights)

    @property
    def information(self) -> float:
        """Return what the mean Hessian is multiplied by.

        Counts and precisions are in the units that they came in.
        """
        return self.total if self.kind in ("count", "precision") else self.observations

    @property
    def why_no_likelihood(self) -> str | None:
        """Say why the weights are no part of the likelihood, whose curvature then misleads."""
        if self.class_weights is not None:
            return "class weights add no observations"
        if self.kind == "sampling":
            return "the weights are from a survey"
        if self.kind in ("relative", "unknown"):
            return "that holds whether the weights are from a survey or are precisions"
        return None

    def of_one_observation(self, block: Block) -> Array:
        """Return the weight that a single observation in each row has in the fit."""
        if self.kind != "count":
            return block.weights
        of_class = _of_class(self.class_weights, block)
        return of_class if block.trials is None else of_class * block.trials

    def notes(self) -> Iterator[Note]:
        """Say what was made of weights whose kind nobody gave."""
        if self.kind == "count" and not self.is_uniform:
            yield decision(
                f"A weight of k counts as k rows, which makes {self.observations:,.0f} in all.",
                "For survey weights, pass {}; for inverse variances, {}.",
                *_KINDS[1:],
            )


def own_weights(class_weights: Array | None, block: Block) -> Block:
    """Return the block with its classes' weights taken out of its rows'."""
    if class_weights is None:
        return block
    of_class = _of_class(class_weights, block)
    weights = np.divide(block.weights, of_class, out=np.zeros(len(block)), where=of_class > 0)
    whole = np.round(weights)
    # This undoes the rounding of the division.
    return replace(
        block, weight=np.where(np.abs(weights - whole) < 1e-15 * weights, whole, weights)
    )


def _of_class(class_weights: Array | None, block: Block) -> Array:
    return np.ones(len(block)) if class_weights is None else class_weights[block.y.astype(np.intp)]


def _sums(class_weights: Array | None, block: Block) -> tuple[float, float, float, int]:
    """Sum the rows' own weights, their copies and their logs, and count the weights not 1."""
    if block.weight is None:
        return len(block), len(block), 0.0, 0
    weights = own_weights(class_weights, block).weights
    used = weights > 0
    weights = weights[used]
    copies = weights if block.trials is None else weights / block.trials[used]
    return weights.sum(), copies.sum(), np.log(weights).sum(), int((weights != 1).sum())
