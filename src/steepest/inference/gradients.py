"""Each row's pull on the coefficients, which is what every sandwich is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.keys import KeyedSums, adding_by, numbered
from steepest.data.storages.base import Form
from steepest.families.base import Family
from steepest.inference.weights import Weighting

Total = Callable[[Callable[[Block], Any]], Any]


@dataclass(frozen=True)
class Gradients:
    """The gradients of each row's loss, in the basis `root`.

    `to_coefficients` turns a gradient in that basis into the change that it makes in each reported
    coefficient. The basis `is_whitened` if the summed Hessian is the identity there.
    """

    family: Family
    weights: Array
    centre: Array
    root: Array
    weighting: Weighting
    to_coefficients: Array
    is_whitened: bool = True
    hessian_root: Array | None = None  # of the inverse Hessian, which leverages need otherwise

    @cached_property
    def form(self) -> Form:
        return Form(self.centre, self.root if self.hessian_root is None else self.hessian_root)

    def variance(self, chunk: Block, along: Array) -> Array:
        """Return xᵀH⁻¹x for each row of one of the `chunks`, or zero where it is not known."""
        if len(along) > 1 or not (self.is_whitened or self.hessian_root is not None):
            return np.zeros(len(chunk))
        if self.is_whitened:
            return np.asarray((along[0] ** 2).sum(axis=1))
        return chunk.X.squared_lengths(self.form)

    def sums_rows_first(self, block: Block) -> bool:
        """Say whether it is quicker to sum the rows, and only then change their basis."""
        return len(self.weights) == 1 and len(block) > 4 * len(self.root)

    def slopes(self, block: Block) -> Array:
        return self.family.slopes(block.scores(self.weights), block.y)[:, 0]

    def curvatures(self, block: Block) -> Array:
        return self.family.curvatures(block.scores(self.weights), block.y)[:, 0]

    def chunks(self, block: Block) -> Iterator[tuple[Block, Array, Array]]:
        """Yield each chunk, its rows in the basis of `root`, and their unweighted gradients."""
        roots = self.root.reshape(*self.weights.shape, self.root.shape[1])
        for chunk in block.counted().dense_chunks(self.root.shape[1]):
            along = (chunk.X.dense() - self.centre) @ roots[:, :-1] + roots[:, -1:]
            slopes = self.family.slopes(chunk.scores(self.weights), chunk.y)
            yield chunk, along, np.einsum("nk,knr->nr", slopes, along)

    def weighted(self, block: Block) -> Array:
        """Return the weighted gradients, with a row for each row of `block.counted()`."""
        parts = [gradients * chunk.weights[:, None] for chunk, _, gradients in self.chunks(block)]
        return np.concatenate([np.empty((0, self.root.shape[1])), *parts])

    def summed_by(self, keys: Array, block: Block) -> KeyedSums:
        """Sum the weighted gradients by a key, which is given for each row of `block.counted()`."""
        if not self.sums_rows_first(block):
            return KeyedSums.of(keys, self.weighted(block))
        block, root, (distinct, places) = block.counted(), self.root, numbered(keys)
        pulls = self.slopes(block) * block.weights
        rows = block.X.csr() if block.X.is_sparse else block.X.dense()
        sums = adding_by(places, len(distinct), pulls) @ rows
        constant = np.outer(np.bincount(places, pulls), root[-1] - self.centre @ root[:-1])
        return KeyedSums(distinct, sums @ root[:-1] + constant)
