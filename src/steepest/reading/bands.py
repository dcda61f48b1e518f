"""The bands of R's `cut`, once their edges and labels are known."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from steepest.errors import InputError
from steepest.reading.labellings import Numbers
from steepest.reading.syntax import Node, bound_arguments, number_node
from steepest.symbolic import choose, is_missing

MAX_BANDS = 200
_FIELDS = ("x", "breaks", "labels", "include.lowest", "right")


@dataclass(frozen=True)
class Bands:
    inner: Node  # the numbers that are cut
    edges: Sequence[float]
    labels: Sequence[str]  # none if the bands are just numbered
    includes_end: bool  # whether the one outer edge that would be left out is in its band
    is_right: bool  # whether an edge is in the band below it

    @classmethod
    def of(cls, call: Node) -> Bands:
        """Read back what `node` wrote, which is how a model file has it."""
        given = bound_arguments(call, _FIELDS)
        try:
            inner, breaks, labels, includes_end, is_right = (given[name] for name in _FIELDS)
            edges = [float(str(edge.bare)) for edge in breaks.parts]
        except (KeyError, ValueError):
            edges = []
        is_rising = all(low < high for low, high in itertools.pairwise(edges))
        if not (is_rising and len(edges) > 1 and len(labels.parts) in (0, len(edges) - 1)):
            raise InputError(f"The bands of {call.written!r} are incomplete.")
        names = [label.value for label in labels.parts]
        return cls(inner, edges, names, includes_end.value == "1", is_right.value == "1")

    def node(self, written: str) -> Node:
        parts = (
            self.inner,
            Node("call", "c", tuple(map(number_node, self.edges))),
            Node("call", "c", tuple(Node("text", label) for label in self.labels)),
            *(Node("number", str(int(flag))) for flag in (self.includes_end, self.is_right)),
        )
        return Node("call", "cut", parts, written)

    @property
    def _codes(self) -> list[float]:
        """Number the bands from 1. As in R, those that share a label are one level."""
        distinct = list(dict.fromkeys(self.labels))
        places = map(distinct.index, self.labels) if distinct else range(len(self.edges) - 1)
        return [place + 1.0 for place in places]

    @property
    def labelling(self) -> Numbers:
        return Numbers(names=tuple(dict(zip(self.labels, self._codes)).items()))

    def codes_of(self, x: Any) -> Any:
        """Return the code of each value's band. A value outside them all is missing."""
        cases = [(is_missing(x), math.nan)]
        for place, (edge, code) in enumerate(zip(self.edges, [math.nan, *self._codes])):
            is_open_end = place == (0 if self.is_right else len(self.edges) - 1)
            is_closed = self.is_right != (is_open_end and self.includes_end)
            if edge == math.inf:  # a database has no way to write it
                return choose(*cases, otherwise=code)
            if edge > -math.inf:
                cases.append((x <= edge if is_closed else x < edge, code))
        return choose(*cases)


def outermost_bands(node: Node) -> Bands | None:
    """Return the bands of an expression that is a `cut`."""
    node = node.bare
    if node.is_call("I") and len(node.parts) == 1:
        return outermost_bands(node.parts[0])
    return Bands.of(node) if node.is_call("cut") else None


def must_be_finite(node: Node) -> Node:
    """Return the part of an expression that is an error where it has no value.

    A number outside the bands of a `cut` is no error, but a gap.
    """
    bands = outermost_bands(node)
    return bands.inner if bands else node


def interval_labels(
    edges: Sequence[float], includes_end: bool, is_right: bool, digits: int
) -> list[str]:
    """Name the bands as R does, with more digits if that is needed to tell the edges apart."""
    for shown in range(digits, 18):
        texts = [f"{edge + 0.0:.{shown}g}".replace("inf", "Inf") for edge in edges]
        if len(set(texts)) == len(texts):
            break
    form = "({},{}]" if is_right else "[{},{})"
    labels = [form.format(*pair) for pair in itertools.pairwise(texts)]
    if includes_end:
        end = 0 if is_right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels
