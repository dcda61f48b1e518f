"""The covariance of the coefficients, from which their standard errors come."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from steepest.data.block import Array
from steepest.data.features import Monomials
from steepest.inference.delta import Spread


@dataclass(frozen=True)
class Covariance:
    """root·rootᵀ is the covariance of the flattened weights, with the intercept at `centre`."""

    centre: Array
    root: Array
    known: Array  # for each weight: whether the rows settle it
    rank: int
    infinite: Array | None = None  # the directions in which separation leaves the weights free
    bread: Array | None = None  # a root of the inverse of the mean Hessian
    untrusted: Array | None = None  # marks the weights whose errors are withheld
    is_complete = True  # whether `root` holds all of it

    def own_test(self, columns: Array) -> tuple[float, int] | None:
        """Return these weights' chi-squared and degrees of freedom, if `root` cannot give them."""
        return None

    def of(self, rows: Array) -> Array:
        """Return the standard error of each of these combinations of one score's weights.

        It is NaN for one that rests on a coefficient whose own error is withheld.
        """
        errors = self._errors_of(rows)
        if self.untrusted is None:
            return errors
        return np.where((rows[..., :-1] != 0) @ self.untrusted[0, :-1], np.nan, errors)

    def _errors_of(self, rows: Array) -> Array:
        return np.asarray(np.linalg.norm(rows @ self.root, axis=-1))

    def for_intervals(self) -> tuple[Covariance, bool]:
        """Return what a model file keeps, and whether it is more than an average over the rows."""
        if self.infinite is None:
            return self, True
        # So that a separated row's interval has no real bound.
        return replace(self, root=np.hstack([self.root, 1e3 * self.infinite])), True

    def spread(self) -> Spread:
        """Return as much of it as a model file can keep, for questions about the model."""
        return Spread(self.centre, np.arange(len(self.root)), self.for_intervals()[0].root)

    def standard_errors(self, features: Monomials) -> Array:
        """Return the standard errors of the weights as they are reported."""
        unknown = features.multiplied_out(np.where(self.known, 0.0, np.nan))
        return np.asarray(self.sizes(self.root, features) + unknown)

    def sizes(self, directions: Array, features: Monomials) -> Array:
        """Return how far the directions move each reported weight, as a root sum of squares."""
        return np.asarray(np.linalg.norm(self.reported(directions, features), axis=0))

    def reported(self, directions: Array, features: Monomials) -> Array:
        """Return each direction, shaped like the weights and in the terms they are reported in."""
        size = len(self.centre) + 1
        moves = directions.T.reshape(directions.shape[1], len(directions) // size, size).copy()
        moves[..., -1] -= moves[..., :-1] @ self.centre
        return features.multiplied_out(moves)


def square_root(covariance: Array) -> Array:
    """Return R, where RRᵀ is this matrix. Its diagonal is scaled to 1, so units do not matter."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0))
    values, vectors = linalg.eigh(covariance / scale / scale[:, None])
    kept = values >= 1e-14 * values[-1]
    return np.asarray(scale[:, None] * vectors[:, kept] * np.sqrt(values[kept]))
