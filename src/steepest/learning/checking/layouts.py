"""Finds the data among a loop's variables by their shapes, and puts other rows in its place."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.learning.checking.problems import Array
from steepest.learning.checking.results import as_numbers
from steepest.learning.checking.roles import is_spelt_as

Place = tuple[str, ...]  # This is a variable's name, and then perhaps a key or an attribute.


@dataclass(frozen=True)
class Layout:
    """A layout takes some variables as one table, side by side, and a column of it as y."""

    variables: Mapping[Place, Any]
    rows: int
    target: int = -1

    @cached_property
    def _blocks(self) -> list[Array]:
        blocks = (_matrix(value) for value in self.variables.values())
        return [block if len(block) == self.rows else block.T for block in blocks]

    @cached_property
    def table(self) -> Array:
        return np.hstack(self._blocks)

    @cached_property
    def inputs(self) -> Array:
        """Mark the columns of X. A column of ones is none of them, since it is for the bias."""
        marks = np.asarray((self.table != 1).any(axis=0))
        marks[self.target] = False
        return marks

    def filled(self, X: Array, y: Array) -> dict[Place, Any]:
        """Return the variables with these rows in them, each of its own type and shape."""
        table = np.ones((len(y), len(self.inputs)))
        table[:, self.inputs], table[:, self.target] = X, y
        ends = np.cumsum([block.shape[1] for block in self._blocks])
        return {
            place: _like(value, block if len(value) == self.rows else block.T)
            for (place, value), block in zip(self.variables.items(), np.hsplit(table, ends))
        }


def layouts(variables: Mapping[Place, Any], updated: set[str]) -> list[Layout]:
    """List the ways in which the variables could hold X and y, likeliest first."""
    shapes = {place: _matrix(value).shape for place, value in variables.items()}
    choices: list[tuple[list[Place], int, int]] = []
    for target, shape in shapes.items():
        rows = max(shape)
        if min(shape) > 1:
            choices += [([target], shape[0], column) for column in (-1, 0)]
        elif min(shape) == 1 < rows:
            others = [place for place in shapes if place != target and rows in shapes[place]]
            choices += [([other, target], rows, -1) for other in others]
            columns = [p for p in others if 1 in shapes[p] and p[0] not in updated]
            choices += [([*columns, target], rows, -1)] * (len(columns) > 1)

    def doubt(choice: tuple[list[Place], int, int]) -> tuple[int, ...]:
        places, rows, _ = choice
        moving = sum(place[0] in updated for place in places)
        named = is_spelt_as("y", places[-1][-1]) + is_spelt_as("X", places[0][-1])
        return -named * (len(places) > 1), moving, -rows, -len(places)

    candidates = (
        Layout({place: variables[place] for place in places}, rows, target)
        for places, rows, target in sorted(choices, key=doubt)
    )
    return [layout for layout in itertools.islice(candidates, 8) if layout.inputs.any()]


def _leaves(row: Any) -> list[Any]:
    is_nested = isinstance(row, list | tuple) or np.ndim(row)
    return [leaf for part in row for leaf in _leaves(part)] if is_nested else [row]


def _matrix(value: Any) -> Array:
    """Return the value with a row for each of its items. It is empty if that cannot be done."""
    if isinstance(value, list | tuple | range):
        value = [_leaves(row) for row in value]
    elif not isinstance(value, np.ndarray) and not hasattr(value, "iloc"):
        return np.empty((0, 0))
    numbers = as_numbers(value)
    if numbers is None or numbers.ndim not in (1, 2) or not numbers.size:
        return np.empty((0, 0))
    return numbers.reshape(len(numbers), -1)


def _like(original: Any, block: Array) -> Any:
    # Whole labels stay integers, since they may be used as indices.
    block = block.astype(int) if (block == block.round()).all() else block.copy()
    if isinstance(original, list | tuple | range):
        is_row_each = len(_leaves(original[0])) == block.shape[1]
        return [_nested(original[0], iter(row)) if is_row_each else row for row in block.tolist()]
    if hasattr(original, "columns"):
        return type(original)(block, columns=original.columns)
    values = block.ravel() if original.ndim == 1 else block
    return type(original)(values) if hasattr(original, "iloc") else values.view(type(original))


def _nested(model: Any, numbers: Iterator[float]) -> Any:
    """Arrange the numbers as `model` is arranged, which may be a pair such as ([0, 1], 1)."""
    if not isinstance(model, list | tuple) and not np.ndim(model):
        return next(numbers)
    parts = [_nested(part, numbers) for part in model]
    if isinstance(model, np.ndarray):
        return np.array(parts)
    return parts if isinstance(model, list) else tuple(parts)
