"""What the terms with a penalty of their own share.

The penalty is stated as a prior. A term's coefficients are mixing·u, where the entries of u are
independent, with one variance that is chosen from the rows.
"""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from steepest.data.block import Array
from steepest.formula.terms.base import Term


class Effect(Protocol):
    """A penalised term of the formula, which is of one, two or three columns."""

    @property
    def title(self) -> str: ...

    @property
    def slots(self) -> int:
        """Return how many entries the term has in each row, or 0 if that varies."""

    def mixings(self) -> list[Array]:
        """Return a mixing for each variance.

        There are none if the coefficients are independent as they are.
        """

    def bounds(self) -> Array | None:
        """Return a row for each mixture of the coefficients that may not be negative, if any."""

    def shape(self, coefficients: Array) -> str:
        """Describe the term's effect in a few words."""


class _Sided(Term, frozen=True, kw_only=True):
    k: int = 0  # as it was given to the surface that this is a side of, if it was


class Penalised(_Sided, frozen=True):
    spelt: str  # its column, as a formula writes it
    is_axis: bool  # whether it is one side of a surface, and not a term by itself
    shares: list[float]  # the mean of each of its columns of X, in the training rows

    is_penalised: ClassVar = True

    @property
    def slots(self) -> int:
        return 1

    @property
    def widths(self) -> list[int]:
        return [len(self.shares)]

    @property
    def binary_columns(self) -> list[bool]:
        return [False] * len(self.shares)

    def mixings(self) -> list[Array]:
        return []

    def bounds(self) -> Array | None:
        return None

    def contrasts(self) -> Array:
        """Return the mixing that the term has as one side of a surface."""
        raise NotImplementedError

    @cached_property
    def sorted_contrasts(self) -> tuple[Array, Array]:
        """Return the contrasts and the variance of each, largest first."""
        mixing = self.contrasts()
        variances = np.array(self.shares) @ mixing**2
        order = np.argsort(-variances, kind="stable")
        return mixing[:, order], variances[order]

    def shape(self, coefficients: Array) -> str:
        raise NotImplementedError

    def normalised(self, mixing: Array) -> Array:
        """Centre a mixing on the training rows, and scale its variances to add up to about 1."""
        shares = np.array(self.shares)
        mixing = mixing - shares @ mixing
        return np.asarray(mixing / (np.sqrt(shares @ (mixing**2).sum(axis=1)) or 1.0))
