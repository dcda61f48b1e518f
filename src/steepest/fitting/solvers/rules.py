"""Update rules that give each weight a step size of its own. A new one is a class and a line."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from steepest.data.block import Array

Memory = dict[str, Any]


class UpdateRule(Protocol):
    first_rate: float  # of an automatic descent, as a share of the spread of the best scores
    in_words: str  # for `explain`

    def step(self, gradient: Array, memory: Memory) -> tuple[Array, Array, Memory]:
        """Return the direction uphill, each weight's size of step along it, and the new memory."""


class AdaGrad:
    """The AdaGrad rule of Duchi, Hazan and Singer (2011)."""

    epsilon = 1e-10
    first_rate = 1.0
    in_words = "step = −rate × gradient / √(the sum of the weight's squared gradients so far)"

    def step(self, gradient: Array, memory: Memory) -> tuple[Array, Array, Memory]:
        squares = memory.get("squares", 0.0) + gradient**2
        return gradient, 1 / (np.sqrt(squares) + self.epsilon), {"squares": squares}


class Adam:
    """The Adam rule of Kingma and Ba (2015), with their constants."""

    beta1, beta2, epsilon = 0.9, 0.999, 1e-8
    first_rate = 0.1
    in_words = (
        "step = −rate × m / (√v + 1e-8), where m and v are running means of the gradient and of "
        "its square. They keep 0.9 and 0.999 of their last values, and are corrected for having "
        "started at zero"
    )

    def step(self, gradient: Array, memory: Memory) -> tuple[Array, Array, Memory]:
        steps = memory.get("steps", 0) + 1
        mean = self.beta1 * memory.get("mean", 0.0) + (1 - self.beta1) * gradient
        squares = self.beta2 * memory.get("squares", 0.0) + (1 - self.beta2) * gradient**2
        size = 1 / (np.sqrt(squares / (1 - self.beta2**steps)) + self.epsilon)
        memory = {"steps": steps, "mean": mean, "squares": squares}
        return mean / (1 - self.beta1**steps), size, memory


RULES: dict[str, UpdateRule] = {"adagrad": AdaGrad(), "adam": Adam()}
