"""Columns, and what a formula works out from them, as expressions for export."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest import symbolic
from steepest.reading import calendar
from steepest.reading.cells import MISSING_LABELS, code_of, label_in, label_of, number_in, tidied
from steepest.reading.columns import Reader
from steepest.reading.expressions import FUNCTIONS, literal, members_of
from steepest.reading.syntax import Node
from steepest.symbolic import MISSING, Cases, Expression, choose, equal, is_missing, table

_TRUTHS = {"true": 1.0, "false": 0.0}
# DuckDB loads a CSV column of these words as booleans, which it then spells "true" and "false".
_LOADED_AS_BOOLEAN = {"yes": "true", "no": "false", "t": "true", "f": "false"}


@dataclass(frozen=True)
class Symbol:
    """A column, or a value that is worked out from columns."""

    value: Expression
    reader: Reader | None = None  # if it is a column
    spellings: Sequence[str] = ()  # cells of the training rows that stood for one of its levels

    @property
    def holds_labels(self) -> bool:
        return bool(self.reader and self.reader.holds_labels)

    @classmethod
    def of(cls, reader: Reader, spellings: Sequence[str]) -> Symbol:
        if reader.holds_labels:
            kind = "label" if reader.keep_case else "any_case"
            return cls(Expression(kind, (), reader.name), reader, spellings)
        value = Expression(reader.kind, (), reader.name)
        if codes := [n for text in reader.na_values if (n := number_in(text, ".")) is not None]:
            value = choose(*((equal(value, code), MISSING) for code in codes), otherwise=value)
        return cls(value, reader)

    def among(self, levels: Sequence[str], tells_gaps: bool) -> Cases:
        """A case for each level, one for a gap if it `tells_gaps`, and one for anything else."""
        count = len(levels) + tells_gaps + 1
        if not (self.reader and self.holds_labels):
            numbers = {float(_TRUTHS.get(each, each)): k for k, each in enumerate(levels)}
            gap = {-1e300: len(levels)} if tells_gaps else {}  # no label is that number
            value = symbolic.filled(self.value, *gap) if gap else self.value
            return Cases("numbers", value, numbers | gap, count)
        gaps = [*self.reader.na_values, *sorted(MISSING_LABELS)] if tells_gaps else []
        keys = {form: len(levels) for gap in gaps for form in (gap, gap.upper(), gap.title())}
        keys |= {"NaN": len(levels)} if tells_gaps else {}
        keys |= {form: k for k, level in enumerate(levels) for form in _stored_forms(level)}
        if all(level.lower() in _LOADED_AS_BOOLEAN for level in levels):
            keys |= {_LOADED_AS_BOOLEAN[level.lower()]: k for k, level in enumerate(levels)}
        keep_case = self.reader.keep_case
        known = {code_of(level, keep_case): k for k, level in enumerate(levels)}
        codes = {cell: code_of(label_in(tidied(cell)), keep_case) for cell in self.spellings}
        keys |= {cell: known[code] for cell, code in codes.items() if code in known}
        return Cases("labels", self.value, keys | {each: k for k, each in enumerate(levels)}, count)

    def looked_up(self, numbers: Mapping[str, float], other: float) -> Expression:
        """The number beside its label, which is missing if the label is."""
        cases = self.among(list(numbers), tells_gaps=True)
        return table([cases], np.array([*numbers.values(), math.nan, other]))

    @property
    def number(self) -> Expression:
        return self.looked_up(_truths(), math.nan) if self.holds_labels else self.value

    @property
    def is_gap(self) -> Expression:
        return is_missing(self.looked_up({}, 0) if self.holds_labels else self.value)


def _truths() -> dict[str, float]:
    return {f(word): n for word, n in _TRUTHS.items() for f in (str.lower, str.title, str.upper)}


def _stored_forms(level: str) -> list[str]:
    """How else a database may spell it, if the column holds numbers or booleans."""
    if level.lower() in _TRUTHS:
        return [f"{_TRUTHS[level.lower()]:.0f}", level.lower()]
    if level.lstrip("-").isdecimal():
        return [f"{level}.0", str(int(level)), f"{int(level)}.0"]
    return [label_of(number)] if (number := _plain_number(level)) is not None else []


def _plain_number(text: str) -> float | None:
    return number_in(text, ".") if not text.strip("-.0123456789") else None


Columns = Callable[[str], Symbol]


def translated(node: Node, column: Columns) -> Expression:
    """What `expressions.evaluate` would work out."""
    if node.kind == "name":
        return column(node.value).number
    if node.kind == "number":
        return symbolic.lifted(float(node.value))
    if node.is_operator("<", "<=", ">", ">=", "==", "!="):
        return _compared(node.value, node.parts[0], node.parts[1], column)
    if node.is_operator("%in%"):
        tests = (_compared("==", node.parts[0], each, column) for each in members_of(node.parts[1]))
        return _if(symbolic.total(list(tests)), 1, 0)
    if node.is_call("is.na"):
        return choose((_symbol(node.parts[0], column).is_gap, 1), otherwise=0)
    parts = [translated(part, column) for part in node.parts]
    if node.kind == "sum":
        return symbolic.total([p if sign == "+" else -p for sign, p in zip(node.value, parts)])
    if node.kind in ("brackets", "keyword"):
        return parts[0]
    key = node.value, len(parts)
    function: Any = _OWN_FORMS.get(key) or FUNCTIONS[key]
    return symbolic.lifted(function(*parts))


def _symbol(node: Node, column: Columns) -> Symbol:
    return column(node.bare.value) if node.bare.kind == "name" else Symbol(translated(node, column))


def _compared(sign: str, left: Node, right: Node, column: Columns) -> Expression:
    nodes = left.bare, right.bare
    sides = [None if each.kind == "text" else _symbol(each, column) for each in nodes]
    for own, other in zip(sides, reversed(nodes)):
        if own and own.holds_labels and other.kind in ("text", "number"):
            same = {label_in(tidied(other.value)): 1.0}
            if other.kind == "number":  # it may be one of the labels, or stand for true or false
                same = {word: 1.0 for word, n in _truths().items() if n == float(other.value)}
                same[label_of(float(other.value))] = 1.0
            found = own.looked_up(same, 0.0)
            return found if sign == "==" else symbolic.lifted(1 - found)
    reader = next((each.reader for each in sides if each and each.reader), None)
    a, b = (
        own.value if own else symbolic.lifted(literal(node.value, reader))
        for own, node in zip(sides, nodes)
    )
    if sign in ("==", "!="):
        gaps = functools.reduce(operator.or_, [each.is_gap for each in sides if each])
        return choose((gaps, MISSING), (equal(a, b), sign == "=="), otherwise=sign != "==")
    a, b = (a, b) if sign[0] == "<" else (b, a)
    return choose((a <= b, 1), (b < a, 0)) if "=" in sign else choose((a < b, 1), (b <= a, 0))


def _if(test: Expression, yes: symbolic.Operand, no: symbolic.Operand) -> Expression:
    return choose((is_missing(test), MISSING), (equal(test, 0), no), otherwise=yes)


def _both(a: Expression, b: Expression) -> Expression:
    return choose((equal(a, 0) | equal(b, 0), 0), (is_missing(a + b), MISSING), otherwise=1)


# The rest of `FUNCTIONS` work on expressions just as they are.
_OWN_FORMS: dict[tuple[str, int], Callable[..., Any]] = {
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("^", 2): operator.pow,
    ("%%", 2): operator.mod,
    ("-", 1): operator.neg,
    ("+", 1): operator.pos,
    ("!", 1): lambda a: _if(a, 0, 1),
    ("&", 2): _both,
    ("|", 2): lambda a, b: _if(_both(_if(a, 0, 1), _if(b, 0, 1)), 0, 1),
    ("ifelse", 3): _if,
    ("where", 3): _if,
    ("round", 1): np.rint,
    ("year", 1): calendar.year_of,
    ("month", 1): calendar.month_of,
    ("mday", 1): calendar.day_of_month,
    ("yday", 1): calendar.day_of_year,
}
