"""The change of coordinates that makes a group's correlated effects independent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix, times_blocks


@dataclass(frozen=True)
class Turn:
    """A matrix T, which mixes the coordinates of each group in the same way and leaves the rest.

    Each part has the places of some coordinates, with a row for each effect and a column for each
    group, and the small matrix that mixes a column of them.
    """

    parts: Sequence[tuple[Array, Array]] = ()

    @property
    def transposed(self) -> Turn:
        return Turn([(places, mixing.T) for places, mixing in self.parts])

    @property
    def inverse(self) -> Turn:
        return Turn([(places, np.linalg.inv(mixing)) for places, mixing in self.parts])

    def times(self, rows: Array) -> Array:
        """Multiply each row of coordinates by T."""
        turned = rows.copy() if self.parts else rows
        for places, mixing in self.parts:
            turned[:, places] = mixing @ rows[:, places]
        return turned

    def around(self, matrix: BlockedMatrix) -> BlockedMatrix:
        """Return TᵀMT. The matrix must have the intercept first among its dense coordinates."""
        levels, dense, across, within = matrix.levels, matrix.dense, matrix.across, matrix.within
        diagonal = matrix.diagonal.copy()
        if factored := [
            (own + 1, mixing) for own, mixing in self.parts if own[0, 0] < levels.start
        ]:
            turn = sparse.csr_array(Turn(factored).transposed.times(np.eye(len(dense))))
            dense, across = turn.T @ dense @ turn, across @ turn
            diagonal[matrix.places] = dense.diagonal()
        if eliminated := [part for part in self.parts if part[0][0, 0] >= levels.start]:
            assert within is not None
            whole = np.eye(len(within))
            for places, mixing in eliminated:
                effects = (places[:, 0] - levels.start) // places.shape[1]
                whole[np.ix_(effects, effects)] = mixing
            within = (np.kron(whole.T, whole.T) @ within.reshape(whole.size, -1)).reshape(
                within.shape
            )
            across = times_blocks(np.broadcast_to(whole.T[..., None], within.shape), across)
            diagonal[levels] = within.diagonal().T.ravel()
        return BlockedMatrix(diagonal, matrix.places, dense, levels, across, within)
