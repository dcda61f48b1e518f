"""A set of columns that `--auto` joins in one surface."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from steepest.formula.additive import AdditiveEncoder
from steepest.formula.terms.base import Term

# From a parsed column's place, the number of sides of its surface, and that surface's `k`.
AxisOf = Callable[[int, int, int], Term]


class Crossing(NamedTuple):
    places: tuple[int, ...]  # of the parsed columns, in rising order
    k: int = 0  # as in a formula, where 0 stands for the usual grid


def with_crossings(
    encoder: AdditiveEncoder, axis_of: AxisOf, crossings: Sequence[Crossing]
) -> AdditiveEncoder:
    """Return the encoder with a surface for each crossing, after its own terms but any text."""
    terms, places, products = list(encoder.terms), list(encoder.places), list(encoder.products)
    numbers: dict[tuple[int, int, int], int] = {}
    for crossing in crossings:
        axes = [(place, len(crossing.places), crossing.k) for place in crossing.places]
        for axis in (axis for axis in axes if axis not in numbers):
            numbers[axis] = len(terms)
            terms.append(axis_of(*axis))
            places.append(axis[0])
        products.append([(numbers[axis], False) for axis in axes])
    return replace(encoder, terms=terms, places=places).with_products(products)
