"""How finely a surface tells apart the values of its columns."""

from __future__ import annotations

from typing import NamedTuple

from steepest.formula.terms.base import Call


class Grid(NamedTuple):
    knots: int  # along a column of numbers
    levels: int  # the commonest of a column of labels
    shapes: int  # the products of the sides' shapes that are kept


class Grids(NamedTuple):
    usual: Grid
    fine: Grid  # for any `k` above the usual knots
    most_knots: int

    def given(self, k: int) -> Grid:
        """Return the grid for this setting of `k`, where 0 stands for none."""
        grid = self.fine if k > self.usual.knots else self.usual
        return grid._replace(knots=k or grid.knots)


# These are listed by the number of sides.
GRIDS = {
    2: Grids(Grid(12, 16, 56), Grid(24, 64, 160), 200),
    3: Grids(Grid(6, 8, 56), Grid(9, 12, 160), 16),
}


def setting_of_k(call: Call) -> int:
    """Return the `k` of one side of a surface, or 0 if it has none."""
    is_given = call.is_axis and "k" in call.settings
    return call.whole("k", None, 2, GRIDS[call.sides].most_knots) if is_given else 0


def grid_of(call: Call) -> Grid:
    return GRIDS[call.sides].given(setting_of_k(call))
