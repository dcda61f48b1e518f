"""The covariances of a model's penalised coordinates, as a vector of free parameters θ.

Each is ΛΛᵀ, with Λ lower triangular (Bates, Mächler, Bolker and Walker, 2015), and relative to the
dispersion. Any θ is allowed, so a variance of zero is an ordinary minimum and not a bound. A curve
is the case of one effect with a "group" for each of its shapes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.fitting.factor import BlockedMatrix
from steepest.fitting.objective.blocks import Layout
from steepest.fitting.objective.turns import Turn

# These are in units in which an average group's own rows give its effects a variance of 1.
_FLOOR = 1e-9  # added to every variance, so that each coordinate stays in the factor
_ZERO = 1e-6


class Shared(NamedTuple):
    """Some coordinates that share a covariance matrix."""

    places: Array  # a row for each effect, and a column for each group
    components: list[int]  # of the layout, for each effect
    basis: Array  # turns effects that have unrelated columns of unit size into the written ones
    unit: float  # the variance that an average group's own rows give each of those

    @property
    def entries(self) -> tuple[Array, ...]:
        return np.tril_indices(len(self.places))


class Prior(NamedTuple):
    """Independent coordinates with these precisions, which the turn makes into the effects."""

    turn: Turn
    precision: Array
    variances: Array  # of each component
    roots: list[Array]  # for each covariance: takes standardised coordinates to the units of θ


class Covariances:
    def __init__(self, layout: Layout, matrix: BlockedMatrix, is_aliased: Array) -> None:
        """`matrix` is the loss's Hessian, which gives units that do not depend on the columns'."""
        self.layout, self.is_aliased = layout, is_aliased
        self.shared = [_measured(layout, matrix, own) for own in layout.components_by_covariance]
        self._ends = np.cumsum([len(own.entries[0]) for own in self.shared])
        self.size = int(self._ends[-1])

    def turn(self, rotations: Sequence[Array] = ()) -> Turn:
        rotations = rotations or [np.eye(len(own.places)) for own in self.shared]
        parts = ((own.places, own.basis @ turn) for own, turn in zip(self.shared, rotations))
        return Turn([part for part in parts if not np.array_equal(part[1], [[1.0]])])

    def parameters(self, matrices: Sequence[Array], least: float = _FLOOR) -> Array:
        """Return the θ of the first covariances, which are in the coordinates of the bases."""
        parts = []
        for own, matrix in zip(self.shared, matrices):
            values, vectors = np.linalg.eigh(matrix / own.unit)
            raised = vectors * np.maximum(values, max(least, 1e-12 * values[-1])) @ vectors.T
            parts.append(np.linalg.cholesky(raised)[own.entries])
        return np.concatenate(parts)

    def _triangles(self, parameters: Array) -> Iterator[Array]:
        for own, values in zip(self.shared, np.split(parameters, self._ends)):
            triangle = np.zeros((len(own.places),) * 2)
            triangle[own.entries] = values
            yield triangle

    def prior(self, parameters: Array, has_zeros: bool = False) -> Prior:
        """Return the prior at θ. If it `has_zeros`, a negligible variance is exactly zero."""
        variances, rotations, roots = np.zeros(len(self.layout.components)), [], []
        for own, triangle in zip(self.shared, self._triangles(parameters)):
            rotation, sizes, _ = np.linalg.svd(triangle)
            rotation = rotation * np.where(rotation.diagonal() < 0, -1, 1)
            values = np.where(sizes**2 < _ZERO, 0.0, sizes**2) if has_zeros else sizes**2 + _FLOOR
            variances[own.components] = values * own.unit
            rotations.append(rotation)
            roots.append(rotation * np.sqrt(values))
        with np.errstate(divide="ignore"):
            precision = np.append(1 / variances, 0.0)[self.layout.component]
        precision[self.is_aliased] = np.inf
        return Prior(self.turn(rotations), precision, variances, roots)

    def gradient(self, parameters: Array, prior: Prior, excesses: Sequence[Array]) -> Array:
        """Return the gradient in θ, from each one in the covariance of standardised coordinates."""
        parts = []
        triangles = self._triangles(parameters)
        for own, triangle, root, excess in zip(self.shared, triangles, prior.roots, excesses):
            inverse = (root / (root**2).sum(axis=0)).T
            parts.append((2 * inverse.T @ excess @ (inverse @ triangle))[own.entries])
        return np.concatenate(parts)

    def scales(self, parameters: Array) -> tuple[Array, Array]:
        """Return how far each parameter may move in one step, and roughly its standard error."""
        reaches, errors = [], []
        for own, triangle in zip(self.shared, self._triangles(parameters)):
            rows = own.entries[0]
            reaches.append(np.sqrt(1 + (triangle**2).sum(axis=1))[rows])
            errors.append(np.sqrt((1 + triangle.diagonal() ** 2) / own.places.shape[1])[rows])
        return np.concatenate(reaches), np.concatenate(errors)


def _measured(layout: Layout, matrix: BlockedMatrix, components: list[int]) -> Shared:
    places = np.array([np.flatnonzero(layout.component == k) for k in components])
    products = matrix.blocks_at(places).mean(axis=2)
    size = matrix.diagonal[-1] / places.shape[1]  # of an average group
    if len(places) == 1 and (layout.is_shape[places[0, 0]] or np.isclose(products[0, 0], size)):
        return Shared(places, components, np.ones((1, 1)), 1 / max(products[0, 0], 1e-300))
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), size))
    correlations = products / lengths / lengths[:, None] + 1e-13 * np.eye(len(places))
    basis = np.linalg.inv(np.linalg.cholesky(correlations)).T * (np.sqrt(size) / lengths[:, None])
    return Shared(places, components, basis, 1 / size)
