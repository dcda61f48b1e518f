"""Chooses the origin that the monomials of a `degree` are measured from.

The powers of a column far from zero, such as a year, are nearly proportional to each other, and
rounding loses the difference. Powers of its distance from its middle can fit the same curves, and
do not have that problem.
"""

from __future__ import annotations

import numpy as np

from steepest.arguments import is_number, is_word
from steepest.data.design import Design
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.descent import is_automatic

_FAR = 2  # standard deviations from zero
_DIGITS_TO_SPARE = 8  # for a solver that goes straight to the minimum


def may_move_origin(recipe: Recipe) -> bool:
    """Not with a penalty, a numeric rate, a given start or no intercept: the fit would change."""
    options = recipe.descent
    free = not options or (is_automatic(options) and is_word(options.init, "zeros", "random"))
    return bool(free and recipe.fit_intercept and is_number(recipe.alpha, 0, 0))


def expanded(design: Design, recipe: Recipe, more_to_come: bool = False) -> Design:
    """The same rows, with the terms that the recipe is best fitted on."""
    degree = int(recipe.degree)
    if degree == 1 or not may_move_origin(recipe):
        return design.at_degree(degree)
    mean, variance = design.at_degree(1).with_moments().spread()  # this needs no compiled code
    if more_to_come:  # a large value that has not varied yet may well vary only a little
        variance = np.where((variance == 0) & (np.abs(mean) > 100), (1e-9 * mean) ** 2, variance)
    far = (variance > 0) & (mean**2 > _FAR**2 * variance)
    if not far.any():
        return design.at_degree(degree)
    spread = np.sqrt(variance[far])
    digits_lost = degree * np.log10(np.abs(mean[far]) / spread).max()
    if digits_lost < _DIGITS_TO_SPARE and not recipe.descent:
        return design.at_degree(degree)
    origin = np.zeros(len(mean))
    origin[far] = list(map(round, mean[far].tolist(), (1 - np.log10(spread)).astype(int).tolist()))
    return design.at_degree(degree, tuple(origin.tolist()))
