"""Adds up the results of several blocks of rows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any


def merged(results: Iterable[Any]) -> Any:
    """Add results in order. Tuples are added part by part, and None is passed over."""
    return reduce(_add, results, None)


def _add(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    return tuple(map(_add, left, right)) if isinstance(left, tuple) else left + right
