"""Replaces the parts of an expression that depend on all the rows, such as `mean(x)`, by numbers.

What is left depends on one row alone, so it can be saved, streamed and exported like any other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.arguments import is_number, require
from steepest.data.distribution import Distribution
from steepest.errors import InputError, counted
from steepest.reading.bands import MAX_BANDS, Bands, interval_labels
from steepest.reading.expressions import constant, members_of, require_known, value_of
from steepest.reading.labels import name_of
from steepest.reading.syntax import COMPARISONS, Node, bound_arguments, number_node

Measure = Callable[[Node], Distribution]  # of an expression's values in the training rows

_SUMMARIES: dict[str, Callable[[Distribution], float]] = {
    "mean": lambda values: values.mean,
    "sd": lambda values: math.sqrt(values.variance),
    "var": lambda values: values.variance,
    "median": lambda values: values.quantile(0.5),
    "min": lambda values: values.ends[0],
    "max": lambda values: values.ends[1],
}
_ARGUMENTS = dict.fromkeys(_SUMMARIES, ("x", "na.rm")) | {
    "quantile": ("x", "probs", "na.rm"),
    "scale": ("x", "center", "scale"),
    "cut": ("x", "breaks", "labels", "include.lowest", "right", "dig.lab"),
}


def is_learnt(node: Node) -> bool:
    """Return whether an expression must be `settled` before it can be worked out."""
    return any(part.is_call(*_ARGUMENTS) for part in node.walk())


def require_known_unless_learnt(node: Node) -> None:
    """Check an expression before any row is read. `settled` checks the others."""
    if not is_learnt(node):
        require_known(node)


def measured_first(node: Node) -> Iterator[Node]:
    """Yield the arguments that can be measured before anything has been learnt."""
    for call in (part for part in node.walk() if part.is_call(*_ARGUMENTS)):
        given = _arguments(call)
        is_given = "breaks" in given and given["breaks"].is_call("c", "seq")
        if not (is_given or is_learnt(given["x"])):
            require_known(given["x"])
            yield given["x"]


def settled(node: Node, measure: Measure) -> Node:
    node = _settled(node, measure)
    for part in node.walk():
        if part.is_call("c") and part.written.startswith("quantile"):
            raise InputError(
                f"{part.written!r} is several numbers, which only cut can take. Ask for one, as "
                "in quantile(x, 0.9)."
            )
    require_known(node)
    return node


def _settled(node: Node, measure: Measure) -> Node:
    whole = replace(node, parts=tuple(_settled(part, measure) for part in node.parts))
    if node.is_operator(*COMPARISONS) and is_learnt(node):
        # A date can be compared with its own median, though not with a number that was written.
        sides = (Node("call", "I", (side,), side.written) for side in whole.parts)
        return replace(whole, parts=tuple(sides))
    if not node.is_call(*_ARGUMENTS):
        return whole
    given = _arguments(whole)
    require_known(given["x"])
    if node.value == "cut":
        has_learnt_edges = is_learnt(_arguments(node).get("breaks", given["x"]))
        return _bands(node, given, measure, has_learnt_edges).node(node.written)

    values = measure(given["x"])
    if not _flag(node, given, "na.rm", True):
        raise InputError(f"In {node.written!r}, gaps are always left out. Take out na.rm.")
    if node.value == "scale":
        return _scaled(node, given, values)
    if node.value == "quantile":
        shares = _numbers(given["probs"]) if "probs" in given else [0, 0.25, 0.5, 0.75, 1]
        is_usable = bool(shares) and all(0 <= share <= 1 for share in shares)
        require(is_usable, f"In {node.written}, probs", shares, "from 0 to 1")
        parts = tuple(number_node(values.quantile(share)) for share in shares)
        return Node("call", "c", parts, node.written) if len(parts) > 1 else parts[0]
    return replace(number_node(_SUMMARIES[node.value](values)), written=node.written)


def _arguments(call: Node) -> dict[str, Node]:
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    if call.value in _SUMMARIES and len(unnamed) > 1:
        in_each_row = f"p{call.value}" if call.value in ("min", "max") else "arithmetic"
        raise InputError(
            f"In {call.written!r}, {call.value} takes one column, and sums up all its rows. To "
            f"combine values within each row, use {in_each_row}."
        )
    given = bound_arguments(call, _ARGUMENTS[call.value])
    if "x" not in given or not given["x"].columns:
        raise InputError(f"{call.written!r} needs a column, as in {call.value}(age).")
    return given


def _flag(call: Node, given: dict[str, Node], name: str, default: bool) -> bool:
    value = constant(given[name]) if name in given else default
    require(value in (0, 1), f"In {call.written}, {name}", value, "TRUE or FALSE")
    return bool(value)


def _numbers(node: Node) -> list[float]:
    """List the numbers in `c(...)`, `1:5` or `seq(0, 100, 10)`."""
    node = node.bare
    if node.is_call("c"):
        return [number for part in node.parts for number in _numbers(part)]
    if not node.is_call("seq"):
        return list(map(value_of, members_of(node)))
    given = bound_arguments(node, ("from", "to", "by"))
    first, last, step = (
        value_of(given[name]) if name in given else 1.0 for name in ("from", "to", "by")
    )
    steps = (last - first) / step + 1e-10 if step else math.inf
    if not 0 <= steps <= MAX_BANDS + 1:
        raise InputError(f"{node.written!r} must reach its end in at most {MAX_BANDS} steps.")
    return [first + k * step for k in range(int(steps) + 1)]


def _scaled(call: Node, given: dict[str, Node], values: Distribution) -> Node:
    """As in R, a column that is not centred is divided by its root mean square."""
    node, centre = given["x"], 0.0
    if _flag(call, given, "center", True):
        centre = values.mean
        node = Node("sum", "+-", (node, number_node(centre)))
    if _flag(call, given, "scale", True):
        offset = (values.mean - centre) ** 2 * values.count / max(values.count - 1, 1)
        if not (size := math.sqrt(values.variance + offset)):
            raise InputError(f"In {call.written!r}, every value is the same, so there is no scale.")
        node = Node("operator", "/", (node, number_node(size)))
    return Node("brackets", "", (node,), call.written)


def _bands(call: Node, given: dict[str, Node], measure: Measure, has_learnt_edges: bool) -> Bands:
    if "breaks" not in given:
        raise InputError(
            f"{call.written!r} needs its breaks, as in cut(age, c(0, 18, 65, Inf)), or a number "
            "of bands, as in cut(age, 4)."
        )
    edges = sorted(_numbers(given["breaks"]))
    if len(edges) == 1:
        edges, has_learnt_edges = _even_edges(call, edges[0], measure(given["x"])), True
    if not 1 < len(edges) <= MAX_BANDS + 1:
        raise InputError(f"{call.written!r} must make from 1 to {MAX_BANDS} bands.")
    if len(set(edges)) < len(edges) or np.isnan(edges).any():
        shown = ", ".join(f"{edge:g}" for edge in edges)
        raise InputError(f"The breaks of {call.written!r} are {shown}. Give ones that all differ.")

    includes_end = _flag(call, given, "include.lowest", False)
    is_right = _flag(call, given, "right", True)
    digits = value_of(given["dig.lab"]) if "dig.lab" in given else 3
    require(digits in range(1, 18), f"In {call.written}, dig.lab", digits, "from 1 to 17")
    labels = interval_labels(edges, includes_end, is_right, int(digits))
    if "labels" in given:
        labels = _labels(call, given["labels"], len(labels))
    bands = Bands(given["x"], edges, labels, includes_end, is_right)
    return _open_ended(bands, measure(given["x"])) if has_learnt_edges else bands


def _even_edges(call: Node, count: float, values: Distribution) -> list[float]:
    """As in R, the outer edges are moved out by a thousandth of the range."""
    is_usable = is_number(count, 2, MAX_BANDS) and count % 1 == 0
    wanted = f"a whole number from 2 to {MAX_BANDS}"
    require(is_usable, f"In {call.written}, the number of bands", count, wanted)
    low, high = values.ends
    if low == high:
        raise InputError(f"In {call.written!r}, every value is the same, so there are no bands.")
    margin = (high - low) / 1000
    return [low - margin, *np.linspace(low, high, int(count) + 1)[1:-1].tolist(), high + margin]


def _labels(call: Node, node: Node, count: int) -> list[str]:
    labels: Any = constant(node)
    if labels == 0:  # which is FALSE
        return []
    names = list(map(name_of, labels if isinstance(labels, list) else [labels]))
    if len(names) != count or not all(name.strip() for name in names):
        raise InputError(
            f"{call.written!r} has {counted(count, 'band')}. Give each one a label, or give "
            "labels=FALSE to number them."
        )
    return names


def _open_ended(bands: Bands, values: Distribution) -> Bands:
    """Let a learnt outer band that holds the training rows' extreme also take any row beyond it.

    Its edge only says how far those rows happened to go.
    """
    edges = list(bands.edges)
    is_inside = ~np.isnan(bands.codes_of(np.array(values.ends)))
    edges[0] = -math.inf if is_inside[0] else edges[0]
    edges[-1] = math.inf if is_inside[1] else edges[-1]
    return replace(bands, edges=edges)
