"""Adds up the results of several blocks of rows."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any


def merged(results: Iterable[Any], in_place: bool = False) -> Any:
    """Add results in order. Tuples are added part by part, and None is passed over.

    If it may add `in_place`, the first result is changed.
    """
    return reduce(partial(_add, operator.iadd if in_place else operator.add), results, None)


def _add(plus: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(map(partial(_add, plus), left, right))
    return plus(left, right)
