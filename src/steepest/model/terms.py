"""Chooses where the monomials of a `degree` are measured from.

Powers of a column far from zero, such as a year, are all but the same curve, and what tells them
apart is lost to rounding. Powers of its distance from its middle span the same models, and keep it.
"""

from __future__ import annotations

import numpy as np

from steepest.data.design import Design
from steepest.model.recipe import Recipe
from steepest.solvers.descent import is_automatic, is_number, is_word

_FAR = 2  # standard deviations from zero
_DIGITS_TO_SPARE = 8  # for a solver that goes straight to the minimum


def may_move_origin(recipe: Recipe) -> bool:
    """A penalty, a missing intercept, a numeric rate or a given start ties a fit to the powers."""
    options = recipe.descent
    free = not options or (is_automatic(options) and is_word(options.init, "zeros", "random"))
    return bool(free and recipe.fit_intercept and is_number(recipe.alpha, 0, 0))


def expanded(design: Design, recipe: Recipe, more_to_come: bool = False) -> Design:
    """The same rows, with the terms that the recipe is best fitted on."""
    degree = int(recipe.degree)
    if degree == 1 or not may_move_origin(recipe):
        return design.at_degree(degree)
    plain = design.at_degree(1)
    plain.moments  # noqa: B018 (so that the spread needs no compiled code)
    mean, variance = plain.spread()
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
