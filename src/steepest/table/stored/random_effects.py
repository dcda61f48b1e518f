"""The fields of a model file that a mixed model adds."""

from __future__ import annotations

from typing import Annotated

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.formula.encoder import RandomTerm
from steepest.inference.satterthwaite import Satterthwaite
from steepest.table.stored.uncertainty import Place


class RandomEffect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The distribution of one random term's effects."""

    covariance: list[list[float]]
    # Little-endian float64, indexed by [effect, effect, group]: the covariance of each group's
    # effects if the other weights were known. It is empty if the model has no standard errors.
    conditional: bytes = b""

    @classmethod
    def of(cls, covariance: Array, conditional: Array | None) -> RandomEffect:
        blocks = b"" if conditional is None else conditional.astype("<f8").tobytes()
        return cls(covariance.tolist(), blocks)

    def suits(self, term: RandomTerm) -> bool:
        size = len(term.effects)
        if list(map(len, self.covariance)) != [size] * size or min(np.diag(self.covariance)) < 0:
            return False
        return len(self.conditional) in (0, 8 * size * term.columns.size)

    @property
    def blocks(self) -> Array:
        size = len(self.covariance)
        return np.frombuffer(self.conditional, "<f8").reshape(size, size, -1)


class StoredSatterthwaite(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    places: list[Place]
    matrices: bytes  # little-endian float64: the covariance, and then each of its wobbles
    most: Annotated[float, msgspec.Meta(gt=0)]

    @classmethod
    def of(cls, own: Satterthwaite) -> StoredSatterthwaite:
        matrices = np.concatenate([own.covariance[None], own.wobbles])
        return cls(own.places.tolist(), matrices.astype("<f8").tobytes(), own.most)

    def suits(self, terms: int) -> bool:
        if not self.places or max(self.places) > terms or not self.matrices:
            return False
        return len(self.matrices) % (8 * len(self.places) ** 2) == 0

    def opened(self) -> Satterthwaite:
        size = len(self.places)
        matrices = np.frombuffer(self.matrices, "<f8").reshape(-1, size, size)
        return Satterthwaite(np.array(self.places), matrices[0], matrices[1:], self.most)
