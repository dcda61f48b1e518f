"""From columns to the terms of a model, with one file for each kind of term."""

from __future__ import annotations

from typing import get_args

from steepest.formula.terms import (
    category,
    cyclic,
    date,
    indexed,
    monotone,
    number,
    polynomial,
    shrunk,
    smooth,
    spline,
    words,
)
from steepest.formula.terms.base import Call, Term

AnyTerm = (
    number.Number
    | date.Date
    | category.Category
    | indexed.Indexed
    | polynomial.Polynomial
    | spline.Spline
    | smooth.Smooth
    | monotone.Increasing
    | monotone.Decreasing
    | cyclic.Cyclic
    | shrunk.Shrunk
    | words.Words
)

# A model file marks each term by its `kind`. A column becomes the term of its reader's kind.
TERMS: dict[str, type[Term]] = {term.__struct_config__.tag: term for term in get_args(AnyTerm)}
# A formula asks for each term by the name of a function.
CALLED: dict[str, type[Term]] = {name: term for term in TERMS.values() for name in term.functions}
# It asks for some curves by their `shape` too.
SHAPED: dict[str, type[Term]] = {
    term.shape_name: term for term in (monotone.Increasing, monotone.Decreasing, cyclic.Cyclic)
}


def term_asked_for(call: Call) -> type[Term]:
    return SHAPED[call.settings["shape"]] if "shape" in call.settings else CALLED[call.function]
