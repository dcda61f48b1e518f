"""The parts of a formula that choose its model: Surv() or ordered() before the ~, and strata()."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from steepest.errors import InputError
from steepest.reading.expressions import constant
from steepest.reading.syntax import Node

_ONE = Node("number", "1", written="1")


@dataclass
class Outcome:
    model: str | None = None  # that the formula calls for
    times: dict[str, Node] = field(default_factory=dict)  # by "start" and "stop"
    strata: list[str] = field(default_factory=list)
    clusters: list[str] = field(default_factory=list)
    order: list[object] | None = None  # of the classes, from the lowest

    @property
    def columns(self) -> list[str]:
        timed = (name for node in self.times.values() for name in node.columns)
        return [*timed, *self.strata, *self.clusters]


def outcome_of(tree: Node, resolve: Callable[[Node], Node]) -> tuple[Outcome, Node]:
    """Return those parts, and the ordinary formula that is left without them."""
    outcome = Outcome()
    if not tree.is_operator("~") or len(tree.parts) != 2:
        return outcome, tree
    if tree.parts[0].is_operator("~"):
        if any(node.is_call("Surv", "strata", "ordered", "cluster") for node in tree.walk()):
            raise InputError(
                "Instruments are for linear regression, so they cannot go with Surv(), strata() or "
                "ordered(). For clustered errors, pass --cluster."
            )
        return outcome, tree
    left, right = tree.parts[0].bare, _without_groups(tree.parts[1], outcome, resolve)
    if left.is_call("Surv", "survival::Surv"):
        *times, left = _follow_up(left)
        roles = ("start", "stop")[-len(times) :]
        outcome.times = {role: time.with_names(resolve) for role, time in zip(roles, times)}
        outcome.model = "cox"
    elif left.is_call("ordered", "as.ordered") or (left.is_call("factor") and left.parts[1:]):
        left, outcome.order = _ordered(left)
        outcome.model = "ordinal"
    elif outcome.strata:
        outcome.model = "clogit"
    for node in right.walk():
        if node.is_call("strata", "cluster"):
            raise InputError(
                f"{node.written} must be added to the other terms on its own. For an effect in "
                "each stratum, write x:factor(g) + strata(g)."
            )
    return outcome, replace(tree, parts=(left, right))


def _without_groups(node: Node, outcome: Outcome, resolve: Callable[[Node], Node]) -> Node:
    if node.is_operator("|"):
        return replace(
            node, parts=(_without_groups(node.parts[0], outcome, resolve), node.parts[1])
        )
    signed = list(zip(node.value, node.parts)) if node.kind == "sum" else [("+", node)]
    kept = []
    for sign, part in signed:
        if sign == "+" and part.is_call("strata", "cluster"):
            if not part.parts or any(column.kind != "name" for column in part.parts):
                raise InputError(
                    f"{part.written!r} is not understood. Name columns in it, as in "
                    f"{part.value}(centre)."
                )
            names = outcome.strata if part.value == "strata" else outcome.clusters
            names += [name for column in part.parts for name in resolve(column).columns]
        else:
            kept.append((sign, part))
    if len(kept) == len(signed):
        return node
    signs, parts = zip(("+", _ONE), *kept)
    return Node("sum", "".join(signs), parts, node.written)


def _follow_up(call: Node) -> list[Node]:
    """Return the times and then the event, from arguments that may be named as in R."""
    named = {part.value: part.parts[0] for part in call.parts if part.kind == "keyword"}
    unnamed = (part for part in call.parts if part.kind != "keyword")
    if not 1 <= len(call.parts) <= 3 or named.keys() - {"time", "time2", "event"}:
        raise InputError(
            f"{call.written!r} is not understood. Write Surv(time, event) or Surv(start, stop, "
            "event). There is no censoring on the left or within an interval."
        )
    parts = [named.get(name) or next(unnamed, None) for name in ("time", "time2", "event")]
    given = [part.bare for part in parts if part]
    return given if len(given) > 1 else [*given, _ONE]


def _ordered(call: Node) -> tuple[Node, list[object] | None]:
    settings = [
        part for part in call.parts[1:] if (part.kind, part.value) != ("keyword", "ordered")
    ]
    is_levels = all(part.kind != "keyword" or part.value == "levels" for part in settings)
    is_ordered = call.value != "factor" or len(settings) < len(call.parts) - 1
    if call.parts and len(settings) <= 1 and is_levels and is_ordered:
        levels = constant(settings[0]) if settings else None
        if levels is None or isinstance(levels, list):
            return call.parts[0], levels
    raise InputError(
        f"{call.written!r} is not understood. For ordered classes, list them from the lowest, as "
        "in ordered(y, levels=c('low', 'middle', 'high'))."
    )
