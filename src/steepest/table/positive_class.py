"""Puts the class that the user calls positive second, since that is the one that is modelled."""

from __future__ import annotations

import contextlib

from steepest.errors import InputError, nearest
from steepest.fitting.recipe import Recipe
from steepest.reading.columns import Reader
from steepest.reading.labels import label_of, name_of
from steepest.table.options import FitOptions


def with_positive_class(
    classes: list[str] | None, target: Reader, recipe: Recipe, options: FitOptions
) -> list[str] | None:
    flags = [name for name in ("positive_class", "threshold") if getattr(options, name) is not None]
    if flags and len(classes or ()) != 2:
        has = f"has {len(classes)}" if classes else "is fitted as a quantity"
        raise InputError(
            f"--{flags[0].replace('_', '-')} is for two classes, and {target.name!r} {has}. "
            f"Leave it out, or write a test as the target, as in --formula \"I(y == 'a') ~ .\"."
        )
    if options.threshold is not None and not recipe.family.gives_probabilities:
        raise InputError(
            f"--threshold is a probability, and {recipe.family.title} gives none. "
            "Use --model logistic."
        )
    if options.positive_class is None or not classes:
        return classes

    wanted = name_of(label_of(options.positive_class))
    with contextlib.suppress(ValueError):
        for positive in classes:
            if target.code(positive) == target.code(wanted):
                return sorted(classes, key=lambda name: name == positive)
    raise InputError(
        f"--positive-class names {wanted!r}, but {target.name!r} has no such class. "
        + nearest(wanted, classes, "Its classes")
    )
