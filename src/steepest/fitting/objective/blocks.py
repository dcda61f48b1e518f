"""A model as a list of term blocks, and the coordinates that their penalties act on.

A curve has a coefficient for each knot, but its penalty is a plain ridge only on certain mixtures
of them. Those mixtures are its coordinates. A term without a penalty has its own coefficients as
coordinates, and the intercept comes last.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError

MAX_FACTORED = 10_000  # coordinates
_FEWEST_APART = 200  # levels
_MOST_FACTORED = 1500  # levels, besides those of the largest column
_MOST_ELIMINATED = 2e7  # levels times the factored coordinates
_FREE = -1  # the component of a coordinate that has no penalty


class TermBlock(NamedTuple):
    """A run of columns of X, with its penalty."""

    title: str  # of its term
    slots: slice  # where its entries are in each row. It is empty for text
    columns: slice
    mixing: Array | None  # its coefficients are mixing·coordinates; or None if they are the same
    sizes: tuple[int, ...]  # of the runs of coordinates that share a variance
    bounds: Array | None = None  # a row for each mixture of its coefficients that must be ≥ 0

    @classmethod
    def of(cls, title: str, slots: slice, columns: slice, mixings: list[Array] | None) -> TermBlock:
        """Make the block of a term.

        `mixings` are as an `Effect` gives them, or None for a term without a penalty.
        """
        if mixings is None:
            return cls(title, slots, columns, None, ())
        if not mixings:
            return cls(title, slots, columns, None, (columns.stop - columns.start,))
        sizes = tuple(mixing.shape[1] for mixing in mixings)
        return cls(title, slots, columns, np.hstack(mixings), sizes)

    @property
    def width(self) -> int:
        return int(self.columns.stop - self.columns.start)

    @property
    def size(self) -> int:
        return self.width if self.mixing is None else self.mixing.shape[1]

    @property
    def is_penalised(self) -> bool:
        return bool(self.sizes)

    @property
    def is_text(self) -> bool:
        return bool(self.slots.start == self.slots.stop)

    @property
    def is_shrunk_label(self) -> bool:
        return self.is_penalised and self.mixing is None and not self.is_text

    def filled(self) -> TermBlock:
        """Return the same block for rows that have an entry in every column."""
        mixing = np.eye(self.width) if self.is_shrunk_label else self.mixing
        return self._replace(slots=self.columns, mixing=mixing)

    def reduced(self, values: Array) -> Array:
        """Turn a row for each of the block's columns of X into one for each of its coordinates."""
        return values if self.mixing is None else self.mixing.T @ values


class Layout:
    """Orders the blocks by how Newton's step is solved for them.

    First come those that are factored together. The largest column of labels follows, and is
    eliminated exactly. Last come text and any other labels with very many levels, which are left
    to conjugate gradients.
    """

    def __init__(self, blocks: Sequence[TermBlock]) -> None:
        self.width = blocks[-1].columns.stop if blocks else 0
        labels = _labels_kept_apart(blocks)
        apart = [*labels, *(block for block in blocks if block.is_text)]
        self.factored = [block for block in blocks if all(block is not other for other in apart)]
        self.blocks = [*self.factored, *apart]
        self.starts = np.cumsum([0, *(block.size for block in self.blocks)])
        self.size = int(self.starts[-1]) + 1

        count = int(self.starts[len(self.factored)])
        if count >= MAX_FACTORED:
            raise InputError(
                f"The curves and ordinary terms have over {MAX_FACTORED:,} coefficients, which is "
                "the limit. Use fewer columns, or re() for labels."
            )
        self.dense = np.append(self.size - 1, np.arange(count))  # the intercept, then the factored
        self.eliminated = [block for block in labels[:1] if block.size * count <= _MOST_ELIMINATED]
        self.levels = slice(count, count + sum(block.size for block in self.eliminated))
        self.iterated = slice(self.levels.stop, self.size - 1)

        # A component is a run of coordinates that share a variance.
        self.components: list[tuple[str, int]] = []
        self.component = np.full(self.size, _FREE)
        self.is_shape = np.zeros(self.size, bool)
        for block, start in zip(self.blocks, self.starts):
            self.is_shape[start : start + block.size] = block.mixing is not None
            for k, size in enumerate(block.sizes):
                self.component[start : start + size] = len(self.components)
                self.components.append((block.title, k))
                start += size
        self.is_free = self.component == _FREE
        self.is_text = np.array([block.is_text for block in self.blocks for _ in block.sizes], bool)

        # These are the place in the weights of each coordinate that has no penalty.
        plain = (block.columns for block in self.blocks if not block.is_penalised)
        self.free_columns = np.r_[(*plain, self.width)].astype(np.intp)

    @cached_property
    def bounds(self) -> Array:
        """Return a row for each mixture of the coordinates that may not be negative."""
        parts = [np.empty((0, self.size))]
        for block, start in zip(self.blocks, self.starts):
            if block.bounds is not None:
                parts.append(np.zeros((len(block.bounds), self.size)))
                parts[-1][:, start : start + block.size] = block.reduced(block.bounds.T).T
        return np.vstack(parts)

    def to_weights(self, coordinates: Array) -> Array:
        """Turn coordinates into weights for the columns of X. Both have a row for each score."""
        weights = np.empty((len(coordinates), self.width + 1))
        weights[:, -1] = coordinates[:, -1]
        for block, start in zip(self.blocks, self.starts):
            own = coordinates[:, start : start + block.size]
            weights[:, block.columns] = own if block.mixing is None else own @ block.mixing.T
        return weights

    def from_gradient(self, gradient: Array) -> Array:
        """Turn a gradient in the weights into one in the coordinates, by the transposed map."""
        parts = (block.reduced(gradient[:, block.columns].T) for block in self.blocks)
        return np.vstack([*parts, gradient[:, -1]]).T

    def by_component(self, values: Array) -> Array:
        """Sum the values over the coordinates of each component, and over the scores."""
        return np.bincount(self.component + 1, values.sum(axis=0), len(self.components) + 1)[1:]


def _labels_kept_apart(blocks: Sequence[TermBlock]) -> list[TermBlock]:
    """Return the columns of labels that are too large to factor, with the largest first."""
    labels = [block for block in blocks if block.is_shrunk_label and block.size > _FEWEST_APART]
    labels.sort(key=lambda block: -block.size)
    sizes_from_here = np.cumsum([block.size for block in reversed(labels)])[::-1]
    return labels[: max(1, int((sizes_from_here > _MOST_FACTORED).sum()))]


@dataclass(frozen=True, eq=False)
class Ridges:
    """The blocks' own penalty, which adds Σ precision·coordinate²/2 to the summed loss."""

    layout: Layout
    precision: Array  # an infinite one holds its coordinate at zero
