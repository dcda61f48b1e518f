"""Satterthwaite's degrees of freedom, for estimates whose variance rests on estimated variances.

An estimated variance is matched to the multiple of a chi-squared with the same mean and variance.
Several contrasts together are handled as by Fai and Cornelius (1996), and so as in lmerTest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array

UNLIMITED = 1e9  # degrees of freedom, which are as good as infinite but can be stored


@dataclass(frozen=True)
class Satterthwaite:
    """Each contrast is a row with a number for every weight. Only those at `places` count."""

    places: Array
    covariance: Array  # of the weights at those places
    wobbles: Array  # how it moves with each independent error in the variances, along axis 0
    most: float = UNLIMITED  # which clustered or serial errors lower to their own

    def freedoms(self, contrasts: Array) -> Array:
        return self._freedoms(contrasts[:, self.places])

    def of_weights(self) -> dict[int, float]:
        """Return the degrees of freedom of each weight, by its place."""
        return dict(zip(self.places.tolist(), self._freedoms(np.eye(len(self.places))).tolist()))

    def _freedoms(self, contrasts: Array) -> Array:
        variances = (contrasts @ self.covariance * contrasts).sum(axis=1)
        moves = (contrasts @ self.wobbles * contrasts).sum(axis=2)
        shares = np.divide(moves, variances, out=np.zeros(moves.shape), where=variances > 0)
        return np.asarray(2 / np.maximum((shares**2).sum(axis=0), 2 / self.most))

    def of_test(self, contrasts: Array) -> float:
        """Return the denominator's degrees of freedom, for an F test of all these contrasts."""
        return self._joint(contrasts[:, self.places])

    def of_term(self, columns: Array, above: Array) -> float:
        """Return the same for a term's weights, less what they share with those `above` them."""
        own, others = (np.flatnonzero(np.isin(self.places, part)) for part in (columns, above))
        contrasts, covariance = np.eye(len(self.places))[own], self.covariance
        shared = np.linalg.solve(
            covariance[np.ix_(others, others)], covariance[np.ix_(others, own)]
        )
        contrasts[:, others] = -shared.T
        return self._joint(contrasts)

    def _joint(self, contrasts: Array) -> float:
        values, vectors = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        freedoms = self._freedoms(vectors.T[values > 1e-12 * values[-1]] @ contrasts)
        if np.ptp(freedoms) < 1e-6 * freedoms.max():
            return float(freedoms.mean())
        if freedoms.min() <= 2:  # such a t has no variance to match
            return 2.0
        return float(2 + len(freedoms) / (1 / (freedoms - 2)).sum())
