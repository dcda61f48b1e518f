"""What a solver carries from one step to the next."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from steepest.data.block import Array
from steepest.fitting.objective import Evaluation


@dataclass(frozen=True)
class SampleHessian:
    """The rows' part of a sample's Hessian, and each sampled row's curvature, at `weights`."""

    weights: Array
    matrix: Array
    curvatures: Array


@dataclass(frozen=True)
class Reusable:
    """Work that does not depend on the penalty, so the next fit along a path can skip it."""

    centre: Array
    weights: Array
    loss: Evaluation  # the rows' part of the objective, at `weights`
    hessian: SampleHessian | None = None


@dataclass(frozen=True)
class State:
    """Everything that depends on the path so far. A run resumed from it gives the same bits."""

    weights: Array
    value: float = math.nan
    gap: float = math.inf  # the solver's own bound, if it has one
    epoch: int = 0
    mistakes: float = -1  # the weight of the rows that these weights get wrong
    updates: int = -1  # rows that were wrong when their turn came, during the epoch
    rate: float = math.nan
    escape: Array | None = None  # a direction in which the loss falls for ever
    memory: dict[str, Any] = field(default_factory=dict)  # numbers and arrays, by name
    is_full_rank: bool = False  # whether the solver has proved the columns independent
    reusable: Reusable | None = None


@dataclass(frozen=True)
class WarmStart:
    """Where an earlier fit of the same family, on the same rows, ended."""

    weights: Array  # in the user's units
    reusable: Reusable | None = None
