"""What the families share whose score is itself the prediction."""

from __future__ import annotations

import numpy as np

from steepest.families.base import Array, Family


class IdentityLink(Family):
    def link(self, mean: Array) -> Array:
        return mean

    def activation(self, z: Array) -> Array:
        return z

    def activation_slope(self, z: Array) -> Array:
        return np.ones_like(z)
