"""What the loop remembers of the epochs so far."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from steepest.data.block import Array
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.state import State

_KEPT_VALUES = 1 << 21


@dataclass(frozen=True)
class Trace:
    """The course of a fit.

    Attributes
    ----------
    loss
        The objective at the start, and then after each epoch.
    validation_loss
        The mean loss on the validation rows at the same moments, or None without any.
    weights, intercept
        In the units of the user's columns, with an axis for the class if there are over two.
    epochs
        The epoch of each row of `weights`: all of them, unless they were thinned to stay
        within about 16 MB. The first and the last are always kept.
    rate
        The rate of each epoch of gradient descent.
    mistakes
        For the perceptron, the rows that it got wrong during each epoch; otherwise None.
    """

    loss: Array
    validation_loss: Array | None
    weights: Array
    intercept: Array
    epochs: Array
    rate: Array
    mistakes: Array | None


@dataclass
class History:
    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    rate: list[float] = field(default_factory=list)
    updates: list[int] = field(default_factory=list)
    weights: list[Array] = field(default_factory=list)
    epochs: list[int] = field(default_factory=list)
    stride: int = 1
    # The weights with the lowest `Stopping.score` so far.
    best: Array | None = None
    best_score: float = np.inf
    best_epoch: int = 0
    least_gap: float = np.inf
    least_gap_epoch: int = 0

    def record(self, state: State, user_weights: Array) -> None:
        self.loss.append(state.value)
        if state.epoch:
            self.rate.append(state.rate)
            self.updates.append(state.updates)
        if (
            self.epochs and self.epochs[-1] % self.stride
        ):  # the last epoch is always kept, but only until the next
            del self.epochs[-1], self.weights[-1]
        if len(self.epochs) > 2 and len(self.epochs) * user_weights.size > _KEPT_VALUES:
            self.stride *= 2
            del self.epochs[1::2], self.weights[1::2]
        self.epochs.append(state.epoch)
        self.weights.append(user_weights)

    def trace(self, objective: Objective) -> Trace:
        path = np.array(self.weights)
        path = path[:, 0] if path.shape[1] == 1 else path
        return Trace(
            np.array(self.loss),
            np.array(self.validation_loss) if self.validation_loss else None,
            path[..., :-1],
            path[..., -1],
            np.array(self.epochs),
            np.array(self.rate),
            None if objective.family.is_smooth else np.array(self.updates, np.int64),
        )


@dataclass(frozen=True)
class Run:
    """How a run of the loop ended."""

    objective: Objective
    status: str
    weights: Array  # the last ones, or the best if the status calls for those
    state: State
    history: History

    @property
    def is_at_end(self) -> bool:
        return self.weights is self.state.weights
