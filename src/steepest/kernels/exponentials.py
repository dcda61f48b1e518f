"""exp and log written as plain arithmetic, which vectorises where a library call would not."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from steepest.kernels import elementary
from steepest.kernels.jit import IN_ORDER

_LOG2_E = 1 / math.log(2)
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
# exp stops falling at 1e-300, short of the subnormal numbers, on which arithmetic is slow.
_LOWEST, _HIGHEST = -690.0, 710.0
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
_EXCESS_SERIES = _EXP_SERIES[2:]
_ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(16))


@register_jitable(**IN_ORDER)
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial by Horner's rule.

    The even and odd terms are taken separately, so the processor can do both at once.
    """
    square, even, odd = x * x, terms[-2], terms[-1]
    for k in range(len(terms) - 4, -1, -2):
        even = even * square + terms[k]
        odd = odd * square + terms[k + 1]
    return even + x * odd


@register_jitable(**IN_ORDER)
def _exp_in_range(z: float) -> float:
    """Return exp(z) as 2ᵏ·exp(r), with |r| ≤ ln(2)/2. `z` must be from `_LOWEST` to `_HIGHEST`."""
    doublings = np.floor(z * _LOG2_E + 0.5)
    rest = (z - doublings * _LN2_HEAD) - doublings * _LN2_TAIL  # in this order, to be exact
    # 2ᵏ is taken in two factors, since 2¹⁰²⁴ is no float. Their product overflows where exp does.
    half = np.int64((1022 + np.int32(doublings)) << 52).view(np.float64)
    return 2 * _polynomial(_EXP_SERIES, rest) * half


@overload(elementary.decay, jit_options=IN_ORDER, strict=False)
def _decay(z: Any) -> Any:
    def decay(z: float) -> float:
        return _exp_in_range(-abs(z) if -abs(z) > _LOWEST else _LOWEST)

    return decay


@overload(elementary.log_one_plus, jit_options=IN_ORDER, strict=False)
def _log_one_plus(small: Any) -> Any:
    def log_one_plus(small: float) -> float:
        ratio = small / (2 + small)  # log(1 + x) = 2·atanh(x / (2 + x))
        return 2 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)

    return log_one_plus


@overload(elementary.exp, jit_options=IN_ORDER, strict=False)
def _exp(z: Any) -> Any:
    def exp(z: float) -> float:
        return _exp_in_range(_LOWEST if z < _LOWEST else z if z < _HIGHEST else _HIGHEST)

    return exp


@overload(elementary.exp_excess, jit_options=IN_ORDER, strict=False)
def _exp_excess(z: Any) -> Any:
    def exp_excess(z: Any) -> float:
        near_zero = z * z * _polynomial(_EXCESS_SERIES, z)
        elsewhere = elementary.exp(z) - 1 - z
        return near_zero if abs(z) < 0.35 else elsewhere

    return exp_excess


@overload(elementary.log, jit_options=IN_ORDER, strict=False)
def _log(positive: Any) -> Any:
    def log(positive: float) -> float:
        # A float is 2ᵏ·(1 + f), and its bits hold k and f. A subnormal one is first scaled up.
        is_tiny = positive < 1e-300
        bits = np.float64(positive * (2.0**64 if is_tiny else 1.0)).view(np.int64)
        power = np.float64(np.int32(bits >> 52)) - (1023.0 + 64.0 if is_tiny else 1023.0)
        fraction: Any = np.int64(bits & ((1 << 52) - 1) | (1023 << 52)).view(np.float64) - 1
        return power * _LN2_HEAD + (power * _LN2_TAIL + elementary.log_one_plus(fraction))

    return log
