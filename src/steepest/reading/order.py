"""Puts levels in the order in which a reader expects them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable

from steepest.reading.cells import number_in

_AMOUNT = r"[$€£]?(-?\d[\d,]*(?:\.\d+)?) ?([kKM]\b)?"
_BELOW = re.compile(rf"(?:<=?|≤|(?i:under|below|less than|up to)|[(\[]-inf,) ?{_AMOUNT}")
_ABOVE = re.compile(rf"(?:>=?|≥|(?i:over|above|more than|at least)) ?{_AMOUNT}")
_RANGE = re.compile(
    rf"[(\[]?{_AMOUNT}(?: ?(?:[-–—]|to|, ?) ?[$€£]?-?(?:\d|inf)|[^\d]*(?:\+|or |and ))"
)
_SINGLE = re.compile(rf"{_AMOUNT}[^\d]*$")


def sorted_by_text(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Names that are all numbers are sorted by value."""
    names = list(names)
    if all(number_in(name, ".") is not None for name in names):
        return sorted(names, key=lambda name: (number_in(name, "."), name))
    return sorted(names, key=lambda name: (key(name), name))


def sorted_levels(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Bands such as "<18", "18-64" and "65+" go by their numbers, before any other words."""
    names = sorted_by_text(names, key)
    starts = {name: _start_of_band(name) for name in names[:200]}
    is_banded = any(pattern.match(name) for name in starts for pattern in (_BELOW, _ABOVE, _RANGE))
    if not is_banded or 2 * sum(map(bool, starts.values())) <= len(names):
        return names
    return sorted(names, key=lambda name: starts.get(name) or (math.inf, 0))


def are_bands(names: Iterable[str]) -> bool:
    """Say whether every name has a number that gives it a place of its own in an order."""
    starts = list(map(_start_of_band, names))
    return None not in starts and len(set(starts)) == len(starts)


def _start_of_band(name: str) -> tuple[float, int] | None:
    for side, pattern in ((-1, _BELOW), (2, _ABOVE), (1, _RANGE), (0, _SINGLE)):
        if (match := pattern.match(name)) and (number := _amount(match[1])) is not None:
            return number * {None: 1, "M": 1e6}.get(match[2], 1e3), side
    return None


def _amount(text: str) -> float | None:
    """In R's "(0,10]" the comma divides the ends, and in "1,000-1,999" it marks thousands."""
    whole = number_in(text, ".")
    return number_in(text.partition(",")[0], ".") if whole is None else whole
