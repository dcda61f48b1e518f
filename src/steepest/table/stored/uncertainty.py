"""The fields of a model file that say how uncertain its weights are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.fitting.effects.projection import LevelVariances
from steepest.inference.covariance import Covariance
from steepest.inference.delta import Spread

Place = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Uncertainty(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Holds what is needed to put intervals on predictions."""

    centre: list[float]
    root: bytes  # little-endian float64, with a row for each weight
    dispersion: float
    is_exact: bool = True  # if not, every row gets the training rows' mean variance of the score
    # For each fixed effect, a matrix like `root`. See `Levels.uncertainty`.
    levels: list[bytes] = []
    # If the weights are precisions, the weight of an observation that has just this `dispersion`.
    unit_weight: Annotated[float, msgspec.Meta(gt=0)] | None = None

    @classmethod
    def of(
        cls, centre: Array, root: Array, levels: list[Array], dispersion: float, is_exact: bool
    ) -> Uncertainty:
        first, *others = (matrix.astype("<f8").tobytes() for matrix in (root, *levels))
        return cls(centre.tolist(), first, dispersion, is_exact, others)

    def suits(self, terms: int, sizes: Sequence[int]) -> bool:
        width, spare = divmod(len(self.root), 8 * (terms + 1))
        if len(self.centre) != terms or spare or not width or len(self.levels) != len(sizes):
            return False
        widths = {len(table) / (8 * (size + 1)) for table, size in zip(self.levels, sizes)}
        return len(widths) <= 1 and all(
            level_width > width and level_width.is_integer() for level_width in widths
        )

    def level_variances(self, sizes: Sequence[int]) -> LevelVariances:
        """Return the variances of the levels of fixed effects that have these `sizes`.

        The levels of all the effects are in one run, with an unseen level last for each effect.
        """
        rows = sum(sizes) + len(sizes)
        table = np.frombuffer(b"".join(self.levels), "<f8").reshape(rows, -1)
        return LevelVariances(table[:, 0], table[:, 1:])

    def covariance(self) -> Covariance:
        root = np.frombuffer(self.root, "<f8").reshape(len(self.centre) + 1, -1)
        return Covariance(np.array(self.centre), root, np.ones(len(root), bool), root.shape[1])


class StoredSpread(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Holds a `Spread`, for a model whose `Uncertainty` is absent or is only an average."""

    centre: list[float]
    places: list[Place]
    root: bytes  # little-endian float64, with a row for each of `places`
    own: list[Annotated[float, msgspec.Meta(ge=0)]] = []

    @classmethod
    def of(cls, spread: Spread) -> StoredSpread:
        own = [] if spread.own is None else spread.own.tolist()
        root = spread.root.astype("<f8").tobytes()
        return cls(spread.centre.tolist(), spread.places.tolist(), root, own)

    def suits(self, terms: int, scores: int) -> bool:
        count = len(self.places)
        if len(self.centre) != terms or not count or max(self.places) >= scores * (terms + 1):
            return False
        return len(self.root) % (8 * count) == 0 and len(self.own) in (0, count)

    def spread(self) -> Spread:
        root = np.frombuffer(self.root, "<f8").reshape(len(self.places), -1)
        own = np.array(self.own) if self.own else None
        return Spread(np.array(self.centre), np.array(self.places), root, own)


class FlatDirection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A change of the weights that changes no training row's score, so that no row settles it.

    Its places count the columns that a formula omits too, and then the intercept.
    """

    places: list[Place]
    changes: list[float]
    is_of_labels: bool  # whether all its columns are cells of labels
