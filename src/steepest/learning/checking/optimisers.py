"""Momentum, Adam and their relatives, each written rightly and with its usual flaws."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steepest.learning.checking.problems import Array

_MOMENTA = (
    "momentum",
    "momentum, as a running mean",
    "Nesterov's momentum, with the gradient taken ahead",
    "Nesterov's momentum, as in PyTorch",
)
_MOMENTUM_FLAWS = ("wrong sign of the momentum", "velocity forgotten")
_ADAM_FLAWS = (
    "no bias correction",
    "wrong step count",
    "step count of epochs",
    "correction stored",
    "decays swapped",
    "velocity forgotten",
)
_ROOT_FLAWS = ("missing square root", "missing square")


class Memory(NamedTuple):
    """This is what one step leaves for the next. Its arrays have a row for each order of rows."""

    held: Array  # This is what remains of a gradient that is not reset.
    velocity: Array
    squares: Array
    steps: int = 0
    epochs: int = 0

    @classmethod
    def empty(cls, size: int) -> Memory:
        zeros = np.zeros((1, size))
        return cls(zeros, zeros, zeros)

    def after(self, order: int) -> Memory:
        """Keep only what this order of the rows left."""
        arrays = [array[[order]] if len(array) > 1 else array for array in self[:3]]
        return self._replace(held=arrays[0], velocity=arrays[1], squares=arrays[2])


class Optimiser(NamedTuple):
    name: str
    decay: float = 0.0  # This is the share of the velocity that is kept.
    squares_decay: float = 0.0
    epsilon: float = 0.0
    is_epsilon_inside: bool = False  # Epsilon is added inside the square root, or outside.
    flaw: str = ""

    @property
    def is_adaptive(self) -> bool:
        return self.name not in _MOMENTA

    def __str__(self) -> str:
        decays = " and ".join(f"{decay:g}" for decay in (self.decay, self.squares_decay) if decay)
        return self.name + (f", keeping {decays} at each step" if decays else "")

    def lookahead(self, memory: Memory) -> Array | float:
        return self.decay * memory.velocity if self.name == _MOMENTA[2] else 0.0

    def direction(self, gradient: Array, memory: Memory) -> tuple[Array, Memory]:
        """Return what the rate multiplies in this step, and the memory after it."""
        if self.is_adaptive:
            return self._adapted(gradient, memory)
        kept = -self.decay if self.flaw == "wrong sign of the momentum" else self.decay
        share = 1 - self.decay if self.name == _MOMENTA[1] else 1
        velocity = kept * memory.velocity + share * gradient
        direction = gradient + kept * velocity if self.name == _MOMENTA[3] else velocity
        return direction, memory._replace(velocity=velocity)

    def _adapted(self, gradient: Array, memory: Memory) -> tuple[Array, Memory]:
        first, second = self.decay, self.squares_decay
        square = gradient if self.flaw == "missing square" else gradient**2
        velocity = first * memory.velocity + (1 - first) * gradient
        squares = second * memory.squares + (1 - second) * square
        if self.name == "AdaGrad":
            squares = memory.squares + square
        counts = {"wrong step count": 1, "step count of epochs": memory.epochs + 1}
        count = counts.get(self.flaw, memory.steps + 1)
        if self.flaw == "no bias correction":
            first = second = 0.0
        if self.flaw == "decays swapped":
            first, second = second, first
        correction = 1 - second**count if self.name == "Adam" else 1.0
        mean, spread = velocity / (1 - first**count), squares / correction
        if self.flaw == "correction stored":
            velocity, squares = mean, spread
        if self.flaw == "missing square root":
            size = spread + self.epsilon
        elif self.is_epsilon_inside:
            size = np.sqrt(spread + self.epsilon)
        else:
            size = np.sqrt(spread) + self.epsilon
        # A bias that the code lacks has no gradient, and so no size.
        direction = mean / np.where(size == 0, 1, size)
        return direction, memory._replace(velocity=velocity, squares=squares)

    def flawed(self) -> Iterator[Optimiser]:
        flaws = _ADAM_FLAWS if self.name == "Adam" else ()
        for flaw in (*flaws, *_ROOT_FLAWS) if self.is_adaptive else _MOMENTUM_FLAWS:
            yield self._replace(flaw=flaw)


def optimisers(numbers: Sequence[float], takes_roots: bool) -> Iterator[Optimiser]:
    """Yield each optimiser whose constants are among these numbers of the code's."""
    decays = sorted(number for number in numbers if 0.3 <= number < 1)[-4:]
    for decay, name in itertools.product(decays, _MOMENTA):
        yield Optimiser(name, decay)
    epsilons = sorted(number for number in numbers if 0 < number < 2e-4)[:2]
    for epsilon in epsilons or [0.0] * takes_roots:
        for is_inside in (False, True) if epsilon > 1e-9 else [False]:
            for first, second in itertools.combinations(
                decays * 2 if len(decays) == 1 else decays, 2
            ):
                yield Optimiser("Adam", first, second, epsilon, is_inside)
            yield from (Optimiser("RMSProp", 0.0, decay, epsilon, is_inside) for decay in decays)
            yield Optimiser("AdaGrad", 0.0, 0.0, epsilon, is_inside)
