"""Splits fixest's `i(year, treated, ref=3)` into the variables that it multiplies."""

from __future__ import annotations

from dataclasses import replace

from steepest.errors import InputError
from steepest.formula.terms.indexed import TIMES
from steepest.reading.expressions import CONSTANTS, is_test
from steepest.reading.syntax import Node, bound_arguments

_ARGUMENTS = ("factor_var", "var", "ref", "levels", "ref2")


def factors_of_i(call: Node) -> list[Node]:
    """Return the labels of a call of `i`, and then anything that multiplies them."""
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    # A constant cannot multiply the levels, so in second place it is the reference.
    has_reference_second = len(unnamed) > 1 and set(unnamed[1].columns) <= CONSTANTS.keys()
    names = [name for name in _ARGUMENTS if not (has_reference_second and name == "var")]
    given = bound_arguments(call, names)
    if "factor_var" not in given or ("ref2" in given and "var" not in given):
        raise InputError(
            f"{call.written!r} lacks a column. Write it as in i(year, treated, ref=3)."
        )
    settings = [_keyword(name, given[name]) for name in ("ref", "levels") if name in given]
    if "var" not in given:
        function = "i" if "ref" in given else "C"
        return [Node("call", function, (_as_labels(given["factor_var"]), *settings), call.written)]

    multiplier = given["var"].bare
    if multiplier.kind == "name" and multiplier.written.startswith("i."):
        multiplier = _as_labels(replace(multiplier, value=multiplier.value.removeprefix("i.")))
    elif "ref2" in given:
        multiplier = _as_labels(multiplier)
    elif is_test(multiplier):
        multiplier = Node("call", "as.numeric", (multiplier,), multiplier.written)
    own = [_keyword("ref", given["ref2"])] if "ref2" in given else []
    return [
        Node("call", "i", (_as_labels(given["factor_var"]), *settings), call.written),
        Node("call", TIMES, (multiplier, *own), call.written),
    ]


def _keyword(name: str, value: Node) -> Node:
    return Node("keyword", name, (value,), value.written)


def _as_labels(node: Node) -> Node:
    return Node("call", "C", (node,), node.written)
