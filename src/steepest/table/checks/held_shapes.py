"""Looks for a curve that was given a shape which the rows plainly do not have."""

from __future__ import annotations

from collections.abc import Iterator

from scipy import special

from steepest.notes import Note
from steepest.table.checks.evidence import Evidence

_UNLIKELY = 1e-3


def held_shapes(evidence: Evidence) -> Iterator[Note]:
    """Warn if holding a curve to its shape costs more likelihood than chance would.

    That cost is about chi-squared, on the degrees of freedom that the shape took away.
    """
    reml = evidence.trained.reml
    for title, (cost, freedom) in reml.costs_of_bounds().items() if reml else ():
        if special.chdtrc(max(freedom, 1), cost) < _UNLIKELY:
            yield Note(
                f"The rows plainly go against the shape of {title}, which is level wherever they "
                "do.",
                "Check its direction, or leave the shape out to see their own curve.",
                topic="shape",
            )
