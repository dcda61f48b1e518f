"""Links, which turn a score z into a mean h. A new one is a class here and a line in `LINKS`.

The first four methods of each are compiled, so they follow the rules for a loss.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from steepest import symbolic
from steepest.families.base import Array
from steepest.kernels.elementary import compiled_as, where
from steepest.symbolic import Expression

_TINY = 1e-100  # a mean that stands in for one of zero or less, outside a link's range
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Link(Protocol):
    """A link is a NamedTuple whose fields are the ends of the range of h."""

    @property
    def lowest(self) -> float: ...

    @property
    def highest(self) -> float: ...

    def log_mean(self, z: Array) -> Array: ...

    def log_rest(self, z: Array) -> Array:
        """Return log(1 − h)."""

    def mean_rate(self, z: Array) -> Array:
        """Return h′/h."""

    def rest_rate(self, z: Array) -> Array:
        """Return h′/(1 − h)."""

    def bend(self, z: Array) -> Array:
        """Return h″/h′."""

    def score_at(self, mean: Array) -> Array: ...

    def exported(self, z: Expression) -> Expression:
        """Return h as an expression."""

    def formulas(self) -> tuple[str, str]:
        """Return h and ∂h/∂z, as `explain` writes them."""


def _scalar_log_normal_cdf(z: float) -> float:
    if z > 0:
        return math.log1p(-math.erfc(z / math.sqrt(2)) / 2)
    if z > -37:
        return math.log(math.erfc(-z / math.sqrt(2)) / 2)
    small = 1 / (z * z)  # erfc has underflowed, and its asymptotic series is exact to rounding
    series = 1 - small * (1 - small * (3 - small * (15 - small * 105)))
    return -z * z / 2 - _LOG_ROOT_TWO_PI + math.log(-series / z)


@compiled_as(_scalar_log_normal_cdf)
def log_normal_cdf(z: Array) -> Array:
    return special.log_ndtr(z)


class Probit(NamedTuple):
    lowest: float = 0.0
    highest: float = 1.0

    def log_mean(self, z: Array) -> Array:
        return log_normal_cdf(z)

    def log_rest(self, z: Array) -> Array:
        return log_normal_cdf(-z)

    def mean_rate(self, z: Array) -> Array:
        return np.exp(-z * z / 2 - _LOG_ROOT_TWO_PI - log_normal_cdf(z))

    def rest_rate(self, z: Array) -> Array:
        return np.exp(-z * z / 2 - _LOG_ROOT_TWO_PI - log_normal_cdf(-z))

    def bend(self, z: Array) -> Array:
        return -z

    def score_at(self, mean: Array) -> Array:
        return special.ndtri(mean)

    def exported(self, z: Expression) -> Expression:
        """Return h as an expression.

        Databases have no normal distribution, so its tail is written as a polynomial.
        """
        size: Any = np.minimum(abs(z), 30.0)
        u = (8 / (4 + size) - 1).named("tail")
        powers = (c * u**k for k, c in enumerate(_tail_polynomial()))
        tail = np.exp(-size * size / 2) * symbolic.total(list(powers))
        return symbolic.lifted(symbolic.choose((z < 0, tail), (z >= 0, 1 - tail)))

    def formulas(self) -> tuple[str, str]:
        return "h = Φ(z), the normal distribution function", "the normal density at z"


@functools.cache
def _tail_polynomial() -> list[float]:
    """Interpolate Φ(−x)·exp(x²/2), which is smooth in u = 8/(4 + x) − 1, to within 1e-12."""

    def scaled_tail(u: Any) -> Any:
        return special.erfcx((8 / (u + 1) - 4) / math.sqrt(2)) / 2

    chebyshev = np.polynomial.chebyshev
    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 16)).tolist())


class ComplementaryLogLog(NamedTuple):
    lowest: float = 0.0
    highest: float = 1.0

    def log_mean(self, z: Array) -> Array:
        return where(z < -36, z, np.log(-np.expm1(-np.exp(np.minimum(np.maximum(z, -36), 6)))))

    def log_rest(self, z: Array) -> Array:
        return -np.exp(np.minimum(z, 300))

    def mean_rate(self, z: Array) -> Array:
        hazard = np.exp(np.minimum(np.maximum(z, -36), 6))
        return hazard / np.expm1(hazard)

    def rest_rate(self, z: Array) -> Array:
        return np.exp(np.minimum(z, 300))

    def bend(self, z: Array) -> Array:
        return 1 - np.exp(np.minimum(z, 300))

    def score_at(self, mean: Array) -> Array:
        return np.log(-np.log1p(-mean))

    def exported(self, z: Any) -> Expression:
        return symbolic.lifted(1 - np.exp(-np.exp(np.minimum(z, 6))))

    def formulas(self) -> tuple[str, str]:
        return "h = 1 − exp(−eᶻ)", "eᶻ·(1 − h)"


class Log(NamedTuple):
    lowest: float = 0.0
    highest: float = math.inf

    def log_mean(self, z: Array) -> Array:
        return z

    def log_rest(self, z: Array) -> Array:
        return np.log(-np.expm1(np.minimum(z, -_TINY)))

    def mean_rate(self, z: Array) -> Array:
        return 0 * z + 1

    def rest_rate(self, z: Array) -> Array:
        return 1 / np.expm1(np.minimum(np.maximum(-z, _TINY), 700))

    def bend(self, z: Array) -> Array:
        return 0 * z + 1

    def score_at(self, mean: Array) -> Array:
        return np.log(mean)

    def exported(self, z: Any) -> Expression:
        return symbolic.lifted(np.exp(z))

    def formulas(self) -> tuple[str, str]:
        return "h = eᶻ", "h"


class Identity(NamedTuple):
    lowest: float = -math.inf
    highest: float = math.inf

    def log_mean(self, z: Array) -> Array:
        return np.log(np.maximum(z, _TINY))

    def log_rest(self, z: Array) -> Array:
        return np.log(np.maximum(1 - z, _TINY))

    def mean_rate(self, z: Array) -> Array:
        return 1 / np.maximum(z, _TINY)

    def rest_rate(self, z: Array) -> Array:
        return 1 / np.maximum(1 - z, _TINY)

    def bend(self, z: Array) -> Array:
        return 0 * z

    def score_at(self, mean: Array) -> Array:
        return mean

    def exported(self, z: Expression) -> Expression:
        return z

    def formulas(self) -> tuple[str, str]:
        return "h = z", "1"


# The logit is not here, since every family that can have it has it as its own.
LINKS: dict[str, Link] = {
    "probit": Probit(),
    "cloglog": ComplementaryLogLog(),
    "log": Log(),
    "identity": Identity(),
}
