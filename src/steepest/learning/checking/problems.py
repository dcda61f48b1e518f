"""The small problems that code is tried on, and the forms in which it may want them."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# The engine has these too, but importing it takes longer than most checks do.
Array = np.ndarray


def sigmoid(z: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -z)))


@dataclass(frozen=True, eq=False)
class Problem:
    X: Array
    y: Array
    rate: float
    batch_size: int = 3
    penalty: float = 0.7


@dataclass(frozen=True)
class Learnt:
    weights: Array  # The weights are in whatever shape the code left them.
    bias: Array | None
    losses: Array | None
    model: Any
    is_bias_certain: bool = True  # If the bias is not certain, that number may be a loss.


# Columns are off centre, so that weights and bias interact. Counts of rows, columns and batches
# differ, so that no wrong divisor can pass for a right one. Neither has a line between its classes.
_PROBLEMS = [
    Problem(
        np.array(
            [
                [1.0, 2.0, -0.5, 0.8],
                [0.5, -1.0, 1.5, 0.2],
                [2.0, 0.5, 1.0, -0.6],
                [-1.0, 1.5, 0.7, 1.1],
                [1.2, 0.4, 0.7, 0.1],
            ]
        ),
        np.array([1, 1, 1, 0, 0]),
        0.07,
    ),
    Problem(
        np.array(
            [
                [0.4, 0.3, 1.1, -0.7],
                [1.9, -0.2, 0.6, 0.9],
                [1.6, 1.4, -0.8, 0.5],
                [0.1, 1.7, 0.2, 1.3],
            ]
        ),
        np.array([1, 0, 1, 0]),
        0.11,
        penalty=0.4,
    ),
]


@dataclass(frozen=True)
class Form:
    """A form says how the code wants its arrays."""

    widths: tuple[int, int] = (3, 2)  # These are the numbers of columns in the two problems.
    is_flat: bool = False  # A flat X is a single column, given as a vector.
    container: str = "array"
    y_axis: str = "flat"  # or "column" or "row"
    is_transposed: bool = False  # A transposed X has an example in each column.
    has_ones: bool = False  # The code may expect its caller to add a first column of ones.
    is_signed: bool = False  # The labels are ±1 if the code refuses others.
    start_axis: str = "flat"
    start_has_bias: bool = False

    @functools.cached_property
    def problems(self) -> list[Problem]:
        return [
            replace(
                problem,
                X=_widened(problem.X, width),
                y=2 * problem.y - 1 if self.is_signed else problem.y,
            )
            for problem, width in zip(_PROBLEMS, self.widths)
        ]

    @property
    def oddness(self) -> int:
        """Score how unusual the form is. Forms are tried from the least odd."""
        narrow = {(3, 2): 0, (1, 1): 3, (2, 2): 3}.get(self.widths, 4) - self.is_flat
        flags = self.y_axis != "flat", self.start_axis != "flat", self.start_has_bias
        return (
            narrow
            + sum(flags)
            + 2 * (self.container != "array")
            + self.is_transposed
            + 3 * (self.has_ones + self.is_signed)
        )

    @property
    def described(self) -> list[str]:
        said = {
            "a single x, as a vector": self.is_flat,
            f"exactly {self.widths[0]} column{'s' * (self.widths[0] > 1)}": len(set(self.widths))
            == 1
            and not self.is_flat,
            f"the data as {_CONTAINERS[self.container]}": self.container != "array",
            f"y as a {self.y_axis}": self.y_axis != "flat",
            "an example in each column of X": self.is_transposed,
            "a first column of ones in X": self.has_ones,
        }
        return [f"it takes {words}" for words, holds in said.items() if holds]

    def X_of(self, X: Array) -> Any:
        X = np.column_stack([np.ones(len(X)), X]) if self.has_ones else X
        return self.held(X[:, 0] if self.is_flat else X.T if self.is_transposed else X)

    def y_of(self, y: Array) -> Any:
        return self.held(_along(y, self.y_axis))

    def start_of(self, values: Array) -> Any:
        """Return a start in the code's form, from `values`: the weights and then the bias."""
        if self.is_flat and not self.start_has_bias and self.start_axis == "flat":
            return float(values[0])
        values = np.roll(values, 1) if self.start_has_bias or self.has_ones else values[:-1]
        kind = "array" if self.container == "frame" else self.container
        return replace(self, container=kind).held(_along(values, self.start_axis))

    def held(self, values: Array) -> Any:
        values = values.copy()
        if self.container == "frame":
            import pandas as pd

            return pd.Series(values) if values.ndim == 1 else pd.DataFrame(values).add_prefix("x")
        if self.container == "tensor":
            return sys.modules["torch"].tensor(values.astype(np.float32))
        return {
            "array": np.asarray,
            "list": np.ndarray.tolist,
            "matrix": lambda array: np.atleast_2d(array).view(np.matrix),
        }[self.container](values)  # type: ignore[operator]


_CONTAINERS = {
    "array": "NumPy arrays",
    "frame": "pandas objects",
    "list": "lists",
    "matrix": "np.matrix",
    "tensor": "PyTorch tensors",
}


def _widened(X: Array, width: int) -> Array:
    """Return the first columns, and smaller ones after them if there are too few."""
    more = np.random.default_rng(len(X)).uniform(-1, 1.5, (len(X), width)) / width**0.5
    return np.column_stack([X, more.round(2)])[:, :width]


def _along(values: Array, axis: str) -> Array:
    return {"flat": values, "column": values[:, None], "row": values[None]}[axis]


@functools.cache
def _sorted_forms(takes_start: bool, has_torch: bool) -> list[Form]:
    return sorted(_forms(takes_start, has_torch), key=lambda form: form.oddness)


def forms(takes_start: bool) -> list[Form]:
    return _sorted_forms(takes_start, "torch" in sys.modules)


def _forms(takes_start: bool, has_torch: bool) -> Iterator[Form]:
    axes, both = ("flat", "column", "row"), (False, True)
    shapes = [((3, 2), False), ((1, 1), True), *(((k, k), False) for k in (1, 2, 3, 4))]
    containers = [container for container in _CONTAINERS if container != "tensor" or has_torch]
    starts = itertools.product(axes, both) if takes_start else [("flat", False)]
    for shape, *rest, start in itertools.product(
        shapes, containers, axes, both, both, both, starts
    ):
        form = Form(*shape, *rest, *start)  # type: ignore[arg-type, call-arg]
        is_pointless = (form.is_flat and (form.is_transposed or form.has_ones)) or (
            form.has_ones and form.start_has_bias
        )
        is_pointless |= form.y_axis == ("column" if form.is_transposed else "row") or (
            form.container == "frame" and form.is_transposed
        )
        if not is_pointless and form.oddness <= 9:
            yield form
