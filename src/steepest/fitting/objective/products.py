"""One block's share of the Hessian."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.moments import Moments, moments_of
from steepest.data.storages.base import Storage
from steepest.data.storages.dense import Dense
from steepest.families.base import Family


def bordered(moments: Moments | None, centre: Array) -> Array:
    """Return Σ weight·(x − centre, 1)(x − centre, 1)ᵀ. The 1 takes y's place in the moments."""
    if moments is None:
        return np.zeros((len(centre) + 1, len(centre) + 1))
    matrix = moments.about(np.append(centre, 0.0))
    matrix[-1] = matrix[:, -1] = moments.weight * np.append(moments.mean[:-1] - centre, 1.0)
    return matrix


@dataclass(frozen=True)
class CentredProducts:
    """This lets a family take cross-products without seeing X: see `families.base.Products`."""

    X: Storage
    weight: Array
    centre: Array

    @property
    def is_mostly_zeros(self) -> bool:
        return self.X.is_sparse and 8 * self.X.size < self.X.shape[0] * self.X.shape[1] > 1 << 17

    def weighted_by(self, factors: Array) -> Array:
        weight = np.where(self.weight > 0, self.weight * factors, 0.0)
        return bordered(moments_of(Block(self.X, np.zeros(len(weight)), weight)), self.centre)

    def roots(self, part: slice) -> Array:
        rows = np.ones((len(self.centre) + 1, len(self.weight[part])))
        rows[:-1] = (self.X.rows(part).dense() - self.centre).T
        return rows * np.sqrt(self.weight[part])


def hessian_of(
    family: Family,
    weights: Array,
    centre: Array,
    columns: Array | None,
    basis: Array | None,
    block: Block,
) -> Array:
    X, scores = block.X, block.scores(weights)
    if columns is not None:
        X, centre = X.columns(columns), centre[columns]
    if basis is not None:
        X = Dense(np.vstack([(chunk.X.dense() - centre) @ basis for chunk in block.dense_chunks()]))
        centre = np.zeros(basis.shape[1])
    return family.hessian(scores, block.y, CentredProducts(X, block.weights, centre))
