"""Checks on the arguments that users give."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np

from steepest.errors import InputError


def is_number(value: object, low: float = -math.inf, high: float = math.inf) -> bool:
    """Say whether the value is a finite real number in [low, high]."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def is_share(value: object) -> bool:
    """Say whether the value is a number between 0 and 1, and neither of those."""
    return is_number(value, 0, 1) and value not in (0, 1)


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and is_number(value, 1)


def is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def require(holds: object, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def require_level(level: object, name: str = "--level") -> None:
    require(is_share(level), name, level, "between 0 and 1, such as 0.95")
