"""From columns to the terms of a model, with one file for each kind of term."""

from __future__ import annotations

from typing import get_args

from steepest.formula.terms import category, date, number, polynomial, shrunk, smooth, spline, words
from steepest.formula.terms.base import Term

AnyTerm = (
    number.Number
    | date.Date
    | category.Category
    | polynomial.Polynomial
    | spline.Spline
    | smooth.Smooth
    | shrunk.Shrunk
    | words.Words
)

# By the `kind` that marks it in a model file. A column becomes the term of its reader's kind.
TERMS: dict[str, type[Term]] = {each.__struct_config__.tag: each for each in get_args(AnyTerm)}
# By the function that asks for it in a formula.
CALLED: dict[str, type[Term]] = {name: each for each in TERMS.values() for name in each.functions}
