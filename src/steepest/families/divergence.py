"""The part of a deviance that would lose its digits near a perfect fit."""

from __future__ import annotations

from steepest.families.base import Array
from steepest.kernels.elementary import compilable, exp_excess, log_one_plus, where


@compilable
def divergence_near_zero(share: Array, miss: Array, elsewhere: Array) -> Array:
    """Return log(1 − share + share·exp(miss)) − share·miss, which is `elsewhere` to rounding.

    The terms of that form cancel where `miss` is small. A solver could then not tell a better fit
    from a worse, and the deviance could be negative. The terms that are added here are positive.
    """
    is_near = (miss < 0.1) & (miss > -0.1) & (share > 0) & (share < 1)
    small = where(is_near, miss, 0.0)
    excess = (1 - share) * exp_excess(-share * small) + share * exp_excess((1 - share) * small)
    return where(is_near, log_one_plus(excess), elsewhere)
