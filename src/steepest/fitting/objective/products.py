"""One block's share of the Hessian."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.moments import Moments, moments_of
from steepest.data.storages.base import Storage
from steepest.data.storages.dense import Dense
from steepest.families.base import Family

_FEW_VALUES = 1 << 15  # up to which centring a copy is quicker than going by the moments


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
        if not self.X.is_sparse and self.X.size <= _FEW_VALUES:
            rows = self._rows(slice(None))
            return np.asarray((rows * weight) @ rows.T)
        return bordered(moments_of(Block(self.X, np.zeros(len(weight)), weight)), self.centre)

    def roots(self, part: slice) -> Array:
        rows = self._rows(part)
        rows *= np.sqrt(self.weight[part])
        return rows

    def _rows(self, part: slice) -> Array:
        X = self.X.rows(part).dense()
        rows = np.empty((len(self.centre) + 1, len(X)))
        np.subtract(X.T, self.centre[:, None], out=rows[:-1])
        rows[-1] = 1
        return rows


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
