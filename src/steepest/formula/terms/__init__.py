"""From columns to the terms of a model, with one file for each kind of term."""

from __future__ import annotations

from typing import get_args

from steepest.formula.terms import (
    category,
    date,
    indexed,
    number,
    polynomial,
    shrunk,
    smooth,
    spline,
    words,
)
from steepest.formula.terms.base import Term

AnyTerm = (
    number.Number
    | date.Date
    | category.Category
    | indexed.Indexed
    | polynomial.Polynomial
    | spline.Spline
    | smooth.Smooth
    | shrunk.Shrunk
    | words.Words
)

# A model file marks each term by its `kind`. A column becomes the term of its reader's kind.
TERMS: dict[str, type[Term]] = {term.__struct_config__.tag: term for term in get_args(AnyTerm)}
# A formula asks for each term by the name of a function.
CALLED: dict[str, type[Term]] = {name: term for term in TERMS.values() for name in term.functions}
